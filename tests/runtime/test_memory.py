import pytest
import torch

from mdating.runtime.memory import map_with_batch_splitting


def make_limited_function(max_length):
    def double_items(batch):
        if len(batch) > max_length:
            raise torch.OutOfMemoryError
        return [2 * item for item in batch]

    return double_items


@pytest.mark.parametrize("max_length", [1, 2, 3, 7])
def test_map_with_batch_splitting_keeps_order(max_length):
    assert map_with_batch_splitting(make_limited_function(max_length), list(range(7))) == list(range(0, 14, 2))


def test_map_with_batch_splitting_reports_each_split():
    split_batches = []
    map_with_batch_splitting(make_limited_function(2), [0, 1, 2, 3, 4], on_split=split_batches.append)
    assert split_batches == [[0, 1, 2, 3, 4], [2, 3, 4]]


def test_map_with_batch_splitting_raises_for_single_item():
    with pytest.raises(torch.OutOfMemoryError):
        map_with_batch_splitting(make_limited_function(0), [0, 1])
