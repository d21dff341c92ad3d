"""The coverage of a model that is built on a base, on its own collection and on collections that neither has seen."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import mdating
from benchmarks.reliability.coverage import measure_coverage
from benchmarks.reliability.inputs import BenchmarkInputs
from benchmarks.reliability.rate import Rate
from mdating import train
from mdating.inference.model import Model

_COLLECTION_NAME = "latin-early-modern"


def measure_base_calibration(inputs: BenchmarkInputs) -> Iterator[Rate]:
    """Train a model on `latin-early-modern` with `inputs.model` as its base, and date the held-out pages with both.

    Args:
        inputs: The base and the pages.

    Yields:
        The cross-validated coverage on `latin-early-modern`, and the coverage of both models on the held-out pages.
    """
    model = _train_on_base(inputs.data_directory / _COLLECTION_NAME, inputs.model_path)
    metrics = model.card.metrics
    assert metrics.coverage80 is not None
    page_count = model.card.test_page_count
    yield Rate(
        "Built model, own collection: coverage",
        metrics.coverage80 * page_count,
        page_count,
        target="80%",
        detail=f"MAE {metrics.mae:.1f}, width {metrics.width80:.0f}",
    )

    entries = inputs.held_out_entries
    datings = model.predict([entry.page for entry in entries])
    yield measure_coverage("Built model, other collections", datings, entries)
    yield measure_coverage("The base alone, other collections", inputs.held_out_datings, entries)


def _train_on_base(corpus_directory: Path, base_path: Path) -> Model:
    with TemporaryDirectory() as run_directory:
        overrides = [f"data.root={corpus_directory}", f"base={base_path}", f"hydra.run.dir={run_directory}"]
        with redirect_stdout(sys.stderr):
            train.main([*overrides, "compare.enabled=false"])
        return mdating.load(Path(run_directory))
