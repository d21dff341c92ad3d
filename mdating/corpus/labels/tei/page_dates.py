"""Select the date of a page among those of a TEI record and its parts."""

from mdating.corpus.calendars import compute_gap
from mdating.corpus.labels.folios import FolioRange
from mdating.corpus.labels.tei.dates import OriginDate
from mdating.corpus.labels.tei.records import DIFFERING_PARTS_REASON, TeiRecord, TeiUnit

# A part whose date is further than this from its manuscript's is not covered by the manuscript's date.
_MAX_PART_GAP_YEARS = 25


def find_page_origin(record: TeiRecord, page_range: FolioRange | None, *, linked_part: TeiUnit | None) -> OriginDate:
    """Date one page of a manuscript.

    Args:
        record: The description of the manuscript.
        page_range: The sides that the page shows, or None if they are unknown.
        linked_part: The only part that refers to the page's file or manifest, or None.

    Returns:
        The date of the page's part, or else that of the manuscript, or the reason why neither applies.
    """
    containing_parts = [part for part in record.parts if _contains_page(part, page_range)]
    located_part = containing_parts[0] if len(containing_parts) == 1 else None
    # A part may link to the manifest of the whole volume.
    if linked_part and not (located_part and _excludes_page(linked_part, page_range)):
        return linked_part.origin
    if located_part:
        return located_part.origin

    differing_parts = [part for part in record.parts if _differs_in_date(part, record.manuscript)]
    # If every part differs, the parts are inserts such as endleaves, and no part describes the text block.
    are_inserts = len(differing_parts) == len(record.parts)
    if are_inserts or all(_excludes_page(part, page_range) for part in differing_parts):
        return record.manuscript.origin
    return OriginDate(None, DIFFERING_PARTS_REASON)


def _contains_page(part: TeiUnit, page_range: FolioRange | None) -> bool:
    """Check both ends separately, because an opening may span two items of the part."""
    if page_range is None:
        return False
    ends = [FolioRange(side, side, page_range.numbering) for side in (page_range.first, page_range.last)]
    return all(any(folio_range.contains_page(end) for folio_range in part.folio_ranges) for end in ends)


def _excludes_page(part: TeiUnit, page_range: FolioRange | None) -> bool:
    if page_range is None or not part.folio_ranges:
        return False
    return all(folio_range.excludes_page(page_range) for folio_range in part.folio_ranges)


def _differs_in_date(part: TeiUnit, manuscript: TeiUnit) -> bool:
    part_dates = part.origin.dates
    manuscript_dates = manuscript.origin.dates
    if part_dates is None or manuscript_dates is None:
        return False
    return compute_gap(part_dates, manuscript_dates) > _MAX_PART_GAP_YEARS
