"""Tests that the commands name the file or directory for which the user lacks permission."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from PIL import Image

from tests.helpers.cli import run_command_line
from tests.helpers.paths import STORED_MODELS_DIRECTORY

pytestmark = pytest.mark.skipif(not hasattr(os, "setresuid"), reason="needs Linux or BSD")

NOBODY_UID = 65534
PREDICT_COMMAND_LINE = "predict book --model model.safetensors --out out/dates.csv"


@pytest.fixture(autouse=True)
def working_directory(monkeypatch):
    """Work outside `tmp_path`, whose parents other users cannot enter."""
    with tempfile.TemporaryDirectory() as directory:
        monkeypatch.chdir(directory)
        Path("book/lost+found").mkdir(parents=True)
        Path("out").mkdir()
        Image.new("L", (40, 40), 200).save("book/1.png")
        Path("book/1.xml").write_text("<mets/>")
        Path("book/list.csv").write_text("file,date\n1.png,1300\n")
        shutil.copy(STORED_MODELS_DIRECTORY / "format1-svm.safetensors", "model.safetensors")
        yield


@contextmanager
def drop_root_privileges():
    """Run as `nobody` if the tests run as root, to whom file permissions do not apply."""
    is_root = os.geteuid() == 0
    if is_root:
        os.setresuid(NOBODY_UID, NOBODY_UID, 0)
    try:
        yield
    finally:
        if is_root:
            os.setresuid(0, 0, 0)


@pytest.mark.parametrize(
    ("command_line", "inaccessible_path", "message"),
    [
        (PREDICT_COMMAND_LINE, "book/1.png", "unreadable: Permission denied"),
        (PREDICT_COMMAND_LINE, "book/1.xml", "unreadable: 1.xml: Permission denied"),
        (PREDICT_COMMAND_LINE, "book", "Cannot list book: Permission denied."),
        (PREDICT_COMMAND_LINE, "book/lost+found", "no_text"),
        (PREDICT_COMMAND_LINE, "model.safetensors", "Cannot read model.safetensors: Permission denied."),
        (PREDICT_COMMAND_LINE, "out", "Cannot write out/dates.csv: Permission denied."),
        (PREDICT_COMMAND_LINE, "out/dates.csv", "add --force"),
        (PREDICT_COMMAND_LINE, "out/.mdating-outputs", "add --force"),
        ("binarize book --method otsu --out out", "out", "Cannot write out/1.png: Permission denied."),
        ("check book", "book/list.csv", "Cannot read book/list.csv: Permission denied."),
        ("check . --catalogue book/list.csv", "book", "book: Permission denied."),
    ],
)
def test_command_names_inaccessible_path(command_line, inaccessible_path, message, capsys):
    # The first run imports every module that is needed, since only root may be able to read the Python installation.
    run_command_line(command_line)
    capsys.readouterr()
    for path in (Path(), *Path().rglob("*")):
        path.chmod(0o777)
    Path(inaccessible_path).chmod(0)

    with drop_root_privileges():
        exit_status = run_command_line(command_line)

    assert message in f"{exit_status} {capsys.readouterr().out}"
