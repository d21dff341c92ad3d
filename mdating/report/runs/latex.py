"""Formatting a table as LaTeX source."""

import re
import textwrap
from collections.abc import Sequence

from mdating.report.table import NumberCell, Table

#: A hyphen that starts a word and precedes a digit.
_MINUS_SIGN_PATTERN = re.compile(r"(?<!\S)-(?=\d)")

_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a row, these two would be parsed as arguments of the previous row's line break.
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "−": "$-$",
}

#: The zero-width non-joiner and joiner are not printable, but they are part of Persian spelling.
_ZERO_WIDTH_JOINERS = "\u200c\u200d"

# Text is wrapped at these widths, in characters.
_HEADER_WIDTH = 10
_CELL_WIDTH = 40


def format_latex_table(table: Table, *, label: str, data_label: str) -> str:
    r"""Format a `table` environment, which requires the package booktabs.

    With the package graphicx, a table that is wider than the text is scaled down.

    Args:
        table: The table. Its title is the caption, and its notes and explanation are printed below it.
        label: The name for `\ref`, without the prefix `tab:`.
        data_label: The name of the corpus for the caption, or an empty string to omit it.

    Returns:
        The source.
    """
    alignments = ["r" if is_numeric else "l" for is_numeric in table.find_numeric_columns()]
    header_cells = [
        _stack_lines(_wrap_text(header, _HEADER_WIDTH), alignment=alignment, position="b")
        for header, alignment in zip(table.headers, alignments, strict=True)
    ]
    label = re.sub(r"[\W_]+", "-", label)
    lines = [
        r"% Needs \usepackage{booktabs}. With \usepackage{graphicx}, a wide table is scaled to fit.",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_escape_text(_format_caption(table, data_label))}}}",
        rf"\label{{tab:{label}}}",
        r"\medskip\small\setlength{\tabcolsep}{4pt}",
        r"\providecommand{\resizebox}[3]{#3}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join(alignments)}}}",
        r"\toprule",
        *_format_header_groups(table),
        _format_row(header_cells),
        r"\midrule",
        *(_format_row(list(map(_format_cell, row, alignments, strict=True))) for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}}",
        *_format_footnote(table),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _format_caption(table: Table, data_label: str) -> str:
    sentences = [table.title if table.title.endswith("?") else f"{table.title}."]
    if data_label:
        sentences.append(f"Data: {data_label}.")
    return " ".join(sentences)


def _format_footnote(table: Table) -> list[str]:
    text = _escape_text(" ".join([*table.notes, table.caption]))
    if not text:
        return []
    return [rf"\par\medskip\parbox{{\linewidth}}{{\footnotesize {text}}}"]


def _format_header_groups(table: Table) -> list[str]:
    """Format the row of headers that span several columns, and the rules below them."""
    if not table.header_groups:
        return []
    cells = []
    rules = []
    first_column = 1
    for header, column_count in table.header_spans:
        cells.append(rf"\multicolumn{{{column_count}}}{{c}}{{{_escape_text(header)}}}")
        if header:
            rules.append(rf"\cmidrule(lr){{{first_column}-{first_column + column_count - 1}}}")
        first_column += column_count
    return [_format_row(cells), "".join(rules)]


def _format_row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _format_cell(cell: object, alignment: str) -> str:
    if not isinstance(cell, NumberCell):
        return _stack_lines(_wrap_text(str(cell), _CELL_WIDTH), alignment=alignment, position="t")
    text = _escape_text(cell.text)
    lines = [rf"\textbf{{{text}}}" if cell.is_best else text]
    if cell.published:
        lines.append(rf"{{\footnotesize[{_escape_text(cell.published)}]}}")
    return _stack_lines(lines, alignment=alignment, position="t")


def _wrap_text(text: str, width: int) -> list[str]:
    """Wrap text at spaces, and escape each line."""
    lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    return [_escape_text(line) for line in lines]


def _stack_lines(lines: Sequence[str], *, alignment: str, position: str) -> str:
    """Put several lines into one cell, whose top (`t`) or bottom (`b`) line is on the row's baseline."""
    if len(lines) < 2:
        return "".join(lines)
    content = r"\\".join(lines)
    return rf"\begin{{tabular}}[{position}]{{@{{}}{alignment}@{{}}}}{content}\end{{tabular}}"


def _escape_text(text: str) -> str:
    r"""Escape LaTeX's special characters, collapse whitespace, and remove control characters.

    >>> print(_escape_text("[a_b] 80% of -1.5 ± 2, 1300-1325"))
    {[}a\_b] 80\% of $-$1.5 $\pm$ 2, 1300-1325
    >>> len(_escape_text("a\u200cb\x00"))
    3
    """
    text = " ".join(text.split())
    text = _MINUS_SIGN_PATTERN.sub("−", text)
    characters = [character for character in text if character.isprintable() or character in _ZERO_WIDTH_JOINERS]
    return "".join(_ESCAPES.get(character, character) for character in characters)
