"""Convolutions in 8-bit integers, which oneDNN provides on x86 CPUs."""

import torch
from torch import Tensor, nn

from mdating.runtime.torch_internals import QuantizedTensor, conv2d_int8, conv2d_int8_add, pack_int8_conv

__all__ = ["QuantizedConv2d", "QuantizedTensor"]

_MIN_WEIGHT_MAGNITUDE = 1e-20  # avoids a scale of zero for a channel whose weights are all zero


class QuantizedConv2d:
    """A convolution with int8 weights, quantized symmetrically for each output channel.

    Args:
        conv: The float32 convolution, on the CPU.
        max_weight: The largest magnitude of a quantized weight, up to 127. A CPU without VNNI sums pairs of
            products in 16 bits, so `2 * max_weight * largest_input` must not exceed 32,767 there.
    """

    def __init__(self, conv: nn.Conv2d, *, max_weight: int) -> None:
        max_magnitudes = conv.weight.abs().amax((1, 2, 3))
        # Error diffusion can move a weight by 1, so the scale leaves that much headroom.
        scales = max_magnitudes.clamp(min=_MIN_WEIGHT_MAGNITUDE) / (max_weight - 1)
        scaled_weight = conv.weight.flatten(2) / scales[:, None, None]
        # Rounding the cumulative sum diffuses each rounding error to the next tap, so each kernel keeps its sum.
        cumulative_weight = scaled_weight.cumsum(2).round()
        weight = cumulative_weight.diff(prepend=torch.zeros_like(cumulative_weight[..., :1]))
        int8_weight = weight.view_as(conv.weight).to(torch.int8)
        self._packed_conv = pack_int8_conv(conv, int8_weight, scales)

    def __call__(self, inputs: QuantizedTensor, *, scale: float = 1.0, zero_point: int = 0) -> QuantizedTensor:
        """Convolve, and quantize the result.

        Args:
            inputs: `(B, C_in, H, W)`.
            scale: The scale of the output.
            zero_point: The zero point of the output. With 0, saturation at 0 acts as a ReLU.

        Returns:
            `(B, C_out, H_out, W_out)`.
        """
        values = conv2d_int8(inputs, self._packed_conv, scale=scale, zero_point=zero_point, dtype=None)
        return QuantizedTensor(values, scale, zero_point)

    def convolve_to_float(self, inputs: QuantizedTensor) -> Tensor:
        """Convolve, without quantizing the result.

        Args:
            inputs: `(B, C_in, H, W)`.

        Returns:
            float32 `(B, C_out, H_out, W_out)`.
        """
        return conv2d_int8(inputs, self._packed_conv, scale=1.0, zero_point=0, dtype=torch.float32)

    def convolve_and_add(
        self, inputs: QuantizedTensor, shortcut: QuantizedTensor, *, scale: float = 1.0, zero_point: int = 0
    ) -> QuantizedTensor:
        """Convolve, add a shortcut connection, and quantize the sum.

        Args:
            inputs: `(B, C_in, H, W)`.
            shortcut: `(B, C_out, H_out, W_out)`. Its values are overwritten.
            scale: The scale of the sum.
            zero_point: The zero point of the sum. With 0, saturation at 0 acts as a ReLU.

        Returns:
            `(B, C_out, H_out, W_out)`.
        """
        values = conv2d_int8_add(inputs, self._packed_conv, shortcut, scale=scale, zero_point=zero_point)
        return QuantizedTensor(values, scale, zero_point)
