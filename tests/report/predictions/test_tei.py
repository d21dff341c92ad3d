from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdating.corpus.calendars import DateRange
from mdating.corpus.labels.tei.dates import parse_origin_date
from mdating.inference.results import Dating
from mdating.inference.volumes.pooling import Volume, VolumeUnit
from mdating.report.predictions.annotations import UserAnnotation
from mdating.report.predictions.tei import build_tei_document

SORTED_YEAR_TRIPLES = st.lists(st.integers(-999, 1999).filter(bool), min_size=3, max_size=3).map(sorted)

BCE_REGION = Dating("volume.pdf", 1, "ok", -20, -60, 15, region="r1")
MEDIEVAL_PAGE = Dating("volume.pdf", 2, "ok", 1400, 1380, 1430)


def build_descriptions(datings, volumes=(), **options):
    """Build a document, and parse its `msDesc` elements."""
    document = build_tei_document(datings, volumes, model_name="test", **options)
    return ElementTree.fromstring(document).findall(".//{*}msDesc")


@pytest.fixture(scope="module")
def volume_description():
    """The `msDesc` of a composite volume with two units of one page each."""
    pages = [BCE_REGION, MEDIEVAL_PAGE]
    units = [
        VolumeUnit(
            number=page_index + 1,
            extent=str(dating.page),
            date=dating,
            pages=[dating],
            page_indices=(page_index,),
            disagreeing_indices=(),
            used_page_count=1,
        )
        for page_index, dating in enumerate(pages)
    ]
    volume_date = Dating("volume.pdf", None, "ok", None, -60, 1430)
    volume = Volume(date=volume_date, pages=pages, input_indices=(0, 1), used_page_count=2, units=units)
    return build_descriptions(pages, [volume])[0]


@given(years=SORTED_YEAR_TRIPLES, file_name=st.text())
def test_build_tei_document_round_trips_interval_for_any_file_name(years, file_name):
    earliest, year, latest = years
    (description,) = build_descriptions([Dating(file_name, 1, "ok", year, earliest, latest)])
    (date,) = description.iterfind(".//{*}origDate")
    date_without_text = ElementTree.Element("origDate", date.attrib)
    assert parse_origin_date([date_without_text]).dates == DateRange(earliest, latest)
    assert all(len(date.get(attribute).lstrip("-")) == 4 for attribute in ("notBefore", "notAfter"))


def test_build_tei_document_writes_each_unit_as_part(volume_description):
    dates = volume_description.iterfind("{*}msPart//{*}origDate")
    assert [(date.get("notBefore"), date.get("notAfter")) for date in dates] == [("-0060", "0015"), ("1380", "1430")]


def test_build_tei_document_gives_composite_volume_range_without_year(volume_description):
    assert volume_description.findtext("{*}history//{*}origDate").startswith("60 BCE to 1430 (")


def test_build_tei_document_states_only_applied_bounds():
    (description,) = build_descriptions([Dating("leaf.jpg", 1, "ok", 1350, 1300, 1400, bounds=(1300, None))])
    assert description.findtext(".//{*}note[@type='bounds']") == "The model was given a date not before 1300."


def test_build_tei_document_has_one_idno_per_identifier(volume_description):
    identifiers = volume_description.findall(".//{*}msIdentifier")
    assert [len(identifier.findall("{*}idno")) for identifier in identifiers] == [1, 1, 1]


def test_build_tei_document_identifies_region():
    (description,) = build_descriptions([BCE_REGION])
    assert description.findtext(".//{*}altIdentifier/{*}idno[@type='region']") == "r1"


def test_build_tei_document_spells_out_bce_years():
    (description,) = build_descriptions([BCE_REGION])
    assert description.findtext(".//{*}origDate").startswith("c. 20 BCE (80% interval 60 BCE to 15,")


def test_build_tei_document_attributes_annotated_date_to_user():
    annotation = UserAnnotation(date_text="s. XV", date_range=DateRange(1401, 1500))
    (description,) = build_descriptions([MEDIEVAL_PAGE], annotations=[annotation])
    dates = description.iterfind(".//{*}origDate")
    assert [(date.get("resp"), date.get("notBefore")) for date in dates] == [("#model", "1380"), ("#scholar", "1401")]
