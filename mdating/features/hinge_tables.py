"""The mappings from legs to the bins of the histograms in `hinges`, by look-up tables."""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from mdating.features.leg_codes import CODES_PER_DISPLACEMENT, compute_displacements, get_distinct_angles
from mdating.features.lookup_tables import cache_on_device
from mdating.ops.tensor_ops import select_flat

ArcLengthMode = Literal["euclidean", "steps"]
type PairQuantizer = Callable[[np.ndarray, np.ndarray, int], np.ndarray]

#: A table of angle pairs grows with the fourth power of the leg length: 10 MB at this length, and 385 MB at 63.
MAX_TABULATED_LEG_LENGTH = 25
#: Added before rounding down, so that a value on the edge of a bin falls in the bin that starts there.
_BIN_EDGE_TOLERANCE = 1e-9


def quantize_hinges(first_angles: np.ndarray, second_angles: np.ndarray, bin_count: int) -> np.ndarray:
    """Bin the hinges that pairs of consecutive legs form.

    Args:
        first_angles: The angle of each first leg in radians, or NaN.
        second_angles: The angle of each second leg, with a shape that broadcasts with `first_angles`.
        bin_count: The number of bins of each angle.

    Returns:
        For each pair, `alpha_bin * (bin_count + 1) + beta_bin`.
    """
    alpha_bins = _quantize_angles(first_angles + math.pi, bin_count)  # The first leg is reversed.
    beta_bins = _quantize_angles(second_angles, bin_count)
    return alpha_bins * (bin_count + 1) + beta_bins


def quantize_angle_differences(first_angles: np.ndarray, second_angles: np.ndarray, bin_count: int) -> np.ndarray:
    """Bin the changes of angle between pairs of legs.

    Args:
        first_angles: The angle of each first leg in radians, or NaN.
        second_angles: The angle of each second leg, with a shape that broadcasts with `first_angles`.
        bin_count: The number of bins.

    Returns:
        For each pair, the bin of the first angle minus the second.
    """
    return _quantize_angles(first_angles - second_angles, bin_count)


def bin_angle_pairs(angle_pairs: Tensor, quantize: PairQuantizer, *, leg_length: int, bin_count: int) -> Tensor:
    """Apply a quantizer to pairs of legs. Above `MAX_TABULATED_LEG_LENGTH`, this synchronizes with a GPU.

    Args:
        angle_pairs: The result of `Contours.get_angle_pairs`, int32 of shape (S,).
        quantize: `quantize_hinges` or `quantize_angle_differences`.
        leg_length: Steps in each leg.
        bin_count: The number of bins of each angle.

    Returns:
        A new int32 tensor of shape (S,), with the bin of each pair.
    """
    if leg_length <= MAX_TABULATED_LEG_LENGTH:
        return select_flat(_get_pair_table(angle_pairs.device, quantize, leg_length, bin_count), angle_pairs)
    angles = get_distinct_angles(leg_length)
    first_indices, second_indices = np.divmod(angle_pairs.numpy(force=True), len(angles))
    bin_indices = quantize(angles[first_indices], angles[second_indices], bin_count)
    return torch.from_numpy(bin_indices).to(angle_pairs)


@cache_on_device
def get_shape_bin_table(
    leg_length: int, angle_bin_count: int, curvature_bin_count: int, arc: ArcLengthMode
) -> np.ndarray:
    """Return the table from a leg to the bin of its angle and curvature. Its first argument is the device.

    Args:
        leg_length: Steps in the leg.
        angle_bin_count: The number of bins of the angle.
        curvature_bin_count: The number of bins of the curvature.
        arc: Whether a diagonal step has length √2 (`"euclidean"`) or 1 (`"steps"`).

    Returns:
        For each leg code, `angle_bin * curvature_bin_count + curvature_bin`, or the invalid bin after those.
    """
    # Rows are displacements, and columns are numbers of diagonal steps.
    displacements = compute_displacements(leg_length)
    angles = displacements.angles[:, None]
    chords = displacements.chords[:, None]
    diagonal_step_counts = np.arange(leg_length + 1)

    extra_diagonal_length = math.sqrt(2) - 1 if arc == "euclidean" else 0
    arc_lengths = leg_length + diagonal_step_counts * extra_diagonal_length
    curvature_bins = chords * curvature_bin_count / arc_lengths + _BIN_EDGE_TOLERANCE
    curvature_bins = np.minimum(curvature_bins, curvature_bin_count - 1).astype(int)

    shape_bins = _quantize_angles(angles, angle_bin_count) * curvature_bin_count + curvature_bins
    invalid_bin = angle_bin_count * curvature_bin_count
    shape_bins = np.where(chords > 0, shape_bins, invalid_bin)
    unused_column_count = CODES_PER_DISPLACEMENT - len(diagonal_step_counts)
    return np.pad(shape_bins, ((0, 0), (0, unused_column_count))).ravel()


@cache_on_device
def _get_pair_table(quantize: PairQuantizer, leg_length: int, bin_count: int) -> np.ndarray:
    """Tabulate `quantize` for every value of `Contours.get_angle_pairs`."""
    angles = get_distinct_angles(leg_length)
    return quantize(angles[:, None], angles, bin_count).ravel()


def _quantize_angles(angles: np.ndarray, bin_count: int) -> np.ndarray:
    """Map radians to `bin_count` equal bins that start at 0, and NaN to the invalid bin `bin_count`."""
    bin_indices = np.floor(angles * bin_count / (2 * math.pi) + _BIN_EDGE_TOLERANCE) % bin_count
    return np.nan_to_num(bin_indices, nan=bin_count).astype(int)
