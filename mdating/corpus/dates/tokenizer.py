"""Rewrite the text of a date in a token language that is the same for every natural language.

A sequence of tokens is represented either as a list or as a *line*, in which single spaces separate the tokens, so that
regular expressions can match several of them. These are the tokens:

| Token | Meaning | Example source |
|---|---|---|
| `1298`, `-456` | A number | "MCCXCVIII", "−456" |
| `13TH` | An ordinal | "13th", "XIIIe", "thirteenth" |
| `13ROMAN` | A Roman numeral below 30 | "XIII" |
| `1450..1459` | A year range | "1450s", "145X" |
| `75:100` | A portion of a century, in percent | "late", "last quarter", "4/4" |
| `CENTURY` | The adjacent number counts centuries | "s.", "Jh." |
| `TURN` | The turn of two centuries follows | "Wende" |
| `CE`, `BCE`, `AH` | An era | "A.D.", "v. Chr.", "Hijri" |
| `CIRCA`, `±` | An implicit or explicit margin | "c.", "+/-" |
| `FROM`, `AFTER`, `BEFORE` | A bound follows | "between", "post", "avant" |
| `-`, `/`, `OR`, `=` | A connector | "to", "/", "oder", "=" |
| `CALENDAR` | A calendar that cannot be converted | "Seleucid" |
| `CAVEAT` | A remark that may invalidate the date | "or later", "copy" |
| `WEEKDAY`, `FEAST`, `KALENDS`, `MONTH`, `HIJRIMONTH7` | A part of a day expression | "Monday", "Easter", "May" |
| `DAY` | Any day, month or feast expression; emitted by `days` and `numerals` | "9 March", "1342-03-09" |
| `SPAN178TO207` | Days of a Hijri year, from 1; emitted by `days` | "Rajab" |
| `24R1327R1377` | Year 24 of the reign from 1327 to 1377; emitted by `reigns` | "24 Ed. III" |
| `REIGN` | The preceding year range is a regnal year; emitted by `days` | "24 Ed. III" |

Lower-case words are those that the vocabulary does not contain.

Tokenization has two steps, `split_words` and `tokenize_words`, because rulers' names must be recognized between
them: after the numerals have been parsed, but before stop words such as "of" and "the" are deleted.
"""

import re
from functools import cache

from mdating.corpus.dates.hijri_months import replace_hijri_months
from mdating.corpus.dates.nordic import translate_nordic_words
from mdating.corpus.dates.numerals import NEGATIVE_PREFIX, NUMERAL_RULES, format_portion
from mdating.corpus.dates.ordinals import replace_ordinal_words
from mdating.corpus.dates.rewrite_rules import RewriteRule, apply_rules
from mdating.corpus.dates.roman_numerals import CENTURY_NUMERAL_PATTERN, parse_roman_numeral
from mdating.corpus.dates.text import collapse_whitespace, normalize_text
from mdating.corpus.dates.vocabulary import KEYWORD_PATTERNS

_SUPERSCRIPT_OR_FRACTION = re.compile("[¹²³⁴¼½¾⅓⅔]+")
_ASCII_PUNCTUATION = str.maketrans(
    {
        "\N{FRACTION SLASH}": "/",
        "\N{ARABIC COMMA}": ",",
        "\N{ARABIC SEMICOLON}": ";",
        "\N{ARABIC QUESTION MARK}": "?",
    }
    | dict.fromkeys("‘’ʿʾʻʼ`", "'")
)

# The number of parts into which each token divides a century.
# "Third" and the Italian "quarto" have become ordinals.
_PART_COUNTS = {"HALF": 2, "THIRD": 3, "3TH": 3, "QUARTER": 4, "4TH": 4, "DECADE": 10}

