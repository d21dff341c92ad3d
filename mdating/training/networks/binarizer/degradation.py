"""Synthetic degradation for training images.

All images are float32 tensors in [0, 1] of shape (1, 1, S, S) on the CPU, where S is `sampler.size`. `grey` is 0 on
black, and `ink` is 1 on ink. The *ink depth* is the fraction of the background's light that the ink absorbs. Lengths
are in pixels. The numbers in this module are the parameters of the distributions that the shipped weights trained on.
"""

import io
import math
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from kornia.filters import gaussian_blur2d
from PIL import Image
from torch import Tensor

from mdating.training.networks.binarizer.noise_fields import FieldSampler

# With under this many pixels of ink, the ink depth cannot be measured and gets its default.
_MIN_INK_PIXELS = 50
_DEFAULT_INK_DEPTH = 0.25


class InkCrop(NamedTuple):
    """An image with its ground truth.

    Attributes:
        grey: Grey levels in [0, 1], 0 on black.
        ink: The fraction of each pixel that is ink.
    """

    grey: Tensor
    ink: Tensor


class Appearance(NamedTuple):
    """A crop's background and ink depth.

    Attributes:
        background: The image without its ink.
        ink_depth: The fraction of the background's light that the ink absorbs.
    """

    background: Tensor
    ink_depth: float


def blur_image(image: Tensor, sigma: float) -> Tensor:
    """Blur with a Gaussian kernel that is truncated at 3 standard deviations.

    Args:
        image: Float tensor of shape (B, C, H, W).
        sigma: The standard deviation, in pixels.

    Returns:
        A tensor of the same shape.
    """
    kernel_size = 2 * math.ceil(3 * sigma) + 1
    return gaussian_blur2d(image, kernel_size, (sigma, sigma), "replicate")


def estimate_appearance(crop: InkCrop) -> Appearance:
    """Estimate a crop's background, as a local mean of its pixels without ink, and its ink depth.

    Args:
        crop: The image to measure, with its ground truth.

    Returns:
        The background image, and an ink depth of at least 0.05.
    """
    grey, ink = crop
    weights = (1 - ink) + 1e-4
    pooled = F.avg_pool2d(torch.cat([grey * weights, weights], 1), 4)
    weighted_sum, total_weight = blur_image(pooled, 2).chunk(2, 1)
    background = F.interpolate(weighted_sum / total_weight, grey.shape[2:], mode="bilinear")
    if ink.sum() < _MIN_INK_PIXELS:
        return Appearance(background, _DEFAULT_INK_DEPTH)
    ink_depth = (_compute_absorption(grey, background) * ink).sum() / ink.sum()
    return Appearance(background, max(float(ink_depth), 0.05))


def _compute_absorption(grey: Tensor, background: Tensor) -> Tensor:
    return 1 - grey / background.clamp(min=0.02)


def generate_parchment(sampler: FieldSampler) -> Tensor:
    """Generate blank, mottled parchment.

    Args:
        sampler: The source of random numbers.

    Returns:
        An image of shape (1, 1, S, S). It is not clipped, so a value may exceed 1.
    """
    mottle = sampler.sample_fractal_noise(sampler.sample_log_uniform(8, 120))
    mottle = mottle * sampler.sample_log_uniform(0.003, 0.05)
    grain = sampler.sample_noise(sampler.uniform(1, 3))
    grain = grain * sampler.sample_log_uniform(0.002, 0.03)
    return sampler.uniform(0.45, 0.97) * (1 + mottle + grain)


def fade_ink(grey: Tensor, sampler: FieldSampler, *, background: Tensor) -> Tensor:
    """Lighten the ink locally: gradually, or abruptly as at a change of pen.

    Args:
        grey: The image to degrade, of shape (1, 1, S, S).
        sampler: The source of random numbers.
        background: The image without its ink.

    Returns:
        The degraded image.
    """
    if sampler.sample_bernoulli(0.5):
        cell_size = sampler.sample_log_uniform(20, 120)
        faded_region = (sampler.sample_fractal_noise(cell_size) * 2).sigmoid()
    else:
        faded_region = (sampler.sample_noise(60, cell_width=150) * 30).sigmoid()
    ink_contrast = (background - grey).clamp(min=0)
    fading_strength = sampler.uniform(0.3, 0.7)
    return grey + ink_contrast * faded_region * fading_strength


