"""The five contour histograms of Koopmans et al.: Hinge, CoHinge, QuadHinge, DeltaHinge and triple chain code.

A *hinge* is a contour point, its *vertex*, with two legs of equal length. One leg runs backward along the contour, at
the angle alpha, and the other runs forward, at the angle beta. Angles are counter-clockwise from east, with y up.

A *step* is a move along a contour from one pixel to a neighbour, and a *leg* is a sequence of consecutive steps, whose
displacement and arc length are encoded in an integer *leg code*. A per-step tensor has shape (S,), and
`contours.then(values, k)` returns, for each step, the value of the step `k` steps further along its contour.

Every histogram is computed in the same way:

1. A look-up table maps the legs of each contour step to a bin on one or two axes. The hinge that is computed at step
   `s` has its vertex at the *end* of the leg that starts at `s`: that leg, reversed, is the backward leg.
2. The bins of all axes are combined into one row-major index, which `Contours.count` counts.
3. A leg that ends at its start has no angle. Each axis has one extra *invalid bin* for such legs, which is dropped
   after counting. That is faster than filtering the steps before counting.
"""

from typing import Annotated, ClassVar, get_args, override

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from mdating.features.contours import Contours
from mdating.features.hinge_tables import (
    MAX_TABULATED_LEG_LENGTH,
    ArcLengthMode,
    bin_angle_pairs,
    get_shape_bin_table,
    quantize_angle_differences,
    quantize_hinges,
)
from mdating.features.leg_codes import MAX_LEG_LENGTH
from mdating.features.manhattan import DistanceMetric, look_ahead
from mdating.features.pixels import DIRECTION_COUNT
from mdating.features.view import Batch, View
from mdating.ops.tensor_ops import normalize_counts, select_flat
from mdating.ops.validation import check_choice, check_instance, check_integer, check_sequence

StepCount = Annotated[int, Field(ge=1, le=MAX_LEG_LENGTH)]
#: A leg length for the features whose tables have an entry for every pair of angles, and so grow quickly with it.
HingeLegLength = Annotated[int, Field(ge=1, le=MAX_TABULATED_LEG_LENGTH)]
AngleBinCount = Annotated[int, Field(ge=2, le=64)]

MAX_ANGLE_BIN_COUNT = 360
_MAX_COHINGE_BIN_COUNT = 64  # The histogram has the fourth power of this many bins.
_MAX_CURVATURE_BIN_COUNT = 64


def hinge(contours: Contours, *, leg: int = 7, bins: int = 23) -> Tensor:
    """Compute the Hinge histogram: the joint distribution of the two angles of a hinge.

    Args:
        contours: The contours of B pages.
        leg: The length of each leg, in contour steps, from 1 to 63.
        bins: The number of bins of each angle.

    Returns:
        float32 relative frequencies of shape (B, bins * (bins - 1) / 2); 253 columns by default. The columns are the
        unordered pairs of different bins, in the row-major order of the upper triangle. An empty mask gives zeros.

    Raises:
        TypeError: If an argument has another type or dtype.
        ValueError: If an argument has another shape or range.

    Examples:
        >>> hinge(Contours(torch.ones(2, 1, 20, 30, dtype=torch.bool))).shape
        torch.Size([2, 253])
    """
    check_instance(contours, Contours, name="contours")
    check_integer(leg, name="leg", maximum=MAX_LEG_LENGTH)
    check_integer(bins, name="bins", minimum=2, maximum=MAX_ANGLE_BIN_COUNT)

    hinge_bins = _compute_hinge_bins(contours, leg, bins)
    counts = contours.count_unchecked(hinge_bins, (bins + 1) ** 2)
    counts = _drop_invalid_bins(counts, bin_count=bins, axis_count=2)
    return normalize_counts(merge_unordered_pairs(counts, bins))


