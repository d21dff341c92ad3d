"""Determine the date of a catalogue row from its date cell, its two bounds and its calendar cell.

The *bounds* are the cells of the columns with the roles "not_before" and "not_after". An *era* is "CE", "BCE" or "AH".
"""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from mdating.corpus.calendars import DateRange, compute_gap, intersect_ranges
from mdating.corpus.dates.eras import parse_calendar_name
from mdating.corpus.dates.parser import parse_date
from mdating.corpus.dates.reigns import EMPTY_REIGN_TABLE, ReignTable
from mdating.corpus.dates.terms import CE_OR_AH, ERAS, MAX_CENTURY, NumberUnit
from mdating.corpus.dates.text import is_undated, normalize_text
from mdating.corpus.dates.tokenizer import split_words, tokenize_words
from mdating.corpus.labels.catalogue.columns import DATE_ROLES, Column
from mdating.corpus.tables.cells import describe_cell_error, is_autoconverted_date
from mdating.errors import DateError

# The next three patterns match normalized text.
# "7", "AH 7", "15 A.H.": a number that could be a Hijri century as well as a year.
_POSSIBLE_HIJRI_CENTURY = re.compile(
    r"""
    (?: a\.?h\.? [ ]? )?
    (?: 0?\d | 1[0-5] )
    (?: [ ]? a\.?h\.? | [ ]? \N{ARABIC LETTER HEH} )?
    """,
    re.VERBOSE,
)
_INTEGER = re.compile(r"-?\d+")
# What follows a day or a regnal year: an optional suffix, and a word that is not an era, as in "24th May".
_FOLLOWING_WORD = re.compile(r"\w* [ ] [a-z]{2} (?<! ad | ah | bc | ce )", re.VERBOSE)
# Enough characters to compare a number with `MAX_CENTURY`. `int` rejects strings of thousands of digits.
_MAX_COMPARED_DIGITS = 6


class RowDate(NamedTuple):
    """The date of a row.

    Attributes:
        dates: The range of years, or None if the row has no date.
        text: The original text of the date, or the empty string.
    """

    dates: DateRange | None
    text: str


class _DateCell(NamedTuple):
    """A non-empty cell of a date or bound column."""

    column: Column
    text: str


