"""A differentiable Hinge histogram of ink probabilities, computed by convolutions.

A *crack* is one of the four sides of a pixel, and lies on a contour if the pixel is ink and its neighbour on that side
is not. From a crack, with the background `b` on its right, a contour continues by the first of these that applies::

    a d      1. If `d` is ink, step to it, and turn right.
    x b      2. If `a` is ink, step to it.
             3. Otherwise stay at `x`, and turn left to its next crack.

With probabilities, each rule becomes a linear interpolation. The *leg* of a crack is then the expected displacement
after some steps. A leg of `n + 1` steps is one step plus a neighbour's leg of `n` steps, so the legs of all cracks are
extended together by 3x3 convolutions, whose outputs the probabilities gate. For a binary mask this traces exactly the
contours of `Contours`, and only the soft bins differ from `hinge`.

Tensors have one channel for each side, in the order east, north, west, south. Directions are numbered as in
`mdating.features.pixels`.
"""

import math
from typing import ClassVar, NamedTuple, override

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from mdating.features.hinges import MAX_ANGLE_BIN_COUNT, AngleBinCount, HingeLegLength, merge_unordered_pairs
from mdating.features.leg_codes import MAX_LEG_LENGTH
from mdating.features.pixels import DIRECTION_COUNT, DIRECTION_VECTORS
from mdating.features.view import Batch, View
from mdating.ink.probabilities import convert_to_probabilities
from mdating.layers.precision import DisableTF32
from mdating.ops.validation import check_integer, check_number
from mdating.runtime.devices import check_device

_SIDE_DIRECTIONS = (0, 2, 4, 6)
_SIDE_COUNT = len(_SIDE_DIRECTIONS)
# The sign of the rotation from a crack's side to its heading. A backward leg follows the mirror image of the rules.
_FORWARD = 1
_BACKWARD = -1

#: Pixels that are processed at a time, by device type. A CPU is fastest on strips that fit its cache.
_STRIP_PIXELS = {"cpu": 1 << 16, "cuda": 1 << 23}
_MIN_STRIP_HEIGHT_IN_HALOS = 8  # Limits the share of the work that overlapping strips repeat.
_MIN_SQUARED_LENGTH = 1e-12  # A shorter leg has no angle.
_MIN_TOTAL_WEIGHT = 1e-6  # Avoids 0 / 0 for a page without contours.


class _SoftBins(NamedTuple):
    """The assignment of N legs to two neighbouring angle bins each.

    Attributes:
        indices: int64 of shape (N, 2).
        weights: Shape (N, 2). A row sums to 1, or to less for a leg that is shorter than a pixel.
    """

    indices: Tensor
    weights: Tensor


