"""Time and peak memory of a Python subprocess. This module does not import torch."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mdating.errors import MdatingError

REPOSITORY_ROOT = Path(__file__).parents[1]

_MAX_ERROR_LENGTH = 500
_KILOBYTES_PER_GIGABYTE = 1e6


@dataclass(frozen=True, kw_only=True)
class ProcessMeasurement:
    """The resource usage and output of a process that has succeeded.

    Attributes:
        seconds: Its wall time or CPU time.
        peak_gigabytes: Its maximum resident set size, as Linux reports it. This is at least that of the parent at
            the time of the fork.
        output: Its standard output.
    """

    seconds: float
    peak_gigabytes: float
    output: str


def measure_python_process(arguments: Sequence[str], *, cpu_time: bool = False) -> ProcessMeasurement:
    """Run the current Python interpreter in the repository root, and wait until it exits.

    Args:
        arguments: The interpreter's arguments, such as `["-m", "mdating", "--help"]`. Paths must be absolute.
        cpu_time: Whether to report user plus system CPU time instead of wall time.

    Returns:
        The measurement.

    Raises:
        MdatingError: If the process fails. The message includes the end of its standard error.
    """
    command = [sys.executable, *arguments]
    start_time = time.perf_counter()
    with (
        tempfile.TemporaryFile("w+") as error_file,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=error_file, text=True, cwd=REPOSITORY_ROOT) as process,
    ):
        assert process.stdout is not None
        output = process.stdout.read()
        _, wait_status, usage = os.wait4(process.pid, 0)  # Unlike `Popen.wait`, this returns the resource usage.
        if wait_status != 0:
            error_file.seek(0)
            error_tail = error_file.read()[-_MAX_ERROR_LENGTH:]
            exit_code = os.waitstatus_to_exitcode(wait_status)
            raise MdatingError(f"{' '.join(command)} failed with exit code {exit_code}: {error_tail}")
    seconds = usage.ru_utime + usage.ru_stime if cpu_time else time.perf_counter() - start_time
    return ProcessMeasurement(seconds=seconds, peak_gigabytes=usage.ru_maxrss / _KILOBYTES_PER_GIGABYTE, output=output)
