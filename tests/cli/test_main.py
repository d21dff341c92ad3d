import importlib
import inspect
import subprocess
import sys

import pytest

import mdating
from mdating.cli.parser import build_parser
from tests.helpers.cli import run_cli, run_command_line


def test_main_prints_version(capsys):
    assert run_cli("--version") == 0
    assert capsys.readouterr().out == f"mdating {mdating.__version__}\n"


@pytest.mark.parametrize("option", ["--help", "--version"])
def test_main_imports_no_heavy_library_for_option(option):
    command = [sys.executable, "-X", "importtime", "-m", "mdating", option]
    import_log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported_modules = {line.rpartition("|")[2].strip() for line in import_log.splitlines()}
    assert "mdating.cli.parser" in imported_modules
    assert not imported_modules & {"torch", "numpy", "rich", "hydra"}


def test_main_redirects_train_to_training_module():
    assert "python -m mdating.train" in run_cli("train", "data.root=pages")


def test_main_rejects_image_file_as_output_directory(capsys):
    assert run_command_line("binarize page.jpg --out mask.png") == 2
    assert "expected a directory for the images, got the file name mask.png" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("predict page.jpg --out dates.txt", "--out must end in .csv, .json or .xml (TEI), got dates.txt."),
        ("predict page.jpg --corpus missing", "--corpus must be an existing directory, got missing."),
        ("predict page.jpg --model missing", "There is no model file missing."),
        ("features page.jpg --out features.npy", "--out must end in .npz, got features.npy."),
        ("augment page.jpg --out copies --copies 0", "--copies must be at least 1, got 0."),
        ("evaluate corpus --out metrics.csv", "--out must end in .json, got metrics.csv."),
        ("compare a b --out table.txt", "--out must end in one of .csv, .json, .tex, .pdf, .svg, got table.txt."),
    ],
)
def test_main_exits_with_one_message_for_invalid_option(command_line, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_command_line(command_line) == f"mdating: {message}"


@pytest.mark.parametrize(
    "command_line",
    [
        "predict page.jpg",
        pytest.param("serve", marks=pytest.mark.slow),
        "binarize page.jpg --out masks",
        "augment page.jpg --out copies",
        "features page.jpg --out features.npz",
        "check corpus",
        "evaluate corpus",
        "compare baseline run",
    ],
)
def test_build_parser_options_match_parameters_of_run_command(command_line):
    options = vars(build_parser().parse_args(command_line.split()))
    run_command = importlib.import_module(f"mdating.cli.{options.pop('command')}").run_command
    assert options.keys() == inspect.signature(run_command).parameters.keys()
