"""Infer dates from paths alone, for a corpus that has no catalogue.

Three layouts are recognized:

- "mps": files named like `MPS1300_0056.ppm`, after the key year of the Medieval Paleographical Scale.
- "folders": directories named by date, such as `s. XIV/Vat. 88/f001r.tif`. The next level is the manuscript.
- "kertas": files named `CCNNNN.jpg`, or one directory per century, where `CC` is a Hijri century.
"""

import re
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import NamedTuple

from mdating.corpus.calendars import DateRange, convert_hijri_century
from mdating.corpus.dates.parser import parse_date
from mdating.corpus.dates.reigns import EMPTY_REIGN_TABLE
from mdating.corpus.dates.text import normalize_text
from mdating.corpus.labels.entries import CorpusEntry, LabellingResult, SkippedPage
from mdating.corpus.pages import list_source_pages
from mdating.corpus.pages.names import escape_file_name
from mdating.errors import DateError, MdatingError

_MPS_FILE_NAME = re.compile(r"MPS(?P<key_year>1\d{3})[_-]\d", re.IGNORECASE)
_MPS_MARGIN_YEARS = 5
_NOT_MPS_REASON = "the file name does not match the pattern MPS1300_0001"

_KERTAS_FILE_STEM = re.compile(r"(?P<century>[0-9]{1,2})[0-9]{4}")
_KERTAS_CENTURIES = range(1, 15)
_KERTAS_HINT = 'If this is the KERTAS dataset, include "kertas" in the name of the corpus directory.'
# The fraction of the files that must fit the KERTAS scheme.
_MIN_KERTAS_FRACTION = 0.9
# From this serial number, a name is more likely a scanner's counter or a camera's HHMMSS.
_MIN_SUSPECT_SERIAL = 3000
# The end of a camera's YYMMDD.
_MONTH_AND_DAY = re.compile(r"(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])")

# Normalized directory names. "7", "7th" and "century 7" do not say whether they are CE or AH.
_AMBIGUOUS_CENTURY = re.compile(r"(?:(?:century|cent|c)\W?)?(?P<century>\d{1,2})(?:st|nd|rd|th)?")
# "7th century" is CE, unless the corpus is KERTAS.
_ORDINAL_CENTURY = re.compile(r"(?P<century>\d{1,2})(?:st|nd|rd|th)?\W?century")
# A container, which is a directory above the dated ones: "train", "validation set", "scans".
_CONTAINER_NAME = re.compile(r"(?:train|test|val)(?:ing|id|idation)?(?:\W?(?:set|data))?|dev|images|pages|scans")
# "001", "II"
_SERIAL_NUMBER = re.compile(r"0+\d\d?|i+|i?v", re.IGNORECASE)

_MAX_LISTED_DIRECTORIES = 5  # In an error message.


@dataclass(frozen=True)
class PathLabel:
    """The labels that are inferred from a file's path.

    Attributes:
        dates: The date of the file's pages.
        date_text: The text of the date, derived from the path.
        manuscript: The name of the manuscript, or None if the path has none.
    """

    dates: DateRange
    date_text: str
    manuscript: str | None = None


#: For each relative path, its label, or the reason why it has none.
type LabelsByPath = dict[PurePath, PathLabel | str]


class InferredLabels(NamedTuple):
    """The result of `infer_labels`.

    Attributes:
        layout: "mps", "folders" or "kertas".
        labels: For each file, its label, or the reason why it has none.
    """

    layout: str
    labels: LabelsByPath


def infer_labels(root: Path, files: list[PurePath], *, hijri_folders: bool) -> InferredLabels | None:
    """Detect the layout of a corpus, and label its files.

    Args:
        root: The directory of the corpus. "kertas" in its name resolves any ambiguity in favour of KERTAS.
        files: The page files, relative to `root`. There must be at least one.
        hijri_folders: Whether bare numbers in names are known to be Hijri centuries.

    Returns:
        The layout and the labels, or None if the paths fit no layout.

    Raises:
        MdatingError: If it is ambiguous whether the numbers in the names are Hijri centuries.
    """
    mps_labels = {file: _parse_mps_name(file) for file in files}
    if any(mps_labels.values()):
        labels: LabelsByPath = {file: label or _NOT_MPS_REASON for file, label in mps_labels.items()}
        return InferredLabels("mps", labels)

    is_kertas_root = "kertas" in root.resolve().name.lower()
    directory_labels = _infer_from_directories(files, hijri_folders=hijri_folders, is_kertas_root=is_kertas_root)
    if directory_labels:
        return directory_labels

    if _are_kertas_names(files, is_kertas_expected=hijri_folders or is_kertas_root):
        return InferredLabels("kertas", {file: _label_kertas_file(file) for file in files})
    return None


