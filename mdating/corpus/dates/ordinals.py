"""Replace spelled-out ordinal numbers, such as "fourteenth", with tokens such as `14TH`."""

import re

from mdating.corpus.dates.text import collapse_whitespace, contains_arabic_script

# The columns are English, French, German, Italian, and Spanish or Latin, without accents. Spanish counts
# later centuries with cardinals ("siglo trece"), and Italian also names them by their hundreds ("trecento").
_EUROPEAN_ORDINAL_PATTERNS = {
    1: "first|premiere?|erste[nrs]?|prim[oa]|primer[oa]?",
    2: "second|seconde|deuxieme|zweite[nrs]?|second[oa]|segund[oa]|secund[oa]",
    3: "third|troisieme|dritte[nrs]?|terz[oa]|tercer[oa]?|tertio",
    4: "fourth|quatrieme|vierte[nrs]?|quarto|cuarto",
    5: "fifth|cinquieme|funfte[ns]?|quinto",
    6: "sixth|sixieme|sechste[ns]?|sesto|sexto",
    7: "seventh|septieme|siebte[ns]?|settimo|septimo",
    8: "eighth|huitieme|achte[ns]?|ottavo|octavo",
    9: "ninth|neuvieme|neunte[ns]?|nono|noveno",
    10: "tenth|dixieme|zehnte[ns]?|decimo",
    11: "eleventh|onzieme|elfte[ns]?|undicesimo|(?<=siglo )once",
    12: "twelfth|douzieme|zwolfte[ns]?|dodicesimo|(?<=siglo )doce",
    13: "thirteenth|treizieme|dreizehnte[ns]?|tredicesimo|(?<=siglo )trece|due?cento",
    14: "fourteenth|quatorzieme|vierzehnte[ns]?|quattordicesimo|(?<=siglo )catorce|trecento",
    15: "fifteenth|quinzieme|funfzehnte[ns]?|quindicesimo|(?<=siglo )quince|quattrocento",
    16: "sixteenth|seizieme|sechzehnte[ns]?|sedicesimo|(?<=siglo )dieciseis|cinquecento",
    17: "seventeenth|dix - septieme|siebzehnte[ns]?|diciassettesimo|(?<=siglo )diecisiete|seicento",
    18: "eighteenth|dix - huitieme|achtzehnte[ns]?|diciottesimo|(?<=siglo )dieciocho|settecento",
    19: "nineteenth|dix - neuvieme|neunzehnte[ns]?|diciannovesimo|(?<=siglo )diecinueve|ottocento",
    20: "twentieth|vingtieme|zwanzigste[ns]?|ventesimo|(?<=siglo )veinte|novecento",
}

# Regnal years go above 20: "twenty-fourth year" has become "twenty - 4TH year" when this pattern is applied.
_ENGLISH_TENS = {"twenty": 20, "thirty": 30, "forty": 40, "fifty": 50}
_ENGLISH_COMPOUND_ORDINAL = re.compile(rf"\b(?P<tens>{'|'.join(_ENGLISH_TENS)}) (?:- )?(?P<units>\d)TH")

# First to tenth, without the article. "First" has a second form, which is used in "eleventh".
_ARABIC_ORDINAL_PATTERNS = (
    "اول|حادي",
    "ثاني",
    "ثالث",
    "رابع",
    "خامس",
    "سادس",
    "سابع",
    "ثامن",
    "تاسع",
    "عاشر",
)
_ARABIC_AND = "و"  # Written as a prefix of the next word.
_ARABIC_ARTICLE = "ال"
_ARABIC_TEN = "عشر"  # Follows the units in "eleventh" to "nineteenth".
_ARABIC_TWENTIETH_PATTERN = "العشر[وي]ن"

# First to fourteenth.
_PERSIAN_ORDINALS = (
    "اول",
    "دوم",
    "سوم",
    "چهارم",
    "پنجم",
    "ششم",
    "هفتم",
    "هشتم",
    "نهم",
    "دهم",
    "یازدهم",
    "دوازدهم",
    "سیزدهم",
    "چهاردهم",
)


def replace_ordinal_words(line: str) -> str:
    """Replace each spelled-out ordinal with its token.

    Args:
        line: Normalized words and hyphens, separated by single spaces.

    Returns:
        The line with tokens such as `14TH` for the ordinals.

    Examples:
        >>> replace_ordinal_words("dix - septieme siecle"), replace_ordinal_words("twenty - fourth year")
        ('17TH siecle', '24TH year')
    """
    # The order is descending so that "dix - septieme" is replaced before "septieme".
    for number, pattern in reversed(_EUROPEAN_ORDINAL_PATTERNS.items()):
        whole_word_pattern = rf"(?<!\S)(?:{pattern})(?!\S)"
        line = re.sub(whole_word_pattern, f"{number}TH", line)
    line = _ENGLISH_COMPOUND_ORDINAL.sub(_replace_compound_ordinal, line)
    if contains_arabic_script(line):
        line = _replace_arabic_script_ordinals(line)
    return line


def _replace_compound_ordinal(match: re.Match[str]) -> str:
    number = _ENGLISH_TENS[match["tens"]] + int(match["units"])
    return f"{number}TH"


def _replace_arabic_script_ordinals(line: str) -> str:
    """Replace Arabic and Persian ordinals. A prefixed "and" becomes a separate word."""
    for number, pattern in enumerate(_ARABIC_ORDINAL_PATTERNS, start=1):
        ordinal_pattern = rf"\b(?P<conjunction>{_ARABIC_AND}?){_ARABIC_ARTICLE}(?:{pattern})"
        line = re.sub(rf"{ordinal_pattern} {_ARABIC_TEN}\b", rf"\g<conjunction> {number + 10}TH", line)
        line = re.sub(rf"{ordinal_pattern}\b", rf"\g<conjunction> {number}TH", line)
    for number, ordinal in enumerate(_PERSIAN_ORDINALS, start=1):
        line = re.sub(rf"\b{ordinal}\b", f"{number}TH", line)
    line = re.sub(rf"\b{_ARABIC_TWENTIETH_PATTERN}\b", "20TH", line)
    return collapse_whitespace(line)
