"""Parse one term of a date, and convert it to years.

A *term* is an operand of the connectors `-`, `/` and `OR`: a year, a year range token such as `1370..1379`, or a
century, each with its modifiers. The tokens `75:100 14TH - 0:25 15TH CENTURY` have two terms.
`mdating.corpus.dates.tokenizer` defines the tokens.
"""

import re
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from mdating.corpus.calendars import (
    DateRange,
    compute_century_bounds,
    convert_hijri_days,
    convert_hijri_years,
    to_historical_year,
)
from mdating.errors import DateError

#: The unit of a small number without other context, such as "13".
type NumberUnit = Literal["year", "century"]

#: The eras that can be converted to years CE. Each is also a token.
ERAS = ("CE", "BCE", "AH")
#: The era of a date in Arabic script that names none. Such a date is accepted only if it is too late to be AH.
CE_OR_AH = "CE or AH"

#: The supported years CE. Negative years are BCE.
MIN_YEAR = -4000
MAX_YEAR = 2100
#: The last supported century CE. A larger number can only be a year.
MAX_CENTURY = 21
#: The last number that may be a year AH.
MAX_HIJRI_YEAR = 1450

_MAX_CENTURY_BCE = -MIN_YEAR // 100
_CIRCA_MARGIN_YEARS = 15
_UNKNOWN_FORM_MESSAGE = "unrecognized date format; use a form such as 1298, 1280-1300, c. 1450, 13th century or 700 AH"
# Alone, "I", "V", "X" and "XX" are as likely to be placeholders for an unknown date as to be centuries.
_AMBIGUOUS_NUMERALS = ("1ROMAN", "5ROMAN", "10ROMAN", "20ROMAN")

# "1342", "-410", "1350 ± 10"
_YEAR_WITH_MARGIN = re.compile(r"(?P<year>-?\d{1,5}) (?: [ ]±[ ] (?P<margin>\d{1,3}) )?", re.VERBOSE)
# "DAY 1342", "1342 DAY", "1370..1379", "DAY 1350..1351"
_YEAR_WITH_DAYS = re.compile(
    r"""
    (?:DAY[ ])*
    (?P<year>
        -?\d{3,4}
      | \d+\.\.\d+
      | (?<!DAY[ ]) \d\d? (?=[ ]DAY)    # The abbreviated second year of "1350/51, Feb. 3".
    )
    (?:[ ]DAY)*
    """,
    re.VERBOSE,
)
# "0:25 1456", from "early 1456". Multiples of 100 are excluded, because the Italian "fine del 1300" is a century.
_PORTION_OF_YEAR = re.compile(r"\d+:\d+ [ ] (?P<year> \d{1,2} (?!00) \d\d )", re.VERBOSE)
# "CENTURY 13ROMAN 2", from "s. XIII²". The last number is the half of the century.
_CENTURY_WITH_HALF = re.compile(r"(?P<century> \d+(?:ROMAN|TH) (?:[ ]CENTURY)? ) [ ] (?P<half>[12]) $", re.VERBOSE)
_HALF_PORTION_TOKENS = {"1": "0:50", "2": "50:100"}
# "75:100"
_PORTION = re.compile(r"(?P<start>\d+):(?P<end>\d+)")
_LEADING_OR_TRAILING_PORTION = re.compile(r"^\d+:\d+[ ]? | [ ]\d+:\d+$", re.VERBOSE)
# "SPAN178TO207"
_DAY_SPAN = re.compile(r"SPAN(?P<first_day>\d+)TO(?P<last_day>\d+)")
# "1370..1379"
_YEAR_RANGE_TOKEN = re.compile(r"\d+\.\.\d+")
# "14TH", "14TH CENTURY", "CENTURY 14ROMAN", "14 CENTURY"
_CENTURY = re.compile(r"(?:CENTURY[ ])? (?P<century>\d{1,2}) (?:TH|ROMAN)? (?:[ ]CENTURY)?", re.VERBOSE)


class Portion(NamedTuple):
    """A part of a century or of a year range.

    Attributes:
        start_percent: The start of the part, as a percentage of the period, from 0.
        end_percent: The end of the part, as a percentage of the period, up to 100.
    """

    start_percent: int
    end_percent: int


@dataclass(frozen=True)
class Term:
    """One end of a range, or one of several alternatives.

    Attributes:
        number: The year or century as text, because its length shows whether it is abbreviated: "1342", "-410",
            "35", or a year range such as "1370..1379". Two forms must still be resolved from the other terms: the
            empty string, for the "early" of "early to mid 13th century", and an ambiguous numeral such as "10ROMAN".
        era: The era, or None if the term names none.
        is_century: Whether `number` counts centuries.
        portion: The selected part of the century or year range, or None for all of it.
        margin: The number of years to add at each end.
        has_day: Whether a day, month or feast accompanies the year.
        hijri_days: The first and last possible day of a Hijri year, from 1, or None for the whole year.
    """

    number: str
    era: str | None = None
    is_century: bool = False
    portion: Portion | None = None
    margin: int = 0
    has_day: bool = False
    hijri_days: tuple[int, int] | None = None

    @property
    def could_be_century(self) -> bool:
        """Whether this is a bare number from 1 to `MAX_CENTURY`, which may count either years or centuries."""
        if self.is_century or not self.number.isdigit() or len(self.number) > 2:
            return False
        return 0 < int(self.number) <= MAX_CENTURY


