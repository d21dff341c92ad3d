"""Parse TEI manuscript descriptions into their names, dates, parts and images, without accessing any image.

A *unit* is a whole manuscript (`msDesc`) or one of its parts (`msPart`, `msFrag`). A `locus` specifies a folio range.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree.ElementTree import Element

from mdating.corpus.calendars import intersect_ranges, merge_ranges
from mdating.corpus.labels.entries import UNDATED_REASON
from mdating.corpus.labels.folios import FolioRange
from mdating.corpus.labels.tei.date_elements import find_date_elements
from mdating.corpus.labels.tei.dates import OriginDate, parse_origin_date
from mdating.corpus.labels.tei.elements import XML_ID, get_text
from mdating.corpus.labels.tei.images import (
    DocumentImages,
    ImageReference,
    find_document_facsimile_url,
    find_facsimile_urls,
    parse_e_codices_code,
)
from mdating.corpus.labels.tei.loci import find_loci, parse_loci
from mdating.corpus.labels.tei.metadata import extract_columns
from mdating.errors import DateError

DIFFERING_PARTS_REASON = "the manuscript's parts differ in date, and the part that contains this page is unknown"

_PART_TAGS = ("msPart", "msFrag")
# Parts that span at most this many years may share one date.
_MAX_SHARED_DATE_YEARS = 100

_MANUSCRIPT_NAME_PATHS = ("msIdentifier/idno",)
# A part is usually identified in an `altIdentifier`.
_PART_NAME_PATHS = (*_MANUSCRIPT_NAME_PATHS, "msIdentifier/*/idno", "altIdentifier/idno")


@dataclass(frozen=True, kw_only=True)
class TeiUnit:
    """A whole manuscript, or one of its parts.

    Attributes:
        names: Its identifiers, which are matched against the names of files and directories.
        origin: Its date, or the reason why it has none.
        images: The page images that it references.
        facsimile_urls: The URLs of the manifests or images that it links to.
        folio_ranges: The folios that it occupies.
    """

    names: list[str]
    origin: OriginDate
    images: list[ImageReference]
    facsimile_urls: list[str]
    folio_ranges: list[FolioRange]


@dataclass(frozen=True, kw_only=True)
class TeiRecord:
    """One `msDesc` element.

    Attributes:
        path: The TEI file.
        xml_id: The `xml:id` of the element, or the empty string. It is unique only in its file.
        manuscript_name: The holder and the shelfmark, or else the `xml:id` or the stem of the file.
        columns: The descriptive columns, such as "shelfmark" and "language".
        manuscript: The whole manuscript. Its date applies to the pages whose part is not known.
        parts: The innermost `msPart` and `msFrag` elements.
    """

    path: Path
    xml_id: str
    manuscript_name: str
    columns: dict[str, str]
    manuscript: TeiUnit
    parts: list[TeiUnit]

    @property
    def units(self) -> list[TeiUnit]:
        """The whole manuscript, followed by its parts."""
        return [self.manuscript, *self.parts]

    @property
    def images(self) -> list[ImageReference]:
        """The images that the manuscript and its parts reference."""
        return [image for unit in self.units for image in unit.images]


def parse_records(path: Path, root: Element) -> Iterator[TeiRecord]:
    """Parse every manuscript description in a file.

    Args:
        path: The path of the file.
        root: Its root element, without namespaces: `TEI`, `teiCorpus` or `msDesc`.

    Yields:
        One record for each `msDesc`. If a date is invalid, its unit has the cause instead.

    Raises:
        ValueError: If a URL is invalid.
    """
    documents = list(root.iter("TEI")) or [root]
    for document in documents:
        descriptions = list(document.iter("msDesc"))
        document_images = DocumentImages(document)
        for description in descriptions:
            manuscript = _parse_unit(description, document_images, parent=None)
            parts = _parse_parts(description, document_images, parent=manuscript)
            if parts and _needs_date_from_parts(manuscript, parts):
                manuscript = replace(manuscript, origin=_derive_origin_from_parts(parts))
            if len(descriptions) == 1:
                manuscript = replace(manuscript, images=document_images.find_page_images() + manuscript.images)
                manuscript = _add_document_references(manuscript, document, path)

            columns = extract_columns(description, manuscript.facsimile_urls)
            xml_id = description.get(XML_ID, "")
            name = _format_manuscript_name(columns) or xml_id or path.stem
            yield TeiRecord(
                path=path, xml_id=xml_id, manuscript_name=name, columns=columns, manuscript=manuscript, parts=parts
            )


def _format_manuscript_name(columns: dict[str, str]) -> str | None:
    if "shelfmark" in columns and "holder" in columns:
        return f"{columns['holder']}, {columns['shelfmark']}"
    return columns.get("shelfmark")


def _parse_parts(element: Element, document_images: DocumentImages, *, parent: TeiUnit) -> list[TeiUnit]:
    """Parse the innermost parts of `element`."""
    parts = []
    for child in element:
        if child.tag in _PART_TAGS:
            part = _parse_unit(child, document_images, parent=parent)
            nested_parts = _parse_parts(child, document_images, parent=part)
            parts.extend(nested_parts or [part])
    return parts


def _parse_unit(element: Element, document_images: DocumentImages, *, parent: TeiUnit | None) -> TeiUnit:
    """Parse a manuscript, or a part of `parent`. A part that states no date inherits that of its parent."""
    if parent:
        default_origin = parent.origin
        name_paths: tuple[str, ...] = _PART_NAME_PATHS
    else:
        default_origin = OriginDate(None, UNDATED_REASON)
        name_paths = _MANUSCRIPT_NAME_PATHS

    names = [element.get(XML_ID, "")]
    for name_path in name_paths:
        names.extend(get_text(identifier) for identifier in element.iterfind(name_path))
    loci = find_loci(element)
    return TeiUnit(
        names=names,
        origin=_find_origin(element) or default_origin,
        images=_find_unit_images(element, loci, document_images),
        facsimile_urls=find_facsimile_urls(element),
        folio_ranges=parse_loci(loci),
    )


def _find_origin(unit_element: Element) -> OriginDate | None:
    """Parse the dates at the first location that states any, or return None if none does."""
    for date_elements in find_date_elements(unit_element):
        try:
            origin = parse_origin_date(date_elements)
        except DateError as error:
            return OriginDate(None, str(error))
        if origin:
            return origin
    return None


def _find_unit_images(
    unit_element: Element, loci: list[Element], document_images: DocumentImages
) -> list[ImageReference]:
    images: list[ImageReference] = []
    for element in [unit_element, *unit_element.iterfind("msContents//msItem"), *loci]:
        images.extend(document_images.resolve_facs_attribute(element))
    for surrogates in unit_element.iterfind("additional/surrogates"):
        images.extend(document_images.find_images(surrogates))
    return images


def _needs_date_from_parts(manuscript: TeiUnit, parts: list[TeiUnit]) -> bool:
    """Check whether a manuscript has no date, or one that only summarizes its parts, as a composite's heading does."""
    dates = manuscript.origin.dates
    if dates is None:
        return True
    if len(parts) < 2 or dates.not_after - dates.not_before <= _MAX_SHARED_DATE_YEARS:
        return False
    # A long range is a summary if every part has a different range that overlaps it.
    for part in parts:
        part_dates = part.origin.dates
        if part_dates is None or part_dates == dates or not intersect_ranges(dates, part_dates):
            return False
    return True


