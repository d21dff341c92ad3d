"""Select and read TEI files."""

import os
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mdating.corpus.labels.tei.records import TeiRecord, parse_records
from mdating.corpus.pages.xml_reader import has_leading_tag, read_xml

TEI_SUFFIXES = (".xml", ".tei")

_ROOT_TAGS = ("TEI", "teiCorpus", "msDesc")
# mdating names itself in the header of the TEI that it writes.
_PREDICTION_MARKER_PATH = "teiHeader//application[@ident='mdating']"


class TeiCatalogue(NamedTuple):
    """The content of some TEI files.

    Attributes:
        records: One record for each `msDesc`, in the order of the files.
        errors_by_path: For each file that cannot be read, the cause.
    """

    records: list[TeiRecord]
    errors_by_path: dict[Path, str]

    @property
    def is_empty(self) -> bool:
        """Whether the files are all valid, and describe no manuscript."""
        return not self.records and not self.errors_by_path


def select_tei_files(paths: list[Path]) -> list[Path]:
    """Select the TEI files, by their extension and their leading tag.

    Args:
        paths: Paths of any files.

    Returns:
        The readable TEI files among `paths`, in the same order.
    """
    return [path for path in paths if _is_tei_file(path)]


def read_tei_records(paths: list[Path]) -> TeiCatalogue:
    """Read the manuscript descriptions in TEI files, except in mdating's own predictions.

    Args:
        paths: The TEI files.

    Returns:
        The records, and the files that are unreadable or invalid.
    """
    records: list[TeiRecord] = []
    errors_by_path = {}
    for path in paths:
        try:
            root = read_xml(path)
            if root.find(_PREDICTION_MARKER_PATH) is None:
                records.extend(parse_records(path, root))
        except (ValueError, OSError) as error:
            errors_by_path[path] = f"cannot read the TEI file: {error}"
    return TeiCatalogue(_remove_shared_ids(_disambiguate_names(records)), errors_by_path)


def _disambiguate_names(records: list[TeiRecord]) -> list[TeiRecord]:
    """Name a record after its file if it has no shelfmark and shares its name: `xml:id` is unique only in one file."""
    name_counts = Counter(record.manuscript_name for record in records)
    record_counts = Counter(record.path for record in records)
    stem_counts = Counter(path.stem for path in record_counts)
    renamed_records = []
    for index, record in enumerate(records):
        shared_name = record.manuscript_name
        if "shelfmark" in record.columns or name_counts[shared_name] == 1:
            renamed_records.append(record)
            continue
        name = record.path.stem
        if stem_counts[name] > 1 or record_counts[record.path] > 1:
            name = f"{record.path.parent.name}/{name}, record {index + 1}"
        renamed_records.append(replace(_remove_lookup_name(record, shared_name), manuscript_name=name))
    return renamed_records


def _remove_shared_ids(records: list[TeiRecord]) -> list[TeiRecord]:
    """Stop matching files by an `xml:id` that several manuscripts have, such as the "ms" of Beta masaheft."""
    manuscript_names_by_id: dict[str, set[str]] = defaultdict(set)
    for record in records:
        manuscript_names_by_id[record.xml_id].add(record.manuscript_name)
    updated_records = []
    for record in records:
        is_shared = len(manuscript_names_by_id[record.xml_id]) > 1
        is_file_stem = record.xml_id == record.path.stem
        updated_records.append(_remove_lookup_name(record, record.xml_id) if is_shared and not is_file_stem else record)
    return updated_records


def _remove_lookup_name(record: TeiRecord, name: str) -> TeiRecord:
    lookup_names = [lookup_name for lookup_name in record.manuscript.names if lookup_name != name]
    return replace(record, manuscript=replace(record.manuscript, names=lookup_names))


def _is_tei_file(path: Path) -> bool:
    if path.suffix.lower() not in TEI_SUFFIXES:
        return False
    return os.access(path, os.R_OK) and path.is_file() and has_leading_tag(path, *_ROOT_TAGS)
