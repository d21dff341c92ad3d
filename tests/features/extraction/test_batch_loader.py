import time

import pytest
import torch

from mdating.errors import MdatingError
from mdating.features.extraction.batch_loader import compute_in_batches, stream_batches

CPU = torch.device("cpu")


def get_shape(_):
    return (10, 10)


def test_stream_batches_yields_results_in_input_order():
    def load_item(item):
        time.sleep(0.001 * (item % 3 == 0))  # Make the workers finish out of order.
        return item

    results = stream_batches(range(60), load=load_item, compute=list, get_shape=get_shape, device=CPU)

    assert list(results) == list(range(60))


def test_stream_batches_limits_the_prefetched_items():
    loaded_items = []

    def load_item(item):
        loaded_items.append(item)
        return item

    max_prefetched_count = 4 * torch.get_num_threads() + 2
    results = stream_batches(range(200), load=load_item, compute=list, get_shape=get_shape, device=CPU)
    for index, _ in enumerate(results):
        time.sleep(0.0005)  # Let the workers run ahead as far as they can.
        assert len(loaded_items) <= index + max_prefetched_count


def test_stream_batches_keeps_the_thread_count_of_the_caller():
    thread_count = torch.get_num_threads()

    list(stream_batches(range(20), load=str, compute=list, get_shape=get_shape, device=CPU))

    assert torch.get_num_threads() == thread_count


def test_compute_in_batches_reduces_the_batch_size_after_running_out_of_memory():
    failed_batch_sizes = []

    def compute_batch(batch):
        if len(batch) > 3:
            failed_batch_sizes.append(len(batch))
            raise torch.OutOfMemoryError
        return batch

    results = compute_in_batches(range(60), compute=compute_batch, get_shape=get_shape, max_pixels=1200)

    assert list(results) == list(range(60))
    assert failed_batch_sizes == [12, 6, 6]


def test_compute_in_batches_reports_a_single_page_that_does_not_fit():
    def raise_out_of_memory(_):
        raise torch.OutOfMemoryError

    with pytest.raises(MdatingError, match="Set device to cpu"):
        list(compute_in_batches(range(4), compute=raise_out_of_memory, get_shape=get_shape, max_pixels=1200))
