"""IIIF manifests and images as the sources of a corpus and of predictions."""

import pytest

from mdating.corpus.corpus import load_corpus
from mdating.errors import UnreadablePageError
from mdating.inference.model_file import load_model
from tests.helpers.iiif_server import (
    MockServer,
    install_fake_clock,
    list_manifest_pages,
    make_image_resource,
    make_image_service,
    make_jpeg,
    make_manifest,
)
from tests.helpers.paths import STORED_MODELS_DIRECTORY


@pytest.fixture
def server(monkeypatch):
    install_fake_clock(monkeypatch)
    with MockServer() as mock_server:
        yield mock_server


def test_load_corpus_lists_pages_of_manifest_in_catalogue(server, tmp_path):
    server.responses["/manifest"] = [make_manifest(2, [{"@id": f"{server.url}/{name}.jpg"} for name in "ab"])]
    url = f"{server.url}/manifest"
    (tmp_path / "books.csv").write_text(f"manifest,date\n{url},1342\n")

    entries = load_corpus(tmp_path, cache_dir=tmp_path / ".cache").entries

    assert [(entry.page.file, entry.page.number) for entry in entries] == [(url, 1), (url, 2)]
    assert [entry.manuscript for entry in entries] == [url, url]


def test_load_corpus_accepts_image_urls_in_catalogue(server, tmp_path):
    server.default_handler = make_image_service(2)
    server.responses["/page.JPG?v=2"] = [make_jpeg(30, 20)]
    server.responses["/get?id=7"] = [make_jpeg(50, 20)]
    server.responses["/missing.png"] = [404]
    catalogue_lines = [
        "Image URL,date,page",
        f"{server.url}/page.JPG?v=2,1300,12r",
        f"{server.url}/get?id=7,1310,",
        f'"{server.url}/a/full/20,/0/default.jpg",1320,',
        f"{server.url}/a/info.json,1330,",
        f"{server.url}/missing.png,1340,",
    ]
    (tmp_path / "catalogue.csv").write_text("\n".join(catalogue_lines))

    *entries, missing_entry = load_corpus(tmp_path, cache_dir=tmp_path / ".cache").entries

    assert [entry.page.read().original_size for entry in entries] == [(30, 20), (50, 20), (40, 60), (40, 60)]
    with pytest.raises(UnreadablePageError, match="404 Not Found"):
        missing_entry.page.read()


@pytest.mark.parametrize(
    "make_label",
    [str, lambda text: [{"@value": text}], lambda text: {"none": [text]}],
    ids=["string", "value object", "language map"],
)
def test_load_corpus_matches_tei_parts_to_canvas_labels(server, tmp_path, make_label):
    manifest = make_manifest(3, [{"id": f"{server.url}/{index}.jpg"} for index in range(3)])
    for canvas, label_text in zip(manifest["items"], ("Upper board", "fol. 8v", "9r"), strict=True):
        canvas["label"] = make_label(label_text)
    server.responses["/iiif/7"] = [manifest]
    (tmp_path / "ms.xml").write_text(
        f'<msDesc><additional><surrogates><ptr target="{server.url}/iiif/7"/></surrogates></additional>'
        "<msPart><head><locus>ff. 1-8</locus> <origDate>1100</origDate></head></msPart>"
        "<msPart><head><locus>ff. 9-20</locus> <origDate>1400</origDate></head></msPart></msDesc>"
    )

    corpus = load_corpus(tmp_path, cache_dir=tmp_path / ".cache")

    assert [(entry.page.number, str(entry.dates)) for entry in corpus.entries] == [(2, "1100"), (3, "1400")]
    assert [skipped_page.page for skipped_page in corpus.skipped] == [1]


@pytest.mark.slow
def test_predict_notes_provisional_image_until_it_is_replaced(server, tmp_path):
    model = load_model(STORED_MODELS_DIRECTORY / "format1-svm.safetensors")
    resources = [make_image_resource(2, f"{server.url}/a")]

    server.default_handler = make_image_service(2, is_allowed=lambda region, size: size == "30,")
    (reduced_dating,) = model.predict(list_manifest_pages(server, tmp_path, resources, version=2))
    server.default_handler = make_image_service(2)
    (full_size_dating,) = model.predict(list_manifest_pages(server, tmp_path, resources, version=2))

    assert "reduced image" in reduced_dating.note
    assert "reduced image" not in full_size_dating.note
