import pytest

from mdating.corpus.calendars import DateRange
from mdating.errors import MdatingError
from tests.helpers.catalogues import load_with_catalogue


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("file,date,Date\nms/a.png,1342,1343", "two columns"),
        ("file,date,fold\nms/a.png,1342,0\nb.png,1343,", "row 3: The fold is missing"),
        ("file,date,manuscript\na.png,1342,#NAME?", r'row 2: .*"manuscript" contains #NAME\?'),
    ],
)
def test_parse_rows_reports_cause_for_invalid_catalogue(corpus_root, text, expected_message):
    with pytest.raises(MdatingError, match=expected_message):
        load_with_catalogue(corpus_root, text)


def test_parse_rows_canonicalizes_spellings_of_manuscript(corpus_root):
    corpus = load_with_catalogue(corpus_root, "file,date,ms\nms/a.png,1342,Lat. 1\nms/é b.png,1342,lat.  1.\n")
    assert [entry.manuscript for entry in corpus.entries] == ["Lat. 1", "Lat. 1"]


def test_parse_rows_treats_unknown_writer_as_missing(corpus_root):
    corpus = load_with_catalogue(corpus_root, "file,date,scribe\nms/a.png,1342,unknown\nms/é b.png,1342,Odo\n")
    assert [entry.writer for entry in corpus.entries] == [None, "Odo"]


def test_parse_rows_unifies_only_numerically_equal_folds(corpus_root, image_factory):
    image_factory("c.png", "d.png")
    text = "file,date,fold\na,1342,1000001\né b,1342,1000002\nc,1342,01000002.0\nd,1342,0\n"
    corpus = load_with_catalogue(corpus_root, text)
    assert [entry.fold for entry in corpus.entries] == ["1000001", "1000002", "1000002", "0"]


def test_parse_rows_uses_reign_table_in_catalogue_directory(corpus_root):
    (corpus_root / "reigns.csv").write_text("ruler,first,last\nLouis IX,1226,1270\n")
    (entry,) = load_with_catalogue(corpus_root, "file,date\na.png,5 Louis IX\n").entries
    assert entry.dates == DateRange(1230, 1231)
