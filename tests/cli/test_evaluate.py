import csv
import json
import shutil
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace

import pytest
from PIL import Image

import mdating
from mdating.corpus.synthetic.handwriting import generate_page
from tests.helpers.cli import read_csv_rows, run_cli

METRIC_NAMES = {"interval_error", "mae", "accuracy", "cs25", "coverage80", "width80", "bias"}
NEW_PAGE_YEARS = (1250, 1400, 1550)
EXPECTED_RESULT_TEXTS = ["too few to tell", "leaf.jpg", "By genre", "1400 (802 AH)"]


@pytest.fixture(scope="module")
def mixed_corpus_directory(corpus_directory, tmp_path_factory):
    """Three new pages, a blank page, a renamed training page, and new pages of two training manuscripts."""
    directory = tmp_path_factory.mktemp("mixed")
    # The training corpus has two pages of each manuscript.
    copied_row, same_manuscript_row, same_name_row, *_ = read_csv_rows(corpus_directory / "catalogue.csv")[::2]
    shutil.copy(corpus_directory / copied_row["file"], directory / "copy.jpg")
    Image.new("L", (500, 700), 210).save(directory / "blank.jpg")
    for index, year in enumerate(NEW_PAGE_YEARS):
        generate_page((year - 1201) / 400, writer=90 + index, seed=0).save(directory / f"{year}.jpg")
    generate_page(0.5, writer=99, seed=6).save(directory / "sibling.jpg")
    generate_page(0.5, writer=99, seed=4).save(directory / "leaf.jpg")
    rows = [
        ("file", "not_before", "not_after", "manuscript", "Genre"),
        ("1250.jpg", 1250, 1250, "a", "<b>law</b>"),
        ("1400.jpg", 1400, 1400, "b", "<b>law</b>"),
        ("1550.jpg", 1550, 1550, same_name_row["manuscript"], "verse"),  # a training name, but with another date
        ("blank.jpg", 1300, 1300, "c", ""),
        ("copy.jpg", 1300, 1300, "renamed", ""),
        ("sibling.jpg", 1300, 1300, "renamed", ""),
        (
            "leaf.jpg",
            same_manuscript_row["not_before"],
            same_manuscript_row["not_after"],
            same_manuscript_row["manuscript"],
            "",
        ),
    ]
    with (directory / "catalogue.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return directory


@pytest.fixture(scope="module")
def evaluate_outputs(mixed_corpus_directory, recommended_run_directory, tmp_path_factory):
    """The JSON, the HTML report and the console output of `mdating evaluate` on the mixed corpus."""
    directory = tmp_path_factory.mktemp("evaluate")
    json_path = directory / "scores.json"
    report_path = directory / "report.html"
    options = ["--out", json_path, "--report", report_path, "--by", "genre", "--calendar", "hijri"]
    with redirect_stdout(StringIO()) as stdout:
        exit_status = run_cli("evaluate", mixed_corpus_directory, "--model", recommended_run_directory, *options)
    assert exit_status == 0
    return SimpleNamespace(
        metrics=json.loads(json_path.read_text()), report=report_path.read_text("utf-8"), stdout=stdout.getvalue()
    )


@pytest.mark.slow
def test_evaluate_scores_same_years_as_predict(evaluate_outputs, mixed_corpus_directory, recommended_run_directory):
    page_paths = [mixed_corpus_directory / f"{year}.jpg" for year in NEW_PAGE_YEARS]
    datings = mdating.load(recommended_run_directory).predict(page_paths)
    errors = [dating.year - year for dating, year in zip(datings, NEW_PAGE_YEARS, strict=True)]

    assert evaluate_outputs.metrics["mae"] == pytest.approx(fmean(abs(error) for error in errors))
    assert evaluate_outputs.metrics["bias"] == pytest.approx(fmean(errors))


@pytest.mark.slow
def test_evaluate_scores_median_baseline_on_new_pages(evaluate_outputs):
    assert evaluate_outputs.metrics["results"]["always the median"]["mae"] == 100


@pytest.mark.slow
def test_evaluate_counts_pages_by_outcome(evaluate_outputs):
    counts = {key: evaluate_outputs.metrics[key] for key in ("pages", "tested", "learned", "skipped")}

    assert counts == {"pages": 7, "tested": 3, "learned": 3, "skipped": 1}


@pytest.mark.slow
def test_evaluate_excludes_all_pages_of_training_manuscripts(evaluate_outputs):
    assert {page["file"]: page["reason"] for page in evaluate_outputs.metrics["learned_pages"]} == {
        "copy.jpg": "the model learned from this page",
        "sibling.jpg": "the model learned from this manuscript",
        "leaf.jpg": "the model learned from this manuscript",
    }


@pytest.mark.slow
def test_evaluate_uses_the_keys_of_a_training_run(evaluate_outputs, recommended_run_directory):
    run_metrics = json.loads((recommended_run_directory / "metrics.json").read_text())

    shared_keys = evaluate_outputs.metrics.keys() - {"learned", "learned_pages", "skipped_pages", "by_genre"}

    assert METRIC_NAMES < shared_keys <= run_metrics.keys()


@pytest.mark.slow
@pytest.mark.parametrize("expected_text", EXPECTED_RESULT_TEXTS)
def test_evaluate_shows_result_in_report(evaluate_outputs, expected_text):
    assert expected_text in evaluate_outputs.report


@pytest.mark.slow
@pytest.mark.parametrize("expected_text", EXPECTED_RESULT_TEXTS)
def test_evaluate_prints_result(evaluate_outputs, expected_text):
    assert expected_text in evaluate_outputs.stdout


@pytest.mark.slow
def test_evaluate_escapes_catalogue_text_in_report(evaluate_outputs):
    assert "<b>law" not in evaluate_outputs.report


@pytest.mark.slow
def test_evaluate_rejects_corpus_of_training_pages(mixed_corpus_directory, recommended_run_directory, tmp_path):
    shutil.copy(mixed_corpus_directory / "copy.jpg", tmp_path)
    (tmp_path / "subset.csv").write_text("file,date\ncopy.jpg,1300\n")

    message = run_cli("evaluate", tmp_path, "--catalogue", "subset.csv", "--model", recommended_run_directory)

    assert "1 overlap the model's training data, such as copy.jpg" in message


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--out", "scores.csv"], "--out must end in .json"),
        (["--by", "script"], "no catalogue column 'script'"),
        (["--model", "corpus/blank.jpg"], "not a model file"),
        (["--report", "corpus/catalogue.csv", "--force"], "would replace an input"),
        (["--out", "corpus/book.json", "--force"], "would replace an input"),
    ],
)
def test_evaluate_rejects_invalid_options(options, expected_message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("corpus").mkdir()
    Image.new("L", (50, 70), 210).save("corpus/blank.jpg")
    Path("corpus/book.json").write_text('{"sequences": [{"canvases": [{"label": "1r"}]}]}')
    Path("corpus/catalogue.csv").write_text("file,date\nblank.jpg,1300\nbook.json,1400\n")

    assert expected_message in run_cli("evaluate", "corpus", *options)
