import pytest

from mdating.corpus.calendars import convert_hijri_century
from mdating.report.formatting import format_as_sentence, format_metric, format_page_name, format_year_range


@pytest.mark.parametrize(
    ("metric_name", "value", "expected"), [("cs25", 0.5, "50.0%"), ("width80", 150, "150.0"), ("mae", None, "")]
)
def test_format_metric_uses_unit_of_metric(metric_name, value, expected):
    assert format_metric(metric_name, value) == expected


@pytest.mark.parametrize(
    ("years", "expected"),
    [((None,), ""), ((1300,), "1300"), ((1300, 1300), "1300"), ((1300, 1350), "1300 to 1350"), ((-456,), "456 BCE")],
)
def test_format_year_range_formats_calendar_years(years, expected):
    assert format_year_range(*years) == expected


@pytest.mark.parametrize(
    ("years", "expected"),
    [((1301,), "1301 (700 AH)"), ((307,), "307"), ((307, 700), "307 to 700 (before 1 to 81 AH)")],
)
def test_format_year_range_appends_hijri_years_only_after_hijra(years, expected):
    assert format_year_range(*years, hijri=True) == expected


@pytest.mark.parametrize(
    ("file", "page_number", "expected"),
    [
        ("leaf.jpg", 1, "leaf.jpg"),
        ("scans.tif", 2, "scans.tif, page 2"),
        ("BOOK.PDF", 1, "BOOK.PDF, page 1"),
        ("book.pdf", None, "book.pdf"),
    ],
)
def test_format_page_name_adds_number_only_inside_document(file, page_number, expected):
    assert format_page_name(file, page_number) == expected


def test_format_as_sentence_keeps_existing_full_stop():
    assert format_as_sentence("it is empty.") == "It is empty."


@pytest.mark.parametrize("century", range(1, 15))
def test_format_year_range_gives_hijri_centuries_disjoint_labels(century):
    dates = convert_hijri_century(century)
    label = format_year_range(dates.not_before, dates.not_after, hijri=True)
    assert label.endswith(f"({(century - 1) * 100 + 1} to {century * 100} AH)")
