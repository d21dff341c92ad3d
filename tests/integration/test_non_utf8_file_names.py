"""File names that are not valid UTF-8, from the corpus loader to the command line."""

import os
import shutil

import pytest
import torch

from mdating.corpus.corpus import load_corpus
from mdating.inference.model_file import SHIPPED_MODEL_PATH, load_model
from mdating.ink.binet.weights import BINET_WEIGHTS_PATH, load_binet
from tests.helpers.cli import read_csv_rows, run_cli
from tests.helpers.page_files import make_image_factory


@pytest.fixture
def image_factory(tmp_path):
    return make_image_factory(tmp_path)


@pytest.fixture
def non_utf8_directory(tmp_path):
    directory = tmp_path / os.fsdecode(b"mod\xe8les")
    directory.mkdir()
    return directory


def test_load_corpus_escapes_non_utf8_names(tmp_path, image_factory):
    image_factory(*map(os.fsdecode, [b"1350/\xe8/a.png", b"1400/\xe9/a.png", b"\xe9.png"]))

    corpus = load_corpus(tmp_path)

    assert [entry.manuscript for entry in corpus.entries] == [r"1350/\xe8", r"1400/\xe9"]
    assert [skipped_page.file for skipped_page in corpus.skipped] == [r"\xe9.png"]


def test_load_model_opens_file_in_non_utf8_directory(non_utf8_directory):
    path = non_utf8_directory / SHIPPED_MODEL_PATH.name
    shutil.copy(SHIPPED_MODEL_PATH, path)
    assert load_model(path, device="cpu").card == load_model(device="cpu").card


def test_load_binet_opens_file_in_non_utf8_directory(non_utf8_directory):
    path = non_utf8_directory / BINET_WEIGHTS_PATH.name
    shutil.copy(BINET_WEIGHTS_PATH, path)
    device = torch.device("cpu")
    assert load_binet(path, device=device).header == load_binet(BINET_WEIGHTS_PATH, device=device).header


@pytest.mark.slow
def test_predict_reports_non_utf8_names_and_link_loop(tmp_path, image_factory):
    image_factory(os.fsdecode(b"pages/caf\xe8.png"), os.fsdecode(b"pages/caf\xe9.png"))
    link_path = tmp_path / "loop.jpg"
    link_path.symlink_to("loop.jpg")
    csv_path = tmp_path / "dates.csv"
    report_path = tmp_path / "report.html"

    exit_code = run_cli(
        "predict", tmp_path / "pages", link_path, "--pool-each", "--out", csv_path, "--report", report_path
    )

    assert exit_code == 1
    statuses = [(row["file"].rpartition("/")[2], row["status"]) for row in read_csv_rows(csv_path)]
    assert statuses == [(r"caf\xe8.png", "no_text"), (r"caf\xe9.png", "no_text"), ("loop.jpg", "unreadable")]
    report = report_path.read_text(encoding="utf-8")
    for name, _ in statuses:
        assert name in report
