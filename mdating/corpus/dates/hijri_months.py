"""Recognize the months of the Islamic calendar, in Arabic script and in any Latin transliteration.

Catalogues follow Arabic, Persian, Turkish, Urdu, French and German conventions, so a name is normalized before it is
matched: "Ẕīlḳa‘de", "Zi'l-Qa'dah" and "Dhū al-Qaʿda" then differ only in their short vowels and in the article.
"""

import re
from functools import lru_cache

#: Matches a token that `replace_hijri_months` emits: `HIJRIMONTH7`, or `HIJRIMONTH3TO4` for Rabīʿ without an ordinal.
HIJRI_MONTH_TOKEN_PATTERN = r"HIJRIMONTH\d+(?:TO\d+)?"

# Apostrophes and hyphens separate words, so "Dhū 'l-Qaʿdah" has five.
_MAX_NAME_WORD_COUNT = 8
_MIN_ABBREVIATION_LENGTH = 3

# Each sound, and its spellings without diacritics. They are substituted in this order.
_SPELLINGS_BY_SOUND = {
    "k": "q|gh",
    "h": "kh|(?<=a)ch",
    "j": "dsch|dzh|dj|g|c(?!h)(?<!sc)",
    "s": "sch|sh|ch|th",
    "d": "dh|dz|zh|z",
    "w": "v",
    "b": "(?<=j.)p",
    "i": "ee|y|\N{LATIN SMALL LETTER DOTLESS I}",
    "u": "o",
    "a": "e",
}
# A final "ll" is English, as in "Sewell".
_DOUBLED_LETTER = re.compile(r"(?!ll$)(?P<letter>.)(?P=letter)+")

# The next patterns match a normalized name. The article may be assimilated ("ath-thānī", "us-sānī") or absent.
_ARTICLE = "[aiu]*[lt]?"
_FEMININE_ENDING = "(?:[ai][ht]?)?"
_FIRST = f"{_ARTICLE}(?:a?u?w[au]l|u?l[ai]){_FEMININE_ENDING}"
_SECOND = f"{_ARTICLE}(?:[st]ani|ah[ai]r|uhr){_FEMININE_ENDING}"
_RABI = "rabi"
_JUMADA = "j[au]mad[aiu]h?"
_NAME_PATTERNS = {
    1: "(?:al)?m[au]h[au]r[aiu]m",
    2: "safar",
    3: f"{_RABI}{_FIRST}",
    4: f"{_RABI}{_SECOND}",
    5: f"{_JUMADA}{_FIRST}",
    6: f"{_JUMADA}{_SECOND}",
    7: "r[au]j[au]b",
    8: "sah?bana?",
    9: "ram[au]?dh?ana?",
    10: "sa[uw]+al",
    11: f"d[iu]{_ARTICLE}k[ai]+d{_FEMININE_ENDING}",
    12: f"d[iu]{_ARTICLE}h[ai]j{_FEMININE_ENDING}",
}
# The names that an ordinal completes, by the first of their two months.
_PAIRED_NAME_PATTERNS = {3: f"{_RABI}a?|rab", 5: f"{_JUMADA}|j[au]m|jumad"}
_ORDINAL_OFFSETS = {"i": 0, "1": 0, "1TH": 0, "ii": 1, "2": 1, "2TH": 1, "LAST": 1}
# An abbreviation is a prefix of the standard transliteration. Normalizing it fully would accept "reg." and "Sep."
_STANDARD_NAMES = {
    1: "muharram",
    2: "safar",
    7: "rajab",
    8: "shaban",
    9: "ramadan",
    10: "shawwal",
    11: "dhulqadah",
    12: "dhulhijjah",
}
# The ordinals in these have become tokens.
_ARABIC_NAME_PATTERNS = {
    1: "(?:ال)?محرم",
    2: "صفر",
    3: "ربيع(?:1TH|الاول)",
    4: "ربيع(?:2TH|الاخر|الاخير)",
    5: "جماد[ىيی](?:1TH|الاول[ىيی]?)",
    6: "جماد[ىيی](?:2TH|الثاني[ةه]|الاخي?ر[ةهى]?)",
    7: "رجب",
    8: "شعبان",
    9: "رمضان",
    10: "شوال",
    11: "ذ[ويی](?:ال)?قعد[ةه]",
    12: "ذ[ويی](?:ال)?حج[ةه]",
}

