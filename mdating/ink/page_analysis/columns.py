"""Splitting blocks of text into columns, at gutters that are too narrow for page analysis, as in a glossed book."""

from itertools import pairwise

import numpy as np
from scipy import ndimage, signal
from torch import Tensor

from mdating.ink.page_analysis.network import CELLS_PER_PITCH
from mdating.ink.page_analysis.result import PageAnalysis

_WORKING_LINE_PITCH = 16  # Pixels.
_MIN_COLUMN_WIDTH = 3 * _WORKING_LINE_PITCH  # A column of initials is narrower, and so stays with its text.
# A gutter's edge energy must be under a fraction of that of both its columns. Spaces between words can align by
# chance, so the fraction rises with the block's number of lines: from 0 at 6 lines to 0.4 at 30.
_LINE_COUNTS = (6, 30)
_MAX_GUTTER_FRACTIONS = (0, 0.4)


def split_into_columns(blocks: list[np.ndarray], grey: Tensor, analysis: PageAnalysis) -> list[np.ndarray]:
    """Split each block wherever a gutter runs through its whole height.

    Args:
        blocks: Bool maps with the shape of `analysis.text_area`.
        grey: The image, a uint8 tensor of shape (1, 1, H, W).
        analysis: The analysis of that image.

    Returns:
        Bool maps of the same shape: the columns of each block, from left to right.
    """
    zoom = _WORKING_LINE_PITCH / analysis.text_size
    page = analysis.transform.rectify_image(grey, zoom=zoom)[0, 0]
    page_pixels = page.cpu().numpy().astype(np.float32)
    # Letters have horizontal edges, while the vertical ruling in a gutter has none.
    edges = np.abs(np.diff(page_pixels, axis=0))

    columns = []
    for block in blocks:
        pixels_per_cell = np.divide(edges.shape, block.shape)
        block_mask = ndimage.zoom(block, pixels_per_cell, order=0, mode="nearest", grid_mode=True)
        line_count = block.any(1).sum() / CELLS_PER_PITCH
        max_fraction = float(np.interp(line_count, _LINE_COUNTS, _MAX_GUTTER_FRACTIONS))
        energy_profile = (edges**2 * block_mask).sum(0)
        gutters = _find_gutters(energy_profile, max_fraction=max_fraction)

        cell_x = (np.arange(block.shape[1]) + 0.5) * edges.shape[1] / block.shape[1]
        for left, right in pairwise([0, *gutters, np.inf]):
            columns.append(block & (left <= cell_x) & (cell_x < right))
    return columns


def _find_gutters(profile: np.ndarray, *, max_fraction: float) -> list[int]:
    """Return the x positions of the deep minima of `profile`, the edge energy of each column of pixels."""
    local_energy = ndimage.uniform_filter1d(profile, _WORKING_LINE_PITCH // 5)
    column_energy = ndimage.median_filter(profile, _MIN_COLUMN_WIDTH, mode="constant")
    minima, _ = signal.find_peaks(-local_energy)

    # Minima are tried from the deepest up. Each needs a wide enough column on both sides, up to the nearest boundary.
    boundaries = [0, len(profile)]
    for x in minima[local_energy[minima].argsort()]:
        index = int(np.searchsorted(boundaries, x))
        is_dense = column_energy * max_fraction > local_energy[x]
        left_width = is_dense[boundaries[index - 1] : x].sum()
        right_width = is_dense[x : boundaries[index]].sum()
        if min(left_width, right_width) >= _MIN_COLUMN_WIDTH:
            boundaries.insert(index, int(x))
    return boundaries[1:-1]
