"""Recursive listing of a directory: which files are pages, and in what order."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from mdating.corpus.pages.formats.signatures import (
    IMAGE_SIGNATURES,
    PDF_FORMAT,
    UNSUPPORTED_IMAGE_SIGNATURES,
    detect_file_format,
)
from mdating.corpus.pages.regions.image_references import find_derived_images, normalize_path
from mdating.errors import MdatingError

_SUPPORTED_EXTENSIONS = "jpe?g|jpe|jfif|png|tiff?|ptif|btf|jp2|j2[kc]|jp[xf]|webp|p[pgbn]m|bmp|gif|pdf"
_UNSUPPORTED_EXTENSIONS = "hei[cf]|avif|jxl|djvu?|dng|cr[23]|nef|arw|psd"
#: The extensions of page files. Unsupported formats are included so that they are reported, not silently skipped.
PAGE_SUFFIX_PATTERN = re.compile(rf"\.({_SUPPORTED_EXTENSIONS}|{_UNSUPPORTED_EXTENSIONS})", re.IGNORECASE)
_PAGE_FORMATS = {*IMAGE_SIGNATURES, *UNSUPPORTED_IMAGE_SIGNATURES, PDF_FORMAT}

# Dotfiles, and the lock files of Microsoft Office.
_HIDDEN_PREFIXES = (".", "~$")
# Directories of operating systems and file servers, and Hydra's output directories, in lower case.
_IGNORED_DIRECTORY_NAMES = {
    "__macosx",
    "@eadir",
    "$recycle.bin",
    "system volume information",
    "lost+found",
    "outputs",
    "multirun",
}
# The last two path components of a generated sample or a IIIF download in mdating's cache.
_SAMPLE_CACHE_ENTRY = r"sample/v\d+_\d+x\d+_-?\d+_-?\d+"
_IIIF_CACHE_ENTRY = "iiif/[0-9a-f]{64}"
_CACHE_ENTRY_PATTERN = re.compile(f"{_SAMPLE_CACHE_ENTRY}|{_IIIF_CACHE_ENTRY}")


def walk_files(directory: Path, *, visited_directories: set[Path] | None = None) -> Iterator[Path]:
    """Iterate recursively over the files in a directory, in natural order ("f2" before "f10").

    Hidden files, system directories and mdating's cache are skipped. Symbolic links are followed, but each
    directory is listed only once, under its real path if the walk reaches that too.

    Args:
        directory: The directory to list.
        visited_directories: Resolved directories to skip. Each directory that is listed is added to this set, so
            several walks that share it do not repeat files.

    Returns:
        An iterator over the paths of the files, which start with `directory`.

    Raises:
        MdatingError: During iteration, if a directory cannot be listed.
    """
    if visited_directories is None:
        visited_directories = set()
    return _walk_directory(directory, directory.resolve(), visited_directories)


def select_page_files(files: Sequence[Path]) -> list[Path]:
    """Select the files that contain pages, without the copies that a PAGE file lists as derived from another image.

    Args:
        files: All the files that `walk_files` returned.

    Returns:
        The selected files, in the same order.
    """
    derived_paths = find_derived_images(files)
    return [path for path in files if is_page_file(path) and normalize_path(path) not in derived_paths]


def is_page_file(path: Path) -> bool:
    """Return whether a file in a directory contains pages, by its extension or, if it has none, its content.

    Args:
        path: A file that `walk_files` returned.

    Returns:
        True for an image or a PDF, even in an unsupported format, and for a broken link with no extension.
    """
    if PAGE_SUFFIX_PATTERN.fullmatch(path.suffix):
        return True
    has_extension = path.suffix[1:2].isalpha()  # The ".1r" of "f.1r" is part of the name.
    if has_extension:
        return False
    try:
        return stat.S_ISREG(path.stat().st_mode) and detect_file_format(path) in _PAGE_FORMATS
    except OSError:
        # A broken link may have pointed to a directory of pages, so it is listed and then reported as unreadable.
        return path.is_symlink() and not os.path.exists(path)  # noqa: PTH110


def _walk_directory(directory: Path, resolved_root: Path, visited_directories: set[Path]) -> Iterator[Path]:
    resolved_directory = directory.resolve()
    if resolved_directory in visited_directories:
        return
    visited_directories.add(resolved_directory)
    try:
        children = sorted(directory.iterdir(), key=_make_natural_sort_key)
    except OSError as error:
        raise MdatingError(f"Cannot list {directory}: {error.strerror}.") from error
    for path in children:
        if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a link into a directory without permission)
            if not _is_ignored_directory(path) and not _is_redundant_link(path, resolved_root):
                yield from _walk_directory(path, resolved_root, visited_directories)
        elif not _is_hidden(path) and not _is_cache_entry(path):
            yield path


def _is_hidden(path: Path) -> bool:
    return path.name.startswith(_HIDDEN_PREFIXES)


def _is_ignored_directory(directory: Path) -> bool:
    return _is_hidden(directory) or directory.name.lower() in _IGNORED_DIRECTORY_NAMES or _is_cache_entry(directory)


def _is_cache_entry(path: Path) -> bool:
    """Return whether `path` is a generated sample or a download, in a cache directory among the user's pages."""
    return _CACHE_ENTRY_PATTERN.fullmatch(f"{path.absolute().parent.name}/{path.name}") is not None


def _is_redundant_link(directory: Path, resolved_root: Path) -> bool:
    """Return whether `directory` is a link to the root, to its ancestor, or to a directory that the walk reaches."""
    if not directory.is_symlink():
        return False
    target = directory.resolve()
    if resolved_root.is_relative_to(target):
        return True
    if not target.is_relative_to(resolved_root):
        return False
    directories_below_root = [ancestor for ancestor in (target, *target.parents) if resolved_root in ancestor.parents]
    return not any(map(_is_ignored_directory, directories_below_root))


def _make_natural_sort_key(path: Path) -> tuple[list[int | str], str]:
    """Make a key that ignores case and compares digits by their numeric value. The exact name breaks ties."""
    tokens = re.split(r"(\d+)", path.stem.casefold())  # The digits are at the odd indices.
    comparable_tokens = [int(token) if index % 2 else token for index, token in enumerate(tokens)]
    return comparable_tokens, path.name
