"""Logging of a run's settings and metrics to MLflow or TensorBoard."""

import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, override

from mdating.errors import MdatingError
from mdating.evaluation.run_files import METRICS_FILE_NAME
from mdating.io.redaction import redact_urls
from mdating.report.console import print_to_stderr
from mdating.runtime.optional_dependencies import require_extra

TrackingService = Literal["mlflow", "tensorboard"]

_MLFLOW_ARTIFACT_NAMES = (METRICS_FILE_NAME, "predictions.csv", "report.html")
#: The keys of `metrics.json` whose numbers are not scores of the run.
_UNLOGGED_KEYS = ("settings", "published")


class Tracker(ABC):
    """A connection to an experiment tracking service."""

    def log_run(self, run_directory: Path, config_values: Mapping[str, Any]) -> None:
        """Log a finished run. A run without `metrics.json`, such as a shard, is not logged.

        Args:
            run_directory: The directory with the run's files.
            config_values: The resolved config, as nested plain values.
        """
        metrics_path = run_directory / METRICS_FILE_NAME
        if not metrics_path.exists():
            return
        metrics = json.loads(metrics_path.read_bytes())
        for key in _UNLOGGED_KEYS:
            metrics.pop(key, None)
        # `type` excludes booleans, which `isinstance` would accept as integers.
        scores = {name: value for name, value in _flatten_mapping(metrics) if type(value) in (int, float)}
        parameters = {name: _format_parameter(value) for name, value in _flatten_mapping(config_values)}
        self._write_run(run_directory, parameters, scores)

    @abstractmethod
    def _write_run(self, run_directory: Path, parameters: dict[str, str], scores: dict[str, float]) -> None:
        """Send the flattened settings and metrics to the service."""


class _TensorBoardTracker(Tracker):
    def __init__(self) -> None:
        with require_extra("tensorboard", purpose="track=tensorboard"):
            import tensorboard  # noqa: F401 (torch's own import error would not name the package)
            from torch.utils.tensorboard import SummaryWriter

        self._writer_class = SummaryWriter

    @override
    def _write_run(self, run_directory: Path, parameters: dict[str, str], scores: dict[str, float]) -> None:
        with self._writer_class(run_directory / "tensorboard") as writer:
            writer.add_hparams(parameters, scores, run_name=".")


class _MlflowTracker(Tracker):
    def __init__(self) -> None:
        with require_extra("mlflow", purpose="track=mlflow"):
            from mlflow import MlflowClient

        experiment_name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "mdating"
        try:
            self._client = MlflowClient()
            self._experiment_id = self._get_or_create_experiment(experiment_name)
        except Exception as error:  # MLflow propagates the exceptions of its database and HTTP libraries.
            raise MdatingError(f"Cannot log to MLflow; check MLFLOW_TRACKING_URI. {error}") from error

    def _get_or_create_experiment(self, name: str) -> str:
        """Return the experiment's ID. Creating before querying avoids a race between the jobs of a sweep."""
        from mlflow.exceptions import MlflowException

        try:
            return self._client.create_experiment(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
            return self._client.get_experiment_by_name(name).experiment_id

    @override
    def _write_run(self, run_directory: Path, parameters: dict[str, str], scores: dict[str, float]) -> None:
        from mlflow.entities import Metric, Param

        try:
            run_info = self._client.create_run(self._experiment_id, run_name=parameters["name"]).info
            metrics = [Metric(name, value, run_info.start_time, 0) for name, value in scores.items()]
            params = [Param(name, value) for name, value in parameters.items()]
            self._client.log_batch(run_info.run_id, metrics, params)
            for name in _MLFLOW_ARTIFACT_NAMES:
                if (run_directory / name).exists():
                    self._client.log_artifact(run_info.run_id, str(run_directory / name))
            self._client.set_terminated(run_info.run_id)
        except Exception as error:  # A failure of the service must not discard the finished run.
            print_to_stderr(redact_urls(f"mdating: the run is saved, but logging it to MLflow failed: {error}"))


def create_tracker(service: TrackingService) -> Tracker:
    """Connect to a tracking service. Call this before the run, so that a misconfigured service wastes no work.

    Args:
        service: The value of the setting `track`.

    Returns:
        The tracker.

    Raises:
        MdatingError: If the service's package is not installed, or MLflow's store is not reachable.
    """
    if service == "mlflow":
        return _MlflowTracker()
    return _TensorBoardTracker()


def _format_parameter(value: object) -> str:
    """Convert a setting to text. An absolute path is reduced to its last component, because the log may be shared."""
    text = str(value)
    return Path(text).name if Path(text).is_absolute() else text


def _flatten_mapping(values: Mapping[str, Any], *, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the leaves of nested mappings under dotted names, in the characters that MLflow allows."""
    for key, value in values.items():
        name = prefix + re.sub(r"[^\w-]+", "_", str(key))
        if isinstance(value, Mapping):
            yield from _flatten_mapping(value, prefix=f"{name}.")
        else:
            yield name, value
