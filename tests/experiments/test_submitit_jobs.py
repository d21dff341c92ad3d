"""Sweeps with submitit's local executor, in which the test kills one job."""

import os
import signal
import time
from pathlib import Path

import pytest
import submitit

from tests.helpers.cli import read_csv_rows
from tests.helpers.training import run_train_command

pytestmark = pytest.mark.slow

FAST_OVERRIDES = (
    "data.sample.manuscripts=6 data.sample.pages=1 ink.binarizer=otsu ink.extent=raw views=[hinge] "
    "augmentation.copies=0 split.folds=2 validation.folds=2"
)
START_TIMEOUT = 120  # seconds


def kill_job(job):
    """Wait until the local executor's controller has started the job's process, and kill that process."""
    controller_id = job.job_id
    children_path = Path(f"/proc/{controller_id}/task/{controller_id}/children")
    deadline = time.monotonic() + START_TIMEOUT
    while not children_path.read_text() and time.monotonic() < deadline:
        time.sleep(0.01)
    os.kill(int(children_path.read_text()), signal.SIGKILL)


@pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="The kernel does not list child processes")
def test_sweep_awaits_and_ranks_other_jobs_after_one_is_killed(tmp_path, monkeypatch, capsys):
    map_array = submitit.AutoExecutor.map_array

    def submit_and_kill_first_job(executor, *arguments):
        jobs = map_array(executor, *arguments)
        kill_job(jobs[0])
        return jobs

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(submitit.AutoExecutor, "map_array", submit_and_kill_first_job)
    monkeypatch.setattr(submitit.Job, "_results_timeout_s", 0)

    exit_status = run_train_command(f"hydra/launcher=submitit_local seed=1,2 {FAST_OVERRIDES} -m")

    assert exit_status == 1
    assert [row["settings"] for row in read_csv_rows(Path("sweep/ranking.csv"))] == ["seed=2"]
    assert "job 0 (seed=1) failed: the job ended without a result" in capsys.readouterr().err
    assert "ended without a result" in Path("sweep/0/error.txt").read_text()
