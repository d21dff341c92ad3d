"""Sampling the binarizer's training crops: parts of real pages, most of them with synthetic degradation."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from kornia.morphology import dilation
from torch import Tensor

from mdating.training.networks.binarizer.degradation import (
    Appearance,
    InkCrop,
    add_bleed_through,
    add_fibres,
    add_gutter,
    add_page_border,
    add_rubrics,
    add_ruling,
    add_specks,
    add_stain,
    blur_image,
    estimate_appearance,
    fade_ink,
    generate_parchment,
    simulate_camera,
)
from mdating.training.networks.binarizer.noise_fields import FieldSampler


def sample_crop_batch(
    pages: Sequence[Tensor], *, crop_count: int, crop_size: int, degraded_fraction: float, seed: str
) -> InkCrop:
    """Sample a batch of training crops, which depends only on the arguments.

    Args:
        pages: uint8 tensors of shape (2, H, W) on the CPU: the grey page, then its mask with ink at 255.
        crop_count: The number of crops.
        crop_size: Their width and height, in pixels.
        degraded_fraction: The probability that a crop is degraded. The others are only rescaled and gamma-corrected.
        seed: Seed of the batch.

    Returns:
        The images and their ground truth, each a float32 tensor in [0, 1] of shape (crop_count, 1, crop_size,
        crop_size) on the CPU.
    """
    sampler = FieldSampler(seed, size=crop_size)
    crops = []
    for _ in range(crop_count):
        page = sampler.choice(pages)
        if sampler.sample_bernoulli(degraded_fraction):
            crops.append(_sample_degraded_crop(page, sampler, verso_pages=pages))
        else:
            crops.append(_sample_clean_crop(page, sampler))
    return InkCrop(torch.cat([crop.grey for crop in crops]), torch.cat([crop.ink for crop in crops]))


def _sample_clean_crop(page: Tensor, sampler: FieldSampler) -> InkCrop:
    zoom = sampler.sample_log_uniform(0.8, 1.25) if sampler.sample_bernoulli(0.5) else 1
    grey, ink = _crop_page(page, sampler, zoom=zoom)
    gamma = sampler.sample_log_uniform(0.7, 1.4)
    return InkCrop(grey**gamma, ink)


def _sample_degraded_crop(page: Tensor, sampler: FieldSampler, *, verso_pages: Sequence[Tensor]) -> InkCrop:
    """Apply each degradation with a fixed probability, in the order in which they occur on a real page."""
    zoom = sampler.sample_log_uniform(0.45, 1.9)
    if sampler.sample_bernoulli(0.07):
        parchment = generate_parchment(sampler)
        crop = InkCrop(parchment, torch.zeros_like(parchment))
    elif sampler.sample_bernoulli(0.15):
        crop = _render_with_broad_nib(page, sampler)
    else:
        crop = _crop_page(page, sampler, zoom=zoom)
    background, ink_depth = estimate_appearance(crop)

    # The ink depth is the fraction of the background's light that the ink absorbs. Later degradations are scaled by
    # that of the lightest ink, so that they stay lighter than the text.
    grey = crop.grey
    if sampler.sample_bernoulli(0.25):
        grey = fade_ink(grey, sampler, background=background)
        ink_depth *= 0.75
    elif sampler.sample_bernoulli(0.15):
        grey = add_rubrics(grey, sampler, background=background)
        ink_depth *= 0.6
    if sampler.sample_bernoulli(0.45):
        verso_page = page if sampler.sample_bernoulli(0.6) else sampler.choice(verso_pages)
        verso = _crop_page(verso_page, sampler, zoom=zoom)
        grey = add_bleed_through(grey, sampler, appearance=Appearance(background, ink_depth), verso=verso)
    if sampler.sample_bernoulli(0.3):
        grey = add_stain(grey, sampler)
    if sampler.sample_bernoulli(0.2):
        grey = add_fibres(grey, sampler, ink_depth=ink_depth)
    if sampler.sample_bernoulli(0.15):
        grey = add_ruling(grey, sampler, ink_depth=ink_depth)
    if sampler.sample_bernoulli(0.15):
        grey = add_specks(grey, sampler, ink_depth=ink_depth)

    crop = InkCrop(grey, crop.ink)
    if sampler.sample_bernoulli(0.07):
        crop = add_gutter(crop, sampler)
    if sampler.sample_bernoulli(0.25):
        crop = add_page_border(crop, sampler)
    return InkCrop(simulate_camera(crop.grey, sampler), crop.ink)


def _crop_page(page: Tensor, sampler: FieldSampler, *, zoom: float) -> InkCrop:
    """Crop a random part of a page, enlarged by `zoom`, and sometimes rotated by a multiple of 90 degrees."""
    stretch = 1 if zoom == 1 else sampler.sample_log_uniform(0.85, 1.18)
    page = _crop_axis(page, sampler, dim=1, length=round(sampler.size / zoom * stretch))
    page = _crop_axis(page, sampler, dim=2, length=round(sampler.size / zoom / stretch))
    resized = F.interpolate(page[None] / 255, (sampler.size, sampler.size), mode="bilinear", antialias=True)
    if sampler.sample_bernoulli(0.15):
        resized = resized.rot90(sampler.randint(1, 3), (2, 3))
    return InkCrop(resized[:, :1], _sharpen_mask(resized[:, 1:]))


def _crop_axis(page: Tensor, sampler: FieldSampler, *, dim: int, length: int) -> Tensor:
    """Crop `length` pixels along `dim`. A shorter page is repeated: mirrored downward, but not rightward."""
    max_start = max(page.shape[dim] - length, 0)
    # Sampling beyond both ends and clamping makes crops at the page's borders frequent enough.
    start = sampler.randint(-length // 4, max_start + length // 4)
    start = min(max(start, 0), max_start)
    page = page.narrow(dim, start, min(length, page.shape[dim]))
    while page.shape[dim] < length:
        repetition = page.flip(1) if dim == 1 else page
        page = torch.cat([page, repetition], dim)
    return page.narrow(dim, 0, length)


def _render_with_broad_nib(page: Tensor, sampler: FieldSampler) -> InkCrop:
    """Redraw a page's letter shapes with a broad nib, in uneven ink, on generated parchment."""
    zoom = sampler.sample_log_uniform(0.4, 3)
    ink = _crop_page(page, sampler, zoom=zoom).ink

    # The nib is a slanted line segment, by which the strokes are dilated.
    nib_slope = sampler.uniform(-1, 0.3)
    nib_width = sampler.randint(1, round(2 + 5 * zoom))
    nib_rows = (torch.arange(nib_width, device="cpu") * nib_slope).round().long()
    nib = F.one_hot(nib_rows - nib_rows.min()).T.float()
    ink = dilation(ink, nib)
    ink = _sharpen_mask(blur_image(ink, 0.7))

    unevenness = sampler.sample_log_uniform(0.01, 0.25)
    cell_size = sampler.sample_log_uniform(5, 50)
    ink_flow = 1 + unevenness * sampler.sample_fractal_noise(cell_size)
    density = (sampler.uniform(0.3, 0.95) * ink_flow).clamp(0.15, 0.98)
    parchment = generate_parchment(sampler)
    absorption = blur_image(ink * density, sampler.uniform(0.3, 1.2))
    return InkCrop(parchment * (1 - absorption), ink)


def _sharpen_mask(mask: Tensor) -> Tensor:
    """Steepen the edges that resampling or blurring softened."""
    return ((mask - 0.45) * 3 + 0.5).clamp(0, 1)
