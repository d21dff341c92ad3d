"""Convolutional layers that the networks share."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mdating.runtime.devices import supports_onednn
from mdating.runtime.torch_internals import conv2d_relu_fused


class BatchNorm2d(nn.BatchNorm2d):
    """Batch normalization that also trains on a single value for each channel, as one tiny image has.

    Such a batch has no variance, so it is normalized by the running statistics, and does not update them.
    """

    def forward(self, inputs: Tensor) -> Tensor:
        """Normalize each channel.

        Args:
            inputs: float `(B, C, H, W)`.

        Returns:
            float `(B, C, H, W)`.
        """
        if self.training and inputs.numel() == self.num_features:
            return F.batch_norm(inputs, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)
        return super().forward(inputs)


class ConvBlock(nn.Module):
    """A convolution, batch normalization and ReLU.

    After `fold_batch_norms`, an x86 CPU runs the block as one fused operation, which saves 6% of BiNet's time.

    Args:
        in_channels: The number of input channels.
        out_channels: The number of output channels.
        kernel_size: The height and width of the kernel. The input is zero-padded by `(kernel_size - 1) // 2`.
        stride: The stride of the convolution.
    """

    def __init__(self, in_channels: int, out_channels: int, *, kernel_size: int = 3, stride: int = 1) -> None:
        super().__init__()
        padding = (kernel_size - 1) // 2
        self.conv = nn.Conv2d(in_channels, out_channels, kernel_size, stride=stride, padding=padding, bias=False)
        self.norm = BatchNorm2d(out_channels)

    def forward(self, inputs: Tensor) -> Tensor:
        """Apply the block.

        Args:
            inputs: float `(B, in_channels, H, W)`.

        Returns:
            float `(B, out_channels, H / stride, W / stride)`.
        """
        is_folded = isinstance(self.norm, nn.Identity)
        # The fused operation has no gradient, and no float64 kernel.
        is_fusable = is_folded and inputs.dtype == torch.float32 and not inputs.requires_grad
        if is_fusable and supports_onednn(inputs.device) and not torch.jit.is_tracing():
            return conv2d_relu_fused(inputs, self.conv)
        return self.norm(self.conv(inputs)).relu_()


class ResidualBlock(ConvBlock):
    """A `ConvBlock` whose input is added to its output. It needs equal channel counts and a stride of 1."""

    def forward(self, inputs: Tensor) -> Tensor:
        """Apply the block.

        Args:
            inputs: float `(B, C, H, W)`.

        Returns:
            float `(B, C, H, W)`.
        """
        residual = super().forward(inputs)
        if residual.requires_grad:
            return residual + inputs
        # Adding in place saves 2% of BiNet's time.
        return residual.add_(inputs)


def fold_batch_norms(network: nn.Module) -> None:
    """Merge each batch normalization into the convolution that is declared directly before it.

    Args:
        network: A network in evaluation mode. It is modified in place, and can no longer be trained.
    """
    for module in list(network.modules()):
        children = list(module.named_children())
        for (name, child), (next_name, next_child) in pairwise(children):
            if isinstance(child, nn.Conv2d) and isinstance(next_child, nn.BatchNorm2d):
                setattr(module, name, nn.utils.fuse_conv_bn_eval(child, next_child))
                setattr(module, next_name, nn.Identity())
