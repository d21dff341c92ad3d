"""Upright training pages, which layout analysis labels by their evenly spaced lines."""

import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from mdating.ink.filters import gaussian_blur
from mdating.ink.layout import Layout, find_layout
from mdating.ink.resampling import resize_image, resize_mask

# The values of label images. `BLANK_LABEL` must be 0, the value of a new image.
BLANK_LABEL = 0
TEXT_LABEL = 1
UNKNOWN_LABEL = 2  # Ignored by the loss.
ORNAMENT_LABEL = 3  # Ink away from the lines, which is seldom text.
INSERTED_TEXT_LABEL = 4  # Text of a second page, in a generated sample.

_WORKING_LENGTH = 1600  # A page is reduced by the largest integer factor that keeps its longer edge over this.
_MAX_TEXT_SIZE = 44  # Pixels. A page with larger text is reduced, to save memory.
_LABEL_TEXT_SIZE = 10  # The text size in pixels of the label image.
_TEXT_POINT_STRIDE = 29
_MAX_TILT = 8  # Degrees.
_TILT_STEP = 0.5  # Degrees.
# Differences of grey level up to these are noise, when labelling and when estimating the tilt.
_LABEL_NOISE_GRADIENT = 3
_TILT_NOISE_GRADIENT = 4
_MAX_TILT_GRADIENT = 30  # Grey levels. Stronger edges are clipped to this.


@dataclass(frozen=True, kw_only=True)
class LabelledPage:
    """An upright page with horizontal lines, and its labels.

    Attributes:
        grey: The page, in mode "L".
        labels: A smaller image in mode "L" that spans the page, with the values of the `_LABEL` constants.
        text_points: Array of shape (N, 2): x and y of some of the text, as fractions of the page's width and height.
        text_size: The line pitch that is typical for its letters, in pixels of `grey`.
        script_index: The index of its script in `SCRIPTS`.
        is_printed: Whether it is print.
    """

    grey: Image.Image
    labels: Image.Image
    text_points: np.ndarray
    text_size: float
    script_index: int
    is_printed: bool


def label_page(
    image: Image.Image, *, script_index: int, is_printed: bool, is_patchy: bool = False
) -> LabelledPage | None:
    """Remove a page's tilt, and label its pixels.

    Args:
        image: An upright page in mode "L", dark on light.
        script_index: The index of its script in `SCRIPTS`.
        is_printed: Whether it is print.
        is_patchy: Whether layout analysis is likely to miss some of its text, as on a damaged papyrus. Ink outside the
            detected text is then labelled as unknown, not as ornament.

    Returns:
        The labelled page, or None if no lines of dark text are found.
    """
    image = image.reduce(max(1, max(image.size) // _WORKING_LENGTH))
    tilt = _estimate_tilt(_to_tensor(image))
    median_level = int(np.median(np.asarray(image)))
    image = image.rotate(tilt, Image.Resampling.BICUBIC, fillcolor=median_level)
    grey = _to_tensor(image)

    layout = find_layout(_darken_holes(grey) if is_patchy else grey)
    if layout is None or layout.negative:
        return None
    labels = _compute_labels(grey, layout, is_patchy=is_patchy)
    if labels is None:
        return None
    text_indices = (labels == TEXT_LABEL).nonzero()[::_TEXT_POINT_STRIDE]
    label_height, label_width = labels.shape
    text_points = text_indices.flip(1).numpy() / (label_width, label_height)
    if len(text_points) == 0:
        return None

    zoom = min(1, _MAX_TEXT_SIZE / layout.letter_pitch)
    return LabelledPage(
        grey=image.resize((round(image.width * zoom), round(image.height * zoom))),
        labels=Image.fromarray(labels.byte().numpy()),
        text_points=text_points,
        text_size=layout.letter_pitch * zoom,
        script_index=script_index,
        is_printed=is_printed,
    )


def _to_tensor(image: Image.Image) -> Tensor:
    return torch.from_numpy(np.array(image))[None, None]


def _compute_horizontal_gradient(grey: Tensor) -> Tensor:
    """Compute the absolute differences (1, 1, H, W - 1) of neighbouring grey levels, as float32."""
    return grey.float().diff(dim=-1).abs()


def _darken_holes(grey: Tensor) -> Tensor:
    """Clip the light surface that shows through holes, whose edges would count as strokes."""
    page_level = int(grey[grey < 225].median())
    return grey.clamp(max=page_level + 15)


def _compute_labels(grey: Tensor, layout: Layout, *, is_patchy: bool) -> Tensor | None:
    """Label the page as an int64 tensor (h, w), or return None if its text area has no interior."""
    # Edge density is measured at twice the labels' resolution.
    height = round(grey.shape[-2] * 2 * _LABEL_TEXT_SIZE / layout.letter_pitch)
    width = round(grey.shape[-1] * 2 * _LABEL_TEXT_SIZE / layout.letter_pitch)
    resized = resize_image(grey, (height, width))
    edges = _compute_horizontal_gradient(resized).sub(_LABEL_NOISE_GRADIENT).clamp(min=0)
    edge_density = F.avg_pool2d(F.pad(edges, (0, 1)), 2)
    edge_density = gaussian_blur(edge_density, (0.2 * _LABEL_TEXT_SIZE, 0.4 * _LABEL_TEXT_SIZE), truncate=2)

    text_area = resize_mask(layout.area[None, None], edge_density.shape[-2:])
    erosion_sigma = 0.5 * _LABEL_TEXT_SIZE
    interior = gaussian_blur(text_area.float(), (erosion_sigma, erosion_sigma), truncate=2) > 0.9
    if not interior.any():
        return None

    has_ink = edge_density > 0.3 * edge_density[interior].quantile(0.7)
    labels = torch.where(text_area | is_patchy, UNKNOWN_LABEL, ORNAMENT_LABEL)
    labels[interior] = TEXT_LABEL
    labels[~has_ink] = BLANK_LABEL
    return labels[0, 0]


def _estimate_tilt(grey: Tensor) -> float:
    """Find the clockwise angle in degrees along which the vertical strokes form the sharpest lines."""
    cell_height = 2
    cell_width = 16
    edges = _compute_horizontal_gradient(grey).sub(_TILT_NOISE_GRADIENT).clamp(0, _MAX_TILT_GRADIENT)
    edge_density = F.avg_pool2d(edges, (cell_height, cell_width))[0, 0]
    row_count, column_count = edge_density.shape
    rows = torch.arange(row_count)[:, None]
    columns = torch.arange(column_count)

    def compute_sharpness(angle: float) -> float:
        slope = math.tan(math.radians(angle))
        row_shifts = (columns * (cell_width // cell_height) * slope).round().long()
        sheared = edge_density.gather(0, (rows + row_shifts) % row_count)
        profiles = F.avg_pool1d(sheared, min(20, column_count), 5)
        return float((profiles[3:] - profiles[:-3]).square().sum())

    angles = np.arange(-_MAX_TILT, _MAX_TILT + _TILT_STEP, _TILT_STEP).tolist()
    return max(angles, key=compute_sharpness)
