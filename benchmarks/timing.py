"""Best-of-N timing of a function in the current process."""

import time
from collections.abc import Callable
from typing import NamedTuple

import torch

_clock: Callable[[], float] = time.perf_counter


class Timing[Result](NamedTuple):
    """The outcome of timing a function.

    Attributes:
        seconds: Duration of the fastest run.
        result: Return value of the last run.
    """

    seconds: float
    result: Result


def select_clock(*, cpu_time: bool) -> None:
    """Select the clock of all later calls of `time_function`.

    Args:
        cpu_time: Whether to use the CPU time of the process instead of wall time.
    """
    global _clock
    _clock = time.process_time if cpu_time else time.perf_counter


def time_function[Result](
    function: Callable[[], Result], *, max_run_count: int = 5, budget_seconds: float = 4.0
) -> Timing[Result]:
    """Run a function repeatedly, and report its fastest run. Each run includes the GPU work that it queues.

    Args:
        function: The function to time.
        max_run_count: Maximum number of runs, at least 1.
        budget_seconds: No further run starts once the runs have taken this long in total. Must be positive.

    Returns:
        The shortest duration, and the last return value.
    """
    durations: list[float] = []
    while len(durations) < max_run_count and sum(durations) < budget_seconds:
        start_time = _clock()
        result = function()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        durations.append(_clock() - start_time)
    return Timing(min(durations), result)
