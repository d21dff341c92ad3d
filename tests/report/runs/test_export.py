from xml.etree import ElementTree

import pytest
from matplotlib.figure import Figure

from mdating.report.runs.export import export_tables_and_figures, write_csv_table, write_figure, write_latex_table
from mdating.report.table import NumberCell, Table
from tests.helpers.latex import compile_latex_tables, requires_latex

HEADERS = ("Hand", "Bias")
ROWS = [("=1+1", -1.5), ("[a] \\b & c", "+2.0")]
PAPER_TABLE = Table(
    "Features",
    ("Feature", "Non-augmented", "Augmented"),
    [("[Hinge] 100% & _#{}~^<>|*$", NumberCell("1.0 ± 0.1", is_best=True, published="2.0"), NumberCell("-3.0"))],
    header_groups=("", "MAE (years)", "MAE (years)"),
    notes=["Not comparable."],
    records=[{"method": "Hinge", "mae": 1.04}, {"method": "TCC", "mae": 3, "mae_sd": 0.5}],
)


@pytest.fixture
def csv_lines(tmp_path):
    path = tmp_path / "table.csv"
    write_csv_table(path, Table("By hand", HEADERS, ROWS), data_label="my_books")
    return path.read_text().splitlines()


@pytest.fixture
def latex_source(tmp_path):
    path = tmp_path / "table.tex"
    write_latex_table(path, Table("By hand", HEADERS, ROWS), data_label="my_books")
    return path.read_text()


def export_tables(tables, output_directory, *, formats):
    export_tables_and_figures(tables, {}, output_directory, formats=formats, data_label="my_books")
    return {path.name for path in (output_directory / "tables").iterdir()}


def test_export_tables_and_figures_writes_each_table_format(tmp_path):
    tables = [Table("By hand", HEADERS, ROWS)]

    assert export_tables(tables, tmp_path, formats=["csv", "tex"]) == {"by-hand.csv", "by-hand.tex"}


@pytest.mark.parametrize("table_format", ["csv", "tex"])
def test_export_tables_and_figures_adds_suffix_to_duplicate_stem(tmp_path, table_format):
    tables = [Table("By hand (0)", HEADERS, ROWS), Table("By hand (1)", HEADERS, ROWS)]

    file_names = export_tables(tables, tmp_path, formats=[table_format])

    assert file_names == {f"by-hand.{table_format}", f"by-hand-2.{table_format}"}


def test_export_tables_and_figures_skips_table_without_rows(tmp_path):
    tables = [Table("By hand", HEADERS, ROWS), Table("Empty", ("a",), [])]

    assert export_tables(tables, tmp_path, formats=["csv"]) == {"by-hand.csv"}


def test_export_tables_and_figures_names_figure_after_title(tmp_path):
    export_tables_and_figures([], {"A figure?": Figure()}, tmp_path, formats=["svg"], data_label="my_books")

    assert ElementTree.parse(tmp_path / "figures" / "a-figure.svg").getroot().tag.endswith("svg")


def test_write_csv_table_names_columns_after_headers(csv_lines):
    assert csv_lines[0].split(",")[:2] == ["hand", "bias"]


def test_write_csv_table_appends_data_label_column(csv_lines):
    assert [line.split(",")[2:] for line in csv_lines] == [["data"], ["my_books"], ["my_books"]]


def test_write_csv_table_escapes_formula(csv_lines):
    assert csv_lines[1].split(",")[0] == "'=1+1"


def test_write_csv_table_does_not_escape_signed_number(csv_lines):
    assert csv_lines[1].split(",")[1] == "-1.5"


def test_write_latex_table_escapes_cells(latex_source):
    assert r"{[}a] \textbackslash{}b \& c & +2.0 \\" in latex_source


def test_write_latex_table_escapes_caption(latex_source):
    assert r"\caption{By hand. Data: my\_books.}" in latex_source


def test_write_latex_table_right_aligns_numeric_columns(tmp_path):
    path = tmp_path / "table.tex"

    write_latex_table(path, Table("By hand", HEADERS, ROWS), data_label="")

    assert r"\begin{tabular}{lr}" in path.read_text()


def test_write_csv_table_writes_records_with_notes(tmp_path):
    write_csv_table(tmp_path / "table.csv", PAPER_TABLE, data_label="books")

    assert (tmp_path / "table.csv").read_text("utf-8-sig").splitlines() == [
        "method,mae,mae_sd,data,notes",
        "Hinge,1.04,,books,Not comparable.",
        "TCC,3,0.5,books,Not comparable.",
    ]


@pytest.mark.parametrize(
    "expected",
    [r"\label{tab:my-features}", r"\multicolumn{2}{c}{MAE (years)}", r"\cmidrule(lr){2-3}", r"\textbf{1.0 $\pm$ 0.1}"],
)
def test_write_latex_table_has_label_header_groups_and_bold_value(expected, tmp_path):
    write_latex_table(tmp_path / "my_features.tex", PAPER_TABLE, data_label="books")

    assert expected in (tmp_path / "my_features.tex").read_text()


@requires_latex
def test_write_latex_table_compiles_with_booktabs_alone(tmp_path):
    write_latex_table(tmp_path / "features.tex", PAPER_TABLE, data_label="my_books")

    assert "Output written" in compile_latex_tables([tmp_path / "features.tex"], tmp_path, packages=["booktabs"])


def test_write_figure_embeds_truetype_fonts_in_pdf(tmp_path):
    figure = Figure()
    figure.suptitle("MAE (years)")

    write_figure(tmp_path / "figure.pdf", figure)

    content = (tmp_path / "figure.pdf").read_bytes()
    assert b"/FontFile2" in content
    assert b"/Type3" not in content
