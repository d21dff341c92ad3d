from pathlib import Path

import pytest
from omegaconf import OmegaConf

from mdating.errors import MdatingError
from mdating.experiments.job import run_job
from tests.helpers.cli import read_directory_tree
from tests.helpers.training import compose_config, run_train_command

pytestmark = pytest.mark.usefixtures("job_callbacks")
SIGINT_EXIT_STATUS = 130


@pytest.fixture
def earlier_run(job_callbacks):
    """The files of a finished run in `run/`, with one file of the user's."""
    assert run_train_command("name=first") is None
    Path("run/notes.txt").write_text("user content")
    return read_directory_tree("run")


@pytest.mark.parametrize(
    ("command_line", "message"), [("seed=1 data.root=typo", "There is no corpus"), ("seed=-1", "Invalid setting seed")]
)
def test_failed_run_keeps_earlier_run(earlier_run, command_line, message):
    assert message in run_train_command(command_line)
    assert read_directory_tree("run") == earlier_run


def test_interrupted_run_keeps_earlier_run(earlier_run, job_callbacks):
    def raise_interrupt():
        raise KeyboardInterrupt

    job_callbacks.append(raise_interrupt)
    assert run_train_command("seed=1") == SIGINT_EXIT_STATUS
    assert read_directory_tree("run") == earlier_run


def test_rerun_replaces_all_earlier_outputs(earlier_run):
    assert run_train_command("seed=2 name=second") is None
    files = read_directory_tree("run")
    assert earlier_run.keys() ^ files.keys() == {"first.txt", "second.txt"}
    assert files["model.safetensors"] == b"2"


def test_rerun_keeps_user_files(earlier_run):
    assert run_train_command("seed=2 name=second") is None
    assert Path("run/notes.txt").read_text() == "user content"


def test_rerun_replaces_log_file(earlier_run):
    assert run_train_command("seed=2 name=second") is None
    log_lines = Path("run/train.log").read_text().splitlines()
    assert [line.partition("] ")[2] for line in log_lines] == ["seed 2"]


def test_rerun_replaces_hydra_files(earlier_run):
    assert run_train_command("seed=2 name=second") is None
    assert OmegaConf.load("run/.hydra/config.yaml").seed == 2
    assert OmegaConf.load("run/.hydra/overrides.yaml") == ["seed=2", "name=second"]


def test_run_discards_staging_directory_of_killed_run():
    Path("run/.mdating-run.part").mkdir(parents=True)
    Path("run/.mdating-run.part/killed.txt").touch()
    assert run_train_command("") is None
    assert not list(Path("run").rglob("killed.txt"))


def test_concurrent_run_in_same_directory_is_rejected(job_callbacks):
    def start_second_run():
        with pytest.raises(MdatingError, match="Another run is writing"):
            run_job(config_values, Path("run"))

    config_values = compose_config()
    job_callbacks.append(start_second_run)
    assert run_train_command("seed=1") is None
    assert Path("run/model.safetensors").read_text() == "1"


@pytest.mark.parametrize("name", ["report.html", ".hydra/config.yaml", "train.log"])
def test_user_file_stops_run_before_training(name, job_callbacks):
    Path("run", name).parent.mkdir(parents=True)
    Path("run", name).write_text("user content")
    job_callbacks.append(lambda: pytest.fail("training started"))
    assert "--force" in run_train_command("")
    assert read_directory_tree("run") == {name: b"user content"}


def test_force_replaces_user_file():
    Path("run").mkdir()
    Path("run/train.log").write_text("user content")
    assert run_train_command("--force") is None
    assert "seed 0" in Path("run/train.log").read_text()


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("name=other", "--force"),
        ("force=true ink.binet_weights=run/model.safetensors", "would replace an input"),
        ("--force data.root=run data.catalogue=first.txt", "would replace an input"),
    ],
)
def test_rerun_refuses_to_replace_protected_file(earlier_run, command_line, message):
    Path("run/first.txt").write_text("edited")
    files = read_directory_tree("run")
    assert message in run_train_command(command_line)
    assert read_directory_tree("run") == files


def test_finished_run_is_kept_if_installation_fails():
    Path("run").mkdir()
    Path("run/recommended.txt").write_text("user content")
    message = run_train_command("")
    finished_directory = Path(message.partition("The finished run is in ")[2].removesuffix("."))
    assert Path("run/recommended.txt").read_text() == "user content"
    assert (finished_directory / "recommended.txt").read_text() == "0"
