"""The base class of all features, and the batch of pages that a feature receives."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any, ClassVar, Literal, NamedTuple, Self

import torch
from torch import Tensor

from mdating.config.registry import Component
from mdating.corpus.copies.signature import PageSignature
from mdating.corpus.pages import Page
from mdating.features.contours import Contours
from mdating.ink.preprocessing import PreprocessedPage
from mdating.ops.batch_scheduler import get_batched_attribute
from mdating.ops.padded_batch import PaddedBatch

#: The edge length, in pixels, of the grey tiles that Gabor, HOG and ResNet-18 share.
DEFAULT_TILE_SIZE = 224

type OutputType = Literal["histogram", "vector", "bag"]


class TrainingProvenance(NamedTuple):
    """The data whose dates a network was trained on. Scores on this data would be too optimistic.

    Attributes:
        manuscripts: The names of the manuscripts.
        pixel_hashes: The pixel hashes of the pages.
        signatures: The signatures of the pages, by pixel hash, if the view has read them from a model file.
    """

    manuscripts: Sequence[str]
    pixel_hashes: Sequence[str]
    signatures: Mapping[str, PageSignature] = MappingProxyType({})


class Batch:
    """A batch of preprocessed pages, which caches the intermediate results that several views need.

    Args:
        pages: One or more pages on the same device. Their sizes may differ.

    Attributes:
        pages: The `pages` argument.
        device: The device of the pages.
    """

    def __init__(self, pages: Sequence[PreprocessedPage]) -> None:
        self.pages = pages
        self.device = pages[0].grey.device
        self._tiles: dict[tuple[int, int], Tensor] = {}

    @cached_property
    def masks(self) -> Tensor:
        """The bool ink masks of shape (B, 1, H, W), padded with background to the largest height and width."""
        masks = get_batched_attribute(self.pages, "mask")
        return PaddedBatch.from_pages(masks).pad_and_stack(masks)

    @cached_property
    def contours(self) -> Contours:
        """The contours of `masks`."""
        return Contours(self.masks)

    def get_tiles(self, tile_count: int, tile_size: int) -> Tensor:
        """Return square grey tiles from the text area of each page.

        Args:
            tile_count: The number of tiles from each page.
            tile_size: The edge length of a tile, in pixels.

        Returns:
            uint8 tensor of shape (B * tile_count, 1, tile_size, tile_size), in which the tiles of a page are
            consecutive. It is cached, and must not be modified.
        """
        cache_key = (tile_count, tile_size)
        if cache_key not in self._tiles:
            # Morph all augmented copies in one batched call. `extract_tiles` would morph them one at a time.
            get_batched_attribute(self.pages, "augmented_grey")
            self._tiles[cache_key] = torch.cat([page.extract_tiles(tile_count, tile_size) for page in self.pages])
        return self._tiles[cache_key]


class View(Component):
    """A feature extractor whose output depends only on the page and on its settings, and so can be cached.

    A subclass sets `kind`, declares its settings as pydantic fields, and implements `__call__`. It is discovered
    if it is defined under `mdating.features`, or declared under the entry point group `mdating.views`.

    Attributes:
        output_type: What `__call__` returns. A `"histogram"` has shape (B, D) and holds relative frequencies.
            A `"vector"` has shape (B, D) and holds any real values. A `"bag"` has shape (B, K, D) and holds local
            descriptors, padded with rows of zeros, which a codebook turns into a histogram inside each fold.
        requires_preprocessing: If false, the view reads only the `page` attribute of each preprocessed page, and an
            augmented copy has the same features as its original.
        depends_on_file_name: If true, the name and path of a page are part of its cache key.
    """

    entry_point_group: ClassVar[str] = "mdating.views"
    discovery_package: ClassVar[str] = "mdating.features"

    output_type: ClassVar[OutputType] = "histogram"
    requires_preprocessing: ClassVar[bool] = True
    depends_on_file_name: ClassVar[bool] = False

    @abstractmethod
    def __call__(self, batch: Batch) -> Tensor:
        """Compute the features of each page.

        Args:
            batch: The preprocessed pages.

        Returns:
            Tensor of shape (B, D), or (B, K, D) for a bag, on `batch.device`.
        """

    def signature(self, device: torch.device) -> dict[str, Any]:
        """Return everything, except the page, that determines the output. It is part of the cache key.

        A view with a network adds a hash of its weights under `"weights"`, and its compute dtype under `"precision"`.

        Args:
            device: The device on which the view will run.

        Returns:
            A dictionary of plain JSON values.
        """
        return self.to_dict() | {"precision": str(torch.float32)}

    def validate_pages(self, pages: Sequence[Page]) -> None:
        """Check that the view can process `pages`, before any is decoded. By default, all pages are accepted.

        Args:
            pages: All pages of one extraction.

        Raises:
            MdatingError: If the view cannot process the pages.
        """

    def export_weights(self) -> bytes | None:
        """Serialize the weights that a model file must embed for this view.

        Returns:
            The serialized weights, or None if the view has none to embed.
        """
        return None

    def clone_with_weights(self, content: bytes) -> Self:
        """Return this view with other weights.

        Args:
            content: The result of `export_weights`.

        Returns:
            A copy that uses `content`, or the view itself if it embeds no weights.
        """
        return self

    def clone_for_inference(self) -> Self:
        """Return the view as a trained model stores it.

        Prediction processes few pages, so it can spend more time on each than training does.

        Returns:
            A copy with the settings for prediction, or the view itself if they are the same.
        """
        return self

    def get_training_provenance(self) -> TrainingProvenance:
        """Return the data whose dates the view's weights were trained on.

        Returns:
            The manuscripts and pages. Both are empty for a view that was not trained on dated pages.
        """
        return TrainingProvenance(manuscripts=(), pixel_hashes=())
