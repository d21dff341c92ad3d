"""Histograms of oriented gradients (HOG; Dalal and Triggs, 2005)."""

import math
from typing import Annotated, ClassVar, NamedTuple, override

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from mdating.features.lookup_tables import cache_on_device
from mdating.features.view import DEFAULT_TILE_SIZE, Batch, View
from mdating.ops.image_dtypes import convert_to_grey_levels, get_compute_dtype
from mdating.ops.tensor_ops import compute_square_root, select_flat
from mdating.ops.validation import check_images, check_integer
from mdating.runtime.devices import check_device

#: The number of pixels per chunk, by device type, so that the intermediate tensors fit the processor's cache.
_PIXELS_PER_CHUNK = {"cpu": 1 << 16, "cuda": 1 << 26}

# A difference of two uint8 pixels is in [-255, 255]. The vote table has a row for each dy and a column for each dx.
_MAX_GRADIENT = 255
_VOTE_TABLE_WIDTH = 2 * _MAX_GRADIENT + 1
_ZERO_GRADIENT_INDEX = _MAX_GRADIENT * _VOTE_TABLE_WIDTH + _MAX_GRADIENT
#: A float gradient that is this close to whole grey levels gets the orientation bin of the uint8 gradient.
_GREY_LEVEL_TOLERANCE = 1e-3
#: The bin takes bits from the magnitude in a vote. With this many bins, the relative error is below 1e-4.
_MAX_ORIENTATION_COUNT = 360

# The constants of scikit-image's L2-Hys block normalization.
_L2_HYS_CLIP_VALUE = 0.2
_SQUARED_NORM_EPSILON = 1e-10

_DEFAULT_BLOCK_SIZE = 2


class _Votes(NamedTuple):
    """What each pixel adds to the histogram of its cell. Both tensors have shape (strips, rows, columns)."""

    bin_indices: Tensor
    magnitudes: Tensor


def hog(images: Tensor, orientations: int = 9, cell: int = 8, block: int = _DEFAULT_BLOCK_SIZE) -> Tensor:
    """Compute HOG blocks with L2-Hys normalization, as scikit-image's `hog` does.

    The result is differentiable with respect to floating-point `images`, through the magnitudes of the image
    gradients. Each pixel votes for one orientation bin, so the result jumps where an orientation crosses a bin edge.

    Args:
        images: uint8, or floats in [0, 1], of shape (B, 1, H, W). They must hold at least one block.
        orientations: The number of orientation bins over 180 degrees, at most 360.
        cell: The edge length of a cell, in pixels. Incomplete cells at the right and bottom are ignored.
        block: The edge length of a block, in cells.

    Returns:
        float32 tensor of shape (B, block rows, block columns, block, block, orientations). It is float64 for
        float64 `images`.

    Raises:
        TypeError: If an argument has another type or dtype.
        ValueError: If an argument has another shape or range.

    Examples:
        >>> hog(torch.zeros(1, 1, 32, 24, dtype=torch.uint8)).shape
        torch.Size([1, 3, 2, 2, 2, 9])
    """
    check_integer(orientations, name="orientations", maximum=_MAX_ORIENTATION_COUNT)
    check_integer(cell, name="cell")
    check_integer(block, name="block")
    check_images(images, min_size=max(2, cell * block))
    check_device(images, name="images")

    cell_histograms = _compute_cell_histograms(images, orientation_count=int(orientations), cell_size=cell)
    blocks = cell_histograms.unfold(1, block, 1).unfold(2, block, 1)
    blocks = blocks.permute(0, 1, 2, 4, 5, 3)  # Move the orientation axis last.
    # The blocks are overlapping views, so they must be copied before they are normalized in place.
    block_vectors = blocks.clone(memory_format=torch.contiguous_format).flatten(3)
    block_vectors = _normalize_vectors(block_vectors).clamp_(max=_L2_HYS_CLIP_VALUE)
    return _normalize_vectors(block_vectors).view(blocks.shape)


