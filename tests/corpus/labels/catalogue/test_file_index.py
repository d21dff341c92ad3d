import pytest

from tests.helpers.catalogues import BASE_CATALOGUE, BASE_LABELS, list_labels, load_with_catalogue

CATALOGUES_WITH_INEXACT_PATHS = {
    "backslashes": BASE_CATALOGUE.replace("ms/", ".\\ms\\"),
    "absolute_windows_path": BASE_CATALOGUE.replace("ms/", "D:\\Scans\\ms\\"),
    "no_directory": BASE_CATALOGUE.replace("ms/", ""),
    "no_extension": BASE_CATALOGUE.replace(".png", ""),
    "case_and_nfd": BASE_CATALOGUE.replace("a.png", "A.PNG").replace("é", "e\u0301").replace("è", "e\u0300"),
}


@pytest.mark.parametrize("variant", CATALOGUES_WITH_INEXACT_PATHS)
def test_find_sources_matches_inexact_paths(corpus_root, variant):
    corpus = load_with_catalogue(corpus_root, CATALOGUES_WITH_INEXACT_PATHS[variant])
    assert corpus.layout == "catalogue"
    assert list_labels(corpus) == BASE_LABELS
    assert corpus.skipped == []


def test_derive_manuscript_name_removes_absolute_prefix(tmp_path, image_factory):
    image_factory("corpus/a/ms/1.png", "corpus/a/ms/2.png", "external/1.png", "external/2.png")
    text = f"file,date\n{tmp_path}/corpus/a/ms,1300\n{tmp_path}/external,1400\n"
    corpus = load_with_catalogue(tmp_path / "corpus", text)
    assert {entry.manuscript for entry in corpus.entries} == {"a/ms", "external"}
