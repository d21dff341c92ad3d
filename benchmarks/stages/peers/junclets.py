"""Junction descriptors with scikit-image and vectorized NumPy, at the settings of `mdating.features.junclets`."""

from typing import NamedTuple

import numpy as np
from skimage.morphology import thin

from benchmarks.stages.peers.contour_tracing import trace_contours

_LEG_LENGTH = 7  # A leg spans this many contour points, on either side of a corner candidate.
_MIN_CHORD_LENGTH = 5  # In pixels. A leg with a shorter chord has no reliable direction.
_MIN_TURN_DEGREES = 30
_MAX_TURN_DEGREES = 150  # A sharper turn is the end of a stroke.
_SUPPRESSION_RADIUS = 10  # Contour steps within which a corner must be the sharpest turn.
#: The (row, column) of each neighbour in a 3 × 3 window, counterclockwise from the east.
_NEIGHBOUR_POSITIONS = ((1, 2), (0, 2), (0, 1), (0, 0), (1, 0), (2, 0), (2, 1), (2, 2))
_RAY_COUNT = 120
_MAX_RAY_LENGTH = 80


class Junctions(NamedTuple):
    """The junctions of one page, in row-major order.

    Attributes:
        points: int64 (x, y) coordinates, of shape (N, 2).
        descriptors: float32 ray lengths of shape (N, 120). Each row sums to 1.
    """

    points: np.ndarray
    descriptors: np.ndarray


def compute_junclets(mask: np.ndarray) -> Junctions:
    """Find the corners and forks of the ink's skeleton, and measure the extent of the ink around each.

    Args:
        mask: bool array of shape (H, W), true on ink.

    Returns:
        The junctions and their descriptors.
    """
    skeleton = thin(mask)
    # Positions are flat indices into the mask with a border of 1 pixel, which stops every ray.
    padded_width = mask.shape[1] + 2
    positions = np.union1d(_find_corners(skeleton, padded_width), _find_forks(skeleton, padded_width))
    ray_lengths = _cast_rays(np.pad(mask, 1), positions)
    points = np.stack([positions % padded_width - 1, positions // padded_width - 1], axis=1)
    return Junctions(points, ray_lengths / ray_lengths.sum(1, keepdims=True))


def _find_corners(skeleton: np.ndarray, padded_width: int) -> np.ndarray:
    """Find the positions at which the turning angle of the skeleton's contour has a local maximum."""
    contours = trace_contours(skeleton)

    def shift_values(values: np.ndarray, step_count: int) -> np.ndarray:
        return values.take(contours.compute_shifted_indices(step_count), axis=0)

    dx, dy = (shift_values(contours.points, _LEG_LENGTH) - contours.points).T
    directions = np.where(np.hypot(dx, dy) >= _MIN_CHORD_LENGTH, np.rad2deg(np.arctan2(-dy, dx)), np.nan)
    turns = np.abs(directions - shift_values(directions, -_LEG_LENGTH))
    turns = np.minimum(turns, 360 - turns).round()
    turns = np.where(turns <= _MAX_TURN_DEGREES, turns, 0)
    step_counts = range(1, _SUPPRESSION_RADIUS + 1)
    max_turns_before = np.max([shift_values(turns, -step_count) for step_count in step_counts], axis=0)
    max_turns_after = np.max([shift_values(turns, step_count) for step_count in step_counts], axis=0)
    is_local_maximum = (turns > max_turns_before) & (turns >= max_turns_after)
    corners = contours.points[is_local_maximum & (turns >= _MIN_TURN_DEGREES)]
    return (corners[:, 1] + 1) * padded_width + corners[:, 0] + 1


def _find_forks(skeleton: np.ndarray, padded_width: int) -> np.ndarray:
    """Find the positions of the skeleton pixels at which more than 2 branches meet."""
    y, x = skeleton.nonzero()
    padded_skeleton = np.pad(skeleton, 1)
    neighbours = np.array([padded_skeleton[y + row, x + column] for row, column in _NEIGHBOUR_POSITIONS])
    branch_counts = (neighbours & ~np.roll(neighbours, 1, axis=0)).sum(0)
    positions = (y + 1) * padded_width + x + 1
    return positions[branch_counts > 2]


def _cast_rays(padded_mask: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Measure the length of each ray up to the background. Only the rays that are still on ink take the next step."""
    padded_width = padded_mask.shape[1]
    flat_mask = padded_mask.ravel()
    angles = np.arange(_RAY_COUNT) * np.pi / (_RAY_COUNT // 2)
    ray_lengths = np.full(len(positions) * _RAY_COUNT, _MAX_RAY_LENGTH, np.float32)
    ray_indices = np.arange(len(ray_lengths), dtype=np.int32)
    origins = positions.repeat(_RAY_COUNT).astype(np.int32)
    angle_indices = ray_indices % _RAY_COUNT
    for distance in range(1, _MAX_RAY_LENGTH + 1):
        # Rounding to 9 decimals first keeps floating-point error from deciding the ties at half a pixel.
        dx = np.rint((distance * np.cos(angles)).round(9))
        dy = -np.rint((distance * np.sin(angles)).round(9))
        offsets = (dx + padded_width * dy).astype(np.int32)
        is_on_ink = flat_mask.take(origins + offsets.take(angle_indices))
        ray_lengths[ray_indices[~is_on_ink]] = distance
        ray_indices = ray_indices[is_on_ink]
        origins = origins[is_on_ink]
        angle_indices = angle_indices[is_on_ink]
    return ray_lengths.reshape(-1, _RAY_COUNT)
