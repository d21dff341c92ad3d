import pytest
import torch

from mdating.corpus.calendars import DateRange
from mdating.evaluation.metrics import compute_interval_scores, compute_year_scores, to_year_ranges
from mdating.models.year_grid import YearGrid
from tests.helpers.evaluation_data import THREE_CENTURIES

RANGES = torch.tensor([[1201.0, 1300], [1301, 1400], [1410, 1410]])


def test_compute_year_scores_follows_metric_definitions():
    scores = compute_year_scores(torch.tensor([1300.0, 1280, 1435]), RANGES, THREE_CENTURIES)

    assert {name: values.tolist() for name, values in scores.items()} == {
        "interval_error": [0, 21, 25],
        "mae": [49.5, 70.5, 25],
        "accuracy": [1, 0, 1],
        "cs25": [0, 0, 1],
    }


def test_compute_year_scores_counts_year_before_first_period_as_inaccurate():
    scores = compute_year_scores(torch.tensor([1190.0]), RANGES[:1], THREE_CENTURIES)

    assert scores["accuracy"].tolist() == [0]


def test_compute_interval_scores_follows_metric_definitions():
    intervals = torch.tensor([[1251.0, 1400], [1100, 1300], [1410, 1420]])

    scores = compute_interval_scores(intervals, RANGES)

    assert scores["coverage80"].tolist() == [0.5, 0, 1]
    assert scores["width80"].tolist() == [149, 200, 10]


def test_to_year_ranges_converts_bce_to_astronomical_years(device):
    ranges = to_year_ranges([DateRange(-100, -1), DateRange(1, 100)], device)

    assert ranges.tolist() == [[-99, 0], [1, 100]]


@pytest.mark.parametrize(("predicted_year", "expected_error"), [(-470, 0), (-365, 105), (-198, 272)])
def test_compute_year_scores_measures_from_period_medians_of_eaa(predicted_year, expected_error):
    dates = [DateRange(-456, -456), DateRange(-350, -350), DateRange(-150, -150)]
    year_grid = YearGrid.from_dates(dates, period_spec=[(-540, -400), (-400, -330), (-330, -66)])
    ranges = to_year_ranges(dates[:1], torch.device("cpu"))

    scores = compute_year_scores(torch.tensor([predicted_year + 1.0]), ranges, year_grid, errors_from="period")

    assert scores["mae"].item() == expected_error


def test_compute_year_scores_has_no_error_from_median_for_correct_century():
    year_grid = YearGrid.from_dates([DateRange(1201, 1300), DateRange(1301, 1400)])
    ranges = year_grid.bounds(torch.device("cpu"))

    assert compute_year_scores(ranges.mean(1), ranges, year_grid, errors_from="period")["mae"].tolist() == [0, 0]
