"""Console output: tables, progress bars, messages and error reporting."""

import errno
import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO, cast

import rich.box
import rich.table
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.text import Text

from mdating.errors import MdatingError
from mdating.io.redaction import redact_urls
from mdating.report.table import NumberCell, Table

_PIPED_OUTPUT_WIDTH = 400  # In characters. It is wide enough that the rows of a table are not wrapped.

# Shells report termination by a signal as 128 plus the number of the signal.
_SIGINT_EXIT_CODE = 130
_SIGPIPE_EXIT_CODE = 141


class _FaultTolerantStream:
    """Wraps a standard stream, so that neither a closed pipe nor an unencodable character aborts the program."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)

    def write(self, text: str) -> None:
        encoding = self._stream.encoding or "utf-8"
        encodable_text = text.encode(encoding, "replace").decode(encoding)
        try:
            self._stream.write(encodable_text)
            self._stream.flush()
        except OSError as error:
            # Redirect the descriptor, or else the interpreter's final flush would fail in the same way.
            with Path(os.devnull).open("wb") as null_device:
                os.dup2(null_device.fileno(), self._stream.fileno())
            if error.errno not in (errno.EPIPE, errno.EBADF):
                raise


def make_console(*, stderr: bool = False) -> Console:
    """Create a console that prints text literally, without markup, highlighting or line wrapping.

    Args:
        stderr: Whether to write to standard error instead of standard output.

    Returns:
        The console. If the stream is closed, it discards all output.
    """
    stream = sys.stderr if stderr else sys.stdout
    if stream is None or stream.closed:
        return Console(file=io.StringIO(), quiet=True)
    return Console(
        file=cast(TextIO, _FaultTolerantStream(stream)),
        width=None if stream.isatty() else _PIPED_OUTPUT_WIDTH,
        markup=False,
        highlight=False,
        emoji=False,
        soft_wrap=True,
    )


def make_plain_text(value: object, *, style: str = "") -> Text:
    """Convert untrusted text, such as a file name, to a form that is safe to print.

    Args:
        value: Any object. Its `str` is not parsed as markup, and unprintable characters, including terminal escape
            codes and line breaks, become spaces.
        style: A Rich style, such as "bold".

    Returns:
        The styled text.
    """
    characters = (character if character.isprintable() else " " for character in str(value))
    return Text("".join(characters), style)


def print_to_stderr(message: str) -> None:
    """Print one line on standard error.

    Args:
        message: The text. Unprintable characters become spaces.
    """
    make_console(stderr=True).print(make_plain_text(message))


def print_tables(console: Console, tables: Iterable[Table]) -> None:
    """Print tables with their titles and notes, but without their captions.

    Args:
        console: The destination.
        tables: The tables to print, in order. Those without rows are skipped.
    """
    for table in tables:
        if not table.rows:
            continue
        console.print(make_plain_text(""), make_plain_text(table.title, style="bold"), sep="\n")
        console.print(_build_rich_table(table), soft_wrap=False)
        for note in table.notes:
            console.print(make_plain_text(note, style="yellow"))


def make_progress_display() -> Progress:
    """Create a display for progress bars on standard error, which keeps them out of piped results.

    Returns:
        The display. Enter it as a context manager to show it.
    """
    console = Console(file=make_console(stderr=True).file)
    return Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console, redirect_stdout=False)


@contextmanager
def exit_on_user_error() -> Iterator[None]:
    """Convert errors that the user can correct to an exit with one message and no traceback.

    Yields:
        Nothing.

    Raises:
        SystemExit: With a message for `MdatingError` and `OSError`, in which URLs are redacted. With the code 141 for
            a broken pipe, and 130 for a keyboard interrupt.
    """
    try:
        yield
    except BrokenPipeError:
        raise SystemExit(_SIGPIPE_EXIT_CODE) from None
    except (MdatingError, OSError) as error:
        raise SystemExit(redact_urls(f"mdating: {_format_error(error)}")) from None
    except KeyboardInterrupt:
        raise SystemExit(_SIGINT_EXIT_CODE) from None


def _build_rich_table(table: Table) -> rich.table.Table:
    rich_table = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False)
    numeric_flags = table.find_numeric_columns()
    for index, header in enumerate(table.headers):
        header_lines = [table.header_groups[index], header] if table.header_groups else [header]
        header_text = Text("\n").join(map(make_plain_text, header_lines))
        rich_table.add_column(header_text, justify="right" if numeric_flags[index] else "left", overflow="fold")
    for row in table.rows:
        rich_table.add_row(*map(_make_cell_text, row))
    return rich_table


def _make_cell_text(cell: object) -> Text:
    text = make_plain_text(cell)
    if isinstance(cell, NumberCell) and cell.is_best:
        text.stylize("bold", end=len(cell.text))
    return text


def _format_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)
