"""The directory of a sweep, and the outcome of each job. Jobs may run on other machines, so they report in files."""

import json
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, cast, override

from hydra.conf import HydraConf
from hydra.core.utils import filter_overrides
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf, read_write

from mdating.errors import MdatingError
from mdating.evaluation.run_files import METRICS_FILE_NAME
from mdating.experiments.overrides import list_input_files
from mdating.experiments.ranking import RANKING_FILE_NAMES, JobOutcome, write_ranking
from mdating.experiments.run_directory import (
    create_staging_directory,
    get_staging_directory,
    write_error_file,
)
from mdating.experiments.submitit_jobs import await_all_submitit_jobs
from mdating.io.atomic_write import write_text
from mdating.io.overwrite_guard import OutputManifest, OverwriteGuard
from mdating.io.paths import compute_file_sha256
from mdating.io.redaction import redact_nested
from mdating.report.console import exit_on_user_error, make_console, make_plain_text, print_to_stderr

_MANIFEST_NAME = ".mdating-sweep"
_CONFIG_FILE_NAME = "multirun.yaml"
_SUBMITIT_LAUNCHER_PACKAGE = "hydra_plugins.hydra_submitit_launcher"
# Connects `SweepCallback`, which Hydra instantiates, to the enclosing `manage_sweep`.
_EXIT_STACK: ContextVar[ExitStack] = ContextVar("sweep_exit_stack")


@contextmanager
def manage_sweep() -> Iterator[None]:
    """Enclose a call of Hydra, and finalize its sweep, if it starts one, on exit.

    `on_multirun_end` cannot do this: it is not called after an error, and Hydra converts its exceptions to warnings.

    Yields:
        Nothing.

    Raises:
        SystemExit: With the status 1, if a job of the sweep failed.
    """
    with ExitStack() as stack, _EXIT_STACK.set(stack):
        yield


class SweepCallback(Callback):
    """Checks and locks the sweep's directory before Hydra writes to it. `conf/config.yaml` registers this class."""

    @override
    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        """Open `hydra.sweep.dir` for the duration of the enclosing `manage_sweep`.

        Args:
            config: The sweep's config. The URLs in it are redacted in place.
            **kwargs: Ignored.

        Raises:
            SystemExit: If the directory is locked, or contains a file that must not be replaced.
        """
        # Hydra converts a callback's exceptions to warnings, but lets `SystemExit` pass.
        with exit_on_user_error():
            _redact_config(config)
            sweep_directory = Path(config.hydra.sweep.dir).absolute()
            stack = _EXIT_STACK.get()
            stack.enter_context(_open_sweep_directory(sweep_directory, config))
            if config.hydra.launcher._target_.startswith(_SUBMITIT_LAUNCHER_PACKAGE):
                stack.enter_context(await_all_submitit_jobs(partial(_record_lost_job, sweep_directory)))


@contextmanager
def record_job_outcome(hydra_config: HydraConf) -> Iterator[None]:
    """Enclose one job of a sweep, and record its metrics or its error. An error does not stop the other jobs.

    Args:
        hydra_config: Hydra's runtime config for the job.

    Yields:
        Nothing.

    Raises:
        MdatingError: If the outcome file cannot be written.
    """
    sweep_directory = Path(hydra_config.runtime.cwd, hydra_config.sweep.dir)
    run_directory = Path(hydra_config.runtime.output_dir)
    outcome_path = _get_outcome_path(sweep_directory, hydra_config.job.num)
    overrides = cast(list[str], OmegaConf.to_container(hydra_config.overrides.task))

    # This first record remains if the process is killed.
    outcome = JobOutcome(
        str(hydra_config.sweep.subdir), overrides, error="the process was terminated before the job finished"
    )
    write_text(outcome_path, json.dumps(asdict(outcome)))
    make_console().print(make_plain_text(f"Job {outcome.name}: {' '.join(overrides)}"))
    try:
        yield
        metrics_path = run_directory / METRICS_FILE_NAME
        if metrics_path.exists():
            outcome.metrics = json.loads(metrics_path.read_bytes())
        outcome.error = ""
    except (MdatingError, OSError) as error:
        outcome.error = str(error)
        write_error_file(run_directory, f"{' '.join(overrides)} failed: {error}")
    except Exception:  # such as running out of GPU memory
        stack_trace = traceback.format_exc()
        outcome.error = stack_trace.strip().splitlines()[-1]
        write_error_file(run_directory, f"{' '.join(overrides)} failed: {stack_trace}")
    write_text(outcome_path, json.dumps(asdict(outcome)))