class HogView(View):
    """The view that returns the second moments of the HOG blocks of a page, normalized to sum to 1.

    The second moments record which orientations occur in adjacent cells, and do not depend on a block's location.

    Attributes:
        orientations: The number of orientation bins over 180 degrees.
        cells: The cell sizes in pixels. The moments of all sizes are concatenated.
        tiles: The number of tiles from each page.
    """

    kind: ClassVar[str] = "hog"
    orientations: int = Field(default=18, ge=2, le=64)
    cells: tuple[Annotated[int, Field(ge=2, le=56)], ...] = Field(default=(4, 8), min_length=1)
    tiles: PositiveInt = 8

    @override
    def __call__(self, batch: Batch) -> Tensor:
        moments = torch.cat([self._compute_second_moments(batch, cell_size) for cell_size in self.cells], 1)
        return moments / moments.sum(1, keepdim=True).clamp(min=1e-9)

    def _compute_second_moments(self, batch: Batch, cell_size: int) -> Tensor:
        """Compute the upper triangle of the mean outer product of each page's block vectors."""
        vector_length = _DEFAULT_BLOCK_SIZE**2 * self.orientations
        tiles = batch.get_tiles(self.tiles, DEFAULT_TILE_SIZE)
        blocks = hog(tiles, self.orientations, cell_size)
        block_vectors = blocks.view(len(batch.pages), -1, vector_length)
        outer_product_sums = block_vectors.mT @ block_vectors
        rows, columns = torch.triu_indices(vector_length, vector_length, device=batch.device)
        return outer_product_sums[:, rows, columns] / block_vectors.shape[1]


