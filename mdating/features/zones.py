"""ZoneHinge: QuadHinge, counted separately in four horizontal zones of the text line.

The same curve has a different meaning at the top of an ascender and at the foot of a minim, so ZoneHinge does not
count them in the same bin.

A *step* is a move along a contour from one pixel to a neighbour; a batch has S of them. `Contours.position` holds the
start pixel of each step, as a flat index into the padded masks.
"""

from typing import ClassVar, override

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from mdating.features.contours import Contours
from mdating.features.hinges import StepCount, check_quadhinge_settings, quadhinge_unchecked
from mdating.features.pixels import PIXELS_PER_WORD
from mdating.features.view import Batch, View
from mdating.ink.filters import gaussian_blur
from mdating.ops.batch_scheduler import get_batched_attribute
from mdating.ops.tensor_ops import select_flat
from mdating.ops.validation import check_instance, check_number

#: The zones by index. Heads and feet are the upper and lower halves of the letter bodies.
ZONE_NAMES = ("descenders", "ascenders", "feet", "heads")

# The pixels of a cell share one zone. A row of `FlatMasks` is a whole number of cells of this width.
_CELL_HEIGHT = 2
_CELL_WIDTH = PIXELS_PER_WORD

# Standard deviations of the Gaussian filters, in line pitches.
_HORIZONTAL_SIGMA = 1.0
_FINE_VERTICAL_SIGMA = 0.125
_COARSE_VERTICAL_SIGMA = 0.35
#: The filters end at this many standard deviations.
_FILTER_TRUNCATION = 3

#: The approximate height, in line pitches, of the edge of the letter bodies that is assigned to the outer zones.
_BODY_EDGE_MARGIN = 0.035
_MAX_PITCH = 100_000  # Pixels. The filters and their padding grow with the pitch.


def line_zones(contours: Contours, pitch: float) -> Tensor:
    """Assign each contour step to a zone of its text line.

    Lines are not segmented. The ink is blurred along the lines, and across them at a fine and a coarse scale. The
    letter bodies are where the fine density clearly exceeds the coarse one. The density rises toward the center of a
    line, so the sign of its vertical gradient separates heads from feet, and ascenders from descenders.

    Args:
        contours: The contours of pages whose lines are approximately horizontal.
        pitch: The approximate distance between consecutive lines, in pixels.

    Returns:
        int32 tensor of shape (S,), with an index into `ZONE_NAMES` for each contour step.

    Raises:
        TypeError: If an argument has another type or dtype.
        ValueError: If an argument has another shape or range.
    """
    check_instance(contours, Contours, name="contours")
    check_number(pitch, name="pitch", minimum=1, maximum=_MAX_PITCH)

    flat_masks = contours.flat_masks
    ink = flat_masks.ink.view(flat_masks.page_count, flat_masks.height, flat_masks.width)
    # Pad by 1 cell left and right and 2 cells above and below. A third cell below completes an odd last row.
    ink = F.pad(ink, (_CELL_WIDTH, _CELL_WIDTH, 2 * _CELL_HEIGHT, 3 * _CELL_HEIGHT))
    cell_density = F.avg_pool2d(ink.float(), (_CELL_HEIGHT, _CELL_WIDTH))
    fine_density = _blur_cells(cell_density, pitch=pitch, vertical_sigma=_FINE_VERTICAL_SIGMA)
    coarse_density = _blur_cells(cell_density, pitch=pitch, vertical_sigma=_COARSE_VERTICAL_SIGMA)

    vertical_gradient = (fine_density[:, 2:] - fine_density[:, :-2]) / (2 * _CELL_HEIGHT)
    excess_density = (fine_density - coarse_density)[:, 1:-1]
    is_body = excess_density > _BODY_EDGE_MARGIN * pitch * vertical_gradient.abs()
    is_above_center = vertical_gradient > 0
    cell_zones = (2 * is_body + is_above_center).int()

    # With one row of zones for each row of pixels, `position // _CELL_WIDTH` is a flat index into the zones.
    row_zones = cell_zones.repeat_interleave(_CELL_HEIGHT, 1)[:, : flat_masks.height]
    return select_flat(row_zones.flatten(), contours.position // _CELL_WIDTH)


def zonehinge(
    contours: Contours, pitch: float, *, legs: tuple[int, ...] = (5, 10, 15), bins: int = 12, bends: int = 3
) -> Tensor:
    """Compute the ZoneHinge histogram. A hinge is counted in the zone of its vertex.

    Args:
        contours: The contours of B pages whose lines are approximately horizontal.
        pitch: The approximate distance between consecutive lines, in pixels.
        legs: The leg lengths in contour steps, each from 1 to 63. The counts of all lengths are added.
        bins: The number of bins of each angle. It must be even.
        bends: The number of bins of each curvature.

    Returns:
        float32 relative frequencies of shape (B, 4 * bins**2 * bends**2); 5,184 columns by default. They are the
        columns of `quadhinge` for each zone, in the order of `ZONE_NAMES`.

    Raises:
        TypeError: If an argument has another type or dtype.
        ValueError: If an argument has another shape or range.
    """
    check_quadhinge_settings(legs=legs, bins=bins, bends=bends)
    step_zones = line_zones(contours, pitch)
    return quadhinge_unchecked(
        contours, legs=legs, bins=bins, bends=bends, arc="euclidean", step_zones=step_zones, zone_count=len(ZONE_NAMES)
    )


class ZoneHingeView(View):
    """The view that computes `zonehinge`.

    It uses the line pitch to which preprocessing rescales all pages. Without rescaling, it uses each page's own pitch.

    Attributes:
        legs: The leg lengths, in contour steps.
        bins: The number of bins of each angle.
        bends: The number of bins of each curvature.
    """

    kind: ClassVar[str] = "zonehinge"
    legs: tuple[StepCount, ...] = Field(default=(5, 10, 15), min_length=1)
    bins: int = Field(default=12, ge=2, le=32, multiple_of=2)
    bends: int = Field(default=3, ge=1, le=6)

    @override
    def __call__(self, batch: Batch) -> Tensor:
        common_pitch = batch.pages[0].config.line_pitch
        if common_pitch:
            return self._compute_histograms(batch.contours, common_pitch)
        masks = get_batched_attribute(batch.pages, "mask")
        pitches = get_batched_attribute(batch.pages, "line_pitch")
        histograms = [
            self._compute_histograms(Contours(mask), pitch) for mask, pitch in zip(masks, pitches, strict=True)
        ]
        return torch.cat(histograms)

    def _compute_histograms(self, contours: Contours, pitch: float) -> Tensor:
        return zonehinge(contours, pitch, legs=self.legs, bins=self.bins, bends=self.bends)


def _blur_cells(cell_density: Tensor, *, pitch: float, vertical_sigma: float) -> Tensor:
    """Blur the padded cells, then crop the padding to the 1 row above that the central difference needs."""
    sigmas = (vertical_sigma * pitch / _CELL_HEIGHT, _HORIZONTAL_SIGMA * pitch / _CELL_WIDTH)
    return gaussian_blur(cell_density, sigmas, truncate=_FILTER_TRUNCATION)[:, 1:, 1:-1]