_WORD = re.compile(
    rf"""
      \d+\.\.\d+ | \d+:\d+ | \d+TH | {NEGATIVE_PREFIX}\d+    # A numeric token that a rule has emitted.
    | \d+
    | [A-Z]+                                                 # A keyword token that a rule has emitted: DAY.
    | [^\W\d_A-Z]+                                           # Letters of any script.
    | [<>]=
    | [^\s.;:?'"()\[\]]                                      # Any other character, except ignored punctuation.
    """,
    re.VERBOSE,
)


def _replace_roman_ordinal(match: re.Match[str]) -> str:
    return f"{parse_roman_numeral(match['numeral'])}TH "


def _replace_roman_year(match: re.Match[str]) -> str:
    return str(parse_roman_numeral(match[0]))


def _replace_roman_numeral(match: re.Match[str]) -> str:
    return f"{parse_roman_numeral(match[0])}ROMAN"


def _replace_hyphenated_portion(match: re.Match[str]) -> str:
    """Replace the hyphens of "mid-" or "early-to-" with spaces."""
    if match["prefix"]:
        return f"{match['prefix']} "
    return f"{match['range_start']} to "


def _replace_numbered_parts(match: re.Match[str]) -> str:
    """Return the portion token for parts such as "2TH OR 3TH QUARTER", or the match if a part does not exist."""
    part_count = _PART_COUNTS[match["part_name"]]
    part_numbers = [int(match["last_part"] or part_count)]
    if match["first_part"]:
        part_numbers.append(int(match["first_part"]))
    if min(part_numbers) < 1 or max(part_numbers) > part_count:
        return match[0]
    return format_portion(min(part_numbers), max(part_numbers), part_count)


#: Removes a portion that is marked as uncertain, so that it does not narrow the range.
DOUBTFUL_PORTION_RULE = RewriteRule(
    example=("(early?) 13th century", "13th century"),
    pattern=r"\( (?:early|mid|late) \? \)",
    replacement="",
)

#: The rules for suffixes and hyphens, which run just before the text is split into words.
WORD_RULES = (
    # An ordinal suffix after digits.
    RewriteRule(
        example=("14eme siecle", "14TH siecle"),
        pattern=r"""
            (?<!\d) (?P<number>\d{1,2})
            (?:
                \.? (?: st|nd|rd|th | ieme|eme|ere|er|re|me|nde|de|e | tes|ten|te | d[oa]|o|a|° )
              | [ ] (?: th|e|eme|° )
            )
            (?! [\w°] | \.[cdh]\b )    # In "5a.d." the "a" begins an era.
        """,
        replacement=r"\g<number>TH ",
    ),
    # An ordinal suffix after a Roman numeral.
    RewriteRule(
        example=("xive s.", "14TH s."),
        pattern=rf"""
            \b (?!vier\b)    # The German "four" is not "vi" with the suffix "er".
            (?P<numeral>{CENTURY_NUMERAL_PATTERN})
            (?:
                \.? (?: th|eme|ere|er|e|o|° )
              | [ ]e (?=[ ]s)    # "xiv e siecle"
            )
            (?![\w°])
        """,
        replacement=_replace_roman_ordinal,
    ),
    # A portion that was a superscript of its century.
    RewriteRule(
        example=("s. xivin", "s. xiv in"),
        pattern=r"\b (?P<numeral> [ivx]{2,} | x ) (?P<portion> in | med | ex ) \b",
        replacement=r"\g<numeral> \g<portion>",
    ),
    # A year in Roman numerals. The lookahead excludes words such as "mi", "mil" and "md".
    RewriteRule(
        example=("mcccxlii", "1342"),
        pattern=r"""
            \b m (?=[cd]\w)
            (?: cm | cd | d?c{0,4} )    # Hundreds.
            (?: xc | xl | l?x{0,4} )    # Tens.
            (?: ix | iv | v?i{0,4} )    # Units.
            \b
        """,
        replacement=_replace_roman_year,
    ),
    # The next two rules remove the hyphens that are not connectors of a range.
    RewriteRule(
        example=("early-to-mid-14TH", "early to mid 14TH"),
        pattern=r"""
              \b (?P<prefix> early|mid|late|mi ) - (?! (?:to|mid|late) \b )    # "early-mid" is a range.
            | \b (?P<range_start> early|mid ) -to-
        """,
        replacement=_replace_hyphenated_portion,
    ),
    RewriteRule(
        example=("14TH -century", "14TH century"),
        pattern=r"- (?= cent | c\b\.?$ )",
        replacement=" ",
    ),
)

