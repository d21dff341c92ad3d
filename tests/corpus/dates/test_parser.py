import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mdating
from mdating.corpus.calendars import DateRange, compute_gap, convert_hijri_century
from mdating.corpus.dates import parse_date, parse_year_bounds
from mdating.errors import DateError
from tests.helpers.cli import read_csv_rows
from tests.helpers.date_texts import CE_DATE_TEXTS, HIJRI_DATE_TEXTS, INVALID_DATE_TEXTS, list_cases
from tests.helpers.paths import REPOSITORY_ROOT

# A row of the table of date forms in the docs: the kind, the examples in backticks, and the years.
DOCS_TABLE_ROW = re.compile(r"^\| [\w ]+ \| (?P<examples>`.+`) \| (?P<years>\d.*) \|$", re.MULTILINE)


def parse_date_or_none(text):
    try:
        return parse_date(text)
    except DateError:
        return None


def make_text_strategy():
    """Make a strategy for arbitrary text, and for random sequences of the words and signs of dates."""
    words = set()
    for table in (CE_DATE_TEXTS, HIJRI_DATE_TEXTS, INVALID_DATE_TEXTS):
        for text, _expected in list_cases(table):
            words.update(text.split())
    fragments = st.sampled_from([*sorted(words), *"-/±.:?²;,()"]) | st.integers(-30, 2200).map(str)
    separators = st.sampled_from([" ", "", "-", "/"])
    return st.text(max_size=20) | st.builds(str.join, separators, st.lists(fragments, max_size=5))


def format_year_with_era(year):
    if year < 0:
        return f"{-year} BCE"
    return f"{year} CE"


@pytest.mark.parametrize(("text", "expected_years"), list_cases(CE_DATE_TEXTS))
def test_parse_date_returns_ce_or_bce_range(text, expected_years):
    assert parse_date(text) == DateRange(*expected_years)


@pytest.mark.parametrize(("text", "expected_years"), list_cases(HIJRI_DATE_TEXTS))
def test_parse_date_converts_hijri_date_to_ce(text, expected_years):
    assert parse_date(text) == DateRange(*expected_years, hijri=True)


@pytest.mark.parametrize(("text", "expected_cause"), list_cases(INVALID_DATE_TEXTS))
def test_parse_date_error_quotes_text_and_cause(text, expected_cause):
    with pytest.raises(DateError, match=re.escape(expected_cause)) as error_info:
        parse_date(text)
    assert text in str(error_info.value)


@pytest.mark.parametrize(
    ("text", "expected_years"),
    [
        ("ff. 1-20: s. XII; ff. 21-40: s. XIII", (1101, 1300)),
        ("I: s. XII; II: 1250", (1101, 1250)),
        ("s. XIII (ff. 1-20), 1250 (ff. 21-30)", (1201, 1300)),
        ("s. XII, s. XIII (1290-1310)", (1101, 1300)),
        ("3e quart (A. B.) ; fin du XIVe s. (Samaran).", (1351, 1400)),
        ("Date unknown; but of the 15th century", (1401, 1500)),
        ("after 1410; before 1435", (1410, 1435)),
        ("13th century (in part, 1262)", (1201, 1300)),
        ("13th century (1262, partly)", (1201, 1300)),
        ("XIIIe s., en partie 1262", (1201, 1300)),
        ("12th century, late (after 1180) or 13th century, first half", (1180, 1250)),
        ("s. XII (1180) - s. XIII in.", (1180, 1225)),
        ("c. 1100, s. XII med, s. XII and s. XIII med", (1085, 1275)),
        ("1850-1870, 1860", (1850, 1870)),
        ("1290s × 1300s", (1290, 1309)),
        ("fin du XIIIe s. ; 1285-1305 (Collet)", (1276, 1305)),
    ],
)
def test_parse_date_spans_all_parts_and_opinions(text, expected_years):
    assert parse_date(text) == DateRange(*expected_years)


@pytest.mark.parametrize(
    ("text", "unit", "era", "expected"),
    [
        ("14", "century", None, DateRange(1301, 1400)),
        ("13-14", "century", None, DateRange(1201, 1400)),
        ("1342", "century", None, DateRange(1342, 1342)),
        ("14", "year", None, DateRange(14, 14)),
        ("8", "century", "AH", convert_hijri_century(8)),
        ("8 AH", "century", None, convert_hijri_century(8)),
        ("420-380", None, "BCE", DateRange(-420, -380)),
        ("1342 CE", None, "AH", DateRange(1342, 1342)),
        ("late June 1443", None, "AH", DateRange(1443, 1443)),
        ("800 (lunar)", None, "AH", DateRange(1397, 1398, hijri=True)),
    ],
)
def test_parse_date_applies_unit_and_era_to_bare_numbers(text, unit, era, expected):
    assert parse_date(text, unit=unit, era=era) == expected