def cohinge(
    contours: Contours, *, leg: int = 7, distance: int = 7, bins: int = 10, metric: DistanceMetric = "steps"
) -> Tensor:
    """Compute the CoHinge histogram: the joint distribution of the angles of two hinges on one contour.

    Args:
        contours: The contours of B pages.
        leg: The length of each leg, in contour steps, from 1 to 63.
        distance: The distance between the two vertices.
        bins: The number of bins of each angle.
        metric: `"steps"` counts contour steps. `"manhattan"`, as in Koopmans et al., takes the first later point with
            |dx| + |dy| of at least `distance` pixels, and omits the points that have none within `3 * distance` steps.

    Returns:
        float32 relative frequencies of shape (B, bins**4); 10,000 columns by default. The flattened axes are (first
        alpha, first beta, second alpha, second beta). An empty mask gives zeros.

    Raises:
        TypeError: If an argument has another type or dtype.
        ValueError: If an argument has another shape or range.
    """
    check_instance(contours, Contours, name="contours")
    check_integer(leg, name="leg", maximum=MAX_LEG_LENGTH)
    check_integer(distance, name="distance")
    check_integer(bins, name="bins", minimum=2, maximum=_MAX_COHINGE_BIN_COUNT)
    check_choice(metric, get_args(DistanceMetric), name="metric")

    hinge_bin_count = (bins + 1) ** 2
    hinge_bins = _compute_hinge_bins(contours, leg, bins)
    if metric == "manhattan":  # This distance depends on the position, so move each hinge to the step at its vertex.
        hinge_bins = hinge_bins.scatter(0, contours.get_successors(leg).long(), hinge_bins)
    # The second hinge is the minor axis.
    joint_bins = look_ahead(contours, hinge_bins, distance, metric=metric, fill_value=hinge_bin_count - 1)
    joint_bins.add_(hinge_bins, alpha=hinge_bin_count)
    counts = contours.count_unchecked(joint_bins, hinge_bin_count**2)
    return normalize_counts(_drop_invalid_bins(counts, bin_count=bins, axis_count=4))


def quadhinge(
    contours: Contours,
    *,
    legs: tuple[int, ...] = (5, 10, 15),
    bins: int = 12,
    bends: int = 6,
    arc: ArcLengthMode = "euclidean",
    step_zones: Tensor | None = None,
    zone_count: int = 1,
) -> Tensor:
    """Compute the QuadHinge histogram: the joint distribution of the angles and curvatures of a hinge's legs.

    The curvature of a leg is measured as its chord divided by its arc length, so a straight leg is in the last bin.

    Args:
        contours: The contours of B pages.
        legs: The leg lengths in contour steps, each from 1 to 63. The counts of all lengths are added.
        bins: The number of bins of each angle. It must be even.
        bends: The number of bins of each curvature.
        arc: How arc length is measured. A diagonal step has length √2 with `"euclidean"`, and 1 with `"steps"`, which
            model files of format version 1 use.
        step_zones: Optional int32 tensor of shape (S,), which assigns each contour step to a zone in [0, zone_count).
            Each zone is counted separately, and a hinge belongs to the zone of its vertex.
        zone_count: The number of zones in `step_zones`.

    Returns:
        float32 relative frequencies of shape (B, zone_count * bins**2 * bends**2); 5,184 columns by default. The
        flattened axes are (zone, alpha, beta, backward curvature, forward curvature). An empty mask gives zeros.

    Raises:
        TypeError: If an argument has another type or dtype.
        ValueError: If an argument has another shape or range.
    """
    check_instance(contours, Contours, name="contours")
    check_quadhinge_settings(legs=legs, bins=bins, bends=bends)
    check_choice(arc, get_args(ArcLengthMode), name="arc")
    check_integer(zone_count, name="zone_count")
    if step_zones is not None:
        contours.check_step_indices(step_zones, zone_count, name="step_zones")
    elif zone_count != 1:
        raise ValueError(f"zone_count must be 1 without step_zones, got {zone_count}.")
    return quadhinge_unchecked(
        contours, legs=legs, bins=bins, bends=bends, arc=arc, step_zones=step_zones, zone_count=zone_count
    )


def check_quadhinge_settings(*, legs: tuple[int, ...], bins: int, bends: int) -> None:
    """Check the settings that `quadhinge` and `zonehinge` share.

    Args:
        legs: See `quadhinge`.
        bins: See `quadhinge`.
        bends: See `quadhinge`.

    Raises:
        TypeError: If a setting has another type.
        ValueError: If a setting is out of range, or `bins` is odd.
    """
    check_sequence(legs, name="legs")
    for index, leg in enumerate(legs):
        check_integer(leg, name=f"legs[{index}]", maximum=MAX_LEG_LENGTH)
    check_integer(bins, name="bins", minimum=2, maximum=MAX_ANGLE_BIN_COUNT)
    if bins % 2 == 1:
        raise ValueError(f"bins must be even, got {bins}.")
    check_integer(bends, name="bends", maximum=_MAX_CURVATURE_BIN_COUNT)


