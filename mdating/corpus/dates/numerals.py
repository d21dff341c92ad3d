"""Rules for the numeric notations whose meaning depends on punctuation.

They run on normalized, lower-case text, before it is split into words and stripped of punctuation. They emit
upper-case tokens: `1342 DAY` for a full date, `1370..1379` for a year range, `14TH` for an ordinal, and
`50:75` for a portion of a century, in percent.
"""

import re

from mdating.corpus.dates.rewrite_rules import RewriteRule
from mdating.corpus.dates.roman_numerals import MONTH_NUMERAL_PATTERN

#: Replaces a minus sign until the text has been split into words, to distinguish it from the hyphen of a range.
NEGATIVE_PREFIX = "NEG"

_DAY = r"(?:0?[1-9]|[12]\d|3[01])"
_MONTH = rf"(?:0?[1-9]|1[0-2]|{MONTH_NUMERAL_PATTERN})"
# "1600-tallet", "1200-tallets", "1650'erne"
_NORDIC_SUFFIX = r"[ ]?[-']?[ ]? (?: tall?ets? | tal | ernes? ) \b"

_DAY_TEMPLATE = r"\g<year> DAY "
_DECADE_TEMPLATE = r" \g<digits>0..\g<digits>9 "
_HUNDRED_YEARS_TEMPLATE = r" \g<digits>00..\g<digits>99 "


def format_portion(first_part: int, last_part: int, part_count: int) -> str:
    """Format consecutive equal parts of a century as a portion token.

    Args:
        first_part: The number of the first part, from 1.
        last_part: The number of the last part, inclusive.
        part_count: The number of parts in the century, such as 4 for quarters.

    Returns:
        The start and the end of the portion in percent, rounded down.

    Examples:
        >>> format_portion(2, 3, 4)
        '25:75'
    """
    start_percent = 100 * (first_part - 1) // part_count
    end_percent = 100 * last_part // part_count
    return f"{start_percent}:{end_percent}"


def _replace_italian_century(match: re.Match[str]) -> str:
    first_year = 1000 + 100 * int(match["hundreds"])
    century = first_year // 100 + 1
    return f" {century}TH "


def _replace_hundreds_with_decades(match: re.Match[str]) -> str:
    return re.sub(r"\b(?P<digits>\d{1,2}0)0'?s\b", _DECADE_TEMPLATE, match[0])


def _replace_scientific_notation(match: re.Match[str]) -> str:
    return f"{float(match[0]):g}"


def _replace_fraction(match: re.Match[str]) -> str:
    part = int(match["part"])
    part_count = int(match["part_count"])
    if part > part_count:
        return match[0]
    return f" {format_portion(part, part, part_count)} "


_NUMBER_FORMAT_RULES = (
    # An underscore between words is a space. After the digits of a year, it is an unknown digit.
    RewriteRule(
        example=("19_shavval_1010", "19 shavval 1010"),
        pattern=r"(?<=[^\W\d_]|['.]) _ | _ (?=[^\W_]|')",
        replacement=" ",
    ),
    # The marker of a footnote.
    RewriteRule(
        example=("1794*.", "1794."),
        pattern=r"(?: (?<=\d{4}) | (?<=\d\?) ) \*",
        replacement="",
    ),
    # Italian abbreviates "the 1300s". This rule must precede the next one, which removes the apostrophe.
    RewriteRule(
        example=("il '300", "il 14TH"),
        pattern=r"' (?P<hundreds>[2-9]) 00 \b",
        replacement=_replace_italian_century,
    ),
    # A spreadsheet's prefix for a cell that is text.
    RewriteRule(
        example=("'1342", "1342"),
        pattern=r"^'",
        replacement="",
    ),
    # A thousands separator.
    RewriteRule(
        example=("1,342", "1342"),
        pattern=r"^ (?P<thousands>[12]) [,.' ] (?P<remainder> \d{3} (?:[.,]0+)? ) $",
        replacement=r"\g<thousands>\g<remainder>",
    ),
    # Scientific notation.
    RewriteRule(
        example=("1.342e+03", "1342"),
        pattern=r"^ -?\d (?:\.\d+)? e\+0?\d $",
        replacement=_replace_scientific_notation,
    ),
    # Decimals that are zero.
    RewriteRule(
        example=("1342.0", "1342"),
        pattern=r"^ (?P<integer>-?\d+) [.,]0{1,2} $",
        replacement=r"\g<integer>",
    ),
)

