"""Addition of the user's files, directories and URLs to a workbench, and detection of changes to the files."""

import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import NamedTuple

from mdating.corpus.pages import Page, list_pages, list_source_pages
from mdating.corpus.pages.http.download import is_url
from mdating.corpus.pages.names import escape_file_name, unescape_file_name
from mdating.corpus.pages.page import IiifPage
from mdating.inference.volumes.grouping import find_volume_sources
from mdating.report.formatting import format_page_name
from mdating.workbench.database import Database
from mdating.workbench.entry import Entry
from mdating.workbench.fingerprints import (
    compute_fingerprint,
    compute_image_file_hash,
    compute_regions_hash,
    compute_source_fingerprint,
)
from mdating.workbench.input_paths import resolve_input_path
from mdating.workbench.location import Location, NewLocation
from mdating.workbench.location_selection import LocationSelector
from mdating.workbench.page_identity import Observation, PageIdentifier
from mdating.workbench.repositories.entries import EntryRepository
from mdating.workbench.repositories.locations import LocationRepository
from mdating.workbench.repositories.pages import PageRepository
from mdating.workbench.repositories.volumes import VolumeKind, VolumeRepository

_IIIF_DOCUMENT_SUFFIX_PATTERN = re.compile(r"/(manifest|info)(\.json)?([?#].*)?$")
# A directory with such a name is named together with its parent, since the name alone identifies no manuscript.
_GENERIC_DIRECTORY_PATTERN = re.compile(r"(image|img|scan|page|photo|master|jpe?g|tiff?|png|jp2)s?", re.IGNORECASE)
_MAX_VOLUME_NAME_COMPONENTS = 3
_DROPPED_DIRECTORY_PREFIX = "dropped "  # It is stored in users' databases.
_FILES_PER_TRANSACTION = 200  # The rows of a large directory appear while its later files are hashed.


class ImportResult(NamedTuple):
    """The effect of adding an input.

    Attributes:
        page_ids: The ID of each distinct page of the input, new or existing, in input order.
        added_count: The number of those pages that are new, or were restored.
        known_count: The number of the input's pages that got no row, because their image has one.
    """

    page_ids: list[int]
    added_count: int
    known_count: int


class _ListedFile(NamedTuple):
    """The pages of one file or manifest, and the volume that they join."""

    source: str
    pages: Sequence[Page]
    volume_name: str