_YEAR_AT_START = re.compile(r"(?:, )?(?:a ?h )?\d{3}")
# An honorific after the name: "Ramaḍān al-Mubārak".
_MONTH_WITH_EPITHET = re.compile(
    rf"(?P<month>{HIJRI_MONTH_TOKEN_PATTERN}) (?:- )?[aeu]l - [a-z]{{4,}}(?: [a-z]{{3,}})?"
)


def replace_hijri_months(line: str) -> str:
    """Replace the name of each Hijri month with a token that has its number.

    Args:
        line: The output of `split_words`.

    Returns:
        The line with tokens that match `HIJRI_MONTH_TOKEN_PATTERN`.

    Examples:
        >>> replace_hijri_months("7 zulhijja 1260"), replace_hijri_months("jum ii 1271")
        ('7 HIJRIMONTH12 1260', 'HIJRIMONTH6 1271')
    """
    words = line.split()
    start = 0
    while start < len(words):
        for end in range(start + 1, min(start + _MAX_NAME_WORD_COUNT, len(words)) + 1):
            precedes_year = _YEAR_AT_START.match(" ".join(words[end:])) is not None
            token = _parse_month(tuple(words[start:end]), precedes_year=precedes_year)
            if token:
                words[start:end] = [token]
                break
        start += 1
    return _MONTH_WITH_EPITHET.sub(r"\g<month>", " ".join(words))


@lru_cache(maxsize=4096)
def _parse_month(words: tuple[str, ...], *, precedes_year: bool) -> str | None:
    """Return the token of a month. An incomplete name could be another word, so it must precede a year."""
    if not words[0].isalpha() or words[-1] == "-":
        return None
    name = "".join(words).replace("-", "")
    month = _find_month(_NAME_PATTERNS, _normalize_transliteration(name)) or _find_month(_ARABIC_NAME_PATTERNS, name)
    if month:
        return f"HIJRIMONTH{month}"

    if words[-1] in _ORDINAL_OFFSETS:
        month = _find_month(_PAIRED_NAME_PATTERNS, _normalize_transliteration(name.removesuffix(words[-1])))
        if month:
            return f"HIJRIMONTH{month + _ORDINAL_OFFSETS[words[-1]]}"
    if not precedes_year or len(name) < _MIN_ABBREVIATION_LENGTH:
        return None
    abbreviation = name.replace("v", "w").replace("z", "d").replace("ual", "ul")
    months = [month for month, standard_name in _STANDARD_NAMES.items() if standard_name.startswith(abbreviation)]
    if len(months) == 1:
        return f"HIJRIMONTH{months[0]}"
    month = _find_month(_PAIRED_NAME_PATTERNS, name)
    return f"HIJRIMONTH{month}TO{month + 1}" if month else None


def _normalize_transliteration(name: str) -> str:
    """Write each sound of a name with one letter.

    >>> [_normalize_transliteration(name) for name in ("shawwal", "sevval", "chawwal")]
    ['sawal', 'sawal', 'sawal']
    """
    for sound, spellings in _SPELLINGS_BY_SOUND.items():
        name = re.sub(spellings, sound, name)
    return _DOUBLED_LETTER.sub(r"\g<letter>", name)


def _find_month(patterns_by_month: dict[int, str], name: str) -> int | None:
    return next((month for month, pattern in patterns_by_month.items() if re.fullmatch(pattern, name)), None)
