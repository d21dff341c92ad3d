"""The TEI that `mdating predict` writes, and its presence inside a corpus."""

import shutil
from xml.etree import ElementTree

import pytest

from mdating.cli.main import main
from mdating.corpus.corpus import load_corpus
from tests.helpers.paths import STORED_MODELS_DIRECTORY

pytestmark = pytest.mark.slow

PAGE_NAME = "1350/a & b.jpg"


@pytest.fixture(scope="module")
def corpus_root(tmp_path_factory):
    """A corpus of one page. Its dates.xml has the predictions for the pooled volume, the page and an empty file."""
    root = tmp_path_factory.mktemp("corpus")
    page_path = root / PAGE_NAME
    page_path.parent.mkdir()
    shutil.copyfile(STORED_MODELS_DIRECTORY / "generated-page.jpg", page_path)
    empty_path = root / "empty.jpg"
    empty_path.touch()
    options = ["--pool", "--model", str(STORED_MODELS_DIRECTORY / "format1-svm.safetensors")]
    with pytest.raises(SystemExit):
        main(["predict", str(page_path), str(empty_path), *options, "--out", str(root / "dates.xml")])
    empty_path.unlink()
    return root


@pytest.fixture(scope="module")
def document(corpus_root):
    return ElementTree.parse(corpus_root / "dates.xml")


@pytest.fixture(scope="module")
def descriptions(document):
    volume, page, unreadable_page = document.iterfind(".//{http://www.tei-c.org/ns/1.0}msDesc")
    return {"volume": volume, "page": page, "unreadable_page": unreadable_page}


def test_predict_tei_identifies_volume_and_page(corpus_root, descriptions):
    assert descriptions["volume"].get("type") == "manuscript"
    assert descriptions["page"].findtext(".//{*}idno") == str(corpus_root / PAGE_NAME)


def test_predict_tei_states_interval_and_model(document, descriptions):
    date_element = descriptions["page"].find(".//{*}origDate")
    assert "80% interval" in date_element.text
    assert document.findtext(".//{*}respStmt/{*}name") in date_element.text
    assert date_element.find("{*}precision").attrib == {"match": "@notBefore | @notAfter", "confidence": "0.8"}


def test_predict_tei_gives_unreadable_page_no_date(descriptions):
    description = descriptions["unreadable_page"]
    assert description.find(".//{*}origDate") is None
    assert description.find(".//{*}note").get("subtype") == "unreadable"


def test_load_corpus_ignores_predicted_tei(corpus_root):
    assert load_corpus(corpus_root).layout == "folders"
