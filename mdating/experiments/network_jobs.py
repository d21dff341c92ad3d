"""The jobs that train a preprocessing network: the binarizer, or the page analysis networks."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from rich.console import Console

from mdating import __version__
from mdating.errors import MdatingError
from mdating.evaluation.run_files import METRICS_FILE_NAME
from mdating.experiments.config import JobConfig
from mdating.io.atomic_write import write_text
from mdating.io.paths import resolve_writable_cache
from mdating.report.console import make_progress_display, print_tables
from mdating.report.table import Table
from mdating.runtime.devices import describe_device
from mdating.training.networks.binarizer.training import BinarizerTrainingConfig, train_binarizer
from mdating.training.networks.page_analysis.training import PageAnalysisTrainingConfig, train_page_analysis


def run_binarizer_training(
    config: JobConfig,
    training_config: BinarizerTrainingConfig,
    output_directory: Path,
    *,
    device: torch.device,
    console: Console,
) -> None:
    """Train the binarizer, and write its weights and metrics.

    Args:
        config: The job's config.
        training_config: The config section `binet`.
        output_directory: The directory for the weights and `metrics.json`.
        device: The device to train on.
        console: The console on which the metrics are printed.

    Raises:
        MdatingError: If `data.root` is not set, or has no usable images and masks.
    """
    if config.data.root is None:
        raise MdatingError(
            "Training the binarizer requires data.root=DIRECTORY, with the subdirectories images/ and masks/; "
            "got data.root=null."
        )
    with _show_step_progress(training_config.steps) as on_progress:
        result = train_binarizer(
            config.data.root,
            output_directory,
            training_config,
            device=device,
            seed=config.seed,
            checkpoint_directory=resolve_writable_cache(config.cache_dir / "checkpoints"),
            on_progress=on_progress,
        )
    _write_metrics(output_directory, result.to_dict(), data_directory=config.data.root, device=device)

    rows = []
    for split_name, scores in (("held_out", result.held_out), ("test", result.test)):
        if scores is not None:
            formatted_scores = [f"{score:.2f}" for score in (scores.f_measure, scores.psnr, scores.drd)]
            rows.append((split_name, len(scores.pages), *formatted_scores))
    print_tables(console, [Table("Binarizer", ("Part", "Pages", "F-measure", "PSNR", "DRD"), rows)])


def run_page_analysis_training(
    config: JobConfig,
    training_config: PageAnalysisTrainingConfig,
    output_directory: Path,
    *,
    device: torch.device,
    console: Console,
) -> None:
    """Train the page analysis networks, and write their weights and the size of their training set.

    Args:
        config: The job's config.
        training_config: The config section `page_analysis`.
        output_directory: The directory for the weights and `metrics.json`.
        device: The device to train on.
        console: The console on which the page counts are printed.

    Raises:
        MdatingError: If `data.root` is not set, or the page list or the fonts cannot be read.
    """
    if config.data.root is None:
        raise MdatingError(
            "Training the page analysis networks requires data.root=DIRECTORY, "
            "to which the paths in page_analysis.page_list are relative; got data.root=null."
        )
    with _show_step_progress(training_config.total_step_count) as on_progress:
        result = train_page_analysis(
            config.data.root,
            output_directory,
            training_config,
            device=device,
            seed=config.seed,
            checkpoint_directory=resolve_writable_cache(config.cache_dir / "checkpoints"),
            on_progress=on_progress,
        )
    _write_metrics(output_directory, result.to_dict(), data_directory=config.data.root, device=device)
    print_tables(console, [Table("Training pages", ("Source", "Pages"), list(result.page_counts.items()))])


@contextmanager
def _show_step_progress(step_count: int) -> Iterator[Callable[[int, int], None]]:
    """Show a progress bar, and yield the callback that takes the completed and the total step count."""
    with make_progress_display() as progress:
        task = progress.add_task("Steps", total=step_count)
        yield lambda completed, total: progress.update(task, completed=completed, total=total)


def _write_metrics(
    output_directory: Path, results: Mapping[str, Any], *, data_directory: Path, device: torch.device
) -> None:
    metrics = {
        "data": data_directory.resolve().name,
        "hardware": describe_device(device),
        "version": __version__,
        **results,
    }
    # A perfect mask has an infinite PSNR, which JSON cannot represent, so non-finite numbers become null.
    finite_metrics = json.loads(json.dumps(metrics), parse_constant=lambda _: None)
    write_text(output_directory / METRICS_FILE_NAME, json.dumps(finite_metrics, indent=1))
