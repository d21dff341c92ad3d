"""Runs of `python -m mdating.train` that keep their cache and their output in one working directory."""

import io
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from benchmarks.processes import ProcessMeasurement, measure_python_process

#: The subdirectory of the working directory into which a run writes its output.
RUN_DIRECTORY_NAME = "run"


def train_in_process(working_directory: Path, overrides: Sequence[str]) -> None:
    """Run one training job in the current process, and discard its console output.

    Args:
        working_directory: The parent of the feature cache and of the run directory.
        overrides: Hydra overrides.
    """
    from mdating import train

    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        train.main([*overrides, *_make_directory_overrides(working_directory)])


def measure_training_process(
    working_directory: Path, overrides: Sequence[str], *, cpu_time: bool = False
) -> ProcessMeasurement:
    """Run one training job in a subprocess.

    Args:
        working_directory: The absolute parent of the feature cache and of the run directory.
        overrides: Hydra overrides.
        cpu_time: Whether to report CPU time instead of wall time.

    Returns:
        The duration, peak memory and output of the process.

    Raises:
        MdatingError: If the job fails.
    """
    arguments = ["-m", "mdating.train", *overrides, *_make_directory_overrides(working_directory)]
    return measure_python_process(arguments, cpu_time=cpu_time)


def _make_directory_overrides(working_directory: Path) -> list[str]:
    return [f"cache_dir={working_directory / 'cache'}", f"hydra.run.dir={working_directory / RUN_DIRECTORY_NAME}"]
