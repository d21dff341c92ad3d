"""Timing of per-page work, with every thread available to mdating and to its peers alike."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from benchmarks.page_sample import PageSample
from benchmarks.timing import Timing, time_function
from mdating.features.extraction.batch_loader import stream_batches


def time_mdating[Result](
    function: Callable[[Tensor], Result], images: Sequence[np.ndarray], *, sample: PageSample
) -> Timing[list[Result]]:
    """Time a function of mdating on each image, scheduled as the feature pipeline schedules pages.

    Args:
        function: Takes a tensor of shape (1, 1, *image.shape).
        images: The inputs. Their transfer to the device is timed too.
        sample: Provides the device.

    Returns:
        The duration for all images, and the result for each.
    """

    def compute_batch(batch: list[Tensor]) -> list[Result]:
        return [function(image) for image in batch]

    def process_images() -> list[Result]:
        results = stream_batches(
            images,
            load=sample.to_tensor,
            compute=compute_batch,
            get_shape=lambda image: image.shape[-2:],
            device=sample.device,
        )
        return list(results)

    return time_function(process_images)


def time_peer[Item, Result](
    make_function: Callable[[int], Callable[[Item], Result]], items: Sequence[Item]
) -> Timing[list[Result]]:
    """Time a peer with its own thread pool and with one thread per item, and report the faster.

    Args:
        make_function: Takes the number of items that will be processed concurrently, and returns the function that
            processes one item. It is not timed.
        items: The inputs.

    Returns:
        The duration for all items, and the result for each.
    """
    thread_count = torch.get_num_threads()
    timings = [
        _time_workers(make_function(worker_count), items, worker_count=worker_count, thread_count=thread_count)
        for worker_count in {1, thread_count}
    ]
    return min(timings, key=lambda timing: timing.seconds)


def time_opencv_peer[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> Timing[list[Result]]:
    """Apply `time_peer` to a function that uses OpenCV, whose threads are divided among the workers.

    Args:
        function: Processes one item.
        items: The inputs.

    Returns:
        The duration for all items, and the result for each.
    """
    import cv2

    def configure_threads(worker_count: int) -> Callable[[Item], Result]:
        cv2.setNumThreads(torch.get_num_threads() // worker_count)
        return function

    return time_peer(configure_threads, items)


def _time_workers[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], *, worker_count: int, thread_count: int
) -> Timing[list[Result]]:
    """Time `function` on all items, with `thread_count` OpenMP threads divided among `worker_count` workers."""
    if worker_count == 1:
        return time_function(lambda: list(map(function, items)))

    def limit_worker_threads() -> None:
        torch.get_num_threads()  # torch initializes a thread at its first call, which would reset the limit.
        threadpool_limits(thread_count // worker_count, "openmp")

    with ThreadPoolExecutor(worker_count, initializer=limit_worker_threads) as executor:
        return time_function(lambda: list(executor.map(function, items)))
