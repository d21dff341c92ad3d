import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mdating.corpus.calendars import DateRange, convert_hijri_century
from mdating.models.year_grid import YearGrid

KEY_YEAR_DATES = [DateRange(year - 5, year + 5) for year in (1300, 1325, 1350)] * 2
HIJRI_CENTURY_DATES = [convert_hijri_century(century) for century in range(1, 15)] * 2


def test_from_dates_uses_disjoint_labels_as_periods():
    assert YearGrid.from_dates(KEY_YEAR_DATES).periods == ((1295, 1305), (1320, 1330), (1345, 1355))


def test_from_dates_uses_centuries_for_overlapping_labels():
    dates = [DateRange(1201, 1300), DateRange(1250, 1250), DateRange(1300, 1399), DateRange(1401, 1500)]
    assert YearGrid.from_dates(dates).periods == ((1201, 1300), (1301, 1400), (1401, 1500))


def test_from_dates_aligns_fixed_length_periods_before_common_era():
    year_grid = YearGrid.from_dates([DateRange(-150, -150), DateRange(-1, -1)], period_spec=100)
    assert year_grid.periods == ((-200, -101), (-100, -1))


def test_from_dates_is_hijri_if_at_least_half_of_labels_are():
    hijri_date = convert_hijri_century(7)
    common_era_date = DateRange(1401, 1500)
    assert YearGrid.from_dates(HIJRI_CENTURY_DATES).hijri
    assert YearGrid.from_dates([hijri_date, common_era_date]).hijri
    assert not YearGrid.from_dates([hijri_date, common_era_date, common_era_date]).hijri


def test_from_dates_clips_open_ended_period_to_labels():
    dates = [DateRange(1210, 1250), DateRange(1450, 1480)]
    expected = YearGrid.from_dates(dates, period_spec=[(1201, 1400), (1401, 1480)])
    assert YearGrid.from_dates(dates, period_spec=[(1201, 1400), (1401, 9999)]) == expected


def test_from_dates_limits_bin_count_for_open_ended_label():
    dates = [DateRange(1210, 1250), DateRange(1450, 1480), DateRange(1500, 9999)]
    assert YearGrid.from_dates(dates).bins < 650


def test_classify_separates_hijri_centuries():
    year_grid = YearGrid.from_dates(HIJRI_CENTURY_DATES)
    midpoints = year_grid.bounds("cpu").mean(1)
    assert year_grid.classify(midpoints).tolist() == list(range(14))


def test_is_in_period_extends_periods_by_half_of_gap():
    years = torch.tensor([1312.0, 1313.0, 1337.0, 1338.0])
    is_in_second_period = YearGrid.from_dates(KEY_YEAR_DATES).is_in_period(years, torch.tensor(1))
    assert is_in_second_period.tolist() == [False, True, True, False]


@given(first_year=st.integers(-900, 1900), year_span=st.integers(0, 400))
def test_mass_returns_distribution_with_median_at_midpoint(first_year, year_span):
    year_grid = YearGrid.from_dates([DateRange(-901, -901), DateRange(2300, 2300)])
    pmf = year_grid.mass(torch.tensor([[first_year, first_year + year_span]]).float())
    assert pmf.sum().item() == pytest.approx(1, abs=1e-5)
    assert year_grid.quantile(pmf, 0.5).item() == pytest.approx(first_year + year_span / 2, abs=year_grid.step / 2)
