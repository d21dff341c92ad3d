"""Find the local files or the URLs that contain the pages of a TEI record.

A *source* is such a file or URL. A *unit* is the whole manuscript of a record, or one of its parts.
"""

import os
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from mdating.corpus.labels.entries import PageSource
from mdating.corpus.labels.shelfmarks import make_shelfmark_key
from mdating.corpus.labels.tei.images import ImageReference
from mdating.corpus.labels.tei.records import TeiRecord, TeiUnit
from mdating.corpus.pages.http.download import is_url

# The sources of a unit, each with the texts that may name its folio.
type _FolioLabelsBySource = dict[PageSource, tuple[str, ...]]


class RecordSource(NamedTuple):
    """A file or URL of a record.

    Attributes:
        source: The path of a local file, or the URL of an image or manifest.
        folio_labels: The texts in the record that may name its folio, such as "12v", the most reliable first.
        part: The part that it belongs to, or None unless exactly one part refers to it.
    """

    source: PageSource
    folio_labels: tuple[str, ...]
    part: TeiUnit | None


class SourceFinder:
    """An index of the page files of a corpus, by path and by shelfmark.

    Args:
        root: The directory of the corpus.
        files: The page files under `root`.
        records: All records of the corpus.
    """

    def __init__(self, root: Path, files: list[Path], records: list[TeiRecord]) -> None:
        self._root = root
        self._files_by_real_path = {os.path.realpath(path): path for path in files}

        manuscript_keys: set[str] = set()
        for record in records:
            manuscript_keys.update(_make_name_keys(record.manuscript))
        self._files_by_name_key: dict[str, list[Path]] = defaultdict(list)
        for path in files:
            keys = {make_shelfmark_key(name) for name in path.relative_to(root).parts[:-1]}
            # In a manuscript's directory a number counts scans: 7/12.jpg is not a page of manuscript 12.
            is_scan_number = path.stem.isdecimal() and not keys.isdisjoint(manuscript_keys)
            if not is_scan_number:
                keys.add(make_shelfmark_key(path.stem))
            for key in keys:
                self._files_by_name_key[key].append(path)

    def find_sources(self, record: TeiRecord) -> list[RecordSource]:
        """Find the sources of a record by the first of these methods that finds any.

        1. The local files that the record names.
        2. The files and directories that are named after the record.
        3. The URLs of its images.
        4. The facsimiles that it links to.

        Args:
            record: One of the records that were passed to the constructor.

        Returns:
            The sources of the whole manuscript, followed by those that only its parts refer to.
        """
        lookups: list[Callable[[TeiUnit], _FolioLabelsBySource]] = [
            lambda unit: self._find_referenced_files(record, unit),
            lambda unit: self._find_files_by_name(record, unit),
            _find_image_urls,
            _find_facsimiles,
        ]
        for lookup in lookups:
            sources = _collect_sources(record, lookup)
            if sources:
                return sources
        return []

    def find_missing_images(self, record: TeiRecord) -> list[ImageReference]:
        """Find the images that a record references and that are missing from the corpus.

        Args:
            record: One of the records that were passed to the constructor.

        Returns:
            The images that have no local file. It is empty if none has one, since the record's pages then come
            from another source.
        """
        images = dict.fromkeys(record.images)
        missing_images = [image for image in images if self._find_image_file(record, image) is None]
        if len(missing_images) == len(images):
            return []
        return missing_images

    def _find_image_file(self, record: TeiRecord, image: ImageReference) -> Path | None:
        """Try each location, as written and percent-decoded, relative to the TEI file and then to the corpus."""
        relative_paths = []
        for location in image.locations:
            relative_paths.extend([location, unquote(location)])

        for relative_path in relative_paths:
            if "\0" in relative_path:  # `realpath` rejects the null character, which "%00" decodes to.
                continue
            for directory in (record.path.parent, self._root):
                real_path = os.path.realpath(directory / relative_path.replace("\\", "/"))
                if real_path in self._files_by_real_path:
                    return self._files_by_real_path[real_path]
        return None

    def _find_referenced_files(self, record: TeiRecord, unit: TeiUnit) -> _FolioLabelsBySource:
        folio_labels: _FolioLabelsBySource = {}
        for image in unit.images:
            path = self._find_image_file(record, image)
            if path:
                folio_labels.setdefault(path, image.labels)
        return folio_labels

    def _find_files_by_name(self, record: TeiRecord, unit: TeiUnit) -> _FolioLabelsBySource:
        """Find the files named after a unit. A name such as "Part 1" matches only among the manuscript's files."""
        manuscript_keys = tuple(_make_name_keys(record.manuscript))
        manuscript_files: set[Path] = set()
        for key in manuscript_keys:
            manuscript_files.update(self._files_by_name_key.get(key, []))

        folio_labels: _FolioLabelsBySource = {}
        for key in _make_name_keys(unit):
            for path in self._files_by_name_key.get(key, []):
                if key.startswith(manuscript_keys) or path in manuscript_files:
                    folio_labels[path] = ()
        return folio_labels


def _make_name_keys(unit: TeiUnit) -> list[str]:
    keys = [make_shelfmark_key(name) for name in unit.names]
    return [key for key in keys if key]


def _find_image_urls(unit: TeiUnit) -> _FolioLabelsBySource:
    folio_labels: _FolioLabelsBySource = {}
    for image in unit.images:
        url = next(filter(is_url, image.locations), None)
        if url:
            folio_labels.setdefault(url, image.labels)
    return folio_labels


def _find_facsimiles(unit: TeiUnit) -> _FolioLabelsBySource:
    return dict.fromkeys(unit.facsimile_urls, ())


def _collect_sources(record: TeiRecord, lookup: Callable[[TeiUnit], _FolioLabelsBySource]) -> list[RecordSource]:
    """Apply one lookup to the manuscript and to each part, and merge the results."""
    folio_labels = lookup(record.manuscript)
    parts_by_source: dict[PageSource, list[TeiUnit]] = {source: [] for source in folio_labels}
    for part in record.parts:
        for source in lookup(part):
            parts_by_source.setdefault(source, []).append(part)

    sources = []
    for source, parts in parts_by_source.items():
        only_part = parts[0] if len(parts) == 1 else None
        sources.append(RecordSource(source, folio_labels.get(source, ()), only_part))
    return sources
