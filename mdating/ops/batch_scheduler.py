"""A scheduler that runs per-page code so that all pages share their GPU calls and synchronizations.

A page task is a generator that is written for one page. It yields one of two requests, and receives the response:

- A `BatchedCall`. The scheduler merges the equal calls of all tasks into one, and distributes the results to the tasks.
- A tensor. The scheduler waits until no task has a call left to make, copies all requested tensors to the host
  with one synchronization, and sends each task its NumPy array.
"""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor

from mdating.ops.tensor_ops import to_numpy_arrays


class BatchedCall:
    """One page's part of a call that several pages share. Calls with equal `function` and `options` are merged.

    Args:
        function: Takes one sequence per positional argument, with one item per page, and returns one result per page.
        *arguments: This page's item of each sequence.
        **options: Hashable keyword arguments of `function`.
    """

    def __init__(self, function: Callable[..., Sequence[Any]], *arguments: Any, **options: Any) -> None:
        self.merge_key = (function, tuple(options.items()))
        self.arguments = arguments


#: A generator that processes one page, as the module docstring describes, and returns a `Result`.
type PageTask[Result] = Generator[Tensor | BatchedCall, Any, Result]


def run_tasks[Result](tasks: Iterable[PageTask[Result]]) -> list[Result]:
    """Run page tasks to completion, interleaved so that they share calls and synchronizations.

    Args:
        tasks: Generators that have not been started.

    Returns:
        The return value of each task, in order.

    Examples:
        >>> import torch
        >>> def normalize_counts(counts):
        ...     return [count / sum(counts) for count in counts]
        >>> def compute_fraction(length):
        ...     count = yield torch.ones(length).sum()
        ...     fraction = yield BatchedCall(normalize_counts, int(count))
        ...     return fraction
        >>> run_tasks([compute_fraction(1), compute_fraction(3)])
        [0.25, 0.75]
    """
    tasks = list(tasks)
    # Each dictionary is keyed by the index of a task.
    results: dict[int, Result] = {}
    requested_tensors: dict[int, Tensor] = {}
    responses: dict[int, Any] = dict.fromkeys(range(len(tasks)))  # Sending None starts a generator.
    while responses:
        requested_calls: dict[int, BatchedCall] = {}
        for task_index, response in responses.items():
            try:
                request = tasks[task_index].send(response)
            except StopIteration as stop:
                results[task_index] = stop.value
                continue
            if isinstance(request, BatchedCall):
                requested_calls[task_index] = request
            else:
                requested_tensors[task_index] = request

        responses = {}  # releases the previous results before the next ones are allocated
        if requested_calls:
            responses = _execute_calls(requested_calls)
        else:
            arrays = to_numpy_arrays(list(requested_tensors.values()))
            responses = dict(zip(requested_tensors, arrays, strict=True))
            requested_tensors = {}
    return [results[task_index] for task_index in range(len(tasks))]


def _execute_calls(calls: Mapping[int, BatchedCall]) -> dict[int, Any]:
    """Merge equal calls, run them, and return the result for each task index."""
    task_indices_by_key = defaultdict(list)
    for task_index, call in calls.items():
        task_indices_by_key[call.merge_key].append(task_index)

    results: dict[int, Any] = {}
    for (function, options), task_indices in task_indices_by_key.items():
        arguments_by_task = [calls[task_index].arguments for task_index in task_indices]
        batched_arguments = zip(*arguments_by_task, strict=True)
        batch_results = function(*batched_arguments, **dict(options))
        results.update(zip(task_indices, batch_results, strict=True))
    return results


class batched_property[Value](cached_property[Value]):  # noqa: N801 (a decorator, named like `cached_property`)
    """A cached property whose getter is a page task, so that `get_batched_attribute` can batch it across instances.

    Args:
        create_task: The decorated generator method.
    """

    def __init__(self, create_task: Callable[[Any], PageTask[Value]]) -> None:
        super().__init__(lambda instance: run_tasks([create_task(instance)])[0])
        self.create_task = create_task
        self.__doc__ = create_task.__doc__


def get_batched_attribute(instances: Sequence[Any], name: str) -> list[Any]:
    """Read one attribute of several objects, and compute all uncached `batched_property` values together.

    Args:
        instances: The objects. One may appear several times.
        name: The name of the attribute, which may be of any kind.

    Returns:
        The value for each item of `instances`.
    """
    # The objects need not be hashable, so repeated ones are recognized by identity.
    distinct_instances = {id(instance): instance for instance in instances}.values()
    uncached_instances = []
    tasks = []
    for instance in distinct_instances:
        if name in vars(instance):
            continue
        descriptor = getattr(type(instance), name)
        if isinstance(descriptor, batched_property):
            uncached_instances.append(instance)
            tasks.append(descriptor.create_task(instance))

    for instance, value in zip(uncached_instances, run_tasks(tasks), strict=True):
        vars(instance)[name] = value  # `cached_property` keeps its value in the instance dictionary.
    return [getattr(instance, name) for instance in instances]


def request_attribute(instance: Any, name: str) -> BatchedCall:
    """Build the request by which a page task reads a `batched_property`.

    Args:
        instance: An object whose class defines the property.
        name: The name of the property.

    Returns:
        The request to yield. The task is resumed with the property's value.
    """
    return BatchedCall(get_batched_attribute, instance, name=name)


def fetch_as_numpy(call: BatchedCall) -> PageTask[np.ndarray]:
    """Run a call from a page task, with `yield from`, and copy its result to the host.

    Args:
        call: A call whose result for each page is a tensor.

    Returns:
        A subtask that returns this page's result as an array.
    """
    tensor = yield call
    array = yield tensor
    return array
