"""Per-page scores of predicted dates. A metric is the mean of one score over pages.

`mdating.inference.model_card.Metrics` defines each metric. Tensors hold astronomical years, in which 1 BCE is 0.
"""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from mdating.corpus.calendars import DateRange
from mdating.inference.model_card import Metrics
from mdating.inference.results import Dating, to_astronomical_years
from mdating.models.year_grid import YearGrid
from mdating.ops.distributions import compute_coverage

#: A float tensor with one score for each page, by metric name.
type PageScores = dict[str, Tensor]

#: The true year from which `mae`, `cs25` and `bias` are measured: the midpoint of the catalogue date, or as in both
#: papers the median year of the period that contains it.
ErrorOrigin = Literal["catalogue", "period"]

#: The largest absolute error, in years, that counts toward the cumulative score `cs25`.
_CUMULATIVE_SCORE_TOLERANCE = 25


def compute_year_scores(
    years: Tensor, ranges: Tensor, year_grid: YearGrid, *, errors_from: ErrorOrigin = "catalogue"
) -> PageScores:
    """Score predicted years against catalogue dates.

    Args:
        years: Predicted astronomical years, float `(..., N)`. They are rounded to whole years.
        ranges: The first and last astronomical year of each catalogue date, float `(N, 2)`.
        year_grid: Defines the periods for `accuracy`.
        errors_from: The true year for `mae` and `cs25`.

    Returns:
        The scores `interval_error`, `mae`, `accuracy` and `cs25`, each `(..., N)`.
    """
    rounded_years = _round_years(years)
    absolute_errors = (rounded_years - _compute_true_years(ranges, year_grid, errors_from)).abs()
    years_too_early = ranges[:, 0] - rounded_years
    years_too_late = rounded_years - ranges[:, 1]
    catalogue_periods = year_grid.classify(ranges.mean(1))
    return {
        "interval_error": torch.maximum(years_too_early, years_too_late).clamp(min=0),
        "mae": absolute_errors,
        "accuracy": year_grid.is_in_period(rounded_years, catalogue_periods).float(),
        "cs25": (absolute_errors <= _CUMULATIVE_SCORE_TOLERANCE).float(),
    }


def compute_interval_scores(intervals: Tensor, ranges: Tensor) -> PageScores:
    """Score predicted 80% intervals against catalogue dates.

    Args:
        intervals: The first and last astronomical year of each interval, float `(N, 2)`.
        ranges: The first and last astronomical year of each catalogue date, float `(N, 2)`.

    Returns:
        The scores `coverage80` and `width80`, each `(N,)`.
    """
    return {
        "coverage80": compute_coverage(intervals, ranges),
        "width80": intervals[:, 1] - intervals[:, 0],
    }


def compute_dating_scores(
    datings: Sequence[Dating], ranges: Tensor, year_grid: YearGrid, *, errors_from: ErrorOrigin = "catalogue"
) -> PageScores:
    """Score the years and the 80% intervals of calibrated predictions.

    Args:
        datings: N predictions, each of which has a date.
        ranges: The first and last astronomical year of each catalogue date, float `(N, 2)`.
        year_grid: Defines the periods for `accuracy`.
        errors_from: The true year for `mae`, `cs25` and `bias`.

    Returns:
        The scores of `compute_year_scores` and `compute_interval_scores`, and `bias`, each `(N,)`.
    """
    rows = [to_astronomical_years([dating.year, dating.earliest, dating.latest]).tolist() for dating in datings]
    predictions = torch.tensor(rows, dtype=torch.float32, device=ranges.device)
    years = predictions[:, 0]
    intervals = predictions[:, 1:]
    return {
        **compute_year_scores(years, ranges, year_grid, errors_from=errors_from),
        **compute_interval_scores(intervals, ranges),
        "bias": years - _compute_true_years(ranges, year_grid, errors_from),
    }


def stack_predicted_years(datings: Sequence[Dating], device: torch.device) -> Tensor:
    """Convert the years of predictions to a tensor.

    Args:
        datings: N predictions, each of which has a year.
        device: The device of the result.

    Returns:
        Astronomical years, float `(N,)`.
    """
    years = to_astronomical_years([dating.year for dating in datings])
    return torch.tensor(years.tolist(), dtype=torch.float32, device=device)


def average_scores(scores: PageScores) -> Metrics:
    """Average each score over the pages, in float64.

    Args:
        scores: Scores of shape `(N,)`.

    Returns:
        The mean of each score.
    """
    means = {name: float(values.double().mean()) for name, values in scores.items()}
    return Metrics(**means)


def to_year_ranges(date_ranges: Sequence[DateRange], device: torch.device) -> Tensor:
    """Convert catalogue dates to a tensor.

    Args:
        date_ranges: N dates.
        device: The device of the result.

    Returns:
        The first and last astronomical year of each date, float `(N, 2)`.
    """
    rows = [to_astronomical_years([dates.not_before, dates.not_after]).tolist() for dates in date_ranges]
    return torch.tensor(rows, dtype=torch.float32, device=device)


def _compute_true_years(ranges: Tensor, year_grid: YearGrid, errors_from: ErrorOrigin) -> Tensor:
    midpoints = ranges.mean(1)
    if errors_from == "catalogue":
        return midpoints
    # A median is rounded like a prediction, so that a classifier's error for the correct period is 0.
    period_medians = _round_years(year_grid.bounds(ranges.device).mean(1))
    return period_medians[year_grid.classify(midpoints)]


def _round_years(years: Tensor) -> Tensor:
    return (years + 0.5).floor()
