import pytest

from mdating.corpus.corpus import load_corpus
from mdating.errors import MdatingError
from tests.helpers.tei_records import get_dates_by_file, load_with_record, make_dated_origin, make_record


@pytest.mark.parametrize(
    ("document", "expected_cause"),
    [
        pytest.param(make_record("<history>"), "not well-formed", id="unclosed_tag"),
        pytest.param(make_record("<p>" * 300 + "</p>" * 300), "200 nested elements", id="deep_nesting"),
        pytest.param('<!DOCTYPE TEI [<!ENTITY a "b">]><TEI>&a;</TEI>', "entities", id="entity"),
    ],
)
def test_read_tei_records_rejects_invalid_xml(tmp_path, document, expected_cause):
    with pytest.raises(MdatingError, match=rf"{expected_cause}.*record\.xml"):
        load_with_record(tmp_path, document)


def test_read_tei_records_rejects_oversized_file(tmp_path, monkeypatch):
    monkeypatch.setattr("mdating.corpus.pages.xml_reader.MAX_XML_BYTES", 100)
    with pytest.raises(MdatingError, match=r"exceeds the limit.*record\.xml"):
        load_with_record(tmp_path, make_record(make_dated_origin(1300, 1325)))


@pytest.mark.parametrize(
    ("document", "expected_cause"),
    [
        (make_record("<history>"), "not well-formed"),
        (make_record(make_dated_origin(1500, 1400), shelfmark="Other"), "reversed"),
        (make_record("", after_header='<facsimile xml:base="http://["><graphic url="a"/></facsimile>'), "Invalid"),
    ],
)
def test_load_corpus_names_and_skips_invalid_record(tmp_path, image_factory, document, expected_cause):
    image_factory("MS_Test_1/1.png")
    (tmp_path / "invalid.xml").write_text(document, "utf-8")
    corpus = load_with_record(tmp_path, make_record(make_dated_origin(1300, 1325)))
    assert len(corpus.entries) == 1
    (skipped_page,) = corpus.skipped
    assert skipped_page.file == "invalid.xml"
    assert expected_cause in skipped_page.reason


@pytest.mark.parametrize("paths", [("a/one.xml", "b/two.xml"), ("a/tei.xml", "b/tei.xml")])
def test_read_tei_records_separates_manuscripts_that_share_id(tmp_path, image_factory, paths):
    image_factory("a/1.png", "b/1.png")
    description = f'<msDesc xml:id="ms" facs="1.png">{make_dated_origin(1300, 1325)}</msDesc>'
    for path in paths:
        (tmp_path / path).write_text(description, "utf-8")
    assert len({entry.manuscript for entry in load_corpus(tmp_path).entries}) == 2


def test_read_tei_records_matches_no_directory_by_shared_id(tmp_path, image_factory):
    image_factory("ms/DD-1/1.png", "ms/DD-2/1.png")
    for number, year in ((1, 1300), (2, 1700)):
        document = make_record(make_dated_origin(year, year), shelfmark=f"DD-{number}")
        (tmp_path / f"record{number}.xml").write_text(document.replace("<msDesc>", '<msDesc xml:id="ms">'), "utf-8")
    assert get_dates_by_file(load_corpus(tmp_path)) == {"ms/DD-1/1.png": "1300", "ms/DD-2/1.png": "1700"}
