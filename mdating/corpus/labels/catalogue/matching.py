"""Assign the rows of a catalogue to the pages of a corpus.

A *source* is a file or a URL with one or more pages. A row names one source, or a directory of sources.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mdating.corpus.calendars import DateRange
from mdating.corpus.labels.catalogue.file_index import FileIndex
from mdating.corpus.labels.catalogue.reader import Catalogue
from mdating.corpus.labels.catalogue.rows import CatalogueRow, InvalidRowError, RowFailure, parse_rows
from mdating.corpus.labels.entries import (
    MISSING_FILE_REASON,
    UNDATED_REASON,
    UNLISTED_REASON,
    CorpusEntry,
    LabellingResult,
    PageSource,
    SkippedPage,
)
from mdating.corpus.pages import list_source_pages
from mdating.corpus.pages.iiif.manifests import is_image_url
from mdating.corpus.pages.names import escape_file_name
from mdating.corpus.pages.page import ImagePage, Page, UnreadablePage
from mdating.corpus.pages.regions.region import Region
from mdating.errors import MdatingError

_PAGE_NUMBER = re.compile(r"\d{1,6}")
# "3", "3-8"
_PAGE_RANGE = re.compile(r"(?P<first>\d{1,6}) (?: [ ]?[-–][ ]? (?P<last>\d{1,6}) )?", re.VERBOSE)


class _SourcePage(NamedTuple):
    """A page, and the canonical form of its source."""

    source: PageSource
    page: Page


def match_catalogue(catalogue: Catalogue, root: Path, files: list[Path], *, cache_dir: Path | None) -> LabellingResult:
    """Label the pages that the rows of a catalogue name.

    Args:
        catalogue: The result of `read_catalogue`.
        root: The directory to which its paths are relative.
        files: The page files under `root`.
        cache_dir: The cache directory for IIIF manifests, or None for the default one.

    Returns:
        The dated pages in the order of the rows. Undated rows, missing files, repeated rows, and pages that no
        row names are skipped.

    Raises:
        MdatingError: If two columns are duplicates, or if the reign table or any row is invalid. The message lists
            every invalid row with its number.
    """
    rows, failures = parse_rows(catalogue)
    matcher = _RowMatcher(root, files, cache_dir=cache_dir)
    for row in rows:
        try:
            matcher.add_row(row)
        except InvalidRowError as error:
            failures.append(RowFailure(row.number, str(error)))
    if failures:
        raise MdatingError(_format_failures(catalogue.path, failures))
    return matcher.build_result()


class _RowMatcher:
    """Accumulates the pages of successive rows. Each file is looked up and listed only once."""

    def __init__(self, root: Path, files: list[Path], *, cache_dir: Path | None) -> None:
        self._root = root
        self._files = files
        self._file_index = FileIndex(root, files)
        self._cache_dir = cache_dir
        self._entries: list[CorpusEntry] = []
        self._skipped_pages: list[SkippedPage] = []
        self._sources_by_cell: dict[str, dict[PageSource, str]] = {}
        self._pages_by_cell: dict[str, list[_SourcePage]] = {}
        # The next three are keyed by canonical source. A source that only undated rows name has no pages.
        self._pages_by_source: dict[PageSource, list[Page]] = {}
        self._first_row_by_region: dict[tuple[PageSource, int, Region | None], CatalogueRow] = {}
        self._first_row_by_page: dict[tuple[PageSource, int], CatalogueRow] = {}

    def add_row(self, row: CatalogueRow) -> None:
        """Add an entry for each page that a row selects, or record why the row or the page is skipped.

        Args:
            row: A valid row from `parse_rows`.

        Raises:
            InvalidRowError: If the row's path is ambiguous, its page range is invalid, or an earlier row assigns a
                different date, orientation or split to one of its pages.
        """
        sources = self._find_sources(row.file)
        if row.dates is None:
            self._skip_row(row, UNDATED_REASON)
            return
        if not sources:
            self._skip_row(row, MISSING_FILE_REASON)
            return

        is_directory = self._file_index.is_directory(row.file)
        source_pages = self._list_pages(row.file)
        page_indices = _select_page_indices(source_pages, row.page, is_directory=is_directory)
        is_whole_volume = len(source_pages) > 1 and not row.page
        manuscript = row.manuscript
        if not manuscript and (is_directory or is_whole_volume):
            manuscript = self._file_index.derive_manuscript_name(row.file)

        for page_index in page_indices:
            source, page = source_pages[page_index]
            self._check_split(row, source, page)
            first_row = self._first_row_by_region.setdefault((source, page.number, row.region), row)
            if first_row is row:
                self._entries.append(_make_entry(page, row, dates=row.dates, manuscript=manuscript))
                continue
            if not isinstance(page, UnreadablePage):
                _check_repeated_row(row, first_row, file_name=page.file)

            reason = f"row {row.number} repeats row {first_row.number}"
            repeats_whole_row = first_row.file == row.file and first_row.page == row.page
            if repeats_whole_row and len(page_indices) > 1:
                self._skipped_pages.append(SkippedPage(row.file, page=None, reason=reason))
                return
            self._skipped_pages.append(SkippedPage(page.file, page.number, reason))

    def build_result(self) -> LabellingResult:
        """Return the entries, and the skipped pages including those that no row names."""
        skipped_pages = [*self._skipped_pages, *self._find_unlisted_pages(), *self._find_unlisted_files()]
        return LabellingResult(self._entries, skipped_pages)

    def _check_split(self, row: CatalogueRow, source: PageSource, page: Page) -> None:
        first_row = self._first_row_by_page.setdefault((source, page.number), row)
        if first_row.split != row.split:
            raise InvalidRowError(
                f'The page "{page.file}" is in the split "{row.split}", but in "{first_row.split}" in row '
                f"{first_row.number}. Assign all its rows to one split."
            )

    def _skip_row(self, row: CatalogueRow, reason: str) -> None:
        page_number = int(row.page) if _PAGE_NUMBER.fullmatch(row.page) else None
        self._skipped_pages.append(SkippedPage(row.file, page_number, reason))

    def _find_sources(self, file_cell: str) -> dict[PageSource, str]:
        if file_cell not in self._sources_by_cell:
            sources = self._file_index.find_sources(file_cell)
            self._sources_by_cell[file_cell] = sources
            for source in sources:
                self._pages_by_source.setdefault(_canonicalize_source(source), [])
        return self._sources_by_cell[file_cell]

    def _list_pages(self, file_cell: str) -> list[_SourcePage]:
        """List the pages of a file, or of all the files in a directory."""
        if file_cell in self._pages_by_cell:
            return self._pages_by_cell[file_cell]

        source_pages: list[_SourcePage] = []
        for source, display_name in self._find_sources(file_cell).items():
            canonical_source = _canonicalize_source(source)
            if not self._pages_by_source[canonical_source]:
                pages = list_source_pages(source, display_name, cache_dir=self._cache_dir)
                self._pages_by_source[canonical_source] = pages
            source_pages.extend(_SourcePage(canonical_source, page) for page in self._pages_by_source[canonical_source])
        self._pages_by_cell[file_cell] = source_pages
        return source_pages

    def _find_unlisted_pages(self) -> Iterator[SkippedPage]:
        """Find the pages that no row selects, in the files that some row names."""
        reported_pages = {(skipped_page.file, skipped_page.page) for skipped_page in self._skipped_pages}
        for source, pages in self._pages_by_source.items():
            for page in pages:
                has_row = (source, page.number) in self._first_row_by_page
                if not has_row and (page.file, page.number) not in reported_pages:
                    yield SkippedPage(page.file, page.number, UNLISTED_REASON)

    def _find_unlisted_files(self) -> Iterator[SkippedPage]:
        for path in self._files:
            if _canonicalize_source(path) not in self._pages_by_source:
                display_name = escape_file_name(path.relative_to(self._root).as_posix())
                yield SkippedPage(display_name, page=None, reason=UNLISTED_REASON)


def _make_entry(page: Page, row: CatalogueRow, *, dates: DateRange, manuscript: str | None) -> CorpusEntry:
    return CorpusEntry(
        replace(page, region=row.region, orientation=row.orientation),
        dates,
        manuscript,
        writer=row.writer,
        fold=row.fold,
        date_text=row.date_text,
        columns=row.columns,
        split=row.split,
    )


def _check_repeated_row(row: CatalogueRow, first_row: CatalogueRow, *, file_name: str) -> None:
    """Raise `InvalidRowError` if two rows for the same region of a page contradict each other."""
    if row.dates != first_row.dates:
        raise InvalidRowError(
            f'"{file_name}" has the date {row.dates}, but {first_row.dates} in row {first_row.number}.'
        )
    if row.orientation != first_row.orientation:
        raise InvalidRowError(f'"{file_name}" has a different orientation in row {first_row.number}.')


def _select_page_indices(source_pages: list[_SourcePage], page_cell: str, *, is_directory: bool) -> range:
    """Convert a page cell to indices into `source_pages`.

    A page cell may also contain a folio number, which is not an index. The cell is therefore ignored for a single
    image, and for a directory unless it is numeric.
    """
    page_count = len(source_pages)
    match = _PAGE_RANGE.fullmatch(page_cell)
    is_cell_ignored = _is_single_image(source_pages) or (is_directory and not match)
    if not page_cell or is_cell_ignored:
        return range(page_count)
    if match:
        first_number = int(match["first"])
        last_number = int(match["last"] or first_number)
        if 1 <= first_number <= last_number <= page_count:
            return range(first_number - 1, last_number)
    raise InvalidRowError(f'The page must be a number or a range from 1 to {page_count}, got "{page_cell}".')


def _is_single_image(source_pages: list[_SourcePage]) -> bool:
    if len(source_pages) != 1:
        return False
    source, page = source_pages[0]
    return isinstance(page, ImagePage | UnreadablePage) or is_image_url(str(source))


def _canonicalize_source(source: PageSource) -> PageSource:
    """Resolve the parent directory, so that equivalent paths compare equal. A symlink to a file is not resolved."""
    if isinstance(source, Path):
        return source.parent.resolve() / source.name
    return source


def _format_failures(catalogue_path: Path, failures: list[RowFailure]) -> str:
    noun = "invalid row" if len(failures) == 1 else "invalid rows"
    lines = [f"{catalogue_path} has {len(failures)} {noun}:"]
    lines.extend(f"  row {row_number}: {message}" for row_number, message in sorted(failures))
    return "\n".join(lines)
