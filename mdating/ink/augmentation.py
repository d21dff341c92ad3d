"""Data augmentation: morphed or degraded copies of a preprocessed page, computed on demand."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self, override

import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor

from mdating.config.settings import Settings, compute_fingerprint
from mdating.ink.degradation import make_bitonal_copy, make_low_resolution_copy
from mdating.ink.morphing import morph_pages
from mdating.ink.page_copy import PageCopy
from mdating.ink.preprocessing import PreprocessedPage
from mdating.ink.resampling import resize_image
from mdating.ops.batch_scheduler import BatchedCall, PageTask, batched_property, request_attribute, run_tasks
from mdating.ops.tensor_ops import is_less_than

_VARIANT_COUNT = 4
_SEED_COUNT = 2**32


class AugmentationConfig(Settings):
    """The `augmentation` settings: how the copies of a page differ from it.

    Copies cycle through four variants: larger and bolder, smaller and bolder, larger and lighter, smaller and lighter.
    With `degrade`, they are: larger and bolder, smaller and lighter, low resolution, bitonal.

    Attributes:
        copies: Number of copies of each page.
        displacement: Mean distance by which morphing moves a pixel, in pixels.
        radius: Distance over which pixels move together, in pixels.
        stage: Whether a page is morphed "before" or "after" binarization.
        zoom: Factor by which a copy is larger or smaller than its page.
        boldness: Distance by which stroke edges move out or in, in pixels. It applies only after binarization.
        degrade: Whether two of every four copies simulate poor reproductions, and are not morphed.
        seed: Seed of the displacement fields and the degradations, combined with each page's pixel hash.
        limit: The largest total of a corpus's pages and copies. See `limit_copies`.
    """

    copies: NonNegativeInt = 0
    displacement: float = Field(default=1.0, gt=0, le=100)
    radius: float = Field(default=8.0, ge=1, le=1000)
    stage: Literal["before", "after"] = "before"
    zoom: float = Field(default=1.0, ge=1, le=2)
    boldness: float = Field(default=0.0, ge=0, lt=0.5)
    degrade: bool = False
    seed: NonNegativeInt = 0
    limit: PositiveInt | None = Field(default=None, exclude=True)

    def limit_copies(self, page_count: int) -> Self:
        """Reduce `copies` until a corpus's pages and copies are within `limit`.

        Args:
            page_count: Number of pages in the corpus, at least 1.

        Returns:
            These settings, with fewer copies if necessary.
        """
        if self.limit is None:
            return self
        max_copies = max(0, self.limit // page_count - 1)
        return self.clone(copies=min(self.copies, max_copies))

    def distort_page(self, image: Tensor, *, copy_index: int, pixel_hash: str) -> Tensor:
        """Rescale and morph an image.

        Args:
            image: uint8 tensor of shape (1, C, H, W).
            copy_index: Index of the copy, from 0. Even indices are enlarged by `zoom`, and odd ones reduced.
            pixel_hash: Hash of the source page's pixels, which makes the displacement fields differ between pages.

        Returns:
            A uint8 tensor of shape (1, C, h, w).
        """
        (distorted,) = run_tasks([self.distort_page_task(image, copy_index=copy_index, pixel_hash=pixel_hash)])
        return distorted

    def distort_page_task(self, image: Tensor, *, copy_index: int, pixel_hash: str) -> PageTask[Tensor]:
        """Run `distort_page` as a task, so that several pages can be morphed in one batch.

        Args:
            image: uint8 tensor of shape (1, C, H, W).
            copy_index: Index of the copy, from 0.
            pixel_hash: Hash of the source page's pixels.

        Returns:
            A task whose result is a uint8 tensor of shape (1, C, h, w).
        """
        zoom_exponent = 1 if copy_index % 2 == 0 else -1
        zoom = self.zoom**zoom_exponent
        height = max(1, round(image.shape[-2] * zoom))
        width = max(1, round(image.shape[-1] * zoom))
        image = resize_image(image, (height, width), exact=False)
        seed = self._compute_seed(copy_index, pixel_hash)
        return (yield BatchedCall(morph_pages, image, seed, displacement=self.displacement, radius=self.radius))

    def generate_copies(self, original: PreprocessedPage, *, pixel_hash: str) -> Iterator[PreprocessedPage]:
        """Generate the copies of a page. A copy's grey image and mask are each distorted only if they are read.

        Without `degrade`, the bolder and the lighter copy of one size are thresholded from the same morphed mask, which
        saves a tenth of the time of feature extraction.

        Args:
            original: The page to copy.
            pixel_hash: Hash of the source page's pixels.

        Yields:
            `copies` augmented pages.
        """
        if self.degrade:
            for copy_index in range(self.copies):
                yield self._make_morphed_or_degraded_copy(original, copy_index=copy_index, pixel_hash=pixel_hash)
            return

        recent_copies: deque[_AugmentedPage] = deque(maxlen=2)
        for copy_index in range(self.copies):
            bolder_copy = None
            if self.boldness and _is_lighter_copy(copy_index):
                bolder_copy = recent_copies[0]
            copy = self._make_morphed_copy(
                original, copy_index=copy_index, pixel_hash=pixel_hash, bolder_copy=bolder_copy
            )
            recent_copies.append(copy)
            yield copy

    def _make_morphed_or_degraded_copy(
        self, original: PreprocessedPage, *, copy_index: int, pixel_hash: str
    ) -> PreprocessedPage:
        severity = self._compute_seed(copy_index, pixel_hash) / _SEED_COUNT
        match copy_index % _VARIANT_COUNT:
            case 0:
                return self._make_morphed_copy(original, copy_index=copy_index, pixel_hash=pixel_hash)
            case 1:
                # The smaller and lighter variant is two indices later.
                return self._make_morphed_copy(original, copy_index=copy_index + 2, pixel_hash=pixel_hash)
            case 2:
                return make_low_resolution_copy(original, severity=severity)
            case _:
                return make_bitonal_copy(original, severity=severity)

    def _make_morphed_copy(
        self, original: PreprocessedPage, *, copy_index: int, pixel_hash: str, bolder_copy: _AugmentedPage | None = None
    ) -> _AugmentedPage:
        return _AugmentedPage.from_original(
            original,
            augmentation=self,
            copy_index=copy_index,
            pixel_hash=pixel_hash,
            bolder_copy=bolder_copy,
        )

    def _compute_seed(self, copy_index: int, pixel_hash: str) -> int:
        """Hash `seed`, the copy and the page to an integer below `_SEED_COUNT`."""
        return int(compute_fingerprint(self.seed, copy_index, pixel_hash)[:8], 16)


def _is_lighter_copy(copy_index: int) -> bool:
    return copy_index % _VARIANT_COUNT >= 2


@dataclass(frozen=True, kw_only=True)
class _AugmentedPage(PageCopy):
    """A rescaled and morphed copy of a page."""

    augmentation: AugmentationConfig
    copy_index: int
    pixel_hash: str
    bolder_copy: _AugmentedPage | None  # The copy of the same size whose `morphed_background` this one reuses.

    @batched_property
    def augmented_grey(self) -> PageTask[Tensor]:
        """The distortion of `grey`."""
        return self._distort_image(self.grey)

    @batched_property
    def morphed_background(self) -> PageTask[Tensor]:
        """The distortion of the original's mask as uint8: 0 on ink, 255 on background, and grey at stroke edges."""
        mask = yield request_attribute(self.original, "mask")
        return (yield from self._distort_image((~mask).view(torch.uint8) * 255))

    @override
    def _compute_mask(self) -> PageTask[Tensor]:
        """Binarize `augmented_grey`, or threshold the morphed mask. The result has the size of the zoomed copy."""
        if self.augmentation.stage == "before":
            return (yield from super()._compute_mask())
        background = yield request_attribute(self.bolder_copy or self, "morphed_background")
        # Edges ramp over one pixel, so shifting the threshold moves them by the same fraction of a pixel.
        edge_shift = -self.augmentation.boldness if _is_lighter_copy(self.copy_index) else self.augmentation.boldness
        threshold = background.new_full((), round(255 * (0.5 + edge_shift)))
        return is_less_than(background, threshold)

    def _distort_image(self, image: Tensor) -> PageTask[Tensor]:
        return self.augmentation.distort_page_task(image, copy_index=self.copy_index, pixel_hash=self.pixel_hash)
