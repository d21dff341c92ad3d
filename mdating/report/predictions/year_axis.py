"""The range and the tick marks of a plot's year axis."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mdating.corpus.calendars import to_astronomical_year, to_fractional_hijri_years
from mdating.inference.results import Dating
from mdating.report.formatting import format_year_range

_TICK_STEPS = (10, 25, 50, 100, 200, 500, 1000, 10_000)  # In years, ascending.
_MAX_STEP_COUNT = 7  # The smallest step is used that divides the axis into fewer parts than this.


class AxisTick(NamedTuple):
    """A labelled position on an axis.

    Attributes:
        position: The coordinate, in the units of the axis.
        label: The text.
    """

    position: float
    label: str


def collect_interval_years(datings: Iterable[Dating]) -> list[int]:
    """Collect the years that an axis must cover to show predictions.

    Args:
        datings: The predictions. Those whose status is not "ok" are ignored, because plots do not show their dates.

    Returns:
        Both ends of each 80% interval, as astronomical years.
    """
    years = []
    for dating in datings:
        if dating.status == "ok" and dating.earliest and dating.latest:
            years += [to_astronomical_year(dating.earliest), to_astronomical_year(dating.latest)]
    return years


def compute_year_ticks(first_year: float, last_year: float, *, hijri: bool = False) -> list[AxisTick]:
    """Select up to seven round years in a range.

    Args:
        first_year: The start of the axis, as an astronomical year.
        last_year: The end of the axis, as an astronomical year.
        hijri: Whether to select round Hijri years instead. It is ignored if the axis starts before the Hijra.

    Returns:
        Ticks whose positions are astronomical years.

    Examples:
        >>> [tick.label for tick in compute_year_ticks(1180, 1530)]
        ['1200', '1300', '1400', '1500']
    """
    step = next(step for step in _TICK_STEPS if (last_year - first_year) / step < _MAX_STEP_COUNT)
    if hijri and to_fractional_hijri_years(first_year) > 0:
        hijri_limits = to_fractional_hijri_years(np.array([first_year, last_year]))
        return [
            AxisTick(float(np.interp(hijri_year, hijri_limits, (first_year, last_year))), f"{hijri_year} AH")
            for hijri_year in _list_round_years(hijri_limits[0], hijri_limits[1], step)
        ]
    return [
        AxisTick(to_astronomical_year(year), format_year_range(year))
        for year in _list_round_years(first_year, last_year, step)
    ]


def _list_round_years(first_year: float, last_year: float, step: int) -> list[int]:
    """Return the multiples of `step` between two years, except 0, which is not a calendar year."""
    first_multiple = int(first_year // step + 1) * step
    return [year for year in range(first_multiple, int(last_year), step) if year != 0]
