"""Every call to a private torch interface. These can change in any torch release, so they live in one module."""

import ctypes
from typing import NamedTuple

import torch
from torch import Tensor, nn

# The trailing arguments of oneDNN's operators: no activation, no activation parameters, and no algorithm.
_NO_ACTIVATION: tuple[str, list[float], str] = ("none", [], "")
# Without an input shape, oneDNN may reorder the packed weights on every call.
_TYPICAL_INPUT_SIZE = (128, 128)


class QuantizedTensor(NamedTuple):
    """An 8-bit tensor that represents the real numbers `(values - zero_point) * scale`.

    Attributes:
        values: uint8 `(B, C, H, W)`.
        scale: The real difference between consecutive integers.
        zero_point: The integer that represents 0.
    """

    values: Tensor
    scale: float = 1.0
    zero_point: int = 0


class PackedInt8Conv(NamedTuple):
    """The parameters of an 8-bit convolution, as oneDNN takes them.

    Attributes:
        weight: The packed weight, the float32 scale of each output channel, and their int64 zero points.
        bias: float32 `(C_out,)`, or None.
        geometry: The stride, padding, dilation and number of groups.
    """

    weight: tuple[Tensor, Tensor, Tensor]
    bias: Tensor | None
    geometry: tuple[list[int], list[int], list[int], int]


def set_mkl_thread_limit(thread_count: int) -> None:
    """Limit the MKL threads of the calling thread. This does nothing in torch builds without MKL.

    Args:
        thread_count: The maximum number of threads.
    """
    torch_library = ctypes.CDLL(torch._C.__file__)
    if hasattr(torch_library, "MKL_Set_Num_Threads_Local"):
        torch_library.MKL_Set_Num_Threads_Local(thread_count)


def conv2d_relu_fused(inputs: Tensor, conv: nn.Conv2d) -> Tensor:
    """Compute `relu(conv(inputs))` in one oneDNN pass, without gradients.

    Args:
        inputs: `(B, C_in, H, W)`, on an x86 CPU.
        conv: Provides the weight, the bias and the geometry.

    Returns:
        `(B, C_out, H_out, W_out)`.
    """
    return torch.ops.mkldnn._convolution_pointwise(
        inputs, conv.weight, conv.bias, conv.padding, conv.stride, conv.dilation, conv.groups, "relu", [], ""
    )


def conv2d_without_tf32(
    inputs: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | tuple[int, int] = 1,
    padding: int | tuple[int, int] | str = 0,
    dilation: int | tuple[int, int] = 1,
    groups: int = 1,
) -> Tensor:
    """Compute `torch.conv2d` with TF32 disabled for this call. The parameters match that function's, in order.

    Args:
        inputs: `(B, C_in, H, W)`.
        weight: `(C_out, C_in / groups, kernel_height, kernel_width)`.
        bias: `(C_out,)`, or None.
        stride: The stride, in pixels.
        padding: The zero padding on each edge in pixels, or "valid" or "same".
        dilation: The spacing of the kernel's elements, in pixels.
        groups: The number of channel groups.

    Returns:
        `(B, C_out, H_out, W_out)`.
    """
    if padding == "same":
        inputs = _pad_to_same_size(inputs, weight, dilation)
    if isinstance(padding, str):
        padding = 0
    return torch.ops.aten._convolution(
        inputs,
        weight,
        bias,
        stride=_to_pair(stride),
        padding=_to_pair(padding),
        dilation=_to_pair(dilation),
        transposed=False,
        output_padding=(0, 0),
        groups=groups,
        benchmark=False,
        deterministic=False,
        cudnn_enabled=True,
        allow_tf32=False,
    )


def pack_int8_conv(conv: nn.Conv2d, weight: Tensor, weight_scales: Tensor) -> PackedInt8Conv:
    """Reorder a quantized weight into oneDNN's memory layout.

    Args:
        conv: The float convolution, which provides the bias and the geometry.
        weight: int8, of the shape of `conv.weight`.
        weight_scales: float32 `(C_out,)`, the real value of 1 in each output channel of `weight`.

    Returns:
        The parameters for `conv2d_int8` and `conv2d_int8_add`.
    """
    geometry = (list(conv.stride), list(map(int, conv.padding)), list(conv.dilation), conv.groups)
    input_shape = [1, conv.in_channels, *_TYPICAL_INPUT_SIZE]
    packed_weight = torch.ops.onednn.qconv_prepack(weight, weight_scales, 1.0, 0, *geometry, input_shape)
    zero_points = torch.zeros_like(weight_scales, dtype=torch.int64)
    return PackedInt8Conv((packed_weight, weight_scales, zero_points), conv.bias, geometry)


def conv2d_int8(
    inputs: QuantizedTensor, conv: PackedInt8Conv, *, scale: float, zero_point: int, dtype: torch.dtype | None
) -> Tensor:
    """Convolve in 8-bit integers.

    Args:
        inputs: `(B, C_in, H, W)`.
        conv: The packed convolution.
        scale: The scale of the output.
        zero_point: The zero point of the output.
        dtype: `torch.float32` for real values, or None for uint8.

    Returns:
        `(B, C_out, H_out, W_out)`.
    """
    return torch.ops.onednn.qconv2d_pointwise(
        *inputs, *conv.weight, conv.bias, *conv.geometry, scale, zero_point, dtype, *_NO_ACTIVATION
    )


def conv2d_int8_add(
    inputs: QuantizedTensor, conv: PackedInt8Conv, shortcut: QuantizedTensor, *, scale: float, zero_point: int
) -> Tensor:
    """Convolve in 8-bit integers, and add the result to `shortcut` in place.

    Args:
        inputs: `(B, C_in, H, W)`.
        conv: The packed convolution.
        shortcut: `(B, C_out, H_out, W_out)`. Its values are overwritten.
        scale: The scale of the sum.
        zero_point: The zero point of the sum.

    Returns:
        The sum, uint8 `(B, C_out, H_out, W_out)`.
    """
    operands = (*inputs, *conv.weight, shortcut.values, conv.bias)
    output_format = (scale, zero_point, None)
    addition = (shortcut.scale, shortcut.zero_point, "sum", 1.0)
    return torch.ops.onednn.qconv2d_pointwise.binary(
        *operands, *conv.geometry, *output_format, *addition, *_NO_ACTIVATION
    )


def _to_pair(size: int | tuple[int, int]) -> tuple[int, int]:
    return (size, size) if isinstance(size, int) else size


def _pad_to_same_size(inputs: Tensor, weight: Tensor, dilation: int | tuple[int, int]) -> Tensor:
    """Pad as `padding="same"` does, which puts the odd pixel on the right and at the bottom."""
    edge_paddings = []
    for kernel_length, spacing in zip(weight.shape[-2:], _to_pair(dilation), strict=True):
        total_padding = spacing * (kernel_length - 1)
        edge_paddings.append((total_padding // 2, total_padding - total_padding // 2))
    vertical_paddings, horizontal_paddings = edge_paddings
    return nn.functional.pad(inputs, (*horizontal_paddings, *vertical_paddings))
