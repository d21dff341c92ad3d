"""The architecture of the script network, and the pooling of its output into one embedding for each page."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mdating.features.script.tiles import TILE_PITCH
from mdating.layers.blocks import ConvBlock, ResidualBlock
from mdating.layers.matrix_square_root import compute_matrix_square_root
from mdating.layers.precision import DisableTF32
from mdating.ops.image_dtypes import convert_to_unit_range

#: The architecture of the shipped network.
DEFAULT_WIDTHS = (24, 48, 96)
DEFAULT_NETWORK_PITCH = 22

#: A cell of the feature maps has its full weight when at least this fraction of its pixels is ink.
_FULL_WEIGHT_INK_FRACTION = 1 / 8
_MIN_INPUT_LENGTH = 2  # With its padding, this fills the kernel of the first convolution.


class ScriptBackbone(nn.Sequential):
    """A small residual network on ink masks, with three stages that each halve the resolution.

    The input is the ink fraction of each pixel, in [0, 1], with shape (B, 1, H, W). The output has shape
    (B, widths[-1], H / 8, W / 8).

    Args:
        widths: The channels of the three stages, whose receptive fields cover about a stroke, a part of a letter and
            a letter.
        line_pitch: The distance between text lines, in pixels, that the network expects in its input.

    Attributes:
        widths: The `widths` argument.
        line_pitch: The `line_pitch` argument.
    """

    def __init__(self, widths: tuple[int, int, int], line_pitch: int) -> None:
        first_width, second_width, third_width = widths
        super().__init__(
            ConvBlock(1, first_width, kernel_size=6, stride=2),
            ConvBlock(first_width, second_width, stride=2),
            ResidualBlock(second_width, second_width),
            ConvBlock(second_width, third_width, stride=2),
            ResidualBlock(third_width, third_width),
        )
        self.widths = widths
        self.line_pitch = line_pitch


def compute_cell_weights(ink: Tensor, feature_maps: Tensor) -> Tensor:
    """Weight each cell of the feature maps by its ink, so that blank areas do not contribute to pooling.

    Args:
        ink: The input of the network, with shape (B, 1, H, W).
        feature_maps: Feature maps of shape (B, C, h, w). Only their size is used.

    Returns:
        Weights in [0, 1] of shape (B, 1, h, w). They rise linearly, and reach 1 when an eighth of a cell is ink.
    """
    ink_fractions = F.adaptive_avg_pool2d(ink, (feature_maps.shape[-2], feature_maps.shape[-1]))
    return (ink_fractions / _FULL_WEIGHT_INK_FRACTION).clamp(max=1)


def compute_page_embeddings(network: ScriptBackbone, tiles: Tensor, *, tile_weights: Tensor | None = None) -> Tensor:
    """Compute one embedding for each page by second-order pooling of the network's output.

    The embedding records which of the C output channels are active together. It is the upper triangle of the matrix
    square root of their second moments, over the cells of all tiles, weighted by `compute_cell_weights`.

    Args:
        network: The result of `ScriptWeights.get_inference_network`.
        tiles: uint8 ink tiles of shape (B, T, *TILE_SHAPE), as `extract_ink_tiles` returns them.
        tile_weights: The weight of each tile, such as its sample count, with shape (B, T); by default, 1.

    Returns:
        float32 embeddings of shape (B, C * (C + 1) / 2), with unit L2 norm.
    """
    ink = resize_to_network_pitch(convert_to_unit_range(tiles.flatten(0, 1)[:, None]), network.line_pitch)
    with torch.no_grad(), DisableTF32():
        feature_maps = network(ink.contiguous(memory_format=torch.channels_last))

    cell_weights = compute_cell_weights(ink, feature_maps)
    if tile_weights is not None:
        cell_weights = cell_weights * tile_weights.view(-1, 1, 1, 1)
    return pool_second_moments(feature_maps, cell_weights, page_count=len(tiles))


def resize_to_network_pitch(ink: Tensor, network_pitch: int) -> Tensor:
    """Resize ink whose lines are `TILE_PITCH` pixels apart for a network.

    Args:
        ink: Floats in [0, 1] of shape (B, 1, H, W).
        network_pitch: The network's `line_pitch`.

    Returns:
        The network's input, of shape (B, 1, h, w).
    """
    size = [max(_MIN_INPUT_LENGTH, round(length * network_pitch / TILE_PITCH)) for length in ink.shape[-2:]]
    return F.interpolate(ink, size, mode="bilinear")


def pool_second_moments(feature_maps: Tensor, cell_weights: Tensor, *, page_count: int) -> Tensor:
    """Pool the cells of each page's tiles, as `compute_page_embeddings` describes. The result is differentiable.

    Args:
        feature_maps: float32 or float64 of shape (B * T, C, h, w), in which the T tiles of a page are consecutive.
        cell_weights: Non-negative weights of shape (B * T, 1, h, w), of the same dtype.
        page_count: The number of pages B.

    Returns:
        Embeddings of shape (B, C * (C + 1) / 2), with unit L2 norm. A page without weight gives zeros.
    """
    channel_count = feature_maps.shape[1]
    cells = feature_maps.permute(0, 2, 3, 1).reshape(page_count, -1, channel_count)
    second_moments = cells.mT @ (cells * cell_weights.reshape(page_count, -1, 1))
    square_roots = compute_matrix_square_root(second_moments)
    rows, columns = torch.triu_indices(channel_count, channel_count, device=cells.device)
    return F.normalize(square_roots[:, rows, columns])