#: Moves an Arabic ordinal or "last" before "half", "third" or "quarter", as in the other languages.
ARABIC_WORD_ORDER_RULE = RewriteRule(
    example=("النصف 2TH", "2TH النصف"),
    pattern=r"""
        (?P<part_name>
            النصف|الثلث|الربع
        )
        [ ]
        (?P<ordinal> \dTH |
            الاخير
        )
    """,
    replacement=r"\g<ordinal> \g<part_name>",
)

#: The rules that run after the keywords are substituted, because "v", "x" and "i" can be keywords too.
TOKEN_RULES = (
    RewriteRule(
        example=("CENTURY xiv", "CENTURY 14ROMAN"),
        pattern=rf"(?<!\S) {CENTURY_NUMERAL_PATTERN} (?!\S)",
        replacement=_replace_roman_numeral,
    ),
    # One numbered part of a century, or a range of them.
    RewriteRule(
        example=("2TH OR 3TH QUARTER", "25:75"),
        pattern=rf"""
            (?<!\S)
            (?: (?P<first_part>\d) (?:TH)? [ ] (?:-|/|OR) [ ] )?
            (?: (?P<last_part>\d|10) (?:TH|ROMAN)? | LAST )
            [ ] (?P<part_name>{"|".join(_PART_COUNTS)})
            (?!\S)
        """,
        replacement=_replace_numbered_parts,
    ),
)


def split_words(text: str) -> str:
    """Normalize the text of a date, parse its numerals, and separate its words.

    Args:
        text: The original text of a date.

    Returns:
        A line of lower-case words, numeric tokens, commas and connectors. Other punctuation is removed.

    Examples:
        >>> split_words("Fin du XIIIe s.")
        'fin du 13TH s'
    """
    # Normalization turns superscripts into digits, which must not join the preceding number.
    text = _SUPERSCRIPT_OR_FRACTION.sub(r" \g<0>", text)
    text = normalize_text(text).translate(_ASCII_PUNCTUATION)
    text = DOUBTFUL_PORTION_RULE.rewrite_text(text)
    text = apply_rules(NUMERAL_RULES, text)
    text = apply_rules(WORD_RULES, text)
    line = " ".join(_WORD.findall(text))
    line = line.replace(NEGATIVE_PREFIX, "-")
    return replace_ordinal_words(line)


def tokenize_words(line: str) -> list[str]:
    """Replace the words of the vocabulary with tokens.

    Args:
        line: The output of `split_words`, in which regnal years may have been marked.

    Returns:
        The tokens. A word that is not in the vocabulary stays in lower case.

    Examples:
        >>> tokenize_words("fin du 13TH s")
        ['75:100', '13TH', 'CENTURY']
    """
    line = replace_hijri_months(line)
    line = collapse_whitespace(line.replace(",", ""))
    line = translate_nordic_words(line)
    line = ARABIC_WORD_ORDER_RULE.rewrite_text(line)
    for token, pattern in _compile_keyword_patterns().items():
        line = collapse_whitespace(pattern.sub(token, line))
    return apply_rules(TOKEN_RULES, line).split()


@cache
def _compile_keyword_patterns() -> dict[str, re.Pattern[str]]:
    """Compile one whole-word pattern for each token, on first use so that importing stays fast."""
    return {
        token: re.compile(rf"(?<!\S)(?:{'|'.join(patterns)})(?!\S)") for token, patterns in KEYWORD_PATTERNS.items()
    }
