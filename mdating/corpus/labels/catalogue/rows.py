"""Parse and validate the rows of a catalogue, without accessing the files that they name."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from mdating.corpus.calendars import DateRange
from mdating.corpus.dates.reigns import REIGNS_FILE_NAME, ReignTable, load_english_reign_table, load_reign_table
from mdating.corpus.dates.text import collapse_whitespace
from mdating.corpus.labels.catalogue.reader import Catalogue
from mdating.corpus.labels.catalogue.row_dates import RowDateParser
from mdating.corpus.labels.catalogue.row_geometry import parse_orientation_cells, parse_region_cells
from mdating.corpus.labels.entries import SPLIT_NAMES, SplitName
from mdating.corpus.orientation import Orientation
from mdating.corpus.pages.regions.region import Region
from mdating.corpus.tables.cells import describe_cell_error, normalize_integer
from mdating.errors import MdatingError

# The roles whose cells are names that group the pages.
_NAME_ROLES = ("manuscript", "writer", "fold")
# The file cell of a spreadsheet's summary row.
_TOTAL_LABEL = re.compile(r"(?:grand )?(?:total|sum):?", re.IGNORECASE)
_UNICODE_DASH = re.compile("[\N{HYPHEN}-\N{HORIZONTAL BAR}]")
# A name, in lower case, that marks the manuscript, writer or fold as unknown.
_UNKNOWN_NAME = re.compile(
    r"""
      [-?]* | n/?a | \#n/a | nan | null | none
    | unknown | unidentified | anon | anonymous | anonyme | inconnu | unbekannt
    """,
    re.VERBOSE,
)


class InvalidRowError(MdatingError):
    """One row of a catalogue is invalid. The errors of all rows are collected and reported together."""


class RowFailure(NamedTuple):
    """The error of one row.

    Attributes:
        row_number: The number of the row in the file, from 1.
        message: The error message, without the row number.
    """

    row_number: int
    message: str


@dataclass(frozen=True, kw_only=True)
class CatalogueRow:
    """A valid row of a catalogue.

    Attributes:
        number: The number of the row in the file, from 1.
        file: The original text of the path or URL.
        page: The page number or range, or the empty string for all pages.
        region: The part of each page that the row describes, or None for the whole page.
        orientation: The orientation of each page in its scan, or None if it is to be detected.
        dates: The date, or None if the row has none.
        date_text: The original text of the date.
        manuscript: The canonical name of the manuscript, or None.
        writer: The canonical name of the writer, or None.
        fold: The canonical name of the cross-validation fold, or None.
        split: The set to which the pages belong, or None.
        columns: The non-empty cells, by header in lower case.
    """

    number: int
    file: str
    page: str
    region: Region | None
    orientation: Orientation | None
    dates: DateRange | None
    date_text: str
    manuscript: str | None
    writer: str | None
    fold: str | None
    split: SplitName | None
    columns: dict[str, str]


class ParsedRows(NamedTuple):
    """The result of `parse_rows`.

    Attributes:
        rows: The valid rows that name a file.
        failures: The error of each invalid row.
    """

    rows: list[CatalogueRow]
    failures: list[RowFailure]


def parse_rows(catalogue: Catalogue) -> ParsedRows:
    """Parse every row of a catalogue.

    If the catalogue's directory contains reigns.csv, that table is used for regnal years.

    Args:
        catalogue: The result of `read_catalogue`.

    Returns:
        The valid rows, and the errors of the others. Totals, and rows with neither file nor date, are ignored.

    Raises:
        MdatingError: If two columns have the same role and precedence, or if the reign table is invalid.
    """
    _reject_duplicate_columns(catalogue)
    parser = _RowParser(catalogue)
    rows = []
    failures = []
    for row_number, cells in catalogue.rows.items():
        try:
            row = parser.parse_row(row_number, cells)
        except MdatingError as error:
            failures.append(RowFailure(row_number, str(error)))
            continue
        if row:
            rows.append(row)
    return ParsedRows(rows, failures)


class _RowParser:
    """Parses single rows, with the units and canonical names that it infers from the whole catalogue."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        rows = catalogue.rows.values()
        self._date_parser = RowDateParser(catalogue.columns, rows, _load_reigns(catalogue))
        self._canonical_names = {}
        for role in _NAME_ROLES:
            self._canonical_names[role] = _canonicalize_names(catalogue.get_cell(cells, role) for cells in rows)
        self._has_folds = any(self._canonical_names["fold"].values())
        self._has_split = any(catalogue.get_cell(cells, "split") for cells in rows)

    def parse_row(self, row_number: int, cells: list[str]) -> CatalogueRow | None:
        """Parse and validate one row.

        Args:
            row_number: The number of the row in the file, from 1.
            cells: The texts of the row's cells.

        Returns:
            The parsed row, or None for a total, or for a row with neither file nor date.

        Raises:
            MdatingError: If the row has extra cells or an invalid cell, or has a date and lacks a file, a required
                fold or a required split.
        """
        file = self._catalogue.get_cell(cells, "file")
        if _TOTAL_LABEL.fullmatch(file):
            return None
        column_count = len(self._catalogue.header)
        if any(cells[column_count:]):
            raise InvalidRowError(
                f"The row has {len(cells)} cells, but the header has {column_count}. "
                "Put quotation marks around any text that contains the delimiter."
            )

        dates, date_text = self._date_parser.parse_row_date(cells)
        has_file = re.search(r"\w", file) is not None  # A separator such as "---" is not a file.
        fold = self._get_canonical_name(cells, "fold")
        if dates:
            self._reject_cell_errors(cells)
            if not has_file:
                raise InvalidRowError(f'The row has the date "{date_text}", but no file.')
            if self._has_folds and fold is None:
                raise InvalidRowError("The fold is missing. If any row has a fold, every dated row must have one.")
        if not has_file:
            return None

        if fold:
            fold = normalize_integer(fold)
        get_value = partial(self._get_value, cells)
        return CatalogueRow(
            number=row_number,
            file=file,
            page=normalize_integer(self._catalogue.get_cell(cells, "page")),
            region=parse_region_cells(get_value("region"), get_value("image_size")),
            orientation=parse_orientation_cells(get_value("rotation"), get_value("mirrored")),
            dates=dates,
            date_text=date_text,
            manuscript=self._get_canonical_name(cells, "manuscript"),
            writer=self._get_canonical_name(cells, "writer"),
            fold=fold,
            split=_parse_split(self._catalogue.get_cell(cells, "split")) if dates and self._has_split else None,
            columns=self._catalogue.get_cells_by_header(cells),
        )

    def _get_value(self, cells: list[str], role: str) -> str:
        """Return a cell, or the empty string for a missing-value marker such as the "NA" that R writes."""
        cell = self._catalogue.get_cell(cells, role)
        return "" if _UNKNOWN_NAME.fullmatch(cell.lower()) else cell

    def _get_canonical_name(self, cells: list[str], role: str) -> str | None:
        return self._canonical_names[role][self._catalogue.get_cell(cells, role)]

    def _reject_cell_errors(self, cells: list[str]) -> None:
        for role in ("file", "page", *_NAME_ROLES):
            cell = self._catalogue.get_cell(cells, role)
            if cell.startswith("="):  # Unlike a date, a name may start with "=" without being a formula.
                continue
            cell_error = describe_cell_error(cell)
            if cell_error:
                header = self._catalogue.columns[role][0].header
                raise InvalidRowError(f'The column "{header}" {cell_error}.')


