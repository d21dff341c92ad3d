import pytest

from mdating.corpus.calendars import DateRange
from mdating.errors import MdatingError
from tests.helpers.tei_records import load_with_record, make_dated_origin, make_origin, make_record


def make_hijri_date(text, *, attributes=""):
    return f'<origDate calendar="#Hijri-qamari" {attributes}>{text}</origDate>'


@pytest.fixture
def corpus_root(tmp_path, image_factory):
    image_factory("MS_Test_1/1.png")
    return tmp_path


@pytest.mark.parametrize(
    ("origin_content", "expected_years"),
    [
        ('<origDate notAfter="1110" notBefore="1100">12th century, beginning (?)</origDate>', (1100, 1110)),
        ('<origDate when="0950-03-09"/>', (950, 950)),
        ('<origDate from="1410" to="1435-12"/>', (1410, 1435)),
        ('<origDate notBefore="-0200" notAfter="-0101">2nd century BCE</origDate>', (-200, -101)),
        ('<origDate when-iso="-0200"/>', (-201, -201)),
        ('<origDate when-iso="0000"/>', (-1, -1)),
        ('<origDate when-iso="13"/>', (1300, 1399)),
        ('<origDate when-iso="13200502"/>', (1320, 1320)),
        ('<origDate when-iso="1320/1340"/>', (1320, 1340)),
        ('<origDate when-iso="1320-05-02/06-01"/>', (1320, 1320)),
        ('<origDate when-iso="1320/P20Y"/>', (1320, 1340)),
        ('<origDate when-iso="P20Y/1340"/>', (1320, 1340)),
        ('<origDate when-iso="1320" dur-iso="P60Y"/>', (1320, 1380)),
        ('<origDate from="1320-11" dur="P6M"/>', (1320, 1321)),
        ('<origDate notBefore="1320" notAfter-iso="1340"/>', (1320, 1340)),
        ('<origDate when="1320-05:00"/>', (1320, 1320)),
        ('<origDate when="--05-02">2 May 1402</origDate>', (1402, 1402)),
        ('<origDate datingMethod="#julian" when-custom="1620-10-30"/>', (1620, 1620)),
        ('<origDate><date from="1320" to="1340"/></origDate>', (1320, 1340)),
        ("<origDate>1320<note>see f. 1, of 1500</note></origDate>", (1320, 1320)),
        ('<origDate notBefore="" notAfter="">s. XIII<hi rend="sup"> ex.</hi></origDate>', (1276, 1300)),
        ('<origDate when="1300"/>, with <origDate type="additions" when="1480"/>', (1300, 1300)),
        ('<p><origDate when="1300"/> and <origDate when="1320"/></p>', (1300, 1320)),
        ('<origDate calendar="#Hebrew">5102</origDate><origDate when="1342"/>', (1342, 1342)),
        ('<origDate calendar="#Hijri-shamsi" when="1320">1320</origDate><origDate when="1941"/>', (1941, 1941)),
        ('<origDate calendar="ethiopian" from="1907" to="1908">1900</origDate>', (1907, 1908)),
        ('<origDate calendar="#c1" when="1320">1320</origDate>', (1320, 1320)),
        ('For <persName>Hugh (d. <date when="1250"/>)</persName> in <date when="1230"/>', (1230, 1230)),
    ],
)
def test_parse_origin_date_reads_attributes_or_text(corpus_root, origin_content, expected_years):
    (entry,) = load_with_record(corpus_root, make_record(make_origin(origin_content))).entries
    assert entry.dates == DateRange(*expected_years)


@pytest.mark.parametrize(
    ("origin_content", "expected_years"),
    [
        (
            make_hijri_date("800", attributes='when="0800"') + '<origDate calendar="#Gregorian" when="1398"/>',
            (1398, 1398),
        ),
        (make_hijri_date("Ramadan 800", attributes='when="1398-06-01"'), (1398, 1398)),
        (make_hijri_date("800", attributes='when="0800"'), (1397, 1398)),
        (make_hijri_date("800") + '<origDate calendar="#Gregorian">Gregorian</origDate>', (1397, 1398)),
        ('<origDate datingMethod="#hijri" when-custom="0800"/>', (1397, 1398)),
        ('<origDate><date calendar="hijri">800</date></origDate>', (1397, 1398)),
        ('<origDate><date calendar="hijri">800</date> (<date when="1398"/>)</origDate>', (1398, 1398)),
        ('<origDate>dated <date calendar="hijri">800</date></origDate>', (1397, 1398)),
        (make_hijri_date("<date>800</date>"), (1397, 1398)),
    ],
)
def test_parse_origin_date_converts_hijri_dates(corpus_root, origin_content, expected_years):
    (entry,) = load_with_record(corpus_root, make_record(make_origin(origin_content))).entries
    assert entry.dates == DateRange(*expected_years, hijri=True)


@pytest.mark.parametrize(
    ("body", "expected_cause"),
    [
        (
            make_origin(make_hijri_date("undated", attributes='notAfter="1215"') + '<origDate notAfter="1800"/>'),
            "no lower bound",
        ),
        (make_origin(make_hijri_date("960") + '<origDate when="1533"/>'), "calendars disagree"),
        (make_origin(make_hijri_date("", attributes='when="1100"')), "1100 may be CE or AH"),
        (make_origin('<origDate notBefore="1900" notAfter="2000">10th century</origDate>'), "outside its bounds"),
        (make_origin("<origDate>quite old</origDate>"), "Cannot parse the date"),
        (make_origin('<origDate when="1300"/> and <origDate notBefore="1500"/>'), "no upper bound"),
        (make_origin('<origDate>after <date when="1500">1500</date></origDate>'), "no upper bound"),
        (make_origin('<origDate><date calendar="#Coptic">1288</date></origDate>'), "unknown calendar"),
        (make_origin('<origDate calendar="#Hijri-shamsi" when="1320">1320</origDate>'), "unsupported calendar"),
        (make_origin('<origDate when="0000"/>'), 'when="0000" is not a date'),
        (make_origin('<origDate when="1300" dur="60"/>'), "not a duration"),
        (make_dated_origin(1400, 1300), "1400 to 1300, are reversed"),
        (make_dated_origin("s. XIV", 1400), 'notBefore="s. XIV" is not a date'),
    ],
)
def test_parse_origin_date_error_is_reported_with_file_name(corpus_root, body, expected_cause):
    with pytest.raises(MdatingError, match=rf"record\.xml.*{expected_cause}"):
        load_with_record(corpus_root, make_record(body))
