"""The script network as a module."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from mdating.features.script import network as script_network
from mdating.features.script.tiles import TILE_PITCH, compute_rescaled_size, extract_ink_tiles
from mdating.features.script.view import INFERENCE_TILE_COUNT, SHIPPED_MODEL_PATH
from mdating.features.script.weights import read_script_weights
from mdating.ink.probabilities import convert_to_probabilities
from mdating.layers.initialization import skip_initialization
from mdating.ops.image_dtypes import convert_to_unit_range, get_compute_dtype
from mdating.ops.validation import check_integer, check_masks, check_number, check_sequence
from mdating.runtime.default_precision import disable_autocast
from mdating.runtime.devices import check_device
from mdating.runtime.path_arguments import check_optional_path

#: The line pitch to which the recommended model's preprocessing rescales pages, in pixels.
_PAGE_LINE_PITCH = 40
_STAGE_COUNT = 3


class ScriptNetwork(script_network.ScriptBackbone):
    """The network that embeds handwriting: a small residual network on ink, with second-order pooling.

    The constructor initializes the weights at random. Use `from_pretrained` for trained ones.

    Args:
        widths: The channels of the 3 stages.
        network_pitch: The distance between text lines, in pixels, to which the network rescales its input. That of
            the input itself is an argument of `forward`.

    Attributes:
        out_features: The length of an embedding, `C * (C + 1) / 2` for `C = widths[-1]`.

    Raises:
        TypeError: If an argument has another type.
        ValueError: If an argument is out of range, or `widths` does not have 3 elements.

    Examples:
        >>> ScriptNetwork.from_pretrained()(torch.rand(2, 1, 90, 131) < 0.2).shape
        torch.Size([2, 4656])
    """

    def __init__(
        self,
        widths: Sequence[int] = script_network.DEFAULT_WIDTHS,
        *,
        network_pitch: int = script_network.DEFAULT_NETWORK_PITCH,
    ) -> None:
        check_sequence(widths, name="widths")
        if len(widths) != _STAGE_COUNT:
            raise ValueError(f"widths must have {_STAGE_COUNT} elements, got {tuple(widths)}.")
        for index, width in enumerate(widths):
            check_integer(width, name=f"widths[{index}]")
        check_integer(network_pitch, name="network_pitch")
        first_width, second_width, third_width = widths
        super().__init__((first_width, second_width, third_width), network_pitch)
        self.out_features = third_width * (third_width + 1) // 2

    @classmethod
    def from_pretrained(cls, weights: str | Path | None = None) -> Self:
        """Load the script network of a dating model.

        Args:
            weights: A model file, or a run directory. None means the shipped Latin-script model.

        Returns:
            The network in evaluation mode, in float32 on the CPU.

        Raises:
            TypeError: If `weights` is not a path.
            MdatingError: If the file cannot be read, is corrupt, or has no script network.
        """
        check_optional_path(weights, name="weights")
        stored_weights = read_script_weights(SHIPPED_MODEL_PATH if weights is None else Path(weights).expanduser())
        with skip_initialization():
            network = cls(stored_weights.widths, network_pitch=stored_weights.line_pitch)
        network.load_state_dict(stored_weights.build_network(torch.device("cpu")).state_dict(), assign=True)
        return network.eval()

    def forward(self, ink: Tensor, *, line_pitch: float = _PAGE_LINE_PITCH) -> Tensor:
        """Embed each image as a whole. The result is differentiable with respect to the ink and the weights.

        Args:
            ink: Ink masks or probabilities of shape (B, 1, H, W): bool, uint8 in [0, 255], or floats in [0, 1]. High
                values are ink, unlike in a grey image.
            line_pitch: The distance between the text lines of `ink`, in pixels. `PreprocessPage` makes it 40.

        Returns:
            Embeddings of shape (B, out_features), in the dtype of the module. Each has unit L2 norm, or is 0 for an
            image without ink.

        Raises:
            TypeError: If an argument has another type or dtype.
            ValueError: If an argument has another shape or range, or `ink` is empty.
        """
        probabilities = convert_to_probabilities(ink)
        check_number(line_pitch, name="line_pitch", minimum=1)
        if line_pitch != TILE_PITCH:
            # As `extract_ink_tiles` rescales a mask, but without rounding to uint8.
            size = compute_rescaled_size(ink, line_pitch)
            probabilities = F.interpolate(probabilities, size, mode="bicubic", antialias=True).clamp(0, 1)
        return self._embed_tiles(probabilities, page_count=len(ink))

    def embed_pages(
        self, masks: Tensor, *, line_pitch: float = _PAGE_LINE_PITCH, tile_count: int = INFERENCE_TILE_COUNT
    ) -> Tensor:
        """Embed tiles from the text of each page, as the view `script` does. Only the weights get gradients.

        Args:
            masks: bool ink masks of shape (B, 1, H, W).
            line_pitch: The distance between their text lines, in pixels.
            tile_count: The number of tiles from each page. A tile is four lines high.

        Returns:
            Embeddings as from `forward`.

        Raises:
            TypeError: If an argument has another type or dtype.
            ValueError: If an argument has another shape, range or device type, or `masks` is empty.
        """
        check_masks(masks)
        check_device(masks, name="masks")
        check_number(line_pitch, name="line_pitch", minimum=1)
        check_integer(tile_count, name="tile_count")
        tiles = extract_ink_tiles(masks.split(1), [line_pitch] * len(masks), tile_count=tile_count)
        return self._embed_tiles(convert_to_unit_range(tiles.flatten(0, 1)[:, None]), page_count=len(masks))

    def _embed_tiles(self, tiles: Tensor, *, page_count: int) -> Tensor:
        """Embed floats (B * T, 1, H, W) whose line pitch is `TILE_PITCH`. Pooling needs at least float32."""
        weight = next(self.parameters())
        pooling_dtype = get_compute_dtype(weight)
        ink = script_network.resize_to_network_pitch(tiles.to(pooling_dtype), self.line_pitch)
        feature_maps = super().forward(ink.to(weight.dtype)).to(pooling_dtype)
        with disable_autocast(ink.device):
            cell_weights = script_network.compute_cell_weights(ink, feature_maps)
            embeddings = script_network.pool_second_moments(feature_maps, cell_weights, page_count=page_count)
        return embeddings.to(weight.dtype)
