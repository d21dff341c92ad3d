"""Runs with `protocol=paper`, on generated pages in the layouts of MPS and KERTAS."""

import json
from contextlib import redirect_stdout
from io import StringIO
from types import SimpleNamespace

import pytest

from mdating.corpus.synthetic.handwriting import generate_page
from mdating.evaluation.run_comparison import compare_runs
from tests.helpers.cli import read_csv_rows
from tests.helpers.latex import compile_latex_tables, requires_latex
from tests.helpers.training import run_training

pytestmark = pytest.mark.slow

TEXT_BOX = (80, 120, 480, 440)


def write_pages(root, eras_by_name):
    root.mkdir()
    for seed, (name, era) in enumerate(eras_by_name.items()):
        generate_page(era, seed, 0).crop(TEXT_BOX).save(root / name)


def run_paper_protocol(directory, *overrides):
    run_directory = directory / "run"
    with redirect_stdout(StringIO()) as stdout:
        metrics = run_training(
            run_directory, f"data.root={directory / 'pages'}", "protocol=paper", "report.export=[csv,tex]", *overrides
        )
    return SimpleNamespace(
        directory=run_directory, tables=run_directory / "tables", metrics=metrics, stdout=stdout.getvalue()
    )


@pytest.fixture(scope="module")
def mps_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("charters")
    eras = {1300: 0.1, 1325: 0.5, 1350: 0.9}
    write_pages(directory / "pages", {f"MPS{year}_{i:04}.ppm": era for year, era in eras.items() for i in range(6)})
    overrides = ["compare.views=[junclets,tcc]", "views=[cohinge]", "augmentation.copies=1", "svm.C=[1,4]"]
    overrides += ["validation={folds:2,seeds:1,codebook_folds:2}", "codebook={size:[4,9],epochs:2}"]
    return run_paper_protocol(directory, "+experiment=mps_augmentation", *overrides)


@pytest.fixture(scope="module")
def kertas_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("books")
    names = {f"{century:02}{index:04}.jpg": century / 14 for century in (2, 5, 9, 13) for index in range(5)}
    write_pages(directory / "pages", names)
    overrides = ["views=[gabor,edge_hinge,hog,hinge]", "features.gabor.tiles=1", "features.hog.tiles=1"]
    overrides += ["fusion={lam:0.01,epochs:1,steps:1}", "validation.folds=2"]
    return run_paper_protocol(directory, "+experiment=kertas_fusion", *overrides)


def test_mps_holds_out_random_tenth_of_images(mps_run):
    assert mps_run.metrics["folds"] == "by page, 1 in 10 held out at random"
    assert [row["fold"] for row in read_csv_rows(mps_run.directory / "predictions.csv")] == ["test"] * 2


def test_mps_published_figures_are_beside_validation_scores_only(mps_run):
    validation_rows = read_csv_rows(mps_run.tables / "k-fold-cross-validation.csv")
    held_out_rows = read_csv_rows(next(mps_run.tables.glob("each-feature*.csv")))

    assert [row["mae_published"] for row in validation_rows] == ["10.93", "9.15", "9.47", "8.95"]
    assert (
        float(validation_rows[2]["mae"])
        == mps_run.metrics["results"]["tcc, non-augmented"]["validation"]["mae"]["mean"]
    )
    assert "mae_published" not in held_out_rows[0]


@pytest.mark.parametrize(
    "name", ["report.html", "tables/k-fold-cross-validation.tex", "tables/k-fold-cross-validation.csv", "console"]
)
def test_mps_output_says_that_figures_are_not_comparable(mps_run, name):
    text = mps_run.stdout if name == "console" else (mps_run.directory / name).read_text(encoding="utf-8")

    assert "10.93" in text
    assert "Koopmans et al. (2023), Table 3" in text
    assert "not comparable with this run: this corpus has 18 pages in 3 classes" in text
    assert "codebook.epochs is 2, not 500" in text
    assert "flatters the scores" in text


def test_run_with_two_test_pages_has_no_confidence_intervals(mps_run):
    metrics = mps_run.metrics
    intervals = [
        *metrics["intervals95"].values(),
        *(result["interval_error95"] for result in metrics["results"].values()),
        *(effect["interval95"] for effect in metrics["augmentation"].values()),
        *(point["interval_error95"] for point in metrics["learning_curve"]["points"]),
    ]

    assert set(intervals) == {None}
    assert {row["low"] for row in read_csv_rows(mps_run.tables / "does-augmentation-help.csv")} == {""}


def test_kertas_cells_have_published_figures_of_matching_rows(kertas_run):
    rows = read_csv_rows(kertas_run.tables / "views-alone-concatenated-and-fused.csv")
    published = {row["method"]: row["accuracy_published"] for row in rows if row["condition"] == "supervised"}

    assert published == {
        "Gabor": "0.6666",
        "Edge-hinge": "0.619",
        "HOG": "0.619",
        "Hinge": "",
        "Concatenated features": "0.7142",
        "Hierarchical fusion": "0.825",
    }
    assert "views is [gabor, edge_hinge, hog, hinge], not" in rows[0]["notes"]


def test_kertas_errors_are_measured_between_century_medians(kertas_run):
    rows = read_csv_rows(kertas_run.directory / "predictions.csv")
    errors = [abs(int(row["year"]) - (int(row["not_before"]) + int(row["not_after"]) + 1) // 2) for row in rows]

    assert kertas_run.metrics["mae"] == pytest.approx(sum(errors) / len(errors))


def test_compare_runs_reproduces_scores_of_paper_protocol(kertas_run):
    comparison = compare_runs([kertas_run.directory] * 2)

    for difference in comparison.differences:
        assert difference.score == pytest.approx(kertas_run.metrics[difference.metric_name])


def test_kertas_periods_are_labelled_as_hijri_centuries(kertas_run):
    assert "101 to 200 AH & 5 & 4 & 1" in (kertas_run.tables / "pages-by-period-and-split.tex").read_text()


def test_counts_table_has_pages_by_class_and_split(kertas_run):
    rows = read_csv_rows(kertas_run.tables / "pages-by-period-and-split.csv")

    assert [(row["split"], row["pages"]) for row in rows] == [("training", "4"), ("test", "1")] * 4


def test_exported_score_columns_are_numbers(kertas_run, mps_run):
    metric_names = (
        "mae",
        "accuracy",
        "cs25",
        "interval_error",
        "coverage80",
        "width80",
        "bias",
        "score",
        "low",
        "high",
    )
    cells = []
    for path in (*kertas_run.tables.glob("*.csv"), *mps_run.tables.glob("*.csv")):
        for row in read_csv_rows(path):
            cells += [cell for column, cell in row.items() if cell and column.startswith(metric_names)]

    assert cells
    assert all(isinstance(json.loads(cell), int | float) for cell in cells)


@requires_latex
def test_exported_latex_tables_fit_the_page(kertas_run, mps_run, tmp_path):
    paths = [*kertas_run.tables.glob("*.tex"), *mps_run.tables.glob("*.tex")]

    log = compile_latex_tables(paths, tmp_path, packages=["booktabs", "graphicx"])

    assert "Overfull" not in log