def _compute_cell_histograms(images: Tensor, *, orientation_count: int, cell_size: int) -> Tensor:
    """Compute the mean gradient magnitude by orientation, with shape (B, cell rows, cell columns, orientations)."""
    image_count, _, height, width = images.shape
    device = images.device
    row_count = height // cell_size
    column_count = width // cell_size
    strips = _split_into_strips(images, cell_size)
    strips_per_chunk = min(len(strips), max(1, _PIXELS_PER_CHUNK[device.type] // (cell_size * width)))

    # For each pixel of a chunk, the flat index of the first bin of its cell, with shape (strips, 1, pixel columns).
    strip_indices = torch.arange(strips_per_chunk, dtype=torch.int32, device=device)
    pixel_columns = torch.arange(column_count * cell_size, dtype=torch.int32, device=device)
    cell_offsets = (strip_indices[:, None, None] * column_count + pixel_columns // cell_size) * orientation_count

    compute_votes = _compute_float_votes if images.is_floating_point() else _look_up_votes
    histograms = images.new_zeros(len(strips), column_count * orientation_count, dtype=get_compute_dtype(images))
    for chunk_index, chunk in enumerate(strips.split(strips_per_chunk)):
        bin_indices, magnitudes = compute_votes(chunk, orientation_count)
        bin_indices.add_(cell_offsets[: len(chunk)])
        chunk_histograms = histograms.narrow(0, chunk_index * strips_per_chunk, len(chunk))
        chunk_histograms.view(-1).index_add_(0, bin_indices.flatten(), magnitudes.flatten())
    return histograms.div_(cell_size * cell_size).view(image_count, row_count, column_count, orientation_count)


def _split_into_strips(images: Tensor, cell_size: int) -> Tensor:
    """Split images into rows of cells with a border of 1 pixel: (B * cell rows, cell_size + 2, used width + 2)."""
    used_width = images.shape[-1] // cell_size * cell_size
    # Reflection about the outermost pixels makes the gradient across the image's edges 0, as in scikit-image.
    padded = torch.cat([images[:, :, 1:2], images, images[:, :, -2:-1]], 2)[:, 0]
    padded = torch.cat([padded[..., 1:2], padded, padded[..., -2:-1]], 2)[..., : used_width + 2]
    strips = padded.unfold(1, cell_size + 2, cell_size).mT
    return strips.flatten(0, 1)


def _compute_image_gradients(strips: Tensor) -> tuple[Tensor, Tensor]:
    """Compute the central differences `dy` and `dx` inside the border of `strips`."""
    dy = strips[:, 2:, 1:-1] - strips[:, :-2, 1:-1]
    dx = strips[:, 1:-1, 2:] - strips[:, 1:-1, :-2]
    return dy, dx


def _look_up_votes(strips: Tensor, orientation_count: int) -> _Votes:
    """Compute the votes of uint8 `strips`."""
    dy, dx = _compute_image_gradients(strips.int())
    return _look_up_gradients(dy, dx, orientation_count)


def _look_up_gradients(dy: Tensor, dx: Tensor, orientation_count: int) -> _Votes:
    """Read the votes of int32 gradients from the vote table. `dx` is overwritten."""
    # The storage of `dx` is reused, first for the table indices and then for the bin indices.
    table_indices = dx.add_(dy, alpha=_VOTE_TABLE_WIDTH).add_(_ZERO_GRADIENT_INDEX)
    votes = select_flat(_get_vote_table(dx.device, orientation_count), table_indices.flatten()).view_as(dx)
    bin_indices = torch.bitwise_and(votes, _compute_bin_mask(orientation_count), out=dx)
    return _Votes(bin_indices, votes.view(torch.float32))


def _compute_float_votes(strips: Tensor, orientation_count: int) -> _Votes:
    """Compute the votes of floating-point `strips`, with differentiable magnitudes."""
    dy, dx = _compute_image_gradients(convert_to_grey_levels(strips))
    magnitudes = compute_square_root(dy.square() + dx.square())

    gradients = torch.stack([dy, dx]).detach()
    angles = torch.atan2(gradients[0], gradients[1])
    bin_indices = (angles * (orientation_count / math.pi)).floor_().int() % orientation_count

    # Whole grey levels often give an angle exactly on a bin edge, where rounding errors must not choose the bin.
    rounded_gradients = gradients.round().clamp_(-_MAX_GRADIENT, _MAX_GRADIENT)
    is_whole = (gradients - rounded_gradients).abs_().amax(0) < _GREY_LEVEL_TOLERANCE
    rounded_dy, rounded_dx = rounded_gradients.int()
    table_votes = _look_up_gradients(rounded_dy, rounded_dx, orientation_count)
    return _Votes(torch.where(is_whole, table_votes.bin_indices, bin_indices), magnitudes)


def _normalize_vectors(vectors: Tensor) -> Tensor:
    """Scale each vector along the last axis to unit L2 norm. Unless they require gradients, this is done in place."""
    squared_norms = torch.linalg.vector_norm(vectors, dim=-1, keepdim=True).square()
    scales = squared_norms.add_(_SQUARED_NORM_EPSILON).rsqrt_()
    if vectors.requires_grad:
        return vectors * scales
    return vectors.mul_(scales)


def _compute_bin_mask(orientation_count: int) -> int:
    """Compute the mask of the low bits of a vote, which hold its orientation bin."""
    return (1 << orientation_count.bit_length()) - 1


@cache_on_device
def _get_vote_table(orientation_count: int) -> np.ndarray:
    """Map every possible gradient (dy, dx) to its vote, which packs its magnitude and orientation bin into 32 bits.

    A vote is the float32 magnitude, with the lowest bits of the mantissa replaced by the bin. One gather then fetches
    both. With up to 63 bins, this changes the magnitude by a relative error below 1e-5.
    """
    gradient_range = slice(-_MAX_GRADIENT, _MAX_GRADIENT + 1)
    dy, dx = np.mgrid[gradient_range, gradient_range].reshape(2, -1)
    degrees = np.rad2deg(np.arctan2(dy, dx)) % 180
    inner_bin_edges = np.arange(1, orientation_count) * (180 / orientation_count)
    bin_indices = np.searchsorted(inner_bin_edges, degrees, side="right")
    magnitude_bits = np.hypot(dy, dx).astype(np.float32).view(np.int32)
    return magnitude_bits & ~_compute_bin_mask(orientation_count) | bin_indices