def _derive_origin_from_parts(parts: list[TeiUnit]) -> OriginDate:
    """Date the whole manuscript by the span of its parts, if they are all dated and approximately contemporary."""
    part_ranges = [part.origin.dates for part in parts if part.origin.dates]
    if not part_ranges:
        return parts[0].origin

    dates = merge_ranges(part_ranges)
    are_contemporary = dates in part_ranges or dates.not_after - dates.not_before <= _MAX_SHARED_DATE_YEARS
    if len(part_ranges) < len(parts) or not are_contemporary:
        return OriginDate(None, DIFFERING_PARTS_REASON)
    distinct_texts = dict.fromkeys(part.origin.text for part in parts)
    return OriginDate(dates, "; ".join(distinct_texts))


def _add_document_references(manuscript: TeiUnit, document: Element, path: Path) -> TeiUnit:
    """Add the names and the facsimile that a document with one manuscript lists outside its description."""
    facsimile_urls = manuscript.facsimile_urls
    if not facsimile_urls:
        document_url = find_document_facsimile_url(document)
        facsimile_urls = [document_url] if document_url else []

    names = [path.stem, *manuscript.names]
    for url in facsimile_urls:
        e_codices_code = parse_e_codices_code(url)
        if e_codices_code:
            names.append(e_codices_code)
    return replace(manuscript, names=names, facsimile_urls=facsimile_urls)
