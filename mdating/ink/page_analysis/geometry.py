"""Estimating the size, angle and perspective of text from its cell maps.

The *text size* is the line pitch that is typical for the observed letter height. The *keystone* is the perspective
distortion of a page that is not parallel to the camera's sensor.
"""

import math
from typing import NamedTuple

import numpy as np

from mdating.ink.page_analysis.cell_maps import CellMaps
from mdating.ink.page_analysis.network import CELLS_PER_PITCH

_MAX_DOUBLED_ANGLE = 0.8  # Radians. Larger values of a cell's `direction` are outliers, and are clipped.
# A keystone is estimated only from text of this extent (a standard deviation, in image diagonals) and area.
_MIN_EXTENT_FOR_KEYSTONE = 0.07
_MIN_AREA_FOR_KEYSTONE = 100  # Square line pitches.
_MIN_KEYSTONE = 0.16  # Handwriting drifts by about this much over a page without perspective distortion.
_BAND_COUNT = 8
_MIN_R_SQUARED = 0.82
_WINSORIZING_QUANTILES = (0.15, 0.85)


class TextGeometry(NamedTuple):
    """The geometry of text, at the center of its image.

    Attributes:
        text_size: The text size, in pixels of the image.
        residual_angle: The clockwise angle of the lines in degrees, after the maps' transform is undone.
        keystone: See `PageTransform.keystone`.
    """

    text_size: float
    residual_angle: float
    keystone: tuple[float, float]


def estimate_text_geometry(maps: CellMaps, text_cells: np.ndarray) -> TextGeometry:
    """Estimate the size, angle and keystone of text.

    If a page recedes from the camera along its lines, they converge. If it recedes across them, the letters shrink.

    Args:
        maps: The predictions of the fine pass.
        text_cells: Bool map of shape (h, w) that selects at least one cell.

    Returns:
        The geometry of the selected text.
    """
    transform = maps.transform
    aspect_ratio = transform.aspect_ratio
    rotation = np.exp(1j * math.radians(transform.rotation + transform.tilt))
    # Positions are complex, centered and in image diagonals. x runs along the lines, and y across them.
    centered_points = maps.centers[text_cells] - 0.5
    image_positions = centered_points @ (aspect_ratio, 1j) / math.hypot(aspect_ratio, 1)
    positions = image_positions / rotation
    x = positions.real
    y = positions.imag
    log_sizes = maps.log_text_size[text_cells]
    angles = np.angle(maps.direction[text_cells]).clip(-_MAX_DOUBLED_ANGLE, _MAX_DOUBLED_ANGLE) / 2

    slopes = np.zeros(2)
    has_extent = min(x.std(), y.std()) > _MIN_EXTENT_FOR_KEYSTONE
    has_area = text_cells.sum() > _MIN_AREA_FOR_KEYSTONE * CELLS_PER_PITCH**2
    if has_extent and has_area:
        slopes[0] = -_fit_robust_slope(y, angles)
        slopes[1] = -_fit_robust_slope(y, log_sizes + slopes[0] * x) / 2
        slopes = slopes.clip(-1, 1) * (np.abs(slopes) > _MIN_KEYSTONE)
    slope_x, slope_y = slopes

    keystone = complex(slope_x, slope_y) * rotation
    return TextGeometry(
        text_size=math.exp(_compute_winsorized_mean(log_sizes + slope_x * x + 2 * slope_y * y)),
        residual_angle=math.degrees(_compute_winsorized_mean(angles + slope_x * y)),
        keystone=(float(keystone.real), float(keystone.imag)),
    )


def estimate_dominant_angle(directions: np.ndarray) -> float:
    """Estimate the angle of most lines, ignoring the lines that cross them.

    Args:
        directions: Complex array of shape (N,), with twice a line's angle as argument and its weight as modulus.

    Returns:
        The clockwise angle in degrees, in [-90, 90].
    """
    mean_argument = np.angle(directions.sum())
    is_aligned = np.cos(np.angle(directions) - mean_argument) >= 0
    return math.degrees(np.angle(directions[is_aligned].sum())) / 2


def _fit_robust_slope(positions: np.ndarray, values: np.ndarray) -> float:
    """Fit a line to the medians of bands of `positions`. The slope is 0 if it fits poorly, as under a large heading."""
    bands = np.array_split(positions.argsort(), _BAND_COUNT)
    band_positions = [np.median(positions[band]) for band in bands]
    band_values = [np.median(values[band]) for band in bands]
    (position_variance, covariance), (_, value_variance) = np.cov([band_positions, band_values])
    if covariance**2 > _MIN_R_SQUARED * position_variance * value_variance:
        return covariance / position_variance
    return 0.0


def _compute_winsorized_mean(values: np.ndarray) -> float:
    low, high = np.quantile(values, _WINSORIZING_QUANTILES)
    return float(values.clip(low, high).mean())
