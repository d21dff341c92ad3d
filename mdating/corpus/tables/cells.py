"""Detect and normalize the cell values that a spreadsheet program has lost or reformatted."""

import re
import unicodedata
from decimal import Decimal

#: A table as a list of rows, each a list of cell texts. Rows may differ in length.
type Rows = list[list[str]]

#: The placeholder that the workbook reader substitutes for a formula without a computed value.
UNCOMPUTED_FORMULA = "#FORMULA"
#: The suffix that the workbook reader adds to a date cell whose value was probably typed as a year or a range.
SUSPECT_DATE_SUFFIX = " (formatted as a date)"

_ERROR_VALUE = re.compile(
    r"""
      \# (?! N/A | NV$ )            # "#N/A" and the German "#NV" are missing values, and not errors.
      (?:
          [A-ZÄÉÜ/0_¡¿]+ [!?]       # "#REF!", "#DIV/0!", "#NAME?", and their translations.
        | GETTING_DATA
        | \#{3,}                    # A column that was too narrow for its value.
      )
    | Err:\d+                       # LibreOffice's "Err:502".
    | =.+                           # The source of a formula.
    """,
    re.VERBOSE,
)
# A spreadsheet completes "12-13" to a day of the current year, so any day from 2000 is suspect.
_RECENT_DAY = re.compile(
    r"""
    (?:
        20\d\d (?P<after_year>[-/.]) \d\d? (?P=after_year) \d\d?          # "2026-12-13"
      | \d\d? (?P<after_day>[-/.]) \w{1,3} (?P=after_day) [ ]? 20\d\d     # "13/12/2026", "13-Dec-2026"
    )
    (?: [ T] \d\d?: .* )?                                                 # A time of day.
    """,
    re.VERBOSE,
)
# "1,000", "1 000 001"
_GROUPED_INTEGER = re.compile(r"[1-9]\d{0,2} (?P<separator>[,.' ]) \d{3} (?: (?P=separator) \d{3} )*", re.VERBOSE)
# "01", "1,0", "1.2E+01"
_DECIMAL_NUMBER = re.compile(r"\d{1,30} (?:[.,]\d{1,30})? (?:[eE]\+\d\d?)?", re.VERBOSE)


def describe_cell_error(cell: str) -> str | None:
    """Describe why a cell has no value, if its formula failed or was never computed.

    Args:
        cell: The text of the cell.

    Returns:
        A phrase that completes the sentence 'The column "date" ...', or None if the cell has a value.
    """
    if cell == UNCOMPUTED_FORMULA:
        return "contains a formula with no computed value; open the file in a spreadsheet program and save it"
    if _ERROR_VALUE.fullmatch(cell):
        return f"contains {cell} instead of a value"
    return None


def is_autoconverted_date(cell: str) -> bool:
    """Check whether a spreadsheet probably auto-converted a year, or a range such as "12-13", to a day.

    Args:
        cell: The text of the cell.

    Returns:
        True if the workbook reader marked the cell as suspect, or if it is a day in the years 2000 to 2099.
    """
    return cell.endswith(SUSPECT_DATE_SUFFIX) or _RECENT_DAY.fullmatch(cell) is not None


def normalize_integer(cell: str) -> str:
    """Convert an integer in any spreadsheet number format to its canonical form.

    Args:
        cell: The text of the cell.

    Returns:
        The digits of the integer, or `cell` unchanged if it is not a non-negative integer.

    Examples:
        >>> [normalize_integer(cell) for cell in ("01", "1,0", "1 000 001", "1.2E+01", "1.5", "12r")]
        ['1', '1', '1000001', '12', '1.5', '12r']
    """
    text = unicodedata.normalize("NFKC", cell)
    if _GROUPED_INTEGER.fullmatch(text):
        return re.sub(r"\D", "", text)
    if _DECIMAL_NUMBER.fullmatch(text):
        number = Decimal(text.replace(",", "."))
        if number == int(number):
            return str(int(number))
    return cell
