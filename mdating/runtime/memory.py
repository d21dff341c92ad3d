"""Recovery from running out of device memory."""

from collections.abc import Callable, Iterable

import torch


def map_with_batch_splitting[Item, Result](
    function: Callable[[list[Item]], Iterable[Result]],
    batch: list[Item],
    *,
    on_split: Callable[[list[Item]], None] | None = None,
) -> list[Result]:
    """Call `function` on a batch, and recursively on its two halves if the device runs out of memory.

    Args:
        function: Computes one result for each item of a batch.
        batch: The items.
        on_split: Called with each batch that did not fit, so that the caller can make later batches smaller.

    Returns:
        The result for each item, in the order of `batch`.

    Raises:
        torch.OutOfMemoryError: If a batch of one item does not fit.
    """
    try:
        return list(function(batch))
    except torch.OutOfMemoryError:
        if len(batch) == 1:
            raise

    # The retry is outside the `except` block, where the traceback would keep the failed call's tensors alive.
    if on_split is not None:
        on_split(batch)
    split_index = len(batch) // 2
    first_results = map_with_batch_splitting(function, batch[:split_index], on_split=on_split)
    second_results = map_with_batch_splitting(function, batch[split_index:], on_split=on_split)
    return first_results + second_results
