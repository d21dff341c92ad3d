"""Writing tables and figures as files for a publication: CSV, LaTeX, PDF and SVG."""

import re
from collections.abc import Collection, Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from mdating.io.atomic_write import write_atomically, write_csv, write_text
from mdating.report.runs.latex import format_latex_table
from mdating.report.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ExportFormat = Literal["csv", "tex", "pdf", "svg"]

_FIGURE_FORMATS = ("pdf", "svg")
_MAX_FILE_STEM_LENGTH = 60

#: TrueType. Matplotlib's default, Type 3, is rejected by many publishers.
_PDF_FONT_TYPE = 42


def export_tables_and_figures(
    tables: Iterable[Table],
    figures: Mapping[str, Figure],
    output_directory: Path,
    *,
    formats: Collection[ExportFormat],
    data_label: str,
) -> None:
    """Write each table and figure to a file that is named after its title. Duplicate names get a numeric suffix.

    Args:
        tables: The tables. Those without rows are skipped.
        figures: The figures, by title.
        output_directory: The parent of the subdirectories `tables` and `figures`, which are created as needed.
        formats: `csv` and `tex` apply to tables, and `pdf` and `svg` to figures.
        data_label: The name of the corpus, which every table states.

    Raises:
        MdatingError: If a file in `output_directory` cannot be written.
    """
    used_stems: set[str] = set()
    for table in tables:
        if not table.rows:
            continue
        stem = _make_unique_stem(table.title, used_stems)
        used_stems.add(stem)
        if "csv" in formats:
            write_csv_table(output_directory / "tables" / f"{stem}.csv", table, data_label=data_label)
        if "tex" in formats:
            write_latex_table(output_directory / "tables" / f"{stem}.tex", table, data_label=data_label)

    for title, figure in figures.items():
        stem = _make_unique_stem(title, used_stems)
        used_stems.add(stem)
        for figure_format in _FIGURE_FORMATS:
            if figure_format in formats:
                write_figure(output_directory / "figures" / f"{stem}.{figure_format}", figure)


def write_csv_table(path: Path, table: Table, *, data_label: str) -> None:
    """Write the records of a table as CSV, or its rows if it has no records.

    Args:
        path: The file to write.
        table: The table. Its notes, if any, fill an added column `notes`.
        data_label: The name of the corpus, which fills an added column `data`.

    Raises:
        MdatingError: If `path` cannot be written.
    """
    headers = [header.lower() for header in table.headers]
    records = table.records or [dict(zip(headers, row, strict=True)) for row in table.rows]
    added_cells = {"data": data_label}
    if table.notes:
        added_cells["notes"] = " ".join(table.notes)
    columns = dict.fromkeys(chain(*records, added_cells))
    write_csv(path, list(columns), [{**record, **added_cells} for record in records])


def write_latex_table(path: Path, table: Table, *, data_label: str) -> None:
    """Write a table as a LaTeX `table` environment, which requires the package booktabs.

    Args:
        path: The file to write. The table's label is `tab:` and its stem.
        table: The table.
        data_label: The name of the corpus for the caption, or an empty string to omit it.

    Raises:
        MdatingError: If `path` cannot be written.
    """
    write_text(path, format_latex_table(table, label=path.stem, data_label=data_label))


def write_figure(path: Path, figure: Figure) -> None:
    """Write a figure atomically.

    Args:
        path: The file to write. Its suffix determines the format.
        figure: The Matplotlib figure to save.

    Raises:
        MdatingError: If `path` cannot be written.
    """
    from matplotlib import rc_context

    with write_atomically(path) as temporary_path, rc_context({"pdf.fonttype": _PDF_FONT_TYPE}):
        figure.savefig(temporary_path, format=path.suffix.removeprefix(".").lower())


def _make_unique_stem(title: str, used_stems: Collection[str]) -> str:
    """Make a file stem from the words of `title` before any parenthesis, with a number if the stem is in use."""
    main_title, _, _ = title.partition(" (")
    words = re.findall(r"\w+", main_title.lower())
    base_stem = "-".join(words)[:_MAX_FILE_STEM_LENGTH]
    stem = base_stem
    suffix_number = 2
    while stem in used_stems:
        stem = f"{base_stem}-{suffix_number}"
        suffix_number += 1
    return stem
