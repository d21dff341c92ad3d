"""In-process runs of the `mdating` command."""

import csv
from pathlib import Path

import pytest

from mdating.cli.main import main


def run_cli(*arguments):
    """Run `mdating` with `arguments`, and return its exit status, or the message of the error that ended it."""
    with pytest.raises(SystemExit) as exit_info:
        main([str(argument) for argument in arguments])
    return exit_info.value.code


def read_csv_rows(path):
    """Read a UTF-8 CSV file with a header as one dict a row."""
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def run_command_line(command_line):
    """Call `run_cli` with the words of `command_line`."""
    return run_cli(*command_line.split())


def read_directory_tree(directory="."):
    """Return the content of each file under `directory`, by relative path."""
    paths = [path for path in Path(directory).rglob("*") if path.is_file()]
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}
