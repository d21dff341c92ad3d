"""Junclets: the extent of the ink in each direction around the junctions of the handwriting.

A *junction* is a fork or a corner of the skeleton. Its descriptor is the length of each of `RAY_COUNT` rays that run
from the junction to the first background pixel. This is the Junclets feature as Koopmans et al. use it, except that
rays end at `MAX_RAY_LENGTH`.

A *fork* is a skeleton pixel with at least three branches. A *corner* is a local maximum of the turn angle along the
skeleton's contours. Corner detection uses these terms of `contours`, `leg_codes` and `pixels`:

- A *position* is the flat index of a pixel in the padded batch of masks.
- A *step* is a move along a contour to a neighbouring pixel. Per-step tensors have shape (S,), and are not in contour
  order. Below, `s + k` denotes the step that follows `k` steps after `s` on its closed contour.
- `contours.then(values, k)` shifts a per-step tensor along the contours: `result[s] = values[s + k]`, for `k >= 1`.
- A *leg* is a sequence of consecutive steps, and its *chord* is the distance between its end points. Its *leg code* is
  an integer that encodes its displacement, and indexes look-up tables.
- A *neighbour code* is a byte with one bit for each of a pixel's eight neighbours, which is set if that one is ink.
"""

import math
from typing import ClassVar, NamedTuple, override

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import PositiveInt
from torch import Tensor

from mdating.features.contours import Contours
from mdating.features.leg_codes import CODES_PER_DISPLACEMENT, compute_displacements
from mdating.features.lookup_tables import cache_on_device
from mdating.features.pixels import DIRECTION_COUNT, NEIGHBOUR_CODE_COUNT, FlatMasks
from mdating.features.thinning import thin
from mdating.features.view import Batch, OutputType, View
from mdating.ops.tensor_ops import count_occurrences, select_flat
from mdating.runtime.devices import is_on_gpu

RAY_COUNT = 120
MAX_RAY_LENGTH = 80

# A corner is a point where the turn between two legs is the sharpest within the window on either side. Both lengths
# are in steps.
_CORNER_LEG_LENGTH = 7
_CORNER_WINDOW_LENGTH = 10
_MIN_TURN_DEGREES = 30
# A sharper turn, or a leg with a shorter chord, means that the contour reverses at the end of a stroke.
_MAX_TURN_DEGREES = 150
_MIN_LEG_CHORD = _CORNER_LEG_LENGTH - 2

_MIN_FORK_BRANCH_COUNT = 3

#: On the CPU, rays advance by this many pixels before those that have ended are dropped.
_RAY_SEGMENT_LENGTH = 8
#: The number of junctions whose rays are cast at once, by device type.
_JUNCTIONS_PER_CHUNK = {"cpu": 1 << 11, "cuda": 1 << 14}


class JunctionDescriptors(NamedTuple):
    """The N junctions of a batch of masks.

    Attributes:
        points: int32 tensor of shape (N, 3), with the columns (page index, x, y), in raster order.
        descriptors: float32 ray lengths of shape (N, 120), counter-clockwise from east. Each row sums to 1.
    """

    points: Tensor
    descriptors: Tensor


def junclets(masks: Tensor) -> JunctionDescriptors:
    """Find all junctions of a batch of masks, and compute their descriptors.

    Args:
        masks: bool ink masks of shape (B, 1, H, W).

    Returns:
        The junctions of all pages and their descriptors.

    Raises:
        TypeError: If `masks` is not a bool tensor.
        ValueError: If `masks` has another shape, or is empty.

    Examples:
        >>> cross = torch.zeros(1, 1, 41, 41, dtype=torch.bool)
        >>> cross[..., 19:22, :] = True
        >>> cross[..., 19:22] = True
        >>> points, descriptors = junclets(cross)
        >>> [0, 20, 20] in points.tolist(), descriptors.shape[1]
        (True, 120)
    """
    points = find_junctions(masks)
    ray_lengths = compute_ray_lengths(masks, points).float()
    descriptors = ray_lengths.div_(ray_lengths.sum(1, keepdim=True))
    return JunctionDescriptors(points, descriptors)


