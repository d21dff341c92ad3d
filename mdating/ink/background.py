"""Background normalization, which prepares difficult writing supports such as papyrus for binarization."""

import torch
from torch import Tensor

from mdating.ink.filters import gaussian_blur
from mdating.ink.resampling import resize_mask
from mdating.ops.batch_scheduler import PageTask

_SAMPLING_STRIDE = 5  # The statistics use every fifth row and column.
_INK_QUANTILE = 0.03
_BACKGROUND_QUANTILE = 0.65
_HISTOGRAM_BIN_COUNT = 512  # An absolute second difference of grey levels is at most 510.
#: Limit of the roughness over the ink's contrast. Paper and parchment stay below it, and papyrus above.
_MAX_RELATIVE_ROUGHNESS = 0.07
_FIBRE_BLUR_SIGMA = 0.85  # Pixels.
# The grey level of the background, and the ink's distance from it, after fibres are smoothed.
_TARGET_BACKGROUND_LEVEL = 200
_TARGET_CONTRAST = 130


def normalize_background(grey: Tensor, text_area: Tensor) -> PageTask[Tensor]:
    """Darken light holes in a page, and smooth its background if that is fibrous.

    Otherwise a binarizer misclassifies dark background next to a light hole as ink, and ink among fibres as background.

    Args:
        grey: uint8 tensor of shape (1, 1, H, W), dark on light.
        text_area: Bool map of shape (1, 1, h, w) that spans `grey`. Statistics are computed where it is true.

    Returns:
        A task whose result is a uint8 tensor with the shape of `grey`.
    """
    if grey.shape[-2] < _SAMPLING_STRIDE:
        return grey
    statistics = yield compute_grey_statistics(grey, text_area)
    ink_level, background_level, roughness = statistics.tolist()
    contrast = background_level - ink_level

    grey = grey.clamp(max=min(255, background_level + contrast // 4))
    if roughness <= _MAX_RELATIVE_ROUGHNESS * contrast or contrast == 0:
        return grey
    smoothed = gaussian_blur(grey.float(), (_FIBRE_BLUR_SIGMA, _FIBRE_BLUR_SIGMA), truncate=2)
    rescaled = (smoothed - background_level) * (_TARGET_CONTRAST / contrast) + _TARGET_BACKGROUND_LEVEL
    return rescaled.clamp_(0, 255).to(torch.uint8)


def compute_grey_statistics(grey: Tensor, text_area: Tensor) -> Tensor:
    """Measure the ink and the background of a page's text area.

    Args:
        grey: uint8 tensor of shape (1, 1, H, W), dark on light, with H at least 3.
        text_area: Bool map of shape (1, 1, h, w) that spans `grey`.

    Returns:
        An int64 tensor of shape (3,): the ink's grey level, the background's grey level, and the roughness, which is
        the median absolute vertical second difference.
    """
    height = grey.shape[-2]
    above = grey[..., : height - 2 : _SAMPLING_STRIDE, ::_SAMPLING_STRIDE].short()
    center = grey[..., 1 : height - 1 : _SAMPLING_STRIDE, ::_SAMPLING_STRIDE].short()
    below = grey[..., 2:height:_SAMPLING_STRIDE, ::_SAMPLING_STRIDE].short()
    weights = resize_mask(text_area, center.shape[-2:]).flatten().float()
    levels = _compute_weighted_quantiles(center, weights, [_INK_QUANTILE, _BACKGROUND_QUANTILE])
    second_differences = (2 * center - above - below).abs()
    roughness = _compute_weighted_quantiles(second_differences, weights, [0.5])
    return torch.stack(levels + roughness)


def _compute_weighted_quantiles(values: Tensor, weights: Tensor, quantiles: list[float]) -> list[Tensor]:
    """Compute quantiles of small non-negative integers from their histogram."""
    histogram = weights.new_zeros(_HISTOGRAM_BIN_COUNT).index_add_(0, values.flatten().long(), weights)
    cumulative = histogram.cumsum(0)
    return [(cumulative < quantile * cumulative[-1]).sum() for quantile in quantiles]
