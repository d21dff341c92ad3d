from pathlib import Path

import pytest
from PIL import Image

from mdating.corpus.pages import list_pages
from mdating.inference.volumes.grouping import find_volume_sources, pool_volumes
from tests.helpers.synthetic_datings import make_dating

# The page `a/1.png` occurs at the indices 0, 3 and 4.
REPEATED_PAGE_INPUTS = ["a", "link/1.png", "a/1.png"]
REPEATED_PAGE_YEARS = (1600, 1300, 1300, 1600, 1600)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """Work in a directory with `a/1.png` to `a/3.png`, `b/1.png`, a two-page `book.tif`, and `link` to `a`."""
    monkeypatch.chdir(tmp_path)
    image = Image.new("L", (8, 8))
    for name in ("a/1.png", "a/2.png", "a/3.png", "b/1.png"):
        Path(name).parent.mkdir(exist_ok=True)
        image.save(name)
    image.save("book.tif", save_all=True, append_images=[image])
    Path("link").symlink_to("a")


def test_find_volume_sources_returns_document_or_parent_directory():
    sources = find_volume_sources(list_pages(["book.tif", "b"]))
    assert [source.name for source in sources] == ["book.tif", "book.tif", "b"]


def test_find_volume_sources_resolves_directory_links():
    direct_source, linked_source = find_volume_sources(list_pages(["a/1.png", "link/2.png"]))
    assert direct_source.real_path == linked_source.real_path
    assert (direct_source.name, linked_source.name) == ("a", "link")


@pytest.mark.parametrize(
    ("per_source", "expected"), [(True, {"a": (0, 2), "b": (1,)}), (False, {"manuscript": (0, 1, 2)})]
)
def test_pool_volumes_records_input_indices_of_interleaved_pages(per_source, expected):
    pages = list_pages(["a/1.png", "b/1.png", "link/2.png"])
    volumes = pool_volumes(pages, [make_dating(1300)] * 3, per_source=per_source)
    assert {volume.date.file: volume.input_indices for volume in volumes} == expected


def test_pool_volumes_counts_repeated_page_once():
    datings = [make_dating(year) for year in REPEATED_PAGE_YEARS]
    (volume,) = pool_volumes(list_pages(REPEATED_PAGE_INPUTS), datings, per_source=True)
    assert (volume.date.year, volume.used_page_count) == (1300, 3)


def test_pool_volumes_lists_every_occurrence_of_repeated_page():
    datings = [make_dating(year) for year in REPEATED_PAGE_YEARS]
    (volume,) = pool_volumes(list_pages(REPEATED_PAGE_INPUTS), datings, per_source=True)
    assert volume.disagreeing_indices == volume.units[0].disagreeing_indices == (0, 3, 4)
    assert volume.pages == volume.units[0].pages == datings


def test_pool_volumes_distinguishes_in_memory_images_with_same_name():
    pages = [list_pages(Image.new("L", (8, 8), intensity))[0] for intensity in (0, 255)]
    (volume,) = pool_volumes(pages, [make_dating(1300), make_dating(1320)], per_source=False)
    assert (volume.date.year, volume.used_page_count) == (1310, 2)
