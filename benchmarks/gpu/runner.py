"""Execution of table rows in a worker process, with timeouts, so that each row fails independently."""

import multiprocessing
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.pool import Pool
from typing import NamedTuple
from unittest.mock import patch

import torch
from torch import nn

from mdating.features import resnet

_MAX_ERROR_LENGTH = 300


@dataclass(frozen=True, kw_only=True)
class RowResult:
    """The outcome of one row.

    Attributes:
        summary: What was measured, or why the row failed.
        has_failed: Whether the devices disagreed, or the row raised an exception or timed out.
        cpu_seconds: Duration on the CPU, if it was measured.
        device_seconds: Duration on the device under test, if it was measured.
    """

    summary: str
    has_failed: bool = False
    cpu_seconds: float | None = None
    device_seconds: float | None = None


class RowTask(NamedTuple):
    """A pending row.

    Attributes:
        name: The row's name in the table.
        measure_row: A picklable function of the device under test.
    """

    name: str
    measure_row: Callable[[torch.device], RowResult]


def run_task(task: RowTask, device: torch.device) -> RowResult:
    """Run one row in the current process, with random ResNet-18 weights instead of a download.

    Args:
        task: The row.
        device: The device under test.

    Returns:
        The row's result. An exception or `SystemExit` becomes a failed result.
    """
    try:
        with patch.object(resnet, "load_pretrained_resnet18", _build_random_resnet18):
            return task.measure_row(device)
    except (Exception, SystemExit) as error:
        single_line_message = " ".join(str(error).split())
        return RowResult(summary=f"{type(error).__name__}: {single_line_message[:_MAX_ERROR_LENGTH]}", has_failed=True)


def run_tasks(tasks: Sequence[RowTask], device: torch.device, *, deadline: float) -> Iterator[tuple[str, RowResult]]:
    """Run rows in order, in a worker process. Each may take half of the remaining time, and the last all of it.

    Args:
        tasks: The rows.
        device: The device under test.
        deadline: The `time.monotonic` value by which all rows must end.

    Yields:
        Each row's name and result.
    """
    pending_tasks = deque(tasks)
    while pending_tasks:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            while pending_tasks:
                task = pending_tasks.popleft()
                timeout = max(0, deadline - time.monotonic())
                if pending_tasks:
                    timeout /= 2
                result = _run_in_worker(pool, task, device, timeout=timeout)
                yield task.name, result
                if result.has_failed:
                    break  # The worker may be busy or have a corrupt device state, so a new one takes over.


def _run_in_worker(pool: Pool, task: RowTask, device: torch.device, *, timeout: float) -> RowResult:
    try:
        return pool.apply_async(run_task, (task, device)).get(timeout)
    except multiprocessing.TimeoutError:
        return RowResult(summary=f"timed out after {timeout:.0f} seconds", has_failed=True)


def _build_random_resnet18(**_options: object) -> nn.Module:
    from torchvision.models import resnet18

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return resnet18().eval()
