"""A parallel map over whole work items, which is faster than parallelizing each small tensor operation."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context

import torch
from threadpoolctl import ThreadpoolController

from mdating.runtime.cpus import count_threads
from mdating.runtime.default_precision import with_default_precision
from mdating.runtime.torch_internals import set_mkl_thread_limit


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], *, worker_count: int, prefetch_count: int
) -> Iterator[Result]:
    """Apply `function` to each item on worker threads, which divide torch's intra-op threads between them.

    Each call runs in a copy of the caller's context variables, and inside `use_default_precision`. Closing the
    iterator cancels the pending calls.

    Args:
        function: The function to apply.
        items: Its arguments.
        worker_count: The number of worker threads. With fewer than 2, the calling thread does the work.
        prefetch_count: The maximum number of results per worker that are computed ahead of the consumer.

    Yields:
        The result for each item, in the order of `items`.
    """
    function = with_default_precision(function)
    if worker_count < 2:
        yield from map(function, items)
        return

    openmp = ThreadpoolController().select(user_api="openmp")
    threads_per_worker = max(1, count_threads() // worker_count)
    executor = ThreadPoolExecutor(
        worker_count, initializer=_limit_current_thread, initargs=(openmp, threads_per_worker)
    )
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(executor.submit(copy_context().run, function, item))
            if len(pending) > prefetch_count * worker_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        executor.shutdown(cancel_futures=True)


def _limit_current_thread(openmp: ThreadpoolController, thread_count: int) -> None:
    """Limit intra-op threads for this thread only; `torch.set_num_threads` would also affect later threads."""
    # torch initializes a thread on its first call, which would reset the limits if it came after them.
    torch.get_num_threads()
    openmp.limit(limits=thread_count)
    set_mkl_thread_limit(thread_count)
