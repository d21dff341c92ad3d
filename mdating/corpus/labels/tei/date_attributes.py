"""Read the years in the attributes of the TEI classes `att.datable` and `att.duration`."""

import math
import re
from typing import NamedTuple
from xml.etree.ElementTree import Element

from mdating.corpus.calendars import to_astronomical_year, to_historical_year
from mdating.errors import DateError

#: The suffixes of the attributes whose years are CE: those in the W3C's formats, and those in ISO 8601.
CE_SUFFIXES = ("", "-iso")
#: The suffix of the attributes whose years are in the calendar that `datingMethod` names.
CUSTOM_SUFFIXES = ("-custom",)

# In order of precedence.
_LOWER_BOUND_NAMES = ("notBefore", "from", "when")
_UPPER_BOUND_NAMES = ("notAfter", "to", "when")

# "1350", "-0200", "0950-03-09", "1350-03-09T12:00:00Z", "1350-05:00", and in ISO 8601 "13500309" and "1350-W10".
_DATE = re.compile(
    r"""
    (?P<year> [-+]?\d{1,4} )
    (?: -\d\d (?:-\d\d)? | (?<=\d{4}) \d{3,4} | -\d{3} | -?W\d\d (?:-?\d)? )?
    (?: [TZ+].* | -\d\d:\d\d )?
    """,
    re.VERBOSE,
)
# "--05-02", "---01", "14:12:38"
_DATE_WITHOUT_YEAR = re.compile(r"--.* | T?\d\d:\d\d.*", re.VERBOSE)
# In ISO 8601, "13" is the years 1300 to 1399. The end of "1350-03-09/04-02" omits the year of its start.
_ISO_CENTURY = re.compile(r"\d\d")
_ABBREVIATED_INTERVAL_END = re.compile(r"\d\d (?:-\d\d)?", re.VERBOSE)
# "P60Y", "P1Y6M", "P3W"
_DURATION = re.compile(
    r"""
    P (?=.) (?: (?P<years>\d{1,4}(?:\.\d+)?) Y )? (?: (?P<months>\d{1,5}) M )?
    (?: (?P<weeks>\d{1,5}) W )? (?: (?P<days>\d{1,6}) D )? (?:T.+)?
    """,
    re.VERBOSE,
)
_UNITS_PER_YEAR = {"years": 1, "months": 12, "weeks": 52, "days": 365}
_MAX_QUOTED_VALUE_LENGTH = 40


class InvalidAttributeError(DateError):
    """A date attribute is not valid TEI, or contradicts another attribute or the element's text."""


class AttributeYears(NamedTuple):
    """The years in an element's attributes, negative for BCE.

    Attributes:
        first: The lower bound, or None if there is none.
        last: The upper bound, or None if there is none.
    """

    first: int | None
    last: int | None


def read_attribute_years(element: Element, suffixes: tuple[str, ...]) -> AttributeYears:
    """Read the bounds of an element's date. A value without a year, such as "--05-02", is no bound.

    Args:
        element: An element such as `origDate`.
        suffixes: `CE_SUFFIXES` or `CUSTOM_SUFFIXES`.

    Returns:
        The bounds. A duration starts at `when` or `from`.

    Raises:
        InvalidAttributeError: If a value is not a date, or if the bounds are reversed.
    """
    first_year = _read_first_attribute(element, _LOWER_BOUND_NAMES, suffixes).first
    last_year = _read_first_attribute(element, _UPPER_BOUND_NAMES, suffixes).last
    if first_year is not None and last_year is not None and first_year > last_year:
        raise InvalidAttributeError(f"The bounds of the date, {first_year} to {last_year}, are reversed.")

    duration = element.get("dur-iso", "").strip() or element.get("dur", "").strip()
    if duration and first_year is not None and last_year in (None, first_year):
        last_year = _add_years(first_year, _parse_duration(duration))
    return AttributeYears(first_year, last_year)


def _read_first_attribute(element: Element, names: tuple[str, ...], suffixes: tuple[str, ...]) -> AttributeYears:
    for attribute in (name + suffix for name in names for suffix in suffixes):
        value = element.get(attribute, "").strip()
        if not value or _DATE_WITHOUT_YEAR.fullmatch(value):
            continue
        try:
            return _parse_iso_value(value) if attribute.endswith("-iso") else _parse_w3c_value(value)
        except ValueError as error:
            raise InvalidAttributeError(
                f'{attribute}="{value[:_MAX_QUOTED_VALUE_LENGTH]}" is not a date such as 1350, 0950-03-09 or -0200.'
            ) from error
    return AttributeYears(None, None)


def _parse_w3c_value(value: str) -> AttributeYears:
    year = _parse_year(value)
    if year == 0:
        raise ValueError("Only ISO 8601 has a year 0.")
    return AttributeYears(year, year)


def _parse_iso_value(value: str) -> AttributeYears:
    """Parse a date, a century, or an interval: "1320/1340", "1320/P20Y" or "P20Y/1340"."""
    if _ISO_CENTURY.fullmatch(value):
        return AttributeYears(max(100 * int(value), 1), 100 * int(value) + 99)
    start, _separator, end = value.partition("/")
    if start.startswith("P"):
        last_year = to_historical_year(_parse_year(end))
        return AttributeYears(_add_years(last_year, -_parse_duration(start)), last_year)
    first_year = to_historical_year(_parse_year(start))
    if end.startswith("P"):
        return AttributeYears(first_year, _add_years(first_year, _parse_duration(end)))
    if start == value or ("-" in start[1:] and _ABBREVIATED_INTERVAL_END.fullmatch(end)):
        return AttributeYears(first_year, first_year)
    return AttributeYears(first_year, to_historical_year(_parse_year(end)))


def _parse_year(value: str) -> int:
    match = _DATE.fullmatch(value)
    if not match:
        raise ValueError(f"{value!r} has no year.")
    return int(match["year"])


def _parse_duration(value: str) -> int:
    """Convert a duration to years. It is rounded up, since any part of a year can reach into the next one."""
    match = _DURATION.fullmatch(value)
    if not match:
        raise InvalidAttributeError(f'"{value[:_MAX_QUOTED_VALUE_LENGTH]}" is not a duration such as P60Y.')
    return math.ceil(sum(float(match[unit] or 0) / count for unit, count in _UNITS_PER_YEAR.items()))


def _add_years(year: int, year_count: int) -> int:
    return to_historical_year(to_astronomical_year(year) + year_count)
