"""The files of one drop on the window, which the browser uploads one at a time."""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from mdating.corpus.pages.names import escape_file_name, unescape_file_name
from mdating.corpus.pages.regions.image_references import REGIONS_ROOT_TAGS, REGIONS_SUFFIXES, read_source_reference
from mdating.corpus.pages.xml_reader import has_leading_tag
from mdating.io.atomic_write import write_atomically, write_bytes
from mdating.report.plurals import format_count
from mdating.workbench.entry import Entry
from mdating.workbench.fingerprints import compute_source_fingerprint
from mdating.workbench.service import WorkbenchService
from mdating.workbench.uploads import UploadStore
from mdating.workbench.wording import format_known_pages, format_names

_MODEL_SUFFIXES = (".safetensors", ".pt", ".pth", ".ckpt", ".onnx", ".pkl", ".h5", ".mlmodel")
_REGIONS_FORMAT_NAMES = ("alto", "page")


class Drop:
    """Adds the uploaded files of one drop: pages, their ALTO or PAGE files, and models.

    A regions file that is uploaded before its image is attached before the page is dated, and any other at the end.
    The methods block, and raise `MdatingError` if a file or the database cannot be written.

    Args:
        service: The workbench.
        uploads: The storage of uploaded files.
        drop_id: The ID that the browser gave the drop.
    """

    def __init__(self, service: WorkbenchService, uploads: UploadStore, drop_id: str) -> None:
        self._service = service
        self._uploads = uploads
        self._drop_id = drop_id
        self._staged_regions: dict[PurePosixPath, Path] = {}
        self._attached_names: set[PurePosixPath] = set()
        self._sources_with_regions: set[str] = set()
        self._skipped_names: list[str] = []
        self._page_ids_by_volume: dict[str, list[int]] = defaultdict(list)
        self._added_count = 0
        self._known_count = 0

    def add_file(self, staged_path: Path, upload_name: str, *, is_single_file: bool) -> list[int] | None:
        """Add one file.

        Args:
            staged_path: The result of `UploadStore.stage_upload`.
            upload_name: The name that the browser sent, with its directories if a directory was dropped.
            is_single_file: Whether it is the only image or document of the drop, and so is dated with priority.

        Returns:
            The IDs of the file's pages, which an XML file does not have, or None for a model.

        Raises:
            MdatingError: If the file has the suffix of a model, but cannot be loaded. It is not kept.
        """
        name = PurePosixPath(upload_name)
        if staged_path.suffix in _MODEL_SUFFIXES:
            self._select_model(staged_path, name)
            return None
        if staged_path.suffix in REGIONS_SUFFIXES:
            if has_leading_tag(staged_path, *REGIONS_ROOT_TAGS):
                self._staged_regions[name] = staged_path
            else:
                self._skipped_names.append(name.name)
            return []

        path = self._uploads.keep_upload(staged_path)
        regions_names = [candidate for candidate in _list_regions_names(name) if candidate in self._staged_regions]
        if regions_names:
            _write_regions_file(path, self._staged_regions[regions_names[0]])
            self._attached_names.update(regions_names)
            self._sources_with_regions.add(escape_file_name(str(path)))
        result, volume_name = self._service.importer.add_upload(path, upload_name, drop_id=self._drop_id)
        self._service.queue_pages(result.page_ids, prioritize=is_single_file)
        self._page_ids_by_volume[volume_name].extend(result.page_ids)
        self._added_count += result.added_count
        self._known_count += result.known_count
        return result.page_ids

    def finish_uploads(self) -> list[str]:
        """Attach the remaining regions files, and merge the volumes of directories that were dropped before.

        Returns:
            A message for the user about each kind of file that did not add a row.
        """
        dropped_ids = []
        for volume_name, page_ids in self._page_ids_by_volume.items():
            self._service.importer.merge_repeated_directory(volume_name, page_ids)
            dropped_ids.extend(page_ids)

        remaining_names = [name for name in self._staged_regions if name not in self._attached_names]
        unmatched_names = []
        if remaining_names:
            candidates = self._service.entries.get_entries(dropped_ids) or self._service.entries.list_entries()
            pages_by_base_name = _index_by_base_name(candidates)
            unmatched_names = [name for name in remaining_names if not self._attach_regions(name, pages_by_base_name)]
        return self._format_messages(unmatched_names)

    def _select_model(self, staged_path: Path, name: PurePosixPath) -> None:
        is_new_file = not self._uploads.get_kept_path(staged_path).exists()
        path = self._uploads.keep_upload(staged_path)
        try:
            self._service.select_model(path, display_name=name.name)
        except Exception:
            if is_new_file:
                path.unlink()
            raise

    def _attach_regions(self, name: PurePosixPath, pages_by_base_name: dict[str, list[Entry]]) -> bool:
        """Attach a regions file to the only file that it is named after or names, and return whether there is one."""
        staged_path = self._staged_regions[name]
        referenced_name = PurePosixPath(read_source_reference(staged_path)).name
        # A tool may have inserted a word before the extension, as in "f1.checked.xml".
        base_names = (name.stem, PurePosixPath(name.stem).stem, referenced_name)
        pages = next((pages_by_base_name[key] for key in base_names if key in pages_by_base_name), [])
        pages = _select_nearest_pages(pages, name)
        if len({page.source for page in pages}) != 1 or not compute_source_fingerprint(pages[0]):
            return False
        if pages[0].source in self._sources_with_regions:
            return True
        self._sources_with_regions.add(pages[0].source)
        path = Path(unescape_file_name(pages[0].source))
        if not path.is_relative_to(self._uploads.directory):  # The user's directory is never written.
            original_path = path
            path = self._uploads.get_kept_path(staged_path).with_name(f"{staged_path.stem}-{pages[0].id}{path.suffix}")
            with write_atomically(path) as temporary_path:
                shutil.copyfile(original_path, temporary_path)
        _write_regions_file(path, staged_path)
        self._service.queue_pages(self._service.importer.add_copy(path, pages[0]), prioritize=True)
        return True

    def _format_messages(self, unmatched_names: Sequence[PurePosixPath]) -> list[str]:
        attached_count = len(self._sources_with_regions)
        messages = []
        if attached_count:
            messages.append(f"Text regions were read from {format_count(attached_count, 'ALTO or PAGE file')}.")
        if self._known_count and (self._added_count or not attached_count):
            messages.append(format_known_pages(self._known_count, added_count=self._added_count))
        if unmatched_names:
            names = format_names([name.name for name in unmatched_names])
            messages.append(f"No single image is named like {names}. Drop each of these together with its image.")
        if self._skipped_names and not self._page_ids_by_volume:
            names = format_names(self._skipped_names)
            messages.append(f"Nothing was added from {names}: only ALTO and PAGE files are read among XML files.")
        return messages


