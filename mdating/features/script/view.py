"""The views that return the script network's input and its output."""

from functools import cached_property
from typing import Any, ClassVar, Self, override

import torch
import xxhash
from pydantic import Field, PositiveInt
from torch import Tensor

from mdating.config.settings import UserPath
from mdating.features.script.network import ScriptBackbone, compute_page_embeddings
from mdating.features.script.tiles import TILE_SHAPE, extract_ink_tiles, extract_unique_ink_tiles
from mdating.features.script.weights import ScriptWeights, read_script_weights
from mdating.features.view import Batch, OutputType, TrainingProvenance, View
from mdating.ink.preprocessing import PreprocessedPage
from mdating.io.paths import WEIGHTS_DIRECTORY
from mdating.ops.batch_scheduler import get_batched_attribute
from mdating.runtime.devices import is_on_gpu

SHIPPED_MODEL_PATH = WEIGHTS_DIRECTORY / "latin.safetensors"

#: With only a few tiles, sampling noise can shift the predicted date of a difficult page by decades.
INFERENCE_TILE_COUNT = 36


class ScriptTileView(View):
    """The view that returns the script network's input: uint8 ink tiles of shape (B, tiles, *TILE_SHAPE).

    It has no `kind`, so a config cannot select it. A run that trains script networks extracts it instead of
    `ScriptView`.

    Attributes:
        tiles: The number of tiles from each page. A tile is four lines high.
    """

    output_type: ClassVar[OutputType] = "vector"
    tiles: PositiveInt = 12

    @override
    def signature(self, device: torch.device) -> dict[str, Any]:
        return {"tiles": [self.tiles, *TILE_SHAPE]}

    @override
    def __call__(self, batch: Batch) -> Tensor:
        masks = get_batched_attribute(batch.pages, "mask")
        line_pitches = get_batched_attribute(batch.pages, "line_pitch")
        return extract_ink_tiles(masks, line_pitches, tile_count=self.tiles)


class ScriptView(ScriptTileView):
    """The view that embeds each page with a trained script network.

    Attributes:
        tiles: The number of tiles from each page. A tile is four lines high.
        weights: The model file or run directory whose network is used; by default, the shipped model.
        embedded_weights: The `ScriptWeights.content` of a network. If it is set, `weights` is ignored.
    """

    kind: ClassVar[str] = "script"
    weights: UserPath | None = Field(default=None, exclude=True)
    embedded_weights: bytes | None = Field(default=None, exclude=True, repr=False)

    @cached_property
    def network_weights(self) -> ScriptWeights:
        """The weights of the network, which are read on first use.

        Raises:
            MdatingError: If the model file cannot be read, or has no script network.
        """
        if self.embedded_weights:
            return ScriptWeights(self.embedded_weights)
        return read_script_weights(self.weights or SHIPPED_MODEL_PATH)

    @override
    def export_weights(self) -> bytes:
        return self.network_weights.content

    @override
    def clone_with_weights(self, content: bytes) -> Self:
        return self.from_mapping(self.model_dump() | {"embedded_weights": content})

    @override
    def clone_for_inference(self) -> Self:
        return self.model_copy(update={"tiles": max(self.tiles, INFERENCE_TILE_COUNT)})

    @override
    def get_training_provenance(self) -> TrainingProvenance:
        return self.network_weights.provenance

    @override
    def signature(self, device: torch.device) -> dict[str, Any]:
        settings_signature = View.signature(self, device)
        tile_signature = super().signature(device)
        weights_hash = xxhash.xxh3_128_hexdigest(self.network_weights.content)
        return settings_signature | tile_signature | {"weights": weights_hash}

    @override
    def __call__(self, batch: Batch) -> Tensor:
        """Compute the embedding of each page with `compute_page_embeddings`.

        Args:
            batch: The preprocessed pages.

        Returns:
            float32 tensor of shape (B, C * (C + 1) / 2), for a network with C output channels. Rows have unit L2 norm.

        Raises:
            MdatingError: If the model file cannot be read, or has no script network.
        """
        network = self.network_weights.get_inference_network(batch.device)
        if is_on_gpu(batch.pages[0].grey):
            tiles = super().__call__(batch)
            return compute_page_embeddings(network, tiles)
        return torch.cat([self._embed_unique_tiles(network, page) for page in batch.pages])

    def _embed_unique_tiles(self, network: ScriptBackbone, page: PreprocessedPage) -> Tensor:
        """Embed one page, and run the network only once on a repeated tile.

        This saves a quarter of the time of `predict --report`, which dates small parts of each page.
        """
        tiles, sample_counts = extract_unique_ink_tiles(page.mask, page.line_pitch, tile_count=self.tiles)
        return compute_page_embeddings(network, tiles[None], tile_weights=sample_counts[None])
