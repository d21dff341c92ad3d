"""The timed training runs, each of which starts from an empty feature cache."""

import json
import tempfile
from pathlib import Path

from benchmarks.training_runs import RUN_DIRECTORY_NAME, measure_training_process

#: The Hydra overrides of each run. `recipe` is the default estimator on hand-crafted features, without page analysis.
OVERRIDES_BY_TRAINING = {
    "kertas_fusion": ["+experiment=kertas_fusion"],
    "mps_augmentation": ["+experiment=mps_augmentation"],
    "recipe": ["views=[quadhinge,quadhinge_long]", "ordinal.components=384", "ink.scale_by=lines", "ink.survey=false"],
}
TRAINING_HEADERS = ("Run", "Seconds", "Extraction, wall seconds", "Peak GB", "Interval error", "MAE")


def measure_training(training_name: str, corpus_directory: Path, *, cpu_time: bool) -> list[str]:
    """Run one training in a new process.

    Args:
        training_name: A key of `OVERRIDES_BY_TRAINING`.
        corpus_directory: Absolute root directory of a dated corpus.
        cpu_time: Whether the total duration is CPU time instead of wall time.

    Returns:
        A table cell for each of `TRAINING_HEADERS`.

    Raises:
        MdatingError: If the training fails.
    """
    overrides = [*OVERRIDES_BY_TRAINING[training_name], f"data.root={corpus_directory}"]
    with tempfile.TemporaryDirectory() as directory:
        measurement = measure_training_process(Path(directory), overrides, cpu_time=cpu_time)
        metrics = json.loads(Path(directory, RUN_DIRECTORY_NAME, "metrics.json").read_text(encoding="utf-8"))
    values = (
        measurement.seconds,
        metrics["seconds"]["features"],
        measurement.peak_gigabytes,
        metrics["interval_error"],
        metrics["mae"],
    )
    return [training_name, *(f"{value:.1f}" for value in values)]
