"""Read a delimited text file or a spreadsheet whose delimiter or sheet is not known in advance."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mdating.corpus.tables.cells import Rows
from mdating.errors import MdatingError

MAX_TABLE_BYTES = 100_000_000
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx", ".xlsm", ".xls", ".ods")

_DELIMITERS = (",", ";", "\t", "|")
_ZIP_SIGNATURE = b"PK\x03\x04"  # XLSX and ODS.
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"  # XLS.
# Appended as a last line. It is parsed as a separate row unless a quotation mark is still open.
_SENTINEL = "end of the table"


class TableCandidate(NamedTuple):
    """One possible interpretation of a file as a table.

    Attributes:
        rows: The cell texts, stripped of surrounding whitespace.
        error: Why the rows are incomplete, as "row N: cause", or None if they are complete.
    """

    rows: Rows
    error: str | None


def read_table_candidates(path: Path) -> Iterator[TableCandidate]:
    """Parse a file with each candidate sheet or delimiter. The caller selects one by its header.

    Args:
        path: A UTF-8 text file, or an XLSX, XLS or ODS workbook. The format is detected from the content.

    Yields:
        For a workbook, each visible sheet. For text, the rows under each delimiter: comma, semicolon, tab and `|`.

    Raises:
        MdatingError: If the file cannot be read, exceeds `MAX_TABLE_BYTES`, is a corrupt workbook, or is not UTF-8.
    """
    content = _read_content(path)
    if content.startswith((_ZIP_SIGNATURE, _OLE_SIGNATURE)):
        from mdating.corpus.tables.workbooks import read_sheets

        for rows in read_sheets(path, content):
            yield TableCandidate(rows, error=None)
        return

    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise MdatingError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8" or as XLSX.') from error
    for delimiter in _DELIMITERS:
        yield _parse_delimited_text(text, delimiter)


def _read_content(path: Path) -> bytes:
    try:
        byte_count = path.stat().st_size
        if byte_count > MAX_TABLE_BYTES:
            raise MdatingError(
                f"{path} has {byte_count:,} bytes, which exceeds the size limit of {MAX_TABLE_BYTES // 10**6} MB "
                "for a catalogue."
            )
        return path.read_bytes()
    except OSError as error:
        raise MdatingError(f"Cannot read {path}: {error.strerror}.") from error


def _parse_delimited_text(text: str, delimiter: str) -> TableCandidate:
    stream = io.StringIO(f"{text}\n{_SENTINEL}", newline="")
    rows: Rows = []
    try:
        for row in csv.reader(stream, delimiter=delimiter, skipinitialspace=True):
            rows.append([cell.strip() for cell in row])
    except csv.Error:
        # A cell exceeds the csv module's size limit, which indicates an unterminated quotation mark.
        is_complete = False
    else:
        last_row = rows.pop()
        is_complete = last_row == [_SENTINEL]

    if is_complete:
        return TableCandidate(rows, error=None)
    return TableCandidate(rows, error=f"row {len(rows) + 1}: unterminated quotation mark.")