def build_entries(root: Path, labels: LabelsByPath, *, cache_dir: Path | None) -> LabellingResult:
    """List the pages of each labelled file.

    Args:
        root: The directory of the corpus.
        labels: The labels from `infer_labels`.
        cache_dir: The cache directory for IIIF manifests, or None for the default one.

    Returns:
        One entry for each page, and one skipped item for each file without a label. A file with several pages
        counts as one manuscript, unless its path names one.
    """
    entries = []
    skipped_pages = []
    for file, label in labels.items():
        display_name = file.as_posix()
        if isinstance(label, str):
            skipped_pages.append(SkippedPage(escape_file_name(display_name), page=None, reason=label))
            continue

        pages = list_source_pages(root / file, display_name, cache_dir=cache_dir)
        manuscript = None
        if label.manuscript:
            manuscript = escape_file_name(label.manuscript)
        elif len(pages) > 1:
            manuscript = escape_file_name(display_name)
        for page in pages:
            entries.append(
                CorpusEntry(page, label.dates, manuscript, writer=None, fold=None, date_text=label.date_text)
            )
    return LabellingResult(entries, skipped_pages)


def _parse_mps_name(file: PurePath) -> PathLabel | None:
    match = _MPS_FILE_NAME.match(file.name)
    if not match:
        return None
    key_year = int(match["key_year"])
    dates = DateRange(key_year - _MPS_MARGIN_YEARS, key_year + _MPS_MARGIN_YEARS)
    return PathLabel(dates, f"MPS{match['key_year']}")


def _parse_kertas_century(file: PurePath) -> int | None:
    match = _KERTAS_FILE_STEM.fullmatch(file.stem)
    if match and int(match["century"]) in _KERTAS_CENTURIES:
        return int(match["century"])
    return None


def _label_kertas_file(file: PurePath) -> PathLabel | str:
    century = _parse_kertas_century(file)
    if century is None:
        return "the file name does not match the pattern CCNNNN.jpg"
    return _make_hijri_label(century)


def _make_hijri_label(century: int, *, manuscript: str | None = None) -> PathLabel:
    return PathLabel(convert_hijri_century(century), f"century {century} AH", manuscript)


def _are_kertas_names(files: list[PurePath], *, is_kertas_expected: bool) -> bool:
    """Distinguish KERTAS names from a scanner's counter, and from a camera's YYMMDD or HHMMSS."""
    kertas_files = [file for file in files if _parse_kertas_century(file)]
    numeric_name_count = sum(file.stem.isdecimal() for file in files)
    if len(kertas_files) < _MIN_KERTAS_FRACTION * numeric_name_count or len(kertas_files) < len(files) / 2:
        return False
    distinct_centuries = {_parse_kertas_century(file) for file in kertas_files}
    if len(distinct_centuries) < 2:
        return False
    if is_kertas_expected:
        return True

    serials = [file.stem[-4:] for file in kertas_files]
    has_high_serial = any(int(serial) >= _MIN_SUSPECT_SERIAL for serial in serials)
    if has_high_serial or all(_MONTH_AND_DAY.fullmatch(serial) for serial in serials):
        raise MdatingError(
            f"Found no dates: file names such as {kertas_files[0].name} may be camera or scanner serial numbers. "
            f"Provide a catalogue. {_KERTAS_HINT}"
        )
    return True


def _infer_from_directories(
    files: list[PurePath], *, hijri_folders: bool, is_kertas_root: bool
) -> InferredLabels | None:
    """Label each file by its date directory, or return None if no directory is named by date."""
    directories_by_file = _find_date_directories(files)
    hijri_centuries = _find_hijri_centuries(
        directories_by_file, hijri_folders=hijri_folders, is_kertas_root=is_kertas_root
    )

    labels: LabelsByPath = dict.fromkeys(files, "not in a directory named by date")
    for file, directory in directories_by_file.items():
        inner_parts = file.relative_to(directory).parts
        manuscript = f"{directory.name}/{inner_parts[0]}" if len(inner_parts) > 1 else None
        if directory in hijri_centuries:
            labels[file] = _make_hijri_label(hijri_centuries[directory], manuscript=manuscript)
            continue
        try:
            labels[file] = PathLabel(_parse_directory_date(directory.name), directory.name, manuscript)
        except DateError as error:
            labels[file] = str(error)

    if not any(isinstance(label, PathLabel) for label in labels.values()):
        return None
    layout = "kertas" if hijri_centuries else "folders"
    return InferredLabels(layout, labels)


