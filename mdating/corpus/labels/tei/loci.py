"""Find the folios that a manuscript or one of its parts occupies, in TEI `locus` elements."""

from xml.etree.ElementTree import Element

from mdating.corpus.labels.folios import FolioRange, Numbering, parse_folio_ranges
from mdating.corpus.labels.tei.elements import find_first_matches, get_text

# These locate the whole unit. They are in order of preference.
_UNIT_LOCUS_PATHS = ("locus", "msIdentifier//locus", "head//locus")
# Each of these may locate only some leaves of the unit: `extent` often lists just the blank ones.
_PARTIAL_LOCUS_PATHS = (
    "physDesc//extent//locus",
    "physDesc//support/p[material]/locus",
    "physDesc//support/p[material]/locusGrp/locus",
    "physDesc//collation//item/locus",
    "msContents//msItem/locus",
    "msContents//msItem/locusGrp/locus",
    "msContents//msItemStruct/locus",
    "msIdentifier/altIdentifier/note",  # The Bodleian Library writes "fols. 2-9" here.
)


def find_loci(unit_element: Element) -> list[Element]:
    """Find the elements that specify the folios of a unit.

    Args:
        unit_element: An `msDesc`, `msPart` or `msFrag` element.

    Returns:
        Those that locate the whole unit, or else all that locate some of its leaves.
    """
    unit_loci = find_first_matches(unit_element, _UNIT_LOCUS_PATHS)
    return unit_loci or [locus for path in _PARTIAL_LOCUS_PATHS for locus in unit_element.iterfind(path)]


def parse_loci(loci: list[Element]) -> list[FolioRange]:
    """Parse the folio ranges of elements, from `from` and `to`, or else from their text or `target`.

    Args:
        loci: The result of `find_loci`.

    Returns:
        The ranges of the elements that name leaves of the text block.
    """
    return [folio_range for locus in loci for folio_range in _parse_locus(locus)]


def _parse_locus(locus: Element) -> list[FolioRange]:
    folio_ranges = parse_folio_ranges(locus.get("from", ""), locus.get("to", ""), get_text(locus))
    if not folio_ranges:
        # Beta masaheft lists single sides as pointers: "#1r #5v".
        target_labels = [pointer.removeprefix("#") for pointer in locus.get("target", "").split()]
        target_ranges = parse_folio_ranges("", "", ",".join(target_labels))
        # Any other pointer, such as "#p12", is an arbitrary `xml:id`.
        return [folio_range for folio_range in target_ranges if folio_range.numbering is Numbering.FOLIOS]
    if locus.get("scheme", "").removeprefix("#") == "pages":
        return [folio_range._replace(numbering=Numbering.PAGES) for folio_range in folio_ranges]
    return folio_ranges
