"""Selecting the cells of a page's main text, without print, glosses, music or decoration."""

from typing import NamedTuple

import numpy as np

from mdating.ink.page_analysis.cell_maps import (
    CellMaps,
    blur_cell_maps,
    compute_cell_centers,
    is_in_unit_square,
    sample_mask,
)
from mdating.ink.page_transform import FULL_PAGE_BOX, PageTransform

# Text probabilities above which a cell is possibly, probably and certainly text.
_POSSIBLE_TEXT_PROBABILITY = 0.5
_PROBABLE_TEXT_PROBABILITY = 0.62
_CERTAIN_TEXT_PROBABILITY = 0.9
#: Of the possible cells, this fraction must be certain. Grain, fibres and miniatures resemble text only weakly.
_MIN_CERTAIN_FRACTION = 0.15
#: Certain cells must make up this fraction of a selected cell's neighbourhood.
_MIN_CERTAIN_DENSITY = 0.06
#: If this fraction of the text is print, the page is printed, and its print is the main text.
_PRINTED_PAGE_FRACTION = 0.7
_MAX_PRINT_PROBABILITY = 0.7
# Differences from the median log text size within which a cell is selected, and within which it is scored for print.
_MAX_LOG_SIZE_DIFFERENCE = 0.45
_MAX_LOG_SIZE_DIFFERENCE_FOR_PRINT = 0.25
#: Lower limit of the cosine of twice a line's angle, which excludes vertical and diagonal lines.
_MIN_HORIZONTAL_COMPONENT = 0.3


class MainText(NamedTuple):
    """A page's main text.

    Attributes:
        cells: Bool map of shape (h, w), true on the main text.
        print_probability: The probability that the text is print.
    """

    cells: np.ndarray
    print_probability: float


def select_main_text(maps: CellMaps) -> MainText:
    """Select the horizontal text of the most common size. Print is excluded, unless most of the page is print.

    Args:
        maps: The predictions of the fine pass.

    Returns:
        The selection, which is empty if the maps show no text.
    """
    selected = maps.text_probability > _PROBABLE_TEXT_PROBABILITY
    is_certain = maps.text_probability > _CERTAIN_TEXT_PROBABILITY
    possible_count = (maps.text_probability > _POSSIBLE_TEXT_PROBABILITY).sum()
    if not is_certain.any() or is_certain.sum() < _MIN_CERTAIN_FRACTION * possible_count:
        return MainText(np.zeros_like(selected), print_probability=0.0)

    print_given_text = maps.print_probability / (maps.text_probability + 1e-6)
    print_given_text = maps.average_along_lines(print_given_text, sigma_x=4)
    print_fraction = (print_given_text[selected] > 0.5).mean()
    if print_fraction < _PRINTED_PAGE_FRACTION:
        selected &= print_given_text < _MAX_PRINT_PROBABILITY

    log_size = maps.average_along_lines(maps.log_text_size)
    selected &= np.abs(log_size - np.median(log_size[selected])) < _MAX_LOG_SIZE_DIFFERENCE
    selected &= maps.average_along_lines(maps.direction.real) > _MIN_HORIZONTAL_COMPONENT
    selected &= _compute_density(selected & is_certain, sigma_y=0.6, sigma_x=1.5) > _MIN_CERTAIN_DENSITY
    if not selected.any():
        return MainText(selected, print_probability=0.0)

    has_main_size = np.abs(log_size - np.median(log_size[selected])) < _MAX_LOG_SIZE_DIFFERENCE_FOR_PRINT
    print_total = (maps.print_probability * has_main_size).sum()
    text_total = (maps.text_probability * has_main_size).sum()
    return MainText(selected, print_probability=float(print_total / (text_total + 1e-6)))


def project_text_area(
    maps: CellMaps, text_cells: np.ndarray, *, transform: PageTransform, shape: tuple[int, int]
) -> np.ndarray:
    """Dilate text cells to cover ascenders and descenders, and resample them onto the whole upright page.

    Args:
        maps: The predictions of the fine pass.
        text_cells: Bool map of shape (h, w), true on text.
        transform: The page's final transform, which may differ from that of `maps`.
        shape: The result's numbers of rows and columns.

    Returns:
        A bool map of shape `shape` that spans the upright page of `transform`.
    """
    dilated = _compute_density(text_cells, sigma_y=0.3, sigma_x=0.5) > 0.2
    image_points = transform.to_image_coordinates(compute_cell_centers(FULL_PAGE_BOX, shape))
    left, top, right, bottom = maps.box
    page_points = maps.transform.to_page_coordinates(image_points)
    box_points = (page_points - (left, top)) / (right - left, bottom - top)
    return sample_mask(dilated, box_points) & is_in_unit_square(image_points)


def _compute_density(cells: np.ndarray, *, sigma_y: float, sigma_x: float) -> np.ndarray:
    """Compute the fraction of true cells in a Gaussian neighbourhood, whose sigmas are in line pitches."""
    return blur_cell_maps(cells[None].astype(np.float32), sigma_y=sigma_y, sigma_x=sigma_x)[0]
