import pytest

from benchmarks.processes import measure_python_process
from mdating.errors import MdatingError
from tests.helpers.paths import REPOSITORY_ROOT


def test_measure_python_process_runs_in_repository_root(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    measurement = measure_python_process(["-c", "import os; print(os.getcwd())"])

    assert REPOSITORY_ROOT.samefile(measurement.output.strip())


def test_measure_python_process_raises_with_standard_error():
    with pytest.raises(MdatingError, match="ZeroDivisionError"):
        measure_python_process(["-c", "1 / 0"])
