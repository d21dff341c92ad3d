"""Binarization by a global threshold (Otsu, 1979) or a local one (Sauvola and Pietikäinen, 2000)."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from mdating.ink.filters import make_reflection_indices, reflect_indices
from mdating.ops.image_dtypes import convert_to_uint8
from mdating.ops.padded_batch import PaddedBatch, bucket_by_size
from mdating.ops.tensor_ops import count_occurrences, is_less_than
from mdating.ops.validation import check_images, check_integer, check_number
from mdating.runtime.devices import check_device

_GREY_LEVEL_COUNT = 256
_DEFAULT_WINDOW = 51
_MAX_WINDOW = 181  # The largest odd window whose sum of squared grey levels fits in an int32.
_MAX_STD = 127.5  # Sauvola's R: the largest standard deviation of 8-bit grey levels.
#: Number of pixels that `sauvola` processes at a time, by device type.
_STRIP_PIXELS = {"cpu": 1 << 16, "cuda": 1 << 26}


def otsu(grey: Tensor) -> Tensor:
    """Binarize pages with one threshold each, by Otsu's method.

    Args:
        grey: uint8, or floats in [0, 1], of shape (B, 1, H, W). Floats are rounded to 256 grey levels.

    Returns:
        A bool tensor of the same shape, true on ink. A page of one grey level has no ink.

    Raises:
        TypeError: If `grey` has another type or dtype.
        ValueError: If `grey` has another shape or range, or is empty.

    Examples:
        >>> otsu(torch.tensor([[[[20, 200, 210, 30]]]], dtype=torch.uint8)).flatten().tolist()
        [True, False, False, True]
    """
    check_images(grey, name="grey")
    check_device(grey, name="grey")
    grey = convert_to_uint8(grey)
    return _apply_thresholds(grey, compute_otsu_threshold(grey))


@bucket_by_size
def binarize_pages_with_otsu(grey_pages: Sequence[Tensor]) -> list[Tensor]:
    """Apply `otsu` to pages of different sizes.

    Args:
        grey_pages: uint8 tensors of shape (1, 1, h, w).

    Returns:
        For each page, a bool tensor of its shape, true on ink.
    """
    batch = PaddedBatch.from_pages(grey_pages)
    grey = batch.pad_and_stack(grey_pages)
    padding_count = batch.height * batch.width - batch.heights * batch.widths
    thresholds = compute_otsu_threshold(grey, padding_count=padding_count)
    return batch.unpad_pages(_apply_thresholds(grey, thresholds))


def compute_otsu_threshold(grey: Tensor, *, padding_count: Tensor | int = 0) -> Tensor:
    """Compute the grey level that maximizes the between-class variance of each page.

    Args:
        grey: uint8 tensor of shape (B, 1, H, W).
        padding_count: Number of black pixels of each page that are padding, as an int or a tensor of shape (B, 1).

    Returns:
        An int64 tensor of shape (B,): the lightest level of the dark class, or -1 for a page of one grey level.
    """
    page_count = len(grey)
    bin_indices = grey.flatten(1)
    if page_count > 1:
        page_indices = torch.arange(page_count, dtype=torch.int32, device=grey.device)[:, None]
        bin_indices = bin_indices + _GREY_LEVEL_COUNT * page_indices
    histograms = count_occurrences(bin_indices.flatten(), _GREY_LEVEL_COUNT * page_count)
    histograms = histograms.view(-1, _GREY_LEVEL_COUNT).double()
    histograms[:, :1] -= padding_count

    dark_count = histograms.cumsum(1)
    grey_levels = torch.arange(_GREY_LEVEL_COUNT, device=grey.device)
    dark_sum = (histograms * grey_levels).cumsum(1)
    light_count = dark_count[:, -1:] - dark_count
    light_sum = dark_sum[:, -1:] - dark_sum
    mean_difference = dark_sum / dark_count - light_sum / light_count
    variance = (dark_count * light_count * mean_difference**2).nan_to_num(0)
    return torch.where(variance.amax(1) > 0, variance.argmax(1), -1)


def _apply_thresholds(grey: Tensor, thresholds: Tensor) -> Tensor:
    """Compute `grey <= threshold` for each page."""
    exclusive_thresholds = (thresholds + 1).to(torch.uint8)
    return is_less_than(grey, exclusive_thresholds.view(-1, 1, 1, 1))


def sauvola(grey: Tensor, window: int = _DEFAULT_WINDOW, k: float = 0.2) -> Tensor:
    """Binarize pages with a threshold for each pixel, by Sauvola's method.

    The threshold is `mean * (1 + k * (std / 127.5 - 1))`, over a square window centered on the pixel.

    Args:
        grey: uint8, or floats in [0, 1], of shape (B, 1, H, W). Floats are rounded to 256 grey levels.
        window: Width of the window in pixels: odd, and in [3, 181] so that its sum of squares fits in 32 bits.
        k: Fraction in [0, 1] by which the threshold is below the mean of a window without contrast.

    Returns:
        A bool tensor of the same shape, true on ink.

    Raises:
        TypeError: If an argument has another type or dtype.
        ValueError: If an argument has another shape or range, `grey` is empty, or `window` is even.
    """
    check_images(grey, name="grey")
    check_device(grey, name="grey")
    check_integer(window, name="window", minimum=-math.inf)
    if window % 2 == 0 or not 1 < window <= _MAX_WINDOW:
        raise ValueError(f"window must be an odd integer in [3, {_MAX_WINDOW}], got {window}.")
    check_number(k, name="k", maximum=1)

    grey = convert_to_uint8(grey)
    height, width = grey.shape[-2:]
    padded = _pad_for_window(grey, window)
    first_rows = padded[..., :window, :].int()
    # Along the first axis of all sums, index 0 is for the grey levels and index 1 for their squares.
    column_sums = torch.stack([first_rows, first_rows * first_rows]).sum(-2, keepdim=True, dtype=torch.int32)

    strip_height = max(1, _STRIP_PIXELS[grey.device.type] // (len(grey) * width))
    strip_masks = []
    for top in range(0, height, strip_height):
        # Moving the window down by one pixel adds one row to its column sums and removes another.
        entering = padded[..., top + window : top + window + strip_height, :].int()
        leaving = padded[..., top : top + entering.shape[-2], :].int()
        sums = entering.new_empty(2, *entering.shape)
        torch.sub(entering, leaving, out=sums[0])
        torch.mul(sums[0], entering.add_(leaving), out=sums[1])  # a² - b² = (a - b)(a + b)
        sums[..., :1, :] += column_sums
        sums.cumsum_(-2)
        column_sums = sums[..., -1:, :].clone()

        # Differences of these running sums are exact even if the sums overflow.
        sums.cumsum_(-1)
        mean, mean_square = (sums[..., window:] - sums[..., :-window]).float().div_(window**2)
        # These operations are in place, so `mean_square`, `variance`, `std` and `threshold` share one buffer.
        variance = mean_square.addcmul_(mean, mean, value=-1)
        std = variance.clamp_(min=0).sqrt_()
        threshold = std.mul_(k / _MAX_STD).add_(1 - k)
        threshold.mul_(mean)
        threshold = threshold.ceil_().clamp_(max=255).byte()
        strip_masks.append(is_less_than(grey[..., top : top + strip_height, :], threshold))
    return torch.cat(strip_masks, -2)


def _pad_for_window(grey: Tensor, window: int) -> Tensor:
    """Pad by reflection: by the window's radius at the end of each axis, and by one pixel more at its start."""
    radius = window // 2
    height, width = grey.shape[-2:]
    row_indices = make_reflection_indices(height, radius + 1, device=grey.device)[:-1]
    column_indices = make_reflection_indices(width, radius + 1, device=grey.device)[:-1]
    padded = grey.index_select(-2, row_indices)
    left_margin = padded[..., column_indices[: radius + 1]]
    right_margin = padded[..., column_indices[-radius:]]
    return torch.cat([left_margin, padded, right_margin], -1)


@bucket_by_size
def binarize_pages_with_sauvola(grey_pages: Sequence[Tensor]) -> list[Tensor]:
    """Apply `sauvola`, with its default settings, to pages of different sizes.

    Args:
        grey_pages: uint8 tensors of shape (1, 1, h, w).

    Returns:
        For each page, a bool tensor of its shape, true on ink.
    """
    batch = PaddedBatch.from_pages(grey_pages, margin=_DEFAULT_WINDOW // 2)
    grey = batch.extend_into_padding(batch.pad_and_stack(grey_pages), reflect_indices)
    return batch.unpad_pages(sauvola(grey))
