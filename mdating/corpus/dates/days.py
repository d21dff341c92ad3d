"""Reduce the tokens of days, feasts and regnal years to those that determine the year.

The parser resolves dates to years, so any expression of a day, month, feast or weekday is replaced with the single
token `DAY`. A Hijri year overlaps two years CE, so a Hijri month also yields the *span* of days that it may denote.
A *regnal year* counts from a ruler's accession. It is replaced with the calendar years that it overlaps:

| Source text | Input tokens | Output tokens |
|---|---|---|
| "9 March 1342" | `9 MONTH 1342` | `DAY 1342` |
| "Ramadan 800" | `HIJRIMONTH9 800` | `DAY AH SPAN235TO268 800` |
| "24 Ed. III", who reigned from 1327 to 1377 | `24R1327R1377` | `1350..1351 REIGN` |

All patterns use `re.VERBOSE` syntax, and match a line of tokens that are separated by single spaces, written `[ ]`.
`mdating.corpus.dates.tokenizer` defines every token.
"""

import re

from mdating.corpus.dates.hijri_months import HIJRI_MONTH_TOKEN_PATTERN
from mdating.corpus.dates.rewrite_rules import RewriteRule, apply_rules
from mdating.errors import DateError

_HIJRI_MONTH_DAYS = 30
# The observed calendar differs from the tabular one by up to this many days.
_HIJRI_TOLERANCE_DAYS = 2

# Building blocks

_TOKEN_START = r"(?<!\S)"
_TOKEN_END = r"(?!\S)"
# The separator of a range or of alternatives.
_CONNECTOR = r"(?: - | / | OR )"
# A number from 1 to 31, optionally as an ordinal or a Roman numeral: "9", "09", "9TH", "9ROMAN".
_DAY_NUMBER = r"(?: (?: 0?[1-9] | [12]\d | 3[01] ) (?: TH | ROMAN )? )"
# A month of either calendar. KALENDS stands for the Roman kalends, nones or ides, as in "4 kal. Apr."
_MONTH = rf"(?:KALENDS[ ])? (?: MONTH | {HIJRI_MONTH_TOKEN_PATTERN} )"

# The forms of a day expression. Each comment gives an example as source text.

# "9-Mar-1342", "Mar-1342". The match includes the hyphens, so that they are not parsed as connectors.
_BEFORE_FINAL_YEAR = r"(?= [ ]\d{3,4} $ )"
_HYPHENATED_DAY_AND_MONTH = rf"^ (?: {_DAY_NUMBER} [ ]-[ ] )? MONTH [ ]- {_BEFORE_FINAL_YEAR}"

# "9 March", "11-12 July". In "1227/28 Feb. 3", 28 is an abbreviated year, which the lookbehind excludes.
_NOT_AFTER_YEAR_AND_CONNECTOR = r"(?<! \d{3} [ ] [-/] [ ] )"
_DAY_RANGE_START = rf"{_DAY_NUMBER} [ ] {_CONNECTOR} [ ]"
_DAY_AND_MONTH = rf"{_NOT_AFTER_YEAR_AND_CONNECTOR} (?:{_DAY_RANGE_START})? {_DAY_NUMBER} [ ] {_MONTH}"

# "1410 - 4 June 1435". The lookbehind above excludes this 4 too, but the year after the month shows that it is a day.
_BEFORE_YEAR_OR_REGNAL_YEAR = r"(?= [ ]\d{3} | [ ]\d+R\d )"
_DAY_AND_MONTH_BEFORE_YEAR = rf"{_DAY_NUMBER} [ ] {_MONTH} {_BEFORE_YEAR_OR_REGNAL_YEAR}"

# "March", "March 9", "July 11-12". In "July 11 - 12 August", the lookahead leaves 12 to the second month.
_DAY_RANGE_END = rf"[ ] {_CONNECTOR} [ ] {_DAY_NUMBER} {_TOKEN_END} (?! [ ]{_MONTH} )"
_MONTH_AND_OPTIONAL_DAY = rf"{_MONTH} (?: [ ] {_DAY_NUMBER} (?:{_DAY_RANGE_END})? )?"

# "end of May", "early to mid May"
_PORTION_OF_MONTH = rf"(?: \d+:\d+ [ ] {_CONNECTOR} [ ] )? \d+:\d+ [ ] {_MONTH}"

# "Easter", "Monday next after the feast of SS. Simon and Jude"
_RELATIVE_WEEKDAY = r"WEEKDAY (?:[ ]next)? (?: [ ]AFTER | [ ]BEFORE )? [ ]"
_SAINT_ABBREVIATION = r"CENTURY (?=[ ][a-z])"  # The tokenizer converts "S." and "SS." to CENTURY, as in "s. XIV".
_SAINT_NAME = r"(?:OR[ ])? [a-z]+"  # A word that is not in the vocabulary, optionally after "and".
_FEAST_NAME = rf"FEAST (?: [ ]FEAST | [ ]{_SAINT_ABBREVIATION} | [ ]{_SAINT_NAME} )*"
_FEAST_DAY = rf"(?:{_RELATIVE_WEEKDAY})? {_FEAST_NAME}"

# "Monday"
_WEEKDAY = "WEEKDAY"