def _parse_split(cell: str) -> SplitName:
    for split_name in SPLIT_NAMES:
        if cell.lower() == split_name:
            return split_name
    raise InvalidRowError(f'The split must be "train" or "test" in every dated row, got "{cell}".')


def _reject_duplicate_columns(catalogue: Catalogue) -> None:
    """Raise `MdatingError` if nothing distinguishes the two preferred columns of a role."""
    for columns in catalogue.columns.values():
        if len(columns) < 2:
            continue
        first, second = columns[:2]
        if (first.rank, first.unit, first.era) == (second.rank, second.unit, second.era):
            raise MdatingError(f"{catalogue.path} has two columns named {first.header!r}. Rename one.")


def _load_reigns(catalogue: Catalogue) -> ReignTable:
    reigns_path = catalogue.path.with_name(REIGNS_FILE_NAME)
    if reigns_path.is_file():
        return load_reign_table(reigns_path)
    return load_english_reign_table()


def _canonicalize_names(cells: Iterable[str]) -> dict[str, str | None]:
    """Map each cell to the first spelling of its name, so that one manuscript is not counted as two."""
    first_name_by_key: dict[str, str] = {}
    canonical_names: dict[str, str | None] = {}
    for cell in cells:
        name = collapse_whitespace(unicodedata.normalize("NFC", cell))
        key = _normalize_name(name)
        if _UNKNOWN_NAME.fullmatch(key):
            canonical_names[cell] = None
        else:
            canonical_names[cell] = first_name_by_key.setdefault(key, name)
    return canonical_names


def _normalize_name(name: str) -> str:
    """Return a comparison key that ignores case, typographic dashes and apostrophes, and final full stops."""
    key = unicodedata.normalize("NFKC", name).casefold()
    key = _UNICODE_DASH.sub("-", key)
    return key.replace("’", "'").rstrip(".")
