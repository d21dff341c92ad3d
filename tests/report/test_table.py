import pytest

from mdating.report.table import Table


@pytest.mark.parametrize(
    ("cell", "expected"),
    [(12, True), ("−3.5%", True), ("41.2 ± 1.8", True), ("", True), ("1201 to 1300", False), ("ok", False)],
)
def test_find_numeric_columns_requires_every_cell_to_be_number_or_empty(cell, expected):
    table = Table("Title", ("Label", "Value"), [("1", 7), ("2", cell)])
    assert table.find_numeric_columns() == [False, expected]
