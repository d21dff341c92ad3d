"""Copies of a preprocessed page that simulate poor reproductions: a low-resolution photograph, and a bitonal scan."""

from dataclasses import dataclass
from functools import cached_property
from typing import override

from torch import Tensor

from mdating.ink.background import compute_grey_statistics
from mdating.ink.enhancement import MIN_MEASURABLE_HEIGHT
from mdating.ink.page_copy import PageCopy
from mdating.ink.preprocessing import PreprocessedPage
from mdating.ink.resampling import resize_image
from mdating.ops.batch_scheduler import PageTask, request_attribute
from mdating.ops.tensor_ops import is_less_than

# The resolution is divided by a factor in this range, but is at least `1 / _MAX_ZOOM` of the preprocessed page's.
_MIN_REDUCTION = 1.5
_MAX_REDUCTION = 3.0
_MAX_ZOOM = 5

# The threshold of a bitonal scan, from 0 at the ink's grey level to 1 at the background's. The range favours thin and
# broken strokes, because a dark border lowers the threshold of a real scan.
_MIN_RELATIVE_THRESHOLD = 0.2
_MAX_RELATIVE_THRESHOLD = 0.65
_MIDDLE_GREY = 128


def make_low_resolution_copy(original: PreprocessedPage, *, severity: float) -> PreprocessedPage:
    """Simulate a photograph with fewer pixels, which is enlarged and binarized like any other.

    Args:
        original: The page to copy.
        severity: From 0 for 2/3 of the resolution, to 1 for 1/3. A reduced source image counts at its reduced size.

    Returns:
        A copy of the same size.
    """
    reduction = _MIN_REDUCTION * (_MAX_REDUCTION / _MIN_REDUCTION) ** severity
    zoom = min(_MAX_ZOOM, max(1, original.zoom) * reduction)
    return _LowResolutionCopy.from_original(original, zoom=max(zoom, original.zoom))


def make_bitonal_copy(original: PreprocessedPage, *, severity: float) -> PreprocessedPage:
    """Simulate a scan that was binarized with one threshold, at the resolution of the source image.

    Args:
        original: The page to copy.
        severity: From 0 for bold strokes and stains, to 1 for thin and broken strokes.

    Returns:
        A copy of the same size.
    """
    if original.grey.shape[-2] < MIN_MEASURABLE_HEIGHT:
        return original
    relative_threshold = _MAX_RELATIVE_THRESHOLD - severity * (_MAX_RELATIVE_THRESHOLD - _MIN_RELATIVE_THRESHOLD)
    return _BitonalCopy.from_original(original, relative_threshold=relative_threshold)


@dataclass(frozen=True, kw_only=True)
class _LowResolutionCopy(PageCopy):
    @cached_property
    def augmented_grey(self) -> Tensor:
        """`grey`, reduced by `zoom` and enlarged again."""
        return _restore_size(_reduce_image(self.grey, self.zoom), like=self.grey)


@dataclass(frozen=True, kw_only=True)
class _BitonalCopy(PageCopy):
    relative_threshold: float

    @cached_property
    def augmented_grey(self) -> Tensor:
        """The scan at the size of `grey`: 0 on ink, 255 on background, and grey at the edges of enlarged strokes."""
        text_area = self.text_area
        if text_area is None:
            text_area = self.grey.new_ones(1, 1, 1, 1).bool()
        ink_level, background_level, _ = compute_grey_statistics(self.grey, text_area).float()
        threshold = ink_level.lerp(background_level, self.relative_threshold)
        is_background = _reduce_image(self.grey, self.zoom) >= threshold
        return _restore_size(is_background.byte() * 255, like=self.grey)

    @override
    def _compute_mask(self) -> PageTask[Tensor]:
        """Threshold the scan. A binarizer would change it little, and BiNet takes most of a copy's time."""
        scan = yield request_attribute(self, "augmented_grey")
        return self._restrict_to_ink_region(is_less_than(scan, scan.new_full((), _MIDDLE_GREY)))


def _reduce_image(grey: Tensor, zoom: float) -> Tensor:
    """Undo an enlargement by `zoom`. An image that was not enlarged is returned as it is."""
    if zoom <= 1:
        return grey
    height, width = (max(1, round(length / zoom)) for length in grey.shape[-2:])
    return resize_image(grey, (height, width), exact=False)


def _restore_size(image: Tensor, *, like: Tensor) -> Tensor:
    height, width = like.shape[-2:]
    return resize_image(image, (height, width), exact=False)
