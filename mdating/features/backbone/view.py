"""The view that embeds tiles of a page with a pretrained image network."""

import threading
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self, override

import torch
import xxhash
from pydantic import Field, PositiveInt, field_serializer
from torch import Tensor

from mdating.errors import MdatingError
from mdating.features.backbone.archive import create_archive
from mdating.features.backbone.files import find_local_directory
from mdating.features.backbone.libraries import ImageEncoder, load_encoder
from mdating.features.view import DEFAULT_TILE_SIZE, Batch, OutputType, View
from mdating.layers.precision import DisableTF32

_encoder_cache_lock = threading.Lock()


class BackboneView(View):
    """The view that averages a pretrained network's pooled output over the tiles of a page.

    Attributes:
        name: A local directory, a Hugging Face repository such as `facebook/dinov2-small`, or a timm model name.
        revision: The commit hash, tag or branch of the repository. None selects the default branch.
        tiles: The number of tiles from each page.
        size: The edge length of a tile in pixels, before the network's own preprocessing.
        embedded_weights: The archive from a model file. If it is set, `name` is only a label.
    """

    kind: ClassVar[str] = "backbone"
    output_type: ClassVar[OutputType] = "vector"
    name: str | None = None
    revision: str | None = None
    tiles: PositiveInt = 8
    size: int = Field(default=DEFAULT_TILE_SIZE, ge=16, le=2048)
    embedded_weights: bytes | None = Field(default=None, exclude=True, repr=False)

    @cached_property
    def archive(self) -> bytes:
        """The configuration and weights of the backbone, as a ZIP archive that is created on first use.

        Raises:
            MdatingError: If `name` is not set, or its files cannot be read.
        """
        if not self.name:
            raise MdatingError(
                "The view 'backbone' requires features.backbone.name to be a model name or a directory, "
                f"got {self.name!r}."
            )
        return self.embedded_weights or create_archive(self.name, revision=self.revision)

    @override
    def export_weights(self) -> bytes:
        return self.archive

    @override
    def clone_with_weights(self, content: bytes) -> Self:
        return self.from_mapping(self.model_dump() | {"embedded_weights": content})

    @override
    def signature(self, device: torch.device) -> dict[str, Any]:
        """Return the settings, with a hash of `archive` instead of its source, so a renamed directory keeps its cache.

        Args:
            device: The device on which the view will run.

        Returns:
            A dictionary of plain JSON values.

        Raises:
            MdatingError: If `name` is not set, or its files cannot be read.
        """
        settings = super().signature(device)
        settings.pop("revision", None)
        return settings | {"name": None, "weights": xxhash.xxh3_128_hexdigest(self.archive)}

    @override
    def __call__(self, batch: Batch) -> Tensor:
        """Compute the mean embedding of each page's tiles.

        Args:
            batch: The preprocessed pages.

        Returns:
            float32 tensor of shape (B, D), where D is the embedding size of the network.

        Raises:
            MdatingError: If `archive` cannot be created, or the library is missing or cannot load the backbone.
        """
        encode_images = self._get_encoder(batch.device)
        with DisableTF32():
            tiles_by_page = batch.get_tiles(self.tiles, self.size).split(self.tiles)
            return torch.stack([encode_images(page_tiles).mean(0) for page_tiles in tiles_by_page])

    @field_serializer("name")
    def _serialize_name(self, name: str | None) -> str | None:
        """Reduce a local directory to its last component, so that a model file discloses no local path."""
        if name and find_local_directory(name) is not None:
            return Path(name).resolve().name
        return name

    @cached_property
    def _encoders_by_device(self) -> dict[torch.device, ImageEncoder]:
        return {}

    def _get_encoder(self, device: torch.device) -> ImageEncoder:
        with _encoder_cache_lock:
            if device not in self._encoders_by_device:
                self._encoders_by_device[device] = load_encoder(self.archive, name=str(self.name), device=device)
            return self._encoders_by_device[device]
