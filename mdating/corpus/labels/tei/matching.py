"""Assign TEI records, and their parts, to the pages of a corpus.

A *record* is one `msDesc` element. A *unit* is its whole manuscript or one of its parts. A *source* is a file or a URL
with one or more pages.
"""

from pathlib import Path
from typing import NamedTuple

from mdating.corpus.calendars import DateRange
from mdating.corpus.labels.entries import (
    MISSING_FILE_REASON,
    UNLISTED_REASON,
    CorpusEntry,
    LabellingResult,
    PageSource,
    SkippedPage,
)
from mdating.corpus.labels.folios import FolioRange, Numbering, parse_folio_in_file_stem, parse_page_label
from mdating.corpus.labels.tei.images import ImageReference
from mdating.corpus.labels.tei.page_dates import find_page_origin
from mdating.corpus.labels.tei.reader import TeiCatalogue
from mdating.corpus.labels.tei.records import TeiRecord
from mdating.corpus.labels.tei.source_finder import RecordSource, SourceFinder
from mdating.corpus.pages import list_source_pages
from mdating.corpus.pages.names import escape_file_name
from mdating.corpus.pages.page import IiifPage, Page


class _Assignment(NamedTuple):
    """The first record that dated a page, and the entry that it made."""

    record: TeiRecord
    entry: CorpusEntry


def match_tei_records(
    catalogue: TeiCatalogue, root: Path, files: list[Path], *, cache_dir: Path | None
) -> LabellingResult:
    """Label the pages that TEI records describe.

    Args:
        catalogue: The result of `read_tei_records`.
        root: The directory of the corpus.
        files: The page files under `root`.
        cache_dir: The cache directory for IIIF manifests, or None for the default one.

    Returns:
        The dated pages in the order of the records. Invalid files and records, undated pages, missing files, repeated
        records, pages on whose date two records disagree, and files that no record describes are skipped.
    """
    matcher = _RecordMatcher(root, SourceFinder(root, files, catalogue.records), cache_dir=cache_dir)
    for path, error in catalogue.errors_by_path.items():
        matcher.add_invalid_file(path, error)
    for record in catalogue.records:
        matcher.add_record(record)
    return matcher.build_result(files)


