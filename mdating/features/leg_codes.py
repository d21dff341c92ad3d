"""The integer encoding of legs.

A *step* is a move along a contour from one pixel to a neighbour, and a *leg* is a sequence of consecutive steps.
The contour features need only two properties of a leg: its displacement (dx, dy) from start to end, which determines
its angle and chord, and its number of diagonal steps, which determines its arc length. A *leg code* packs both into one
integer. For a leg of `length` steps::

    displacement_index = (dy + length) * 128 + (dx + length)
    leg_code = displacement_index * 64 + diagonal_step_count

Every field is non-negative and is a sum over the leg's steps, and no field overflows up to `MAX_LEG_LENGTH`. The code
of a leg is therefore the sum of the codes of its parts, and long legs are built from short ones by addition.

Any property of a leg is then one gather from a table that is indexed by leg code. To build such a table, compute the
property for each displacement (see `compute_displacements`), and repeat each value `CODES_PER_DISPLACEMENT` times.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from mdating.features.lookup_tables import cache_on_device
from mdating.features.pixels import DIRECTION_VECTORS

MAX_LEG_LENGTH = 63
#: A leg has from 0 to `MAX_LEG_LENGTH` diagonal steps.
CODES_PER_DISPLACEMENT = MAX_LEG_LENGTH + 1
#: `dx + length` is at most `2 * MAX_LEG_LENGTH`.
_DISPLACEMENT_ROW_STRIDE = 2 * (MAX_LEG_LENGTH + 1)


class Displacements(NamedTuple):
    """The displacements of legs in polar form, indexed by displacement index.

    Attributes:
        angles: Radians in [-pi, pi], counter-clockwise from east with y up.
        chords: The distance from the start of the leg to its end, in pixels.
    """

    angles: np.ndarray
    chords: np.ndarray


def compute_displacements(length: int) -> Displacements:
    """Decode every displacement index of the legs of one length.

    Args:
        length: Steps in the leg, at most `MAX_LEG_LENGTH`.

    Returns:
        The angle and chord for each displacement index. Both are 0 for the unused indices, whose dx exceeds `length`.
    """
    max_index = 2 * length * (_DISPLACEMENT_ROW_STRIDE + 1)
    rows, columns = np.divmod(np.arange(max_index + 1), _DISPLACEMENT_ROW_STRIDE)
    is_used = columns <= 2 * length
    dx = (columns - length) * is_used
    dy = (rows - length) * is_used
    return Displacements(angles=np.arctan2(-dy, dx), chords=np.hypot(dx, dy))


@cache
def get_distinct_angles(length: int) -> np.ndarray:
    """Return the distinct angles of the legs of one length. An *angle index* is an index into this array.

    Args:
        length: Steps in the leg.

    Returns:
        Ascending angles in radians. The last element is NaN, for a leg that ends at its start and so has no angle.
    """
    return np.unique(_compute_angles_or_nan(length))


@cache_on_device
def get_angle_index_table(length: int) -> np.ndarray:
    """Return the table from leg code to angle index. Call it as `get_angle_index_table(device, length)`.

    Args:
        length: Steps in the leg.

    Returns:
        For each leg code, an index into `get_distinct_angles(length)`.
    """
    angle_indices = np.searchsorted(get_distinct_angles(length), _compute_angles_or_nan(length))
    return angle_indices.repeat(CODES_PER_DISPLACEMENT)


@cache_on_device
def get_single_step_code_table() -> list[int]:
    """Return the leg codes of single steps. Call it as `get_single_step_code_table(device)`.

    Returns:
        For each direction, the code of the leg of length 1 in that direction.
    """
    leg_codes = []
    for dx, dy in DIRECTION_VECTORS:
        displacement_index = (dy + 1) * _DISPLACEMENT_ROW_STRIDE + (dx + 1)
        diagonal_step_count = abs(dx * dy)
        leg_codes.append(displacement_index * CODES_PER_DISPLACEMENT + diagonal_step_count)
    return leg_codes


def _compute_angles_or_nan(length: int) -> np.ndarray:
    """Compute the angle for each displacement index, with NaN where the displacement is zero."""
    angles, chords = compute_displacements(length)
    return np.where(chords > 0, angles, np.nan)
