"""Measure time and peak memory on large corpora: extraction from morphed copies, and fitting on noisy features."""

import argparse
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import torch
from PIL import Image
from torch import Tensor

from benchmarks.corpus_features import CONTOUR_VIEW_NAMES, extract_corpus_features
from benchmarks.processes import measure_python_process
from benchmarks.timing import time_function
from benchmarks.training_runs import measure_training_process, train_in_process
from mdating.corpus.corpus import load_corpus
from mdating.corpus.pages import Page, list_pages
from mdating.experiments import dating_job
from mdating.features.extraction.batch_loader import stream_batches
from mdating.features.extraction.pipeline import FeaturePipeline
from mdating.features.extraction.result import ExtractionResult
from mdating.ink.morphing import morph
from mdating.models.estimator import Estimator
from mdating.models.estimators.fusion import FusionEstimator
from mdating.models.estimators.ordinal import OrdinalEstimator
from mdating.models.estimators.svm import SvmEstimator
from mdating.report.console import exit_on_user_error, make_console, print_tables
from mdating.report.table import Table


class _EstimatorSetup(NamedTuple):
    """An estimator with fixed hyperparameters, and the views that it is fitted on."""

    estimator: Estimator
    view_names: Sequence[str]


_CPU = torch.device("cpu")
_ESTIMATOR_SETUPS = {
    "ordinal": _EstimatorSetup(OrdinalEstimator(ridge=0.008), ["quadhinge", "cohinge"]),
    "svm": _EstimatorSetup(SvmEstimator(C=1.0), ["quadhinge"]),
    "fusion": _EstimatorSetup(FusionEstimator(lam=0.01), ["quadhinge", "hinge", "tcc", "deltahinge"]),
}
_DEFAULT_RUN = "run"  # The value of `--fit` that selects a complete default training run.
_EXTRACTION_PAGE_COUNTS = (400, 4000)
_FIT_PAGE_COUNT = 30_000
_PAGES_PER_MANUSCRIPT = 3


def _write_morphed_copies(corpus_directory: Path, output_directory: Path, *, copy_count: int) -> None:
    """Write distinct images, under file names that give each the date 1300."""
    pages = list_pages(corpus_directory)

    def write_copy(copy_index: int) -> None:
        grey = torch.from_numpy(pages[copy_index % len(pages)].read().grey)[None, None]
        morphed = morph(grey, seed=copy_index)[0, 0].numpy()
        Image.fromarray(morphed).save(output_directory / f"MPS1300_{copy_index:04}.jpg")

    output_directory.mkdir()
    # The batch loader serves as a thread pool that divides torch's threads among its workers.
    list(stream_batches(range(copy_count), load=write_copy, compute=list, get_shape=lambda _: (), device=_CPU))


def _measure_extraction(corpus_directory: Path, *, page_count: int) -> list[str]:
    """Extract the contour features of `page_count` morphed pages in a subprocess, and return the table row."""
    with tempfile.TemporaryDirectory() as directory:
        pages_directory = Path(directory, "pages")
        _write_morphed_copies(corpus_directory, pages_directory, copy_count=page_count)
        overrides = [
            "+experiment=mps_augmentation",
            "augmentation.copies=0",
            "compare.enabled=false",
            "shard.index=0",  # A shard job only extracts.
            f"views=[{','.join(CONTOUR_VIEW_NAMES)}]",
            f"data.root={pages_directory}",
        ]
        measurement = measure_training_process(Path(directory), overrides)
    title = f"five contour features of {page_count} pages"
    return [title, f"{measurement.seconds:.0f}", f"{measurement.peak_gigabytes:.1f}"]


def _measure_fit(corpus_directory: Path, fit_name: str, *, title: str) -> list[str]:
    """Run `--fit` in a subprocess, which isolates its peak memory, and return the table row."""
    arguments = ["-m", "benchmarks.scaling", "--pages", str(corpus_directory), "--fit", fit_name]
    measurement = measure_python_process(arguments)
    return [title, f"{float(measurement.output):.0f}", f"{measurement.peak_gigabytes:.1f}"]


