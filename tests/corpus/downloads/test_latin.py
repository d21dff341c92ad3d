import numpy as np
import pytest
from PIL import Image

from mdating.corpus.corpus import load_corpus
from mdating.corpus.downloads import latin, latin_pages
from mdating.corpus.downloads.perceptual_hash import compute_perceptual_hash
from mdating.corpus.downloads.zoomify import assemble_zoomify_image
from tests.helpers.cli import read_csv_rows, run_cli
from tests.helpers.iiif_server import encode_image, make_redirect
from tests.helpers.page_files import compute_mean_difference

COPY_SIZE = (60, 80)
FIRST_URL_PATH = "/owner/name/raw/HEAD/data/f%201.tif"


def make_original(seed):
    pixels = np.random.default_rng(seed).integers(0, 256, (20, 15), np.uint8)
    return Image.fromarray(pixels).resize((120, 160), Image.Resampling.BICUBIC)


@pytest.fixture
def root(tmp_path):
    return tmp_path / "wide"


@pytest.fixture
def download(server, root, tmp_path, monkeypatch):
    """A function that runs the command for two pages: an image in Git LFS, and the top of a Zoomify tile."""
    hashes = [compute_perceptual_hash(make_original(seed).resize(COPY_SIZE)) for seed in (0, 1)]
    (tmp_path / "sources.csv").write_text(
        "file,repository,source_path,zoomify_level,crop_height,width,height,perceptual_hash\n"
        f"../latin/pages/a/1.jpg,owner/name,data/f 1.tif,,,60,80,{hashes[0]:x}\n"
        f"pages/b/1.webp,owner/name,zoomify,0,160,60,80,{hashes[1]:x}\n"
    )
    (tmp_path / "wide.csv").write_text(
        "file,date,licence\n../latin/pages/a/1.jpg,1300,CC BY 4.0\npages/b/1.webp,1400,none stated\n"
    )
    monkeypatch.setattr(latin_pages, "SOURCES_PATH", tmp_path / "sources.csv")
    monkeypatch.setattr(latin, "CATALOGUE_PATH", tmp_path / "wide.csv")
    server.default_handler = lambda path: 404
    server.responses = {
        FIRST_URL_PATH: [make_redirect("/media/1")],
        "/media/1": [encode_image(make_original(0), "TIFF")],
        "/owner/name/raw/HEAD/zoomify/ImageProperties.xml": [b'<P WIDTH="120" HEIGHT="200" TILESIZE="256"/>'],
        "/owner/name/raw/HEAD/zoomify/TileGroup0/0-0-0.jpg": [encode_image(make_original(1).crop((0, 0, 120, 200)))],
    }
    return lambda: run_cli("download", "latin", root, "--mirror", server.url)


def test_download_writes_corpus_at_size_of_training_copies(download, root, capsys):
    assert download() == 0
    corpus = load_corpus(root)
    assert [entry.dates.midpoint for entry in corpus.entries] == [1300, 1400]
    assert corpus.skipped == []
    for seed, entry in enumerate(corpus.entries):
        assert compute_mean_difference(entry.page.read().grey, np.array(make_original(seed).resize(COPY_SIZE))) < 3
    assert len(load_corpus(root / "latin").entries) == 1
    output = capsys.readouterr().err
    assert output.index("Size: 2 pages") < output.index("1 pages: none stated") < output.index("100%")


def test_download_rotates_source_to_training_copy(server, download, root):
    server.responses[FIRST_URL_PATH] = [encode_image(make_original(0).rotate(90, expand=True))]
    assert download() == 0
    with Image.open(root / "latin/pages/a/1.jpg") as image:
        assert compute_mean_difference(np.array(image.convert("L")), np.array(make_original(0).resize(COPY_SIZE))) < 3


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (404, "404 Not Found"),
        (encode_image(make_original(2)), "not the training page"),
        (encode_image(make_original(0).reduce(4)), "below the training copy's"),
        (b"<html></html>", "not an image"),
    ],
    ids=["missing", "other page", "thumbnail", "web page"],
)
def test_download_names_failed_page_and_retries_only_it(server, download, root, response, message):
    server.responses["/media/1"].insert(0, response)
    error_message = download()
    assert "1 of 2 pages are missing" in error_message
    assert message in error_message
    assert [page.file for page in load_corpus(root).skipped] == ["latin/pages/a/1.jpg"]
    server.request_paths.clear()
    assert download() == 0
    assert server.request_paths == [FIRST_URL_PATH, "/media/1"]


def test_download_stops_if_server_stays_busy(server, download):
    server.responses[FIRST_URL_PATH] = [503]
    assert "The download stopped" in download()


def test_download_keeps_edited_catalogue(download, root):
    download()
    (root / "catalogue.csv").write_text("edited")
    assert download() == 0
    assert (root / "catalogue.csv").read_text() == "edited"


def test_download_rejects_directory_of_another_corpus(download, root):
    root.mkdir()
    (root / "catalogue.csv").write_text("mine")
    assert "Choose another directory" in download()
    assert (root / "catalogue.csv").read_text() == "mine"


def test_every_catalogue_page_has_source_in_its_collection():
    expected = {row["file"]: row["collection"] for row in read_csv_rows(latin.CATALOGUE_PATH)}
    assert {page.file: page.repository for page in latin_pages.load_latin_pages().values()} == expected


def test_assemble_zoomify_image_counts_tiles_of_lower_levels():
    tile_paths = []

    def read_tile(path):
        tile_paths.append(path)
        return Image.new("RGB", (1, 1), (len(tile_paths), 0, 0))

    properties = b'<IMAGE_PROPERTIES WIDTH="2875" HEIGHT="4176" TILESIZE="256"/>'
    image = assemble_zoomify_image(properties, level=5, read_tile=read_tile)
    # The lower levels have 1 + 2 + 6 + 15 + 54 tiles, and this one has 12 columns.
    assert tile_paths[177:179] == ["TileGroup0/5-9-14.jpg", "TileGroup1/5-10-14.jpg"]
    assert image.getpixel((256 * 10, 256 * 14)) == (179, 0, 0)


@pytest.mark.real_data
@pytest.mark.slow
def test_fetch_latin_page_accepts_real_training_copies(server, tmp_path, real_data_directory):
    pages = [page for page in latin_pages.load_latin_pages().values() if page.file.startswith("../latin/")]
    for page in pages[::100]:
        content = (real_data_directory / page.relative_path).read_bytes()
        server.default_handler = lambda path, content=content: content
        with Image.open(latin_pages.fetch_latin_page(page, tmp_path, base_url=server.url)) as image:
            assert image.size == page.size