class PageImporter:
    """Lists and hashes inputs, and records their locations. The user's files are never written.

    Every method raises `MdatingError` on a SQLite error.

    Args:
        database: The workbench database.
        pages: The repository that will read the pages, and so needs the credentials of their URLs.
    """

    def __init__(self, database: Database, pages: PageRepository) -> None:
        self._database = database
        self._pages = pages
        self._entries = EntryRepository(database)
        self._locations = LocationRepository(database)
        self._volumes = VolumeRepository(database)
        self._identifier = PageIdentifier(database)
        self._selector = LocationSelector(database)

    def add_input(self, path_or_url: str, *, restore_removed: bool = True) -> ImportResult:
        """Add the pages of a file, a directory or a IIIF URL.

        Args:
            path_or_url: A path or a IIIF URL. A file is read from this location, and is not copied.
            restore_removed: Whether to restore the pages of the input that the user has removed.

        Returns:
            The pages of the input.

        Raises:
            MdatingError: If the input is a directory without pages.
        """
        if not is_url(path_or_url):
            path_or_url = resolve_input_path(path_or_url)
        pages = list_pages(path_or_url, cache_dir=self._pages.download_directory)
        files = []
        with self._database.transaction():
            for source, page_group in itertools.groupby(pages, key=lambda page: page.file):
                file_pages = list(page_group)
                volume_name = self._name_volume(file_pages, source=source, directory_prefix="")
                files.append(_ListedFile(source, file_pages, volume_name))
        populated_names = self._volumes.count_pages()
        result = self._add_files(files, restore_removed=restore_removed)

        page_ids_by_new_volume = defaultdict(list)
        for source, _, volume_name in files:
            location = self._locations.find_location(source, 1)
            if location is not None and volume_name not in populated_names:
                page_ids_by_new_volume[volume_name].append(location.page_id)
        for volume_name, page_ids in page_ids_by_new_volume.items():
            self.merge_repeated_directory(volume_name, page_ids)
        return result

    def add_upload(self, path: Path, upload_name: str, *, drop_id: str = "") -> tuple[ImportResult, str]:
        """Add the pages of an uploaded file.

        Args:
            path: The workbench's copy of the file.
            upload_name: The name that the browser sent. It includes the directories, if a directory was dropped.
            drop_id: The ID of the drop. A browser hides the parents of a dropped directory, so directories of
                different drops are different volumes even if their names are equal.

        Returns:
            The pages of the file, and the name of the volume that its new pages have joined.
        """
        pages = list_source_pages(path, upload_name, cache_dir=self._pages.download_directory)
        source = escape_file_name(str(path))
        volume_name = self._name_volume(pages, source=source, directory_prefix=f"{_DROPPED_DIRECTORY_PREFIX}{drop_id}/")
        return self._add_files([_ListedFile(source, pages, volume_name)], restore_removed=True), volume_name

    def add_copy(self, path: Path, page_entry: Entry) -> list[int]:
        """Record a copy of the file of a page, under the same name.

        Args:
            path: The copy.
            page_entry: The entry of a whole page of the original file.

        Returns:
            The ID of each page of the file.
        """
        listed_file = self._list_file(escape_file_name(str(path)), page_entry.file, volume_name=page_entry.volume)
        return self._add_files([listed_file], restore_removed=False).page_ids

    def merge_repeated_directory(self, volume_name: str, page_ids: Iterable[int]) -> None:
        """Move the new pages of a directory to an earlier volume, if they are additions to that directory.

        That is so if the earlier volume came from a directory of the same name, and most of its pages are in this one.

        Args:
            volume_name: The volume that was created for the directory.
            page_ids: The IDs of all pages of the directory, new or existing.
        """
        volume = self._volumes.get_volume(volume_name)
        if volume.source is None or volume.kind != VolumeKind.UNCONFIRMED:
            return
        with self._database.transaction():
            pages = self._entries.get_entries(set(page_ids))
            for earlier_name in dict.fromkeys(page.volume for page in pages if page.volume != volume_name):
                earlier_source = self._volumes.get_volume(earlier_name).source or ""
                has_same_name = _get_directory_name(earlier_source) == _get_directory_name(volume.source)
                shared_count = sum(page.volume == earlier_name for page in pages)
                if has_same_name and 2 * shared_count > len(self._entries.list_volume_pages(earlier_name)):
                    self._entries.set_volume([page.id for page in pages if page.volume == volume_name], earlier_name)
                    break
            self._volumes.delete_if_unused(volume_name)

    def refresh_files(self) -> None:
        """Record every local file that has changed or was never hashed, and find copies of the missing ones."""
        changed_by_source: dict[str, Location] = {}
        missing_page_ids = set()
        for location in self._locations.list_local_locations():
            fingerprint = compute_fingerprint(location.source, location.canvas_json)
            if not fingerprint:
                missing_page_ids.add(location.page_id)
            elif fingerprint != location.fingerprint or location.file_hash is None:
                changed_by_source[location.source] = location
        self._record_again(changed_by_source.values())
        self._selector.select_locations(missing_page_ids)

    def refresh_page(self, page_entry: Entry) -> None:
        """Check the file of one page. If it has changed, other files may have too, so all are checked.

        Args:
            page_entry: The entry of a whole page.
        """
        if page_entry.canvas_json:
            return
        location = self._locations.get_location(page_entry.location_id)
        fingerprint = compute_source_fingerprint(page_entry)
        if location is None or not fingerprint:
            self._selector.select_locations([page_entry.id])
        elif fingerprint != location.fingerprint:
            self.refresh_files()
        elif compute_regions_hash(Path(unescape_file_name(location.source))) != location.regions_hash:
            self._record_again([location])

    def _record_again(self, locations: Iterable[Location]) -> None:
        """List and record the files of `locations`, of which there is at most one for each file."""
        files = []
        for location in locations:
            volume_name = self._entries.resolve_page(location.page_id).volume
            files.append(self._list_file(location.source, location.file, volume_name=volume_name))
        self._add_files(files, restore_removed=False)

    def _list_file(self, source: str, file: str, *, volume_name: str) -> _ListedFile:
        path = Path(unescape_file_name(source))
        pages = list_source_pages(path, unescape_file_name(file), cache_dir=self._pages.download_directory)
        return _ListedFile(source, pages, volume_name)

    def _name_volume(self, file_pages: Sequence[Page], *, source: str, directory_prefix: str) -> str:
        """Get the volume of a file: the document itself, or else its directory, or "" if it was dropped alone."""
        container_name = find_volume_sources(file_pages)[0].name
        candidate_names = _suggest_volume_names(container_name)
        if container_name == file_pages[0].file:
            return self._volumes.get_or_create_name(source, candidate_names, kind=VolumeKind.MANUSCRIPT)
        if container_name == ".":
            return ""
        directory_source = directory_prefix + container_name
        return self._volumes.get_or_create_name(directory_source, candidate_names, kind=VolumeKind.UNCONFIRMED)

    def _add_files(self, files: Sequence[_ListedFile], *, restore_removed: bool) -> ImportResult:
        page_ids: list[int] = []
        added_count = 0
        for batch in itertools.batched(files, _FILES_PER_TRANSACTION, strict=False):
            # Hashing precedes the transaction, which blocks all other access to the database.
            observations = [observation for listed_file in batch for observation in self._observe_file(listed_file)]
            with self._database.transaction():
                last_existing_id = self._entries.get_last_id()
                batch_ids = self._identifier.record_observations(observations)
                added_count += sum(page_id > last_existing_id for page_id in set(batch_ids))
                if restore_removed:
                    added_count += self._entries.restore_entries(batch_ids)
            page_ids.extend(batch_ids)
        return ImportResult(list(dict.fromkeys(page_ids)), added_count, len(page_ids) - added_count)

    def _observe_file(self, listed_file: _ListedFile) -> list[Observation]:
        source, pages, volume_name = listed_file
        file_location = self._observe_local_file(source, pages[0])
        observations = []
        for page in pages:
            location = replace(file_location, page_number=page.number, name=_format_entry_name(page, volume_name))
            if isinstance(page, IiifPage):
                canvas_json = json.dumps(page.canvas.to_stored_dict())
                fingerprint = compute_fingerprint(source, canvas_json)
                location = replace(location, canvas_json=canvas_json, fingerprint=fingerprint)
            if page.path is None:
                self._pages.register_remote_page(source, page)
            observations.append(Observation(location, volume_name))
        return observations

    def _observe_local_file(self, source: str, first_page: Page) -> NewLocation:
        """Compute the fields that all pages of a file share. A file is hashed only if it is new or has changed."""
        location = NewLocation(source=source, page_number=1, file=first_page.file, name="")
        path = first_page.path
        if path is None:
            return location
        fingerprint = compute_fingerprint(source, "")
        if not fingerprint or not path.is_file():
            return replace(location, fingerprint=fingerprint)
        stored = self._locations.find_location(source, 1)
        file_hash = stored.file_hash if stored and stored.fingerprint == fingerprint else None
        return replace(
            location,
            fingerprint=fingerprint,
            file_hash=file_hash or compute_image_file_hash(path),
            regions_hash=compute_regions_hash(path),
        )


def _format_entry_name(page: Page, volume_name: str) -> str:
    if isinstance(page, IiifPage):
        label = page.canvas.label or f"page {page.number}"
        return f"{volume_name}, {label}"
    file_name = PurePath(page.file).name if page.path else page.file
    return format_page_name(file_name, page.number)


def _split_components(path_or_url: str) -> list[str]:
    return [component for component in re.split(r"[\\/]", path_or_url) if component] or [path_or_url]


def _get_directory_name(volume_source: str) -> str:
    return _split_components(volume_source.removeprefix(_DROPPED_DIRECTORY_PREFIX))[-1]


def _suggest_volume_names(path_or_url: str) -> list[str]:
    """List the last one, two and three components of a path or URL, as candidate volume names."""
    if is_url(path_or_url):  # Nearly every manifest is called "manifest", which identifies nothing.
        path_or_url = _IIIF_DOCUMENT_SUFFIX_PATTERN.sub("", path_or_url)
    components = _split_components(path_or_url)
    min_count = 2 if _GENERIC_DIRECTORY_PATTERN.fullmatch(components[-1]) else 1
    component_counts = range(min_count, _MAX_VOLUME_NAME_COMPONENTS + 1)
    return ["/".join(components[-component_count:]) for component_count in component_counts]
