import json
from pathlib import Path

from benchmarks import training_runs
from benchmarks.commands.training_rows import measure_training
from benchmarks.processes import ProcessMeasurement
from mdating.io.atomic_write import write_text


def test_measure_training_returns_cells_in_header_order(tmp_path, monkeypatch):
    def simulate_training(arguments, *, cpu_time):
        run_directory = Path(arguments[-1].removeprefix("hydra.run.dir="))
        metrics = {"seconds": {"features": 1}, "interval_error": 2, "mae": 3}
        write_text(run_directory / "metrics.json", json.dumps(metrics))
        return ProcessMeasurement(seconds=12, peak_gigabytes=1.5, output="")

    monkeypatch.setattr(training_runs, "measure_python_process", simulate_training)

    assert measure_training("recipe", tmp_path, cpu_time=False) == ["recipe", "12.0", "1.0", "1.5", "2.0", "3.0"]
