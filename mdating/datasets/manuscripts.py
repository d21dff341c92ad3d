"""`ManuscriptDataset`: any corpus as a torch dataset."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, get_args, override

import torch
from PIL import Image
from torch import Tensor
from torchvision.datasets import VisionDataset

from mdating.corpus.calendars import DateRange
from mdating.corpus.corpus import load_corpus
from mdating.corpus.groups import compute_group_ids
from mdating.corpus.orientation import undo_orientation
from mdating.corpus.pages import Page
from mdating.errors import UnreadablePageError

TargetType = Literal["year", "range", "class"]


class ManuscriptDataset(VisionDataset):
    """The dated pages of a corpus. Each item is a pair of a PIL image and a target.

    The dates come from a catalogue, TEI records, or the names of directories or files, as in training. Each page of a
    PDF, TIFF or IIIF manifest is one item, and is decoded when it is indexed. A region or orientation in the catalogue
    is applied.

    Args:
        root: The directory of the corpus.
        transform: A function that is applied to each PIL image.
        target_transform: A function that is applied to each target.
        target_type: "year" for the middle of the date range, as a float32 scalar. "range" for its first and last
            year, as float32 `(2,)`. "class" for its index in `classes`, as an int64 scalar. 1 BCE is -1.
        catalogue: A table, a TEI file or a directory of TEI files. By default it is searched for in `root`.
        hijri_folders: Whether directories that are named by a bare number are Hijri centuries.
        colour: Whether the images have the mode "RGB". Otherwise it is "L".
        max_pixels: Each image is reduced to at most this many pixels, which is faster than a full decode and a
            resize. None keeps the full size.

    Attributes:
        corpus: The corpus. `corpus.entries[index]` has an item's page, dates, manuscript, fold and catalogue columns,
            and `corpus.skipped` has the excluded files.
        classes: The distinct date ranges, in chronological order.
        targets: The targets of all N items, without `target_transform`: `(N,)`, or `(N, 2)` for "range".
        groups: int64 `(N,)`, equal for items that share a manuscript, a writer or an image. Split by it, or test
            scores will be too high.

    Raises:
        MdatingError: If the corpus cannot be loaded.
        ValueError: If `target_type` is unknown, or `max_pixels` is not positive.

    Warns:
        UserWarning: If the corpus has files that are skipped.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        transform: Callable[[Image.Image], Any] | None = None,
        *,
        target_transform: Callable[[Tensor], Any] | None = None,
        target_type: TargetType = "year",
        catalogue: str | os.PathLike[str] | None = None,
        hijri_folders: bool = False,
        colour: bool = True,
        max_pixels: int | None = None,
    ) -> None:
        if target_type not in get_args(TargetType):
            raise ValueError(f"target_type must be one of {get_args(TargetType)}, got {target_type!r}.")
        if max_pixels is not None and max_pixels < 1:
            raise ValueError(f"max_pixels must be positive or None, got {max_pixels}.")
        super().__init__(Path(root).expanduser(), transform=transform, target_transform=target_transform)
        self.target_type = target_type
        self.colour = colour
        self.max_pixels = max_pixels

        catalogue_path = None if catalogue is None else Path(catalogue)
        self.corpus = load_corpus(Path(self.root), catalogue=catalogue_path, hijri_folders=hijri_folders)
        if self.corpus.skipped:
            first_skipped = self.corpus.skipped[0]
            warnings.warn(
                f"Skipped files in {self.root}: {len(self.corpus.skipped)}, listed in corpus.skipped. "
                f"The first is {first_skipped.file}: {first_skipped.reason}",
                stacklevel=2,
            )

        entries = self.corpus.entries
        date_ranges = [DateRange(entry.dates.not_before, entry.dates.not_after) for entry in entries]
        self.classes = sorted(set(date_ranges), key=lambda dates: (dates.not_before, dates.not_after))
        self.targets = _make_targets(date_ranges, self.classes, target_type)
        group_ids = compute_group_ids(
            [entry.manuscript for entry in entries],
            [entry.writer for entry in entries],
            [f"{entry.page.file}#{entry.page.number}" for entry in entries],
        )
        self.groups = torch.from_numpy(group_ids).long()

    @override
    def __len__(self) -> int:
        return len(self.corpus.entries)

    @override
    def __getitem__(self, index: int) -> tuple[Any, Any]:
        """Decode one page.

        Args:
            index: The index of the item.

        Returns:
            The image after `transform`, and the target after `target_transform`.

        Raises:
            UnreadablePageError: If the page cannot be read. The message names it.
        """
        image: Any = self._read_image(self.corpus.entries[index].page)
        target = self.targets[index].clone()
        if self.transform is not None:
            image = self.transform(image)
        if self.target_transform is not None:
            target = self.target_transform(target)
        return image, target

    def _read_image(self, page: Page) -> Image.Image:
        try:
            decoded_image = page.read(self.max_pixels, colour=self.colour)
        except UnreadablePageError as error:
            raise UnreadablePageError(f"Cannot read page {page.number} of {page.file}: {error}.") from error
        image = Image.fromarray(decoded_image.grey if decoded_image.colour is None else decoded_image.colour)
        if page.orientation is None:
            return image
        return undo_orientation(image, page.orientation)


def _make_targets(date_ranges: list[DateRange], classes: list[DateRange], target_type: TargetType) -> Tensor:
    if target_type == "class":
        index_by_class = {dates: index for index, dates in enumerate(classes)}
        return torch.tensor([index_by_class[dates] for dates in date_ranges], device="cpu")
    if target_type == "range":
        bounds = [(dates.not_before, dates.not_after) for dates in date_ranges]
        return torch.tensor(bounds, dtype=torch.float32, device="cpu")
    return torch.tensor([dates.midpoint for dates in date_ranges], dtype=torch.float32, device="cpu")
