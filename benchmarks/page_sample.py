"""The pages that a benchmark runs on."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mdating.corpus.pages import Page
from mdating.errors import UnreadablePageError
from mdating.ink.thresholds import otsu


class DecodedPage(NamedTuple):
    """A page with its pixels.

    Attributes:
        page: The page.
        grey: uint8 array of shape (H, W).
    """

    page: Page
    grey: np.ndarray


@dataclass(frozen=True, kw_only=True)
class PageSample:
    """Evenly spaced pages of a corpus, which are decoded on first use.

    Attributes:
        corpus_directory: Root directory of the corpus.
        corpus_pages: All pages of the corpus.
        page_count: Maximum number of pages in the sample.
        device: The device on which mdating processes the pages.
    """

    corpus_directory: Path
    corpus_pages: Sequence[Page]
    page_count: int
    device: torch.device

    @cached_property
    def decoded_pages(self) -> list[DecodedPage]:
        """The sampled pages, without those that are unreadable."""
        stride = max(1, len(self.corpus_pages) // self.page_count)
        decoded_pages = []
        for page in self.corpus_pages[::stride][: self.page_count]:
            with suppress(UnreadablePageError):
                decoded_pages.append(DecodedPage(page, page.read().grey))
        return decoded_pages

    @property
    def grey_images(self) -> list[np.ndarray]:
        """A uint8 array of shape (H, W) for each readable page."""
        return [decoded_page.grey for decoded_page in self.decoded_pages]

    @cached_property
    def ink_masks(self) -> list[np.ndarray]:
        """A bool array of shape (H, W) for each readable page, from Otsu's threshold."""
        masks = (otsu(self.to_tensor(grey)) for grey in self.grey_images)
        return [mask[0, 0].cpu().numpy() for mask in masks]

    @property
    def description(self) -> str:
        """The number of readable pages and their total size, such as "16 pages, 40 MP"."""
        megapixels = sum(grey.size for grey in self.grey_images) / 1e6
        return f"{len(self.grey_images)} pages, {megapixels:.0f} MP"

    def crop_tiles(self, *, tiles_per_page: int, tile_size: int = 224) -> list[np.ndarray]:
        """Crop evenly spaced square tiles along the vertical center line of each page.

        Args:
            tiles_per_page: Number of tiles of each page.
            tile_size: Edge length in pixels. A smaller page is padded by repeating its edge.

        Returns:
            For each readable page, a uint8 array of shape (tiles_per_page, tile_size, tile_size).
        """
        tiles_by_page = []
        for grey in self.grey_images:
            padding = [(0, max(0, tile_size - length)) for length in grey.shape]
            padded = np.pad(grey, padding, "edge")
            height, width = padded.shape
            left = (width - tile_size) // 2
            tops = np.linspace(0, height - tile_size, tiles_per_page + 2).astype(int)[1:-1]
            tiles = [padded[top : top + tile_size, left : left + tile_size] for top in tops]
            tiles_by_page.append(np.stack(tiles))
        return tiles_by_page

    def to_tensor(self, image: np.ndarray) -> Tensor:
        """Move an array to the sample's device.

        Args:
            image: An array of any shape.

        Returns:
            A tensor of shape (1, 1, *image.shape).
        """
        return torch.from_numpy(image).to(self.device)[None, None]
