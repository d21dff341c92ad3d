"""The five contour histograms with OpenCV and vectorized NumPy, at mdating's default settings.

A leg is the vector from a contour point to the point a fixed number of steps ahead. It is stored as a leg code: its
index in a 31 × 31 grid of (dy, dx). Angles, lengths and bins then come from lookup tables.
A step is the move to the next contour point, and its chain code is its direction, from 0 to 7.
"""

from typing import NamedTuple

import numpy as np

from benchmarks.stages.peers.contour_tracing import trace_contours

_MAX_LEG_LENGTH = 15
_GRID_WIDTH = 2 * _MAX_LEG_LENGTH + 1
_ZERO_LEG_CODE = _MAX_LEG_LENGTH * _GRID_WIDTH + _MAX_LEG_LENGTH
_DY, _DX = np.mgrid[-_MAX_LEG_LENGTH : _MAX_LEG_LENGTH + 1, -_MAX_LEG_LENGTH : _MAX_LEG_LENGTH + 1].reshape(2, -1)
_ANGLE_TABLE = np.arctan2(-_DY, _DX)
_CHORD_LENGTH_TABLE = np.hypot(_DX, _DY)
_BIN_EPSILON = 1e-9  # Puts a value that lies exactly on a bin's edge into the upper bin.

_HINGE_LEG_LENGTH = 7
_QUADHINGE_LEG_LENGTHS = (5, 10, 15)
_HINGE_BIN_COUNT = 23
_COHINGE_BIN_COUNT = 10
_DELTAHINGE_BIN_COUNT = 40
_QUADHINGE_BIN_COUNT = 12
_CURVATURE_BIN_COUNT = 6
_CHAIN_CODE_COUNT = 8
#: Pairs (length, prefix length) by which the count of diagonal steps in a leg is summed from those of shorter legs.
_DIAGONAL_SUM_ORDER = ((2, 1), (4, 2), (5, 1), (10, 5), (15, 5))


class _Legs(NamedTuple):
    """The legs that start at each contour point. Both mappings are keyed by length, and hold arrays of shape (N,)."""

    end_indices: dict[int, np.ndarray]
    codes: dict[int, np.ndarray]


def compute_contour_histograms(mask: np.ndarray) -> list[np.ndarray]:
    """Compute Hinge, CoHinge, QuadHinge, DeltaHinge and the triple chain code.

    Args:
        mask: bool array of shape (H, W), true on ink.

    Returns:
        Five one-dimensional float64 arrays in that order, each of which sums to 1.
    """
    legs = _compute_legs(mask)
    next_indices = legs.end_indices[_HINGE_LEG_LENGTH]
    first_legs = legs.codes[_HINGE_LEG_LENGTH]
    second_legs = first_legs.take(next_indices)
    third_legs = second_legs.take(next_indices)
    has_two_legs = (first_legs != _ZERO_LEG_CODE) & (second_legs != _ZERO_LEG_CODE)
    has_three_legs = has_two_legs & (third_legs != _ZERO_LEG_CODE)

    hinge_bins = _compute_hinge_bins(first_legs, second_legs, bin_count=_HINGE_BIN_COUNT)
    hinge = np.bincount(hinge_bins[has_two_legs], minlength=_HINGE_BIN_COUNT**2)

    coarse_hinge_bins = _compute_hinge_bins(first_legs, second_legs, bin_count=_COHINGE_BIN_COUNT)
    cohinge = _count_successive_pairs(coarse_hinge_bins, next_indices, has_three_legs, bin_count=_COHINGE_BIN_COUNT**2)

    turn_bins = _quantize_angles(_ANGLE_TABLE.take(first_legs) - _ANGLE_TABLE.take(second_legs), _DELTAHINGE_BIN_COUNT)
    deltahinge = _count_successive_pairs(turn_bins, next_indices, has_three_legs, bin_count=_DELTAHINGE_BIN_COUNT)

    chain_codes = _quantize_angles(_ANGLE_TABLE, _CHAIN_CODE_COUNT).take(legs.codes[1])
    triple_chain_code = _count_chain_code_triples(chain_codes, next_indices)
    quadhinge = _count_quadhinges(legs, chain_codes)

    histograms = (
        _fold_symmetric_bins(hinge, _HINGE_BIN_COUNT),
        cohinge,
        quadhinge,
        _fold_symmetric_bins(deltahinge, _DELTAHINGE_BIN_COUNT),
        triple_chain_code,
    )
    return [counts / counts.sum() for counts in histograms]


def _compute_legs(mask: np.ndarray) -> _Legs:
    contours = trace_contours(mask)
    # The difference of two packed points is a leg code, up to the offset of the grid's center.
    packed_points = contours.points[:, 1] * _GRID_WIDTH + contours.points[:, 0]
    leg_lengths = (1, _HINGE_LEG_LENGTH, *_QUADHINGE_LEG_LENGTHS)
    # Length 2 is needed only by `_DIAGONAL_SUM_ORDER`.
    end_indices = {length: contours.compute_shifted_indices(length) for length in (2, *leg_lengths)}
    codes = {length: packed_points.take(end_indices[length]) - packed_points + _ZERO_LEG_CODE for length in leg_lengths}
    return _Legs(end_indices, codes)