def _draw_noise_factors(features: Tensor) -> Tensor:
    """Draw a factor from [0.5, 1.5) for each feature value, so that repeated pages become distinct."""
    return torch.rand_like(features).add_(0.5)


def _time_estimator_fit(corpus_directory: Path, setup: _EstimatorSetup) -> float:
    dataset = extract_corpus_features(corpus_directory, setup.view_names, device=_CPU)
    dataset = dataset.select_rows(torch.arange(_FIT_PAGE_COUNT) % len(dataset))
    torch.manual_seed(0)
    noisy_features = {name: values.mul_(_draw_noise_factors(values)) for name, values in dataset.features.items()}
    start_time = time.perf_counter()
    setup.estimator.fit(replace(dataset, features=noisy_features))
    return time.perf_counter() - start_time


def _time_default_run(corpus_directory: Path) -> float:
    """Time the default training and its report, on a corpus whose pages are each repeated as a new manuscript."""
    corpus = load_corpus(corpus_directory)
    source_pages = [entry.page for entry in corpus.entries]
    source_indices = []
    entries = []
    for index in range(_FIT_PAGE_COUNT):
        manuscript_index = index // _PAGES_PER_MANUSCRIPT
        source_index = manuscript_index % len(corpus.entries)
        source_indices.append(source_index)
        source_entry = corpus.entries[source_index]
        entries.append(replace(source_entry, manuscript=f"copy {manuscript_index}", writer=None, fold=None))
    extract_features = FeaturePipeline.extract_features

    def extract_noisy_copies(
        feature_pipeline: FeaturePipeline, _pages: Sequence[Page]
    ) -> Iterator[tuple[int, ExtractionResult]]:
        source_results = dict(extract_features(feature_pipeline, source_pages))
        for index, source_index in enumerate(source_indices):
            source_result = source_results[source_index]
            features = {name: values * _draw_noise_factors(values) for name, values in source_result.features.items()}
            # A distinct hash keeps the copy from being dropped as a duplicate.
            yield index, replace(source_result, pixel_hash=str(index), features=features)

    with (
        tempfile.TemporaryDirectory() as directory,
        patch.object(dating_job, "load_corpus", return_value=replace(corpus, entries=entries)),
        patch.object(FeaturePipeline, "extract_features", extract_noisy_copies),
    ):
        overrides = [f"data.root={corpus_directory}"]
        return time_function(lambda: train_in_process(Path(directory), overrides), max_run_count=1).seconds


def _measure_all_workloads(corpus_directory: Path) -> Table:
    rows = [_measure_extraction(corpus_directory, page_count=page_count) for page_count in _EXTRACTION_PAGE_COUNTS]
    for fit_name, setup in _ESTIMATOR_SETUPS.items():
        title = f"{fit_name} on {_FIT_PAGE_COUNT:,} pages' {', '.join(setup.view_names)}"
        rows.append(_measure_fit(corpus_directory, fit_name, title=title))
    title = f"a default run on {_FIT_PAGE_COUNT:,} pages, without their extraction"
    rows.append(_measure_fit(corpus_directory, _DEFAULT_RUN, title=title))
    return Table("Scaling", ("Workload", "Seconds", "Peak GB"), rows)


def main(arguments: Sequence[str] | None = None) -> None:
    """Print the table of all workloads, or the seconds of the one that `--fit` selects.

    Args:
        arguments: Command-line arguments. Defaults to those of the process.
    """
    parser = argparse.ArgumentParser("python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--pages", type=Path, required=True, help="directory of a dated corpus")
    parser.add_argument(
        "--fit", choices=[*_ESTIMATOR_SETUPS, _DEFAULT_RUN], help="run only this workload, and print its seconds"
    )
    options = parser.parse_args(arguments)
    corpus_directory = options.pages.absolute()
    if options.fit is None:
        print_tables(make_console(), [_measure_all_workloads(corpus_directory)])
    elif options.fit == _DEFAULT_RUN:
        print(_time_default_run(corpus_directory))
    else:
        print(_time_estimator_fit(corpus_directory, _ESTIMATOR_SETUPS[options.fit]))


if __name__ == "__main__":
    with exit_on_user_error():
        main()