@given(first_year=st.integers(-3000, 2100).filter(bool), year_count=st.integers(0, 300))
def test_parse_date_round_trips_formatted_range(first_year, year_count):
    last_year = min(first_year + year_count, 2100) or 1
    text = f"{format_year_with_era(first_year)} to {format_year_with_era(last_year)}"
    assert parse_date(text) == DateRange(first_year, last_year)


@pytest.mark.slow
@settings(max_examples=600)
@given(
    text=make_text_strategy(),
    unit=st.sampled_from([None, "year", "century"]),
    era=st.sampled_from(["CE", "BCE", "AH"]),
)
def test_parse_date_returns_valid_range_or_one_line_error(text, unit, era):
    try:
        dates = parse_date(text, unit=unit, era=era)
    except DateError as error:
        message = str(error)
        assert message.startswith("Cannot parse the date")
        assert "\n" not in message
    else:
        assert -4000 <= dates.not_before <= dates.not_after <= 2100
        assert 0 not in (dates.not_before, dates.not_after)


def test_parse_date_matches_examples_in_docs():
    content = (REPOSITORY_ROOT / "docs/reference/dates.md").read_text(encoding="utf-8")
    rows = DOCS_TABLE_ROW.findall(content)
    assert len(rows) > 15
    for examples, expected_years in rows:
        for text in re.findall("`(.+?)`", examples):
            assert str(parse_date(text)) == expected_years, text


@pytest.mark.real_data
def test_parse_date_matches_reference_table(real_data_directory):
    for row in read_csv_rows(real_data_directory.parent / "dates.csv"):
        dates = parse_date_or_none(row["text"])
        actual_years = (str(dates.not_before), str(dates.not_after)) if dates else ("", "")
        assert actual_years == (row["not_before"], row["not_after"]), row["text"]


@pytest.mark.real_data
def test_parse_date_agrees_with_public_catalogues(real_data_directory):
    rows = read_csv_rows(real_data_directory.parent / "catalogue-dates.csv")
    agreement_count = 0
    disjoint_count = 0
    for row in rows:
        dates = parse_date_or_none(row["text"])
        if dates is None:
            continue
        expected = DateRange(int(row["not_before"]), int(row["not_after"]))
        bound_error = max(abs(dates.not_before - expected.not_before), abs(dates.not_after - expected.not_after))
        if compute_gap(dates, expected) > 0:
            disjoint_count += 1
        elif bound_error <= 25:
            agreement_count += 1
    assert agreement_count >= 0.95 * len(rows)
    assert disjoint_count <= 9  # In these rows the catalogue's bounds contradict its own text.


@pytest.mark.parametrize(
    ("earliest", "latest", "expected"),
    [
        ("700 AH", "s. XV", (1300, 1500)),
        ("-400", "13", (-400, 13)),
        (-400, 13, (-400, 13)),
        (None, "1350", (None, 1350)),
    ],
)
def test_parse_year_bounds_accepts_dates_years_and_none(earliest, latest, expected):
    assert parse_year_bounds(earliest, latest) == expected


@pytest.mark.parametrize("bounds", [("0", None), (None, "-0"), (0, 100)])
def test_parse_year_bounds_rejects_year_zero(bounds):
    with pytest.raises(DateError, match="no year 0"):
        parse_year_bounds(*bounds)


@pytest.mark.parametrize("calendar", ["AH", "ah", "#Hijri-qamari"])
def test_public_parse_date_applies_calendar(calendar):
    assert mdating.parse_date("800", calendar=calendar) == DateRange(1397, 1398, hijri=True)


def test_public_parse_date_rejects_unknown_calendar():
    with pytest.raises(mdating.MdatingError, match=r"calendar must be .* got 'Zork'"):
        mdating.parse_date("800 CE", calendar="Zork")


@pytest.mark.real_data
def test_parse_date_agrees_with_fihrist_and_handrit(real_data_directory):
    rows = read_csv_rows(real_data_directory.parent / "tei-dates.csv")
    gaps = []
    for row in rows:
        with suppress(DateError):
            dates = mdating.parse_date(row["text"], calendar=row["calendar"])
            gaps.append(compute_gap(dates, DateRange(int(row["not_before"]), int(row["not_after"]))))
    assert len(gaps) >= 0.95 * len(rows)
    assert sum(gap > 1 for gap in gaps) <= 2  # In these rows the catalogue's bounds contradict its own text.
