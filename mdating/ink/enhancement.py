"""Contrast stretching and sharpening, which keep faint or low-resolution writing in the ink mask.

BiNet classifies strokes that are both faint and blurred as bleed-through. Enlarging a low-resolution image blurs all
its strokes, so without this step most of such a page can be missing from its mask.
"""

import torch
from torch import Tensor

from mdating.ink.background import compute_grey_statistics
from mdating.ink.filters import gaussian_blur

#: The height in pixels below which `compute_grey_statistics` cannot measure a page.
MIN_MEASURABLE_HEIGHT = 3

# A page with less contrast between its ink and its background is stretched, by a factor of at most `_MAX_GAIN`.
_MIN_CONTRAST = 130
_MAX_GAIN = 4
_MIN_STRETCHED_BACKGROUND_LEVEL = 200

# The unsharp mask. Its standard deviation is in pixels of the source image.
_SHARPENING_SIGMA = 0.6
_SHARPENING_AMOUNT_PER_ZOOM = 1.5
_MAX_SHARPENED_ZOOM = 6


def enhance_writing(grey: Tensor, text_area: Tensor, *, zoom: float) -> Tensor:
    """Stretch the contrast of a faint page, and sharpen an enlarged one.

    Args:
        grey: uint8 tensor of shape (1, 1, H, W), dark on light.
        text_area: Bool map of shape (1, 1, h, w) that spans `grey`. The contrast is measured where it is true.
        zoom: The factor by which the source image was rescaled to `grey`. Up to 1, nothing is sharpened.

    Returns:
        A uint8 tensor with the shape of `grey`.
    """
    if grey.shape[-2] < MIN_MEASURABLE_HEIGHT:
        return grey
    enhanced = _stretch_contrast(grey, text_area)
    if zoom > 1:
        enhanced = _sharpen_image(enhanced, zoom=min(zoom, _MAX_SHARPENED_ZOOM))
    return enhanced.round_().to(torch.uint8)


def _stretch_contrast(grey: Tensor, text_area: Tensor) -> Tensor:
    """Return float32 grey levels in [0, 255], which equal `grey` if its contrast is at least `_MIN_CONTRAST`."""
    ink_level, background_level, _ = compute_grey_statistics(grey, text_area).float()
    contrast = background_level - ink_level
    gain = (_MIN_CONTRAST / contrast).clamp(1, _MAX_GAIN)
    # The background is raised only as far as the stretched ink needs, so the result is continuous in `contrast`.
    missing_brightness = (_MIN_STRETCHED_BACKGROUND_LEVEL - background_level).clamp(min=0)
    brightening = torch.minimum(missing_brightness, (gain - 1) * background_level)
    stretched = (grey - background_level).mul_(gain).add_(background_level + brightening)
    return stretched.clamp_(0, 255)


def _sharpen_image(image: Tensor, *, zoom: float) -> Tensor:
    """Apply an unsharp mask to float32 grey levels. Its radius and its amount grow with `zoom`."""
    sigma = _SHARPENING_SIGMA * zoom
    blurred = gaussian_blur(image, (sigma, sigma), truncate=2.5)
    amount = _SHARPENING_AMOUNT_PER_ZOOM * (zoom - 1)
    return torch.lerp(image, blurred, -amount).clamp_(0, 255)
