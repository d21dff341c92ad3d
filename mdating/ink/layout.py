"""Layout analysis without a network or an ink mask: a page's line pitch, text area and polarity.

Text is rich in vertical stroke edges, arranged in evenly spaced lines. Margins, scanner backgrounds and ruling have few
such edges, and those of miniatures form no lines. `line_spacing` measures the periodicity of the edges, and
`text_detection` finds where they are periodic.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor

from mdating.ink.line_spacing import MIN_LINE_PITCH, STRIP_WIDTH, estimate_letter_heights, estimate_line_pitches
from mdating.ink.resampling import resize_image, resize_mask
from mdating.ink.text_detection import COLUMNS_PER_PITCH, ROWS_PER_PITCH, detect_text_areas, verify_text_areas
from mdating.ops.batch_scheduler import BatchedCall, PageTask, batched_property, fetch_as_numpy, run_tasks
from mdating.ops.image_dtypes import convert_to_uint8
from mdating.ops.padded_batch import PaddedBatch, bucket_by_size
from mdating.ops.validation import check_images, check_masks
from mdating.runtime.devices import check_device

_MAX_WORKING_PIXELS = 1_500_000
_MIN_PAGE_LENGTH = 4 * MIN_LINE_PITCH  # Pixels, for both height and width.
_NOISE_GRADIENT = 4.0  # Differences of grey level up to this are noise, not strokes.
_TYPICAL_LETTER_HEIGHT = 0.38  # As a fraction of the line pitch: the median in Latin manuscripts.


@dataclass(frozen=True)
class Layout:
    """The position and size of a page's text.

    Attributes:
        pitch: Distance from one line to the next, in pixels.
        negative: Whether the text is light on a dark background.
        area: Bool map of shape (h, w) that spans the whole page, true on text.
        edge_map: Float tensor of shape (1, 1, rows, strips): the mean strength of the vertical edges. A strip is
            `STRIP_WIDTH` columns of pixels.
        edge_map_scale: Rows of `edge_map` per row of the page.
    """

    pitch: float
    negative: bool
    area: Tensor
    edge_map: Tensor = field(repr=False)
    edge_map_scale: float = field(repr=False)

    @batched_property
    def letter_pitch(self) -> PageTask[float]:
        """The line pitch that is typical for letters of this height, in pixels. It is at least half of `pitch`."""
        text_weights = _resize_to_edge_map(self.area, self.edge_map)
        scaled_pitch = self.pitch * self.edge_map_scale
        call = BatchedCall(estimate_letter_heights, self.edge_map, text_weights, scaled_pitch)
        scaled_letter_height = yield from fetch_as_numpy(call)
        letter_height = float(scaled_letter_height) / self.edge_map_scale
        return max(letter_height / _TYPICAL_LETTER_HEIGHT, self.pitch / 2)


def find_layout(grey: Tensor, regions: Tensor | None = None) -> Layout | None:
    """Find the line pitch, text area and polarity of one page with horizontal lines.

    Args:
        grey: uint8, or floats in [0, 1], of shape (1, 1, H, W). Floats are rounded to 256 grey levels.
        regions: Bool tensor of the same shape. Text outside it is ignored.

    Returns:
        The layout, or None if the page has no text.

    Raises:
        TypeError: If an argument has another type or dtype.
        ValueError: If an argument has another shape or range, or is empty.
    """
    check_images(grey, name="grey")
    check_device(grey, name="grey")
    if len(grey) != 1:
        raise ValueError(f"grey must be one page of shape (1, 1, H, W), got {tuple(grey.shape)}.")
    if regions is not None:
        check_masks(regions, name="regions")
        if regions.shape != grey.shape:
            raise ValueError(f"regions must have the shape of grey, {tuple(grey.shape)}, got {tuple(regions.shape)}.")
    (layout,) = run_tasks([find_layout_task(convert_to_uint8(grey), region_mask=regions)])
    return layout


def find_layout_task(grey: Tensor, *, region_mask: Tensor | None = None) -> PageTask[Layout | None]:
    """Run `find_layout` as a task, so that several pages can share their tensor operations.

    Args:
        grey: uint8 tensor of shape (1, 1, H, W).
        region_mask: Bool tensor of the same shape. Text outside it is ignored.

    Returns:
        A task whose result is the layout, or None if the page has no text.
    """
    scale = min(1.0, math.sqrt(_MAX_WORKING_PIXELS / grey.numel()))
    working_size = (round(grey.shape[-2] * scale), round(grey.shape[-1] * scale))
    if min(working_size) < _MIN_PAGE_LENGTH:
        return None
    strip_maps = yield BatchedCall(_compute_strip_maps, resize_image(grey, working_size, exact=False), region_mask)
    edge_map = strip_maps[:, :1]
    pitch = yield from _fetch_line_pitch(edge_map, max_pitch=math.inf)
    if not pitch:
        return None

    row_count = max(1, round(edge_map.shape[-2] / pitch * ROWS_PER_PITCH))
    column_count = max(1, round(edge_map.shape[-1] * STRIP_WIDTH / pitch * COLUMNS_PER_PITCH))
    cells = F.interpolate(strip_maps, (row_count, column_count), mode="bilinear", antialias=True)
    area, is_negative = yield BatchedCall(detect_text_areas, cells)
    if region_mask is not None:
        area &= resize_mask(region_mask, (row_count, column_count))
    is_text = yield BatchedCall(verify_text_areas, cells[:, :1], area, pitch)

    # A second measurement, on the text alone, makes the pitch independent of what surrounds the text.
    text_edge_map = edge_map * _resize_to_edge_map(area[0, 0], edge_map)
    refined_pitch = yield BatchedCall(estimate_line_pitches, text_edge_map, 1.5 * pitch)

    host_values = yield torch.stack([is_text, is_negative, refined_pitch])
    is_text, is_negative, refined_pitch = host_values.tolist()
    if not is_text:
        return None
    if refined_pitch:
        pitch = refined_pitch
    return Layout(
        pitch=pitch / scale, negative=bool(is_negative), area=area[0, 0], edge_map=edge_map, edge_map_scale=scale
    )


def measure_line_pitch(grey: Tensor, text_area: Tensor, *, max_pitch: float) -> PageTask[float]:
    """Measure the line pitch inside a known text area.

    Args:
        grey: uint8 tensor of shape (1, 1, H, W).
        text_area: Bool map of shape (1, 1, h, w) that spans `grey`.
        max_pitch: The largest pitch to consider, in pixels.

    Returns:
        A task whose result is the pitch in pixels, or 0 if the lines are not periodic.
    """
    if min(grey.shape[-2:]) < _MIN_PAGE_LENGTH:
        return 0
    strip_maps = yield BatchedCall(_compute_strip_maps, grey, text_area)
    return (yield from _fetch_line_pitch(strip_maps[:, :1], max_pitch=max_pitch))


def _fetch_line_pitch(edge_map: Tensor, *, max_pitch: float) -> PageTask[float]:
    """Estimate the line pitch of an edge map in rows, and transfer it to the host. It is 0 without periodic lines."""
    pitch = yield from fetch_as_numpy(BatchedCall(estimate_line_pitches, edge_map, max_pitch))
    return float(pitch)


def _resize_to_edge_map(area: Tensor, edge_map: Tensor) -> Tensor:
    """Convert a bool map (h, w) to weights in [0, 1] with the shape of `edge_map`."""
    return F.interpolate(area[None, None].float(), edge_map.shape[-2:], mode="bilinear")


@bucket_by_size
def _compute_strip_maps(grey_pages: Sequence[Tensor], region_masks: Sequence[Tensor | None]) -> list[Tensor]:
    """Average each page over strips of `STRIP_WIDTH` columns, to (1, 2, h, w): vertical edges, then intensity."""
    batch = PaddedBatch.from_pages(grey_pages)
    intensity = batch.pad_and_stack(grey_pages).float()
    row_pair_sums = intensity[..., 1:, :] + intensity[..., :-1, :]
    gradient = (row_pair_sums[..., 2:] - row_pair_sums[..., :-2]).abs_().mul_(0.5)
    edges = gradient.sub_(_NOISE_GRADIENT).clamp_(min=0)

    strip_map_sizes = []
    for index, (height, width) in enumerate(batch.sizes):
        edge_height = height - 1
        edge_width = width - 2
        strip_map_sizes.append((edge_height, edge_width // STRIP_WIDTH))
        region_mask = region_masks[index]
        if region_mask is not None:
            edges[index : index + 1, :, :edge_height, :edge_width] *= resize_mask(
                region_mask, (edge_height, edge_width)
            )

    strip_batch = PaddedBatch(strip_map_sizes, batch.device)
    strip_means = []
    for values in (edges, intensity[..., 1:, 1:]):
        strips = values[..., : strip_batch.width * STRIP_WIDTH].unflatten(-1, (-1, STRIP_WIDTH))
        strip_means.append(strips.mean(-1))
    return strip_batch.unpad_pages(torch.cat(strip_means, 1))
