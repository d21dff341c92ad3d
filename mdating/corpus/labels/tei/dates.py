"""Determine the date of a manuscript, or of one of its parts, from TEI `origDate` elements."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple
from xml.etree.ElementTree import Element

from mdating.corpus.calendars import DateRange, compute_gap, convert_hijri_years, merge_ranges
from mdating.corpus.dates.eras import normalize_name, parse_calendar_name
from mdating.corpus.dates.parser import parse_date
from mdating.corpus.dates.reigns import EMPTY_REIGN_TABLE
from mdating.corpus.dates.terms import MAX_HIJRI_YEAR, MAX_YEAR
from mdating.corpus.dates.text import is_undated, normalize_text
from mdating.corpus.dates.tokenizer import split_words, tokenize_words
from mdating.corpus.labels.tei.date_attributes import (
    CE_SUFFIXES,
    CUSTOM_SUFFIXES,
    InvalidAttributeError,
    read_attribute_years,
)
from mdating.corpus.labels.tei.date_elements import get_date_text, get_nested_dates
from mdating.errors import DateError

# The maximum gap between an element's text and attributes. Catalogues differ this much on "early" and "about".
_TEXT_TOLERANCE_YEARS = 25
# The maximum gap between the statements of one date in two calendars.
_CALENDAR_TOLERANCE_YEARS = 2


class OriginDate(NamedTuple):
    """The date of origin of a manuscript or of a part.

    Attributes:
        dates: The range of years, or None if there is no usable date.
        text: The original text of the date. If `dates` is None, the reason why there is no usable date.
    """

    dates: DateRange | None
    text: str


def parse_origin_date(elements: Sequence[Element]) -> OriginDate | None:
    """Combine the date elements of one manuscript or part.

    The result spans all the elements. If some are in CE and others in another calendar, those in
    CE determine the years.

    Args:
        elements: Elements such as `origDate`, with a date in their attributes, in their text, or in both.

    Returns:
        The range and its text, or None if no element states a date.

    Raises:
        DateError: If a stated date cannot be parsed, unless another calendar restates it, or if the dates contradict
            each other.
    """
    ce_ranges: list[DateRange] = []
    other_calendar_ranges: list[DateRange] = []
    ce_errors: list[DateError] = []
    other_calendar_errors: list[DateError] = []
    for element, calendar_name in _expand_nested_dates(elements, inherited_calendar=None):
        era = _parse_era(calendar_name)
        is_ce = era in (None, "CE")
        try:
            dates = _parse_element(element, era)
        except InvalidAttributeError:
            raise
        except DateError as error:
            (ce_errors if is_ce else other_calendar_errors).append(error)
            continue
        if dates:
            (ce_ranges if is_ce else other_calendar_ranges).append(dates)

    # The dates in one calendar are used only if they are complete.
    if ce_errors and (ce_ranges or other_calendar_errors or not other_calendar_ranges):
        raise ce_errors[0]
    if other_calendar_errors and not ce_ranges:
        raise other_calendar_errors[0]
    if not ce_ranges and not other_calendar_ranges:
        return None
    dates = _combine_calendars(ce_ranges, other_calendar_ranges)
    distinct_texts = dict.fromkeys(get_date_text(element) for element in elements)
    text = "; ".join(filter(None, distinct_texts))
    return OriginDate(dates, text or str(dates))


def _expand_nested_dates(
    elements: Sequence[Element], *, inherited_calendar: str | None
) -> Iterator[tuple[Element, str | None]]:
    """Yield each element with its calendar, or its children if it only wraps other dates."""
    for element in elements:
        calendar_name = element.get("calendar") or element.get("datingMethod") or inherited_calendar
        nested_dates = get_nested_dates(element)
        if nested_dates and not any(read_attribute_years(element, CE_SUFFIXES)):
            yield from _expand_nested_dates(nested_dates, inherited_calendar=calendar_name)
        else:
            yield element, calendar_name


def _combine_calendars(ce_ranges: list[DateRange], other_calendar_ranges: list[DateRange]) -> DateRange:
    if not ce_ranges or not other_calendar_ranges:
        return merge_ranges(ce_ranges + other_calendar_ranges)
    ce_dates = merge_ranges(ce_ranges)
    other_dates = merge_ranges(other_calendar_ranges)
    if compute_gap(ce_dates, other_dates) > _CALENDAR_TOLERANCE_YEARS:
        raise DateError(f"The two calendars disagree: {other_dates}, and {ce_dates}.")
    return replace(ce_dates, hijri=ce_dates.hijri or other_dates.hijri)


def _parse_era(calendar_name: str | None) -> str | None:
    """Convert a calendar attribute to an era. An unknown calendar keeps its name, which error messages quote."""
    if not calendar_name:
        return None
    return parse_calendar_name(calendar_name) or calendar_name


def _parse_element(element: Element, era: str | None) -> DateRange | None:
    """Parse an element's attributes if they specify any bound, or else its text."""
    text = get_date_text(element)
    years = read_attribute_years(element, CE_SUFFIXES)
    # `datingMethod` names the calendar of the "-custom" attributes, as `calendar` does that of the text.
    custom_era = _parse_era(element.get("datingMethod")) or era
    if years == (None, None) and custom_era in ("AH", "CE"):
        years = read_attribute_years(element, CUSTOM_SUFFIXES)
        if custom_era == "AH" and years.first is not None and years.last is not None:
            return parse_date(f"{years.first} to {years.last}", era="AH", unit="year")
    if years.first is not None and years.last is not None:
        return _interpret_attribute_years(years.first, years.last, text=text, era=era)
    if years.first is not None:
        raise DateError(f"The date starts in {years.first}, but has no upper bound (notAfter or to).")
    if years.last is not None:
        raise DateError(f"The date ends in {years.last}, but has no lower bound (notBefore or from).")

    if is_undated(text):
        return None
    return parse_date(text, era=era)


