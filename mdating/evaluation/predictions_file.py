"""Reading the `predictions.csv` of a run or of another program, also after a spreadsheet has saved it again."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mdating.corpus.calendars import DateRange
from mdating.corpus.tables.cells import normalize_integer
from mdating.corpus.tables.reader import read_table_candidates
from mdating.errors import MdatingError
from mdating.evaluation.run_files import PREDICTIONS_FILE_NAME
from mdating.inference.results import Dating

_REQUIRED_YEAR_COLUMNS = ("year", "not_before", "not_after")
_REQUIRED_COLUMNS = ("file", *_REQUIRED_YEAR_COLUMNS)
_INTERVAL_COLUMNS = ("earliest", "latest")

#: Another program's predictions may be fractional years.
_FRACTIONAL_YEAR_PATTERN = re.compile(r"-?[0-9]{1,6}\.[0-9]+")

#: The header must be within this many rows of the start of the table.
_HEADER_SEARCH_ROW_COUNT = 50

#: Years and page numbers must be smaller in magnitude.
_INTEGER_LIMIT = 10**6

#: Only this many digits are converted for the range check, because `int` rejects very long strings.
_MAX_CHECKED_DIGIT_COUNT = 9

#: An error message quotes this many characters of a cell.
_MAX_QUOTED_LENGTH = 40


class PageKey(NamedTuple):
    """Identifies a page across runs.

    Attributes:
        file: The name of the page's file.
        page_number: The page's number in that file, from 1.
        region: The part of the page, or an empty string for all of it.
    """

    file: str
    page_number: int
    region: str

    def __str__(self) -> str:
        name = f"{self.file}, page {self.page_number}"
        return f"{name}, region {self.region}" if self.region else name


class PredictionRow(NamedTuple):
    """One row of a predictions file.

    Attributes:
        dating: The predicted year, and the 80% interval if the row has one.
        catalogue_dates: The catalogue date.
        manuscript: The page's manuscript, or an empty string.
        data_label: The disclaimer for generated pages, or an empty string for real ones.
    """

    dating: Dating
    catalogue_dates: DateRange
    manuscript: str
    data_label: str


def get_predictions_path(run_path: Path) -> Path:
    """Get the path of a run's predictions file.

    Args:
        run_path: A run directory, or the predictions file itself.

    Returns:
        The path of the file, which may not exist.
    """
    if run_path.is_dir():
        return run_path / PREDICTIONS_FILE_NAME
    return run_path


def read_predictions(path: Path) -> dict[PageKey, PredictionRow]:
    """Read a run's predictions.

    Args:
        path: A predictions file, in any table format that a catalogue can have.

    Returns:
        The row of each page, in the file's order.

    Raises:
        MdatingError: If the file is missing or empty, lacks a column, has an invalid cell, or lists a page twice.
    """
    if not path.exists():
        raise MdatingError(f"{path} does not exist: pass the directory of a finished run, or of one job of a sweep.")
    for table in read_table_candidates(path):
        header_index = _find_header_index(table.rows)
        if header_index is None:
            continue
        if table.error:
            raise MdatingError(f"{path}, {table.error}")
        rows = _parse_rows(table.rows, header_index, path)
        return _index_by_page(rows, path)
    raise MdatingError(
        f"{path} is not a run's predictions.csv, which has at least the columns {', '.join(_REQUIRED_COLUMNS)}."
    )


def _find_header_index(rows: Sequence[Sequence[str]]) -> int | None:
    for index, row in enumerate(rows[:_HEADER_SEARCH_ROW_COUNT]):
        headers = {cell.lower() for cell in row}
        if headers.issuperset(_REQUIRED_COLUMNS):
            return index
    return None


def _parse_rows(rows: Sequence[Sequence[str]], header_index: int, path: Path) -> list[PredictionRow]:
    """Parse the rows below the header, and skip the empty ones."""
    headers = [cell.lower() for cell in rows[header_index]]
    predictions = []
    for row_index in range(header_index + 1, len(rows)):
        if any(rows[row_index]):
            cells = dict(zip(headers, rows[row_index], strict=False))
            predictions.append(_parse_row(cells, location=f"{path}, row {row_index + 1}"))
    return predictions


def _parse_row(cells: Mapping[str, str], *, location: str) -> PredictionRow:
    """Parse one row from its `cells` by column. `location` names the row in error messages."""
    columns = list(_REQUIRED_YEAR_COLUMNS)
    if any(cells.get(column) for column in _INTERVAL_COLUMNS):
        columns += _INTERVAL_COLUMNS
    if cells.get("page"):
        columns.append("page")
    integers = {column: _parse_integer(cells, column, location=location) for column in columns}
    for start_column, end_column in (("not_before", "not_after"), _INTERVAL_COLUMNS):
        if start_column in integers and integers[start_column] > integers[end_column]:
            raise MdatingError(
                f"{location}: the bounds are reversed: {start_column} is {integers[start_column]}, "
                f"and {end_column} is {integers[end_column]}."
            )
    dating = Dating(
        file=cells.get("file", ""),
        page=integers.get("page", 1),
        status="ok",
        year=integers["year"],
        earliest=integers.get("earliest"),
        latest=integers.get("latest"),
        region=cells.get("region", ""),
    )
    catalogue_dates = DateRange(integers["not_before"], integers["not_after"])
    return PredictionRow(dating, catalogue_dates, cells.get("manuscript", ""), cells.get("data", ""))


def _parse_integer(cells: Mapping[str, str], column: str, *, location: str) -> int:
    """Parse a non-zero integer, which may have a Unicode minus sign. A fractional prediction is rounded."""
    text = cells.get(column, "").replace("−", "-")
    if column in ("year", *_INTERVAL_COLUMNS) and _FRACTIONAL_YEAR_PATTERN.fullmatch(text):
        text = str(math.floor(float(text) + 0.5))
    digits = normalize_integer(text.removeprefix("-"))
    is_valid = digits.isdecimal() and 0 < int(digits[:_MAX_CHECKED_DIGIT_COUNT]) < _INTEGER_LIMIT
    if not is_valid:
        raise MdatingError(f'{location}: {column} must be a non-zero integer, got "{text[:_MAX_QUOTED_LENGTH]}".')
    if text.startswith("-"):
        return -int(digits)
    return int(digits)


def _index_by_page(rows: Sequence[PredictionRow], path: Path) -> dict[PageKey, PredictionRow]:
    if not rows:
        raise MdatingError(f"{path} has no rows.")
    page_keys = [PageKey(row.dating.file, row.dating.page or 1, row.dating.region or "") for row in rows]
    row_counts = Counter(page_keys)
    most_common_key, row_count = row_counts.most_common(1)[0]
    if row_count > 1:
        raise MdatingError(f"{path} has {row_count} rows for {most_common_key}.")
    return dict(zip(page_keys, rows, strict=True))
