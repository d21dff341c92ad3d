"""The Hydra application behind `python -m mdating.train`."""

import argparse
import os
import re
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, TextIO, cast
from unittest.mock import patch

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from mdating.allocator import keep_freed_memory
from mdating.errors import MdatingError
from mdating.experiments.config_search import CONFIG_DIRECTORY, register_job_count_resolver, register_plugin_estimators
from mdating.experiments.hydra_errors import format_hydra_error
from mdating.experiments.sweep import manage_sweep, record_job_outcome
from mdating.io.redaction import redact_nested, redact_urls
from mdating.report.console import exit_on_user_error
from mdating.runtime.cpus import limit_torch_threads

# The prefixes of --cfg, --info and --help, and of their abbreviations. With these flags, Hydra prints configs.
_PRINTING_FLAG = re.compile(r"-[chi]|--(cf|h|i)")


class _JobCrashedError(Exception):
    """Carries a job's unexpected exception through Hydra, so that it is not mistaken for a config error."""

    def __init__(self, error: Exception) -> None:
        super().__init__(error)
        self.error = error


class _RedactingStream:
    """Wraps a text stream, and redacts the URLs in what is written to it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        return self._stream.write(redact_urls(text))


def run_hydra_app(arguments: list[str]) -> None:
    """Compose the config for a command line, and run its job or sweep. The state of the process is restored after it.

    Args:
        arguments: The command line in Hydra's grammar, without the program name.

    Raises:
        MdatingError: If an override or a config file is invalid, or the launcher fails.
        SystemExit: If a job fails with an error that the user can correct.
    """
    with ExitStack() as stack:
        stack.enter_context(_set_hydra_inputs(arguments))
        stack.enter_context(_disable_argparse_help_check())
        stack.enter_context(register_job_count_resolver())
        stack.enter_context(register_plugin_estimators())
        if any(map(_PRINTING_FLAG.match, arguments)):
            # The user's own config files may contain URLs with credentials.
            stack.enter_context(redirect_stdout(cast(TextIO, _RedactingStream(sys.stdout))))
        stack.enter_context(manage_sweep())
        _call_hydra_main()


def _call_hydra_main() -> None:
    """Run Hydra, and convert Hydra's errors to `MdatingError`."""
    app = hydra.main(str(CONFIG_DIRECTORY), "config", version_base="1.3")(_run_task)
    try:
        app()
    except _JobCrashedError as crash:
        raise crash.error from crash.error.__cause__
    except (YAMLError, UnicodeDecodeError) as error:
        cause = " ".join(str(error).split())
        raise MdatingError(f"A config is not valid YAML in UTF-8: {cause}") from error
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        raise MdatingError(format_hydra_error(error)) from error
    except RuntimeError as error:  # submitit raises this if Slurm is missing, or has rejected or killed a job.
        raise MdatingError(f"The launcher stopped the sweep: {str(error).strip()}") from error


def _run_task(config: DictConfig) -> None:
    """Run one composed config. Hydra calls this once per job, in the process that the launcher selects."""
    keep_freed_memory()
    hydra_config = HydraConfig.get()
    if hydra_config.mode == RunMode.MULTIRUN:
        with record_job_outcome(hydra_config):
            _run_composed_job(config, sweep_index=hydra_config.job.num)
        return

    try:
        # Exiting here prevents Hydra from printing a second error message.
        with exit_on_user_error():
            _run_composed_job(config, sweep_index=None)
    except Exception as error:
        raise _JobCrashedError(error) from error


def _run_composed_job(config: DictConfig, *, sweep_index: int | None) -> None:
    from mdating.experiments.job import run_job  # imports torch, which --help and --cfg do not need

    hydra_config = HydraConfig.get()
    # Hydra would write these files before the job starts, over those of a run that the job may fail to replace.
    saved_configs = {
        ".hydra/config.yaml": config,
        ".hydra/hydra.yaml": HydraConfig.instance().cfg,
        ".hydra/overrides.yaml": hydra_config.overrides.task,
    }
    extra_files = {name: redact_urls(OmegaConf.to_yaml(node)) for name, node in saved_configs.items()}
    try:
        config_values = redact_nested(OmegaConf.to_container(config, resolve=True))
    except OmegaConfBaseException as error:
        raise MdatingError(format_hydra_error(error)) from error
    output_directory = Path(hydra_config.runtime.output_dir)
    limit_torch_threads()
    run_job(config_values, output_directory, sweep_index=sweep_index, extra_files=extra_files)


@contextmanager
def _set_hydra_inputs(arguments: list[str]) -> Iterator[None]:
    """Set `sys.argv` and `HYDRA_FULL_ERROR`, which `hydra.main` reads instead of taking parameters."""
    original_argv = sys.argv
    original_full_error = os.environ.get("HYDRA_FULL_ERROR")
    sys.argv = [*original_argv[:1], *arguments]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises its exceptions, and does not print them.
    try:
        yield
    finally:
        sys.argv = original_argv
        if original_full_error is None:
            del os.environ["HYDRA_FULL_ERROR"]
        else:
            os.environ["HYDRA_FULL_ERROR"] = original_full_error


def _disable_argparse_help_check() -> AbstractContextManager[Any]:
    """Work around hydra-core 1.3, which passes a help text that is not a string. Python 3.14's argparse rejects it."""
    return patch.object(argparse.ArgumentParser, "_check_help", lambda *_: None)