def find_junctions(masks: Tensor) -> Tensor:
    """Find the forks and corners of the skeletons of a batch of masks.

    Args:
        masks: bool ink masks of shape (B, 1, H, W).

    Returns:
        int32 tensor of shape (N, 3), with the columns (page index, x, y), in raster order.
    """
    skeleton = Contours(thin(masks))

    is_corner = _detect_corners(skeleton)
    # `is_corner[s]` describes the start pixel of step `s + leg length + window length`, so shift the positions equally.
    candidate_positions = skeleton.then(skeleton.position, _CORNER_LEG_LENGTH)
    candidate_positions = skeleton.then(candidate_positions, _CORNER_WINDOW_LENGTH)

    # Forks are tested by pixel and not by step, because no contour passes through the center of a "+".
    border_pixels = skeleton.border_pixels
    is_fork = _detect_forks(border_pixels.codes)
    border_indices = torch.arange(len(is_fork), dtype=torch.int32, device=masks.device)
    border_positions = border_pixels.to_positions(border_indices)
    del border_indices

    # One boolean selection for both kinds synchronizes with a GPU only once.
    candidate_positions = torch.cat([candidate_positions, border_positions])
    is_junction = torch.cat([is_corner, is_fork])
    # Several steps start at one pixel, and a pixel can be both a corner and a fork.
    junction_positions = candidate_positions[is_junction].unique()
    return skeleton.flat_masks.to_coordinates(junction_positions)


def compute_ray_lengths(masks: Tensor, points: Tensor) -> Tensor:
    """Compute the distance from each point to the first background pixel, in each of 120 directions.

    Args:
        masks: bool ink masks of shape (B, 1, H, W).
        points: int32 or int64 tensor of shape (N, 3), with the columns (page index, x, y).

    Returns:
        uint8 distances in pixels, from 1 to `MAX_RAY_LENGTH`, with shape (N, 120), counter-clockwise from east.
    """
    # With this margin, a ray that leaves its page within a segment cannot reach another page or row in that segment.
    flat_masks = FlatMasks(masks, margin=_RAY_SEGMENT_LENGTH)
    positions = flat_masks.to_positions(points)
    dx, dy = _get_ray_table(masks.device)
    ray_offsets = dy * flat_masks.width + dx

    cast_rays = _cast_full_rays if is_on_gpu(masks) else _cast_rays_by_segment
    chunk_size = _JUNCTIONS_PER_CHUNK[masks.device.type]
    ray_lengths = torch.ones(len(positions), RAY_COUNT, dtype=torch.uint8, device=masks.device)
    for origins, chunk_lengths in zip(positions.split(chunk_size), ray_lengths.split(chunk_size), strict=True):
        cast_rays(flat_masks.ink, origins, ray_offsets, ray_lengths=chunk_lengths)
    return ray_lengths


class JuncletsView(View):
    """The view that returns, for each page, a bag of ray lengths, of shape (count, 120) and dtype uint8.

    Attributes:
        count: The maximum number of junctions of a page. If a page has more, they are subsampled evenly in raster
            order. If it has fewer, its bag is padded with rows of zeros.
    """

    kind: ClassVar[str] = "junclets"
    output_type: ClassVar[OutputType] = "bag"
    count: PositiveInt = 1500

    @override
    def __call__(self, batch: Batch) -> Tensor:
        points = find_junctions(batch.masks)
        junction_counts = count_occurrences(points[:, 0], len(batch.pages)).tolist()
        points_by_page = [_subsample_evenly(page_points, self.count) for page_points in points.split(junction_counts)]
        ray_lengths = compute_ray_lengths(batch.masks, torch.cat(points_by_page))
        bags = ray_lengths.split([len(page_points) for page_points in points_by_page])
        padded_bags = [F.pad(bag, (0, 0, 0, self.count - len(bag))) for bag in bags]
        return torch.stack(padded_bags)


