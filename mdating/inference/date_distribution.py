"""The probability distribution of a date.

A *calendar year* is CE, or negative for BCE, and is never 0. An *astronomical year* counts 1 BCE as 0.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch

from mdating.corpus.calendars import DateRange, to_astronomical_year, to_historical_year
from mdating.errors import MdatingError
from mdating.ops.distributions import compute_central_interval, compute_quantile

# Probability per year that is added on truncation, so that the result can be normalized even if none was retained.
_DENSITY_FLOOR = 1e-12


@dataclass(frozen=True, eq=False)
class DateDistribution:
    """A probability distribution over dates, as a histogram that is uniform within each bin.

    Attributes:
        edges: Ascending bin edges in astronomical years, float64 of shape `(bins + 1,)`. Year `y` covers `y - 0.5`
            to `y + 0.5`, and 1 BCE is year 0.
        probabilities: The probability of each bin, float64 of shape `(bins,)`, with a sum of 1.

    Example:
        >>> distribution = DateDistribution(np.array([1300.5, 1350.5, 1400.5]), np.array([0.75, 0.25]))
        >>> distribution.quantile(0.5)
        1334
    """

    edges: np.ndarray
    probabilities: np.ndarray

    @property
    def years(self) -> list[int]:
        """The calendar year at the center of each bin: CE, or negative for BCE."""
        centers = (self.edges[1:] + self.edges[:-1]) / 2
        return [to_historical_year(center) for center in centers]

    def compute_cdf(self, astronomical_years: np.ndarray) -> np.ndarray:
        """Evaluate the cumulative distribution function.

        Args:
            astronomical_years: Points on the axis of `edges`, of any shape.

        Returns:
            The probability of a date before each point, float64 of the same shape.
        """
        cdf_at_edges = np.append(0, self.probabilities.cumsum())
        return np.interp(astronomical_years, self.edges, cdf_at_edges)

    def quantile(self, level: float) -> int:
        """Compute the year at which the cumulative probability reaches `level`.

        Args:
            level: A probability from 0 to 1. The median is at 0.5.

        Returns:
            A calendar year: CE, or negative for BCE.
        """
        year = compute_quantile(torch.from_numpy(self.edges), torch.from_numpy(self.probabilities), level)
        return to_historical_year(float(year))

    def compute_interval(self) -> tuple[int, int]:
        """Compute the central 80% interval.

        Returns:
            The first and the last calendar year of the interval.
        """
        interval = compute_central_interval(torch.from_numpy(self.edges), torch.from_numpy(self.probabilities))
        earliest, latest = interval.tolist()
        return to_historical_year(earliest), to_historical_year(latest)

    def truncate_to_bounds(self, earliest: int | None, latest: int | None) -> Self:
        """Condition the distribution on known bounds of the date.

        Args:
            earliest: The first calendar year that is possible, or None for no lower bound.
            latest: The last calendar year that is possible, or None for no upper bound.

        Returns:
            A normalized distribution whose `edges` are clipped to the bounds.

        Raises:
            MdatingError: If a bound is 0, `earliest` is after `latest`, or the bounds exclude every bin.
        """
        lower_edge = self.edges[0] if earliest is None else to_astronomical_year(earliest) - 0.5
        upper_edge = self.edges[-1] if latest is None else to_astronomical_year(latest) + 0.5
        if 0 in (earliest, latest):
            raise MdatingError(f"There is no year 0 (1 BCE is -1), got earliest={earliest} and latest={latest}.")
        if earliest is not None and latest is not None and earliest > latest:
            raise MdatingError(f"earliest must not be after latest, got earliest={earliest} and latest={latest}.")
        if lower_edge >= self.edges[-1] or upper_edge <= self.edges[0]:
            model_range = DateRange(to_historical_year(self.edges[0]), to_historical_year(self.edges[-1] - 1))
            raise MdatingError(
                f"The bounds earliest={earliest} and latest={latest} are outside this model's range, {model_range}. "
                "Write a Hijri year with its era, such as 700 AH."
            )

        edges = np.unique(self.edges.clip(lower_edge, upper_edge))
        bin_masses = np.diff(self.compute_cdf(edges)) + _DENSITY_FLOOR * np.diff(edges)
        return replace(self, edges=edges, probabilities=bin_masses / bin_masses.sum())
