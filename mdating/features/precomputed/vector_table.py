"""Matching pages to the rows of a file of precomputed vectors.

The file may have been written on another machine or from another working directory. So a row's name need not equal the
page's path: paths are compared from their last component backward, without the image extension.
"""

import os
import unicodedata
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from mdating.corpus.pages import Page
from mdating.corpus.pages.directories import PAGE_SUFFIX_PATTERN
from mdating.errors import MdatingError
from mdating.features.precomputed.npz_file import read_vector_file
from mdating.io.redaction import redact_urls


class _MatchScore(NamedTuple):
    """How well a row's name matches a page. Scores compare as tuples, and the greatest is the best."""

    common_component_count: int
    has_same_extension: bool


class VectorTable:
    """The vectors of an `.npz` file, indexed by page.

    Args:
        path: The `.npz` file.
        array_name: The name of the matrix to use, if the file has several.

    Attributes:
        path: The `path` argument.
        file_names: The file name of each row, as stored.
        vectors: float32 array of shape (rows, vector_length).

    Raises:
        MdatingError: If the file cannot be read or is invalid.
    """

    def __init__(self, path: Path, *, array_name: str | None = None) -> None:
        content = read_vector_file(path, array_name=array_name)
        self.path = path
        self.file_names = content.file_names
        self.vectors = content.vectors
        self._rows_by_stem_and_page: dict[tuple[str, int], list[int]] = defaultdict(list)
        for row_index, file_name in enumerate(content.file_names):
            stem = _split_path_reversed(file_name)[0]
            self._rows_by_stem_and_page[stem, content.page_numbers[row_index]].append(row_index)

    @property
    def vector_length(self) -> int:
        """The number of elements of each vector."""
        return self.vectors.shape[1]

    def find_row(self, page: Page) -> int | None:
        """Find the row of a page.

        A row matches if it has the page's number, and its name is a suffix of the page's absolute path or ends with
        `page.file`. The match that shares the most components with the absolute path wins. An equal extension
        breaks a tie.

        Args:
            page: The page to look up.

        Returns:
            The index of the row, or None if no row matches.

        Raises:
            MdatingError: If several rows match equally well.
        """
        rows_by_score = self._score_matching_rows(page)
        if not rows_by_score:
            return None
        best_rows = rows_by_score[max(rows_by_score)]
        if len(best_rows) > 1:
            first_name = self.file_names[best_rows[0]]
            second_name = self.file_names[best_rows[1]]
            raise MdatingError(f"{self.path} has two vectors for {page.file}: {first_name} and {second_name}.")
        return best_rows[0]

    def _score_matching_rows(self, page: Page) -> dict[_MatchScore, list[int]]:
        display_components = _split_path_reversed(page.file)
        absolute_components = display_components
        if page.path is not None:
            # Unlike `Path.resolve`, `abspath` does not follow symbolic links.
            absolute_components = _split_path_reversed(os.path.abspath(page.path))  # noqa: PTH100
        page_extension = PurePosixPath(page.file).suffix

        rows_by_score = defaultdict(list)
        for row_index in self._rows_by_stem_and_page.get((display_components[0], page.number), ()):
            row_name = self.file_names[row_index]
            row_components = _split_path_reversed(row_name)
            common_count = _count_common_prefix(row_components, absolute_components)
            is_suffix_of_path = common_count == len(row_components)
            ends_with_display_name = row_components[: len(display_components)] == display_components
            if is_suffix_of_path or ends_with_display_name:
                has_same_extension = PurePosixPath(row_name).suffix == page_extension
                rows_by_score[_MatchScore(common_count, has_same_extension)].append(row_index)
        return rows_by_score


def _split_path_reversed(name: str) -> list[str]:
    r"""Split a POSIX path, Windows path or URL into normalized components, from the last to the first.

    >>> _split_path_reversed("..\\scans\\ms1\\f3r.tif")
    ['f3r', 'ms1', 'scans']
    """
    normalized_name = unicodedata.normalize("NFC", redact_urls(name)).replace("\\", "/")
    path = PurePosixPath(normalized_name)
    has_image_extension = PAGE_SUFFIX_PATTERN.fullmatch(path.suffix)
    stem = path.stem if has_image_extension else path.name
    directories = [part for part in reversed(path.parent.parts) if part != ".."]
    return [stem, *directories]


def _count_common_prefix(first: list[str], second: list[str]) -> int:
    common_count = 0
    for first_component, second_component in zip(first, second, strict=False):
        if first_component != second_component:
            break
        common_count += 1
    return common_count