def _get_outcome_path(sweep_directory: Path, job_index: int) -> Path:
    staging_directory = get_staging_directory(OutputManifest(sweep_directory / _MANIFEST_NAME))
    return staging_directory / f"{job_index}.json"


def _record_lost_job(sweep_directory: Path, job_index: int, overrides: Sequence[str], cause: str) -> None:
    """Record the failure of a job whose process was killed, possibly before it could write an outcome."""
    outcome_path = _get_outcome_path(sweep_directory, job_index)
    outcome = JobOutcome(str(job_index), redact_nested(list(filter_overrides(overrides))), error=cause)
    if outcome_path.exists():
        outcome = JobOutcome(**json.loads(outcome_path.read_bytes()))
    if not outcome.error:  # The job had finished its work.
        return
    outcome.error = cause
    write_text(outcome_path, json.dumps(asdict(outcome)))
    write_error_file(sweep_directory / outcome.name, f"{' '.join(outcome.overrides)} failed: {cause}")


def _redact_config(config: DictConfig) -> None:
    """Redact the URLs in `config` in place, because Hydra saves it as multirun.yaml and launchers may pickle it."""
    sections = cast(dict[str, Any], OmegaConf.to_container(config))
    with read_write(config):
        for key, value in sections.items():
            redacted_value = redact_nested(value)
            if redacted_value != value:
                OmegaConf.update(config, key, redacted_value)


@contextmanager
def _open_sweep_directory(sweep_directory: Path, config: DictConfig) -> Iterator[None]:
    """Lock the directory during a sweep, and rank the jobs that started, even after an exception.

    The files of an earlier sweep are moved to the staging directory, and are restored if no job starts.
    """
    manifest = OutputManifest(sweep_directory / _MANIFEST_NAME)
    config_path = sweep_directory / _CONFIG_FILE_NAME
    output_paths = [sweep_directory / name for name in (*RANKING_FILE_NAMES, _CONFIG_FILE_NAME)]
    guard = OverwriteGuard(list_input_files(config), force=config.get("force") is True)
    guard.check_paths(output_paths, manifest=manifest)

    with create_staging_directory(manifest) as staging_directory:
        backup_paths = [path.rename(staging_directory / path.name) for path in output_paths if path.exists()]
        earlier_entries = manifest.read_entries()
        # Hydra is about to write the same file. Recording it now lets the next sweep replace it even after a kill.
        OmegaConf.save(config, config_path)
        manifest.append_entry(_CONFIG_FILE_NAME, compute_file_sha256(config_path))
        try:
            yield
        finally:
            outcomes = _read_job_outcomes(staging_directory)
            if outcomes:
                _report_outcomes(outcomes, sweep_directory, manifest=manifest, guard=guard)
            else:
                config_path.unlink(missing_ok=True)
                for backup_path in backup_paths:
                    backup_path.rename(sweep_directory / backup_path.name)
                manifest.replace_entries(earlier_entries)
        if any(outcome.error for outcome in outcomes):
            raise SystemExit(1)


def _read_job_outcomes(staging_directory: Path) -> list[JobOutcome]:
    outcome_paths = sorted(staging_directory.glob("*.json"), key=lambda path: int(path.stem))
    return [JobOutcome(**json.loads(path.read_bytes())) for path in outcome_paths]


def _report_outcomes(
    outcomes: Sequence[JobOutcome], sweep_directory: Path, *, manifest: OutputManifest, guard: OverwriteGuard
) -> None:
    """Write the ranking, and print the errors of failed jobs even if the ranking cannot be written."""
    try:
        config_checksum = compute_file_sha256(sweep_directory / _CONFIG_FILE_NAME)
        manifest.replace_entries([(_CONFIG_FILE_NAME, config_checksum)])
        with ExitStack() as stack:
            for name in RANKING_FILE_NAMES:
                stack.enter_context(guard.track_write(sweep_directory / name, manifest=manifest))
            write_ranking(outcomes, sweep_directory)
    finally:
        for outcome in outcomes:
            if outcome.error:
                settings = " ".join(outcome.get_swept_overrides(outcomes))
                print_to_stderr(f"mdating: job {outcome.name} ({settings}) failed: {outcome.error}")
