"""The images that an ALTO or PAGE file names: its source image, and the copies that tools have derived from it."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from urllib.parse import unquote
from xml.etree.ElementTree import ParseError

from defusedxml import ElementTree

from mdating.corpus.pages.xml_reader import MAX_XML_BYTES, has_leading_tag, read_xml

#: The extensions of ALTO and PAGE files, in order of preference.
REGIONS_SUFFIXES = (".xml", ".alto", ".page", ".pagexml")
REGIONS_ROOT_TAGS = ("alto", "PcGts")


def read_source_reference(path: Path) -> str:
    """Read the name of the image that a regions file describes, without parsing the regions.

    Args:
        path: Any file.

    Returns:
        PAGE's `imageFilename` or ALTO's `fileName`, with forward slashes. It is empty if the file has neither, or
        cannot be read.
    """
    with suppress(OSError, ValueError, LookupError, ParseError):
        if not _is_readable_regions_file(path, *REGIONS_ROOT_TAGS):
            return ""
        with path.open("rb") as stream:
            for event, element in ElementTree.iterparse(stream, events=("start", "end")):
                tag = element.tag.rpartition("}")[2]
                if event == "start" and tag == "Page":
                    return _normalize_reference(element.get("imageFilename", ""))
                if event == "end" and tag == "fileName":
                    return _normalize_reference(element.text or "")
    return ""


def resolve_reference(reference: str, regions_path: Path) -> Path | None:
    """Find the image that a regions file names.

    Args:
        reference: A result of `read_source_reference`.
        regions_path: The file that contains it.

    Returns:
        The normalized absolute path, or None if the file does not exist. A relative reference starts at the directory
        of `regions_path`, or else at its parent, which is the root of an OCR-D workspace.
    """
    directory = regions_path.absolute().parent
    for base_directory in (directory, directory.parent):
        path = os.path.normpath(base_directory / reference)
        if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
            return Path(path)
    return None


def find_derived_images(files: Iterable[Path]) -> set[Path]:
    """Find the binarized, cropped or deskewed copies that PAGE files list as `AlternativeImage`.

    Args:
        files: All the files of a directory tree.

    Returns:
        The normalized absolute paths of the copies whose source image is among `files`.
    """
    absolute_paths = {normalize_path(path) for path in files}
    derived_paths = set()
    for path in absolute_paths:
        if path.suffix.lower() not in REGIONS_SUFFIXES:
            continue
        references = _read_alternative_references(path)
        source_path = resolve_reference(read_source_reference(path), path) if references else None
        if source_path in absolute_paths:
            derived_paths |= {resolve_reference(reference, path) for reference in references} - {source_path}
    return {path for path in derived_paths if path is not None}


def normalize_path(path: Path) -> Path:
    """Make a path comparable with the results of `resolve_reference`.

    Args:
        path: Any path. Symbolic links are not resolved.

    Returns:
        The absolute path, without "..".
    """
    return Path(os.path.normpath(path.absolute()))


def _read_alternative_references(path: Path) -> list[str]:
    with suppress(OSError, ValueError):
        # The search is much faster than parsing. Without the zero bytes, it also works in UTF-16.
        if _is_readable_regions_file(path, "PcGts") and b"AlternativeImage" in path.read_bytes().replace(b"\0", b""):
            elements = read_xml(path).iter("AlternativeImage")
            return [_normalize_reference(element.get("filename", "")) for element in elements]
    return []


def _is_readable_regions_file(path: Path, *root_tags: str) -> bool:
    return path.is_file() and path.stat().st_size <= MAX_XML_BYTES and has_leading_tag(path, *root_tags)


def _normalize_reference(text: str) -> str:
    reference = text.strip().replace("\\", "/")
    if reference.startswith("file://"):
        reference = unquote(reference.removeprefix("file://"))
    # A path that starts with two slashes would make Windows connect to another machine.
    return PurePosixPath(reference).name if reference.startswith("//") else reference