# Illegible digits become "x", which `_YEAR_RANGE_RULES` expands.
_BRACKETED_DIGIT_RULES = (
    RewriteRule(
        example=("[137-]", "[137x]"),
        pattern=r"\b (?P<digits>\d{3}) - (?=[?\]])",
        replacement=r"\g<digits>x",
    ),
    RewriteRule(
        example=("134(.)", "134x"),
        pattern=r"\b (?P<digits>\d{3}) [(\[] [-._ ] [)\]]",
        replacement=r"\g<digits>x",
    ),
    RewriteRule(
        example=("13[..]", "13xx"),
        pattern=r"\b (?P<digits>\d{2}) [(\[] [-._?]{2} [)\]]",
        replacement=r"\g<digits>xx",
    ),
    # Digits that the editor supplied are accepted. The remaining bracket is dropped with the other punctuation.
    RewriteRule(
        example=("13[42]", "1342]"),
        pattern=r"""
              (?<=\d) \[ (?=\d{1,2}\])    # 13[42]
            | (?<=\d) \] (?=\d)           # [13]42
        """,
        replacement="",
    ),
)

_FULL_DATE_RULES = (
    # The time of day of a timestamp.
    RewriteRule(
        example=("1342-03-09t12:30:00z", "1342-03-09"),
        pattern=r"(?<=\d) [t ] \d\d:\d\d (?: :\d\d (?:\.\d+)? )? z?",
        replacement="",
    ),
    # The year first.
    RewriteRule(
        example=("1342-03-09", "1342 DAY"),
        pattern=rf"\b (?P<year>\d{{3,4}}) (?P<separator>[-/.]) {_MONTH} (?P=separator) {_DAY} \b",
        replacement=_DAY_TEMPLATE,
    ),
    # The year last.
    RewriteRule(
        example=("9.iii.1342", "1342 DAY"),
        pattern=rf"""
            \b
            (?:
                {_DAY} (?P<after_day> [-/] | \.[ ]? ) {_MONTH} (?P=after_day)    # 29/3/1342, 29. 3. 1342
              | {_MONTH} (?P<after_month> [-/.] ) {_DAY} (?P=after_month)        # 3/29/1342
            )
            (?P<year>\d{{3,4}}) \b
        """,
        replacement=_DAY_TEMPLATE,
    ),
    # A month without a day.
    RewriteRule(
        example=("03/1342", "1342 DAY"),
        pattern=r"(?<![\d/.-]) (?:0?[1-9]|1[0-2]) [/.] (?P<year>\d{4}) \b",
        replacement=_DAY_TEMPLATE,
    ),
)

