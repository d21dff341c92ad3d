"""Flat pixel layouts for the contour features, and histogram normalization.

The contour features address a pixel by one integer, so that a whole batch is processed by a few gathers.

**Position.** `FlatMasks` pads each mask with background and concatenates all rows of all pages. A *position* is an
index into that flat array. Each neighbour of a pixel is then a constant offset away: +1 is east, `-width` is north.

**Direction.** The eight neighbours of a pixel are numbered counter-clockwise from east::

    3 2 1
    4 . 0
    5 6 7

**Neighbour code.** One byte describes the neighbourhood of an ink pixel: bit `d` is set if the neighbour in
direction `d` is ink. The code is 0 for a background pixel, and 255 for a pixel that is surrounded by ink.
Any rule about a 3x3 neighbourhood is therefore a look-up table with 256 entries.

**Border index.** Most pixels have code 0 or 255, and lie on no contour. `BorderPixels` drops most of those.
A *border index* is an index into the pixels that remain.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mdating.features.lookup_tables import cache_on_device
from mdating.ops.tensor_ops import normalize_counts, select_flat
from mdating.ops.validation import FLOAT_DTYPES, INDEX_DTYPES, check_dtype, check_value_range
from mdating.runtime.devices import is_on_gpu

#: The (dx, dy) of each direction, in image coordinates: y increases downward.
DIRECTION_VECTORS = ((1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1))
DIRECTION_COUNT = len(DIRECTION_VECTORS)
NEIGHBOUR_CODE_COUNT = 2**DIRECTION_COUNT

#: Positions and bin indices are int32.
MAX_INDEX = torch.iinfo(torch.int32).max
_COUNT_DTYPES = (torch.uint8, torch.int16, *INDEX_DTYPES, *FLOAT_DTYPES)

_WORD_SHIFT = 3
#: The number of one-byte pixels in a 64-bit word.
PIXELS_PER_WORD = 1 << _WORD_SHIFT


def shares(counts: Tensor) -> Tensor:
    """Normalize histograms so that each sums to 1.

    Args:
        counts: Non-negative integer counts, or float weights, of shape (..., D).

    Returns:
        float32 relative frequencies of shape (..., D). An empty histogram stays all zero.

    Raises:
        TypeError: If `counts` has another type or dtype.
        ValueError: If `counts` is a scalar, or has a value that is negative or not finite.

    Examples:
        >>> shares(torch.tensor([[1, 3], [0, 0]])).tolist()
        [[0.25, 0.75], [0.0, 0.0]]
    """
    check_dtype(counts, _COUNT_DTYPES, name="counts")
    if counts.ndim == 0:
        raise ValueError(f"counts must have shape (..., D), got {tuple(counts.shape)}.")
    check_value_range(counts, name="counts")
    if not counts.is_floating_point():
        return normalize_counts(counts)
    weights = counts.float()
    totals = weights.sum(-1, keepdim=True)
    return weights / totals.masked_fill(totals == 0, 1)


def pad_masks(masks: Tensor, *, margin: int, size: tuple[int, int]) -> Tensor:
    """Copy masks into a larger background, as bytes that are safe for bit arithmetic.

    Args:
        masks: bool ink masks of shape (B, 1, H, W), with any strides.
        margin: Background pixels above and to the left of each mask.
        size: Height and width of the result.

    Returns:
        Contiguous uint8 tensor of shape (B, 1, *size), 1 on ink and 0 on background.
    """
    height, width = masks.shape[-2:]
    padded_masks = torch.zeros(len(masks), 1, *size, dtype=torch.uint8, device=masks.device)
    interior = padded_masks[..., margin : margin + height, margin : margin + width]
    # A true value can be any non-zero byte: it is 255 in a mask that Pillow has decoded.
    torch.clamp(masks.view(torch.uint8), max=1, out=interior)
    return padded_masks


class FlatMasks:
    """A batch of ink masks, padded with background and flattened to one dimension.

    Args:
        masks: bool ink masks of shape (B, 1, H, W).
        margin: Background pixels to add on each side of each mask. An offset of up to `margin` pixels from an ink
            pixel stays in the same page, and does not wrap around to another row.

    Attributes:
        ink: uint8 tensor of shape (page_count * height * width,), 1 on ink and 0 on background.
        page_count: The batch size B.
        height: Rows of each padded mask.
        width: Columns of each padded mask. It is a multiple of `PIXELS_PER_WORD`, so that each row is a whole number
            of 64-bit words.
        margin: The `margin` argument.
        device: The device of `masks`.

    Raises:
        ValueError: If the padded masks have more pixels than an int32 can index.
    """

    def __init__(self, masks: Tensor, *, margin: int = 1) -> None:
        self.page_count, _, mask_height, mask_width = masks.shape
        self.height = mask_height + 2 * margin
        self.width = mask_width + 2 * margin
        self.width += -self.width % PIXELS_PER_WORD
        if self.page_count * self.height * self.width > MAX_INDEX:
            raise ValueError(
                f"masks must have at most {MAX_INDEX} pixels with padding, got shape {tuple(masks.shape)}."
            )
        self.margin = margin
        self.ink = pad_masks(masks, margin=margin, size=(self.height, self.width)).flatten()
        self.device = masks.device

    def compute_neighbour_offsets(self) -> Tensor:
        """Compute the offset from a position to its neighbour in each direction.

        Returns:
            int32 tensor of shape (8,), indexed by direction.
        """
        dx, dy = _get_direction_table(self.device)
        return dx.add(dy, alpha=self.width)

    def compute_neighbour_codes(self) -> Tensor:
        """Compute the neighbour code of every pixel.

        The code is a 3x3 convolution of the mask with the weights 1, 2, 4, ..., 128. A GPU runs that convolution.
        A CPU computes the same sums faster by adding shifted slices.

        Returns:
            uint8 tensor of the same shape as `ink`. It is 0 on background.
        """
        if is_on_gpu(self.ink):
            return self._convolve_neighbours().mul_(self.ink)
        return self._add_shifted_neighbours().mul_(self.ink)

    def to_page_indices(self, positions: Tensor) -> Tensor:
        """Convert positions to the indices of their pages in the batch.

        Args:
            positions: int32 or int64 tensor of shape (N,).

        Returns:
            Tensor of shape (N,), with the dtype of `positions`.
        """
        return positions // (self.height * self.width)

    def to_coordinates(self, positions: Tensor) -> Tensor:
        """Convert positions to coordinates in the unpadded masks.

        Args:
            positions: int32 or int64 tensor of shape (N,).

        Returns:
            Tensor of shape (N, 3), with the dtype of `positions` and the columns (page index, x, y).
        """
        padded_x = positions % self.width
        padded_y = positions // self.width % self.height
        return torch.stack([self.to_page_indices(positions), padded_x - self.margin, padded_y - self.margin], 1)

    def to_positions(self, coordinates: Tensor) -> Tensor:
        """Convert coordinates in the unpadded masks to positions.

        Args:
            coordinates: int32 or int64 tensor of shape (N, 3), with the columns (page index, x, y).

        Returns:
            int32 tensor of shape (N,).
        """
        page_indices, x, y = coordinates.T
        row_indices = page_indices * self.height + y + self.margin
        return (row_indices * self.width + x + self.margin).int()

    def _convolve_neighbours(self) -> Tensor:
        """Sum the weighted neighbours by a convolution. The margins separate the pages, so they form one image."""
        kernel = _get_neighbour_kernel(self.device)
        stacked_masks = self.ink.view(1, -1, self.width)
        sums = F.conv2d(stacked_masks.float(), kernel, padding=1)
        return sums.flatten().round_().byte()

    def _add_shifted_neighbours(self) -> Tensor:
        """Sum the weighted neighbours by adding slices of `ink`.

        The first and last `width + 1` sums are left uninitialized. They are in the margin, which the caller clears.
        """
        start = self.width + 1
        stop = len(self.ink) - start
        offsets = [dx + dy * self.width for dx, dy in DIRECTION_VECTORS]
        neighbours = [self.ink[start + offset : stop + offset] for offset in offsets]
        sums = torch.empty_like(self.ink)
        inner_sums = torch.add(neighbours[0], neighbours[1], alpha=2, out=sums[start:stop])
        for direction in range(2, DIRECTION_COUNT):
            inner_sums.add_(neighbours[direction], alpha=1 << direction)
        return sums


class BorderPixels:
    """The pixels near the border between ink and background: a compact superset of the contour pixels.

    The neighbour codes are read as 64-bit words of 8 pixels. A word is dropped if its codes are all 0 or all 255, which
    is true of most words. With the five contour features, this reduces the time per page of `mdating features` by 20%.

    Args:
        neighbour_codes: The result of `FlatMasks.compute_neighbour_codes`.

    Attributes:
        codes: int32 tensor with the neighbour code of each remaining pixel, indexed by border index.
    """

    def __init__(self, neighbour_codes: Tensor) -> None:
        words = neighbour_codes.view(torch.int64)
        self._total_word_count = len(words)
        # The shift fills a word with its sign bit, so the XOR is 0 only if all 64 bits are equal.
        non_sign_bits = (words >> 63).bitwise_xor_(words)
        self._word_indices = non_sign_bits.nonzero()[:, 0]
        del non_sign_bits
        compact_word_indices = torch.arange(len(self._word_indices), device=words.device)
        # For each remaining word, the number of pixels dropped before it: its position minus its border index.
        self._dropped_pixel_counts = (self._word_indices - compact_word_indices).int() * PIXELS_PER_WORD
        remaining_words = select_flat(words, self._word_indices)
        self.codes = remaining_words.view(torch.uint8).int()

    def to_positions(self, border_indices: Tensor) -> Tensor:
        """Convert border indices to positions in the `FlatMasks`.

        Args:
            border_indices: int32 tensor of shape (N,).

        Returns:
            int32 tensor of shape (N,).
        """
        return select_flat(self._dropped_pixel_counts, border_indices >> _WORD_SHIFT).add_(border_indices)

    def to_border_indices(self, positions: Tensor) -> Tensor:
        """Convert positions in the `FlatMasks` to border indices.

        Args:
            positions: int32 tensor of shape (N,). The result is undefined for the position of a dropped pixel.

        Returns:
            int32 tensor of shape (N,).
        """
        dropped_counts_by_word = self._dropped_pixel_counts.new_empty(self._total_word_count)
        dropped_counts_by_word.scatter_(0, self._word_indices, self._dropped_pixel_counts)
        return positions - select_flat(dropped_counts_by_word, positions >> _WORD_SHIFT)


@cache_on_device
def _get_direction_table() -> np.ndarray:
    """Return dx and dy of each direction, with shape (2, 8)."""
    return np.transpose(DIRECTION_VECTORS)


@cache_on_device
def _get_neighbour_kernel() -> np.ndarray:
    """Return the (1, 1, 3, 3) kernel that gives the neighbour in direction `d` the weight `2**d`."""
    dx, dy = np.transpose(DIRECTION_VECTORS)
    kernel = np.zeros((1, 1, 3, 3))
    kernel[0, 0, dy + 1, dx + 1] = 2 ** np.arange(DIRECTION_COUNT)
    return kernel
