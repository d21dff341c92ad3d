"""The rows of the table: comparisons of a device with the CPU, and durations of long workloads on the device."""

import csv
import tempfile
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

# Imported early, so that no duration includes these imports and `simulate_gpu_code_paths` patches their modules.
import mdating.experiments.job
import mdating.train  # noqa: F401
from benchmarks.corpus_features import CONTOUR_VIEW_NAMES, build_feature_pipeline
from benchmarks.gpu.device_stages import DEVICE_STAGES, LINE_PITCH
from benchmarks.gpu.generated_pages import load_page_sample
from benchmarks.gpu.runner import RowResult
from benchmarks.timing import Timing, time_function
from benchmarks.training_runs import RUN_DIRECTORY_NAME, train_in_process
from mdating.corpus.pages import list_pages
from mdating.features.script.tiles import extract_ink_tiles
from mdating.training.networks.script.training import ScriptTrainingConfig, TileDataset, train_script_network
from tests.helpers.tensor_calls import simulate_gpu_code_paths

#: The experiments that reproduce a paper, with the size of that paper's corpus.
PAGE_COUNT_BY_EXPERIMENT = {"kertas_fusion": 2000, "mps_augmentation": 3267}

_CPU = torch.device("cpu")
_MAX_MEAN_YEAR_DIFFERENCE = 10  # A near tie between two classes may move a few pages by one key year.
_TILES_PER_PAGE = 12
_FOLD_COUNT = 5


def compare_stage(stage_name: str, page_paths: Sequence[Path], device: torch.device) -> RowResult:
    """Time a stage on the CPU and on a device, after one warm-up run on each, and compare the results.

    Args:
        stage_name: A key of `DEVICE_STAGES`.
        page_paths: Image files of one size.
        device: The device under test.

    Returns:
        Both durations. The row fails if the results differ by more than the stage's tolerance.
    """
    stage = DEVICE_STAGES[stage_name]
    sample = load_page_sample(page_paths)

    def time_stage(stage_device: torch.device) -> Timing[Tensor]:
        workload = stage.prepare_workload(sample, stage_device)
        workload()  # Warm-up.
        return time_function(workload, max_run_count=3, budget_seconds=0.5)

    cpu_timing, device_timing = _run_on_cpu_and_device(time_stage, device)
    expected = cpu_timing.result.double()
    actual = device_timing.result.cpu().double()
    l1_distance = (actual - expected).abs().sum()
    difference = float(l1_distance / expected.abs().sum())
    return RowResult(
        summary=f"relative difference {difference:.1g}, tolerance {stage.tolerance:g}",
        has_failed=not difference <= stage.tolerance,  # This form also fails on NaN.
        cpu_seconds=cpu_timing.seconds,
        device_seconds=device_timing.seconds,
    )


def compare_experiment(experiment_name: str, page_paths: Sequence[Path], device: torch.device) -> RowResult:
    """Cross-validate an experiment's main method on the CPU and on a device, and compare the predicted years.

    Args:
        experiment_name: A key of `PAGE_COUNT_BY_EXPERIMENT`.
        page_paths: Image files in one directory, whose names give their dates.
        device: The device under test.

    Returns:
        Both durations. The row fails if the years differ by more than 10 on average.
    """
    overrides = ["compare.enabled=false", "split.holdout=false", "split.folds=2", "validation.seeds=1"]
    time_run = partial(_time_experiment, experiment_name, page_paths, overrides=overrides)
    cpu_timing, device_timing = _run_on_cpu_and_device(time_run, device)
    difference = np.abs(np.subtract(device_timing.result, cpu_timing.result)).mean()
    return RowResult(
        summary=f"mean difference {difference:.1f} years, tolerance {_MAX_MEAN_YEAR_DIFFERENCE}",
        has_failed=not difference <= _MAX_MEAN_YEAR_DIFFERENCE,
        cpu_seconds=cpu_timing.seconds,
        device_seconds=device_timing.seconds,
    )


def measure_contour_throughput(page_paths: Sequence[Path], device: torch.device, *, page_count: int) -> RowResult:
    """Time Otsu's threshold and the five contour features, from pixels in host memory to features in host memory.

    Args:
        page_paths: Image files, which are decoded beforehand.
        device: The device under test.
        page_count: Number of pages to process, by cycling through `page_paths`.

    Returns:
        The duration, and the throughput in pages per second.
    """
    grey_images = load_page_sample(page_paths).grey_images
    pages = list_pages([grey_images[index % len(grey_images)] for index in range(page_count)])
    pipeline = build_feature_pipeline(CONTOUR_VIEW_NAMES, device=device)
    seconds = time_function(lambda: list(pipeline.extract_features(pages)), max_run_count=3, budget_seconds=10).seconds
    return RowResult(summary=f"{page_count / seconds:.0f} pages per second", device_seconds=seconds)


