import torch

from mdating.ops import batch_scheduler
from mdating.ops.batch_scheduler import BatchedCall, batched_property, get_batched_attribute, run_tasks


def test_run_tasks_merges_only_calls_with_equal_options():
    batches = []

    def scale_values(values, *, factor):
        batches.append((values, factor))
        return [value * factor for value in values]

    def scale_value(value, factor):
        return (yield BatchedCall(scale_values, value, factor=factor))

    assert run_tasks([scale_value(1, 10), scale_value(2, 100), scale_value(3, 10)]) == [10, 200, 30]
    assert batches == [((1, 3), 10), ((2,), 100)]


def test_run_tasks_copies_tensors_of_unequal_tasks_together(monkeypatch):
    copy_sizes = []

    def record_copy(tensors):
        copy_sizes.append(len(tensors))
        return [tensor.numpy() for tensor in tensors]

    def fetch_after_calls(call_count):
        for _ in range(call_count):
            yield BatchedCall(list, None)
        array = yield torch.tensor(call_count)
        return int(array)

    monkeypatch.setattr(batch_scheduler, "to_numpy_arrays", record_copy)
    assert run_tasks(map(fetch_after_calls, [0, 3, 1])) == [0, 3, 1]
    assert [size for size in copy_sizes if size] == [3]


def test_get_batched_attribute_computes_each_instance_once():
    batches = []

    def negate_values(values):
        batches.append(values)
        return [-value for value in values]

    class Number:
        def __init__(self, value):
            self.value = value

        @batched_property
        def negated(self):
            return (yield BatchedCall(negate_values, self.value))

    cached, first, second = map(Number, [1, 2, 3])
    assert cached.negated == -1
    assert get_batched_attribute([cached, first, second, first], "negated") == [-1, -2, -3, -2]
    assert batches == [(1,), (2, 3)]
