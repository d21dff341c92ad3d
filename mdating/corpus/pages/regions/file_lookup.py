"""Lookup of the ALTO or PAGE file that belongs to an image."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, wraps
from pathlib import Path, PurePosixPath

from mdating.corpus.pages.directories import PAGE_SUFFIX_PATTERN
from mdating.corpus.pages.names import escape_file_name
from mdating.corpus.pages.regions.image_references import (
    REGIONS_ROOT_TAGS,
    REGIONS_SUFFIXES,
    normalize_path,
    read_source_reference,
    resolve_reference,
)
from mdating.corpus.pages.xml_reader import has_leading_tag, read_xml
from mdating.errors import UnreadablePageError

# A "tagged" name has a word that a tool inserted before the extension, as in "f1.mufichecker.xml".
_TAGGED_NAME_PATTERN = re.compile(r"(?P<image_stem>.+)\.[a-z][\w-]{2,}\.xml", re.IGNORECASE)
_MAX_FILE_NAME_BYTES = 255
# The coarsest resolution of modification times among common file systems, that of FAT.
_MTIME_RESOLUTION_NS = 2_000_000_000
# The directories in which tools write regions files: "alto", "PAGE-XML", "OCR-D-SEG".
_LAYOUT_DIRECTORY_PATTERN = re.compile(r"(alto|page)?[ _-]?(xml)?|gt|ocr-d-.*", re.IGNORECASE)
# Among more subdirectories than this, only those with such a name are searched.
_MAX_SEARCHED_DIRECTORY_COUNT = 32
# A directory is skipped if none of its first XML files names an image, since it may hold thousands of TEI records.
_SAMPLED_FILE_COUNT = 8


def find_regions_file(image_path: Path) -> Path | None:
    """Find the ALTO or PAGE file of an image. Other XML files, such as metadata records, are ignored.

    For "f1.jpg" the first of these is used: "f1.jpg.xml", "f1.xml", "f1.alto.xml", "f1.page.xml", "alto/f1.xml",
    "page/f1.xml", each also with the other `REGIONS_SUFFIXES`; a name with another word before the extension, such as
    "f1.mufichecker.xml"; and a file that names the image, in its directory, a subdirectory or a sibling directory.

    Args:
        image_path: The image or PDF.

    Returns:
        The regions file, or None if there is none.

    Raises:
        UnreadablePageError: If a candidate file is empty, or several files match only with another word in their name.
    """
    directory = image_path.parent
    stem = image_path.stem
    for base_name in (image_path.name, stem, f"{stem}.alto", f"{stem}.page", f"alto/{stem}", f"page/{stem}"):
        for suffix in (*REGIONS_SUFFIXES, ".XML", ".ALTO"):
            path = directory / f"{base_name}{suffix}"
            if _is_regions_file(path):
                return path

    tagged_names = _list_tagged_names(directory).get(stem, [])
    matching_names = [name for name in tagged_names if _is_regions_file(directory / name)]
    if not matching_names:
        return _find_referring_file(normalize_path(image_path))
    if len(matching_names) > 1:
        message = f"the image has several regions files, {' and '.join(matching_names)}: rename one to {stem}.xml"
        raise UnreadablePageError(escape_file_name(message))
    return directory / matching_names[0]


def _is_regions_file(path: Path) -> bool:
    if len(path.name.encode(errors="replace")) > _MAX_FILE_NAME_BYTES or not path.is_file():
        return False
    if path.stat().st_size == 0:
        raise UnreadablePageError(f"{escape_file_name(path.name)} is empty: export its regions again, or delete it")
    return has_leading_tag(path, *REGIONS_ROOT_TAGS)


def _find_referring_file(image_path: Path) -> Path | None:
    """Find a file that names the image and has text regions. Of several processing steps, select the most detailed."""
    directory = image_path.parent
    directories = {directory, *_list_searched_subdirectories(directory)}
    if _can_list_directory(directory.parent):
        directories.update(_list_searched_subdirectories(directory.parent))

    regions_paths = []
    for searched_directory in filter(_can_list_directory, directories):
        for regions_path, reference in _list_references(searched_directory).get(image_path.name, []):
            if _refers_to_image(reference, regions_path, image_path):
                regions_paths.append(regions_path)
    regions_paths.sort(key=lambda path: (path.stat().st_size, path), reverse=True)
    return next(filter(_may_have_text_regions, regions_paths), None)


def _refers_to_image(reference: str, regions_path: Path, image_path: Path) -> bool:
    resolved_path = resolve_reference(reference, regions_path)
    if resolved_path is not None:
        return resolved_path == image_path
    # Only the file name is usable, and the directory of another manuscript may have the same names.
    directory = regions_path.parent
    if directory == image_path.parent:
        return True
    if not _LAYOUT_DIRECTORY_PATTERN.fullmatch(directory.name):
        return False
    namesakes = [path / image_path.name for path in _list_searched_subdirectories(directory.parent)]
    return all(path == image_path for path in namesakes if os.path.lexists(path))


def _may_have_text_regions(path: Path) -> bool:
    try:
        root = read_xml(path)
    except ValueError:  # Reading the regions reports the cause.
        return True
    return any(element.tag in ("TextRegion", "TextBlock", "TableRegion") for element in root.iter())


def _can_list_directory(directory: Path) -> bool:
    return os.access(directory, os.R_OK | os.X_OK)


def _memoize_by_directory[Result](function: Callable[[Path], Result]) -> Callable[[Path], Result]:
    """Memoize a function of a directory until a file is added to it or removed from it."""

    @lru_cache(maxsize=256)
    def call_memoized(directory: Path, mtime_ns: int) -> Result:
        return function(directory)

    @wraps(function)
    def call_if_changed(directory: Path) -> Result:
        mtime_ns = directory.stat().st_mtime_ns
        if abs(time.time_ns() - mtime_ns) <= _MTIME_RESOLUTION_NS:
            # Another change could still leave the modification time the same, so it is not yet a valid key.
            return function(directory)
        return call_memoized(directory, mtime_ns)

    return call_if_changed


@_memoize_by_directory
def _list_searched_subdirectories(directory: Path) -> list[Path]:
    names = []
    with suppress(OSError), os.scandir(directory) as entries:
        names = [entry.name for entry in entries if not entry.name.startswith(".") and entry.is_dir()]
    if len(names) > _MAX_SEARCHED_DIRECTORY_COUNT:
        names = list(filter(_LAYOUT_DIRECTORY_PATTERN.fullmatch, names))
    return [directory / name for name in names]


@_memoize_by_directory
def _list_references(directory: Path) -> dict[str, list[tuple[Path, str]]]:
    """List the regions files in `directory` with the reference to their image, grouped by the image's file name."""
    file_names = []
    with suppress(OSError):
        file_names = [name for name in os.listdir(directory) if name.lower().endswith(REGIONS_SUFFIXES)]  # noqa: PTH208
    references_by_image_name: dict[str, list[tuple[Path, str]]] = {}
    for index, file_name in enumerate(sorted(file_names)):
        if index >= _SAMPLED_FILE_COUNT and not references_by_image_name:
            break
        path = directory / file_name
        reference = read_source_reference(path)
        if reference:
            references_by_image_name.setdefault(PurePosixPath(reference).name, []).append((path, reference))
    return references_by_image_name


