"""Atomic file writes: a reader sees either the old content or the complete new content."""

import csv
import io
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from mdating.errors import MdatingError

# A spreadsheet evaluates a cell that starts with one of these characters.
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Provide a hidden temporary path, and rename it to `path` if the context exits without an exception.

    Args:
        path: The destination. Missing parent directories are created.

    Yields:
        The temporary path to write to, in the directory of `path`.

    Raises:
        MdatingError: If writing or renaming raises `OSError`.
    """
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary_path
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise MdatingError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_bytes(path: Path, content: bytes) -> None:
    """Write a binary file atomically.

    Args:
        path: The destination.
        content: The content of the file.

    Raises:
        MdatingError: If `path` cannot be written.
    """
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    """Write a UTF-8 text file atomically.

    Args:
        path: The destination.
        text: The content of the file. Lone surrogates are written as backslash escapes.

    Raises:
        MdatingError: If `path` cannot be written.
    """
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Write a UTF-8 CSV file atomically. Strings that a spreadsheet would evaluate get a leading apostrophe.

    Args:
        path: The destination.
        columns: The header.
        rows: The values of each row, by column. A missing value is written as an empty cell.

    Raises:
        MdatingError: If `path` cannot be written.
    """
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(columns)
    for row in rows:
        writer.writerow([_escape_formula(row.get(column)) for column in columns])
    write_text(path, buffer.getvalue())


def _escape_formula(value: object) -> object:
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_PREFIXES):
        return f"'{value}"
    return value
