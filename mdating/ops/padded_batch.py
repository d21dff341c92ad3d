"""Batches of pages of different sizes, in which each page gets the same result as in a batch of one."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, wraps
from typing import Any, Self, override

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from mdating.ops.tensor_ops import make_column, next_power_of_two
from mdating.runtime.memory import map_with_batch_splitting

#: The padded size of one bucket, by device type. A CPU gains nothing from batching, so it gets one page at a time.
MAX_BUCKET_PIXELS = {"cpu": 0, "cuda": 2**25}
_MIN_VALID_FRACTION = 1e-6  # avoids division by zero where a pooling window contains only padding


def bucket_by_size[Result](function: Callable[..., Iterable[Result]]) -> Callable[..., list[Result]]:
    """Decorate a function on a list of pages, so that it is called on one bucket of similar sizes at a time.

    The heights and widths in a bucket round up to the same powers of two. A bucket that does not fit in the
    device's memory is split in half.

    Args:
        function: Takes a list of pages `(1, C, h, w)`, further positional lists with one item per page, and
            keyword options that apply to all pages. It returns one result per page.

    Returns:
        A function of the same parameters that returns the results in the order of its pages.
    """

    @wraps(function)
    def run_in_buckets(pages: Sequence[Tensor], *per_page_arguments: Sequence[Any], **options: Any) -> list[Result]:
        def run_bucket(page_indices: list[int]) -> Iterable[Result]:
            arguments = []
            for values in (pages, *per_page_arguments):
                arguments.append([values[index] for index in page_indices])
            return function(*arguments, **options)

        results: dict[int, Result] = {}
        for page_indices in _assign_buckets(pages):
            bucket_results = map_with_batch_splitting(run_bucket, page_indices)
            results.update(zip(page_indices, bucket_results, strict=True))
        return [results[index] for index in range(len(pages))]

    return run_in_buckets


def _assign_buckets(pages: Sequence[Tensor]) -> Iterator[list[int]]:
    """Yield the page indices of each bucket."""
    sizes = [page.shape[-2:] for page in pages]
    indices_by_rounded_size = defaultdict(list)
    for index in sorted(range(len(pages)), key=sizes.__getitem__):
        height, width = sizes[index]
        indices_by_rounded_size[next_power_of_two(height), next_power_of_two(width)].append(index)

    for indices in indices_by_rounded_size.values():
        height, width = _get_max_size([sizes[index] for index in indices])
        max_pixels = MAX_BUCKET_PIXELS[pages[0].device.type]
        bucket_length = max(1, max_pixels // max(1, height * width))
        for start in range(0, len(indices), bucket_length):
            yield indices[start : start + bucket_length]


def _get_max_size(sizes: Sequence[Sequence[int]]) -> tuple[int, int]:
    heights, widths = zip(*sizes, strict=True)
    return max(heights), max(widths)


class PaddedBatch:
    """The geometry of a batch `(B, C, H, W)` in which each page is at the top left, and the rest is padding.

    The methods also accept the batch after downsampling by any factor that divides all the sizes.

    Args:
        sizes: The height and width of each page, in pixels.
        device: The device of the batch.
        margin: Extra padding after the largest height and width, in pixels. A uniform batch gets none.

    Attributes:
        sizes: The height and width of each page.
        device: The device of the batch.
        is_uniform: Whether all pages have the same size, so that there is no padding.
        height: `H`.
        width: `W`.

    Examples:
        >>> pages = [torch.ones(1, 1, 1, 1), torch.full((1, 1, 1, 3), 2.0)]
        >>> geometry = PaddedBatch.from_pages(pages)
        >>> batch = geometry.pad_and_stack(pages)
        >>> batch.flatten(1).tolist()
        [[1.0, 0.0, 0.0], [2.0, 2.0, 2.0]]
        >>> geometry.compute_page_means(batch + 1).flatten().tolist()
        [2.0, 3.0]
    """

    def __init__(self, sizes: Iterable[Sequence[int]], device: torch.device, *, margin: int = 0) -> None:
        self.sizes = [(height, width) for height, width in sizes]
        self.device = device
        self.is_uniform = len(set(self.sizes)) == 1
        self.height, self.width = _get_max_size(self.sizes)
        if not self.is_uniform:
            self.height += margin
            self.width += margin
        self._valid_mask_by_stride: dict[int, Tensor] = {}

    @classmethod
    def from_pages(cls, pages: Sequence[Tensor], *, size_multiple: int = 1, margin: int = 0) -> Self:
        """Derive the geometry from the pages.

        Args:
            pages: Tensors `(1, C, h, w)` on one device.
            size_multiple: Each page's height and width count as rounded up to a multiple of this.
            margin: Extra padding after the largest height and width, in pixels.

        Returns:
            The geometry of their batch.
        """
        sizes = []
        for page in pages:
            rounded_size = [math.ceil(length / size_multiple) * size_multiple for length in page.shape[-2:]]
            sizes.append(rounded_size)
        return cls(sizes, pages[0].device, margin=margin)

    @cached_property
    def heights(self) -> Tensor:
        """The height of each page, int64 `(B, 1)`."""
        return make_column([height for height, _ in self.sizes], self.device)

    @cached_property
    def widths(self) -> Tensor:
        """The width of each page, int64 `(B, 1)`."""
        return make_column([width for _, width in self.sizes], self.device)

    def pad_and_stack(self, pages: Sequence[Tensor], *, mode: str = "constant") -> Tensor:
        """Build the batch.

        Args:
            pages: `B` tensors `(1, C, h, w)`.
            mode: A padding mode of `torch.nn.functional.pad`. The default pads with zeros.

        Returns:
            `(B, C, H, W)`. A single page that needs no padding is returned without a copy.
        """
        padded_pages = []
        for page in pages:
            padding = (0, self.width - page.shape[-1], 0, self.height - page.shape[-2])
            padded_pages.append(F.pad(page, padding, mode) if any(padding) else page)
        if len(padded_pages) == 1:
            return padded_pages[0]
        return torch.cat(padded_pages)

    def unpad_pages(self, batch: Tensor) -> list[Tensor]:
        """Split a batch into its pages.

        Args:
            batch: `(B, C, H, W)`.

        Returns:
            `B` contiguous tensors `(1, C, h, w)`.
        """
        stride = self._get_stride(batch)
        pages = []
        for padded_page, (height, width) in zip(batch.split(1), self.sizes, strict=True):
            pages.append(padded_page[..., : height // stride, : width // stride].contiguous())
        return pages

    def get_valid_mask(self, batch: Tensor) -> Tensor:
        """Mark the pixels that belong to a page. The result is cached.

        Args:
            batch: `(B, C, H, W)`.

        Returns:
            bool `(B, 1, H, W)`, false on padding.
        """
        stride = self._get_stride(batch)
        if stride not in self._valid_mask_by_stride:
            y = torch.arange(batch.shape[-2], device=self.device) * stride
            x = torch.arange(batch.shape[-1], device=self.device) * stride
            is_valid_row = y < self.heights
            is_valid_column = x < self.widths
            self._valid_mask_by_stride[stride] = is_valid_row[:, None, :, None] & is_valid_column[:, None, None]
        return self._valid_mask_by_stride[stride]

    def zero_padding(self, batch: Tensor) -> Tensor:
        """Set the padding to zero.

        Args:
            batch: `(B, C, H, W)`. It is not modified.

        Returns:
            A tensor of the same shape and dtype.
        """
        if self.is_uniform:
            return batch
        return batch * self.get_valid_mask(batch)

    def compute_page_means(self, batch: Tensor) -> Tensor:
        """Average each channel over each page, without the padding.

        Args:
            batch: float `(B, C, H, W)`.

        Returns:
            float `(B, C, 1, 1)`.
        """
        if self.is_uniform:
            return batch.mean((2, 3), keepdim=True)
        sums = self.zero_padding(batch).sum((2, 3), keepdim=True)
        pixel_counts = self.get_valid_mask(batch).sum((2, 3), keepdim=True)
        return sums / pixel_counts

    def extend_into_padding(self, batch: Tensor, map_index: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        """Fill the padding with rows and columns of each page, such as by reflection or replication.

        Args:
            batch: `(B, C, H, W)`. It is not modified.
            map_index: Takes the indices `(L,)` along one axis and the page lengths `(B, 1)` along it, and returns
                the index to copy from, int64 `(B, L)`.

        Returns:
            A tensor of the same shape and dtype.
        """
        if self.is_uniform:
            return batch
        stride = self._get_stride(batch)
        source_rows = map_index(torch.arange(batch.shape[-2], device=self.device), self.heights // stride)
        source_columns = map_index(torch.arange(batch.shape[-1], device=self.device), self.widths // stride)
        extended = batch.gather(2, source_rows[:, None, :, None].expand_as(batch))
        return extended.gather(3, source_columns[:, None, None].expand_as(batch))

    def isolate_pages(self) -> AbstractContextManager[Any]:
        """Make spatial operations treat the edge of each page, and not of the batch, as the image boundary.

        Returns:
            A context manager. It affects `conv2d`, `pad(mode="replicate")` and
            `avg_pool2d(count_include_pad=False)` on the calling thread.
        """
        if self.is_uniform:
            return nullcontext()
        return _PageBoundaryMode(self)

    def _get_stride(self, batch: Tensor) -> int:
        """Return the factor by which `batch` is downsampled."""
        return self.height // batch.shape[-2]


class _PageBoundaryMode(TorchFunctionMode):
    """Fills the padding before each spatial operation with the values that the operation assumes outside an image."""

    def __init__(self, geometry: PaddedBatch) -> None:
        super().__init__()
        self.geometry = geometry

    @override
    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        geometry = self.geometry
        kwargs = kwargs or {}
        # `args[1]` is the weight. A 1x1 kernel reads no neighbouring pixels, so the padding cannot affect it.
        if function is torch.conv2d and args[1].shape[-2:] != (1, 1):
            return function(geometry.zero_padding(args[0]), *args[1:], **kwargs)
        # `F.pad` always forwards its mode as a keyword.
        if function is F.pad and kwargs["mode"] == "replicate":
            replicated = geometry.extend_into_padding(args[0], lambda index, length: index.minimum(length - 1))
            return function(replicated, *args[1:], **kwargs)
        if function is F.avg_pool2d and kwargs.get("count_include_pad") is False:
            valid_fraction = function(geometry.get_valid_mask(args[0]).float(), *args[1:], **kwargs)
            pooled = function(geometry.zero_padding(args[0]), *args[1:], **kwargs)
            return pooled / valid_fraction.clamp_(min=_MIN_VALID_FRACTION)
        return function(*args, **kwargs)
