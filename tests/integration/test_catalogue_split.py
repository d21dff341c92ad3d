"""A run on a catalogue that fixes the training and test pages."""

import json
import shutil

import pytest

import mdating
from mdating.io.atomic_write import write_csv
from tests.helpers.cli import read_csv_rows, run_cli
from tests.helpers.training import run_training

pytestmark = pytest.mark.slow

TEST_ROWS = slice(4, 8)


@pytest.fixture(scope="module")
def rows(corpus_directory):
    """One page of each manuscript, with the split in the column `fold`."""
    rows = read_csv_rows(corpus_directory / "catalogue.csv")[::2]
    return [row | {"fold": "test" if row in rows[TEST_ROWS] else "train"} for row in rows]


@pytest.fixture(scope="module")
def directory(rows, corpus_directory, tmp_path_factory):
    """The corpus in `pages`, and in `run` a run that is named like one of its baselines."""
    directory = tmp_path_factory.mktemp("split")
    shutil.copytree(corpus_directory, directory / "pages")
    write_csv(directory / "pages/catalogue.csv", list(rows[0]), rows)
    overrides = ["ink.binarizer=otsu", "views=[hinge]", "augmentation.copies=0", "name=thumbnail"]
    run_training(directory / "run", f"data.root={directory / 'pages'}", *overrides)
    return directory


@pytest.fixture(scope="module")
def metrics(directory):
    return json.loads((directory / "run/metrics.json").read_text())


def test_run_scores_exactly_the_test_pages(directory, rows, metrics):
    predictions = read_csv_rows(directory / "run/predictions.csv")

    assert [(row["file"], row["fold"]) for row in predictions] == [(row["file"], "test") for row in rows[TEST_ROWS]]
    assert (metrics["pages"], metrics["tested"]) == (12, 4)


def test_saved_model_is_fitted_on_training_pages_only(directory, rows):
    model = mdating.load(directory / "run")

    assert [page.file for page in model.calibrated_pipeline.references] == [
        row["file"] for row in rows if row["fold"] == "train"
    ]
    assert model.card.page_count == 8


def test_evaluate_scores_test_pages_as_the_run_did(directory, metrics, tmp_path):
    assert run_cli("evaluate", directory / "pages", "--model", directory / "run", "--out", tmp_path / "out.json") == 0

    evaluation = json.loads((tmp_path / "out.json").read_text())
    assert (evaluation["pages"], evaluation["tested"], evaluation["learned"]) == (4, 4, 0)
    assert evaluation["mae"] == pytest.approx(metrics["mae"], abs=2)


def test_run_named_like_baseline_keeps_both_rows(metrics):
    results = metrics["results"]

    assert results.keys() == {"thumbnail (the model)", "always the median", "thumbnail"}
    assert results[metrics["main"]]["mae"] == metrics["mae"] != results["thumbnail"]["mae"]
