import datetime
from zipfile import ZipFile

import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900

from mdating.corpus.corpus import load_corpus
from mdating.errors import MdatingError
from tests.helpers.catalogues import list_labels

ODS_NAMESPACES = (
    'xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0" '
    'xmlns:table="urn:oasis:names:tc:opendocument:xmlns:table:1.0" '
    'xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0" '
    'xmlns:calcext="urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"'
)


def write_xlsx(directory, date_values, *, number_format=None, epoch=CALENDAR_WINDOWS_1900):
    """Write a catalogue in the second sheet. Uncomputed formulas outside the date column must be harmless."""
    workbook = openpyxl.Workbook()
    workbook.epoch = epoch
    workbook.active.append(["Notes", "=1+1"])
    sheet = workbook.create_sheet("Pages")
    sheet.append(["file", "date", "count"])
    for row_number, date_value in enumerate(date_values, start=2):
        sheet.append([f"{row_number}.png", date_value, "=1+1"])
        if number_format:
            sheet.cell(row_number, 2).number_format = number_format
    workbook.save(directory / "list.xlsx")


def write_ods(directory, rows):
    """Write rows of cell elements below two empty rows, which are stored as one repeated row."""
    table_content = '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
    for cells in rows:
        table_content += f"<table:table-row>{''.join(cells)}</table:table-row>"
    with ZipFile(directory / "list.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {ODS_NAMESPACES}><office:body><office:spreadsheet>"
            f'<table:table table:name="s">{table_content}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )


def make_ods_cell(text, *, attributes=""):
    return f'<table:table-cell office:value-type="string" {attributes}><text:p>{text}</text:p></table:table-cell>'


@pytest.fixture
def workbook_with_merged_cells(image_factory):
    """A workbook whose second sheet has a title, numeric cells, a date cell, and cells merged over rows 4 and 5."""
    image_factory("1.png", "2.png", "3.png")
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    sheet = workbook.create_sheet("Pages")
    sheet.append(["Title"])
    sheet.append([])
    sheet.append(["file", "date", "ms", "fold"])
    sheet.append([1, 1342, 77, 0])
    sheet.append(["2.png", None, None, 0.0])
    sheet.append(["3.png", datetime.date(1921, 3, 9), "x", 1])
    sheet.merge_cells("B4:B5")
    sheet.merge_cells("C4:C5")
    return workbook


@pytest.fixture
def xlsx_corpus(tmp_path, workbook_with_merged_cells):
    workbook_with_merged_cells.save(tmp_path / "list.xlsx")
    return load_corpus(tmp_path)


def test_read_sheets_converts_xlsx_numbers_to_text(xlsx_corpus):
    assert list_labels(xlsx_corpus)[0] == ("1.png", 1342, 1342, "77")
    assert [entry.fold for entry in xlsx_corpus.entries] == ["0", "0", "1"]


def test_read_sheets_fills_merged_xlsx_cells(xlsx_corpus):
    assert list_labels(xlsx_corpus)[1] == ("2.png", 1342, 1342, "77")


def test_read_sheets_converts_xlsx_date_cell_to_text(xlsx_corpus):
    assert list_labels(xlsx_corpus)[2] == ("3.png", 1921, 1921, "x")


def test_read_sheets_flags_merged_year_formatted_as_date(tmp_path, workbook_with_merged_cells):
    workbook_with_merged_cells["Pages"]["B4"].number_format = "yyyy-mm-dd"
    workbook_with_merged_cells.save(tmp_path / "list.xlsx")
    with pytest.raises(MdatingError, match=r"row 4: .*format the cell as text"):
        load_corpus(tmp_path)


@pytest.mark.parametrize("epoch", [CALENDAR_WINDOWS_1900, CALENDAR_MAC_1904])
def test_read_sheets_flags_years_formatted_as_dates(tmp_path, epoch):
    write_xlsx(tmp_path, [842, 1298, 1950], number_format="yyyy", epoch=epoch)
    with pytest.raises(MdatingError, match=r"3 invalid rows:\n  row 2: .*format the cell as text"):
        load_corpus(tmp_path)


def test_read_sheets_flags_ranges_converted_to_days_but_not_other_days(tmp_path):
    write_xlsx(tmp_path, [datetime.date(2026, 12, 13), datetime.date(1930, 12, 1), datetime.date(1943, 5, 6)])
    with pytest.raises(MdatingError, match=r"2 invalid rows:\n  row 2: .*2026-12-13.*\n  row 3: .*1930-12-01"):
        load_corpus(tmp_path)


def test_read_sheets_flags_failed_and_uncomputed_xlsx_formulas(tmp_path):
    write_xlsx(tmp_path, ["#REF!", "#VALUE!", "=1200+98", 1298, "#N/A"])
    with pytest.raises(
        MdatingError, match=r"3 invalid rows:\n  row 2: .*#REF!.*\n.*#VALUE!.*\n  row 4: .*no computed value"
    ):
        load_corpus(tmp_path)


def test_read_sheets_fills_merged_ods_cells(tmp_path, image_factory):
    image_factory("a.png", "b.png", "c.png")
    empty_cells = '<table:table-cell table:number-columns-repeated="2"/>'
    merged_cell = make_ods_cell("Ms 1", attributes='table:number-rows-spanned="2"')
    rows = [
        [make_ods_cell("file"), empty_cells, make_ods_cell("date"), make_ods_cell("manuscript")],
        [make_ods_cell("a.png"), empty_cells, make_ods_cell("1298"), merged_cell],
        [make_ods_cell("b.png"), empty_cells, make_ods_cell("1298"), "<table:covered-table-cell/>"],
        [make_ods_cell("c.png"), empty_cells, make_ods_cell("1342")],
    ]
    write_ods(tmp_path, rows)
    assert [entry.manuscript for entry in load_corpus(tmp_path).entries] == ["Ms 1", "Ms 1", None]


def test_read_sheets_flags_failed_and_uncomputed_ods_formulas(tmp_path):
    error_attributes = 'table:formula="of:=[.#REF!]" office:string-value="" calcext:value-type="error"'
    rows = [
        [make_ods_cell("file"), make_ods_cell("date")],
        [make_ods_cell("a.png"), make_ods_cell("#REF!", attributes=error_attributes)],
        [make_ods_cell("b.png"), '<table:table-cell table:formula="of:=1200+98"/>'],
    ]
    write_ods(tmp_path, rows)
    with pytest.raises(MdatingError, match=r"row 4: .*#REF!.*\n  row 5: .*no computed value"):
        load_corpus(tmp_path)


def test_read_sheets_names_sheet_that_is_missing_from_xml(tmp_path):
    # calamine matches attributes by their prefix, so it lists a sheet whose namespace is wrong.
    write_ods(tmp_path, [[make_ods_cell("file"), make_ods_cell("date")]])
    with ZipFile(tmp_path / "list.ods") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with ZipFile(tmp_path / "list.ods", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(b"xmlns:table:1.0", b"xmlns:table:0.9"))
    with pytest.raises(MdatingError, match=r'list\.ods is corrupt.*the sheet "s" is missing'):
        load_corpus(tmp_path)
