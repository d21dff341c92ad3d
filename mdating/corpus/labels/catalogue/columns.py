"""Interpret the header of a catalogue: the role of each column, and the unit and era of a date column.

A *role* is the meaning of a column, such as "file" or "date". A *unit* is "year" or "century". An *era* is "CE",
"BCE" or "AH".
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

from mdating.corpus.dates.eras import ERA_PATTERNS, normalize_name
from mdating.corpus.dates.terms import CE_OR_AH, NumberUnit
from mdating.corpus.dates.text import contains_arabic_script

#: The roles of the columns that contain dates.
DATE_ROLES = ("date", "not_before", "not_after")

# The header names of each role, in lower case and without accents, spaces or punctuation.
# If a catalogue has several columns of one role, the one whose name is listed first is preferred.
_HEADER_NAMES = {
    "file": """
        file filename filepath path imagefile imagefilename imagepath imagename image img scan files images filenames
        manifest iiif iiifmanifest manifesturl iiifurl imageurl imageuri imagelink iiifimage url
        fichier nomdefichier nomdufichier datei dateiname bild nomefile immagine archivo nombredearchivo fichero imagen
        photo pdf
        الملف الصورة
    """,
    "not_before": """
        notbefore earliest from start begin min lower lowerbound terminuspostquem postquem tpq notbeforedate
        von debut desde dal
    """,
    "not_after": """
        notafter latest to end max upper upperbound terminusantequem antequem taq notafterdate until
        bis fin hasta al
    """,
    "date": """
        date dates dating dated origdate dateoforigin origindate daterange datetext productiondate dateofproduction
        copydate manuscriptdate
        datation datierung datum entstehungszeit datazione data fecha datacion
        التاريخ تاريخ تاريخالنسخ
    """,
    "calendar": """
        calendar datecalendar calendarsystem calendrier kalender calendario
        التقويم
        era
    """,
    "manuscript": """
        manuscript manuscriptid manuscriptname shelfmark ms msid mss callnumber classmark codex signature
        signatur cote manuscrit handschrift segnatura manoscritto signatura manuscrito
        document book
    """,
    "writer": "writer writerid scribe scribeid copyist hand copiste scripteur schreiber copista scriba escriba",
    "fold": "fold cvfold foldid",
    "split": "split",
    "page": "page pagenumber pageno pagenr pagenum pages pdfpage canvas seite pagina",
    "region": "region box xywh",
    "image_size": "imagesize",
    "rotation": "rotation",
    "mirrored": "mirrored",
}
# A header that is only a unit or an era ("Year", "AH", "Century") is a date column of the lowest precedence.
_YEAR_HEADER_RANK = 100
_CENTURY_HEADER_RANK = 200

# These match the output of `normalize_name`.
_UNIT_PATTERNS: dict[NumberUnit, str] = {
    "century": "century|centuries|siecle|jahrhundert|secolo|siglo|saeculum|القرن",
    "year": "years?|annee|jahr|anno|ano|السنة|سنة",
}
_ERA_OR_UNIT_PATTERN = "|".join([*ERA_PATTERNS.values(), *_UNIT_PATTERNS.values()])


class _RankedRole(NamedTuple):
    role: str
    rank: int


def _index_header_names() -> dict[str, _RankedRole]:
    roles_by_name = {}
    for role, names in _HEADER_NAMES.items():
        for rank, name in enumerate(names.split()):
            roles_by_name[name] = _RankedRole(role, rank)
    return roles_by_name


_ROLES_BY_NAME = _index_header_names()


@dataclass(frozen=True, kw_only=True)
class Column:
    """A column of a catalogue that mdating interprets.

    Attributes:
        index: The zero-based index of the column.
        header: The original text of the header cell.
        role: The meaning of the column, such as "file", "date", "not_before" or "manuscript".
        rank: The precedence among columns of the same role. The lowest is preferred.
        unit: The unit that the header states, as in "Century (AH)", or None.
        era: The era that the header states, or None. It is `CE_OR_AH` for an Arabic header that states none.
    """

    index: int
    header: str
    role: str
    rank: int
    unit: NumberUnit | None = None
    era: str | None = None

    def get_cell(self, cells: list[str]) -> str:
        """Return this column's cell in a row.

        Args:
            cells: The cells of the row.

        Returns:
            The text of the cell, or the empty string if the row is too short.
        """
        if self.index < len(cells):
            return cells[self.index]
        return ""


def parse_header(header_row: list[str]) -> dict[str, list[Column]]:
    """Find the columns whose header names a role.

    Args:
        header_row: The cells of a row that may be the header.

    Returns:
        The columns of each role that occurs, in order of preference: by rank, and then CE before other eras.

    Examples:
        >>> columns = parse_header(["File Name", "Notes", "Century (AH)"])
        >>> list(columns), columns["date"][0].unit, columns["date"][0].era
        (['file', 'date'], 'century', 'AH')
    """
    columns = []
    for index, header in enumerate(header_row):
        column = _parse_column(index, header)
        if column:
            columns.append(column)
    columns.sort(key=lambda column: (column.rank, column.era in ("AH", "BCE")))

    columns_by_role: dict[str, list[Column]] = {}
    for column in columns:
        columns_by_role.setdefault(column.role, []).append(column)
    return columns_by_role


def _parse_column(index: int, header: str) -> Column | None:
    words = normalize_name(header)
    era = CE_OR_AH if contains_arabic_script(header) else None
    ranked_role = _ROLES_BY_NAME.get(words.replace(" ", ""))
    if ranked_role:
        return Column(index=index, header=header, role=ranked_role.role, rank=ranked_role.rank, era=era)

    # The header of a date column may also state an era and a unit: "year_from", "Date (AH)".
    stated_eras = [name for name, pattern in ERA_PATTERNS.items() if _contains_word(words, pattern)]
    stated_units = [name for name, pattern in _UNIT_PATTERNS.items() if _contains_word(words, pattern)]
    if len(stated_eras) == 1:
        era = stated_eras[0]
    unit = stated_units[0] if len(stated_units) == 1 else None

    name = re.sub(rf"\b(?:{_ERA_OR_UNIT_PATTERN})\b", "", words).replace(" ", "")
    if not name and (stated_eras or stated_units):
        rank = _CENTURY_HEADER_RANK if unit == "century" else _YEAR_HEADER_RANK
        ranked_role = _RankedRole("date", rank)
    else:
        bound_name = name.removeprefix("date").removesuffix("date")  # "date_from", "End date"
        ranked_role = _ROLES_BY_NAME.get(name) or _ROLES_BY_NAME.get(bound_name)
    if not ranked_role or ranked_role.role not in DATE_ROLES:
        return None
    return Column(index=index, header=header, role=ranked_role.role, rank=ranked_role.rank, unit=unit, era=era)


def _contains_word(words: str, pattern: str) -> bool:
    return re.search(rf"\b(?:{pattern})\b", words) is not None
