"""Read the visible sheets of an XLSX, XLS or ODS workbook as rows of text.

calamine reads the values. It reports neither formulas nor the merged cells of ODS, so those are read from the
workbook's XML.
"""

import datetime
import io
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError
from zipfile import BadZipFile, ZipFile

from defusedxml import DefusedXmlException, ElementTree
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from mdating.corpus.tables.cells import SUSPECT_DATE_SUFFIX, UNCOMPUTED_FORMULA, Rows
from mdating.errors import MdatingError

_ODS_CONTENT_MEMBER = "content.xml"
_XLSX_WORKBOOK_MEMBER = "xl/workbook.xml"
_XLSX_RELATIONSHIPS_MEMBER = "xl/_rels/workbook.xml.rels"

_TABLE_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_CALC_NAMESPACE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}"

# A number in a cell that is formatted as a date counts days from an epoch, so the year 1298 becomes a day in 1903,
# or in 1907 on old Macs. These two constants bound the days for the years up to 2100.
_WINDOWS_EPOCH = datetime.date(1899, 12, 30)
_LAST_DAY_FROM_YEAR_NUMBER = datetime.date(1904, 1, 1) + datetime.timedelta(days=2100)
# A range such as "12-30" is read as a month and a two-digit year, and becomes 1 December 1930.
_YEARS_FROM_TWO_DIGITS = range(1930, 2000)


class _CellIndex(NamedTuple):
    """The indices of a cell, from 0."""

    row: int
    column: int


class _VerticalMerge(NamedTuple):
    """The rows, inclusive, that a merged cell covers in its leftmost column."""

    column: int
    first_row: int
    last_row: int


@dataclass
class _CellOverrides:
    """Changes to the values that calamine reads: merged cells to fill, and error texts for failed formulas."""

    merges: list[_VerticalMerge] = field(default_factory=list)
    formula_errors: dict[_CellIndex, str] = field(default_factory=dict)


def read_sheets(path: Path, content: bytes) -> Iterator[Rows]:
    """Read each visible sheet of a workbook.

    Args:
        path: The path of the file, for error messages.
        content: The bytes of an XLSX, XLS or ODS file.

    Yields:
        The rows of one sheet. The value of a merged cell is repeated in each of its rows. A formula without a
        value becomes its error text or `UNCOMPUTED_FORMULA`, and a suspect date ends with `SUSPECT_DATE_SUFFIX`.

    Raises:
        MdatingError: If the file is corrupt, encrypted or not a workbook.
    """
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        archive = ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
        for metadata in workbook.sheets_metadata:
            if metadata.visible == SheetVisibleEnum.Visible:
                yield _read_sheet(workbook, archive, metadata.name)
    except (CalamineError, BadZipFile, KeyError, ParseError, DefusedXmlException, ValueError) as error:
        raise MdatingError(f"{path} is corrupt, password-protected, or not a spreadsheet: {error}.") from error


def _read_sheet(workbook: CalamineWorkbook, archive: ZipFile | None, sheet_name: str) -> Rows:
    """Read one sheet. `archive` is the same workbook as a ZIP file, or None for XLS."""
    member_names = archive.namelist() if archive else []
    is_ods = _ODS_CONTENT_MEMBER in member_names
    sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=not is_ods)
    rows = []
    for values in sheet.to_python(skip_empty_area=False, preserve_errors=True):
        rows.append([_format_value(value) for value in values])

    if archive and is_ods:
        overrides = _read_ods_overrides(archive, sheet_name, row_count=len(rows))
    else:
        overrides = _CellOverrides()
        for (first_row, column), (last_row, _last_column) in sheet.merged_cell_ranges:
            overrides.merges.append(_VerticalMerge(column, first_row, last_row))
        if archive and _XLSX_WORKBOOK_MEMBER in member_names:
            overrides.formula_errors = _find_uncomputed_xlsx_formulas(archive, sheet_name)

    for cell_index, error_text in overrides.formula_errors.items():
        _set_cell(rows, cell_index, error_text)
    for merge in overrides.merges:
        _fill_merged_cell(rows, merge)
    return rows


def _set_cell(rows: Rows, cell_index: _CellIndex, text: str) -> None:
    """Set a cell, and extend its row if necessary. An empty row stays empty."""
    if cell_index.row >= len(rows) or not any(rows[cell_index.row]):
        return
    row = rows[cell_index.row]
    missing_cell_count = cell_index.column + 1 - len(row)
    row.extend([""] * missing_cell_count)
    row[cell_index.column] = text


def _fill_merged_cell(rows: Rows, merge: _VerticalMerge) -> None:
    """Copy the value of a merged cell to its lower rows."""
    column_slice = slice(merge.column, merge.column + 1)  # A slice tolerates rows that are too short.
    stop_index = min(merge.last_row + 1, len(rows))
    for row_index in range(merge.first_row + 1, stop_index):
        rows[row_index][column_slice] = rows[merge.first_row][column_slice]


def _format_value(value: object) -> str:
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.date):
        return _format_day(datetime.date(value.year, value.month, value.day))
    return str(value).strip()