def add_rubrics(grey: Tensor, sampler: FieldSampler, *, background: Tensor) -> Tensor:
    """Make single words and lines as light as red ink is in a grey image.

    Args:
        grey: The image to degrade, of shape (1, 1, S, S).
        sampler: The source of random numbers.
        background: The image without its ink.

    Returns:
        The degraded image.
    """
    noise = sampler.sample_noise(sampler.uniform(20, 50), cell_width=sampler.uniform(50, 200))
    rubric_region = ((noise - 0.4) * 15).sigmoid()
    red_text = blur_image(grey, sampler.uniform(0.3, 0.9))
    red_text = red_text.lerp(background, sampler.uniform(0.35, 0.65))
    return grey.lerp(torch.maximum(grey, red_text), rubric_region)


def add_bleed_through(grey: Tensor, sampler: FieldSampler, *, appearance: Appearance, verso: InkCrop) -> Tensor:
    """Add the mirrored text of the page's other side, which is blotchy, and lighter and softer than the ink.

    Args:
        grey: The image to degrade, of shape (1, 1, S, S).
        sampler: The source of random numbers.
        appearance: The background and ink depth of `grey`.
        verso: The text of the other side, not yet mirrored.

    Returns:
        The degraded image.
    """
    density = verso.ink
    if sampler.sample_bernoulli(0.5):
        # Follow the real variation of the verso's ink, not just its mask.
        verso_appearance = estimate_appearance(verso)
        relative_depth = _compute_absorption(verso.grey, verso_appearance.background) / verso_appearance.ink_depth
        density = relative_depth.clamp(0, 1.3) * blur_image(density, 1.5).sqrt()
    density = blur_image(density.flip(3), sampler.sample_log_uniform(0.6, 3))
    blotchiness = sampler.uniform(0.05, 0.35)
    blotch_size = sampler.sample_log_uniform(4, 40)
    density = density * (1 + blotchiness * sampler.sample_fractal_noise(blotch_size))

    transmission = 1 - density.clamp(0, 1.3) * appearance.ink_depth * sampler.uniform(0.2, 0.85)
    hidden_by_ink = torch.minimum(grey, appearance.background * transmission)
    return hidden_by_ink.lerp(grey * transmission, sampler.uniform(0.3, 1))


def add_stain(grey: Tensor, sampler: FieldSampler) -> Tensor:
    """Add damp, grease or a shadow, sometimes with a tide line.

    Args:
        grey: The image to degrade, of shape (1, 1, S, S).
        sampler: The source of random numbers.

    Returns:
        The degraded image.
    """
    stain_size = sampler.sample_log_uniform(25, 200)
    field = sampler.sample_fractal_noise(stain_size) - sampler.uniform(0, 1)
    sharpness = sampler.sample_log_uniform(1.5, 25)
    absorption = (field * sharpness).sigmoid() * sampler.uniform(0.1, 0.6)
    if sampler.sample_bernoulli(0.3):
        tide_line = sampler.uniform(0.03, 0.2) / (1 + (field * 12).square())
        absorption = absorption + tide_line
    return grey * (1 - absorption)


def add_fibres(grey: Tensor, sampler: FieldSampler, *, ink_depth: float) -> Tensor:
    """Add two layers of streaks, like papyrus, laid paper or scratches on film.

    Args:
        grey: The image to degrade, of shape (1, 1, S, S).
        sampler: The source of random numbers.
        ink_depth: The ink depth of `grey`, which scales the degradation.

    Returns:
        The degraded image.
    """
    for _ in range(2):
        thickness = sampler.sample_log_uniform(1.5, 8)
        length = sampler.sample_log_uniform(15, 150)
        streaks = sampler.sample_noise(thickness, cell_width=length)
        if sampler.sample_bernoulli(0.5):
            streaks = streaks.mT
        grey = grey * (1 + streaks * ink_depth * sampler.uniform(0.02, 0.2))
    return grey


