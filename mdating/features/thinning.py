"""Thinning of ink masks to skeletons that are one pixel wide.

The method is that of Guo and Hall, "Parallel thinning with two-subiteration algorithms" (1989): two alternating
*passes* delete border pixels until nothing changes. Two optimizations halve the time of a pixel-by-pixel
implementation, and save a fifth of the extraction time with Junclets.

**Bit packing.** A pixel is one bit, so a bitwise operation on a 64-bit word applies the deletion rule to 64 pixels.

**Active blocks.** The image is divided into *blocks* of 48x48 pixels. A block is processed as a *window* of 64x64
pixels, which adds a halo of 8 pixels on each side, so that each row of a window is one word::

    +------------------+
    |       halo       |    A pass looks 1 pixel around, so wrong values at the edge of the window
    |   +----------+   |    spread inward by 1 pixel a pass. After a *round* of 8 passes they have
    |   |  block   |   |    filled the halo, and the block is still exact. The block is then
    |   +----------+   |    written back, and the next round reads a new halo.
    +------------------+

Only the blocks in or near which a pixel was just deleted are processed again.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from mdating.features.lookup_tables import cache_on_device
from mdating.features.pixels import pad_masks
from mdating.ops.tensor_ops import select_flat
from mdating.ops.validation import check_masks
from mdating.runtime.devices import check_device

_BITS_PER_BYTE = 8
_WINDOW_SIZE = 64
_PASSES_PER_ROUND = 8
_HALO_SIZE = _PASSES_PER_ROUND
_BLOCK_SIZE = _WINDOW_SIZE - 2 * _HALO_SIZE

# Deletions are tracked in cells of 8x8 pixels. A cell is as wide as one byte, and as wide as the halo.
_CELL_SIZE = _BITS_PER_BYTE
_CELLS_PER_WINDOW = _WINDOW_SIZE // _CELL_SIZE
_CELLS_PER_BLOCK = _BLOCK_SIZE // _CELL_SIZE

#: The most rounds between two updates of the active blocks, by device type. Each update synchronizes with a GPU.
_MAX_ROUNDS_PER_UPDATE = {"cpu": 1, "cuda": 8}

#: Multiplying a word whose 8 bytes are each 0 or 1 by this constant moves byte `i` to bit `56 + i`.
_BIT_PACKING_MULTIPLIER = 0x0102040810204080


def thin(masks: Tensor) -> Tensor:
    """Thin ink masks to skeletons. The result equals that of scikit-image's `thin`.

    Args:
        masks: bool ink masks of shape (B, 1, H, W).

    Returns:
        bool skeletons of shape (B, 1, H, W).

    Raises:
        TypeError: If `masks` is not a bool tensor.
        ValueError: If `masks` has another shape, or is empty.

    Examples:
        >>> int(thin(torch.ones(1, 1, 3, 9, dtype=torch.bool)).sum())
        7
    """
    check_masks(masks)
    check_device(masks, name="masks")
    height, width = masks.shape[-2:]
    padded_height = height + -height % _BLOCK_SIZE + 2 * _HALO_SIZE
    padded_width = width + -width % _BLOCK_SIZE + 2 * _HALO_SIZE
    padded_masks = pad_masks(masks, margin=_HALO_SIZE, size=(padded_height, padded_width))
    packed_masks = _pack_bits(padded_masks[:, 0])
    del padded_masks
    _thin_packed_masks(packed_masks)
    skeletons = _unpack_bits(packed_masks)
    return skeletons[:, None, _HALO_SIZE : _HALO_SIZE + height, _HALO_SIZE : _HALO_SIZE + width]


def _thin_packed_masks(packed_masks: Tensor) -> None:
    """Thin padded, bit-packed masks of shape (B, rows, bytes) in place."""
    # Overlapping views of `packed_masks`, with shape (B, block rows, block columns, 64 rows, 8 bytes).
    windows = packed_masks.unfold(1, _WINDOW_SIZE, _BLOCK_SIZE).unfold(2, _CELLS_PER_WINDOW, _CELLS_PER_BLOCK)
    blocks = _crop_halo(windows)
    max_round_count = _MAX_ROUNDS_PER_UPDATE[packed_masks.device.type]
    round_count = min(2, max_round_count)

    # At first, every block that holds ink is active.
    max_byte_by_block = blocks.amax(3).amax(3)
    active_indices = max_byte_by_block.nonzero(as_tuple=True)
    while len(active_indices[0]) > 0:
        for _ in range(round_count):
            active_windows = windows[active_indices].contiguous()
            # The passes modify `active_windows` in place, through this view with one word for each pixel row.
            rows = active_windows.view(torch.int64).flatten()
            deletions = [_run_pass(rows, is_second_pass=index % 2 == 1) for index in range(_PASSES_PER_ROUND)]
            blocks[active_indices] = _crop_halo(active_windows)
        round_count = min(2 * round_count, max_round_count)
        # Where neither kind of pass deleted a pixel, the image is stable until a change arrives from elsewhere.
        active_indices = _find_active_blocks(
            deletions[-2] | deletions[-1], active_indices, grid_shape=blocks.shape[:3], round_count=round_count
        )


def _crop_halo(windows: Tensor) -> Tensor:
    """Return the blocks (..., 48, 6) of bit-packed windows (..., 64, 8), as a view."""
    return windows[..., _HALO_SIZE:-_HALO_SIZE, 1:-1]


def _find_active_blocks(
    recent_deletions: Tensor, active_indices: tuple[Tensor, ...], *, grid_shape: torch.Size, round_count: int
) -> tuple[Tensor, ...]:
    """Find the blocks that can change in the next `round_count` rounds.

    Args:
        recent_deletions: The pixels that the last two passes deleted, in the layout that `_run_pass` returns.
        active_indices: The (page, block row, block column) indices of the blocks that those passes processed.
        grid_shape: The numbers of pages, block rows and block columns.
        round_count: The number of rounds until the next update.

    Returns:
        The new `active_indices`.
    """
    deleted_bytes = F.pad(recent_deletions, (1, 1)).view(torch.uint8)
    # The axes are (window, cell row, pixel row in the cell, cell column). The first and last cells are the halo.
    deleted_bytes = deleted_bytes.view(-1, _CELLS_PER_WINDOW, _CELL_SIZE, _CELLS_PER_WINDOW)
    changed_cells = deleted_bytes[:, 1:-1].float().amax(2)
    changed_cells = changed_cells[..., 1:-1]

    cells_by_block = changed_cells.new_zeros(*grid_shape, _CELLS_PER_BLOCK, _CELLS_PER_BLOCK)
    cells_by_block.index_put_(active_indices, changed_cells)
    # Merge the block and cell axes into one image of cells for each page.
    cell_map = cells_by_block.transpose(2, 3).flatten(3).flatten(1, 2)

    # A change spreads by at most one cell a round, so look `round_count` cells beyond each block.
    kernel_size = _CELLS_PER_BLOCK + 2 * round_count
    block_map = F.max_pool2d(cell_map, kernel_size, stride=_CELLS_PER_BLOCK, padding=round_count)
    return block_map.nonzero(as_tuple=True)


def _run_pass(rows: Tensor, *, is_second_pass: bool) -> Tensor:
    """Apply one of the two passes in place.

    Args:
        rows: int64 tensor of shape (R,), with one word for each pixel row. Bit `x` is the pixel in column `x`.
        is_second_pass: Whether to apply the second pass, which is the first one rotated by 180 degrees.

    Returns:
        The deleted pixels of `rows[1:-1]`, with shape (R - 2,). The first and last rows are only read.
    """
    east = rows >> 1
    west = rows << 1
    # Bit `x` of each neighbour word is that neighbour of the pixel at bit `x` of `center`.
    center = rows[1:-1]
    neighbours = [east[1:-1], east[:-2], rows[:-2], west[:-2], west[1:-1], west[2:], rows[2:], east[2:]]
    if is_second_pass:
        neighbours = neighbours[4:] + neighbours[:4]
    e, ne, n, nw, w, sw, s, se = neighbours

    # Condition 1: the ink neighbours form exactly one connected run, so that deleting the pixel disconnects nothing.
    # Counter-clockwise, a run can start in each quadrant.
    starts_ne = (ne | n).bitwise_and_(~e)
    starts_nw = (nw | w).bitwise_and_(~n)
    starts_sw = (sw | s).bitwise_and_(~w)
    starts_se = (se | e).bitwise_and_(~s)
    # The XOR is set for 1 or 3 starts, and any 3 starts include one of these two pairs.
    must_keep = (starts_ne & starts_nw).bitwise_or_(starts_sw & starts_se)
    deleted = starts_ne.bitwise_xor_(starts_nw).bitwise_xor_(starts_sw).bitwise_xor_(starts_se)
    deleted &= center

    # Condition 2: the run is longer than 2 pixels, so that the pixel is not the end of a stroke.
    deleted &= (e | w).bitwise_and_(n | s).bitwise_or_((ne | sw).bitwise_and_(nw | se))

    # Condition 3: the background is on the side that this pass erodes, and is wider than 1 pixel.
    must_keep |= (~se).bitwise_or_(ne).bitwise_or_(n).bitwise_and_(e)
    must_keep |= (ne & n).bitwise_and_(w).bitwise_and_(s).bitwise_and_(se)

    deleted &= must_keep.bitwise_not_()
    center.bitwise_xor_(deleted)
    return deleted


def _pack_bits(pixels: Tensor) -> Tensor:
    """Pack uint8 zeros and ones (B, H, W) into bytes (B, H, W / 8), with the leftmost pixel in the lowest bit."""
    return (pixels.view(torch.int64) * _BIT_PACKING_MULTIPLIER >> 56).byte()


def _unpack_bits(packed_pixels: Tensor) -> Tensor:
    """Invert `_pack_bits`, giving a bool tensor. One gather fetches the 8 pixels of a byte as one word."""
    words_by_byte = _get_bit_table(packed_pixels.device).view(torch.int64)
    pixels = select_flat(words_by_byte, packed_pixels.flatten().int()).view(torch.bool)
    return pixels.view(*packed_pixels.shape[:2], -1)


@cache_on_device
def _get_bit_table() -> list[bool]:
    """Map `8 * byte + bit` to the value of that bit."""
    return [bool(byte >> bit & 1) for byte in range(2**_BITS_PER_BYTE) for bit in range(_BITS_PER_BYTE)]
