"""Pairing contour points by their Manhattan distance, as Koopmans et al. define CoHinge and the triple chain code."""

from typing import Literal

import torch
from torch import Tensor

from mdating.features.contours import Contours
from mdating.features.lookup_tables import cache_on_device
from mdating.features.pixels import DIRECTION_VECTORS
from mdating.ops.tensor_ops import select_flat

#: How the distance between two points of a contour is measured: in contour steps, or as |dx| + |dy| in pixels.
DistanceMetric = Literal["steps", "manhattan"]

#: The search for a point at a Manhattan distance ends after this many contour steps for each pixel of that distance.
_MAX_STEPS_PER_PIXEL = 3


def look_ahead(contours: Contours, values: Tensor, distance: int, *, metric: DistanceMetric, fill_value: int) -> Tensor:
    """Look up, for each step, the value of the first later step that starts at least `distance` away.

    A diagonal step changes the Manhattan distance by 2, so that step may start at `distance + 1`. Requiring exactly
    `distance` would exclude every edge at 45 degrees if it is odd.

    Args:
        contours: The contours of a batch.
        values: An integer for each step, with shape (S,).
        distance: The distance between the start pixels of the two steps, at least 1.
        metric: How `distance` is measured.
        fill_value: The result where none of the next `3 * distance` steps is far enough, as on a small contour.

    Returns:
        A new tensor with the shape and dtype of `values`.
    """
    if metric == "steps":
        return contours.then(values, distance)

    step_dx, step_dy = (select_flat(table, contours.direction) for table in _get_direction_table(contours.device))
    dx = torch.zeros_like(step_dx)
    dy = torch.zeros_like(step_dy)
    result = torch.full_like(values, fill_value)
    is_pending = torch.ones_like(values, dtype=torch.bool)
    for _ in range(_MAX_STEPS_PER_PIXEL * distance):
        # After k iterations, these are the displacement over the next k steps, and the value k steps ahead.
        dx = contours.then(dx, 1).add_(step_dx)
        dy = contours.then(dy, 1).add_(step_dy)
        values = contours.then(values, 1)
        is_far = dx.abs() + dy.abs() >= distance
        result = torch.where(is_pending & is_far, values, result)
        is_pending &= ~is_far
    return result


@cache_on_device
def _get_direction_table() -> list[tuple[int, ...]]:
    """Map a direction to its displacement, with dx in the first row and dy in the second."""
    return list(zip(*DIRECTION_VECTORS, strict=True))