def _quantize_angles(angles: np.ndarray, bin_count: int) -> np.ndarray:
    return np.floor(angles * (bin_count / (2 * np.pi)) + _BIN_EPSILON).astype(np.int32) % bin_count


def _compute_hinge_bins(first_legs: np.ndarray, second_legs: np.ndarray, *, bin_count: int) -> np.ndarray:
    """Compute the joint bin of the directions of two successive legs, both pointing away from their common point."""
    backward_bin_table = _quantize_angles(_ANGLE_TABLE + np.pi, bin_count)
    forward_bin_table = _quantize_angles(_ANGLE_TABLE, bin_count)
    return backward_bin_table.take(first_legs) * bin_count + forward_bin_table.take(second_legs)


def _count_successive_pairs(
    bins: np.ndarray, next_indices: np.ndarray, is_valid: np.ndarray, *, bin_count: int
) -> np.ndarray:
    """Count the pairs of each valid point's bin and the bin one leg ahead."""
    joint_bins = bins * bin_count + bins.take(next_indices)
    return np.bincount(joint_bins[is_valid], minlength=bin_count**2)


def _count_chain_code_triples(first_codes: np.ndarray, next_indices: np.ndarray) -> np.ndarray:
    second_codes = first_codes.take(next_indices)
    joint_bins = first_codes * _CHAIN_CODE_COUNT**2 + second_codes * _CHAIN_CODE_COUNT + second_codes.take(next_indices)
    return np.bincount(joint_bins, minlength=_CHAIN_CODE_COUNT**3)


def _count_quadhinges(legs: _Legs, chain_codes: np.ndarray) -> np.ndarray:
    """Count the joint bins of the directions and curvatures of two successive legs, over three leg lengths."""
    diagonal_counts = {1: chain_codes & 1}  # Odd chain codes are diagonal steps.
    for length, prefix_length in _DIAGONAL_SUM_ORDER:
        suffix_counts = diagonal_counts[length - prefix_length].take(legs.end_indices[prefix_length])
        diagonal_counts[length] = diagonal_counts[prefix_length] + suffix_counts

    joint_bin_count = (_QUADHINGE_BIN_COUNT * _CURVATURE_BIN_COUNT) ** 2
    counts = np.zeros(joint_bin_count, np.int64)
    for length in _QUADHINGE_LEG_LENGTHS:
        first_leg_table, second_leg_table = _build_quadhinge_tables(length)
        next_indices = legs.end_indices[length]
        first_legs = legs.codes[length]
        second_legs = first_legs.take(next_indices)
        table_indices = first_legs * (_MAX_LEG_LENGTH + 1) + diagonal_counts[length]
        joint_bins = first_leg_table.take(table_indices) + second_leg_table.take(table_indices.take(next_indices))
        has_two_legs = (first_legs != _ZERO_LEG_CODE) & (second_legs != _ZERO_LEG_CODE)
        counts += np.bincount(joint_bins[has_two_legs], minlength=joint_bin_count)
    return counts


def _build_quadhinge_tables(leg_length: int) -> tuple[np.ndarray, np.ndarray]:
    """Tabulate the first and the second leg's term of the joint bin, by leg code and count of diagonal steps.

    The digits of the joint bin are: first direction, second direction, first curvature, second curvature.
    """
    arc_lengths = leg_length + np.arange(_MAX_LEG_LENGTH + 1) * (np.sqrt(2) - 1)
    curvatures = _CHORD_LENGTH_TABLE[:, None] * _CURVATURE_BIN_COUNT / arc_lengths + _BIN_EPSILON
    curvature_bins = np.minimum(curvatures, _CURVATURE_BIN_COUNT - 1).astype(np.int32)
    backward_bins = _quantize_angles(_ANGLE_TABLE + np.pi, _QUADHINGE_BIN_COUNT)[:, None]
    forward_bins = _quantize_angles(_ANGLE_TABLE, _QUADHINGE_BIN_COUNT)[:, None]
    direction_stride = _CURVATURE_BIN_COUNT**2
    first_leg_table = backward_bins * (_QUADHINGE_BIN_COUNT * direction_stride) + curvature_bins * _CURVATURE_BIN_COUNT
    second_leg_table = forward_bins * direction_stride + curvature_bins
    return first_leg_table, second_leg_table


def _fold_symmetric_bins(counts: np.ndarray, bin_count: int) -> np.ndarray:
    """Add bin (j, i) of a flat square histogram to bin (i, j), and return the bins above the diagonal."""
    matrix = counts.reshape(bin_count, bin_count)
    return (matrix + matrix.T)[np.triu_indices(bin_count, 1)]
