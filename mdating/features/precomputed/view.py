"""The view that reads its features from an `.npz` file."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, override

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from mdating.config.settings import UserPath
from mdating.corpus.pages import Page
from mdating.errors import MdatingError
from mdating.features.precomputed.vector_table import VectorTable
from mdating.features.view import Batch, OutputType, View
from mdating.io.paths import compute_file_sha256


class PrecomputedVectorView(View):
    """The view that looks up a precomputed vector by the path and number of each page.

    Attributes:
        file: The `.npz` file; see `npz_file` for its layouts. Model files store neither it nor its path.
        array: The name of the matrix to use, if the file has several.
        width: The required length of the vectors. A model file sets it to the length that the model was trained on.
    """

    kind: ClassVar[str] = "vectors"
    output_type: ClassVar[OutputType] = "vector"
    requires_preprocessing: ClassVar[bool] = False
    depends_on_file_name: ClassVar[bool] = True
    file: UserPath | None = Field(default=None, exclude=True)
    array: str | None = None
    width: PositiveInt | None = None

    @cached_property
    def table(self) -> VectorTable:
        """The content of `file`, which is read on first use.

        Raises:
            MdatingError: If `file` is not set or is invalid, or if the length of its vectors is not `width`.
        """
        if self.file is None:
            raise MdatingError(
                "The view 'vectors' requires an .npz file of page vectors, but features.vectors.file is not set. "
                "Set features.vectors.file=FILE to train, or pass --vectors FILE to predict."
            )
        table = VectorTable(self.file, array_name=self.array)
        if self.width is not None and table.vector_length != self.width:
            raise MdatingError(
                f"{self.file} has vectors of length {table.vector_length}, but the model expects length {self.width}."
            )
        return table

    @override
    def to_dict(self) -> dict[str, Any]:
        """Serialize the settings for a model file, which stores the vector length but not `file`.

        Returns:
            The settings as plain JSON values. If `file` is set, `width` is the length of its vectors.

        Raises:
            MdatingError: If `file` is set but invalid, or if the length of its vectors is not `width`.
        """
        settings = super().to_dict()
        if self.file is not None:
            settings["width"] = self.table.vector_length
        return settings

    @override
    def signature(self, device: torch.device) -> dict[str, Any]:
        """Return the settings and a hash of `file`, so that a change to the file invalidates the cached features.

        Args:
            device: The device on which the view will run.

        Returns:
            The result of `View.signature`, with the SHA-256 of the file's content under `"file"`.

        Raises:
            MdatingError: If `file` is not set or is invalid, or if the length of its vectors is not `width`.
        """
        return super().signature(device) | {"file": compute_file_sha256(self.table.path)}

    @override
    def validate_pages(self, pages: Sequence[Page]) -> None:
        """Check that no page is a region, and that the matching of pages to rows of `file` is unambiguous.

        A page without a row is accepted, because a blank or unreadable page needs no vector. `__call__` rejects
        any other page without one.

        Args:
            pages: All pages of one extraction.

        Raises:
            MdatingError: If a page is a region, if several rows match a page equally well, if one row matches pages
                of two different files, or if `table` cannot be loaded.
        """
        first_page_by_row: dict[int, Page] = {}
        for page in pages:
            if page.region:
                raise MdatingError(
                    f"{self.file} has vectors of whole pages, so it cannot be used to date a region of {page.file}."
                )
            row_index = self.table.find_row(page)
            if row_index is None:
                continue
            first_page = first_page_by_row.setdefault(row_index, page)
            if _resolve_source(first_page) != _resolve_source(page):
                raise MdatingError(
                    f"In {self.file}, the name {self.table.file_names[row_index]} matches both {first_page.file} and "
                    f"{page.file}: key the vectors by paths that are long enough to be unique."
                )

    @override
    def __call__(self, batch: Batch) -> Tensor:
        """Look up the vector of each page.

        Args:
            batch: The preprocessed pages. Only their source pages are read.

        Returns:
            float32 tensor of shape (B, table.vector_length), on `batch.device`.

        Raises:
            MdatingError: If no row matches a page, if several match it equally well, or if `table` cannot be loaded.
        """
        row_indices = [self._require_row(preprocessed_page.page) for preprocessed_page in batch.pages]
        return torch.as_tensor(self.table.vectors[row_indices], device=batch.device)

    def _require_row(self, page: Page) -> int:
        row_index = self.table.find_row(page)
        if row_index is None:
            raise MdatingError(
                f"{self.file} has no vector for {page.file}, page {page.number}. "
                f"The first file name in it is {self.table.file_names[0]}."
            )
        return row_index


def _resolve_source(page: Page) -> Path | str:
    """Return a value that identifies the file of `page`: its resolved path, or its name if it has no path."""
    if page.path is None:
        return page.file
    return page.path.resolve()
