"""Unicode normalization and simple predicates for the text of dates and catalogue cells."""

import re
import unicodedata

_MINUS_SIGN = "\N{MINUS SIGN}"
_TATWEEL = "\N{ARABIC TATWEEL}"  # Lengthens the join between two Arabic letters, and has no meaning.
_ARABIC_CHARACTER = re.compile("[\u0621-\u06ff]")
_PUNCTUATION = re.compile(r"[-.?/#_\[\]() ]+")

# Matches normalized text whose punctuation has become spaces, so "n.d." arrives as "n d".
_UNDATED_MARKER = re.compile(
    r"""
      n[ ]?[da] | s[ ]?[da] | o[ ]?[jd] | s[ ]?f      # n.d., N/A, s.d., s.a., o. J., o. D., s.f.
    | nan | nat | null | none                         # Missing values that programs write.
    | (?:date[ ])?unknown | undated | not[ ]dated | no[ ]date
    | sans[ ]date | non[ ]datee? | inconnue?          # French.
    | undatiert | unbekannt | ohne[ ](?:datum|jahr)   # German.
    | senza[ ]data | non[ ]datato                     # Italian.
    | sin[ ]fecha                                     # Spanish.
    | sine[ ](?:anno|dato)                            # Latin.
    """,
    re.VERBOSE,
)


def normalize_text(text: str) -> str:
    """Convert text to lower case with ASCII digits, ASCII hyphens and single spaces.

    Args:
        text: Any text.

    Returns:
        The text in NFKD form, without accents, invisible format characters or surrounding spaces.

    Examples:
        >>> normalize_text("Siècle  ١٣–۱۴")
        'siecle 13-14'
    """
    characters = []
    for character in unicodedata.normalize("NFKD", text).casefold():
        category = unicodedata.category(character)
        if category == "Nd":  # A decimal digit of any script.
            characters.append(str(unicodedata.digit(character)))
        elif category == "Pd" or character == _MINUS_SIGN:  # A dash.
            characters.append("-")
        elif category not in ("Mn", "Cf") and character != _TATWEEL:  # Not a combining or format character.
            characters.append(character)
    return collapse_whitespace("".join(characters))


def collapse_whitespace(text: str) -> str:
    """Replace each run of whitespace with one space, and strip both ends.

    Args:
        text: Any text.

    Returns:
        The words of `text`, separated by single spaces.
    """
    return " ".join(text.split())


def is_undated(text: str) -> bool:
    """Check whether a text states that there is no date.

    Args:
        text: A catalogue cell, or the content of a TEI element.

    Returns:
        True if `text` is empty, only punctuation, or a marker such as "n.d." or "unknown".
    """
    words = _PUNCTUATION.sub(" ", normalize_text(text)).strip()
    return not words or _UNDATED_MARKER.fullmatch(words) is not None


def contains_arabic_script(text: str) -> bool:
    """Check whether a text contains a letter or digit of the Arabic script.

    Args:
        text: Any text. Presentation forms count as the letters that they represent.

    Returns:
        True for Arabic and Persian text.
    """
    return _ARABIC_CHARACTER.search(unicodedata.normalize("NFKC", text)) is not None
