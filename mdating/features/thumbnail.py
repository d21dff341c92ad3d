"""A control feature: the page as a colour thumbnail that is too small to show the handwriting.

If this feature dates a corpus well, the photographs themselves leak the dates.
"""

from typing import ClassVar, override

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from mdating.corpus.pages import Page
from mdating.features.view import Batch, OutputType, View
from mdating.runtime.cpus import count_threads
from mdating.runtime.thread_pool import map_in_threads

_MAX_DECODED_PIXELS = 128 * 128
_PREFETCH_COUNT = 4


class ThumbnailView(View):
    """The view that returns the `3 * size * size` RGB values, in [0, 1], of the page without preprocessing.

    Attributes:
        size: The edge length of the thumbnail, in pixels.
    """

    kind: ClassVar[str] = "thumbnail"
    output_type: ClassVar[OutputType] = "vector"
    requires_preprocessing: ClassVar[bool] = False
    size: int = Field(default=16, ge=1, le=64)

    @override
    def __call__(self, batch: Batch) -> Tensor:
        # A preprocessed page is grey, so each source is decoded again. Threads decode a GPU batch in parallel.
        source_pages = [preprocessed_page.page for preprocessed_page in batch.pages]
        worker_count = min(count_threads(), len(source_pages))
        thumbnails = map_in_threads(
            self._read_thumbnail, source_pages, worker_count=worker_count, prefetch_count=_PREFETCH_COUNT
        )
        return torch.stack(list(thumbnails)).to(batch.device, non_blocking=True)

    def _read_thumbnail(self, page: Page) -> Tensor:
        image = page.read(_MAX_DECODED_PIXELS, colour=True)
        channels = torch.from_numpy(np.asarray(image.colour)).permute(2, 0, 1)
        return F.adaptive_avg_pool2d(channels / 255, self.size).flatten()
