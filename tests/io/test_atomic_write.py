import csv

import pytest

from mdating.errors import MdatingError
from mdating.io.atomic_write import write_atomically, write_csv, write_text


def test_write_atomically_keeps_old_file_after_exception(tmp_path):
    path = tmp_path / "dates.csv"
    path.write_text("old")

    def write_and_fail():
        with write_atomically(path) as temporary_path:
            temporary_path.write_text("new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_and_fail()
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_write_text_names_unwritable_path(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(MdatingError, match=r"Cannot write .*dates\.csv"):
        write_text(tmp_path / "file" / "dates.csv", "")


@pytest.mark.parametrize(
    ("value", "expected_cell"), [("=1+1", "'=1+1"), (" @cmd", "' @cmd"), ("-f3", "'-f3"), (-400, "-400"), ("f3", "f3")]
)
def test_write_csv_escapes_only_formula_strings(tmp_path, value, expected_cell):
    write_csv(tmp_path / "table.csv", ["value"], [{"value": value}])
    with (tmp_path / "table.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [["value"], [expected_cell]]


def test_write_csv_writes_utf_8_without_byte_order_mark(tmp_path):
    value = "Cædmon"
    write_csv(tmp_path / "table.csv", ["name"], [{"name": value}])

    assert (tmp_path / "table.csv").read_bytes() == f"name\r\n{value}\r\n".encode()
