"""The jobs that work on a dated corpus: training a dating model, and extracting one shard of its features."""

from pathlib import Path
from typing import NamedTuple

import torch
from rich.console import Console

from mdating.corpus.corpus import Corpus, load_corpus
from mdating.corpus.synthetic.sample import get_sample_directory
from mdating.errors import MdatingError
from mdating.evaluation.breakdown_columns import resolve_breakdown_columns
from mdating.evaluation.run_files import METRICS_FILE_NAME
from mdating.evaluation.splits import check_catalogue_split
from mdating.experiments.config import JobConfig
from mdating.experiments.experiment_builder import build_experiment
from mdating.inference.model_file import save_model
from mdating.io.atomic_write import write_csv
from mdating.report.console import make_plain_text, make_progress_display
from mdating.report.runs.run_report import write_run_report
from mdating.training.dataset import assemble_dataset
from mdating.training.experiment import Experiment
from mdating.training.fold_networks import check_tile_memory
from mdating.training.runner import run_experiment
from mdating.training.timing import record_duration

_MODEL_FILE_NAME = "model.safetensors"
SKIPPED_FILE_NAME = "skipped.csv"
#: The files that every dating run writes.
DATING_RUN_FILES = (
    _MODEL_FILE_NAME,
    "corpus.txt",
    "predictions.csv",
    "report.html",
    SKIPPED_FILE_NAME,
    METRICS_FILE_NAME,
)


class _JobInputs(NamedTuple):
    experiment: Experiment
    corpus: Corpus
    durations: dict[str, float]  # seconds, by stage


def train_dating_model(
    config: JobConfig, output_directory: Path, *, device: torch.device, console: Console, is_sweep: bool
) -> None:
    """Extract features, cross-validate, fit the final model, and write it with its report.

    Args:
        config: The job's validated config.
        output_directory: The directory for `DATING_RUN_FILES`.
        device: The device for feature extraction and fitting.
        console: The console on which the results are printed.
        is_sweep: Whether the job is part of a sweep.

    Raises:
        MdatingError: If the settings are invalid, or the corpus cannot support them.
    """
    experiment, corpus, durations = _prepare_job(config, device=device, console=console, is_sweep=is_sweep)
    pages = [entry.page for entry in corpus.entries]

    # These checks come before feature extraction, which is slow.
    config.split.resolve_unit(corpus.entries)
    check_catalogue_split(corpus.entries)
    breakdown_columns = resolve_breakdown_columns(config.report.by, corpus.entries)
    if config.network:
        check_tile_memory(experiment, len(pages))

    feature_pipeline = experiment.feature_pipeline
    with make_progress_display() as progress:
        with record_duration(durations, "features"):
            results = progress.track(feature_pipeline.extract_features(pages), len(pages), description="Pages")
            dataset = assemble_dataset(
                corpus, feature_pipeline, results, split=config.split, periods=config.data.periods
            )
        fold_task = progress.add_task("Folds", total=None)
        summary = run_experiment(
            experiment,
            dataset,
            on_progress=lambda completed, total: progress.update(fold_task, completed=completed, total=total),
        )
    summary.durations = durations | summary.durations

    save_model(summary.model, output_directory / _MODEL_FILE_NAME)
    write_run_report(
        summary, output_directory, console, breakdown_columns=breakdown_columns, export_formats=config.report.export
    )


def extract_shard(config: JobConfig, output_directory: Path, *, device: torch.device, console: Console) -> None:
    """Extract the features of every `shard.count`-th page, from `shard.index`, into the cache.

    Args:
        config: The job's validated config.
        output_directory: The directory for the list of skipped pages.
        device: The device for feature extraction.
        console: The console on which the page counts are printed.

    Raises:
        MdatingError: If the settings or the corpus are invalid.
    """
    # The shards fill the cache for a single run, so they include the views of that run's comparisons.
    experiment, corpus, _ = _prepare_job(config, device=device, console=console, is_sweep=False)
    pages = [entry.page for entry in corpus.entries[config.shard.index :: config.shard.count]]

    skipped_rows = []
    with make_progress_display() as progress:
        results = experiment.feature_pipeline.extract_features(pages)
        for _, result in progress.track(results, len(pages), description="Pages"):
            if result.status != "ok":
                reason = f"{result.status}: {result.reason}"
                skipped_rows.append({"file": result.page.file, "page": result.page.number, "reason": reason})

    write_csv(output_directory / SKIPPED_FILE_NAME, ["file", "page", "reason"], skipped_rows)
    cached_count = len(pages) - len(skipped_rows)
    message = (
        f"The features of {cached_count} pages are cached in {config.cache_dir}; {len(skipped_rows)} were skipped."
    )
    console.print(make_plain_text(message))


def _prepare_job(config: JobConfig, *, device: torch.device, console: Console, is_sweep: bool) -> _JobInputs:
    """Build the experiment and load the corpus, with the number of copies reduced to fit `augmentation.limit`."""
    # Building the experiment first reports invalid settings before the corpus is read or generated.
    experiment = build_experiment(config, device=device, is_sweep=is_sweep)
    durations: dict[str, float] = {}
    with record_duration(durations, "corpus"):
        corpus = _load_job_corpus(config, console)

    augmentation = config.augmentation.limit_copies(max(1, len(corpus.entries)))
    if augmentation != config.augmentation:
        note = f"To stay within augmentation.limit, the copies of each page are cut to {augmentation.copies}."
        experiment = build_experiment(config.clone(augmentation=augmentation), device=device, is_sweep=is_sweep)
        experiment = experiment.with_note(note)
    return _JobInputs(experiment, corpus, durations)


def _load_job_corpus(config: JobConfig, console: Console) -> Corpus:
    data = config.data
    root = data.root
    if root is None:
        if data.catalogue:
            raise MdatingError(
                f"data.catalogue={data.catalogue} requires data.root, the directory that its paths are relative to."
            )
        root = get_sample_directory(
            config.cache_dir,
            manuscript_count=data.sample.manuscripts,
            pages_per_manuscript=data.sample.pages,
            years=data.sample.years,
        )

    corpus = load_corpus(root, catalogue=data.catalogue, hijri_folders=data.hijri_folders, cache_dir=config.cache_dir)
    if corpus.is_generated:
        message = "These pages are generated, not KERTAS or MPS. For real pages, add data.root=DIRECTORY."
        console.print(make_plain_text(message, style="yellow"))
    return corpus
