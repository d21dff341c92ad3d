"""Elastic morphing: the rubber-sheet distortion of Bulacu and Schomaker.

The displacement field is uniform noise, smoothed by a Gaussian and scaled to a given mean length. Because it is smooth,
it is computed on a coarse grid of nodes and interpolated between them.
"""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from mdating.ink.filters import gaussian_blur
from mdating.ink.resampling import interpolate_grid
from mdating.ops.image_dtypes import get_compute_dtype
from mdating.ops.padded_batch import PaddedBatch, bucket_by_size
from mdating.ops.validation import (
    IMAGE_DTYPES,
    check_batch_shape,
    check_choice,
    check_dtype,
    check_finite,
    check_integer,
    check_number,
)
from mdating.runtime.devices import check_device

#: Radius of the smoothing kernel in standard deviations. The original program smooths over twice `radius`.
_KERNEL_TRUNCATION = 2 * math.sqrt(2)
#: Number of pixels that are resampled at a time, by device type. Strips keep the float copies small.
_STRIP_PIXELS = {"cpu": 1 << 18, "cuda": 1 << 26}
_MIN_RADIUS = 0.1
#: The limit of `displacement` and `radius`, in pixels. Memory grows with the square of the radius.
_MAX_DISTANCE = 1000

type Interpolation = Literal["bilinear", "nearest"]


class _CoarseField(NamedTuple):
    """A displacement field on a grid of nodes."""

    displacements: Tensor  # float32 (B, 2, h, w): x, then y, in pixels.
    spacing: int  # Distance between neighbouring nodes, in pixels.


def morph(
    pages: Tensor,
    displacement: float = 1.0,
    radius: float = 8.0,
    seed: int = 0,
    *,
    interpolation: Interpolation = "bilinear",
) -> Tensor:
    """Distort each page by an independent random, smooth displacement field.

    The result is differentiable with respect to floating-point `pages`. For new fields on each call, use
    `mdating.transforms.ElasticMorphing`.

    Args:
        pages: uint8, float or bool tensor of shape (B, C, H, W), or (C, H, W) for one page. Floats may have any finite
            range, because morphing only moves them.
        displacement: Mean distance by which a pixel moves, in pixels, from 0 to 1,000.
        radius: Distance over which pixels move together, in pixels, from 0.1 to 1,000.
        seed: Seed of the fields. A seed produces the same fields on every device, and for every dtype and C.
        interpolation: `"bilinear"`, or `"nearest"` for class labels.

    Returns:
        A tensor with the shape and dtype of `pages`.

    Raises:
        TypeError: If an argument has another type or dtype.
        ValueError: If an argument has another shape or range, or `pages` is empty.

    Examples:
        >>> morph(torch.zeros(2, 1, 30, 40, dtype=torch.uint8)).shape
        torch.Size([2, 1, 30, 40])
    """
    check_dtype(pages, (*IMAGE_DTYPES, torch.bool), name="pages")
    batch = pages[None] if pages.ndim == 3 else pages
    check_batch_shape(batch, name="pages", channel_count=None)
    check_device(pages, name="pages")
    check_finite(pages, name="pages")
    check_field_settings(displacement=displacement, radius=radius)
    check_integer(seed, name="seed", minimum=-(2**63), maximum=2**64 - 1)
    check_choice(interpolation, ("bilinear", "nearest"), name="interpolation")

    field = _sample_coarse_field([batch], [int(seed)], displacement=displacement, radius=radius)
    return _warp_pages(batch, field, interpolation=interpolation).view(pages.shape)


def check_field_settings(*, displacement: float, radius: float) -> None:
    """Check the settings of a displacement field.

    Args:
        displacement: See `morph`.
        radius: See `morph`.

    Raises:
        TypeError: If either is not a number.
        ValueError: If either is out of range.
    """
    check_number(displacement, name="displacement", maximum=_MAX_DISTANCE)
    check_number(radius, name="radius", minimum=_MIN_RADIUS, maximum=_MAX_DISTANCE)


@bucket_by_size
def morph_pages(pages: Sequence[Tensor], seeds: Sequence[int], *, displacement: float, radius: float) -> list[Tensor]:
    """Apply `morph` to pages of different sizes.

    Args:
        pages: uint8 tensors of shape (1, C, h, w).
        seeds: The seed of each page's field.
        displacement: Mean distance by which a pixel moves, in pixels.
        radius: Distance over which pixels move together, in pixels.

    Returns:
        For each page, a uint8 tensor of its shape.
    """
    batch = PaddedBatch.from_pages(pages)
    field = _sample_coarse_field(pages, seeds, displacement=displacement, radius=radius)
    morphed = _warp_pages(batch.pad_and_stack(pages, mode="replicate"), field)
    return batch.unpad_pages(morphed)


