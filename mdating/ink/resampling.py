"""Resizing of images, masks and feature maps, faster on a CPU than torch's built-in functions."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from mdating.runtime.devices import is_on_gpu

# A very large image is first subsampled to this multiple of the target size, which keeps its float copy small.
_MIN_OVERSAMPLING = 3


def resize_image(image: Tensor, size: tuple[int, int], *, exact: bool = True) -> Tensor:
    """Resize images by bicubic interpolation with antialiasing.

    Args:
        image: uint8 tensor of shape (B, C, H, W).
        size: Height and width of the result.
        exact: Whether to round only once. If False, the image is also rounded to uint8 between the horizontal and the
            vertical pass, as in Pillow, which on a CPU takes a quarter of the time.

    Returns:
        A uint8 tensor of shape (B, C, *size). It is `image` itself if that has the size already.
    """
    if image.shape[-2:] == size:
        return image
    reduction = min(image.shape[-2] // size[0], image.shape[-1] // size[1])
    stride = max(1, reduction // _MIN_OVERSAMPLING)
    image = image[..., ::stride, ::stride]
    if exact:
        return _resize_in_float(image, size)
    if is_on_gpu(image):
        # A GPU has no uint8 kernel. It rounds between the passes too, so that the devices agree.
        resized_rows = _resize_in_float(image, (image.shape[-2], size[1]))
        return _resize_in_float(resized_rows, size)
    return _resize_in_uint8(image, size)


def _resize_in_float(image: Tensor, size: tuple[int, int]) -> Tensor:
    return _interpolate_bicubic(image.float(), size).clamp_(0, 255).round_().byte()


def _resize_in_uint8(image: Tensor, size: tuple[int, int]) -> Tensor:
    """Resize each axis in turn. torch's uint8 kernel takes as long for 4 channels as for 1, so each pass packs 4."""
    height, width = size

    # Horizontal pass: 4 rows share a pixel's channels.
    rows = image.flatten(0, 2)
    row_count = len(rows)
    rows = F.pad(rows, (0, 0, 0, -row_count % 4))
    packed = torch.stack(rows.chunk(4), -1)
    rows = _interpolate_bicubic(packed[None].movedim(-1, 1), (len(packed), width))
    rows = rows.reshape(-1, width)[:row_count]

    # Vertical pass: 4 columns share them. Padding to 8 avoids a packed width of 1, which torch misreads.
    packed_width = 2 * math.ceil(width / 8)
    packed = F.pad(rows, (0, -width % 8)).reshape(-1, image.shape[-2], packed_width, 4)
    columns = _interpolate_bicubic(packed.movedim(-1, 1), (height, packed_width)).movedim(1, -1)
    return columns.reshape(*image.shape[:2], height, -1)[..., :width].contiguous()


def _interpolate_bicubic(image: Tensor, size: tuple[int, int]) -> Tensor:
    return F.interpolate(image, size, mode="bicubic", antialias=True)


def resize_mask(mask: Tensor, size: tuple[int, ...]) -> Tensor:
    """Resize masks by nearest-neighbour interpolation.

    Whole rows are copied, which is far faster than `F.interpolate` for a small mask and a large `size`.

    Args:
        mask: Bool tensor of shape (B, 1, H, W).
        size: Height and width of the result.

    Returns:
        A bool tensor of shape (B, 1, *size).
    """
    source_height = mask.shape[2]
    resized_rows = F.interpolate(mask.view(torch.uint8), (source_height, size[1]), mode="nearest-exact")
    row_indices = torch.arange(source_height, dtype=torch.float32, device=mask.device).view(1, 1, -1, 1)
    row_indices = F.interpolate(row_indices, (size[0], 1), mode="nearest-exact").flatten().int()
    return resized_rows.index_select(2, row_indices).view(torch.bool)


def interpolate_grid(nodes: Tensor, spacing: int, *, offset: float = 0) -> Tensor:
    """Interpolate bilinearly between the nodes of a regular grid.

    Whole rows are blended at a time, which takes a third of the time of `F.interpolate`.

    Args:
        nodes: Float tensor of shape (B, C, h, w).
        spacing: Distance between neighbouring nodes, in output pixels.
        offset: Position of the first output pixel after each node, in pixels.

    Returns:
        A tensor of shape (B, C, (h - 1) * spacing, (w - 1) * spacing).

    Examples:
        >>> interpolate_grid(torch.tensor([[[[0.0, 4], [8, 12]]]]), 2).tolist()
        [[[[0.0, 2.0], [4.0, 6.0]]]]
    """
    weights = (torch.arange(spacing, device=nodes.device, dtype=nodes.dtype)[:, None] + offset) / spacing
    for _ in range(2):  # Each pass transposes, so the first interpolates horizontally and the second vertically.
        nodes = nodes.transpose(2, 3).contiguous()
        nodes = torch.lerp(nodes[:, :, :-1, None], nodes[:, :, 1:, None], weights)
        nodes = nodes.flatten(2, 3)
    return nodes


def upsample_bilinear(maps: Tensor, factor: int) -> Tensor:
    """Compute `F.interpolate(maps, scale_factor=factor, mode="bilinear")` by `interpolate_grid`.

    Args:
        maps: Float tensor of shape (B, C, H, W).
        factor: Scale factor. It must be even.

    Returns:
        A tensor of shape (B, C, factor * H, factor * W).
    """
    padded = F.pad(maps, (1, 1, 1, 1), mode="replicate")
    interior = slice(factor // 2, -factor // 2)
    return interpolate_grid(padded, factor, offset=0.5)[..., interior, interior]


def unshuffle_pixels(*planes: Tensor) -> Tensor:
    """Compute `F.pixel_unshuffle(torch.cat(planes, 1), 2)` directly in channels-last memory format.

    Args:
        *planes: float32 or uint8 tensors of shape (B, 1, H, W), with even H and W.

    Returns:
        A channels-last tensor of shape (B, 4 * len(planes), H / 2, W / 2).
    """
    packed_rows = []
    for plane in planes:
        for row_parity in (0, 1):
            packed_rows.append(_pack_pairs(plane)[:, 0, row_parity::2])
    packed = torch.stack(packed_rows, -1)
    if packed.is_complex():
        return torch.view_as_real(packed).flatten(3).movedim(3, 1)
    return packed.view(torch.uint8).movedim(3, 1)


def shuffle_pixels(maps: Tensor) -> Tensor:
    """Compute `F.pixel_shuffle(maps, 2)`, fastest for maps in channels-last memory format.

    Args:
        maps: float32 tensor of shape (B, 4 * C, H, W).

    Returns:
        A tensor of shape (B, C, 2 * H, 2 * W).
    """
    packed = _pack_pairs(maps.movedim(1, 3))
    packed = packed.unflatten(3, (-1, 2)).permute(0, 3, 1, 4, 2)
    packed_rows = packed.flatten(2, 3).contiguous()
    return torch.view_as_real(packed_rows).flatten(3)


def _pack_pairs(values: Tensor) -> Tensor:
    """View each pair along the last axis as one element of twice the width, so that a copy moves both together."""
    if values.dtype == torch.uint8:
        return values.contiguous().view(torch.int16)
    return torch.view_as_complex(values.contiguous().unflatten(-1, (-1, 2)))
