"""Decide whether a remark after a date can be ignored.

A year without an era may be in any calendar, and a remark is where a catalogue would name it: "1500 (of the Greeks)".
The names of calendars cannot be enumerated, so such a remark is ignored only if its subject is known to be another.
"""

import difflib
import re

from mdating.corpus.dates.text import normalize_text

#: Replaces a bibliographic citation, so that its year is not parsed as a date. It is a known remark.
CITATION_REMARK = "citation"

# The patterns use `re.VERBOSE` syntax, and match whole normalized words.
_FUNCTION_WORD = r"""
      a | an | the | this | its | in | on | at | of | by | to | from | with | as | per | see | cf | according | acc
    | based | probably | possibly | perhaps | only | mostly | mainly | all | both
    | d | l | apres | selon | le | la | du | de | au | en | laut | lt | nach | de[mnr] | im | segun | secondo | il | el
    | north(?:ern)? | south(?:ern)? | east(?:ern)? | west(?:ern)? | central
    | \d+
"""
# The evidence for a date, the writer, or the part of the book that it applies to.
_SUBJECT = rf"""
      {CITATION_REMARK} | catalog(?:ue|o)? | katalog | sic | dated? | datee | datiert | undated | uncertain | estimated?
    | [ck]olo(?:ph|f)on\w* | explicit | incipit | subscriptions? | souscription | inscri(?:ption|bed) | signed
    | not[ae]s? | title | titre | titel\w* | titilsið\w+ | preface | chronogram
    | watermarks? | filigranes? | wasserzeichen
    | pala?eograph\w+ | internal | evidence | stated | given | unknown | approximate
    | (?:auto|holo)gra(?:ph|f)\w* | eiginhandar\w* | ehdr | scribes? | scribal | copyist | copiste | schreiber | hands?
    | written | copied | collated | completed | finished | begun | transcribed | corrected | revised
    | mss? | manuscript | codex | texts? | main | fols? | ff? | folios? | lea(?:f|ves) | pages? | vols? | volumes?
    | paper | parchment | vellum | fragments? | incomplete | imperfect
"""
_PLACE = r"""
      england | scotland | ireland | wales | france | germany | deutschland | austria | italy | italia | italie | spain
    | portugal | flanders | netherlands | switzerland | bohemia | poland | iceland | denmark | norway | sweden
    | london | oxford | cambridge | canterbury | york | paris | avignon | rouen | tours | lyons? | bruges | ghent
    | utrecht | cologne | koln | mainz | augsburg | nuremberg | vienna | wien | prague | basel | rome | roma | florence
    | firenze | venice | venezia | milano? | bologna | padua | naples | toledo | seville | copenhagen
"""
_KNOWN_REMARK = re.compile(
    rf"(?: (?:{_FUNCTION_WORD}) [ ] )* (?: (?:{_SUBJECT}) [ ] | (?:{_PLACE}) [ ] | $ )", re.VERBOSE
)

_PORTION_WORDS = ("half", "quarter", "third", "early", "late", "middle", "beginning")
_MAX_PORTION_WORD_COUNT = 3
# One wrong letter in four.
_MIN_SIMILARITY = 0.75


def is_known_remark(text: str) -> bool:
    """Check whether a remark is about the evidence for a date, the book or a well-known place.

    Args:
        text: The original text of the remark.

    Returns:
        True if its first significant word is such a subject.

    Examples:
        >>> is_known_remark("according to the colophon on f. 120v"), is_known_remark("according to the Greeks")
        (True, False)
    """
    line = "".join(f"{word} " for word in _split_words(text))
    return _KNOWN_REMARK.match(line) is not None


def resembles_portion(text: str) -> bool:
    """Check whether a short remark may be a misspelled portion of a century.

    Args:
        text: The original text of the remark.

    Returns:
        True for texts such as "fist half" and "erly".
    """
    words = _split_words(text)
    if len(words) > _MAX_PORTION_WORD_COUNT or is_known_remark(text):
        return False
    return any(difflib.get_close_matches(word, _PORTION_WORDS, cutoff=_MIN_SIMILARITY) for word in words)


def _split_words(text: str) -> list[str]:
    return re.findall(r"\w+", normalize_text(text))
