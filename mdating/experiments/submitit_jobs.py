"""Keeping a sweep running after a job of Hydra's submitit launcher ends without a result.

The launcher raises at the first job that was killed, cancelled or timed out, while the others are still running. It
cannot be subclassed, because Hydra instantiates launchers only from the namespace package `hydra_plugins`.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

from hydra.core.utils import JobReturn, JobStatus

#: Called with the index, the overrides and the cause of a job that has no result.
type LostJobCallback = Callable[[int, Sequence[str], str], None]


@dataclass(frozen=True)
class _GuardedJob:
    """A submitit job whose `results`, the only method that the launcher calls, does not raise if it was killed."""

    job: Any
    index: int
    overrides: Sequence[str]
    on_lost_job: LostJobCallback

    def results(self) -> list[JobReturn]:
        from submitit.core.utils import UncompletedJobError

        try:
            return self.job.results()
        except UncompletedJobError:
            cause = f"the job ended without a result (state {self.job.state}); see {self.job.paths.stderr}"
            self.on_lost_job(self.index, self.overrides, cause)
            # Hydra's sweeper stops at any other status.
            return [JobReturn(status=JobStatus.COMPLETED)]


@contextmanager
def await_all_submitit_jobs(on_lost_job: LostJobCallback) -> Iterator[None]:
    """Make the submitit launcher wait for every job, inside the context.

    Args:
        on_lost_job: Called for each job that ends without a result.

    Yields:
        Nothing.
    """
    from submitit import AutoExecutor

    map_array = AutoExecutor.map_array

    def submit_guarded_jobs(executor: AutoExecutor, launcher: Any, *arguments: Sequence[Any]) -> list[_GuardedJob]:
        overrides_by_job, _, job_indices, *_ = arguments
        jobs = map_array(executor, launcher, *arguments)
        return [
            _GuardedJob(job, index, overrides, on_lost_job)
            for job, index, overrides in zip(jobs, job_indices, overrides_by_job, strict=True)
        ]

    with patch.object(AutoExecutor, "map_array", submit_guarded_jobs):
        yield
