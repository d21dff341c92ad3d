"""A training run that builds on the recommended model of the generated corpus."""

import shutil
from types import SimpleNamespace

import pytest

import mdating
from mdating.corpus.synthetic.handwriting import generate_page
from tests.helpers.cli import read_csv_rows
from tests.helpers.training import run_training

pytestmark = pytest.mark.slow

FAST_OVERRIDES = ("augmentation.copies=0", "split.folds=2")


@pytest.fixture(scope="module")
def new_corpus_directory(corpus_directory, tmp_path_factory):
    """One renamed training page of the base and eight new manuscripts from 1400 on; `subset.csv` has only four."""
    directory = tmp_path_factory.mktemp("new_corpus")
    base_row = read_csv_rows(corpus_directory / "catalogue.csv")[0]
    shutil.copy(corpus_directory / base_row["file"], directory / "base_page.jpg")
    lines = ["file,date,manuscript,hand type", f"base_page.jpg,{base_row['not_before']},renamed,a"]
    for year in range(1400, 1600, 25):
        generate_page((year - 1201) / 400, writer=year, seed=0).save(directory / f"{year}.jpg")
        lines.append(f"{year}.jpg,{year},new {year},{year}")
    (directory / "catalogue.csv").write_text("\n".join(lines))
    (directory / "subset.csv").write_text("\n".join(lines[:6]))
    return directory


@pytest.fixture(scope="module")
def run(new_corpus_directory, recommended_run_directory, tmp_path_factory):
    """The run's metrics, and its model, loaded after the base's file was deleted."""
    directory = tmp_path_factory.mktemp("base_run")
    base_path = directory / "base"
    shutil.copy(recommended_run_directory / "model.safetensors", base_path)
    overrides = [f"data.root={new_corpus_directory}", f"base={base_path}", "calendar=hijri", "report.by=[Hand type]"]
    metrics = run_training(directory / "run", *overrides, *FAST_OVERRIDES)
    base_path.unlink()
    return SimpleNamespace(metrics=metrics, model=mdating.load(directory / "run"))


@pytest.fixture(scope="module")
def early_dating(run):
    """The prediction for a page of 1241, which is earlier than all of the new manuscripts."""
    (dating,) = run.model.predict(generate_page(0.1, writer=7, seed=0))
    return dating


def test_base_run_trains_on_base_page_without_scoring_it(run):
    assert run.metrics["pages"] == 9
    assert run.metrics["tested"] == 8


def test_base_run_breaks_down_by_requested_column(run):
    assert len(run.metrics["by_hand type"]) == 8


def test_base_run_beats_training_without_base(run):
    assert run.metrics["base"]["keep"] > 0
    assert run.metrics["mae"] < run.metrics["results"]["without the base"]["mae"]


def test_base_run_is_compared_with_base_alone(run):
    assert "the base alone" in run.metrics["verdict"]["against"]


def test_base_run_model_dates_period_that_only_base_covers(early_dating):
    assert early_dating.year == pytest.approx(1241, abs=60)


def test_base_run_model_cites_base_manuscripts(early_dating):
    assert any(reference.manuscript.startswith("Generated") for reference in early_dating.nearest)


def test_base_run_model_recognizes_base_training_page(run, new_corpus_directory):
    (dating,) = run.model.predict(new_corpus_directory / "base_page.jpg")

    assert dating.is_training_page
    assert "learned from this page" in dating.note


def test_base_run_model_stores_fallback_with_base_calibration(run, recommended_run_directory):
    calibrated_pipeline = run.model.calibrated_pipeline
    base_calibration = mdating.load(recommended_run_directory).calibrated_pipeline.calibration

    assert calibrated_pipeline.fallback.calibration.tightness == base_calibration.tightness
    assert calibrated_pipeline.fallback.estimator.state.keys() == calibrated_pipeline.pipeline.estimator.state.keys()


def test_base_run_model_keeps_calendar_setting(run):
    assert run.model.shows_hijri_years


def test_base_run_rejects_too_few_new_manuscripts(new_corpus_directory, recommended_run_directory, tmp_path):
    base_path = recommended_run_directory / "model.safetensors"
    overrides = [f"data.root={new_corpus_directory}", f"base={base_path}", "data.catalogue=subset.csv"]

    with pytest.raises(SystemExit, match=r"at least 5 new manuscripts; .* has 4"):
        run_training(tmp_path / "run", *overrides, *FAST_OVERRIDES)