def _find_hijri_centuries(
    directories_by_file: dict[PurePath, PurePath], *, hijri_folders: bool, is_kertas_root: bool
) -> dict[PurePath, int]:
    """Find the directories whose number is a Hijri century, and raise `MdatingError` if that is undecidable."""
    centuries: dict[PurePath, int] = {}
    ambiguous_names: dict[PurePath, str] = {}
    for directory in dict.fromkeys(directories_by_file.values()):
        name = normalize_text(directory.name.replace("_", " "))
        ambiguous_match = _AMBIGUOUS_CENTURY.fullmatch(name)
        if ambiguous_match:
            ambiguous_names[directory] = name
        match = ambiguous_match or _ORDINAL_CENTURY.fullmatch(name)
        if match:
            centuries[directory] = int(match["century"])

    could_be_hijri = all(century in _KERTAS_CENTURIES for century in centuries.values())
    if could_be_hijri and (is_kertas_root or _has_matching_kertas_names(directories_by_file, centuries)):
        return centuries
    if could_be_hijri and hijri_folders:
        return {directory: centuries[directory] for directory in ambiguous_names}

    # If some century is too late to be AH, then "7th" is CE, but "7" may still be a year.
    undecidable_names = [
        directory.name for directory, name in ambiguous_names.items() if could_be_hijri or name.isdigit()
    ]
    if undecidable_names:
        listed_names = ", ".join(undecidable_names[:_MAX_LISTED_DIRECTORIES])
        raise MdatingError(
            f"The directory names {listed_names} may be years, centuries CE or centuries AH. "
            f"Use names such as '7th century CE' or '7th century AH', or provide a catalogue. {_KERTAS_HINT}"
        )
    return {}


def _has_matching_kertas_names(directories_by_file: dict[PurePath, PurePath], centuries: dict[PurePath, int]) -> bool:
    """Check whether the files in the numbered directories have KERTAS names of the same century."""
    agreements = [
        _parse_kertas_century(file) == centuries[directory]
        for file, directory in directories_by_file.items()
        if directory in centuries
    ]
    return sum(agreements) >= _MIN_KERTAS_FRACTION * len(agreements)


def _find_date_directories(files: list[PurePath]) -> dict[PurePath, PurePath]:
    """Find for each file the directory that should name its date: the outermost that is not just a container."""
    min_depth = _count_shared_containers(files)
    directories_by_file = {}
    for file in files:
        for depth in range(min_depth, len(file.parts) - 1):
            name = file.parts[depth].lower().replace("_", " ")
            if not _CONTAINER_NAME.fullmatch(name):
                directories_by_file[file] = PurePath(*file.parts[: depth + 1])
                break
    return directories_by_file


def _count_shared_containers(files: list[PurePath]) -> int:
    """Count the leading directories that all files share, up to the first that is named by date."""
    directory_names = files[0].parts[:-1]
    for depth, name in enumerate(directory_names):
        if any(file.parts[depth] != name for file in files) or _is_date_name(name):
            return depth
    return len(directory_names)


def _is_date_name(name: str) -> bool:
    try:
        _parse_directory_date(name)
    except DateError:
        return False
    return True


def _parse_directory_date(name: str) -> DateRange:
    if _SERIAL_NUMBER.fullmatch(name):
        raise DateError(f'The directory name "{name}" is a serial number, not a date.')
    # An underscore is a dash between digits ("1300_1325"), and a space elsewhere.
    text = re.sub(r"(?<=\d)_(?=\d)", "-", name).replace("_", " ")
    # Regnal years are disabled, because "1 John" is a book of the Bible.
    dates = parse_date(text, reigns=EMPTY_REIGN_TABLE)
    if dates.hijri:
        # "7 AH" is a century, because no corpus dates from the year 7 AH.
        return parse_date(text, unit="century")
    return dates
