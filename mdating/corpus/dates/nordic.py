"""Translate the Icelandic and Danish words of a date to the English ones of `vocabulary`.

They are separate from that table, because the prepositions "á" and "í" are a connector and a Roman numeral in other
languages. They are deleted only from a line that has another Nordic word. The patterns have the syntax that
`vocabulary` describes: accents are removed, but "ð", "þ", "æ" and "ø" remain.
"""

import re
from functools import cache

from mdating.corpus.dates.text import collapse_whitespace

_PART = "(?:hl|hlut[ia]|part(?:i|ur|inn)?|helming(?:i|ur)?|del)"
# The translations are substituted in this order. Most patterns are a stem with any inflection.
_PATTERNS_BY_TRANSLATION = {
    "probably": (
        "ef til vill|e t v|(?:lik|senni|tru|vænta?n|hugsan|aðal)leg(?:a|ast)|liklegt|kannski"
        "|(?:að )?mest(?:u|an|ur)?(?: leyti| part)?|að (?:ollum )?likindum|að þvi er virðist"
        "|sandsynligvis|formentlig|antagelig|muligvis|vistnok|maske"
    ),
    "written": (
        "(?:timasett(?:ur)?|dateret) til|megin\\w+|skr"
        "|(?:(?:upp|eftir)?skrif|rit|skr)(?:að|uð|aður|aðar)|skrevet|dateret"
    ),
    "circa": (
        "um (?:það bil|og (?:eftir|fyrir))|(?:i )?kring ?um|nalægt|nærri|(?:um )?aldamot(?:in|um|unum)?(?= \\d{3})"
        "|omkring|omkr|cirka"
    ),
    "century": (
        r"(?:(?<=\d )|(?<=TH )|(?<=[xvi][xvi] ))(?:old(?:in|ina|inni|um)?|ald(?:ars?|arinnar|ir|a))"
        "|a?arh(?:undre(?:de)?[rst]?s?)?"
    ),
    # Handrit's own bounds for "öndverður" (early) and "ofanverður" (late) are mostly half a century.
    "1TH half": rf"ondver[ðd]\w*|(?:fyrr[ai]?|fyrst[ai]|første) ?{_PART}",
    "2TH half": rf"ofanver[ðd]\w*|(?:siðar[ai]|seinn[ai]|siðast[ai]|sidste|anden) ?{_PART}",
    "half": "helming(?:i|ur)?|halvdel",
    "3TH": "þriðj[aiu]|tredje|þriðjung(?:i|ur|s)?|tredjedel",
    "quarter": "fjorðung(?:i|ur|s)?|fjerdedel",
    "decade": "aratug(?:i|ur)?|arti",
    "1TH": "fyrst[aiu]|første",
    "2TH": "annars?|annan|oðrum|anden",
    "4TH": "fjorð[aiu]|fjerde",
    "last": "siðast[aiu]|sidste",
    "early": "upphaf[is]?|byrjun(?:ar)?|snemma|begyndelsen?|starten|tidligt?",
    "middle": r"mið(?:j\w+|ri|rar|bik\w*|hlut[ia])?|midten?|midt",
    "late": r"(?:undir )?lok(?:a|in|um)?|seint|siðla|slutningen|slutning|sent(?= (?:i |pa )?\d)",
    "later": "siðar|seinna|senere",
    "earlier": "fyrr|tidligere",
    "after": "eftir|efter",
    "before": "fyrir|før",
    "between": "milli|mellem",
    "to": "(?:fram )?til|indtil|fram (?:a|yfir|undir)",
    "or": "eða|eller",
    "and": "og",
    "year": r"ar(?:ið|in|unum|inu|sins|ene)?(?= (?:um )?\d)|(?:tima|ara)?bil(?:inu|ið)",
    "of": "af|pa|við|de[nt](?= \\d)",
    "august": "agust|agu",
    "march": "marts",
    "may": "maj",
    "december": "desember|des(?= \\d{4})",
    "summer": "sumarið|sommeren",
    "winter": "vetur(?:inn)?|vinteren",
    "spring": "vorið|foraret",
    "autumn": "haust(?:ið)?|efteraret",
}
# The stems of "eleventh" to "twentieth" in Icelandic.
_ORDINAL_STEMS = (
    "elleft",
    "tolft",
    "þrettand",
    "fjortand",
    "fimmtand",
    "sextand",
    "s(?:au|ey)tjand",
    "atjand",
    "nitjand",
    "tuttugust",
)
_FIRST_ORDINAL = 11
# Without "til" (to), "frá" introduces the date itself, and not a lower bound.
_PREPOSITION = re.compile(r"(?<!\S) (?: a(?![ ][dh]\b) | i | ur | fra(?!.*[ ](?:to|-)[ ]) ) [ ]", re.VERBOSE)
# "i 1650", "í maí 1650", "fra 1600-tallet": the preposition is the only Nordic word that `split_words` has left.
_LEADING_PREPOSITION = re.compile(r"^ (?: i (?=[ ](?:[a-z]+[ ])?\d{4}) | fra (?=[ ]\d+\.\.\d+$) ) [ ]", re.VERBOSE)


def translate_nordic_words(line: str) -> str:
    """Translate Icelandic and Danish words to English.

    Args:
        line: The output of `split_words`.

    Returns:
        The translated line. A line in another language is unchanged.

    Examples:
        >>> translate_nordic_words("seint a 18 old")
        'late 18 century'
    """
    translated_line = line
    for translation, pattern in _compile_patterns().items():
        translated_line = pattern.sub(translation, translated_line)
    if translated_line == line:
        return _LEADING_PREPOSITION.sub("", line)
    return collapse_whitespace(_PREPOSITION.sub("", translated_line))


@cache
def _compile_patterns() -> dict[str, re.Pattern[str]]:
    """Compile one whole-word pattern for each translation, on first use so that importing stays fast."""
    ordinals = {f"{number}TH": f"{stem}[aiu]" for number, stem in enumerate(_ORDINAL_STEMS, start=_FIRST_ORDINAL)}
    patterns = ordinals | _PATTERNS_BY_TRANSLATION
    return {translation: re.compile(rf"(?<!\S)(?:{pattern})(?!\S)") for translation, pattern in patterns.items()}
