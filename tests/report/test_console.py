import errno
import io
import sys

import pytest

from mdating.errors import MdatingError
from mdating.report.console import exit_on_user_error, make_console, make_plain_text, print_tables, print_to_stderr
from mdating.report.table import Table


def test_make_plain_text_replaces_control_characters():
    assert make_plain_text("a\x1b[31m\nb").plain == "a [31m b"


def test_make_console_replaces_unencodable_characters(monkeypatch):
    buffer = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(buffer, encoding="ascii"))
    make_console().print("Genève")
    assert buffer.getvalue().strip() == b"Gen?ve"


def test_print_to_stderr_does_not_interpret_markup(capsys):
    print_to_stderr("[bold]leaf.jpg")
    assert capsys.readouterr().err == "[bold]leaf.jpg\n"


def test_print_tables_skips_table_without_rows(capsys):
    print_tables(make_console(), [Table("Empty", ("Name",), []), Table("Pages", ("Name",), [("leaf.jpg",)])])
    output = capsys.readouterr().out
    assert "Empty" not in output
    assert "leaf.jpg" in output


@pytest.mark.parametrize(
    ("error", "expected_code"),
    [
        (MdatingError("The corpus is empty."), "mdating: The corpus is empty."),
        (OSError(errno.EACCES, "Permission denied", "dates.csv"), "mdating: dates.csv: Permission denied."),
        (BrokenPipeError(), 141),
        (KeyboardInterrupt(), 130),
    ],
)
def test_exit_on_user_error_converts_error_to_exit(error, expected_code):
    with pytest.raises(SystemExit) as exit_info, exit_on_user_error():
        raise error
    assert exit_info.value.code == expected_code


def test_exit_on_user_error_propagates_programming_errors():
    with pytest.raises(KeyError), exit_on_user_error():
        raise KeyError("year")
