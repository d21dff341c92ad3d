"""Edge-hinge: the joint distribution of the directions of two straight edge fragments that start at one pixel.

An *edge pixel* is an ink pixel with background above, below or beside it. Around each edge pixel lies a square *window*
with sides of `2 * length - 1` pixels. A *fragment* is the straight line of `length` pixels from the center of the
window to one of the `8 * (length - 1)` pixels of its perimeter. It is present if all its pixels are edge pixels. For a
length of 3, the fragments end at::

     6  5  4  3  2
     7  .  .  .  1
     8  .  +  .  0
     9  .  .  . 15
    10 11 12 13 14

The histogram counts, for each pair of fragments that are not adjacent, the pixels at which both are present.
"""

from typing import ClassVar, Literal, override

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mdating.features.lookup_tables import cache_on_device
from mdating.features.pixels import FlatMasks
from mdating.features.view import Batch, View
from mdating.ops.tensor_ops import normalize_counts, select_flat
from mdating.ops.validation import check_integer, check_masks
from mdating.runtime.devices import check_device, is_on_gpu

#: The bits for east, north, west and south in a neighbour code, which has one set bit for each neighbour that is ink.
_AXIAL_NEIGHBOUR_BITS = 0b01010101
#: The number of pixels per convolution. float32 represents counts up to this number exactly.
_PIXELS_PER_STRIP = 1 << 22
#: The look-up version has one bit of an int32 for each fragment, and this length has 32 fragments.
_MAX_LOOKUP_LENGTH = 5
_MAX_FRAGMENT_LENGTH = 32


def edge_hinge(masks: Tensor, length: int = 5) -> Tensor:
    """Compute the edge-hinge histogram.

    Args:
        masks: bool ink masks of shape (B, 1, H, W).
        length: The length of a fragment in pixels, including the center, from 2 to 32.

    Returns:
        float32 relative frequencies of shape (B, D), where D is 104, 252 or 464 for a length of 3, 4 or 5. The columns
        are the pairs of non-adjacent fragments, in the row-major order of the upper triangle.

    Raises:
        TypeError: If an argument has another type or dtype.
        ValueError: If an argument has another shape or range.

    Examples:
        >>> edge_hinge(torch.ones(1, 1, 20, 20, dtype=torch.bool), length=3).shape
        torch.Size([1, 104])
    """
    check_masks(masks)
    check_device(masks, name="masks")
    check_integer(length, name="length", minimum=2, maximum=_MAX_FRAGMENT_LENGTH)

    flat_masks = FlatMasks(masks, margin=length - 1)
    # Turn the neighbour codes into 1 on edge pixels and 0 elsewhere, in place.
    edges = flat_masks.compute_neighbour_codes()
    edges.bitwise_not_().bitwise_and_(_AXIAL_NEIGHBOUR_BITS)  # Non-zero if an axial neighbour is background.
    edges.clamp_(max=1).mul_(flat_masks.ink)
    edges = edges.view(flat_masks.page_count, flat_masks.height, flat_masks.width)

    count_pairs = _count_pairs_by_lookup
    if is_on_gpu(masks) or length > _MAX_LOOKUP_LENGTH:
        count_pairs = _count_pairs_by_convolution
    with torch.autocast(masks.device.type, enabled=False):  # A 16-bit float would round the counts.
        pair_counts = torch.stack([count_pairs(page_edges, length) for page_edges in edges])
    pair_indices = _get_nonadjacent_pair_table(masks.device, length)
    nonadjacent_pair_counts = pair_counts.flatten(1).index_select(1, pair_indices)
    return normalize_counts(nonadjacent_pair_counts)


class EdgeHingeView(View):
    """The view that computes `edge_hinge`.

    Attributes:
        length: The length of a fragment, in pixels.
    """

    kind: ClassVar[str] = "edge_hinge"
    length: Literal[3, 4, 5] = 5

    @override
    def __call__(self, batch: Batch) -> Tensor:
        return edge_hinge(batch.masks, self.length)


