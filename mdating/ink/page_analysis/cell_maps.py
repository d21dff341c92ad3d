"""Running a page analysis network on part of a page, and the maps of cells that result.

A *cell* is a square of `CELL_SIZE` pixels of the network's input, for which it makes one prediction. The *text size* is
the line pitch that is typical for the observed letter height.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mdating.ink.filters import gaussian_blur
from mdating.ink.page_analysis.network import (
    BACKGROUND_CLASS,
    CELL_SIZE,
    CELLS_PER_PITCH,
    FLIP_COUNT,
    INPUT_SIZE_MULTIPLE,
    PRINT_CLASS,
    REFERENCE_TEXT_SIZE,
    SCRIPTS,
    load_shipped_network,
)
from mdating.ink.page_transform import Box, PageTransform
from mdating.layers.precision import DisableTF32
from mdating.ops.batch_scheduler import BatchedCall, PageTask, fetch_as_numpy
from mdating.ops.padded_batch import PaddedBatch, bucket_by_size


@dataclass(frozen=True, kw_only=True)
class CellMaps:
    """A network's predictions for the cells of one box of a page. Maps have shape (h, w) unless stated.

    Attributes:
        transform: The transform that was undone before the network ran.
        box: The part of the upright page that the cells span.
        centers: Shape (h, w, 2): the center of each cell, in image coordinates.
        text_probability: The probability of handwriting or print; 0 outside the image and its region mask.
        print_probability: The part of `text_probability` that is print.
        log_text_size: The logarithm of the text size, in pixels of the image.
        direction: Complex numbers whose argument is twice the clockwise angle of the lines. Their modulus is the
            network's confidence.
        negative_logit: The logit of light text on a dark background.
        script_logits: Shape (C, h, w): see `CellPredictions.script`.
        contrast: The mean absolute horizontal gradient, which is high for dark strokes.
    """

    transform: PageTransform
    box: Box
    centers: np.ndarray
    text_probability: np.ndarray
    print_probability: np.ndarray
    log_text_size: np.ndarray
    direction: np.ndarray
    negative_logit: np.ndarray
    script_logits: np.ndarray
    contrast: np.ndarray

    def average_along_lines(self, values: np.ndarray, *, sigma_x: float = 1.5) -> np.ndarray:
        """Average a map over the nearby text of each cell's line.

        Args:
            values: Float map of shape (h, w).
            sigma_x: Horizontal standard deviation of the Gaussian weights, in line pitches.

        Returns:
            A float map of shape (h, w).
        """
        weighted = np.stack([self.text_probability, values * self.text_probability])
        total_weight, weighted_sum = blur_cell_maps(weighted, sigma_y=0.4, sigma_x=sigma_x)
        return weighted_sum / (total_weight + 1e-6)

    def average_script_logits(self, text_cells: np.ndarray) -> np.ndarray:
        """Average `script_logits`, weighted by contrast, because show-through is faint and mirrored.

        Args:
            text_cells: Bool map of shape (h, w): the cells to average over, at least one.

        Returns:
            A float array of shape (C,).
        """
        contrast = self.contrast[text_cells]
        clipped_contrast = np.minimum(contrast, np.quantile(contrast, 0.9))
        weights = clipped_contrast**2 + 1e-9
        return np.average(self.script_logits[:, text_cells], axis=1, weights=weights)


def predict_cell_maps(
    grey: Tensor,
    *,
    network_key: str,
    region_mask: np.ndarray | None,
    transform: PageTransform,
    box: Box,
    zoom: float,
) -> PageTask[CellMaps]:
    """Rectify one box of a page, and run one of the shipped networks on it.

    Args:
        grey: The image, a uint8 tensor of shape (1, 1, H, W).
        network_key: The network's name in the shipped weights file.
        region_mask: Bool array that spans the image. Cells outside it hold no text. None allows the whole image.
        transform: The transform to undo.
        box: The part of the upright page to analyze.
        zoom: Pixels of the network's input per pixel of `grey`.

    Returns:
        A task whose result is the maps.
    """
    image = transform.rectify_image(grey, box=box, zoom=zoom)
    height, width = image.shape[-2:]
    row_count = max(1, round(height / CELL_SIZE))
    column_count = max(1, round(width / CELL_SIZE))
    outputs = yield from fetch_as_numpy(BatchedCall(_run_network, image, network_key=network_key))
    outputs = outputs[:, :row_count, :column_count]
    content_probabilities = outputs[:3]
    contrast, log_relative_size, direction_cos, direction_sin, negative_logit = outputs[3:8]
    script_logits = outputs[8:]

    # Whole cells span slightly more or less than the requested box.
    left, top, right, bottom = box
    right = left + (right - left) * column_count * CELL_SIZE / width
    bottom = top + (bottom - top) * row_count * CELL_SIZE / height
    cell_box = (left, top, right, bottom)
    centers = transform.to_image_coordinates(compute_cell_centers(cell_box, (row_count, column_count)))
    is_allowed = is_in_unit_square(centers) if region_mask is None else sample_mask(region_mask, centers)

    return CellMaps(
        transform=transform,
        box=cell_box,
        centers=centers,
        text_probability=(1 - content_probabilities[BACKGROUND_CLASS]) * is_allowed,
        print_probability=content_probabilities[PRINT_CLASS] * is_allowed,
        log_text_size=log_relative_size + math.log(REFERENCE_TEXT_SIZE / zoom),
        direction=direction_cos + 1j * direction_sin,
        negative_logit=negative_logit,
        script_logits=script_logits,
        contrast=contrast,
    )


@bucket_by_size
def _run_network(images: Sequence[Tensor], *, network_key: str) -> Sequence[Tensor]:
    """Run a network on uint8 images (1, 1, H, W). Each gets all its outputs in one tensor, for a single transfer."""
    batch = PaddedBatch.from_pages(images, size_multiple=INPUT_SIZE_MULTIPLE)
    grey = batch.pad_and_stack(images, mode="replicate") / 255
    with torch.autocast(grey.device.type, enabled=False), DisableTF32(), batch.isolate_pages():
        predictions = load_shipped_network(network_key, grey.device)(grey)

    # Arabic type imitates naskh handwriting and the network cannot distinguish them, so Arabic is never print.
    first_arabic_class = FLIP_COUNT * SCRIPTS.index("Arabic")
    arabic_classes = slice(first_arabic_class, first_arabic_class + FLIP_COUNT)
    content_probabilities = predictions.content.softmax(1)
    arabic_probability = predictions.script.softmax(1)[:, arabic_classes].sum(1)
    content_probabilities[:, PRINT_CLASS] *= 1 - arabic_probability

    horizontal_gradient = F.pad(grey.diff().abs(), (0, 1))
    contrast = F.avg_pool2d(horizontal_gradient, CELL_SIZE)
    outputs = [
        content_probabilities,
        contrast,
        predictions.log_size,
        predictions.direction,
        predictions.negative,
        predictions.script,
    ]
    return torch.cat(outputs, 1).unbind()


def compute_cell_centers(box: Box, shape: tuple[int, int]) -> np.ndarray:
    """Compute the centers of a grid of cells.

    Args:
        box: The rectangle that the grid spans.
        shape: The grid's numbers of rows and columns.

    Returns:
        A float array of shape (*shape, 2): x and y, in the coordinates of `box`.
    """
    left, top, right, bottom = box
    row_count, column_count = shape
    x = np.interp(np.arange(column_count) + 0.5, (0, column_count), (left, right))
    y = np.interp(np.arange(row_count) + 0.5, (0, row_count), (top, bottom))
    return np.stack(np.meshgrid(x, y), -1)


def is_in_unit_square(points: np.ndarray) -> np.ndarray:
    """Test whether points in normalized coordinates are inside their image.

    Args:
        points: Float array of shape (..., 2).

    Returns:
        A bool array of shape (...).
    """
    return (np.abs(points - 0.5) <= 0.5).all(-1)


def sample_mask(mask: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Sample a mask at the nearest pixel to each point.

    Args:
        mask: Bool array of shape (H, W).
        points: Float array of shape (..., 2): x and y as fractions of the mask's width and height.

    Returns:
        A bool array of shape (...), false for points outside the mask.
    """
    height, width = mask.shape
    indices = (points.clip(0, 1 - 1e-9) * (width, height)).astype(int)
    return mask[indices[..., 1], indices[..., 0]] & is_in_unit_square(points)


def blur_cell_maps(maps: np.ndarray, *, sigma_y: float, sigma_x: float) -> np.ndarray:
    """Blur maps of text that was analyzed at `REFERENCE_TEXT_SIZE`.

    Args:
        maps: Float array of shape (C, h, w).
        sigma_y: Vertical standard deviation, in line pitches.
        sigma_x: Horizontal standard deviation, in line pitches.

    Returns:
        An array with the shape and dtype of `maps`.
    """
    sigmas = (sigma_y * CELLS_PER_PITCH, sigma_x * CELLS_PER_PITCH)
    return gaussian_blur(torch.from_numpy(maps), sigmas, truncate=2).numpy()
