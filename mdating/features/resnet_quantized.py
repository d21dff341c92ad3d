"""ResNet-18's residual layers in 8-bit integers, for x86 CPUs without bfloat16.

The quantization is static: every activation has a fixed scale. The activations therefore stay uint8 from the first
block to the last, and no pass over them is spent on rescaling.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from torch import Tensor, nn

from mdating.layers.quantization import QuantizedConv2d, QuantizedTensor

# The largest activations that were measured on tiles of Latin handwriting: at the input of the first block, and for
# each of the eight blocks, after its first convolution and at its output.
_MAX_INPUT_ACTIVATION = 6.5
_MAX_HIDDEN_ACTIVATIONS = (3.0, 3.7, 2.9, 2.7, 2.7, 1.5, 1.4, 0.8)
_MAX_OUTPUT_ACTIVATIONS = (6.3, 7.7, 5.7, 6.5, 3.1, 3.5, 3.1, 13.3)

#: The uint8 value to which each of those maxima is mapped. It leaves headroom for larger activations. It also limits
#: overflow on CPUs without VNNI instructions, which add each pair of products in 16 bits.
_QUANTIZED_MAXIMUM = 192
_MAX_QUANTIZED_WEIGHT = 127

# The output of a downsampling convolution is not rectified, so it needs a zero point.
_SHORTCUT_SCALE = 0.03
_SHORTCUT_ZERO_POINT = 128


class _QuantizedBlock(NamedTuple):
    """The convolutions of one of torchvision's `BasicBlock`s, and the scales of their outputs."""

    first_conv: QuantizedConv2d
    second_conv: QuantizedConv2d
    downsampling_conv: QuantizedConv2d | None
    hidden_scale: float
    output_scale: float


class QuantizedResidualLayers(nn.Module):
    """The first residual layers of ResNet-18, with uint8 activations and int8 weights.

    Args:
        layers: torchvision's `layer1` and any of the layers that follow it, in order, with their batch norms folded.
    """

    def __init__(self, layers: Sequence[Any]) -> None:
        super().__init__()
        float_blocks = [block for layer in layers for block in layer]
        self._blocks = [_quantize_block(block, block_index) for block_index, block in enumerate(float_blocks)]

    def forward(self, inputs: Tensor) -> Tensor:
        """Run the layers.

        Args:
            inputs: The rectified float32 output of the stem, with shape (B, 64, H, W).

        Returns:
            The dequantized float32 output of the last layer.
        """
        activations = _quantize_inputs(inputs)
        for block in self._blocks:
            # With a zero point of 0, saturation to uint8 is also the ReLU.
            hidden = block.first_conv(activations, scale=block.hidden_scale)
            if block.downsampling_conv is not None:
                activations = block.downsampling_conv(
                    activations, scale=_SHORTCUT_SCALE, zero_point=_SHORTCUT_ZERO_POINT
                )
            activations = block.second_conv.convolve_and_add(hidden, activations, scale=block.output_scale)
        return activations.values * activations.scale


def _quantize_inputs(inputs: Tensor) -> QuantizedTensor:
    scaled_inputs = inputs.mul(_QUANTIZED_MAXIMUM / _MAX_INPUT_ACTIVATION)
    scaled_inputs.round_().clamp_(max=255)
    return QuantizedTensor(scaled_inputs.short().byte(), scale=_MAX_INPUT_ACTIVATION / _QUANTIZED_MAXIMUM)


def _quantize_block(block: Any, block_index: int) -> _QuantizedBlock:
    downsampling_conv = None
    if block.downsample is not None:
        downsampling_conv = QuantizedConv2d(block.downsample[0], max_weight=_MAX_QUANTIZED_WEIGHT)
    return _QuantizedBlock(
        first_conv=QuantizedConv2d(block.conv1, max_weight=_MAX_QUANTIZED_WEIGHT),
        second_conv=QuantizedConv2d(block.conv2, max_weight=_MAX_QUANTIZED_WEIGHT),
        downsampling_conv=downsampling_conv,
        hidden_scale=_MAX_HIDDEN_ACTIVATIONS[block_index] / _QUANTIZED_MAXIMUM,
        output_scale=_MAX_OUTPUT_ACTIVATIONS[block_index] / _QUANTIZED_MAXIMUM,
    )