def compute_displacement_field(
    pages: Tensor, *, displacement: float = 1.0, radius: float = 8.0, seed: int = 0
) -> Tensor:
    """Compute the offsets at which `morph` samples `pages`, given the same arguments.

    Args:
        pages: Tensor of shape (B, C, H, W). Only its shape and device are used.
        displacement: Mean length of the offsets, in pixels.
        radius: Distance over which the offsets are correlated, in pixels.
        seed: Seed of the fields.

    Returns:
        A float32 tensor of shape (B, 2, H, W): x, then y, in pixels.
    """
    height, width = pages.shape[-2:]
    field = _sample_coarse_field([pages], [seed], displacement=displacement, radius=radius)
    return interpolate_grid(field.displacements, field.spacing)[..., :height, :width]


def _sample_coarse_field(
    batches: Sequence[Tensor], seeds: Sequence[int], *, displacement: float, radius: float
) -> _CoarseField:
    """Sample one field for each page of `batches`, with one seed per batch, padded to the largest page."""
    device = batches[0].device
    spacing = max(1, int(radius / 2))
    # Interpolation between the nodes also smooths, so its variance is subtracted from the Gaussian's.
    sigma = math.sqrt(radius**2 / 2 - (spacing**2 - 1) / 6) / spacing
    margin = math.ceil(_KERNEL_TRUNCATION * sigma)

    grid_sizes = []
    noises = []
    for pages, seed in zip(batches, seeds, strict=True):
        row_count = math.ceil(pages.shape[-2] / spacing) + 1
        column_count = math.ceil(pages.shape[-1] / spacing) + 1
        grid_sizes.append((row_count, column_count))
        noise_shape = (len(pages), 2, row_count + 2 * margin, column_count + 2 * margin)
        noises.append(_sample_uniform_noise(noise_shape, seed=seed, device=device))
    noise = PaddedBatch.from_pages(noises).pad_and_stack(noises).sub_(0.5)
    displacements = gaussian_blur(noise, (sigma, sigma), truncate=_KERNEL_TRUNCATION)
    displacements = displacements[..., margin:-margin, margin:-margin]

    # Interpolated displacements are shorter than those on the nodes, by a factor that follows from their correlation.
    neighbour_correlation = math.exp(-1 / (4 * sigma**2))
    interpolation_factor = 1 - (1 - neighbour_correlation) * (1 - spacing**-2) / 3
    lengths = displacements.square().sum(1, keepdim=True).sqrt_()
    mean_length = PaddedBatch(grid_sizes, device).compute_page_means(lengths) * interpolation_factor
    return _CoarseField(displacements.mul_(displacement / mean_length), spacing)


def _sample_uniform_noise(shape: tuple[int, ...], *, seed: int, device: torch.device) -> Tensor:
    """Sample on the CPU, so that the noise does not depend on `device`."""
    generator = torch.Generator().manual_seed(seed)
    noise = torch.rand(shape, generator=generator, dtype=torch.float32, device="cpu")
    return noise.to(device, non_blocking=True)


def _warp_pages(pages: Tensor, field: _CoarseField, *, interpolation: Interpolation = "bilinear") -> Tensor:
    """Sample `pages` along `field`, in horizontal strips. The field is overwritten."""
    nodes, spacing = field
    height, width = pages.shape[-2:]
    node_rows_per_strip = max(1, _STRIP_PIXELS[pages.device.type] // (width * spacing))
    overlap = 0  # Rows that a strip reads beyond its top and bottom. A single strip needs none.
    if node_rows_per_strip * spacing < height:
        overlap = int(nodes.abs().max()) + 2

    # Convert x from a displacement to `grid_sample`'s coordinate in [-1, 1]. For y, that depends on the strip.
    node_y = torch.arange(nodes.shape[-2], dtype=nodes.dtype, device=pages.device) * spacing + 0.5
    node_x = torch.arange(nodes.shape[-1], dtype=nodes.dtype, device=pages.device) * spacing + 0.5
    _convert_to_grid_coordinates(nodes[:, 0], node_x, length=width)

    float_dtype = get_compute_dtype(pages)
    morphed = torch.empty(pages.shape, dtype=pages.dtype, device=pages.device)
    for first_row in range(0, len(node_y) - 1, node_rows_per_strip):
        last_row = first_row + node_rows_per_strip
        top = first_row * spacing
        bottom = last_row * spacing
        source_top = max(0, top - overlap)
        source = pages[..., source_top : bottom + overlap, :].to(float_dtype)
        target = morphed[..., top:bottom, :]

        node_rows = slice(first_row, last_row + 1)
        grid = nodes[:, :, node_rows].clone()
        _convert_to_grid_coordinates(grid[:, 1], node_y[node_rows, None] - source_top, length=source.shape[-2])
        grid = interpolate_grid(grid, spacing)[..., : target.shape[-2], :width]
        grid = grid.permute(0, 2, 3, 1).to(float_dtype)

        sampled = F.grid_sample(source, grid, mode=interpolation, padding_mode="border", align_corners=False)
        if not pages.is_floating_point():
            sampled.round_()
        target.copy_(sampled)
    return morphed


def _convert_to_grid_coordinates(displacements: Tensor, positions: Tensor, *, length: int) -> None:
    """Add `positions` to `displacements` in place, and map the sums from [0, `length`] pixels to [-1, 1]."""
    displacements.add_(positions)
    displacements.mul_(2 / length).sub_(1)