# In order of precedence: at each position, the first form that matches is used.
_DAY_EXPRESSION_FORMS = (
    _HYPHENATED_DAY_AND_MONTH,
    _DAY_AND_MONTH,
    _DAY_AND_MONTH_BEFORE_YEAR,
    _MONTH_AND_OPTIONAL_DAY,
    _PORTION_OF_MONTH,
    _FEAST_DAY,
    _WEEKDAY,
)
_DAY_EXPRESSION = rf"{_TOKEN_START} (?: {' | '.join(_DAY_EXPRESSION_FORMS)} ) {_TOKEN_END}"


def _replace_day_expression(match: re.Match[str]) -> str:
    """Return the token `DAY`, followed by the era `AH` and a span if the match contains a Hijri month."""
    month_match = re.search(HIJRI_MONTH_TOKEN_PATTERN, match[0])
    if not month_match:
        return "DAY"
    months = [int(month) for month in re.findall(r"\d+", month_match[0])]
    first_day, last_day = _find_days_of_month(match[0].replace(month_match[0], ""))
    first_day += _count_days_before(months[0]) - _HIJRI_TOLERANCE_DAYS
    last_day += _count_days_before(months[-1]) + _HIJRI_TOLERANCE_DAYS
    return f"DAY AH SPAN{max(first_day, 1)}TO{last_day}"


def _find_days_of_month(line: str) -> tuple[int, int]:
    """Find the first and last day that the tokens beside a month allow. Its beginning and end are its halves."""
    if ":" not in line:
        days = [int(day) for day in re.findall(r"\d+", line)] or [1, _HIJRI_MONTH_DAYS]
        return min(days), max(days)
    portion = line.strip()
    if re.fullmatch(r"0:\d+", portion):
        return 1, _HIJRI_MONTH_DAYS // 2
    if re.fullmatch(r"\d+:100", portion):
        return _HIJRI_MONTH_DAYS // 2, _HIJRI_MONTH_DAYS
    return 1, _HIJRI_MONTH_DAYS


def _count_days_before(hijri_month: int) -> int:
    """Count the days of the earlier months, which have 30 and 29 days alternately."""
    return 29 * (hijri_month - 1) + hijri_month // 2


def _replace_regnal_year(match: re.Match[str]) -> str:
    """Return the tokens of the calendar years that a regnal year overlaps. Regnal year 0 denotes the whole reign."""
    regnal_year = int(match["regnal_year"])
    reign_start = int(match["reign_start"])
    reign_end = int(match["reign_end"])
    first_year = reign_start + regnal_year - 1
    if first_year > reign_end:
        raise DateError(f"the reign from {reign_start} to {reign_end} has no regnal year {regnal_year}")
    if regnal_year == 0:
        return f"{reign_start}..{reign_end} REIGN"
    last_year = min(first_year + 1, reign_end)
    return f"{first_year}..{last_year} REIGN"


#: The rules of `reduce_days`, in the order in which they must be applied.
DAY_RULES = (
    # Replace each day expression with DAY.
    RewriteRule(
        example=("11TH - 12TH MONTH 1456", "DAY 1456"),
        pattern=_DAY_EXPRESSION,
        replacement=_replace_day_expression,
    ),
    # Merge consecutive DAY tokens, as from "Monday 9 March 1342".
    RewriteRule(
        example=("DAY DAY 1342", "DAY 1342"),
        pattern=r"DAY (?:[ ]DAY)+",
        replacement="DAY",
    ),
    # Collapse a range of days within one year to a single DAY.
    RewriteRule(
        example=("DAY - DAY 1456", "DAY 1456"),
        pattern=rf"""
              ^ (?:FROM[ ])? DAY (?: [ ]AH (?P<span>[ ]SPAN\w+) )?
              [ ]{_CONNECTOR} (?=[ ]DAY)            # "Easter-Michaelmas 1456"
            | (?<=DAY) [ ]{_CONNECTOR}[ ] DAY $     # "1456, Easter-Michaelmas"
        """,
        replacement=r"\g<span>",
    ),
    # Copy the reign to the first regnal year of a range, as in "4-5 Ed. III".
    RewriteRule(
        example=("4 - 5R1327R1377", "4R1327R1377 - 5R1327R1377"),
        pattern=rf"""
            {_TOKEN_START} (?P<regnal_year>\d\d?) (?:TH)?
            (?= [ ]{_CONNECTOR}[ ] (?:DAY[ ])? [1-9]\d? (?P<reign>R\d+R\d+) )
        """,
        replacement=r"\g<regnal_year>\g<reign>",
    ),
    # Convert each regnal year to calendar years.
    RewriteRule(
        example=("24R1327R1377", "1350..1351 REIGN"),
        pattern=r"(?P<regnal_year>\d+) R (?P<reign_start>\d+) R (?P<reign_end>\d+)",
        replacement=_replace_regnal_year,
    ),
)


def reduce_days(tokens: list[str]) -> list[str]:
    """Replace each day, month or feast expression with `DAY`, and each regnal year with a year range and `REIGN`.

    Args:
        tokens: The output of `tokenize_words`.

    Returns:
        The reduced tokens. An expression with a Hijri month becomes `DAY AH` and a span.

    Raises:
        DateError: If a regnal year is after the end of its reign.

    Examples:
        >>> reduce_days(["4", "MONTH", "19R1327R1377"])
        ['DAY', '1345..1346', 'REIGN']
    """
    line = " ".join(tokens)
    return apply_rules(DAY_RULES, line).split()
