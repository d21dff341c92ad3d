"""The binarizer's layers: a small U-Net after BiNet.

Pooling, pixel shuffling and upsampling are written with slices, because torch's built-in layers for them would make the
network a tenth slower on a CPU.
"""

import copy
import itertools
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mdating.ink.resampling import shuffle_pixels, unshuffle_pixels, upsample_bilinear
from mdating.layers.blocks import ConvBlock, ResidualBlock, fold_batch_norms

#: Channels at 1/2, 1/4, 1/8 and 1/16 of the page's resolution.
DEFAULT_WIDTHS = (16, 32, 64, 96)
#: Pixels per cell of the coarsest level. The input's height and width must be multiples of it.
STRIDE = 16
#: The grey value in [0, 1] that the network's input maps to 0.
GREY_OFFSET = 0.6
#: The stem reads 2 planes and the head writes 2. Each is unshuffled into 4 channels at half resolution.
UNSHUFFLED_CHANNEL_COUNT = 8

_MIN_GREY_RANGE = 0.08  # Added to the local range, so that the grain of blank paper keeps a low contrast.


class UNet(nn.Module):
    """A U-Net that maps grey pixels to ink logits.

    The convolutions work at half resolution and below. The head predicts a per-pixel offset and slope for the
    local contrast, which restores fine edges at almost no cost.

    Args:
        widths: Numbers of channels of the 4 levels, from the finest to the coarsest.

    Raises:
        ValueError: If `widths` does not have 4 elements.
    """

    def __init__(self, *, widths: Sequence[int] = DEFAULT_WIDTHS) -> None:
        super().__init__()
        if len(widths) != len(DEFAULT_WIDTHS):
            raise ValueError(f"widths must have {len(DEFAULT_WIDTHS)} elements, got {tuple(widths)}.")
        self.widths = tuple(widths)
        width_pairs = list(itertools.pairwise(widths))
        # These attribute names are the keys of weights files.
        self.stem = ConvBlock(UNSHUFFLED_CHANNEL_COUNT, widths[0])
        self.down = nn.ModuleList(ConvBlock(fine, coarse, stride=2) for fine, coarse in width_pairs)
        self.encode = nn.ModuleList(ResidualBlock(width, width) for width in widths)
        self.bottom = ResidualBlock(widths[-1], widths[-1])
        self.up = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in reversed(width_pairs))
        self.decode = nn.ModuleList(ConvBlock(fine, fine) for fine, _ in reversed(width_pairs))
        self.head = nn.Conv2d(widths[0], UNSHUFFLED_CHANNEL_COUNT, 3, padding=1)

    def forward(self, grey: Tensor) -> Tensor:
        """Compute the ink logits of a batch of images.

        Args:
            grey: float32 or float64 tensor in [0, 1] of shape (B, 1, H, W), with H and W multiples of `STRIDE`.

        Returns:
            A tensor of the same shape and dtype, positive on ink.
        """
        contrast = compute_local_contrast(grey)
        planes = _unshuffle_planes(contrast, grey - GREY_OFFSET)
        features = self.stem(planes.to(self.head.weight.dtype))

        skip_connections = []
        for level, encoder in enumerate(self.encode):
            if level > 0:
                skip_connections.append(features)
                features = self.down[level - 1](features)
            features = encoder(features)
        features = self.bottom(features)

        for projection, decoder in zip(self.up, self.decode, strict=True):
            features = projection(features)
            features = _add_upsampled(skip_connections.pop(), features)
            features = decoder(features)
        return compute_logits(self.head(features).to(contrast.dtype), contrast)

    def copy_for_inference(self) -> UNet:
        """Copy the network, and optimize the copy for inference.

        Returns:
            A channels-last network in evaluation mode, without gradients and with its batch norms folded.
        """
        network = copy.deepcopy(self).eval()
        fold_batch_norms(network)
        return network.requires_grad_(False).to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def compute_local_contrast(grey: Tensor) -> Tensor:
    """Compute each pixel's darkness between the lightest and the darkest grey values within about 28 pixels.

    Args:
        grey: Float tensor in [0, 1] of shape (B, 1, H, W), with H and W multiples of 8.

    Returns:
        A tensor of the same shape, on the scale that the weights were trained on: -0.7 on the lightest value, and up
        to about 1.3 on the darkest.
    """
    light, dark = _compute_local_extremes(grey)
    gain = 1 / (light - dark + _MIN_GREY_RANGE)
    darkness = upsample_bilinear(light, 8) - grey
    darkness.mul_(upsample_bilinear(gain, 8))
    return darkness.mul_(2).sub_(0.7)


def _compute_local_extremes(grey: Tensor) -> tuple[Tensor, Tensor]:
    """Compute the smoothed local maximum and minimum, at 1/8 resolution."""
    row_pair_sums = grey[..., ::2, :] + grey[..., 1::2, :]
    half_resolution = (row_pair_sums[..., ::2] + row_pair_sums[..., 1::2]).div_(4)

    # Channel 0 tracks the maximum, and channel 1 the negated minimum: first of 4 × 4 blocks, then of 7 × 7 of those.
    extremes = torch.cat([half_resolution, -half_resolution], dim=1)
    extremes = extremes.unflatten(2, (-1, 4)).amax(3)
    extremes = F.max_pool2d(extremes, (1, 4))
    extremes = F.pad(extremes, (3, 3, 3, 3), mode="replicate")
    extremes = extremes.unfold(2, 7, 1).amax(-1)
    extremes = extremes.unfold(3, 7, 1).amax(-1)
    extremes = F.avg_pool2d(extremes, 5, stride=1, padding=2, count_include_pad=False)
    return extremes[:, :1], -extremes[:, 1:]


def compute_logits(head_output: Tensor, contrast: Tensor) -> Tensor:
    """Compute the logits as an affine function of the local contrast, whose coefficients the head predicts.

    Args:
        head_output: float32 or float64 tensor of shape (B, 8, H / 2, W / 2).
        contrast: The result of `compute_local_contrast`, of shape (B, 1, H, W).

    Returns:
        A tensor of shape (B, 1, H, W), positive on ink.
    """
    offset, slope = _shuffle_planes(head_output).chunk(2, dim=1)
    # With these biases, a head that outputs 0 thresholds the contrast at 1.
    return torch.addcmul(offset - 2, slope + 2, contrast)


def _unshuffle_planes(*planes: Tensor) -> Tensor:
    # The faster versions view pairs of pixels as complex numbers, for which the compiler generates no code.
    if torch.compiler.is_compiling():
        return F.pixel_unshuffle(torch.cat(planes, 1), 2)
    return unshuffle_pixels(*planes)


def _shuffle_planes(maps: Tensor) -> Tensor:
    if torch.compiler.is_compiling():
        return F.pixel_shuffle(maps, 2)
    return shuffle_pixels(maps)


def _add_upsampled(features: Tensor, coarse_features: Tensor) -> Tensor:
    """Add `coarse_features`, upsampled by 2, to `features`. Outside training, `features` is overwritten."""
    row_pairs = features.unflatten(2, (-1, 2))
    widened = F.interpolate(coarse_features, scale_factor=(1, 2))[:, :, :, None]
    if row_pairs.requires_grad or widened.requires_grad:
        return (row_pairs + widened).flatten(2, 3)
    return row_pairs.add_(widened).flatten(2, 3)