_YEAR_RANGE_RULES = (
    # Two unknown digits.
    RewriteRule(
        example=("15xx", "1500..1599"),
        pattern=r"\b (?P<digits>\d{1,2}) (?: xx | uu | -- | __ | \?\? | \.\. | \*\* ) (?![\w.])",
        replacement=_HUNDRED_YEARS_TEMPLATE,
    ),
    # One unknown digit.
    RewriteRule(
        example=("137u", "1370..1379"),
        pattern=r"\b (?P<digits>\d{3}) [xu_*] (?!\w)",
        replacement=_DECADE_TEMPLATE,
    ),
    # French, Italian and Spanish decades take the English form, which the next two rules expand.
    RewriteRule(
        example=("annees 1370", "1370s"),
        pattern=r"\b (?: annees | anni | anos | decada[ ]de ) [ ] (?P<year>\d{2,3}0) $",
        replacement=r"\g<year>s",
    ),
    # So do the Danish and Swedish hundreds and decades, whose suffix a range states once.
    RewriteRule(
        example=("1300- og 1400-tallet", "1300s og 1400-tallet"),
        pattern=rf"""
            \b (?P<year>\d{{2,3}}0) (?: -(?=[ ][a-z]) )?
            (?= [ ]? (?: - | / | og | eller | til ) [ ]? \d+ {_NORDIC_SUFFIX} )
        """,
        replacement=r"\g<year>s",
    ),
    RewriteRule(
        example=("1600-tallet", "1600s"),
        pattern=rf"\b (?P<year>\d{{2,3}}0) {_NORDIC_SUFFIX}",
        replacement=r"\g<year>s",
    ),
    # Next to another decade, "1300s" is a decade too.
    RewriteRule(
        example=("1290s x 1300s", "1290s x 1300..1309"),
        pattern=r"^ (?=.* \d[1-9]0'?s\b ) .*",
        replacement=_replace_hundreds_with_decades,
    ),
    RewriteRule(
        example=("1500s", "1500..1599"),
        pattern=r"\b (?P<digits>\d{1,2}) 00 '? (?:s|er) \b",
        replacement=_HUNDRED_YEARS_TEMPLATE,
    ),
    RewriteRule(
        example=("1370er jahre", "1370..1379 jahre"),
        pattern=r"\b (?P<digits>\d{2,3}) 0 '? (?:s|er) \b",
        replacement=_DECADE_TEMPLATE,
    ),
)

_PORTION_RULES = (
    # "3/4" is the third quarter of a century.
    RewriteRule(
        example=("s. xiv 3/4", "s. xiv 50:75"),
        pattern=r"""
            (?<![\d/]) (?P<part>[1-4]) [ ]?/[ ]? (?P<part_count>[2-4])
            (?! [\w/] | \.[ ]?j )    # "3/4. Jh." names two centuries.
        """,
        replacement=_replace_fraction,
    ),
    # The first or second half of a century takes the form that a superscript has after normalization.
    RewriteRule(
        example=("saec. xv/2", "saec. xv 2"),
        pattern=r"(?<=[ivx]) [/^] (?P<half>[12]) $",
        replacement=r" \g<half>",
    ),
)

_SIGN_RULES = (
    # Typed ".." is a range between two years, and must not be confused with a year range token.
    RewriteRule(
        example=("1410..1435", "1410-1435"),
        pattern=r"^ (?P<first_year>\d{3,4}) \.\. (?P<last_year>\d{3,4}) $",
        replacement=r"\g<first_year>-\g<last_year>",
    ),
    RewriteRule(
        example=("1350 +/- 10", "1350 ± 10"),
        pattern=r"\+ [ ]? /? [ ]? -",
        replacement="±",
    ),
    # A double hyphen is a dash, unless the first year is negative too, as in "-420--380".
    RewriteRule(
        example=("1410--1435", "1410-1435"),
        pattern=r"^ (?P<start>[^-]*\d) [ ]?--[ ]? (?=\d)",
        replacement=r"\g<start>-",
    ),
    # A hyphen is a minus sign where a year must begin.
    RewriteRule(
        example=("-420 to -380", "NEG420 to NEG380"),
        pattern=r"""
            (?:
                ^
              | (?<=[-/\[(~]) | (?<=[-/][ ])        # -420/-380, [-420]
              | (?<=\bto[ ]) | (?<=\bor[ ])         # -420 or -380
              | (?<=^c\.[ ]) | (?<=^ca\.[ ])        # c. -420
            )
            - (?=\d)
        """,
        replacement=f" {NEGATIVE_PREFIX}",
    ),
)

#: All rules of this module, in the order in which they must be applied.
NUMERAL_RULES = (
    *_NUMBER_FORMAT_RULES,
    *_BRACKETED_DIGIT_RULES,
    *_FULL_DATE_RULES,
    *_YEAR_RANGE_RULES,
    *_PORTION_RULES,
    *_SIGN_RULES,
)