def _interpret_attribute_years(first_year: int, last_year: int, *, text: str, era: str | None) -> DateRange:
    """Decide whether the attributes are years CE or AH, and check them against the text.

    TEI requires years CE in the attributes, regardless of the calendar of the text, but many records of Fihrist, a
    union catalogue of Islamic manuscripts, use AH.
    """
    try:
        text_dates = parse_date(text, era=era, reigns=EMPTY_REIGN_TABLE)
    except DateError:
        text_dates = None

    interpretations = []
    if last_year <= MAX_YEAR:
        is_hijri = era == "AH" or (text_dates is not None and text_dates.hijri)
        interpretations.append(DateRange(first_year, last_year, hijri=is_hijri))
    if era == "AH" and first_year > 0 and last_year <= MAX_HIJRI_YEAR:
        interpretations.append(convert_hijri_years(first_year, last_year))
    if not interpretations:
        raise DateError(f"The year in a date attribute must be at most {MAX_YEAR}, got {last_year}.")

    if text_dates is None:
        if len(interpretations) > 1:
            raise DateError(
                f"The date {interpretations[0]} may be CE or AH: the calendar is Hijri, and the element's text "
                "contains no parsable date."
            )
        if era and _is_unsupported_calendar(era) and _repeats_years(text, {first_year, last_year}):
            raise DateError(
                f'The date "{text}" is in the unsupported calendar "{era}", and its attributes repeat its years. '
                "Specify them in CE."
            )
        return interpretations[0]
    closest_dates = min(interpretations, key=lambda dates: compute_gap(dates, text_dates))
    if compute_gap(closest_dates, text_dates) > _TEXT_TOLERANCE_YEARS:
        raise InvalidAttributeError(f'The date "{text}" is outside its bounds, {interpretations[0]}.')
    return closest_dates


def _is_unsupported_calendar(name: str) -> bool:
    """Check for a known calendar that cannot be converted. Any other name may be a pointer to the Gregorian one."""
    return "CALENDAR" in tokenize_words(split_words(normalize_name(name)))


def _repeats_years(text: str, attribute_years: set[int]) -> bool:
    """Check whether the attributes have all the years of a text, and so have not been converted to CE."""
    text_years = {int(digits) for digits in re.findall(r"(?<!\d)\d{3,4}(?!\d)", normalize_text(text))}
    return bool(text_years) and text_years <= attribute_years
