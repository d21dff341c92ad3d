from pathlib import Path
from unittest.mock import Mock

import pytest

from tests.helpers.training import run_train_command

pytestmark = [pytest.mark.usefixtures("job_callbacks"), pytest.mark.slow]


@pytest.fixture(scope="module")
def mlflow_database(tmp_path_factory):
    """One database for the module, because MLflow takes seconds to create its tables."""
    return tmp_path_factory.mktemp("mlflow") / "runs.db"


@pytest.fixture
def mlflow_client(mlflow_database, monkeypatch, request):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{mlflow_database}")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", request.node.name)
    from mlflow import MlflowClient

    return MlflowClient()


def list_mlflow_runs(client, experiment_name):
    return client.search_runs([client.get_experiment_by_name(experiment_name).experiment_id])


def test_tensorboard_log_contains_only_last_run():
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    assert run_train_command("track=tensorboard seed=3") is None
    assert run_train_command("track=tensorboard seed=4") is None
    events = EventAccumulator("run/tensorboard").Reload()
    assert [event.value for event in events.Scalars("validation.score")] == [-4]
    assert b"data.root" in events.PluginTagToContent("hparams")["_hparams_/session_start_info"]


def test_mlflow_logs_each_job_of_sweep(mlflow_client, monkeypatch):
    monkeypatch.delenv("MLFLOW_EXPERIMENT_NAME")
    assert run_train_command("track=mlflow seed=3,4 -m") is None
    runs = list_mlflow_runs(mlflow_client, "mdating")
    logged_values = {(run.data.params["seed"], run.data.metrics["validation.score"], run.info.status) for run in runs}
    assert logged_values == {("3", -3, "FINISHED"), ("4", -4, "FINISHED")}
    assert [file.path for file in mlflow_client.list_artifacts(runs[0].info.run_id)] == ["metrics.json"]


def test_mlflow_parameters_are_redacted(mlflow_client, tmp_path, request):
    overrides = f"data.credit=https://ann:hunter2@example.org/7 cache_dir={tmp_path / 'cache'}"
    assert run_train_command(f"track=mlflow {overrides}") is None
    (run,) = list_mlflow_runs(mlflow_client, request.node.name)
    assert run.data.params["data.credit"] == "https://example.org/7"
    assert run.data.params["cache_dir"] == "cache"


def test_mlflow_failure_keeps_finished_run(mlflow_client, monkeypatch, capsys):
    monkeypatch.setattr(type(mlflow_client), "log_batch", Mock(side_effect=ConnectionError))
    assert run_train_command("track=mlflow") is None
    assert Path("run/metrics.json").exists()
    assert "logging it to MLflow failed" in capsys.readouterr().err


def test_invalid_mlflow_uri_reports_cause(mlflow_client, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "nonsense://store")
    assert "check MLFLOW_TRACKING_URI" in run_train_command("track=mlflow")
