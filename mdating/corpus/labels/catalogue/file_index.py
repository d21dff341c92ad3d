"""Find the files that a catalogue names, even if the paths were typed on another operating system."""

import os.path
import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from mdating.corpus.dates.text import collapse_whitespace
from mdating.corpus.labels.catalogue.rows import InvalidRowError
from mdating.corpus.labels.entries import PageSource
from mdating.corpus.pages.directories import select_page_files, walk_files
from mdating.corpus.pages.http.download import is_url

# The start of a normalized absolute path: "/scans" or "d:/scans".
_ABSOLUTE_PATH = re.compile("/|[a-z]:/")
# The "./" or "../" of a path that was relative to another directory.
_LEADING_DOT_COMPONENTS = re.compile(r"^(?:\.\.?/)+")


class FileIndex:
    """An index of the page files of a corpus.

    A path may use backslashes, differ in case or Unicode normalization, and omit its extension or its leading
    directories, provided that only one file matches.

    Args:
        root: The directory of the corpus.
        files: The page files under `root`.
    """

    def __init__(self, root: Path, files: list[Path]) -> None:
        self._root = root
        self._files_by_relative_path: dict[str, list[Path]] = defaultdict(list)
        self._files_by_trailing_path: dict[str, list[Path]] = defaultdict(list)
        for path in files:
            relative_path = _normalize_path(path.relative_to(root).as_posix())
            self._files_by_relative_path[relative_path].append(path)
            extension = _normalize_path(path.suffix)
            for trailing_path in _list_trailing_paths(relative_path):
                for key in {trailing_path, trailing_path.removesuffix(extension)}:
                    self._files_by_trailing_path[key].append(path)

    def find_sources(self, file_cell: str) -> dict[PageSource, str]:
        """Resolve a cell of the catalogue's file column to files or to a URL.

        Args:
            file_cell: A URL, or the path of a file or directory.

        Returns:
            The URL, the file, or each page file in the directory, with its display name. It is empty if nothing
            matches.

        Raises:
            InvalidRowError: If an inexact path matches several files.
        """
        if is_url(file_cell):
            return {file_cell: file_cell}

        posix_path = file_cell.replace("\\", "/")
        path = self._find_exact_match(file_cell)
        if path and path.is_dir():
            return _list_directory_sources(path, display_name=posix_path.rstrip("/"))
        if path:
            return {path: file_cell}

        matching_files = self._find_inexact_matches(posix_path)
        if len(matching_files) > 1:
            first_path, second_path = (path.relative_to(self._root) for path in matching_files[:2])
            raise InvalidRowError(f'The path "{file_cell}" is ambiguous: it matches {first_path} and {second_path}.')
        return dict.fromkeys(matching_files, file_cell)

    def is_directory(self, file_cell: str) -> bool:
        """Check whether a cell of the catalogue's file column names a directory.

        Args:
            file_cell: A URL, or the path of a file or directory.

        Returns:
            True for a directory, whatever the number of its files.
        """
        path = self._find_exact_match(file_cell)
        return path is not None and path.is_dir()

    def derive_manuscript_name(self, file_cell: str) -> str:
        """Derive the name of a manuscript from the path of its file or directory.

        Args:
            file_cell: A cell for which `find_sources` finds at least one source.

        Returns:
            `file_cell`, unless it is an absolute path. The name is stored in model files, so an absolute path is
            made relative to the corpus, or else reduced to its last component.
        """
        posix_path = file_cell.replace("\\", "/")
        if not _ABSOLUTE_PATH.match(_normalize_path(posix_path)):
            return file_cell
        path = self._find_exact_match(file_cell) or self._find_inexact_matches(posix_path)[0]
        path = path.absolute()
        root = self._root.absolute()
        if root in path.parents:
            return path.relative_to(root).as_posix()
        return path.name

    def _find_exact_match(self, file_cell: str) -> Path | None:
        posix_path = file_cell.replace("\\", "/")
        unquoted_path = posix_path.removeprefix("'")  # A spreadsheet's prefix for a cell that is text.
        for path in (self._root / file_cell, self._root / posix_path, self._root / unquoted_path):
            # `os.path` returns False for a name that is too long, where the methods of `Path` raise.
            if os.path.isdir(path) or os.path.isfile(path):  # noqa: PTH112, PTH113
                return path
        return None

    def _find_inexact_matches(self, posix_path: str) -> list[Path]:
        key = _LEADING_DOT_COMPONENTS.sub("", _normalize_path(posix_path))
        if not _ABSOLUTE_PATH.match(key):
            return self._files_by_relative_path.get(key) or self._files_by_trailing_path.get(key, [])

        # An absolute path from another machine ends with the path relative to the corpus.
        matching_files = []
        for trailing_path in _list_trailing_paths(key)[1:]:
            matching_files.extend(self._files_by_relative_path.get(trailing_path, []))
        return matching_files


def _normalize_path(path: str) -> str:
    return collapse_whitespace(unicodedata.normalize("NFC", path).casefold())


def _list_trailing_paths(path: str) -> list[str]:
    """List a path without 0, 1, 2 or more of its leading components.

    >>> _list_trailing_paths("a/b/c.png")
    ['a/b/c.png', 'b/c.png', 'c.png']
    """
    components = path.split("/")
    return ["/".join(components[start:]) for start in range(len(components))]


def _list_directory_sources(directory: Path, *, display_name: str) -> dict[PageSource, str]:
    page_files = select_page_files(list(walk_files(directory)))
    return {path: f"{display_name}/{path.relative_to(directory).as_posix()}" for path in page_files}
