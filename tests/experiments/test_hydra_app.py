import logging
import os
import re
import shutil
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from omegaconf import OmegaConf

from tests.helpers.cli import read_directory_tree
from tests.helpers.training import run_train_command

pytestmark = pytest.mark.usefixtures("job_callbacks")


@pytest.fixture(autouse=True)
def restored_root_logger(monkeypatch):
    """Undo the configuration of the root logger that Hydra's `--info` applies."""
    root_logger = logging.getLogger()
    level = root_logger.level
    monkeypatch.setattr(root_logger, "handlers", list(root_logger.handlers))
    yield
    root_logger.setLevel(level)


def write_user_experiment(content):
    Path("configs/experiment").mkdir(parents=True)
    Path("configs/experiment/custom.yaml").write_bytes(content)


@pytest.mark.parametrize("options", ["", "seed=1,2 -m", "--cfg job", "-c all", "--info config", "--help"])
def test_secret_in_user_config_is_not_printed_or_saved(options, capsys):
    write_user_experiment(b"# @package _global_\ndata:\n  credit: https://ann:hunter2@example.org/7")
    assert not run_train_command(f"+experiment=custom {options} --config-dir configs")
    output = f"{capsys.readouterr()} {read_directory_tree('run')} {read_directory_tree('sweep')}"
    assert "https://example.org/7" in output
    assert "hunter2" not in output


@pytest.mark.parametrize("content", [b"data: [1", b"name: Gen\xe8ve"])
def test_unreadable_user_config_reports_cause(content):
    write_user_experiment(content)
    assert "not valid YAML" in run_train_command("+experiment=custom --config-dir configs")


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("data.root=", r"data\.root"),
        ("fusion.lambda=1", r"no setting fusion\.lambda"),
        ("+split.bye=page", r"split\.bye: there is no such setting"),
        ("+experiment=kertas", "Use one of .*kertas_fusion"),
        ("experiment=kertas_fusion", "plus sign"),
        ("seed=1,2", "add -m"),
        ("pages", r"data\.root=DIRECTORY"),
        ("seed=[1", "Cannot parse the override seed"),
        ("--resolve", "--resolve flag"),
        ("name=${missing}", "missing"),
        ("ordinal=null", "Invalid setting ordinal"),
        ("ordinal=3", "Invalid setting ordinal"),
        ("~views", "Invalid setting views"),
        ("views=null", "Invalid setting views"),
        ("~estimator", "estimator"),
        ("estimator=null", "must be a string"),
        ("~data", "Invalid setting data"),
        ("~seed", "seed"),
        ("~force", "Invalid setting force"),
    ],
)
def test_invalid_command_line_gives_one_line_error(command_line, message):
    error_message = run_train_command(command_line)
    assert re.search(message, error_message)
    assert "\n" not in error_message


@pytest.mark.parametrize("error_type", [ValueError, RuntimeError])
def test_unexpected_job_exception_is_not_reported_as_config_error(error_type, job_callbacks):
    job_callbacks.append(Mock(side_effect=error_type("example")))
    with pytest.raises(error_type, match="example"):
        run_train_command("")


@pytest.mark.skipif(shutil.which("srun") is not None, reason="Slurm is installed")
def test_missing_slurm_reports_cause():
    assert re.search("The launcher stopped the sweep: .*srun", run_train_command("hydra/launcher=slurm seed=1,2 -m"))


@pytest.mark.parametrize("command_line", ["cache_dir=é", "seed=1,2 -m", "--cfg job"])
def test_run_restores_process_state(command_line, monkeypatch):
    def get_process_state():
        loggers = [logging.getLogger(name) for name in ("", "mdating", "httpx", "matplotlib")]
        logger_states = [(logger.level, list(logger.handlers)) for logger in loggers]
        return dict(os.environ), list(sys.argv), sys.stdout, logger_states, OmegaConf.has_resolver("mdating_jobs")

    monkeypatch.delenv("HYDRA_FULL_ERROR", raising=False)
    monkeypatch.setenv("THP_MEM_ALLOC_ENABLE", "1")  # An entry point sets this for the rest of the process.
    expected_state = get_process_state()
    assert run_train_command(command_line) is None
    assert get_process_state() == expected_state
