"""Contour tracing for a whole batch of masks, without a loop over contours or pixels.

The usual algorithm follows one contour at a time. But each of its decisions depends only on the 3x3 neighbourhood of
the current pixel and on the direction of arrival, so look-up tables can make all of them in parallel.

A *step* is a move along a contour, from an ink pixel to one of its eight neighbours, with the background on its right.
Up to four steps start at one pixel: a stroke that is one pixel wide, for example, is passed once on each side. The S
steps of a batch are numbered in raster order of their start pixels, and **not** in their order along the contours.
Every per-step tensor has shape (S,) and uses this numbering. The order along the contours is stored separately, as a
linked list: each step has the index of its *successor*. That is a permutation, whose cycles are the contours.

For example, a 2x2 square has one contour of four steps::

    a b        step   start   direction   successor
    c d         0       a     6 (south)       2
                1       b     4 (west)        0
                2       c     0 (east)        3
                3       d     2 (north)       1

To read a per-step tensor at a distance along the contours is then one gather (`Contours.then`). A feature combines
such values into a bin index for each step, and counts the bins (`Contours.count`).

These terms are from `mdating.features.pixels` and `mdating.features.leg_codes`:

- A *position* is the flat index of a pixel in the padded batch of masks.
- A *border index* is the index of a pixel among only those near the border between ink and background.
- A *neighbour code* is a byte whose bit `d` is set if the neighbour in direction `d` is ink.
- A *leg* is a sequence of consecutive steps. Its *leg code* encodes its displacement and arc length, and is the sum of
  the codes of its parts.
"""

from collections.abc import Collection

import torch
from torch import Tensor

from mdating.features.leg_codes import (
    MAX_LEG_LENGTH,
    get_angle_index_table,
    get_distinct_angles,
    get_single_step_code_table,
)
from mdating.features.lookup_tables import cache_on_device
from mdating.features.pixels import DIRECTION_COUNT, MAX_INDEX, NEIGHBOUR_CODE_COUNT, BorderPixels, FlatMasks
from mdating.ops.tensor_ops import count_occurrences, select_flat
from mdating.ops.validation import (
    INDEX_DTYPES,
    check_dtype,
    check_instance,
    check_integer,
    check_masks,
    check_value_range,
)
from mdating.runtime.devices import check_device

_MAX_STEPS_PER_PIXEL = 4


