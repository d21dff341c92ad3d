from pathlib import Path
from unittest.mock import Mock

import pytest

from tests.helpers.cli import read_csv_rows, read_directory_tree
from tests.helpers.training import run_train_command

pytestmark = [pytest.mark.usefixtures("job_callbacks"), pytest.mark.slow]


def read_ranked_settings():
    return [row["settings"] for row in read_csv_rows(Path("sweep/ranking.csv"))]


@pytest.fixture
def earlier_sweep(job_callbacks):
    """The files of a finished sweep of two jobs in `sweep/`."""
    assert run_train_command("seed=1,2 -m") is None
    return read_directory_tree("sweep")


def test_sweep_ranks_jobs_by_validation_error():
    assert run_train_command("seed=1,3,2 -m") is None
    assert read_ranked_settings() == ["seed=3", "seed=2", "seed=1"]


def test_sweep_that_starts_no_job_keeps_earlier_sweep(earlier_sweep):
    assert "no setting sead" in run_train_command("sead=1,2 -m")
    assert read_directory_tree("sweep") == earlier_sweep


def test_sweep_of_failed_jobs_removes_earlier_ranking(earlier_sweep, capsys):
    assert run_train_command("data.root=a,b -m") == 1
    assert "job 1 (data.root='b') failed: There is no corpus." in capsys.readouterr().err
    assert not Path("sweep/ranking.csv").exists()


def test_failed_job_adds_error_file_to_earlier_run(earlier_sweep):
    assert run_train_command("data.root=a,b -m") == 1
    assert Path("sweep/1/model.safetensors").read_text() == "2"
    assert "earlier run" in Path("sweep/1/error.txt").read_text()


def test_successful_job_removes_earlier_error_file():
    assert run_train_command("data.root=a,b -m") == 1
    assert run_train_command("data.root=a,null -m") == 1
    assert read_ranked_settings() == ["data.root=null"]
    assert not Path("sweep/1/error.txt").exists()


def test_sweep_continues_after_reporting_crashed_job(job_callbacks, capsys):
    job_callbacks.append(Mock(side_effect=ZeroDivisionError("example")))
    assert run_train_command("seed=1,2 -m") == 1
    assert "job 0 (seed=1) failed: ZeroDivisionError: example" in capsys.readouterr().err
    assert "Traceback" in Path("sweep/0/error.txt").read_text()
    assert read_ranked_settings() == ["seed=2"]


def test_edited_ranking_is_replaced_only_with_force(earlier_sweep):
    Path("sweep/ranking.csv").write_text("user content")
    assert "--force" in run_train_command("seed=1 -m")
    assert run_train_command("seed=1 -m --force") is None


def test_failed_jobs_are_printed_if_ranking_crashes(monkeypatch, capsys):
    monkeypatch.setattr("mdating.experiments.sweep.write_ranking", Mock(side_effect=ZeroDivisionError))
    with pytest.raises(ZeroDivisionError):
        run_train_command("data.root=a,null -m")
    assert "job 0 (data.root='a') failed" in capsys.readouterr().err


def test_sweep_without_seeds_removes_earlier_seed_summary(earlier_sweep):
    assert "over_seeds.csv" in earlier_sweep
    assert run_train_command("name=a -m") is None
    assert not Path("sweep/over_seeds.csv").exists()