class _RecordMatcher:
    """Accumulates the pages of successive records."""

    def __init__(self, root: Path, source_finder: SourceFinder, *, cache_dir: Path | None) -> None:
        self._root = root
        self._source_finder = source_finder
        self._cache_dir = cache_dir
        self._skipped_pages: list[SkippedPage] = []
        self._conflicting_pages: set[tuple[PageSource, int]] = set()
        self._matched_sources: set[PageSource] = set()
        self._assignments_by_page: dict[tuple[PageSource, int], _Assignment] = {}

    def add_invalid_file(self, path: Path, error: str) -> None:
        """Record a TEI file as skipped.

        Args:
            path: The file.
            error: Why it cannot be read.
        """
        self._skip_file(self._make_display_name(path), error)

    def add_record(self, record: TeiRecord) -> None:
        """Add an entry for each dated page of a record, and record its undated pages and missing files as skipped.

        Args:
            record: The next record.
        """
        record_name = self._make_display_name(record.path)
        record_sources = self._source_finder.find_sources(record)
        has_date = any(unit.origin.dates for unit in record.units)
        if not record_sources:
            if not has_date:
                self._skip_file(record_name, record.manuscript.origin.text)
            elif record.images:
                self._skip_missing_images(record_name, list(dict.fromkeys(record.images)))
            else:
                self._skip_file(record_name, f"no file, directory or URL found for {record.manuscript_name}")
            return

        for record_source in record_sources:
            self._matched_sources.add(record_source.source)
            if has_date:
                self._add_pages(record, record_source)
            else:
                # The source is skipped without listing its pages, which could download a manifest.
                unit = record_source.part or record.manuscript
                self._skip_file(self._make_display_name(record_source.source), f"{record_name}: {unit.origin.text}")
        self._skip_missing_images(record_name, self._source_finder.find_missing_images(record))

    def build_result(self, files: list[Path]) -> LabellingResult:
        """Build the result of all the added records.

        Args:
            files: The page files of the corpus. Those that no record describes are reported as skipped.

        Returns:
            The entries and the skipped pages.
        """
        entries = [
            assignment.entry
            for page_key, assignment in self._assignments_by_page.items()
            if page_key not in self._conflicting_pages
        ]
        unlisted_files = [
            SkippedPage(self._make_display_name(path), page=None, reason=UNLISTED_REASON)
            for path in files
            if path not in self._matched_sources
        ]
        return LabellingResult(entries, self._skipped_pages + unlisted_files)

    def _add_pages(self, record: TeiRecord, record_source: RecordSource) -> None:
        record_name = self._make_display_name(record.path)
        source = record_source.source
        pages = list_source_pages(source, self._make_display_name(source), cache_dir=self._cache_dir)
        is_only_page = len(pages) == 1
        is_whole_volume = not is_only_page and source in record.manuscript.facsimile_urls
        linked_part = None if is_whole_volume else record_source.part
        for page in pages:
            # A part that refers to a single image takes precedence over the image's folio.
            page_range = None
            if not (linked_part and is_only_page):
                page_range = _find_page_range(page, record_source.folio_labels, is_only_page=is_only_page)
            dates, date_text = find_page_origin(record, page_range, linked_part=linked_part)
            if dates is None:
                self._skip_page(page, f"{record_name}: {date_text}")
                continue

            page_key = (source, page.number)
            entry = _make_entry(page, record, dates=dates, date_text=date_text)
            first_record, first_entry = self._assignments_by_page.setdefault(page_key, _Assignment(record, entry))
            first_record_name = self._make_display_name(first_record.path)
            if first_entry.dates != dates:
                self._conflicting_pages.add(page_key)
                reason = (
                    f"{record_name} and {first_record_name} assign different dates: {dates}, and {first_entry.dates}"
                )
                self._skip_page(page, reason)
            elif first_record is not record:
                self._skip_page(page, f"{record_name} repeats {first_record_name}")

    def _skip_page(self, page: Page, reason: str) -> None:
        self._skipped_pages.append(SkippedPage(page.file, page.number, reason))

    def _skip_file(self, display_name: str, reason: str) -> None:
        self._skipped_pages.append(SkippedPage(display_name, page=None, reason=reason))

    def _skip_missing_images(self, record_name: str, images: list[ImageReference]) -> None:
        for image in images:
            self._skip_file(f"{record_name}: {image.locations[0]}", MISSING_FILE_REASON)

    def _make_display_name(self, source: PageSource) -> str:
        """Return a URL in full, a path relative to the corpus, or the name of a file outside the corpus."""
        if isinstance(source, str):
            return escape_file_name(source)
        if source.is_relative_to(self._root):
            return escape_file_name(source.relative_to(self._root).as_posix())
        return escape_file_name(source.name)


def _make_entry(page: Page, record: TeiRecord, *, dates: DateRange, date_text: str) -> CorpusEntry:
    return CorpusEntry(
        page, dates, record.manuscript_name, writer=None, fold=None, date_text=date_text, columns=record.columns
    )


def _find_page_range(page: Page, folio_labels: tuple[str, ...], *, is_only_page: bool) -> FolioRange | None:
    """Determine a page's folio from the record's labels, from its IIIF canvas, or from its file name."""
    labels = [page.canvas.label] if isinstance(page, IiifPage) else []
    if not is_only_page:
        # The name of a file with several pages is not a folio, even if it ends like one: MS_12a.pdf.
        return parse_page_label(labels[0]) if labels else None
    candidates = [*map(parse_page_label, [*folio_labels, *labels]), parse_folio_in_file_stem(Path(page.file).stem)]
    # A bare number may count scans, so any other label is preferred.
    return min(filter(None, candidates), key=lambda candidate: candidate.numbering is Numbering.UNKNOWN, default=None)