class Contours:
    """All outer and inner contours of a batch of masks, as S steps from pixel to pixel.

    The steps are those of OpenCV's `findContours(RETR_LIST, CHAIN_APPROX_NONE)`. An isolated pixel has none.

    Args:
        masks: bool ink masks of shape (B, 1, H, W).

    Attributes:
        direction: int32 tensor of shape (S,). The direction of each step, from 0 to 7, counter-clockwise from east.
        position: int32 tensor of shape (S,). The start pixel of each step, as a position in `flat_masks`.
        flat_masks: The masks in flat layout.
        border_pixels: The pixels of `flat_masks` that can lie on a contour.
        device: The device of `masks`.

    Raises:
        TypeError: If `masks` is not a bool tensor.
        ValueError: If `masks` has another shape, or is empty.

    Examples:
        >>> contours = Contours(torch.ones(1, 1, 2, 2, dtype=torch.bool))
        >>> contours.direction.tolist()
        [6, 4, 0, 2]
        >>> contours.get_successors(1).tolist()
        [2, 0, 3, 1]
    """

    def __init__(self, masks: Tensor) -> None:
        check_masks(masks)
        check_device(masks, name="masks")
        self.device = masks.device
        self.flat_masks = FlatMasks(masks)
        self.border_pixels = BorderPixels(self.flat_masks.compute_neighbour_codes())
        codes = self.border_pixels.codes

        # Number the steps. Those of border pixel p are range(step_ends[p - 1], step_ends[p]).
        step_ends = select_flat(_get_step_count_table(self.device), codes).cumsum_(0)
        # The start pixel of step s has as its border index the number of pixels with step_ends <= s.
        start_pixels = step_ends.bincount()[:-1].int()
        start_pixels.cumsum_(0)
        self.position = self.border_pixels.to_positions(start_pixels)

        # The tables identify a step by its "exit key", 4 * code + rank. The rank is step_ends[p] - s: 1 for the last
        # step of pixel p, 2 for the step before it, and so on. With pixel_keys = 4 * code + step_ends,
        #     exit key = pixel_keys[p] - s        and        s = pixel_keys[p] - exit key,
        # so one gather replaces the two for `codes` and `step_ends`.
        pixel_keys = step_ends.add_(codes, alpha=_MAX_STEPS_PER_PIXEL)
        self.direction = self._find_directions(pixel_keys, start_pixels)

        # Caches by length in steps. Longer lengths are composed from these on demand.
        self._successors = {1: self._find_successors(pixel_keys)}
        self._leg_codes = {1: select_flat(get_single_step_code_table(self.device), self.direction)}
        self._angle_pairs: dict[tuple[int, int], Tensor] = {}

    def then(self, values: Tensor, length: int) -> Tensor:
        """Look up, for each step, the value of the step that is `length` steps further along its contour.

        Contours are closed, so the look-up wraps around.

        Args:
            values: One value for each step, with shape (S,).
            length: The distance along the contour in steps, at least 1.

        Returns:
            A new tensor with the shape and dtype of `values`, equal to `values[self.get_successors(length)]`.

        Raises:
            TypeError: If an argument has another type.
            ValueError: If an argument has another shape or range.
        """
        check_instance(values, Tensor, name="values")
        if values.shape[:1] != self.position.shape:
            raise ValueError(f"values must have shape {tuple(self.position.shape)}, got {tuple(values.shape)}.")
        return select_flat(values, self.get_successors(length))

    def count(self, bins: Tensor, size: int) -> Tensor:
        """Count the steps of each page by bin.

        Args:
            bins: The int32 or int64 bin index of each step, in [0, size), with shape (S,).
            size: The number of bins.

        Returns:
            int64 counts of shape (B, size).

        Raises:
            TypeError: If an argument has another type or dtype.
            ValueError: If an argument has another shape or range.
        """
        check_integer(size, name="size")
        self.check_step_indices(bins, size, name="bins")
        return self.count_unchecked(bins, size)

    def count_unchecked(self, bins: Tensor, size: int) -> Tensor:
        """Compute `count` without checking the range of `bins`, which would synchronize with a GPU.

        Args:
            bins: See `count`.
            size: See `count`.

        Returns:
            int64 counts of shape (B, size).

        Raises:
            ValueError: If the batch has more bins than an int32 can index.
        """
        page_count = self.flat_masks.page_count
        check_integer(size, name="size", maximum=MAX_INDEX // page_count)
        if page_count > 1:
            bins = bins.add(self.flat_masks.to_page_indices(self.position), alpha=size)
        return count_occurrences(bins, page_count * size).view(page_count, size)

    def check_step_indices(self, indices: Tensor, index_count: int, *, name: str) -> None:
        """Check that an argument has one index for each step. This synchronizes with a GPU.

        Args:
            indices: The argument.
            index_count: The indices must be in [0, index_count).
            name: The name of the parameter.

        Raises:
            TypeError: If `indices` is not an int32 or int64 tensor.
            ValueError: If it has another shape or range.
        """
        check_dtype(indices, INDEX_DTYPES, name=name)
        if indices.shape != self.position.shape:
            raise ValueError(f"{name} must have shape {tuple(self.position.shape)}, got {tuple(indices.shape)}.")
        check_value_range(indices, name=name, maximum=index_count - 1)

    def get_successors(self, length: int) -> Tensor:
        """Return, for each step, the index of the step that is `length` steps further along its contour.

        Args:
            length: The distance along the contour in steps, at least 1.

        Returns:
            int32 tensor of shape (S,). It is cached, and must not be modified.
        """
        check_integer(length, name="length")
        if length not in self._successors:
            head_length = _choose_head_length(length, self._successors)
            tail_successors = self.get_successors(length - head_length)
            self._successors[length] = self.then(tail_successors, head_length)
        return self._successors[length]

    def get_leg_codes(self, length: int) -> Tensor:
        """Return the code of the leg that starts with each step.

        Args:
            length: Steps in the leg, from 1 to `leg_codes.MAX_LEG_LENGTH`.

        Returns:
            int32 tensor of shape (S,). It is cached, and must not be modified.
        """
        check_integer(length, name="length", maximum=MAX_LEG_LENGTH)
        if length not in self._leg_codes:
            head_length = _choose_head_length(length, self._leg_codes)
            tail_codes = self.then(self.get_leg_codes(length - head_length), head_length)
            self._leg_codes[length] = tail_codes.add_(self.get_leg_codes(head_length))
        return self._leg_codes[length]

    def get_angle_pairs(self, length: int, *, distance: int) -> Tensor:
        """Return the angles of two legs for each step: the leg that starts there, and a later one.

        Args:
            length: Steps in each leg.
            distance: Steps from the start of the first leg to the start of the second.

        Returns:
            int32 tensor of shape (S,) with `first * len(angles) + second`, where `first` and `second` are indices into
            `angles = leg_codes.get_distinct_angles(length)`. It is cached, and must not be modified.
        """
        check_integer(length, name="length", maximum=MAX_LEG_LENGTH)
        check_integer(distance, name="distance")
        cache_key = (length, distance)
        if cache_key not in self._angle_pairs:
            angle_count = len(get_distinct_angles(length))
            angle_index_table = get_angle_index_table(self.device, length)
            first_angles = select_flat(angle_index_table, self.get_leg_codes(length))
            second_angles = self.then(first_angles, distance)
            self._angle_pairs[cache_key] = second_angles.add_(first_angles, alpha=angle_count)
        return self._angle_pairs[cache_key]

    def _find_directions(self, pixel_keys: Tensor, start_pixels: Tensor) -> Tensor:
        """Look up the direction of each step by its exit key."""
        step_indices = torch.arange(len(start_pixels), dtype=torch.int32, device=self.device)
        exit_keys = select_flat(pixel_keys, start_pixels).sub_(step_indices)
        return select_flat(_get_exit_direction_table(self.device), exit_keys)

    def _find_successors(self, pixel_keys: Tensor) -> Tensor:
        """Find the step that continues each step, among the steps that start at its end pixel."""
        neighbour_offsets = self.flat_masks.compute_neighbour_offsets()
        end_positions = select_flat(neighbour_offsets, self.direction).add_(self.position)
        end_pixels = self.border_pixels.to_border_indices(end_positions)
        del end_positions
        end_codes = select_flat(self.border_pixels.codes, end_pixels)
        arrival_keys = self.direction.add(end_codes, alpha=DIRECTION_COUNT)
        del end_codes
        exit_keys = select_flat(_get_next_exit_table(self.device), arrival_keys)
        return select_flat(pixel_keys, end_pixels).sub_(exit_keys)


def _choose_head_length(length: int, cached_lengths: Collection[int]) -> int:
    """Choose where to split `length` in two: so that both parts are cached if possible, and otherwise in half."""
    for head_length in cached_lengths:
        if length - head_length in cached_lengths:
            return head_length
    return length // 2


def _list_exit_directions(neighbour_code: int) -> list[int]:
    """List, in ascending order, the directions of the steps that start at a pixel with `neighbour_code`.

    A step goes to an ink neighbour and has background on its right. For a diagonal step, the next neighbour clockwise
    must be background. For a horizontal or vertical step, the next two must be: otherwise the contour takes a diagonal.
    """
    is_ink = [bool(neighbour_code >> direction & 1) for direction in range(DIRECTION_COUNT)]
    exit_directions = []
    for direction in range(DIRECTION_COUNT):
        if not is_ink[direction] or is_ink[direction - 1]:
            continue
        is_diagonal = direction % 2 == 1
        if is_diagonal or not is_ink[direction - 2]:
            exit_directions.append(direction)
    return exit_directions


@cache_on_device
def _get_step_count_table() -> list[int]:
    """Map a neighbour code to the number of steps that start at the pixel."""
    return [len(_list_exit_directions(code)) for code in range(NEIGHBOUR_CODE_COUNT)]


@cache_on_device
def _get_exit_direction_table() -> list[int]:
    """Map an exit key, `4 * code + rank` with a rank from 1 to 4, to the direction of that step."""
    table = [0] * (_MAX_STEPS_PER_PIXEL * NEIGHBOUR_CODE_COUNT + 1)
    for code in range(NEIGHBOUR_CODE_COUNT):
        for rank, direction in enumerate(reversed(_list_exit_directions(code)), start=1):
            table[_MAX_STEPS_PER_PIXEL * code + rank] = direction
    return table


@cache_on_device
def _get_next_exit_table() -> list[int]:
    """Map an arrival key, `8 * code + direction of the arriving step`, to the exit key of the step that follows.

    The contour continues by the first exit counter-clockwise from the pixel that it came from. It returns to that pixel
    only if there is no other exit, as at the end of a thin stroke.
    """
    table = [0] * (DIRECTION_COUNT * NEIGHBOUR_CODE_COUNT)
    for code in range(NEIGHBOUR_CODE_COUNT):
        exit_directions = _list_exit_directions(code)
        if not exit_directions:  # No step arrives at such a pixel.
            continue
        for arrival_direction in range(DIRECTION_COUNT):
            backward_direction = arrival_direction + DIRECTION_COUNT // 2
            rotations = [(direction - backward_direction - 1) % DIRECTION_COUNT for direction in exit_directions]
            rank = len(exit_directions) - rotations.index(min(rotations))
            table[DIRECTION_COUNT * code + arrival_direction] = _MAX_STEPS_PER_PIXEL * code + rank
    return table