def _format_day(day: datetime.date) -> str:
    """Format a day in ISO form, with `SUSPECT_DATE_SUFFIX` if it may be an auto-converted year or range."""
    could_be_year = _WINDOWS_EPOCH < day <= _LAST_DAY_FROM_YEAR_NUMBER
    could_be_range = day.day == 1 and day.year in _YEARS_FROM_TWO_DIGITS
    if could_be_year or could_be_range:
        return f"{day}{SUSPECT_DATE_SUFFIX}"
    return str(day)


def _find_uncomputed_xlsx_formulas(archive: ZipFile, sheet_name: str) -> dict[_CellIndex, str]:
    """Find the formulas that have no cached value, as in workbooks that a script wrote."""
    formula_errors = {}
    with archive.open(_find_xlsx_sheet_member(archive, sheet_name)) as stream:
        for _event, element in ElementTree.iterparse(stream):
            if not element.tag.endswith("}row"):
                continue
            # A cell `c` has its reference in `r`, its type in `t`, and the children `f` (formula) and `v` (value).
            for cell in element.iterfind("{*}c[@r][{*}f]"):
                value = cell.findtext("{*}v")
                is_string_formula = cell.get("t") == "str"  # Its computed value may be the empty string.
                if value is None or (value == "" and not is_string_formula):
                    formula_errors[_parse_cell_reference(cell.attrib["r"])] = UNCOMPUTED_FORMULA
            element.clear()
    return formula_errors


def _find_xlsx_sheet_member(archive: ZipFile, sheet_name: str) -> str:
    """Find the name of the archive member that contains a sheet."""
    sheets = _parse_member(archive, _XLSX_WORKBOOK_MEMBER).iterfind(".//{*}sheet")
    sheet = _find_sheet_element(sheets, sheet_name, name_attribute="name")
    relationship_id = next((value for attribute, value in sheet.items() if attribute.endswith("}id")), "")
    relationships = _parse_member(archive, _XLSX_RELATIONSHIPS_MEMBER)
    targets = {relationship.get("Id"): relationship.attrib["Target"] for relationship in relationships}
    absolute_target = posixpath.normpath(posixpath.join("/xl", targets[relationship_id]))
    return absolute_target.lstrip("/")


def _find_sheet_element(elements: Iterator[Element], sheet_name: str, *, name_attribute: str) -> Element:
    for element in elements:
        if element.get(name_attribute) == sheet_name:
            return element
    raise ValueError(f'the sheet "{sheet_name}" is missing from its XML')


def _parse_cell_reference(reference: str) -> _CellIndex:
    """Convert a reference in A1 notation to indices.

    >>> _parse_cell_reference("AB3")
    _CellIndex(row=2, column=27)
    """
    letters = reference.rstrip("0123456789")
    row_number = int(reference.removeprefix(letters))
    column_number = 0
    for letter in letters:
        column_number = 26 * column_number + ord(letter) - ord("A") + 1
    return _CellIndex(row=row_number - 1, column=column_number - 1)


def _read_ods_overrides(archive: ZipFile, sheet_name: str, *, row_count: int) -> _CellOverrides:
    """Find the merged cells of an ODS sheet, and the formulas that failed or were never computed."""
    tables = _parse_member(archive, _ODS_CONTENT_MEMBER).iter(f"{_TABLE_NAMESPACE}table")
    table = _find_sheet_element(tables, sheet_name, name_attribute=f"{_TABLE_NAMESPACE}name")
    overrides = _CellOverrides()

    # ODS stores a run of identical rows or cells once, with a repeat count.
    row_index = 0
    for row in table.iter(f"{_TABLE_NAMESPACE}table-row"):
        next_row_index = row_index + _get_ods_count(row, "number-rows-repeated")
        column_index = 0
        for cell in row:
            row_span = _get_ods_count(cell, "number-rows-spanned")
            if row_span > 1:
                overrides.merges.append(_VerticalMerge(column_index, row_index, row_index + row_span - 1))
            if _is_ods_formula_without_value(cell):
                error_text = "".join(cell.itertext()).strip() or UNCOMPUTED_FORMULA
                for repeated_row_index in range(row_index, min(next_row_index, row_count)):
                    overrides.formula_errors[_CellIndex(repeated_row_index, column_index)] = error_text
            column_index += _get_ods_count(cell, "number-columns-repeated")
        row_index = next_row_index
    return overrides


def _is_ods_formula_without_value(cell: Element) -> bool:
    if cell.get(f"{_CALC_NAMESPACE}value-type") == "error":
        return True
    has_formula = bool(cell.get(f"{_TABLE_NAMESPACE}formula"))
    has_value = bool(cell.get(f"{_OFFICE_NAMESPACE}value-type")) or len(cell) > 0
    return has_formula and not has_value


def _get_ods_count(element: Element, attribute: str) -> int:
    """Return a repeat count or a span attribute, which defaults to 1."""
    return int(element.get(f"{_TABLE_NAMESPACE}{attribute}", 1))


def _parse_member(archive: ZipFile, member_name: str) -> Element:
    root: Element = ElementTree.fromstring(archive.read(member_name))
    return root