def _list_regions_names(image_name: PurePosixPath) -> list[PurePosixPath]:
    """List the names that are unambiguously those of an image's regions file, in order of preference."""
    stem = image_name.stem
    base_names = [image_name.name, stem]
    base_names += [f"{stem}.{format_name}" for format_name in _REGIONS_FORMAT_NAMES]
    base_names += [f"{format_name}/{stem}" for format_name in _REGIONS_FORMAT_NAMES]
    return [image_name.parent / f"{base_name}.xml" for base_name in base_names]


def _index_by_base_name(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    """Index the local pages among `entries` by their file name, with and without its extension."""
    pages_by_base_name = defaultdict(list)
    for entry in entries:
        if not entry.box and not entry.canvas_json:
            path = Path(entry.file)
            for base_name in {path.name, path.stem}:
                pages_by_base_name[base_name].append(entry)
    return pages_by_base_name


def _select_nearest_pages(pages: Sequence[Entry], regions_name: PurePosixPath) -> list[Entry]:
    """Select the pages below the nearest directory of `regions_name` that has any, or else all of them."""
    for directory in regions_name.parents:
        nearest_pages = [page for page in pages if PurePosixPath(page.file).is_relative_to(directory)]
        if nearest_pages and directory.name:
            return nearest_pages
    return list(pages)


def _write_regions_file(image_path: Path, staged_path: Path) -> None:
    """Copy a regions file to the name that the page readers look for first."""
    write_bytes(image_path.with_name(f"{image_path.name}.xml"), staged_path.read_bytes())