@_memoize_by_directory
def _list_tagged_names(directory: Path) -> dict[str, list[str]]:
    """List the tagged XML file names in `directory`, sorted and grouped by the stem of their image."""
    try:
        file_names = os.listdir(directory)  # noqa: PTH208 (ten times as fast as Path.iterdir)
    except PermissionError:
        return {}
    image_stem_by_xml_name = {}
    for name in file_names:
        if name[-4:].lower() != ".xml":  # Much faster than the pattern, in a directory of many images.
            continue
        match = _TAGGED_NAME_PATTERN.fullmatch(name)
        if match:
            image_stem_by_xml_name[name] = match["image_stem"]
    if not image_stem_by_xml_name:
        return {}

    image_base_names = _collect_image_base_names(file_names)
    xml_names_by_image_stem = defaultdict(list)
    for xml_name, image_stem in sorted(image_stem_by_xml_name.items()):
        # If "f1.verso.jpg" exists, "f1.verso.xml" belongs to it and is not a tagged file of "f1.jpg".
        if xml_name[: -len(".xml")] not in image_base_names:
            xml_names_by_image_stem[image_stem].append(xml_name)
    return dict(xml_names_by_image_stem)


def _collect_image_base_names(file_names: list[str]) -> set[str]:
    """Collect the names of the page files among `file_names`, with and without their extensions."""
    base_names: set[str] = set()
    for name in file_names:
        suffix = name[name.rfind(".") :]
        if PAGE_SUFFIX_PATTERN.fullmatch(suffix):
            base_names.update((name, Path(name).stem))
    return base_names
