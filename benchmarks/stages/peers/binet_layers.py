"""Standard torch layers instead of BiNet's slicing code, because ONNX runtimes fuse the standard ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

import torch
import torch.nn.functional as F
from torch import Tensor

from mdating.ink.binet import unet

_MIN_GREY_RANGE = 0.08


@contextmanager
def use_standard_layers() -> Iterator[None]:
    """Replace the resampling functions of `mdating.ink.binet.unet` with equivalent ones, inside the context."""
    with patch.multiple(
        unet,
        compute_local_contrast=_compute_local_contrast,
        unshuffle_pixels=_unshuffle_pixels,
        shuffle_pixels=partial(F.pixel_shuffle, upscale_factor=2),
        _add_upsampled=_add_upsampled,
    ):
        yield


def _compute_local_contrast(grey: Tensor) -> Tensor:
    half_resolution = F.avg_pool2d(grey, 2)
    # Channel 0 tracks the local maximum, and channel 1 the negated local minimum.
    extremes = F.max_pool2d(torch.cat([half_resolution, -half_resolution], dim=1), 4)
    extremes = F.max_pool2d(extremes, 7, stride=1, padding=3)
    extremes = F.avg_pool2d(extremes, 5, stride=1, padding=2, count_include_pad=False)
    light, negated_dark = extremes.chunk(2, dim=1)
    gain = 1 / (light + negated_dark + _MIN_GREY_RANGE)
    light = F.interpolate(light, scale_factor=8, mode="bilinear")
    gain = F.interpolate(gain, scale_factor=8, mode="bilinear")
    darkness = (light - grey) * gain
    return darkness * 2 - 0.7  # The scale that the weights were trained on.


def _unshuffle_pixels(*planes: Tensor) -> Tensor:
    return F.pixel_unshuffle(torch.cat(planes, dim=1), 2)


def _add_upsampled(features: Tensor, coarse_features: Tensor) -> Tensor:
    return features + F.interpolate(coarse_features, scale_factor=2)
