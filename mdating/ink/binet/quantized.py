"""The binarizer in 8-bit integers, for x86 CPUs.

Activations stay uint8 from the input to the head. Quantization is per channel, and the scales are folded into the
weights of the convolutions around it. They are calibrated on generated images, so no data is needed.
"""

import copy
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mdating.ink.binet.unet import GREY_OFFSET, UNSHUFFLED_CHANNEL_COUNT, UNet, compute_local_contrast, compute_logits
from mdating.ink.filters import gaussian_blur
from mdating.ink.resampling import unshuffle_pixels
from mdating.layers.quantization import QuantizedConv2d, QuantizedTensor

# The stem's two inputs share one zero point, which lets the uint8 page serve as the grey input without conversion.
_INPUT_ZERO_POINT = round(255 * GREY_OFFSET)
_GREY_SCALE = 1 / 255
_CONTRAST_SCALE = -1 / 80
_SUM_ZERO_POINT = 128  # The sum of a skip connection and an upsampled level has both signs.
_CALIBRATION_MARGIN = 1.25  # Each channel's range, over the largest value that it has on the calibration images.
_MAX_WEIGHT = 64  # With activations up to 255, a sum of two products then fits in the int16 of CPUs without VNNI.


class _DecoderStage(NamedTuple):
    projection: QuantizedConv2d  # Reduces the channels of the coarser level.
    skip_scale: float  # The factor by which the skip connection is added.
    conv: QuantizedConv2d


class QuantizedUNet:
    """A quantized `UNet` that takes uint8 pages.

    Args:
        network: The result of `UNet.copy_for_inference`, on the CPU. The quantization error was measured only for the
            shipped weights, and may be far larger for others.
    """

    def __init__(self, network: UNet) -> None:
        input_ranges = _calibrate_input_ranges(network)
        # The output of each encoder level is the input of the next downsampling, or of the first projection.
        level_scales = [input_ranges[layer] / 255 for layer in (*network.down, network.up[0])]

        input_scales = torch.tensor([_CONTRAST_SCALE, _GREY_SCALE], device="cpu").repeat_interleave(4)
        self._stem = _quantize_conv(network.stem.conv, input_scales, level_scales[0])
        self._downsampling_convs = []
        for level, block in enumerate(network.down):
            self._downsampling_convs.append(_quantize_conv(block.conv, level_scales[level], level_scales[level + 1]))
        self._residual_convs_by_level = []
        for block, scales in zip(network.encode, level_scales, strict=True):
            self._residual_convs_by_level.append([_quantize_conv(block.conv, scales, scales)])
        scales = level_scales.pop()
        self._residual_convs_by_level[-1].append(_quantize_conv(network.bottom.conv, scales, scales))

        self._decoder_stages = []
        next_layers = [*network.up[1:], network.head]
        for projection, decoder, next_layer in zip(network.up, network.decode, next_layers, strict=True):
            # oneDNN adds a skip connection with one factor for all channels, so the sum's scales are proportional to
            # those of the skip connection. The factor is the largest at which no channel of the sum saturates.
            skip_scales = level_scales.pop()
            skip_scale = float((skip_scales * 127 / input_ranges[decoder]).min())
            sum_scales = skip_scales / skip_scale
            output_scales = input_ranges[next_layer] / 255
            stage = _DecoderStage(
                projection=_quantize_conv(projection, scales, sum_scales),
                skip_scale=skip_scale,
                conv=_quantize_conv(decoder.conv, sum_scales, output_scales),
            )
            self._decoder_stages.append(stage)
            scales = output_scales
        self._head = _quantize_conv(network.head, scales, torch.ones(UNSHUFFLED_CHANNEL_COUNT, device="cpu"))

    def __call__(self, grey: Tensor) -> Tensor:
        """Compute the ink logits of a batch of images.

        Args:
            grey: uint8 tensor of shape (B, 1, H, W) on the CPU, with H and W multiples of `STRIDE`.

        Returns:
            A float32 tensor of the same shape, positive on ink.
        """
        contrast = compute_local_contrast(grey.float().div_(255))
        # Adding 0.5 makes the truncating cast round to the nearest integer.
        quantized_contrast = contrast.mul(1 / _CONTRAST_SCALE).add_(_INPUT_ZERO_POINT + 0.5)
        quantized_contrast = quantized_contrast.clamp_(0, 255).short().byte()
        features = QuantizedTensor(unshuffle_pixels(quantized_contrast, grey), zero_point=_INPUT_ZERO_POINT)
        features = self._stem(features)

        skip_connections = []
        for level, residual_convs in enumerate(self._residual_convs_by_level):
            if level > 0:
                skip_connections.append(features.values)
                features = self._downsampling_convs[level - 1](features)
            for conv in residual_convs:
                _add_saturating(features.values, conv(features).values)

        for stage in self._decoder_stages:
            upsampled = QuantizedTensor(F.interpolate(features.values, scale_factor=2))
            features = QuantizedTensor(skip_connections.pop(), scale=stage.skip_scale)
            features = stage.projection.convolve_and_add(upsampled, features, zero_point=_SUM_ZERO_POINT)
            features = stage.conv(features)
        return compute_logits(self._head.convolve_to_float(features), contrast)


def _add_saturating(total: Tensor, addend: Tensor) -> None:
    """Add one uint8 tensor to another in place, saturating at 255. Both are overwritten."""
    headroom = ~total  # 255 - total
    addend.clamp_(max=headroom)
    total.add_(addend)


def _quantize_conv(conv: Any, input_scales: Tensor, output_scales: Tensor) -> QuantizedConv2d:
    """Quantize an `nn.Conv2d` with a bias, after folding the scales (C,) of its input and output channels into it."""
    conv = copy.deepcopy(conv)
    conv.weight.mul_(input_scales[:, None, None] / output_scales[:, None, None, None])
    conv.bias.div_(output_scales)
    return QuantizedConv2d(conv, max_weight=_MAX_WEIGHT)


def _calibrate_input_ranges(network: UNet) -> dict[nn.Module, Tensor]:
    """Estimate, for each layer of `network`, the largest magnitude (C,) of each input channel."""
    hooked_network = copy.deepcopy(network)
    original_layers = dict(zip(hooked_network.modules(), network.modules(), strict=True))
    input_ranges = {}

    def record_input_range(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        max_magnitudes = inputs[0].abs().amax((0, 2, 3)).clamp(min=1e-3)
        input_ranges[original_layers[layer]] = _CALIBRATION_MARGIN * max_magnitudes

    for layer in original_layers:
        layer.register_forward_pre_hook(record_input_range)
    hooked_network(_generate_calibration_images())
    return input_ranges


def _generate_calibration_images() -> Tensor:
    """Generate winding strokes (B, 1, H, W) in 3 widths and 5 contrasts, from black on white to white on black."""
    generator = torch.Generator().manual_seed(0)
    noise = torch.randn(1, 1, 160, 160, generator=generator, device="cpu")
    fields = torch.cat([gaussian_blur(noise, (sigma, sigma), truncate=2) for sigma in (2.5, 5, 10)])
    # Strokes follow the zero crossings of the smoothed noise.
    field_stds = fields.std((2, 3), keepdim=True)
    strokes = (2 - 8 * fields.abs() / field_stds).clamp(0, 1)
    images = []
    for background_level, ink_level in [(1, 0), (0.8, 0.3), (0.9, 0.75), (0.3, 0.05), (0, 1)]:
        images.append(background_level + (ink_level - background_level) * strokes + 0.01 * noise)
    return torch.cat(images).clamp(0, 1)
