from hypothesis import given
from hypothesis import strategies as st

from mdating.corpus.calendars import DateRange, convert_hijri_century, is_mostly_hijri, to_hijri_year
from mdating.corpus.dates import parse_date


@given(ce_year=st.integers(623, 2050))
def test_to_hijri_year_overlaps_ce_year(ce_year):
    dates = parse_date(f"{to_hijri_year(ce_year)} AH")
    assert dates.not_before <= ce_year <= dates.not_after <= dates.not_before + 1


def test_to_hijri_year_is_none_before_hijra():
    assert [to_hijri_year(ce_year) for ce_year in (250, 621, 622, 700)] == [None, None, 1, 81]


def test_is_mostly_hijri_requires_half_of_ranges():
    hijri_dates = convert_hijri_century(7)
    ce_dates = DateRange(1401, 1500)
    assert is_mostly_hijri([hijri_dates, ce_dates])
    assert not is_mostly_hijri([hijri_dates, ce_dates, ce_dates])
    assert not is_mostly_hijri([])