def _detect_forks(neighbour_codes: Tensor) -> Tensor:
    """Return a bool tensor that marks the forks among the pixels with the int32 `neighbour_codes`."""
    branch_counts = select_flat(_get_branch_count_table(neighbour_codes.device), neighbour_codes)
    return branch_counts >= _MIN_FORK_BRANCH_COUNT


def _detect_corners(skeleton: Contours) -> Tensor:
    """Detect corners by non-maximum suppression of the turn angles along the contours.

    `Contours.then` shifts only forward, so the window starts at step `s` and is not centered on it. With the leg length
    L and the window length W::

        max_turn_before[s] = max(turns[s], ..., turns[s + W - 1])
        center_turn[s]     = turns[s + W]
        max_turn_after[s]  = max(turns[s + W + 1], ..., turns[s + 2 * W])

    Returns:
        bool tensor of shape (S,). `turns[s]` is the turn at the start pixel of step `s + L`, so element `s` is true if
        the start pixel of step `s + L + W` is a corner.
    """
    turns = _compute_turn_degrees(skeleton)
    max_turn_before = _compute_window_maximum(skeleton, turns, _CORNER_WINDOW_LENGTH)
    center_turn = skeleton.then(turns, _CORNER_WINDOW_LENGTH)
    # The window after the center is the window before it, shifted by its own length and then past the center.
    max_turn_after = skeleton.then(max_turn_before, _CORNER_WINDOW_LENGTH)
    max_turn_after = skeleton.then(max_turn_after, 1)

    # The first comparison is strict, so that of equal turns in one window, only the first is a corner.
    is_local_maximum = (center_turn > max_turn_before) & (center_turn >= max_turn_after)
    is_sharp = center_turn >= _MIN_TURN_DEGREES
    return is_local_maximum & is_sharp


def _compute_turn_degrees(skeleton: Contours) -> Tensor:
    """Compute the unsigned angle between the leg that starts at each step and the leg that follows it.

    Returns:
        float32 whole degrees of shape (S,). The value is 0 where the contour reverses at the end of a stroke.
    """
    leg_codes = skeleton.get_leg_codes(_CORNER_LEG_LENGTH)
    leg_angles = select_flat(_get_leg_degrees_table(skeleton.device), leg_codes)
    turns = skeleton.then(leg_angles, _CORNER_LEG_LENGTH)  # The angle of the next leg, which is modified in place.
    turns.sub_(leg_angles).abs_()
    turns = torch.minimum(turns, 360 - turns)  # Wrap to [0, 180].
    turns.round_()
    return torch.where(turns <= _MAX_TURN_DEGREES, turns, 0)  # The comparison is false for NaN too.


def _compute_window_maximum(contours: Contours, values: Tensor, window_length: int) -> Tensor:
    """Compute `max(values[s], ..., values[s + window_length - 1])` for each step `s`, by doubling the window."""
    maxima = values
    covered_length = 1
    while covered_length < window_length:
        shift = min(covered_length, window_length - covered_length)
        maxima = torch.maximum(maxima, contours.then(maxima, shift))
        covered_length += shift
    return maxima


def _cast_full_rays(ink: Tensor, origins: Tensor, ray_offsets: Tensor, *, ray_lengths: Tensor) -> None:
    """Add the ink pixels along each ray to `ray_lengths`, by reading every pixel of every ray.

    This is the GPU version. It does more work than `_cast_rays_by_segment`, but does not synchronize with the host.

    Args:
        ink: uint8 flat masks, 1 on ink, indexed by position.
        origins: int32 positions of N junctions, with shape (N,).
        ray_offsets: int32 offsets from an origin to the pixels of its rays, with shape (MAX_RAY_LENGTH - 1, RAY_COUNT).
        ray_lengths: uint8 tensor of shape (N, RAY_COUNT), which is updated in place.
    """
    positions = origins[:, None, None] + ray_offsets
    # A position can be out of range only after its ray has crossed the margin, and so has ended.
    positions.clamp_(0, len(ink) - 1)
    is_ink = select_flat(ink, positions.flatten())
    del positions
    is_ink = is_ink.view(-1, *ray_offsets.shape)
    # The cumulative product is 1 up to the first background pixel.
    is_in_ray = is_ink.cumprod_(1)
    ray_lengths += is_in_ray.sum(1, dtype=torch.uint8)