def _count_pairs_by_convolution(edges: Tensor, length: int) -> Tensor:
    """Count the pixels of `edges` (H, W) at which each pair of the F fragments is present, giving shape (F, F).

    A fragment is present where the convolution with its kernel equals `length`.
    """
    kernels = _get_fragment_kernels(edges.device, length)[:, None]
    strip_height = max(1, _PIXELS_PER_STRIP // edges.shape[1])
    overlap_height = 2 * (length - 1)
    counts_by_strip = []
    for top in range(0, len(edges) - overlap_height, strip_height):
        strip = edges[None, top : top + strip_height + overlap_height].float()
        edge_pixel_counts = F.conv2d(strip, kernels).flatten(1)
        is_present = edge_pixel_counts.gt_(length - 0.5)  # The 0.5 allows for rounding errors.
        counts_by_strip.append((is_present @ is_present.T).long())
    return torch.stack(counts_by_strip).sum(0)


def _count_pairs_by_lookup(edges: Tensor, length: int) -> Tensor:
    """Compute the same counts as `_count_pairs_by_convolution`, several times faster on a CPU.

    Each edge pixel has a bit set of fragments, which starts full. Each row of its window is read as a bit pattern, and
    a table gives the fragments that this pattern still allows. The intersection over all rows is the fragments present.
    """
    width = edges.shape[1]
    pixels = edges.flatten()
    center_offset = (length - 1) * (width + 1)
    is_edge = pixels.view(torch.bool)
    window_origins = is_edge.nonzero()[:, 0].int()
    window_origins = window_origins - center_offset  # From the center of each window to its top left pixel.
    row_patterns = _compute_row_patterns(pixels, window_size=2 * length - 1)

    fragment_sets = torch.full_like(window_origins, -1)
    for row_index, allowed_by_pattern in enumerate(_get_allowed_fragment_table(edges.device, length)):
        patterns = select_flat(row_patterns[row_index * width :], window_origins).int()
        fragment_sets &= select_flat(allowed_by_pattern, patterns)

    # Few distinct sets occur, so expand only those into rows of zeros and ones.
    distinct_sets, pixel_counts = fragment_sets.unique(return_counts=True)
    fragment_indices = torch.arange(_count_fragments(length), device=edges.device)
    is_present = (distinct_sets[:, None] >> fragment_indices & 1).double()
    return ((is_present.T * pixel_counts) @ is_present).long()


def _compute_row_patterns(pixels: Tensor, *, window_size: int) -> Tensor:
    """Pack, at each position of the flat `pixels`, the `window_size` pixels from there on into the bits of an int16."""
    pixels = pixels.short()
    patterns = torch.zeros(len(pixels), dtype=torch.int16, device=pixels.device)
    for column in range(window_size):
        patterns[: len(patterns) - column].add_(pixels[column:], alpha=1 << column)
    return patterns


def _count_fragments(length: int) -> int:
    """Count the pixels on the perimeter of the window."""
    return 8 * (length - 1)


def _draw_fragments(length: int) -> np.ndarray:
    """Draw each fragment into a window of zeros, counter-clockwise from east, giving shape (F, size, size)."""
    radius = length - 1
    coordinates = range(-radius, radius + 1)
    end_points = [(x, y) for x in coordinates for y in coordinates if max(abs(x), abs(y)) == radius]
    end_points.sort(key=lambda point: np.arctan2(-point[1], point[0]) % (2 * np.pi))
    windows = np.zeros((len(end_points), len(coordinates), len(coordinates)))
    for fragment_index, end_point in enumerate(end_points):
        offsets_from_center = np.outer(end_point, np.arange(length)) / radius
        x, y = np.rint(offsets_from_center).astype(int) + radius
        windows[fragment_index, y, x] = 1
    return windows


_get_fragment_kernels = cache_on_device(_draw_fragments)


@cache_on_device
def _get_allowed_fragment_table(length: int) -> np.ndarray:
    """Map (window row, bit pattern of that row) to the bit set of the fragments that lack no pixel in that row."""
    fragments = _draw_fragments(length).astype(int)
    fragment_count, _, window_size = fragments.shape
    required_patterns = (fragments @ 2 ** np.arange(window_size)).T  # (window row, fragment)
    patterns = np.arange(2**window_size)
    missing_pixels = required_patterns[:, None] & ~patterns[:, None]  # (window row, pattern, fragment)
    return (missing_pixels == 0) @ 2 ** np.arange(fragment_count)


@cache_on_device
def _get_nonadjacent_pair_table(length: int) -> np.ndarray:
    """Return the flat indices, in an (F, F) matrix, of the pairs of fragments that the histogram keeps."""
    fragment_count = _count_fragments(length)
    first, second = np.triu_indices(fragment_count, 2)
    is_nonadjacent = second - first < fragment_count - 1  # The first and last fragments are adjacent too.
    return (first * fragment_count + second)[is_nonadjacent]