def add_ruling(grey: Tensor, sampler: FieldSampler, *, ink_depth: float) -> Tensor:
    """Add faint ruled lines, or a crease.

    Args:
        grey: The image to degrade, of shape (1, 1, S, S).
        sampler: The source of random numbers.
        ink_depth: The ink depth of `grey`, which scales the degradation.

    Returns:
        The degraded image.
    """
    pitch = sampler.sample_log_uniform(20, 400)
    position = sampler.sample_line_distance() + sampler.sample_noise(60) * sampler.uniform(0, 1)
    distance = position % pitch - pitch / 2
    half_width = sampler.uniform(0.6, 2)
    lines = 1 / (1 + (distance / half_width) ** 4)
    relative_depth = sampler.uniform(0.1, 0.55)
    variation = 1 + 0.3 * sampler.sample_noise(20)
    absorption = lines * ink_depth * relative_depth * variation
    return grey * (1 - absorption)


def add_specks(grey: Tensor, sampler: FieldSampler, *, ink_depth: float) -> Tensor:
    """Add hair follicles, foxing or dust.

    Args:
        grey: The image to degrade, of shape (1, 1, S, S).
        sampler: The source of random numbers.
        ink_depth: The ink depth of `grey`, which scales the degradation.

    Returns:
        The degraded image.
    """
    speck_size = sampler.sample_log_uniform(1.5, 6)
    field = sampler.sample_noise(speck_size) + 0.4 * sampler.sample_noise(60)
    threshold = sampler.uniform(1.2, 2.2)
    specks = ((field - threshold) * 2).clamp(0, 1)
    return grey * (1 - specks * ink_depth * sampler.uniform(0.2, 0.8))


def add_gutter(crop: InkCrop, sampler: FieldSampler) -> InkCrop:
    """Add the fold of an open book, or a crack: a long dark band of uneven width and darkness.

    Args:
        crop: The image to degrade, with its ground truth.
        sampler: The source of random numbers.

    Returns:
        The degraded crop, without the ink that the band hides.
    """
    mean_width = sampler.sample_log_uniform(1.5, 16)
    log_width_variation = sampler.sample_noise(50) * sampler.uniform(0, 0.5)
    width = mean_width * log_width_variation.exp()
    line_distance = sampler.sample_line_distance()
    displacement = sampler.sample_fractal_noise(70) * sampler.uniform(0, 3)
    distance = (line_distance + displacement).abs()
    band = 1 / (1 + (distance / width) ** sampler.choice([2, 4]))

    mean_darkness = sampler.uniform(0.5, 1.1)
    unevenness = sampler.uniform(0, 0.3)
    cell_size = sampler.sample_log_uniform(8, 60)
    darkness = mean_darkness * (1 + unevenness * sampler.sample_fractal_noise(cell_size))
    absorption = (band * darkness).clamp(0, 1)
    is_visible = band < 0.6
    return InkCrop(crop.grey * (1 - absorption), crop.ink * is_visible)


def add_page_border(crop: InkCrop, sampler: FieldSampler) -> InkCrop:
    """End the page inside the crop, with a shadow, the edges of other leaves, and the surface behind the book.

    Args:
        crop: The image to degrade, with its ground truth.
        sampler: The source of random numbers.

    Returns:
        The degraded crop, without the ink beyond the border.
    """
    grey, ink = crop
    page_level = float(grey.mean())
    distance = _sample_border_distance(sampler)
    shadow_width = sampler.sample_log_uniform(3, 40)
    log_shadow = distance.clamp(max=0) / shadow_width
    shadow = log_shadow.clamp(min=-20).exp()
    shadow_depth = sampler.uniform(0, 0.7)
    if sampler.sample_bernoulli(0.6):
        grey = grey * (1 - shadow * shadow_depth)

    # Each further leaf shows as a narrow dark gap and a wider light strip.
    occlusion = torch.zeros_like(ink)
    for _ in range(sampler.choice([0, 0, 1, 3, 6])):
        gap_brightness = sampler.uniform(0.1, 0.8)
        strip_brightness = sampler.uniform(0.7, 1.1)
        for brightness, width_range in [(gap_brightness, (1, 6)), (strip_brightness, (2, 20))]:
            opacity = (distance / 1.5 + 0.5).clamp(0, 1)
            leaf_grey = page_level * brightness * (1 + 0.1 * sampler.sample_noise(25))
            grey = grey.lerp(leaf_grey, opacity)
            occlusion = torch.maximum(occlusion, opacity)
            distance = distance - sampler.sample_log_uniform(*width_range) + 0.5 * sampler.sample_noise(50)

    opacity = (distance / sampler.sample_log_uniform(1, 5) + 0.5).clamp(0, 1)
    if sampler.sample_bernoulli(0.2):
        # The surface shows only in a band, beyond which the page resumes.
        band_width = sampler.sample_log_uniform(20, 120)
        opacity = opacity * ((band_width - distance) / 3).clamp(0, 1)
    grey = grey.lerp(_generate_surface(sampler), opacity)
    occlusion = torch.maximum(occlusion, opacity)
    return InkCrop(grey, ink * (1 - occlusion))


