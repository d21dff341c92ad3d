"""Finding the separate blocks of text on a page: columns, glosses and notes."""

import numpy as np
from torch import Tensor

from mdating.corpus.pages.geometry import rasterize_polygons
from mdating.ink.page_analysis.analysis import analyze_page
from mdating.ink.page_analysis.network import CELLS_PER_PITCH
from mdating.ink.page_analysis.result import PageAnalysis
from mdating.ink.page_transform import PageTransform

#: The rectangles that cover one block. Each is a float array of shape (4, 2): its corners in image coordinates.
type TextBlock = list[np.ndarray]

_MAX_ANALYSIS_COUNT = 3
_PITCH_IN_CELLS = round(CELLS_PER_PITCH)
_MIN_BLOCK_AREA = 12  # Square line pitches, or two lines of a few words.
_READING_ORDER_COLUMN_COUNT = 5  # Blocks whose left edges are in the same fifth of the page are read top to bottom.


def find_text_blocks(grey: Tensor, *, orientation: tuple[int, bool] | None = None) -> list[TextBlock]:
    """Find the blocks of text on a page.

    One analysis finds text of one size and direction. The rest of the page is then analyzed again, for other
    handwriting.

    Args:
        grey: The image, a uint8 tensor of shape (1, 1, H, W).
        orientation: The page's clockwise rotation in degrees and whether it is mirrored, if these are known.

    Returns:
        The blocks, ordered from the left of the upright page to its right, and then from top to bottom.
    """
    main_analysis = analyze_page(grey, orientation=orientation)
    if main_analysis is None:
        return []
    blocks = _extract_blocks(grey, main_analysis)

    analysis: PageAnalysis = main_analysis
    remaining_mask = np.ones(grey.shape[-2:], bool)
    for _ in range(_MAX_ANALYSIS_COUNT - 1):
        remaining_mask &= ~_rasterize_text_area(analysis, remaining_mask.shape)
        next_analysis = analyze_page(grey, region_mask=remaining_mask)
        if next_analysis is None:
            break
        analysis = next_analysis
        if not analysis.is_print:
            blocks += _extract_blocks(grey, analysis)
    return sorted(blocks, key=lambda block: _compute_reading_order_key(block, main_analysis.transform))


def _extract_blocks(grey: Tensor, analysis: PageAnalysis) -> list[TextBlock]:
    """Split the text area of one analysis into connected components, and those into columns."""
    # SciPy is slow to import, and most commands never call this function.
    from scipy import ndimage

    from mdating.ink.page_analysis.columns import split_into_columns

    # The closing joins widely spaced lines. The opening removes strokes that bridge two columns.
    text_area = ndimage.grey_closing(analysis.text_area, (_PITCH_IN_CELLS + 2, 1))
    text_area = ndimage.grey_opening(text_area, (_PITCH_IN_CELLS, 1))
    labels, component_count = ndimage.label(text_area)
    components = [labels == label for label in range(1, component_count + 1)]

    blocks = []
    for column in split_into_columns(components, grey, analysis):
        if column.sum() >= _MIN_BLOCK_AREA * _PITCH_IN_CELLS**2:
            rectangles = _cover_with_rectangles(column, band_height=_PITCH_IN_CELLS)
            blocks.append(list(analysis.transform.to_image_coordinates(rectangles)))
    return blocks


def _rasterize_text_area(analysis: PageAnalysis, image_shape: tuple[int, ...]) -> np.ndarray:
    """Make a bool mask of the image that covers the analyzed text, with a margin."""
    from scipy import ndimage

    dilated_area = ndimage.maximum_filter(analysis.text_area, _PITCH_IN_CELLS)
    rectangles = _cover_with_rectangles(dilated_area, band_height=1)
    return rasterize_polygons(analysis.transform.to_image_coordinates(rectangles), image_shape)


def _cover_with_rectangles(area: np.ndarray, *, band_height: int) -> np.ndarray:
    """Cover a bool map by rectangles (N, 4, 2) in normalized coordinates, within bands of `band_height` rows."""
    height, width = area.shape
    occupied_rows = np.flatnonzero(area.any(1))
    end_row = occupied_rows[-1] + 1
    rectangles = []
    for top in range(occupied_rows[0], end_row, band_height):
        bottom = min(top + band_height, end_row)
        is_occupied = area[top:bottom].any(0)
        run_boundaries = np.flatnonzero(np.diff(is_occupied, prepend=False, append=False))
        for left, right in run_boundaries.reshape(-1, 2):
            rectangles.append([[left, top], [right, top], [right, bottom], [left, bottom]])
    return np.array(rectangles) / (width, height)


def _compute_reading_order_key(block: TextBlock, transform: PageTransform) -> tuple[int, float]:
    left, top = transform.to_page_coordinates(np.concatenate(block)).min(0)
    return int(_READING_ORDER_COLUMN_COUNT * left), top
