"""Parse folio numbers such as "12v", in catalogues, IIIF manifests and file names.

A *folio* is a leaf of a manuscript. Its front side is the *recto* (r), and its back side is the *verso* (v). Some
manuscripts are *paginated* instead, with a number on each side.
"""

import re
from enum import Enum, auto
from typing import NamedTuple

from mdating.corpus.dates.text import normalize_text

# The patterns use `re.VERBOSE` syntax, and match normalized text.
_FOLIO_PREFIX = r"(?: ff? | foll?s? | folios? | bl | cc? )"
_PAGE_PREFIX = r"(?: pp? | pages? | s | bls )"
# "12", "f012r", "fol. [12] verso", "12va", "12b"
_FOLIO = rf"""
    (?: (?: (?P<folio_prefix>{_FOLIO_PREFIX}) | (?P<page_prefix>{_PAGE_PREFIX}) ) \.? [ _]? )?
    \[? (?P<number>\d{{1,5}}) \]? [ ]?
    (?:
        (?P<side>[rv]) (?: ecto | erso | [ab] )?    # After r or v, the letters a and b are columns.
      | (?P<lettered_side>[ab])                     # Alone, they are the recto and the verso.
    )?
"""
# A line number may follow: "1ra:15".
_FOLIO_LABEL = re.compile(rf"{_FOLIO} (?: (?<!\d) [:./]? \d+ )? [\].]?", re.VERBOSE)
# The lookbehind requires a side letter, because a bare number in a file name usually counts scans.
_FOLIO_AT_END_OF_STEM = re.compile(rf"(?:.*\D)? {_FOLIO} (?<=[a-z])", re.VERBOSE)
# What a page's label may have besides its folio: "ms 7, f. 1v", "1v.[02.wl.0000]", "f. 1v: incipit", "1v (detail)".
_TEXT_BEFORE_FOLIO = re.compile(rf"^ [^-]*? [,:(] [ ]? (?= {_FOLIO_PREFIX} \.? [ ]? \[? \d )", re.VERBOSE)
_TEXT_AFTER_FOLIO = re.compile(r"(?<=[\drvab\]o]) (?: \.?[ ]?[(\[] (?!\d+\][rv]) | [:,;][ ] | \) ) .*", re.VERBOSE)
# These leaves are numbered separately.
_ENDLEAF = re.compile("flyleaf|endleaf|guard|garde|pastedown|cover|binding|insert|vorsatz")
# "flyleaf_1r", and Manuscripta's left and right endleaves: "L01r", "SR001v".
_ENDLEAF_AT_END_OF_STEM = re.compile(
    rf"(?<![a-z\d]) s?[lr] \d+ [rv] $ | (?<![a-z]) (?:{_ENDLEAF.pattern}) [\W_]* {_FOLIO} $", re.VERBOSE
)
# The lines after a side: "8r:1-9".
_LINE_RANGE = re.compile(r":\d+-\d+$")


class Numbering(Enum):
    """What a number counts. `UNKNOWN` is a bare number, which in the label of an image may also count scans."""

    FOLIOS = auto()
    PAGES = auto()
    UNKNOWN = auto()


class FolioSide(NamedTuple):
    """One side of a leaf. Sides compare in reading order.

    Attributes:
        number: The number of the leaf.
        is_verso: False for the recto, and True for the verso.
    """

    number: int
    is_verso: bool


class FolioRange(NamedTuple):
    """An inclusive range of sides.

    Attributes:
        first: The side at which the range starts.
        last: The side at which the range ends.
        numbering: What the numbers count.
    """

    first: FolioSide
    last: FolioSide
    numbering: Numbering

    def contains_page(self, page_range: FolioRange) -> bool:
        """Check whether this range of a catalogue contains everything that an image shows.

        Args:
            page_range: The sides in the image. A bare number is compared only with page numbers.

        Returns:
            False if the two ranges may count different things.
        """
        return self._is_comparable(page_range) and self.first <= page_range.first and page_range.last <= self.last

    def excludes_page(self, page_range: FolioRange) -> bool:
        """Check whether this range of a catalogue contains nothing that an image shows.

        Args:
            page_range: The sides in the image. A bare number is compared only with page numbers.

        Returns:
            False if the two ranges may count different things.
        """
        return self._is_comparable(page_range) and (page_range.last < self.first or self.last < page_range.first)

    def _is_comparable(self, page_range: FolioRange) -> bool:
        if page_range.numbering is Numbering.UNKNOWN:
            return self.numbering is Numbering.PAGES
        return self.numbering in (page_range.numbering, Numbering.UNKNOWN)