def _sample_border_distance(sampler: FieldSampler) -> Tensor:
    """Sample the signed distance beyond a border: the ragged outline of a fragment, or an almost straight edge."""
    if sampler.sample_bernoulli(0.3):
        cell_size = sampler.sample_log_uniform(50, 200)
        field = sampler.sample_fractal_noise(cell_size) - sampler.uniform(-0.3, 0.8)
        return field * cell_size / 1.5
    line_distance = sampler.sample_line_distance()
    displacement = sampler.sample_fractal_noise(80) * sampler.sample_log_uniform(0.2, 6)
    return line_distance + displacement


def _generate_surface(sampler: FieldSampler) -> Tensor:
    """Generate the surface that a book is photographed on, which is usually dark."""
    is_dark = sampler.sample_bernoulli(0.65)
    level = sampler.uniform(0, 0.5) ** 2 if is_dark else sampler.uniform(0.2, 1)
    texture = sampler.sample_fractal_noise(sampler.sample_log_uniform(3, 40))
    return level + texture * sampler.sample_log_uniform(0.001, 0.04)


def simulate_camera(grey: Tensor, sampler: FieldSampler) -> Tensor:
    """Vary the exposure, contrast and focus, and add sensor noise and JPEG artefacts.

    Args:
        grey: The image to degrade, of shape (1, 1, S, S).
        sampler: The source of random numbers.

    Returns:
        The degraded image, quantized to 256 levels.
    """
    gamma = sampler.sample_log_uniform(0.65, 1.5)
    grey = grey.clamp(0, 1) ** gamma
    if sampler.sample_bernoulli(0.15):
        # The high contrast of microfilm.
        background_level = float(grey[..., ::4, ::4].quantile(0.7))
        white_level = background_level * sampler.uniform(0.95, 1.15) + 0.05
        black_level = float(grey.min()) * sampler.uniform(0.3, 0.9)
        grey = ((grey - black_level) / (white_level - black_level)).clamp(0, 1)
    elif sampler.sample_bernoulli(0.6):
        gain = sampler.uniform(0.5, 1.15)
        grey = grey * gain + sampler.uniform(0, 1) * max(1 - gain, 0)

    if sampler.sample_bernoulli(0.15):
        grey = blur_image(grey, sampler.uniform(0.4, 1.1))
    elif sampler.sample_bernoulli(0.15):
        # Unsharp masking.
        grey = grey + (grey - blur_image(grey, 1.2)) * sampler.uniform(0.3, 1.2)

    if sampler.sample_bernoulli(0.35):
        sensor_noise = sampler.sample_noise(sampler.uniform(1, 2))
        grey = grey + sensor_noise * float(grey.std()) * sampler.uniform(0.03, 0.25)
    pixels = (grey.clamp(0, 1) * 255).round().byte()
    if sampler.sample_bernoulli(0.35):
        pixels = _compress_as_jpeg(pixels, quality=sampler.randint(25, 90))
    return pixels / 255


def _compress_as_jpeg(pixels: Tensor, *, quality: int) -> Tensor:
    buffer = io.BytesIO()
    Image.fromarray(pixels[0, 0].numpy()).save(buffer, "JPEG", quality=quality)
    return torch.from_numpy(np.array(Image.open(buffer)))[None, None]
