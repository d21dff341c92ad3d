"""Streaming pages from files through a device, with a bounded number of them in memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import torch

from mdating.errors import MdatingError
from mdating.runtime.cpus import count_threads
from mdating.runtime.default_precision import with_default_precision
from mdating.runtime.memory import map_with_batch_splitting
from mdating.runtime.thread_pool import map_in_threads

MAX_BATCH_PAGES = 128
#: Positions in a padded batch must fit int32, even after augmentation has enlarged the pages.
MAX_BATCH_PIXELS = 1 << 28

#: The peak working memory of the view that needs the most.
_GPU_BYTES_PER_PIXEL = 200

_MAX_WORKER_COUNT = 16
#: With at least two workers, decoding runs in the background while the calling thread drives the GPU.
_MIN_GPU_WORKER_COUNT = 2
# The number of items that each worker may run ahead of the consumer.
_CPU_PREFETCH_COUNT = 4
_GPU_PREFETCH_COUNT = 8


@with_default_precision
def stream_batches[Item, Loaded, Result](
    items: Sequence[Item],
    *,
    load: Callable[[Item], Loaded],
    compute: Callable[[list[Loaded]], list[Result]],
    get_shape: Callable[[Loaded], tuple[int, ...]],
    device: torch.device,
) -> Iterator[Result]:
    """Load and process items in parallel, in the way that suits the device.

    On the CPU, each thread loads and processes one whole item at a time. That is faster than dividing each tensor
    operation between the threads. On a GPU, the threads only load, and the calling thread processes batches.

    Args:
        items: The items to process, usually pages.
        load: Function that reads and decodes one item. It must be thread-safe.
        compute: Function from a batch of loaded items to one result for each. It must be thread-safe.
        get_shape: Function that returns the (height, width) of a loaded item. It is called only for a GPU.
        device: The device on which `compute` works.

    Yields:
        The result of each item, in the order of `items`.

    Raises:
        MdatingError: If a single item does not fit the memory of the GPU.
    """

    def process_item(item: Item) -> Result:
        return compute([load(item)])[0]

    worker_count = min(count_threads(), _MAX_WORKER_COUNT, len(items))
    if device.type != "cuda":
        yield from map_in_threads(process_item, items, worker_count=worker_count, prefetch_count=_CPU_PREFETCH_COUNT)
        return

    free_byte_count, _ = torch.cuda.mem_get_info(device)
    max_pixels = min(free_byte_count // _GPU_BYTES_PER_PIXEL, MAX_BATCH_PIXELS)
    worker_count = max(_MIN_GPU_WORKER_COUNT, worker_count)
    yield from compute_in_batches(
        map_in_threads(load, items, worker_count=worker_count, prefetch_count=_GPU_PREFETCH_COUNT),
        compute=compute,
        get_shape=get_shape,
        max_pixels=max_pixels,
    )


def compute_in_batches[Loaded, Result](
    loaded_items: Iterable[Loaded],
    *,
    compute: Callable[[list[Loaded]], list[Result]],
    get_shape: Callable[[Loaded], tuple[int, ...]],
    max_pixels: int,
) -> Iterator[Result]:
    """Group consecutive items into batches, and process each batch.

    A batch that runs out of memory is split and retried, and later batches are limited to half of its size.

    Args:
        loaded_items: The items to process.
        compute: Function from a batch of items to one result for each.
        get_shape: Function that returns the (height, width) of an item.
        max_pixels: The initial limit on the pixels of a batch, after padding to one size. A larger item is processed
            alone. A batch also has at most `MAX_BATCH_PAGES` items.

    Yields:
        The result of each item, in the order of `loaded_items`.

    Raises:
        MdatingError: If a batch of one item runs out of memory.
    """

    def count_batch_pixels(batch: Sequence[Loaded]) -> int:
        return count_padded_pixels([get_shape(item) for item in batch])

    def reduce_max_pixels(failed_batch: Sequence[Loaded]) -> None:
        nonlocal max_pixels
        max_pixels = count_batch_pixels(failed_batch) // 2

    def process_batch(batch: list[Loaded]) -> list[Result]:
        try:
            return map_with_batch_splitting(compute, batch, on_split=reduce_max_pixels)
        except torch.OutOfMemoryError as error:
            raise MdatingError("The GPU ran out of memory with a batch size of 1 page. Set device to cpu.") from error

    batch: list[Loaded] = []
    for item in loaded_items:
        is_full = len(batch) == MAX_BATCH_PAGES or count_batch_pixels([*batch, item]) > max_pixels
        if batch and is_full:
            yield from process_batch(batch)
            batch = []
        batch.append(item)
    if batch:
        yield from process_batch(batch)


def count_padded_pixels(shapes: Sequence[Sequence[int]]) -> int:
    """Count the pixels of a batch in which every image is padded to the largest height and width.

    Args:
        shapes: The (height, width) of each image; at least one.

    Returns:
        The number of pixels, including the padding.
    """
    heights, widths = zip(*shapes, strict=True)
    return len(shapes) * max(heights) * max(widths)