class RowDateParser:
    """Parses the dates of rows, with the units and the calendar column that it infers from the whole table.

    Args:
        columns: The columns of each role, in order of preference.
        rows: The cells of every data row.
        reigns: The reigns that regnal years may refer to.
    """

    def __init__(self, columns: dict[str, list[Column]], rows: Collection[list[str]], reigns: ReignTable) -> None:
        self._columns = {role: columns.get(role, []) for role in DATE_ROLES}
        self._reigns = reigns

        self._units: dict[Column, NumberUnit | None] = {}
        for column in self._columns["date"]:
            self._units[column] = column.unit or _infer_unit([column], rows)
        bound_columns = self._columns["not_before"] + self._columns["not_after"]
        bound_unit = _infer_unit(bound_columns, rows)
        for column in bound_columns:
            self._units[column] = column.unit or bound_unit

        calendar_columns = (column for column in columns.get("calendar", []) if _is_calendar_column(column, rows))
        self._calendar_column = next(calendar_columns, None)

    def parse_row_date(self, cells: list[str]) -> RowDate:
        """Parse a row's date: from its bounds if it has both, or else from its first non-empty date cell.

        A single bound narrows the range of the date cell.

        Args:
            cells: The cells of the row.

        Returns:
            The range and its text. The range is None if the row has no date.

        Raises:
            DateError: If a cell cannot be parsed, if there is one bound and no date, or if the bounds are reversed or
                contradict the date.
        """
        date_cell = self._find_cell(cells, "date")
        lower_cell = self._find_cell(cells, "not_before")
        upper_cell = self._find_cell(cells, "not_after")
        calendar_name = self._calendar_column.get_cell(cells) if self._calendar_column else ""
        row_era = _parse_row_era(calendar_name)

        if lower_cell and upper_cell:
            dates = self._parse_bounds(lower_cell, upper_cell, date_cell=date_cell, row_era=row_era)
            if lower_cell.text == upper_cell.text:
                return RowDate(dates, lower_cell.text)
            return RowDate(dates, f"{lower_cell.text} to {upper_cell.text}")
        if date_cell:
            dates = self._parse_cell(date_cell, row_era=row_era, reigns=self._reigns)
            text = date_cell.text if row_era in (None, "CE") else f"{date_cell.text} ({calendar_name})"
            bound_cell = lower_cell or upper_cell
            if bound_cell:
                return self._apply_single_bound(dates, text, bound_cell, row_era=row_era)
            return RowDate(dates, text)
        if lower_cell or upper_cell:
            missing_bound = "upper" if lower_cell else "lower"
            raise DateError(f"The {missing_bound} bound is missing; specify both bounds, or neither.")
        return RowDate(None, "")

    def _find_cell(self, cells: list[str], role: str) -> _DateCell | None:
        for column in self._columns[role]:
            text = column.get_cell(cells)
            if _has_content(text):
                return _DateCell(column, text)
        return None

    def _parse_bounds(
        self, lower_cell: _DateCell, upper_cell: _DateCell, *, date_cell: _DateCell | None, row_era: str | None
    ) -> DateRange:
        """Parse the bounds in the first candidate era in which they agree with the date cell."""
        stated_dates = self._try_parse_date_cell(date_cell, row_era=row_era)
        candidate_eras = self._list_bound_eras(
            lower_cell, date_cell=date_cell, row_era=row_era, is_date_parsed=stated_dates is not None
        )
        bounds_text = f"{lower_cell.text} to {upper_cell.text}"

        for era in candidate_eras:
            lower_range = self._parse_cell(lower_cell, row_era=era, reigns=self._reigns)
            upper_range = self._parse_cell(upper_cell, row_era=era, reigns=self._reigns)
            bounds = DateRange(lower_range.not_before, upper_range.not_after)
            if bounds.not_before > bounds.not_after:
                # "420 to 400" is reversed as CE, but may still be valid as BCE.
                if era != "BCE" and "BCE" in candidate_eras:
                    continue
                raise DateError(f'The bounds "{bounds_text}" are reversed.')
            if stated_dates is None or intersect_ranges(stated_dates, bounds):
                is_hijri = (lower_range.hijri and upper_range.hijri) or row_era == "AH"
                return replace(bounds, hijri=is_hijri)

        date_text = date_cell.text if date_cell else ""
        raise DateError(f'The date "{date_text}" is outside the bounds "{bounds_text}".')

    def _apply_single_bound(
        self, dates: DateRange, date_text: str, bound_cell: _DateCell, *, row_era: str | None
    ) -> RowDate:
        """Narrow a date by one bound, which is in CE or in the row's era, whichever puts it closer to the date."""
        interpretations = [self._parse_cell(bound_cell, row_era="CE", reigns=self._reigns)]
        with suppress(DateError):
            interpretations.append(self._parse_cell(bound_cell, row_era=row_era, reigns=self._reigns))
        bound = min(interpretations, key=lambda interpretation: compute_gap(interpretation, dates))

        if bound_cell.column.role == "not_before":
            narrowed_dates = replace(dates, not_before=max(dates.not_before, bound.not_before))
            bound_text = f"not before {bound_cell.text}"
        else:
            narrowed_dates = replace(dates, not_after=min(dates.not_after, bound.not_after))
            bound_text = f"not after {bound_cell.text}"
        if narrowed_dates.not_before > narrowed_dates.not_after:
            raise DateError(f'The date "{date_text}" is outside the bound "{bound_text}".')
        return RowDate(narrowed_dates, f"{date_text}, {bound_text}")

    def _try_parse_date_cell(self, date_cell: _DateCell | None, *, row_era: str | None) -> DateRange | None:
        """Parse the date cell to validate the bounds against it, or return None if it is absent or unparsable."""
        if not date_cell:
            return None
        try:
            # Regnal years are disabled: "5 Henry IV" may refer to a French ruler, and conflict with valid bounds.
            return self._parse_cell(date_cell, row_era=row_era, reigns=EMPTY_REIGN_TABLE)
        except DateError:
            return None

    def _list_bound_eras(
        self, lower_cell: _DateCell, *, date_cell: _DateCell | None, row_era: str | None, is_date_parsed: bool
    ) -> list[str | None]:
        """List the eras that the bounds may be in, the most likely first.

        If there is a date column, the row's calendar may apply to it alone, as TEI always specifies the bounds in CE.
        """
        if row_era in (None, "CE") or not self._columns["date"]:
            return [row_era]
        if is_date_parsed:
            return ["CE", row_era]
        if row_era == "AH":
            return [CE_OR_AH]  # Accepts only years that are too late to be AH.
        # If the lower bound only repeats the year of the date, it has not been converted to CE.
        if not date_cell or re.findall(r"\d{3,}", date_cell.text) == [lower_cell.text]:
            return [row_era]
        return ["CE"]

    def _parse_cell(self, cell: _DateCell, *, row_era: str | None, reigns: ReignTable) -> DateRange:
        """Parse one cell. An era in its text has precedence, then one in its header, and then `row_era`."""
        column, text = cell
        cell_error = describe_cell_error(text)
        if cell_error:
            raise DateError(f'The column "{column.header}" {cell_error}.')
        if is_autoconverted_date(text):
            raise DateError(
                f"A spreadsheet may have converted a year, or a range such as 12-13, to the day {text}: "
                "format the cell as text, and re-enter the date."
            )

        era = column.era
        if era not in ERAS and row_era:
            era = row_era
        unit = self._units[column]
        dates = parse_date(text, unit=unit, era=era, reigns=reigns)
        if unit is None and _POSSIBLE_HIJRI_CENTURY.fullmatch(normalize_text(text)):
            raise DateError(
                f'The date "{text}" may be a year or a century. '
                "Specify the unit in the column header, or use a form such as 7th century AH."
            )
        return dates


