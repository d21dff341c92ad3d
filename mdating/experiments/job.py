"""One job: its run directory, log, device and tracking. The work itself is in `dating_job` and `network_jobs`."""

import logging
import platform
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from rich.console import Console

from mdating.errors import MdatingError
from mdating.evaluation.run_files import METRICS_FILE_NAME
from mdating.experiments.config import JobConfig
from mdating.experiments.dating_job import DATING_RUN_FILES, SKIPPED_FILE_NAME, extract_shard, train_dating_model
from mdating.experiments.network_jobs import run_binarizer_training, run_page_analysis_training
from mdating.experiments.overrides import list_input_files
from mdating.experiments.run_directory import stage_run
from mdating.experiments.tracking import create_tracker
from mdating.features.extraction.cache import FeatureCache
from mdating.io.atomic_write import write_text
from mdating.io.overwrite_guard import OverwriteGuard
from mdating.io.paths import check_writable
from mdating.report.console import make_console, make_plain_text, print_to_stderr
from mdating.runtime.default_precision import with_default_precision
from mdating.runtime.devices import resolve_device
from mdating.training.networks.binarizer import training as binarizer_training
from mdating.training.networks.page_analysis import training as page_analysis_training

_LOG_FILE_NAME = "train.log"


class _JobOutputs(NamedTuple):
    file_names: list[str]
    completion_message: str


@with_default_precision
def run_job(
    config_values: Mapping[str, Any],
    output_directory: Path,
    *,
    sweep_index: int | None = None,
    extra_files: Mapping[str, str] | None = None,
) -> None:
    """Run one job. Its files replace those of an earlier run in `output_directory` only if it succeeds.

    Args:
        config_values: The resolved Hydra config, as nested plain values.
        output_directory: The run directory.
        sweep_index: The index of the job in its sweep, or None for a single run.
        extra_files: The text of further files to write, by path relative to `output_directory`.

    Raises:
        MdatingError: If the config or the data is invalid, or the run directory cannot be written.
    """
    config = JobConfig.from_hydra(config_values)
    console = make_console()
    extra_files = extra_files or {}
    outputs = _get_job_outputs(config, output_directory)
    file_names = [*outputs.file_names, *extra_files, _LOG_FILE_NAME]
    guard = OverwriteGuard(list_input_files(config_values), force=config.force)

    with (
        stage_run(output_directory, expected_file_names=file_names, guard=guard) as staging_directory,
        _log_to_file_and_console(staging_directory / _LOG_FILE_NAME),
        _reserve_device(config, sweep_index) as device,
    ):
        for name, text in extra_files.items():
            write_text(staging_directory / name, text)
        tracker = create_tracker(config.track) if config.track else None
        _dispatch_job(config, staging_directory, device=device, console=console, is_sweep=sweep_index is not None)
        if tracker:
            tracker.log_run(staging_directory, config_values)
    console.print(make_plain_text(outputs.completion_message))


def _get_job_outputs(config: JobConfig, output_directory: Path) -> _JobOutputs:
    """List the files that the job will write, with the message to print when it has finished."""
    if config.binet or config.page_analysis:
        training_module = binarizer_training if config.binet else page_analysis_training
        weights_name = training_module.WEIGHTS_FILE_NAME
        return _JobOutputs([weights_name, METRICS_FILE_NAME], f"The weights are {output_directory / weights_name}")
    if config.shard.index is not None:
        return _JobOutputs([SKIPPED_FILE_NAME], f"Skipped pages are listed in {output_directory / SKIPPED_FILE_NAME}")
    return _JobOutputs(list(DATING_RUN_FILES), f"Report, metrics, predictions and model are in {output_directory}")


def _dispatch_job(
    config: JobConfig, output_directory: Path, *, device: torch.device, console: Console, is_sweep: bool
) -> None:
    """Run the kind of job that `config` selects."""
    try:
        check_writable(config.cache_dir / "features")
    except MdatingError as error:
        if config.shard.index is not None:  # The cache is a shard's only result.
            raise
        print_to_stderr(f"{error} This run continues without saving its features.")

    if config.binet:
        run_binarizer_training(config, config.binet, output_directory, device=device, console=console)
    elif config.page_analysis:
        run_page_analysis_training(config, config.page_analysis, output_directory, device=device, console=console)
    elif config.shard.index is not None:
        extract_shard(config, output_directory, device=device, console=console)
    else:
        train_dating_model(config, output_directory, device=device, console=console, is_sweep=is_sweep)


@contextmanager
def _reserve_device(config: JobConfig, sweep_index: int | None) -> Iterator[torch.device]:
    """Select the device. With `device=auto`, a job of a sweep locks a GPU that no other job is using."""
    device = resolve_device(config.device)
    if sweep_index is None or config.device != "auto" or device.type != "cuda":
        yield device
        return

    gpu_count = torch.cuda.device_count()
    cache = FeatureCache(config.cache_dir)
    for gpu_index in range(gpu_count):
        with cache.acquire_lock(f"gpu{gpu_index}-{platform.node()}", blocking=False) as is_acquired:
            if is_acquired:
                yield torch.device("cuda", gpu_index)
                return
    # Every GPU is locked, so the remaining jobs are assigned round-robin.
    yield torch.device("cuda", sweep_index % gpu_count)


@contextmanager
def _log_to_file_and_console(log_path: Path) -> Iterator[None]:
    """Attach handlers to mdating's logger, and restore the logger on exit."""
    logger = logging.getLogger("mdating")
    with ExitStack() as stack:
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.INFO)
        for handler in (logging.FileHandler(log_path, encoding="utf-8"), logging.StreamHandler(make_console().file)):
            handler.setFormatter(logging.Formatter("[%(asctime)s] %(message)s"))
            stack.callback(handler.close)
            stack.callback(logger.removeHandler, handler)
            logger.addHandler(handler)
        yield
