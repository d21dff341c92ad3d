"""Reading the binarizer's training data: pages with ground-truth ink masks.

A *masked page* is a uint8 tensor of shape (2, H, W) on the CPU: the grey page, then its mask with ink at 255.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from mdating.corpus.pages import list_pages
from mdating.corpus.pages.names import unescape_file_name
from mdating.errors import MdatingError, UnreadablePageError


@dataclass(frozen=True)
class BinarizerDataset:
    """The masked pages of a training run, each split keyed by page name.

    Attributes:
        training: The pages that crops are sampled from.
        held_out: The pages that select the best checkpoint.
        test: The pages that are scored once, after training. None without a test split.
    """

    training: dict[str, Tensor]
    held_out: dict[str, Tensor]
    test: dict[str, Tensor] | None


class _PageKey(NamedTuple):
    relative_path: Path
    page_number: int

    def remove_suffix(self) -> _PageKey:
        return self._replace(relative_path=self.relative_path.with_suffix(""))


def load_binarizer_dataset(directory: Path, *, held_out_fraction: float) -> BinarizerDataset:
    """Read and split a data set.

    The held-out pages are evenly spaced by name, so they span all collections and do not depend on a seed.

    Args:
        directory: Contains `images/` and `masks/`, directly or within `train/` and an optional `test/`.
        held_out_fraction: The fraction of the training pages to hold out. At least one page is held out.

    Returns:
        The training, held-out and test splits.

    Raises:
        MdatingError: If `read_masked_pages` fails, or if there are fewer than 2 training pages.
    """
    has_splits = not (directory / "images").is_dir() and (directory / "train").is_dir()
    pages = read_masked_pages(directory / "train" if has_splits else directory)
    held_out_names = _select_held_out_names(pages, held_out_fraction)
    test_pages = None
    if has_splits and (directory / "test").is_dir():
        test_pages = read_masked_pages(directory / "test")
    return BinarizerDataset(
        training={name: pages[name] for name in sorted(pages) if name not in held_out_names},
        held_out={name: pages[name] for name in held_out_names},
        test=test_pages,
    )


def read_masked_pages(directory: Path) -> dict[str, Tensor]:
    """Read images and their masks.

    Args:
        directory: Holds `images/` and `masks/`, whose files have the same stems. In the masks, ink is black on white.

    Returns:
        The masked pages, by their paths within `images/`.

    Raises:
        MdatingError: If a file is missing or unreadable, an image and its mask differ in size, or the masks are
            mostly black.
    """
    image_directory = directory / "images"
    mask_directory = directory / "masks"
    images = _read_grey_pages(image_directory)
    masks = {key.remove_suffix(): mask for key, mask in _read_grey_pages(mask_directory).items()}

    pages = {}
    for key, grey in images.items():
        image_path = image_directory / key.relative_path
        mask = masks.get(key.remove_suffix())
        if mask is None:
            raise MdatingError(f"{image_path} has no mask with the same file stem in {mask_directory}.")
        if grey.shape != mask.shape:
            raise MdatingError(
                f"The mask of {image_path} must have the image's size of {_format_size(grey)} pixels, "
                f"got {_format_size(mask)}."
            )
        name = key.relative_path.as_posix()
        if key.page_number > 1:
            name += f", page {key.page_number}"
        pages[name] = torch.stack([grey, (mask < 128).byte() * 255])

    ink_fractions = [mask.count_nonzero() / mask.numel() for _, mask in pages.values()]
    if sum(ink_fractions) > len(pages) / 2:
        raise MdatingError(f"The masks in {mask_directory} are mostly black: ink must be black on white.")
    return pages


def _read_grey_pages(directory: Path) -> dict[_PageKey, Tensor]:
    if not directory.is_dir():
        raise MdatingError(
            f"{directory} is not a directory. Binarizer training requires the directories images/ and masks/."
        )
    grey_pages = {}
    for page in list_pages(directory):
        path = Path(unescape_file_name(page.file))
        key = _PageKey(path.relative_to(directory), page.number)
        try:
            grey_pages[key] = torch.from_numpy(page.read().grey)
        except UnreadablePageError as error:
            raise MdatingError(f"Cannot read {page.file}: {error}.") from error
    return grey_pages


def _format_size(image: Tensor) -> str:
    height, width = image.shape
    return f"{width} x {height}"


def _select_held_out_names(pages: Mapping[str, Tensor], fraction: float) -> list[str]:
    names = sorted(pages)
    if len(names) < 2:
        raise MdatingError(f"Binarizer training requires at least 2 pages (one is held out), got {len(names)}.")
    requested_count = round(fraction * len(names))
    held_out_count = min(max(requested_count, 1), len(names) - 1)
    name_indices = [int((interval + 0.5) * len(names) / held_out_count) for interval in range(held_out_count)]
    return [names[index] for index in name_indices]