def measure_full_experiment(experiment_name: str, page_paths: Sequence[Path], device: torch.device) -> RowResult:
    """Time an experiment's complete protocol, including its comparison tables.

    Args:
        experiment_name: A key of `PAGE_COUNT_BY_EXPERIMENT`.
        page_paths: Image files in one directory, whose names give their dates.
        device: The device under test.

    Returns:
        The duration, and its linear extrapolation to the size of the paper's corpus.
    """
    seconds = _time_experiment(experiment_name, page_paths, device).seconds
    total_count = PAGE_COUNT_BY_EXPERIMENT[experiment_name]
    return _extrapolate_duration(seconds, measured_count=len(page_paths), total_count=total_count, unit="pages")


def measure_script_training(page_paths: Sequence[Path], device: torch.device, *, step_fraction: float) -> RowResult:
    """Time the training steps of the script network, after one warm-up step.

    Args:
        page_paths: Image files from which the training tiles are extracted.
        device: The device under test.
        step_fraction: The fraction of all steps to run. All steps are those of 5 fold networks and the final network.

    Returns:
        The duration, and its linear extrapolation to all steps.
    """
    dataset = _build_tile_dataset(page_paths, device)
    page_indices = list(range(len(page_paths)))
    config = ScriptTrainingConfig()

    def time_steps(step_count: int) -> float:
        train = partial(train_script_network, dataset, page_indices, config.clone(steps=step_count), seed=0)
        return time_function(train, max_run_count=1).seconds

    total_step_count = _FOLD_COUNT * config.steps + config.final_step_count
    measured_step_count = max(1, round(step_fraction * total_step_count))
    time_steps(1)  # Warm-up.
    seconds = time_steps(measured_step_count)
    return _extrapolate_duration(
        seconds, measured_count=measured_step_count, total_count=total_step_count, unit="steps"
    )


def _run_on_cpu_and_device[Result](
    function: Callable[[torch.device], Result], device: torch.device
) -> tuple[Result, Result]:
    """Call `function` for the CPU and then for `device`. If that is the CPU too, it takes a GPU's code paths."""
    cpu_result = function(_CPU)
    with simulate_gpu_code_paths() if device == _CPU else nullcontext():
        return cpu_result, function(device)


def _time_experiment(
    experiment_name: str, page_paths: Sequence[Path], device: torch.device, *, overrides: Sequence[str] = ()
) -> Timing[list[float]]:
    """Time one run from an empty cache. The result is the predicted year of each held-out page."""
    # Hard links need a directory on the file system of the pages.
    with tempfile.TemporaryDirectory(dir=page_paths[0].parent) as directory:
        working_directory = Path(directory)
        corpus_directory = working_directory / "pages"
        corpus_directory.mkdir()
        for page_path in page_paths:
            (corpus_directory / page_path.name).hardlink_to(page_path)
        run_overrides = [f"+experiment={experiment_name}", f"data.root={corpus_directory}", f"device={device}"]
        train = partial(train_in_process, working_directory, [*run_overrides, *overrides])
        seconds = time_function(train, max_run_count=1).seconds
        with (working_directory / RUN_DIRECTORY_NAME / "predictions.csv").open(encoding="utf-8") as file:
            years = [float(row["year"]) for row in csv.DictReader(file)]
    return Timing(seconds, years)


def _build_tile_dataset(page_paths: Sequence[Path], device: torch.device) -> TileDataset:
    """Build a dataset in which each page is a separate manuscript, with an arbitrary distinct year."""
    sample = load_page_sample(page_paths)
    masks = [sample.to_tensor(mask) for mask in sample.ink_masks]
    tiles = extract_ink_tiles(masks, [LINE_PITCH] * len(masks), tile_count=_TILES_PER_PAGE)
    years = 1300.0 + torch.arange(len(masks), device=device)
    file_names = [page_path.name for page_path in page_paths]
    return TileDataset(
        tiles=tiles[:, None].to(device),
        date_ranges=torch.stack([years, years], dim=1),
        manuscripts=file_names,
        pixel_hashes=file_names,
    )


def _extrapolate_duration(seconds: float, *, measured_count: int, total_count: int, unit: str) -> RowResult:
    total_minutes = seconds * total_count / measured_count / 60
    summary = f"{total_minutes:.1f} minutes"
    if measured_count < total_count:
        summary += f", extrapolated from {measured_count:,} of {total_count:,} {unit}"
    return RowResult(summary=summary, device_seconds=seconds)
