"""The time axis of a corpus: coarse periods for classifiers, and fine bins for probability distributions.

Tensors hold astronomical years, in which 1 BCE is 0, so that a difference across the start of the era is correct.
Periods are in calendar years, in which 1 BCE is -1.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import Literal, Self

import torch
from torch import Tensor

from mdating.config.settings import Settings
from mdating.corpus.calendars import (
    DateRange,
    compute_century,
    convert_hijri_century,
    is_mostly_hijri,
    to_astronomical_year,
    to_hijri_year,
    to_historical_year,
)
from mdating.ops.distributions import compute_quantile, make_uniform_pmf

#: A first and a last calendar year, both inclusive.
YearRange = tuple[int, int]

#: How periods are derived from labels: "auto", a period length in years, or an explicit list of periods.
PeriodSpec = Literal["auto"] | int | Sequence[tuple[int, int]]

# With "auto", disjoint labels are used as the periods if there are at most 3 distinct ones, or if there are at most 30
# and they have 2 pages each on average.
_ALWAYS_ACCEPTED_PERIOD_COUNT = 3
_MAX_LABEL_PERIOD_COUNT = 30

# Otherwise the periods are centuries if the labels are spread out or imprecise, and else quarter centuries. In years.
_CENTURY_LENGTH = 100
_QUARTER_CENTURY_LENGTH = 25
_MAX_SPAN_FOR_QUARTER_CENTURIES = 500
_MIN_LABEL_WIDTH_FOR_CENTURIES = 50

# A period may extend beyond the labels by their total span, or by this many years if that is more.
_MIN_PERIOD_OVERHANG = 200

# A bin is 1 year wide for a short span. Otherwise its width is the smallest multiple of 5 that gives at most 600 bins.
_MAX_SPAN_FOR_YEARLY_BINS = 300
_BIN_WIDTH_UNIT = 5
_MAX_BIN_COUNT = 600

# Bins before the first and after the last year, for the tails of distributions.
_MARGIN_BIN_COUNT = 10


class YearGrid(Settings):
    """The periods and the equal-width bins that a model predicts over. The fields are stored in model files.

    Attributes:
        periods: The classes of a classifier, as (first, last) calendar years in chronological order.
        start: The first astronomical year of the first bin.
        step: The width of a bin, in years.
        bins: The number of bins.
        hijri: True if most labels were given in the Hijri calendar.
    """

    periods: tuple[tuple[int, int], ...]
    start: int
    step: int
    bins: int
    hijri: bool = False

    @classmethod
    def from_dates(cls, dates: Sequence[DateRange], *, period_spec: PeriodSpec = "auto") -> Self:
        """Build the grid that covers a set of labels.

        Args:
            dates: The date of each page. At least one is required.
            period_spec: An explicit list of periods, or a period length in years. With "auto", the periods are the
                labels themselves if these are a few disjoint ranges, and else centuries or quarter centuries.

        Returns:
            A grid whose bins cover every label and period, with a margin at both ends.
        """
        hijri = is_mostly_hijri(dates)
        label_ranges = [(date.not_before, date.not_after) for date in dates]
        if isinstance(period_spec, str):
            periods = _infer_periods(label_ranges, hijri=hijri)
        elif isinstance(period_spec, int):
            periods = _make_fixed_length_periods(_compute_midpoints(label_ranges), period_spec)
        else:
            periods = list(period_spec)
        periods = _clip_open_ended_periods(periods, label_ranges)

        first_year, last_year = map(to_astronomical_year, _compute_extent([*label_ranges, *periods]))
        year_span = last_year - first_year
        step = _compute_bin_width(year_span)
        start = _align_to_interval_start(first_year - _MARGIN_BIN_COUNT * step, step)
        # 1 extra bin for rounding `year_span` down, and 1 for aligning `start`.
        bin_count = year_span // step + 2 * _MARGIN_BIN_COUNT + 2
        return cls(periods=tuple(sorted(periods)), start=start, step=step, bins=bin_count, hijri=hijri)

    def edges(self, device: torch.device) -> Tensor:
        """Return the edges of the bins.

        Args:
            device: The device of the result.

        Returns:
            Astronomical years, float32 of shape (bins + 1,). Year y covers the interval from y - 0.5 to y + 0.5.
        """
        return torch.arange(self.bins + 1, device=device) * self.step + (self.start - 0.5)

    def bounds(self, device: torch.device) -> Tensor:
        """Return the first and last year of each period.

        Args:
            device: The device of the result.

        Returns:
            Astronomical years, float32 of shape (periods, 2).
        """
        period_bounds = [
            [float(to_astronomical_year(first_year)), float(to_astronomical_year(last_year))]
            for first_year, last_year in self.periods
        ]
        return torch.tensor(period_bounds, device=device)

    def classify(self, years: Tensor) -> Tensor:
        """Find the period that contains each year, or else the nearest period.

        Args:
            years: Astronomical years, of any shape.

        Returns:
            Indices into `periods`, int64 of the same shape.
        """
        first_years, last_years = self.bounds(years.device).T
        signed_distances = torch.maximum(first_years - years[..., None], years[..., None] - last_years)
        return signed_distances.argmin(-1)

    def is_in_period(self, years: Tensor, classes: Tensor) -> Tensor:
        """Test whether each year is in a given period.

        Periods with gaps between them, such as the key years of the MPS data set, are extended at both ends by half
        of the smallest gap.

        Args:
            years: Astronomical years, of any shape.
            classes: Indices into `periods`, broadcastable with `years`.

        Returns:
            A bool tensor of the broadcast shape.
        """
        first_years, last_years = self.bounds(years.device).T
        tolerance: Tensor | int = 0
        if len(self.periods) > 1:
            smallest_gap = (first_years[1:] - last_years[:-1]).min()
            tolerance = (smallest_gap / 2).clamp(min=0)
        lower_bounds = first_years[classes] - tolerance
        upper_bounds = last_years[classes] + tolerance
        return (lower_bounds <= years) & (years <= upper_bounds)

    def mass(self, ranges: Tensor) -> Tensor:
        """Convert date ranges to uniform probability mass functions over the bins.

        Args:
            ranges: First and last astronomical years, of shape (N, 2).

        Returns:
            Probabilities of shape (N, bins).
        """
        return make_uniform_pmf(self.edges(ranges.device), ranges)

    def quantile(self, pmf: Tensor, level: float) -> Tensor:
        """Compute a quantile of distributions over the bins.

        Args:
            pmf: Probabilities of shape (..., bins).
            level: The cumulative probability, in [0, 1].

        Returns:
            Fractional astronomical years of shape (...,).
        """
        return compute_quantile(self.edges(pmf.device), pmf, level)


def _infer_periods(label_ranges: list[YearRange], *, hijri: bool) -> list[YearRange]:
    """Derive periods from the labels of all pages, for `period_spec="auto"`."""
    distinct_ranges = sorted(set(label_ranges))
    are_disjoint = all(earlier[1] <= later[0] for earlier, later in pairwise(distinct_ranges))
    max_period_count = min(_MAX_LABEL_PERIOD_COUNT, max(_ALWAYS_ACCEPTED_PERIOD_COUNT, len(label_ranges) // 2))
    if are_disjoint and len(distinct_ranges) <= max_period_count:
        return distinct_ranges

    midpoints = _compute_midpoints(label_ranges)
    midpoint_span = max(midpoints) - min(midpoints)
    median_label_width = median(last_year - first_year for first_year, last_year in label_ranges)
    if midpoint_span <= _MAX_SPAN_FOR_QUARTER_CENTURIES and median_label_width < _MIN_LABEL_WIDTH_FOR_CENTURIES:
        return _make_fixed_length_periods(midpoints, _QUARTER_CENTURY_LENGTH)
    # A year before the Hijra has no Hijri century.
    if hijri and to_hijri_year(min(midpoints)):
        return _make_hijri_century_periods(midpoints)
    return _make_fixed_length_periods(midpoints, _CENTURY_LENGTH)


def _compute_midpoints(label_ranges: list[YearRange]) -> list[int]:
    """Return the middle calendar year of each distinct range."""
    return [DateRange(first_year, last_year).midpoint for first_year, last_year in set(label_ranges)]


def _make_fixed_length_periods(years: list[int], period_length: int) -> list[YearRange]:
    """Return the aligned periods that contain at least one of the calendar `years`, in no particular order."""
    period_starts = {_align_to_interval_start(to_astronomical_year(year), period_length) for year in years}
    return [(to_historical_year(start), to_historical_year(start + period_length - 1)) for start in period_starts]


def _make_hijri_century_periods(years: list[int]) -> list[YearRange]:
    """Return the Hijri centuries that contain at least one of the CE `years`, in no particular order."""
    hijri_years = map(to_hijri_year, years)
    century_numbers = {compute_century(hijri_year) for hijri_year in hijri_years if hijri_year}
    centuries = map(convert_hijri_century, century_numbers)
    return [(century.not_before, century.not_after) for century in centuries]


def _clip_open_ended_periods(periods: list[YearRange], label_ranges: list[YearRange]) -> list[YearRange]:
    """Clip each end that is far outside the labels, such as 9999, to the labels. Drop periods that become empty."""
    first_label_year, last_label_year = _compute_extent(label_ranges)
    max_overhang = max(_MIN_PERIOD_OVERHANG, last_label_year - first_label_year)
    clipped_periods = []
    for first_year, last_year in periods:
        if first_year < first_label_year - max_overhang:
            first_year = first_label_year
        if last_year > last_label_year + max_overhang:
            last_year = last_label_year
        if first_year <= last_year:
            clipped_periods.append((first_year, last_year))
    return clipped_periods


def _compute_extent(year_ranges: list[YearRange]) -> YearRange:
    return min(map(min, year_ranges)), max(map(max, year_ranges))


def _compute_bin_width(year_span: int) -> int:
    if year_span <= _MAX_SPAN_FOR_YEARLY_BINS:
        return 1
    return _BIN_WIDTH_UNIT * math.ceil(year_span / (_BIN_WIDTH_UNIT * _MAX_BIN_COUNT))


def _align_to_interval_start(year: int, interval_length: int) -> int:
    """Round an astronomical year down to 1 plus a multiple of `interval_length`, as centuries start in 1201."""
    return (year - 1) // interval_length * interval_length + 1
