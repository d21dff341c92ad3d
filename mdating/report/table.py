"""A table of formatted values, independent of the output format (console, HTML or LaTeX)."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import groupby

# A signed number with an optional unit and uncertainty, such as "12", "−3.5%" or "41.2 ± 1.8".
_NUMBER_PATTERN = re.compile(r"[-+−]?[\d.]+\S*( ± \S+)?")


#: One row of a CSV file: unformatted values by column name.
type Record = Mapping[str, object]


@dataclass(frozen=True)
class NumberCell:
    """A formatted number or interval, which is aligned to the right.

    Attributes:
        text: The value.
        is_best: Whether it is shown in bold.
        published: A published value to show beside it, in brackets.
    """

    text: str
    _: KW_ONLY
    is_best: bool = False
    published: str = ""

    def __str__(self) -> str:
        return f"{self.text} [{self.published}]" if self.published else self.text


@dataclass(frozen=True)
class Table:
    """A titled table.

    Attributes:
        title: The heading above the table.
        headers: One heading for each column.
        rows: The cells of each row, which are displayed with `str`. The first cell is the label of the row.
        caption: An explanation below the table.
        notes: Caveats that accompany the table in every format, including the console and CSV.
        header_groups: If given, a heading above each of `headers`. Adjacent equal ones are merged.
        records: The same data for a CSV file, with one observation a row. They are needed if `rows` has formatted
            numbers.
    """

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[object]]
    _: KW_ONLY
    caption: str = ""
    notes: Sequence[str] = ()
    header_groups: Sequence[str] = ()
    records: Sequence[Record] = ()

    @property
    def header_spans(self) -> list[tuple[str, int]]:
        """The merged `header_groups`, each with its number of columns."""
        return [(header, len(list(columns))) for header, columns in groupby(self.header_groups)]

    def find_numeric_columns(self) -> list[bool]:
        """Find the columns to align to the right.

        Returns:
            For each column, whether every cell is a number or empty. It is always false for the column of labels.
        """
        value_columns = list(zip(*self.rows, strict=True))[1:]
        return [False, *(all(map(_is_number_or_empty, column)) for column in value_columns)]


def _is_number_or_empty(cell: object) -> bool:
    text = str(cell)
    return isinstance(cell, NumberCell) or not text or _NUMBER_PATTERN.fullmatch(text) is not None