def parse_term(line: str) -> Term:
    """Parse the tokens of one term.

    Args:
        line: The tokens, separated by spaces.

    Returns:
        The unresolved term. Its era, unit or century may still have to be inferred from other terms.

    Raises:
        DateError: If the tokens name two eras, or are not a known form of term.

    Examples:
        >>> term = parse_term("CIRCA 410 BCE")
        >>> term.number, term.era, term.margin
        ('410', 'BCE', 15)
    """
    span_days = [int(day) for span in _DAY_SPAN.findall(line) for day in span]
    tokens = _DAY_SPAN.sub("", line).split()
    era = _find_era(tokens)
    margin = _CIRCA_MARGIN_YEARS if "CIRCA" in tokens else 0
    line = " ".join(token for token in tokens if token not in (era, "CIRCA"))

    year_term = _parse_year_term(line, era=era, circa_margin=margin)
    if year_term and span_days:
        return replace(year_term, hijri_days=(min(span_days), max(span_days)))
    if year_term:
        return year_term
    return _parse_period_term(line, era=era)


def compute_term_range(term: Term) -> DateRange:
    """Convert a term to years CE.

    Args:
        term: A term whose number and era have been resolved.

    Returns:
        The years that the term covers, with its margin.

    Raises:
        DateError: If the year or century does not exist, or the era is ambiguous or cannot be converted.
    """
    first_year, last_year = _compute_bounds_in_era(term)
    _validate_year_in_era(first_year, term.era)

    if first_year < 0 or term.era == "BCE":
        # Astronomical years have a year 0, so a margin can cross from BCE to CE. The order of the bounds reverses.
        earliest_year_bce = abs(last_year)
        latest_year_bce = abs(first_year)
        first_year = 1 - earliest_year_bce
        last_year = 1 - latest_year_bce
    if term.portion:
        year_count = last_year - first_year + 1
        start_offset = year_count * term.portion.start_percent // 100
        end_offset = (year_count * term.portion.end_percent + 99) // 100  # Rounded up.
        last_year = first_year + end_offset - 1
        first_year += start_offset
    first_year -= term.margin
    last_year += term.margin

    if term.hijri_days and first_year == last_year:
        return convert_hijri_days(first_year, *term.hijri_days)
    if term.era == "AH":
        return convert_hijri_years(max(first_year, 1), last_year)
    return DateRange(to_historical_year(first_year), to_historical_year(last_year))


def _find_era(tokens: list[str]) -> str | None:
    eras = [era for era in ERAS if era in tokens]
    if not eras:
        return None
    if len(eras) == 1:
        return eras[0]
    if "AH" in eras:
        raise DateError(f"the two calendars disagree: one year has the eras {' and '.join(eras)}")
    raise DateError("one year is marked as both BCE and CE")


def _parse_year_term(line: str, *, era: str | None, circa_margin: int) -> Term | None:
    """Parse a year or a whole year range, or return None if `line` is neither."""
    match = _YEAR_WITH_MARGIN.fullmatch(line)
    if match:
        return Term(match["year"], era=era, margin=int(match["margin"] or circa_margin))

    match = _YEAR_WITH_DAYS.fullmatch(line)
    if match and "DAY" in line:
        return Term(match["year"], era=era, margin=circa_margin, has_day=True)
    if match:
        # A year range is already approximate, so "c. 1370s" gets no margin.
        return Term(match["year"], era=era)

    match = _PORTION_OF_YEAR.fullmatch(line)
    if match:
        return Term(match["year"], era=era, margin=circa_margin)
    return None


def _parse_period_term(line: str, *, era: str | None) -> Term:
    """Parse a century, a portion of a century or of a year range, or a portion alone."""
    line = _CENTURY_WITH_HALF.sub(_replace_half, line)
    portion = _find_portion(line)
    period = _LEADING_OR_TRAILING_PORTION.sub("", line)
    if _YEAR_RANGE_TOKEN.fullmatch(period) or (portion and not period):
        return Term(period, era=era, portion=portion)

    match = _CENTURY.fullmatch(period)
    if not match:
        raise DateError(_UNKNOWN_FORM_MESSAGE)
    if period in _AMBIGUOUS_NUMERALS and not portion and not era:
        return Term(period)
    return Term(match["century"], era=era, is_century=True, portion=portion)


def _replace_half(match: re.Match[str]) -> str:
    return f"{match['century']} {_HALF_PORTION_TOKENS[match['half']]}"


def _find_portion(line: str) -> Portion | None:
    portions = [Portion(int(match["start"]), int(match["end"])) for match in _PORTION.finditer(line)]
    if not portions:
        return None
    portion = portions[0]
    if len(portions) > 1 or not 0 <= portion.start_percent < portion.end_percent <= 100:
        raise DateError(_UNKNOWN_FORM_MESSAGE)
    return portion


def _compute_bounds_in_era(term: Term) -> tuple[int, int]:
    """Compute the first and last year of `term.number`, in the era of the term."""
    if not term.is_century:
        years = term.number.split("..")
        return int(years[0]), int(years[-1])

    century = int(term.number)
    max_century = _MAX_CENTURY_BCE if term.era == "BCE" else MAX_CENTURY
    if not 0 < century <= max_century:
        raise DateError(f"the century must be from 1 to {max_century}, got {term.number}")
    return compute_century_bounds(century)


def _validate_year_in_era(year: int, era: str | None) -> None:
    if era == CE_OR_AH and year <= MAX_HIJRI_YEAR:
        raise DateError(
            f"no calendar is specified for the year {year}; add AH or CE (هـ or م) to the date or to its column header"
        )
    if era not in (*ERAS, CE_OR_AH):
        raise DateError(f'unknown calendar "{era}"; the year must be in CE, BCE or AH')
    if year == 0:
        raise DateError("there is no year 0")
    if year > MAX_HIJRI_YEAR and era == "AH":
        raise DateError(f"a year AH must be at most {MAX_HIJRI_YEAR}, got {year}")
    if year < 0 and era == "AH":
        raise DateError(f"a year AH must be positive, got {year}")