def soft_hinge(ink: Tensor, *, leg: int = 7, bins: int = 23, softness: float = 0.25) -> Tensor:
    """Compute a Hinge histogram that is differentiable with respect to the ink.

    Args:
        ink: Ink probabilities of shape (B, 1, H, W): floats in [0, 1], uint8 in [0, 255], or bool. High values are
            ink, unlike in a grey image.
        leg: The length of each leg, in contour steps, from 1 to 63.
        bins: The number of bins of each angle.
        softness: The fraction of each bin, at its upper end, over which an angle's weight moves smoothly to the next
            bin, in (0, 1]. As it approaches 0, the result for a binary mask approaches that of `hinge`.

    Returns:
        Relative frequencies of shape (B, bins * (bins - 1) / 2), with the columns of `hinge`. They are float64 if `ink`
        is, and otherwise float32. A page without ink gives zeros.

    Raises:
        TypeError: If an argument has another type or dtype.
        ValueError: If an argument has another shape, range or device type.

    Examples:
        >>> ink = torch.rand(2, 1, 20, 30, requires_grad=True)
        >>> histograms = soft_hinge(ink)
        >>> histograms.shape, histograms.requires_grad
        (torch.Size([2, 253]), True)
    """
    probabilities = convert_to_probabilities(ink)
    check_device(ink, name="ink")
    check_integer(leg, name="leg", maximum=MAX_LEG_LENGTH)
    check_integer(bins, name="bins", minimum=2, maximum=MAX_ANGLE_BIN_COUNT)
    check_number(softness, name="softness", maximum=1, include_minimum=False)

    page_count, _, height, width = ink.shape
    halo = leg + 1
    strip_height = max(_MIN_STRIP_HEIGHT_IN_HALOS * halo, _STRIP_PIXELS[ink.device.type] // (page_count * width))
    counts = probabilities.new_zeros(page_count, bins**2)
    with torch.autocast(ink.device.type, enabled=False):
        for start in range(0, height, strip_height):
            top = max(start - halo, 0)
            strip = probabilities[:, :, top : start + strip_height + halo]
            rows = slice(start - top, start - top + strip_height)
            if strip.requires_grad:
                # Recomputing a strip in the backward pass saves about 3 KB for each pixel of the other strips.
                counts = counts + checkpoint(_count_hinges, strip, rows, leg, bins, softness, use_reentrant=False)
            else:
                counts = counts + _count_hinges(strip, rows, leg, bins, softness)

    histograms = merge_unordered_pairs(counts, bins)
    return histograms / histograms.sum(1, keepdim=True).clamp(min=_MIN_TOTAL_WEIGHT)


class SoftHingeView(View):
    """The view that computes `soft_hinge` on the ink masks.

    Attributes:
        leg: The length of each leg, in contour steps.
        bins: The number of bins of each angle.
        softness: The fraction of each bin over which an angle's weight moves to the next bin.
    """

    kind: ClassVar[str] = "soft_hinge"
    leg: HingeLegLength = 7
    bins: AngleBinCount = 23
    softness: float = Field(default=0.25, gt=0, le=1)

    @override
    def __call__(self, batch: Batch) -> Tensor:
        with DisableTF32():
            return soft_hinge(batch.masks, leg=self.leg, bins=self.bins, softness=self.softness)


def _count_hinges(ink: Tensor, rows: slice, leg_length: int, bin_count: int, softness: float) -> Tensor:
    """Sum the weights of the hinges whose vertices are in `rows`, by pair of bins, to shape (B, bin_count**2)."""
    neighbours = F.conv2d(ink, _make_shift_kernels(list(range(DIRECTION_COUNT)), like=ink), padding=1)
    forward_legs = _trace_legs(neighbours, leg_length, sense=_FORWARD)
    backward_legs = _trace_legs(neighbours, leg_length, sense=_BACKWARD)

    # A contour passes several cracks in one visit to a pixel. Only the last counts: the one from which it steps on.
    crack_weights = (ink - neighbours[:, _SIDE_DIRECTIONS]).relu()
    vertex_weights = crack_weights * (1 - _compute_rule_probabilities(neighbours, sense=_FORWARD).stay[:, 0])
    vertex_weights = vertex_weights[:, :, rows]
    # Most cracks have neither a weight nor a gradient, so only the others are binned.
    page_indices, sides, y, x = vertex_weights.nonzero(as_tuple=True)
    alpha = _bin_angles(backward_legs[:, :, :, rows][page_indices, :, sides, y, x], bin_count, softness)
    beta = _bin_angles(forward_legs[:, :, :, rows][page_indices, :, sides, y, x], bin_count, softness)

    alpha_indices = page_indices[:, None] * bin_count + alpha.indices
    pair_indices = alpha_indices[:, :, None] * bin_count + beta.indices[:, None]
    alpha_weights = vertex_weights[page_indices, sides, y, x][:, None] * alpha.weights
    pair_weights = alpha_weights[:, :, None] * beta.weights[:, None]
    counts = ink.new_zeros(len(ink) * bin_count**2)
    counts = counts.index_add(0, pair_indices.flatten(), pair_weights.flatten())
    return counts.view(len(ink), -1)


class _RuleProbabilities(NamedTuple):
    """The probability of each of the three rules at each crack, with shape (B, 1, 4, H, W)."""

    diagonal: Tensor
    straight: Tensor
    stay: Tensor


def _compute_rule_probabilities(neighbours: Tensor, *, sense: int) -> _RuleProbabilities:
    """Compute them from the ink (B, 8, H, W) of each pixel's neighbours."""
    diagonal = neighbours[:, None, _rotate_sides(sense)]
    straight = (1 - diagonal) * neighbours[:, None, _rotate_sides(2 * sense)]
    return _RuleProbabilities(diagonal, straight, stay=1 - diagonal - straight)


def _trace_legs(neighbours: Tensor, leg_length: int, *, sense: int) -> Tensor:
    """Compute the expected displacement (dx, dy) of the leg of every crack, with shape (B, 2, 4, H, W)."""
    rules = _compute_rule_probabilities(neighbours, sense=sense)
    page_count, _, height, width = neighbours.shape
    legs = neighbours.new_zeros(page_count, 2, _SIDE_COUNT, height, width)
    for _ in range(leg_length):
        # Rolling the side axis reads the crack that a turn leads to.
        diagonal_legs = _prepend_step(legs.roll(sense, 2), _rotate_sides(sense))
        straight_legs = _prepend_step(legs, _rotate_sides(2 * sense))
        direct_legs = torch.addcmul(rules.diagonal * diagonal_legs, rules.straight, straight_legs)
        legs = direct_legs
        for _ in range(_SIDE_COUNT - 1):  # The turns that can precede a step.
            legs = torch.addcmul(direct_legs, rules.stay, legs.roll(-sense, 2))
    return legs


def _prepend_step(legs: Tensor, directions: list[int]) -> Tensor:
    """For each side, add the step in its direction to the leg of the pixel that this step reaches."""
    kernels = _make_shift_kernels(directions * 2, like=legs)
    steps = legs.new_tensor([DIRECTION_VECTORS[direction] for direction in directions])
    extended_legs = F.conv2d(legs.flatten(1, 2), kernels, bias=steps.T.flatten(), padding=1, groups=len(kernels))
    return extended_legs.view_as(legs)


def _rotate_sides(rotation: int) -> list[int]:
    """List the direction that is `rotation` eighths of a turn counter-clockwise from each side."""
    return [(direction + rotation) % DIRECTION_COUNT for direction in _SIDE_DIRECTIONS]


def _make_shift_kernels(directions: list[int], *, like: Tensor) -> Tensor:
    """Make the kernels (len(directions), 1, 3, 3) that read the neighbour in each direction."""
    kernels = []
    for direction in directions:
        kernels.append([(dx, dy) == DIRECTION_VECTORS[direction] for dy in (-1, 0, 1) for dx in (-1, 0, 1)])
    return like.new_tensor(kernels).view(-1, 1, 3, 3)


def _bin_angles(legs: Tensor, bin_count: int, softness: float) -> _SoftBins:
    """Assign legs (N, 2) to angle bins. The weights are continuous, also where a leg's length approaches 0."""
    squared_lengths = legs.square().sum(1)
    # The gradient of `atan2` is NaN at the origin, even where its result has no weight.
    dx, dy = torch.where(squared_lengths[:, None] > _MIN_SQUARED_LENGTH, legs, 1).unbind(1)
    positions = torch.atan2(-dy, dx) * (bin_count / (2 * math.pi))
    lower_bins = positions.detach().floor()
    transitions = ((positions - lower_bins - 1) / softness + 1).clamp(min=0)
    upper_weights = transitions.square() * (3 - 2 * transitions)  # Smoothstep.

    indices = torch.stack([lower_bins, lower_bins + 1], 1).long() % bin_count
    weights = torch.stack([1 - upper_weights, upper_weights], 1)
    return _SoftBins(indices, weights * squared_lengths.clamp(max=1)[:, None])
