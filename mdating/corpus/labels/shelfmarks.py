"""Compare shelfmarks, whose case, punctuation and abbreviations vary between catalogues and file systems.

A *shelfmark* is a library's identifier for a manuscript, such as "MS. Digby 23".
"""

import re

from mdating.corpus.dates.text import normalize_text

_MANUSCRIPT_WORDS = ("ms", "mss", "cod", "codex", "hs")
_ROMAN_NUMERAL = re.compile(r"[ivx]+")
_NUMBER_OR_WORD = re.compile(r"\d+|[^\W\d_]+")


def make_shelfmark_key(text: str) -> str:
    """Create a lookup key that ignores case, accents and punctuation.

    Args:
        text: A shelfmark, or the name of a file or directory.

    Returns:
        Each word and number, followed by a space. So "Or. 1.23" differs from "Or. 12.3", and one key is a prefix
        of another only if whole words agree.

    Examples:
        >>> make_shelfmark_key("MS_Digby23")
        'ms digby 23 '
    """
    return "".join(f"{word} " for word in _NUMBER_OR_WORD.findall(normalize_text(text)))


def split_shelfmark(text: str) -> list[str]:
    """Split a shelfmark into its significant words and numbers.

    Args:
        text: A shelfmark, or a text that contains one.

    Returns:
        The words in lower case and the numbers without leading zeros. Words for "manuscript" are omitted.

    Examples:
        >>> split_shelfmark("Cod. Sang. 0390")
        ['sang', '390']
    """
    words = [word for word in make_shelfmark_key(text).split() if word not in _MANUSCRIPT_WORDS]
    return [word.lstrip("0") or "0" for word in words]


def ends_with_shelfmark(manuscript_name: str, *, shelfmark: str, holder: str) -> bool:
    """Check whether a name ends with a shelfmark, whose abbreviations it may write in full.

    Args:
        manuscript_name: The name of a manuscript in a catalogue.
        shelfmark: The shelfmark to look for.
        holder: The library, starting with its town. A `shelfmark` that is only a number also requires that town.

    Returns:
        True if `manuscript_name` refers to the manuscript with that shelfmark.

    Examples:
        >>> ends_with_shelfmark("BnF, Latin 774", shelfmark="lat. 774", holder="")
        True
        >>> ends_with_shelfmark("Digby 210", shelfmark="MS 210", holder="Avranches, BM")
        False
        >>> ends_with_shelfmark("Cotton Nero A. III", shelfmark="Nero A. II", holder="")
        False
    """
    text_words = split_shelfmark(manuscript_name)
    shelfmark_words = split_shelfmark(shelfmark)
    if not shelfmark_words or len(shelfmark_words) > len(text_words):
        return False

    if all(word.isdecimal() for word in shelfmark_words):
        holder_words = split_shelfmark(holder)
        if not holder_words or holder_words[0] not in text_words:
            return False

    word_pairs = zip(text_words[-len(shelfmark_words) :], shelfmark_words, strict=True)
    return all(_is_same_word(text_word, shelfmark_word) for text_word, shelfmark_word in word_pairs)


def _is_same_word(text_word: str, shelfmark_word: str) -> bool:
    """Check whether `shelfmark_word` equals `text_word`, or abbreviates it to two or more letters."""
    is_number = shelfmark_word.isdecimal() or _ROMAN_NUMERAL.fullmatch(shelfmark_word)
    if is_number or len(shelfmark_word) == 1:
        return text_word == shelfmark_word
    return text_word.startswith(shelfmark_word)