def quadhinge_unchecked(
    contours: Contours,
    *,
    legs: tuple[int, ...],
    bins: int,
    bends: int,
    arc: ArcLengthMode,
    step_zones: Tensor | None,
    zone_count: int,
) -> Tensor:
    """Compute `quadhinge` without checking its arguments. The check of `step_zones` would synchronize with a GPU.

    Args:
        contours: See `quadhinge`.
        legs: See `quadhinge`.
        bins: See `quadhinge`.
        bends: See `quadhinge`.
        arc: See `quadhinge`.
        step_zones: See `quadhinge`.
        zone_count: See `quadhinge`.

    Returns:
        The result of `quadhinge`.
    """
    # A "shape bin" combines the angle bin and the curvature bin of one leg.
    shape_bin_count = bins * bends
    bins_per_zone = (shape_bin_count + 1) ** 2
    counts_by_length = []
    for leg_length in legs:
        shape_table = get_shape_bin_table(contours.device, leg_length, bins, bends, arc)
        shape_bins = select_flat(shape_table, contours.get_leg_codes(leg_length))
        # Combine the zone and the forward leg, which both belong to the step at the vertex, then the backward leg.
        joint_bins = shape_bins
        if step_zones is not None:
            joint_bins = shape_bins.add(step_zones, alpha=bins_per_zone)
        joint_bins = contours.then(joint_bins, leg_length)
        joint_bins.add_(shape_bins, alpha=shape_bin_count + 1)
        counts_by_length.append(contours.count_unchecked(joint_bins, zone_count * bins_per_zone))

    counts = torch.stack(counts_by_length).sum(0)
    counts = _drop_invalid_bins(counts, bin_count=shape_bin_count, axis_count=2)
    counts = counts.view(-1, zone_count, bins, bends, bins, bends)
    # The backward leg was binned in the direction of the contour. Reversing it rotates its angle by half of the bins.
    counts = counts.roll(bins // 2, 2)
    counts = counts.transpose(3, 4)  # Put both angles before both curvatures.
    return normalize_counts(counts.flatten(1))


def deltahinge(contours: Contours, *, leg: int = 7, distance: int = 7, bins: int = 40) -> Tensor:
    """Compute the DeltaHinge histogram: the joint distribution of the changes of alpha and beta along the contour.

    Args:
        contours: The contours of B pages.
        leg: The length of each leg, in contour steps, from 1 to 63.
        distance: The distance over which the changes are measured, in contour steps.
        bins: The number of bins of each change of angle.

    Returns:
        float32 relative frequencies of shape (B, bins * (bins - 1) / 2); 780 columns by default. The columns are the
        unordered pairs of different bins, in the row-major order of the upper triangle. An empty mask gives zeros.

    Raises:
        TypeError: If an argument has another type or dtype.
        ValueError: If an argument has another shape or range.
    """
    check_instance(contours, Contours, name="contours")
    check_integer(leg, name="leg", maximum=MAX_LEG_LENGTH)
    check_integer(distance, name="distance")
    check_integer(bins, name="bins", minimum=2, maximum=MAX_ANGLE_BIN_COUNT)

    angle_pairs = contours.get_angle_pairs(leg, distance=distance)
    difference_bins = bin_angle_pairs(angle_pairs, quantize_angle_differences, leg_length=leg, bin_count=bins)
    joint_bins = contours.then(difference_bins, leg)  # The change of beta is the minor axis.
    joint_bins.add_(difference_bins, alpha=bins + 1)
    counts = contours.count_unchecked(joint_bins, (bins + 1) ** 2)
    counts = _drop_invalid_bins(counts, bin_count=bins, axis_count=2)
    return normalize_counts(merge_unordered_pairs(counts, bins))


def triple_chain_code(contours: Contours, *, distance: int = 7, metric: DistanceMetric = "steps") -> Tensor:
    """Compute the triple chain code histogram: the joint distribution of the directions of three contour steps.

    Args:
        contours: The contours of B pages.
        distance: The distance from each of the three steps to the next.
        metric: How `distance` is measured. See `cohinge`.

    Returns:
        float32 relative frequencies of shape (B, 512). The flattened axes are the three directions in contour order,
        each from 0 to 7, counter-clockwise from east. An empty mask gives zeros.

    Raises:
        TypeError: If an argument has another type or dtype.
        ValueError: If an argument has another shape or range.
    """
    check_instance(contours, Contours, name="contours")
    check_integer(distance, name="distance")
    check_choice(metric, get_args(DistanceMetric), name="metric")

    invalid_bin = DIRECTION_COUNT**3
    directions = contours.direction
    joint_bins = look_ahead(contours, directions, distance, metric=metric, fill_value=invalid_bin)
    joint_bins.add_(directions, alpha=DIRECTION_COUNT)
    # The pair that starts at the second step holds the second and third directions.
    joint_bins = look_ahead(contours, joint_bins, distance, metric=metric, fill_value=invalid_bin)
    joint_bins.add_(directions, alpha=DIRECTION_COUNT**2)
    counts = contours.count_unchecked(joint_bins.clamp_(max=invalid_bin), invalid_bin + 1)
    return normalize_counts(_drop_invalid_bins(counts, bin_count=invalid_bin, axis_count=1))


class HingeView(View):
    """The view that computes `hinge`.

    Attributes:
        leg: The length of each leg, in contour steps.
        bins: The number of bins of each angle.
    """

    kind: ClassVar[str] = "hinge"
    leg: HingeLegLength = 7
    bins: AngleBinCount = 23

    @override
    def __call__(self, batch: Batch) -> Tensor:
        return hinge(batch.contours, leg=self.leg, bins=self.bins)


class CoHingeView(View):
    """The view that computes `cohinge`.

    Attributes:
        leg: The length of each leg, in contour steps.
        distance: The distance between the two vertices.
        bins: The number of bins of each angle.
        metric: Whether `distance` is in contour steps, or is a Manhattan distance in pixels.
    """

    kind: ClassVar[str] = "cohinge"
    leg: HingeLegLength = 7
    distance: StepCount = 7
    bins: int = Field(default=10, ge=2, le=16)
    metric: DistanceMetric = "steps"

    @override
    def __call__(self, batch: Batch) -> Tensor:
        return cohinge(batch.contours, leg=self.leg, distance=self.distance, bins=self.bins, metric=self.metric)


class QuadHingeView(View):
    """The view that computes `quadhinge`.

    Attributes:
        legs: The leg lengths, in contour steps.
        bins: The number of bins of each angle.
        bends: The number of bins of each curvature.
        arc: Whether a diagonal step has length √2 (`"euclidean"`) or 1 (`"steps"`).
    """

    kind: ClassVar[str] = "quadhinge"
    legs: tuple[StepCount, ...] = Field(default=(5, 10, 15), min_length=1)
    bins: int = Field(default=12, ge=2, le=32, multiple_of=2)
    bends: int = Field(default=6, ge=1, le=12)
    arc: ArcLengthMode = "euclidean"

    @override
    def __call__(self, batch: Batch) -> Tensor:
        return quadhinge(batch.contours, legs=self.legs, bins=self.bins, bends=self.bends, arc=self.arc)


class DeltaHingeView(View):
    """The view that computes `deltahinge`.

    Attributes:
        leg: The length of each leg, in contour steps.
        distance: The distance over which the changes of angle are measured, in contour steps.
        bins: The number of bins of each change of angle.
    """

    kind: ClassVar[str] = "deltahinge"
    leg: HingeLegLength = 7
    distance: StepCount = 7
    bins: AngleBinCount = 40

    @override
    def __call__(self, batch: Batch) -> Tensor:
        return deltahinge(batch.contours, leg=self.leg, distance=self.distance, bins=self.bins)


class TripleChainCodeView(View):
    """The view that computes `triple_chain_code`.

    Attributes:
        distance: The distance from each of the three steps to the next.
        metric: Whether `distance` is in contour steps, or is a Manhattan distance in pixels.
    """

    kind: ClassVar[str] = "tcc"
    distance: StepCount = 7
    metric: DistanceMetric = "steps"

    @override
    def __call__(self, batch: Batch) -> Tensor:
        return triple_chain_code(batch.contours, distance=self.distance, metric=self.metric)


def _compute_hinge_bins(contours: Contours, leg_length: int, bin_count: int) -> Tensor:
    """Compute `alpha_bin * (bin_count + 1) + beta_bin` for the hinge of each step, with shape (S,)."""
    angle_pairs = contours.get_angle_pairs(leg_length, distance=leg_length)
    return bin_angle_pairs(angle_pairs, quantize_hinges, leg_length=leg_length, bin_count=bin_count)


def _drop_invalid_bins(counts: Tensor, *, bin_count: int, axis_count: int) -> Tensor:
    """Drop the last bin of each axis from flattened histograms, giving shape (N, bin_count**axis_count)."""
    histogram_shape = [bin_count + 1] * axis_count
    negative_padding = (0, -1) * axis_count
    return F.pad(counts.view(-1, *histogram_shape), negative_padding).flatten(1)


def merge_unordered_pairs(counts: Tensor, bin_count: int) -> Tensor:
    """Add bins (i, j) and (j, i) of flattened square histograms, and keep the pairs with i < j.

    Args:
        counts: Shape (B, bin_count**2).
        bin_count: The number of bins of each axis.

    Returns:
        Shape (B, bin_count * (bin_count - 1) / 2), in the row-major order of the upper triangle.
    """
    counts = counts.view(-1, bin_count, bin_count)
    rows, columns = torch.triu_indices(bin_count, bin_count, 1, device=counts.device)
    return (counts + counts.mT)[:, rows, columns]
