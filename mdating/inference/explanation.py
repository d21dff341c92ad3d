"""The explanation of a date: the ink mask, and the parts of the page that look earlier or later than the rest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, pairwise, product
from typing import NamedTuple, Self

import numpy as np
import torch

from mdating.inference.results import Dating, stack_interval_widths, stack_years
from mdating.ink.page_transform import Box, PageTransform
from mdating.ink.preprocessing import PreprocessedPage

# The grid of cells that are dated separately.
_MAX_CELLS_PER_AXIS = 4
_MIN_CELL_HEIGHT = 4  # In line pitches, the distance between consecutive text lines.
_MIN_CELL_WIDTH = 6  # In line pitches.
_MIN_INK_FRACTION = 0.25  # Of the ink in the fullest cell.
_MIN_CELL_COUNT = 3  # With fewer cells, there is no majority to differ from.

# The prior variance among the cells of one writer, which has the weight of `_PRIOR_CELL_COUNT` cells.
_PRIOR_EMBEDDING_VARIANCE = 0.7
_PRIOR_YEAR_STD = 1 / 6  # In widths of the cells' median interval.
_PRIOR_CELL_COUNT = 2

# A group of cells is an outlier if it differs from the other cells in writer and in year.
_MIN_WRITER_SQUARED_DISTANCE = 2.5
_MIN_WRITER_F_RATIO = 4.0
_MIN_YEAR_F_RATIO = 9.0
# Above this F ratio of the years, a group of several cells need not differ in writer.
_DECISIVE_YEAR_F_RATIO = 64.0


class OutlierPart(NamedTuple):
    """A part of a page that looks earlier or later than the rest, usually because of another writer.

    Attributes:
        box: Its left, top, right and bottom, as fractions of the upright page.
        year_offset: The number of years by which it looks later than the rest. Negative if it looks earlier.
    """

    box: Box
    year_offset: float


@dataclass(frozen=True)
class Explanation:
    """The evidence on which the date of a page is based.

    Attributes:
        ink: The mask from which the features were computed, bool of shape `(H, W)`, true on ink. It shows the upright
            text area, at the scale at which the model works.
        box: The position of `ink`: left, top, right and bottom, as fractions of the upright page.
        parts: The cells, of a grid of up to 4 x 4, that look earlier or later than the rest. Empty for most pages.
        transform: The rotation, mirroring, tilt and perspective of the page in its image.
    """

    ink: np.ndarray
    box: Box
    parts: Sequence[OutlierPart]
    transform: PageTransform

    @classmethod
    def from_page(cls, page: PreprocessedPage, predict: Callable[[list[PreprocessedPage]], list[Dating]]) -> Self:
        """Explain a page, by dating the cells of a grid over it.

        Args:
            page: The binarized page, whose text area is divided into cells.
            predict: Dates a batch of crops of `page`. Each result must have a `writer_embedding`.

        Returns:
            The explanation. It has no parts if fewer than three cells contain enough ink.
        """
        cells = _split_into_cells(page)
        parts = []
        if len(cells) >= _MIN_CELL_COUNT:
            cell_datings = predict([cell.crop for cell in cells])
            parts = find_outlier_parts([cell.box for cell in cells], cell_datings)
        ink_mask = page.mask[0, 0].cpu().numpy()
        return cls(ink_mask, page.box, parts, page.transform)


class _Cell(NamedTuple):
    box: Box
    crop: PreprocessedPage


class _GroupContrast(NamedTuple):
    """The squared distance between the means of two groups, and its ratio to the value expected from noise."""

    squared_distance: float
    f_ratio: float


def find_outlier_parts(boxes: Sequence[Box], cell_datings: Sequence[Dating]) -> list[OutlierPart]:
    """Find the cells of a page that differ from the rest by more than the cells of one writer do.

    Rectangular groups of cells are removed one at a time, the most different writer first. Cells are compared with
    each other and not with the whole page, because the dates of all small crops are slightly biased.

    Args:
        boxes: The position of each cell of a grid, as left, top, right and bottom.
        cell_datings: The result for each cell, with a date and a `writer_embedding`.

    Returns:
        One part for each outlying cell. Its offset is the median year of its group minus that of the remaining cells.
    """
    years = stack_years(cell_datings)[:, None]
    embeddings = np.array([dating.writer_embedding for dating in cell_datings])
    top_left_corners = np.array(boxes)[:, :2]
    median_interval_width = np.median(stack_interval_widths(cell_datings))
    prior_year_variance = (_PRIOR_YEAR_STD * median_interval_width) ** 2

    remaining_indices = np.arange(len(cell_datings))
    outlier_groups = []
    while len(remaining_indices) >= _MIN_CELL_COUNT:
        is_outlier = _find_outlier_group(
            top_left_corners[remaining_indices],
            embeddings[remaining_indices],
            years[remaining_indices],
            prior_year_variance=prior_year_variance,
        )
        if is_outlier is None:
            break
        outlier_groups.append(remaining_indices[is_outlier])
        remaining_indices = remaining_indices[~is_outlier]

    parts = []
    for group_indices in outlier_groups:
        year_offset = float(np.median(years[group_indices]) - np.median(years[remaining_indices]))
        parts += [OutlierPart(boxes[index], year_offset) for index in group_indices]
    return parts


def _split_into_cells(page: PreprocessedPage) -> list[_Cell]:
    """Divide the text area by a grid, and return the cells with enough ink, in row-major order."""
    height, width = page.mask.shape[-2:]
    row_ranges = _split_axis(height, min_cell_length=_MIN_CELL_HEIGHT, line_pitch=page.line_pitch)
    column_ranges = _split_axis(width, min_cell_length=_MIN_CELL_WIDTH, line_pitch=page.line_pitch)

    left, top, right, bottom = page.box
    cells = []
    for row_range, column_range in product(row_ranges, column_ranges):
        cell_top, cell_bottom = np.interp(row_range, (0, height), (top, bottom)).tolist()
        cell_left, cell_right = np.interp(column_range, (0, width), (left, right)).tolist()
        crop = page.crop_rectangle(slice(*row_range), slice(*column_range))
        cells.append(_Cell((cell_left, cell_top, cell_right, cell_bottom), crop))

    ink_counts = torch.stack([cell.crop.mask.sum() for cell in cells])
    has_enough_ink = ink_counts > _MIN_INK_FRACTION * ink_counts.max()
    cell_indices = has_enough_ink.nonzero()[:, 0].tolist()
    return [cells[index] for index in cell_indices]


def _split_axis(length: int, *, min_cell_length: int, line_pitch: float) -> list[tuple[int, int]]:
    """Divide `length` pixels into equal (start, stop) ranges of at least `min_cell_length` line pitches."""
    fitting_cell_count = length / min_cell_length // line_pitch
    cell_count = int(np.clip(fitting_cell_count, 1, _MAX_CELLS_PER_AXIS))
    boundaries = np.linspace(0, length, cell_count + 1).astype(int).tolist()
    return list(pairwise(boundaries))


def _find_outlier_group(
    top_left_corners: np.ndarray, embeddings: np.ndarray, years: np.ndarray, *, prior_year_variance: float
) -> np.ndarray | None:
    """Test each split of `N` cells by a rectangle, and select the significant one that best separates writers.

    Returns the `(N,)` mask of the smaller group of that split, or None if no split is significant.
    """
    best_group = None
    best_f_ratio = -np.inf
    for is_inside in _iterate_rectangles(top_left_corners):
        writer_contrast = _compare_groups(embeddings, is_inside, prior_variance=_PRIOR_EMBEDDING_VARIANCE)
        year_contrast = _compare_groups(years, is_inside, prior_variance=prior_year_variance)
        minority = is_inside if 2 * is_inside.sum() <= len(is_inside) else ~is_inside

        differs_in_writer = (
            writer_contrast.squared_distance > _MIN_WRITER_SQUARED_DISTANCE
            and writer_contrast.f_ratio > _MIN_WRITER_F_RATIO
        )
        differs_in_year = year_contrast.f_ratio > _MIN_YEAR_F_RATIO
        is_year_decisive = year_contrast.f_ratio > _DECISIVE_YEAR_F_RATIO and minority.sum() > 1
        is_significant = differs_in_year and (differs_in_writer or is_year_decisive)
        if is_significant and writer_contrast.f_ratio > best_f_ratio:
            best_group = minority
            best_f_ratio = writer_contrast.f_ratio
    return best_group


def _iterate_rectangles(top_left_corners: np.ndarray) -> Iterator[np.ndarray]:
    """Yield an `(N,)` mask for each rectangle of the grid that contains some, but not all, of `N` cells."""
    x, y = top_left_corners.T
    x_ranges = combinations_with_replacement(np.unique(x), 2)
    y_ranges = combinations_with_replacement(np.unique(y), 2)
    for (left, right), (top, bottom) in product(x_ranges, y_ranges):
        is_inside = (left <= x) & (x <= right) & (top <= y) & (y <= bottom)
        if is_inside.any() and not is_inside.all():
            yield is_inside


def _compare_groups(values: np.ndarray, is_inside: np.ndarray, *, prior_variance: float) -> _GroupContrast:
    """Run a one-way analysis of variance on `(N, D)` values, with the within-group variance shrunk to the prior."""
    inside_values = values[is_inside]
    outside_values = values[~is_inside]
    squared_distance = np.square(inside_values.mean(0) - outside_values.mean(0)).sum()

    inside_scatter = len(inside_values) * inside_values.var(0).sum()
    outside_scatter = len(outside_values) * outside_values.var(0).sum()
    # The prior's two cells replace the two degrees of freedom that the group means use.
    within_variance = (inside_scatter + outside_scatter + _PRIOR_CELL_COUNT * prior_variance) / len(values)
    f_ratio = squared_distance / within_variance / (1 / len(inside_values) + 1 / len(outside_values))
    return _GroupContrast(squared_distance, f_ratio)
