"""Find the header and the data rows of a catalogue in a table file."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from mdating.corpus.dates.eras import normalize_name
from mdating.corpus.dates.parser import parse_date
from mdating.corpus.labels.catalogue.columns import DATE_ROLES, Column, parse_header
from mdating.corpus.labels.catalogue.row_geometry import is_region_column
from mdating.corpus.labels.entries import SPLIT_NAMES
from mdating.corpus.tables.cells import Rows
from mdating.corpus.tables.reader import read_table_candidates
from mdating.errors import DateError, MdatingError
from mdating.io.redaction import redact_urls

_HEADER_SEARCH_ROW_COUNT = 50
_PREDICTION_COLUMNS = frozenset({"file", "year", "earliest", "latest", "status"})
# The normalized headers that denote a bound even without a column for the other bound.
_EXPLICIT_BOUND_HEADER = re.compile("not ?before|not ?after|earliest|latest|quem|t[ap]q|bound|date|year")
# How much of a rejected header the error message quotes.
_MAX_QUOTED_CELL_COUNT = 12
_MAX_QUOTED_CELL_LENGTH = 30


class UnrelatedTableError(MdatingError):
    """A table has no date column, so it is probably not meant as a catalogue."""


@dataclass(frozen=True)
class Catalogue:
    """A table with a file column and date columns, whose cells have not been parsed.

    Attributes:
        path: The path of the file.
        header: The cells of the header row.
        columns: The columns of each role, such as "file" or "date", in order of preference.
        rows: The cells of each data row, by its row number in the file, from 1.
    """

    path: Path
    header: list[str]
    columns: dict[str, list[Column]]
    rows: dict[int, list[str]]

    @property
    def is_prediction_output(self) -> bool:
        """Whether the table has the columns of mdating's own predictions."""
        return _PREDICTION_COLUMNS.issubset(self.header)

    def get_cell(self, cells: list[str], role: str) -> str:
        """Return a row's cell in the preferred column of a role.

        Args:
            cells: The cells of the row.
            role: The role, such as "manuscript".

        Returns:
            The text of the cell, or the empty string if no column has that role.
        """
        if role not in self.columns:
            return ""
        return self.columns[role][0].get_cell(cells)

    def get_cells_by_header(self, cells: list[str]) -> dict[str, str]:
        """Return the non-empty cells of a row, with credentials in URLs redacted.

        Args:
            cells: The cells of the row.

        Returns:
            The cells by header in lower case. If several have the same header, the leftmost is used.
        """
        headers_and_cells = list(zip(self.header, cells, strict=False))
        cells_by_header = {}
        for header, cell in reversed(headers_and_cells):
            if header and cell:
                cells_by_header[header.lower()] = redact_urls(cell)
        return cells_by_header


def read_catalogue(path: Path) -> Catalogue:
    """Read a catalogue. Its header may be below a title, and in any visible sheet of a workbook.

    Args:
        path: A CSV, TSV, XLSX, XLS or ODS file.

    Returns:
        The table under the first header that has a file column, and a date column or both bounds.

    Raises:
        MdatingError: If the file cannot be read, has an unterminated quotation mark, or has no such header in the
            first 50 rows of any sheet. It is an `UnrelatedTableError` if the table has no date column.
    """
    closest_header: list[str] = []
    has_date_column = False
    for candidate in read_table_candidates(path):
        for row_index, row in enumerate(candidate.rows[:_HEADER_SEARCH_ROW_COUNT]):
            columns = parse_header(row)
            if not _has_required_columns(columns):
                closest_header = max(closest_header, row, key=_score_header)
                continue
            if candidate.error:
                raise MdatingError(f"{path}, {candidate.error}")
            data_rows = _select_data_rows(candidate.rows, header_index=row_index)
            return Catalogue(path, row, _resolve_roles(columns, data_rows.values()), data_rows)
        has_date_column = has_date_column or _may_contain_dates(candidate.rows[:_HEADER_SEARCH_ROW_COUNT])

    error_type = MdatingError if has_date_column else UnrelatedTableError
    raise error_type(
        f"{path} must have a header with a 'file' column, and a 'date' column or 'not_before' and 'not_after'. "
        f"Found {_quote_header(closest_header)}."
    )


def _has_required_columns(columns: dict[str, list[Column]]) -> bool:
    has_both_bounds = "not_before" in columns and "not_after" in columns
    return "file" in columns and ("date" in columns or has_both_bounds)


def _may_contain_dates(rows: Rows) -> bool:
    """Check whether any column has the header of a date, or has a date in at least half of the rows."""
    if any(role in DATE_ROLES for row in rows for role in parse_header(row)):
        return True
    date_counts = (sum(map(_is_date, cells)) for cells in zip_longest(*rows, fillvalue=""))
    return any(2 * date_count >= len(rows) for date_count in date_counts)


def _is_date(cell: str) -> bool:
    try:
        parse_date(cell)
    except DateError:
        return False
    return True


def _resolve_roles(columns: dict[str, list[Column]], rows: Collection[list[str]]) -> dict[str, list[Column]]:
    """Correct the roles that a header alone does not determine, by the other columns and by the cells."""
    resolved_columns = dict(columns)
    resolved_columns["region"] = [column for column in columns.get("region", []) if is_region_column(column, rows)]
    for role, other_role in (("not_before", "not_after"), ("not_after", "not_before")):
        if role in columns and other_role not in columns:
            # Alone, a column such as "from" or "end" may name a letter's sender or a folio.
            resolved_columns[role] = [
                column for column in columns[role] if _EXPLICIT_BOUND_HEADER.search(normalize_name(column.header))
            ]
    if "fold" in columns and "split" not in columns:
        # As cross-validation folds, "train" and "test" would each be trained on in turn.
        fold_names = {columns["fold"][0].get_cell(cells).lower() for cells in rows}
        if fold_names.issuperset(SPLIT_NAMES):
            resolved_columns["split"] = resolved_columns.pop("fold")
    return {role: role_columns for role, role_columns in resolved_columns.items() if role_columns}


def _score_header(row: list[str]) -> tuple[int, int]:
    """Return a sort key for header candidates: the number of recognized roles, then of non-empty cells."""
    return len(parse_header(row)), sum(bool(cell) for cell in row)


def _quote_header(header: list[str]) -> str:
    cells = [redact_urls(cell) for cell in header[:_MAX_QUOTED_CELL_COUNT] if cell]
    return ", ".join(repr(cell[:_MAX_QUOTED_CELL_LENGTH]) for cell in cells) or "no header"


def _select_data_rows(rows: Rows, *, header_index: int) -> dict[int, list[str]]:
    """Number the rows below the header, and drop empty rows and repetitions of the header."""
    header = rows[header_index]
    data_rows = {}
    for row_index in range(header_index + 1, len(rows)):
        row = rows[row_index]
        if any(row) and row != header:
            data_rows[row_index + 1] = row
    return data_rows