def parse_page_label(label: str) -> FolioRange | None:
    """Parse the label of an image, which shows one side, or two if it is an opening.

    Args:
        label: Text such as "fol. 12v", "1v.[02.wl.0000]" or "f. 053v - 054". A number without a side is a recto.

    Returns:
        The sides, or None if `label` names no leaf of the text block.

    Examples:
        >>> parse_page_label("fol. [12]v").first, parse_page_label("front cover")
        (FolioSide(number=12, is_verso=True), None)
    """
    text = normalize_text(label)
    if _ENDLEAF.search(text):
        return None
    text = _TEXT_AFTER_FOLIO.sub("", _TEXT_BEFORE_FOLIO.sub("", text))
    return _parse_range(text, includes_last_verso=False)


def parse_folio_in_file_stem(stem: str) -> FolioRange | None:
    """Parse the folio number at the end of a file name.

    Args:
        stem: The name of the file, without its extension.

    Returns:
        The side, or None unless `stem` ends with a number and a side letter that do not denote an endleaf.

    Examples:
        >>> parse_folio_in_file_stem("csg-0390_012a").first, parse_folio_in_file_stem("scan_012")
        (FolioSide(number=12, is_verso=False), None)
    """
    text = normalize_text(stem)
    match = _FOLIO_AT_END_OF_STEM.fullmatch(text)
    if not match or _ENDLEAF_AT_END_OF_STEM.search(text):
        return None
    side = _get_side(match)
    return FolioRange(side, side, Numbering.FOLIOS)


def parse_folio_ranges(first_label: str, last_label: str, text: str) -> list[FolioRange]:
    """Parse a range of folios from its two ends, or else a list of ranges from a text.

    Args:
        first_label: The first folio, or the empty string to use `text`.
        last_label: The last folio, or the empty string if it equals the first.
        text: The ranges in one string, such as "(fols. 2v–10r, 90-91)". Its prefix applies to all of them.

    Returns:
        The ranges, or an empty list if any is invalid. A last folio without a side includes its verso.

    Examples:
        >>> parse_folio_ranges("1", "55", "")[0].last
        FolioSide(number=55, is_verso=True)
        >>> [folios.first.number for folios in parse_folio_ranges("", "", "fols. 1-2, 90-91")]
        [1, 90]
    """
    text = normalize_text(text).strip("(). ")
    range_texts = re.split("[,;]", text)
    if first_label:
        labels = [_LINE_RANGE.sub("", normalize_text(label)) for label in (first_label, last_label or first_label)]
        range_texts = ["-".join(labels)]
    prefix_match = re.match(_FOLIO, text, re.VERBOSE)
    shared_numbering = _get_numbering([prefix_match] if prefix_match else [])

    folio_ranges = []
    for range_text in range_texts:
        folio_range = _parse_range(range_text, includes_last_verso=True)
        if folio_range is None:
            return []
        if folio_range.numbering is Numbering.UNKNOWN:
            folio_range = folio_range._replace(numbering=shared_numbering)
        folio_ranges.append(folio_range)
    return folio_ranges


def _parse_range(text: str, *, includes_last_verso: bool) -> FolioRange | None:
    """Parse "12v", "12r-v" or "12v - 20"."""
    text = re.sub(r"(?P<number>\d+)r-?v\b", r"\g<number>r-\g<number>v", text)
    labels = text.split("-", maxsplit=1)
    first_match = _FOLIO_LABEL.fullmatch(labels[0].strip())
    last_match = _FOLIO_LABEL.fullmatch(labels[-1].strip())
    if not first_match or not last_match:
        return None
    last_side = _get_side(last_match)
    if includes_last_verso and not _has_side(last_match):
        last_side = FolioSide(last_side.number, is_verso=True)
    first_side = _get_side(first_match)
    if last_side < first_side:
        return None
    return FolioRange(first_side, last_side, _get_numbering([first_match, last_match]))


def _get_numbering(matches: list[re.Match[str]]) -> Numbering:
    if any(match["page_prefix"] and not match["side"] for match in matches):
        return Numbering.PAGES
    if any(match["folio_prefix"] or _has_side(match) for match in matches):
        return Numbering.FOLIOS
    return Numbering.UNKNOWN


def _has_side(match: re.Match[str]) -> bool:
    return bool(match["side"] or match["lettered_side"])


def _get_side(match: re.Match[str]) -> FolioSide:
    is_verso = match["side"] == "v" or match["lettered_side"] == "b"
    return FolioSide(int(match["number"]), is_verso)
