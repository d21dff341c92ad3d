"""Sampling square tiles of grey pixels from a page's text, for the features that read texture."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mdating.ink.filters import make_reflection_indices
from mdating.ink.resampling import resize_mask

_POSITIONS_PER_TILE = 4  # Candidate tiles are on a grid whose spacing is a quarter of the tile size.
_COVERAGE_TOLERANCE = 0.07  # A candidate may hold this much less text, as a fraction of its area, than the best one.
# The mean and standard deviation of each tile's grey levels.
_TARGET_MEAN = 180
_TARGET_STD = 50
_MIN_STD = 2  # Limits the gain on a blank tile.


def sample_text_tiles(grey: Tensor, text_area: Tensor | None, *, tile_count: int, tile_size: int) -> Tensor:
    """Extract tiles that are evenly spread over the text, and normalize their brightness and contrast.

    Args:
        grey: uint8 tensor of shape (1, 1, H, W). If it is smaller than a tile, it is extended by reflection.
        text_area: Bool map of shape (1, 1, h, w) that spans `grey`, true on text. None means the whole page.
        tile_count: Number of tiles. They may overlap or repeat.
        tile_size: Width and height of a tile, in pixels.

    Returns:
        A uint8 tensor of shape (tile_count, 1, tile_size, tile_size).
    """
    device = grey.device
    for dim in (-2, -1):
        if grey.shape[dim] < tile_size:
            indices = make_reflection_indices(grey.shape[dim], tile_size, device=device)
            grey = grey.index_select(dim, indices[tile_size : 2 * tile_size])
    height, width = grey.shape[-2:]

    spacing = tile_size // _POSITIONS_PER_TILE
    grid_shape = (height // spacing, width // spacing)
    if text_area is None:
        is_text = torch.ones(1, 1, *grid_shape, device=device)
    else:
        is_text = resize_mask(text_area, grid_shape).float()
    coverage = F.avg_pool2d(is_text, _POSITIONS_PER_TILE, 1)[0, 0]

    # Take evenly spaced candidates, in row-major order.
    is_candidate = coverage >= coverage.max() - _COVERAGE_TOLERANCE
    candidate_ranks = is_candidate.flatten().cumsum(0)
    candidate_count = candidate_ranks[-1]
    interval_centers = torch.arange(tile_count, device=device) + 0.5
    selected_ranks = (interval_centers * candidate_count / tile_count).long() + 1
    flat_indices = torch.searchsorted(candidate_ranks, selected_ranks)
    tops = (flat_indices // coverage.shape[1] * spacing).clamp(max=height - tile_size)
    lefts = (flat_indices % coverage.shape[1] * spacing).clamp(max=width - tile_size)
    windows = grey[0, 0].unfold(0, tile_size, 1).unfold(1, tile_size, 1)
    tiles = windows[tops, lefts, None].float()

    std, mean = torch.std_mean(tiles, (2, 3), keepdim=True)
    gain = _TARGET_STD / std.clamp(min=_MIN_STD)
    normalized = (tiles - mean) * gain + _TARGET_MEAN
    return normalized.clamp_(0, 255).to(torch.uint8)
