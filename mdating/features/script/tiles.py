"""Sampling the ink tiles that are the script network's only input.

A mask is rescaled so that its lines are `TILE_PITCH` pixels apart, and is divided into square *cells* of that size.
A tile covers 4 x 6 cells, and may start at any cell. The tiles are sampled deterministically from the positions that
are well covered by text.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from mdating.ink.resampling import resize_image
from mdating.ops.padded_batch import PaddedBatch, bucket_by_size

#: The distance between text lines in a tile, in pixels.
TILE_PITCH = 32
_TILE_SHAPE_IN_CELLS = (4, 6)
#: The (height, width) of a tile, in pixels.
TILE_SHAPE = (_TILE_SHAPE_IN_CELLS[0] * TILE_PITCH, _TILE_SHAPE_IN_CELLS[1] * TILE_PITCH)

# A cell's text score rises linearly to 1 at the minimum ink fraction. It is 0 at or above the maximum, where the cell
# is a blot or a decorated initial. The text coverage of a tile is the mean score of its cells.
_MIN_TEXT_INK_FRACTION = 0.06
_MAX_TEXT_INK_FRACTION = 0.62
#: A tile position is eligible if its text coverage is at least this fraction of the best on the page.
_MIN_RELATIVE_COVERAGE = 0.7

#: The multiples of this number, modulo 1, are a low-discrepancy sequence.
_INVERSE_GOLDEN_RATIO = (5**0.5 - 1) / 2


class UniqueTiles(NamedTuple):
    """The tiles of one page, with each of the U sampled positions only once.

    Attributes:
        tiles: uint8 tensor of shape (U, *TILE_SHAPE).
        sample_counts: int64 tensor of shape (U,), with the number of times that each position was sampled.
    """

    tiles: Tensor
    sample_counts: Tensor


class _TileSelection(NamedTuple):
    """The T sampled tile positions of each of B pages.

    Attributes:
        candidates: A view of the tile at every cell, with shape (B, cell rows, cell columns, *TILE_SHAPE).
        rows: The cell row of each sample, with shape (B, T).
        columns: The cell column of each sample, with shape (B, T).
    """

    candidates: Tensor
    rows: Tensor
    columns: Tensor


def extract_ink_tiles(masks: Sequence[Tensor], line_pitches: Sequence[float], *, tile_count: int) -> Tensor:
    """Sample tiles from the whole text area of each page.

    Args:
        masks: B bool ink masks, each of shape (1, 1, H, W). Their sizes may differ.
        line_pitches: The distance between the text lines of each mask, in pixels.
        tile_count: The number of tiles from each mask. A small mask repeats its tiles.

    Returns:
        uint8 tensor of shape (B, tile_count, *TILE_SHAPE), from 0 on background to 255 on ink.
    """
    ink_images = [_rescale_mask(mask, line_pitch) for mask, line_pitch in zip(masks, line_pitches, strict=True)]
    return torch.stack(_extract_tiles_by_page(ink_images, tile_count=tile_count))


def extract_unique_ink_tiles(mask: Tensor, line_pitch: float, *, tile_count: int) -> UniqueTiles:
    """Sample the same tiles as `extract_ink_tiles`, without repetitions. A small mask has only a few positions.

    Args:
        mask: bool ink mask of shape (1, 1, H, W).
        line_pitch: The distance between its text lines, in pixels.
        tile_count: The number of samples.

    Returns:
        The tiles, and their sample counts, which sum to `tile_count`.
    """
    selection = _select_tiles([_rescale_mask(mask, line_pitch)], tile_count)
    sampled_positions = torch.cat([selection.rows, selection.columns])
    unique_positions, sample_counts = sampled_positions.unique(dim=1, return_counts=True)
    rows, columns = unique_positions
    return UniqueTiles(selection.candidates[0, rows, columns], sample_counts)


def compute_rescaled_size(ink: Tensor, line_pitch: float) -> tuple[int, int]:
    """Compute the size at which the lines of an image are `TILE_PITCH` pixels apart.

    Args:
        ink: Tensor of shape (..., H, W).
        line_pitch: The distance between its text lines, in pixels.

    Returns:
        The height and width, each at least 1.
    """
    height, width = (max(1, round(length * TILE_PITCH / line_pitch)) for length in ink.shape[-2:])
    return height, width


def _rescale_mask(mask: Tensor, line_pitch: float) -> Tensor:
    """Rescale a mask to `TILE_PITCH` as uint8, and pad it to whole cells and to at least one tile."""
    height, width = compute_rescaled_size(mask, line_pitch)
    ink_image = resize_image(mask.to(torch.uint8) * 255, (height, width))
    tile_height, tile_width = TILE_SHAPE
    bottom_padding = max(-height % TILE_PITCH, tile_height - height)
    right_padding = max(-width % TILE_PITCH, tile_width - width)
    return F.pad(ink_image, (0, right_padding, 0, bottom_padding))


@bucket_by_size
def _extract_tiles_by_page(ink_images: Sequence[Tensor], *, tile_count: int) -> Sequence[Tensor]:
    selection = _select_tiles(ink_images, tile_count)
    page_indices = torch.arange(len(ink_images), device=selection.rows.device)[:, None]
    return selection.candidates[page_indices, selection.rows, selection.columns].unbind()


def _select_tiles(ink_images: Sequence[Tensor], tile_count: int) -> _TileSelection:
    """Sample `tile_count` eligible positions from each result of `_rescale_mask`."""
    page_batch = PaddedBatch.from_pages(ink_images)
    ink = page_batch.pad_and_stack(ink_images)
    is_eligible = _find_eligible_positions(ink, page_batch.sizes).long()
    sample_centers = torch.arange(tile_count, device=ink.device) + 0.5

    # The rows are evenly spaced quantiles of the eligible positions, from the top of the page to its bottom.
    cumulative_by_row = is_eligible.sum(2).cumsum(1)
    row_ranks = (sample_centers * cumulative_by_row[:, -1:] / tile_count).long() + 1
    rows = torch.searchsorted(cumulative_by_row, row_ranks)

    # Within its row, each sample takes a golden-ratio quantile, so that the tiles do not line up in one column.
    is_eligible_in_row = is_eligible.take_along_dim(rows[..., None], 1)
    cumulative_by_column = is_eligible_in_row.cumsum(2)
    column_quantiles = sample_centers[:, None] * _INVERSE_GOLDEN_RATIO % 1
    column_ranks = (column_quantiles * cumulative_by_column[..., -1:]).long() + 1
    columns = torch.searchsorted(cumulative_by_column, column_ranks)[..., 0]

    tile_height, tile_width = TILE_SHAPE
    candidates = ink[:, 0].unfold(1, tile_height, TILE_PITCH).unfold(2, tile_width, TILE_PITCH)
    return _TileSelection(candidates, rows, columns)


def _find_eligible_positions(ink: Tensor, page_sizes: Sequence[tuple[int, int]]) -> Tensor:
    """Mark the cells at which a tile lies inside its page and is well covered by text.

    Args:
        ink: The padded batch of uint8 ink images, with shape (B, 1, H, W).
        page_sizes: The (height, width) of each image without that padding.

    Returns:
        bool tensor of shape (B, cell rows, cell columns). Every page has at least one eligible position.
    """
    ink_fractions = F.avg_pool2d(ink.float(), TILE_PITCH) / 255
    text_scores = (ink_fractions / _MIN_TEXT_INK_FRACTION).clamp(max=1)
    text_scores = text_scores * (ink_fractions < _MAX_TEXT_INK_FRACTION)

    position_batch = PaddedBatch([_count_tile_positions(page_size) for page_size in page_sizes], ink.device)
    coverage = F.avg_pool2d(text_scores, _TILE_SHAPE_IN_CELLS, stride=1)
    coverage = position_batch.zero_padding(coverage)
    min_coverage = _MIN_RELATIVE_COVERAGE * coverage.amax((2, 3), keepdim=True)
    return position_batch.zero_padding(coverage >= min_coverage)[:, 0]


def _count_tile_positions(page_size: tuple[int, int]) -> tuple[int, int]:
    """Count the cell rows and cell columns at which a tile can start."""
    height, width = page_size
    tile_height, tile_width = TILE_SHAPE
    return (height - tile_height) // TILE_PITCH + 1, (width - tile_width) // TILE_PITCH + 1
