"""Map the names of calendars to eras. An *era* is "CE", "BCE" or "AH"."""

import re

from mdating.corpus.dates.text import normalize_text

#: The names of each era, as patterns for the output of `normalize_name`, in which "A.H." is "a h".
ERA_PATTERNS = {
    "AH": "a ?h|hijri|hijra|hegir[ae]|(?:ال)?هجري[ةه]?|ه",
    "BCE": "b ?c(?: ?e)?",
    "CE": "c ?e|a ?d|gregorian|julian|(?:ال)?ميلادي[ةه]?|م",
}
# Further names, which denote an era only where a calendar is expected, and not in a column's header.
_CALENDAR_PATTERNS = {
    "AH": "(?:lunar )?(?:hijri|hijrah?|islamic)(?: qamari| lunar| civil)?|muslim|h",
    "CE": "christian|common|western|gregorien|julien|gregorianisch|julianisch",
}
_MAX_NAME_LENGTH = 80
_CAMEL_CASE_BOUNDARY = re.compile("(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"[^\W_]+")


def parse_calendar_name(text: str) -> str | None:
    """Map the name of a calendar to its era.

    Args:
        text: The name of a calendar or era, such as "Hijri-qamari" or "#Gregorian".

    Returns:
        "CE", "BCE" or "AH", or None if the calendar is unknown.
    """
    name = re.sub(" (?:calendar|era)$", "", normalize_name(text))
    for era, era_pattern in ERA_PATTERNS.items():
        if re.fullmatch(era_pattern, name):
            return era
        if era in _CALENDAR_PATTERNS and re.fullmatch(_CALENDAR_PATTERNS[era], name):
            return era
    return None


def normalize_name(name: str) -> str:
    """Convert the name of a calendar or a column to lower-case words that are separated by spaces.

    Args:
        name: Any text. Only its first 80 characters are used.

    Returns:
        The words, without accents or punctuation.

    Examples:
        >>> normalize_name("notBefore (CE)")
        'not before ce'
    """
    text = _CAMEL_CASE_BOUNDARY.sub(" ", name[:_MAX_NAME_LENGTH])
    return " ".join(_WORD.findall(normalize_text(text)))