def _has_content(cell: str) -> bool:
    """Check whether a cell is neither empty nor a missing-value marker, or is a spreadsheet error to report."""
    return not is_undated(cell) or describe_cell_error(cell) is not None


def _parse_row_era(calendar_name: str) -> str | None:
    """Convert a calendar cell to an era. An unknown calendar keeps its name, which error messages quote."""
    if not _has_content(calendar_name):
        return None
    return parse_calendar_name(calendar_name) or calendar_name


def _infer_unit(columns: list[Column], rows: Collection[list[str]]) -> NumberUnit | None:
    """Infer that a bare "13" is a year if at least half of the dated cells of `columns` are clearly years."""
    dated_count = 0
    year_count = 0
    for column in columns:
        for cells in rows:
            cell = column.get_cell(cells)
            if not is_undated(cell):
                dated_count += 1
                year_count += _is_first_number_a_year(cell)
    are_mostly_years = 2 * year_count >= dated_count
    if dated_count > 0 and are_mostly_years:
        return "year"
    return None


def _is_first_number_a_year(cell: str) -> bool:
    """Check whether a cell's first number is neither a possible century, nor the 24 of "24 May" or "24 Ed. III"."""
    text = normalize_text(cell)
    match = _INTEGER.search(text)
    if not match:
        return False
    number = match[0]
    if len(number) <= 2 and _FOLLOWING_WORD.match(text[match.end() :]):
        return False
    return not 0 < int(number[:_MAX_COMPARED_DIGITS]) <= MAX_CENTURY


def _is_calendar_column(column: Column, rows: Collection[list[str]]) -> bool:
    """Check whether a column names calendars. One with the header "era" may name periods, such as "Mamluk"."""
    if normalize_text(column.header) != "era":
        return True
    names = {column.get_cell(cells) for cells in rows}
    return any(_is_calendar_name(name) for name in names)


def _is_calendar_name(name: str) -> bool:
    """Check whether a name is that of a calendar, even one that cannot be converted."""
    return parse_calendar_name(name) is not None or tokenize_words(split_words(name)) == ["CALENDAR"]
