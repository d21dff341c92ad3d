"""Ranges of years, centuries, and conversion from and to the Hijri calendar.

Years are *historical* unless stated otherwise: negative years are BCE, and there is no year 0. *Astronomical*
years number 1 BCE as 0 and 2 BCE as -1, so that they can be subtracted and averaged.

Hijri years (AH) follow the tabular Islamic calendar. Years CE are Julian until 1582, and Gregorian after it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

#: The calendar in which years are displayed. "auto" follows the catalogue.
Calendar = Literal["auto", "ce", "hijri"]

_HIJRA_YEAR = 622  # The year CE in which 1 AH begins.
_GREGORIAN_REFORM_YEAR = 1582
_GREGORIAN_REFORM_JULIAN_DAY = 2299160.5  # 15 October 1582, the first Gregorian day.

_HIJRI_EPOCH_CE = 621.55  # The fractional year CE at which the linear Hijri scale is 0.
_SOLAR_YEAR_DAYS = 365.2425
_LUNAR_YEAR_DAYS = 354.367


@dataclass(frozen=True)
class DateRange:
    """An inclusive range of years CE. Negative years are BCE, and there is no year 0.

    Attributes:
        not_before: The first year.
        not_after: The last year.
        hijri: Whether the source specified the date in AH. The bounds are years CE either way.
    """

    not_before: int
    not_after: int
    hijri: bool = False

    def __str__(self) -> str:
        if self.not_before == self.not_after:
            return _format_year(self.not_before)
        return f"{_format_year(self.not_before)} to {_format_year(self.not_after)}"

    @property
    def midpoint(self) -> int:
        """The year in the middle of the range, or the later of the two middle years."""
        first_year = to_astronomical_year(self.not_before)
        last_year = to_astronomical_year(self.not_after)
        return to_historical_year((first_year + last_year) / 2)


def intersect_ranges(first: DateRange, second: DateRange) -> DateRange | None:
    """Compute the intersection of two ranges.

    Args:
        first: One range of years CE.
        second: The other range. The order of the arguments does not matter.

    Returns:
        The years that are in both, marked as Hijri if either range is; or None if there are none.
    """
    not_before = max(first.not_before, second.not_before)
    not_after = min(first.not_after, second.not_after)
    if not_before > not_after:
        return None
    return DateRange(not_before, not_after, hijri=first.hijri or second.hijri)


def merge_ranges(ranges: Sequence[DateRange]) -> DateRange:
    """Compute the shortest range that contains all the given ranges.

    Args:
        ranges: At least one range.

    Returns:
        The enclosing range, marked as Hijri if any of `ranges` is.
    """
    not_before = min(dates.not_before for dates in ranges)
    not_after = max(dates.not_after for dates in ranges)
    return DateRange(not_before, not_after, hijri=any(dates.hijri for dates in ranges))


def compute_gap(first: DateRange, second: DateRange) -> int:
    """Compute the distance between two ranges, in years.

    Args:
        first: One range of years CE.
        second: The other range. The order of the arguments does not matter.

    Returns:
        The first year of the later range minus the last year of the earlier one. It is at most 0 if they overlap.
    """
    return max(first.not_before, second.not_before) - min(first.not_after, second.not_after)


def to_astronomical_year(year: int) -> int:
    """Convert a historical year to the numbering that has a year 0.

    Args:
        year: A year CE, negative for BCE.

    Returns:
        The astronomical year: 0 for 1 BCE, and the same number for a year CE.
    """
    if year < 0:
        return year + 1
    return year


def to_historical_year(year: float) -> int:
    """Round an astronomical year, and convert it to the numbering that has no year 0.

    Args:
        year: An astronomical year. Halves are rounded up.

    Returns:
        The year CE, negative for BCE.

    Examples:
        >>> to_historical_year(0), to_historical_year(1.2)
        (-1, 1)
    """
    rounded_year = math.floor(year + 0.5)
    if rounded_year <= 0:
        return rounded_year - 1
    return rounded_year


def compute_century(year: int) -> int:
    """Compute the number of the century that contains a year.

    Args:
        year: A year CE or AH, or a negative year for BCE.

    Returns:
        The century in the same era, negative for BCE.

    Examples:
        >>> [compute_century(year) for year in (1300, 1301, -100, -101)]
        [13, 14, -1, -2]
    """
    if year > 0:
        return (year + 99) // 100
    return year // 100


def compute_century_bounds(century: int) -> tuple[int, int]:
    """Compute the first and the last year of a century.

    Args:
        century: The number of the century, from 1.

    Returns:
        Both years, counted from the start of the century's own era.

    Examples:
        >>> compute_century_bounds(14)
        (1301, 1400)
    """
    return 100 * century - 99, 100 * century


def is_mostly_hijri(ranges: Sequence[DateRange]) -> bool:
    """Check whether at least half of the dates were written in AH.

    Args:
        ranges: The dates, of which only the `hijri` flag is used.

    Returns:
        True if at least half of them are marked as Hijri. False if there are none.
    """
    hijri_count = sum(dates.hijri for dates in ranges)
    return 0 < len(ranges) <= 2 * hijri_count


def to_hijri_year(ce_year: int) -> int | None:
    """Find the year AH that is current in the middle of a year CE, on 2 July.

    Args:
        ce_year: A year CE, negative for BCE.

    Returns:
        The year AH. It is 1 for 622, the year of the Hijra, and None for earlier years.

    Examples:
        >>> to_hijri_year(1287), to_hijri_year(622), to_hijri_year(307)
        (686, 1, None)
    """
    from convertdate import gregorian, islamic, julian

    if ce_year < _HIJRA_YEAR:
        return None
    if ce_year == _HIJRA_YEAR:
        return 1
    calendar = gregorian if ce_year > _GREGORIAN_REFORM_YEAR else julian
    julian_day = calendar.to_jd(int(ce_year), 7, 2)
    hijri_year, _month, _day = islamic.from_jd(julian_day)
    return int(hijri_year)


def to_fractional_hijri_years(ce_years: Any) -> Any:
    """Map years CE linearly to years AH, for the axes of plots.

    Args:
        ce_years: A number, or an array of any shape.

    Returns:
        Fractional years AH, in the same shape.

    Examples:
        >>> round(to_fractional_hijri_years(1287)), round(to_fractional_hijri_years(1900))
        (686, 1318)
    """
    return (ce_years - _HIJRI_EPOCH_CE) * _SOLAR_YEAR_DAYS / _LUNAR_YEAR_DAYS


def convert_hijri_century(century: int) -> DateRange:
    """Convert a Hijri century to years CE.

    Args:
        century: The century AH, from 1.

    Returns:
        Every year CE that the century overlaps, marked as Hijri.
    """
    return convert_hijri_years(*compute_century_bounds(century))


def convert_hijri_years(first_year: int, last_year: int) -> DateRange:
    """Convert a range of Hijri years to years CE.

    Args:
        first_year: The first year AH.
        last_year: The last year AH, inclusive.

    Returns:
        Every year CE that the range overlaps, marked as Hijri.

    Examples:
        >>> convert_hijri_years(800, 800)
        DateRange(not_before=1397, not_after=1398, hijri=True)
    """
    from convertdate import islamic

    first_julian_day = islamic.to_jd(first_year, 1, 1)
    last_julian_day = islamic.to_jd(last_year + 1, 1, 1) - 1
    return DateRange(_compute_ce_year(first_julian_day), _compute_ce_year(last_julian_day), hijri=True)


def convert_hijri_days(year: int, first_day: int, last_day: int) -> DateRange:
    """Convert a range of days within one Hijri year to years CE.

    Args:
        year: The year AH.
        first_day: The first day of the year, from 1.
        last_day: The last day, inclusive. It is limited to the length of the year.

    Returns:
        Every year CE that the days overlap, marked as Hijri.

    Examples:
        >>> convert_hijri_days(800, 1, 30)
        DateRange(not_before=1397, not_after=1397, hijri=True)
    """
    from convertdate import islamic

    previous_year_end = islamic.to_jd(year, 1, 1) - 1
    year_end = islamic.to_jd(year + 1, 1, 1) - 1
    last_julian_day = min(previous_year_end + last_day, year_end)
    return DateRange(_compute_ce_year(previous_year_end + first_day), _compute_ce_year(last_julian_day), hijri=True)


def _compute_ce_year(julian_day: float) -> int:
    from convertdate import gregorian, julian

    calendar = gregorian if julian_day >= _GREGORIAN_REFORM_JULIAN_DAY else julian
    year, _month, _day = calendar.from_jd(julian_day)
    return int(year)


def _format_year(year: int) -> str:
    if year < 0:
        return f"{-year} BCE"
    return str(year)