def _cast_rays_by_segment(ink: Tensor, origins: Tensor, ray_offsets: Tensor, *, ray_lengths: Tensor) -> None:
    """Add the ink pixels along each ray to `ray_lengths`, dropping the finished rays after each segment.

    This is the CPU version. The parameters are those of `_cast_full_rays`.
    """
    # One element for each ray that is still on ink.
    output_indices = torch.arange(ray_lengths.numel(), device=ink.device)
    ray_directions = output_indices.int() % RAY_COUNT
    ray_origins = origins.repeat_interleave(RAY_COUNT)

    for segment_offsets in ray_offsets.split(_RAY_SEGMENT_LENGTH):
        is_on_ink = ray_lengths.new_ones(len(output_indices))
        segment_lengths = ray_lengths.new_zeros(len(output_indices))
        for offset_by_direction in segment_offsets:
            positions = select_flat(offset_by_direction, ray_directions).add_(ray_origins)
            is_on_ink.mul_(select_flat(ink, positions))  # It stays 0 after the first background pixel.
            segment_lengths += is_on_ink
        ray_lengths.view(-1).index_add_(0, output_indices, segment_lengths)

        unfinished_indices = is_on_ink.nonzero()[:, 0]
        output_indices = select_flat(output_indices, unfinished_indices)
        ray_directions = select_flat(ray_directions, unfinished_indices)
        ray_origins = select_flat(ray_origins, unfinished_indices)


def _subsample_evenly(rows: Tensor, max_count: int) -> Tensor:
    """Select at most `max_count` rows, at evenly spaced indices."""
    if len(rows) <= max_count:
        return rows
    row_indices = torch.arange(max_count, device=rows.device) * len(rows) // max_count
    return rows[row_indices]


@cache_on_device
def _get_ray_table() -> np.ndarray:
    """Return the int32 dx and dy of the pixels along each ray, with shape (2, MAX_RAY_LENGTH - 1, RAY_COUNT)."""
    angles = np.arange(RAY_COUNT) * 2 * math.pi / RAY_COUNT
    unit_vectors = np.stack([np.cos(angles), -np.sin(angles)])
    distances = np.arange(1, MAX_RAY_LENGTH)
    offsets = unit_vectors[:, None] * distances[:, None]
    # Rounding to 9 decimals first keeps floating-point error from deciding the ties at half a pixel.
    return np.rint(offsets.round(9)).astype(int)


@cache_on_device
def _get_leg_degrees_table() -> np.ndarray:
    """Map a leg code to the leg's angle in degrees, or to NaN if its chord is below `_MIN_LEG_CHORD`."""
    angles, chords = compute_displacements(_CORNER_LEG_LENGTH)
    degrees = np.where(chords >= _MIN_LEG_CHORD, np.rad2deg(angles), np.nan)
    # Each displacement has this many consecutive leg codes, which differ only in their number of diagonal steps.
    return degrees.repeat(CODES_PER_DISPLACEMENT)


@cache_on_device
def _get_branch_count_table() -> list[int]:
    """Map a neighbour code to the number of separate runs of ink among the eight neighbours."""
    branch_counts = []
    for code in range(NEIGHBOUR_CODE_COUNT):
        # Bit `d` of `rotated_code` is bit `d - 1` of `code`, cyclically. A run starts at a set bit after a clear one.
        rotated_code = code << 1 | code >> (DIRECTION_COUNT - 1)
        run_starts = code & ~rotated_code
        branch_counts.append(run_starts.bit_count())
    return branch_counts
