import json
from contextlib import chdir
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import bootstrap

from mdating.errors import MdatingError
from mdating.evaluation.run_comparison import COMPARED_METRICS, compare_runs
from mdating.experiments.ranking import JobOutcome, write_ranking
from tests.helpers.evaluation_data import write_run_predictions


def test_compare_runs_matches_scipy_paired_bootstrap_over_manuscripts(tmp_path):
    generator = np.random.default_rng(0)
    # Both runs share these large errors, so an unpaired interval would be far wider.
    baseline_errors = generator.integers(20, 300, 40)
    gains = generator.integers(-10, 20, 40)
    manuscript_ids = list(np.repeat(range(40), 5))
    runs = [
        write_run_predictions(tmp_path / name, (1300 + errors).repeat(5), manuscript_ids=manuscript_ids)
        for name, errors in (("baseline", baseline_errors), ("improved", baseline_errors - gains))
    ]
    expected_interval = bootstrap([-gains], np.mean, method="percentile", random_state=0).confidence_interval

    (mae,) = (difference for difference in compare_runs(runs).differences if difference.metric_name == "mae")

    assert mae.baseline_score == pytest.approx(baseline_errors.mean())
    assert mae.comparison.difference == pytest.approx(-gains.mean())
    assert mae.comparison.interval == pytest.approx(expected_interval, abs=0.3)


@pytest.fixture
def bce_runs(tmp_path):
    """Two runs that differ by one page, for which the first predicts 5 CE instead of 5 BCE."""
    return [
        write_run_predictions(tmp_path / "first", [5, -100], catalogue_years=[-5, -100]),
        write_run_predictions(tmp_path / "second", [-5, -100], catalogue_years=[-5, -100]),
    ]


def test_compare_runs_counts_no_year_zero(bce_runs):
    assert compare_runs(bce_runs).differences[0].comparison.difference == -9 / 2


def test_compare_runs_pairs_rows_of_file_edited_in_spreadsheet(bce_runs):
    expected = compare_runs(bce_runs)
    path = bce_runs[1] / "predictions.csv"
    header, *rows = path.read_text().replace(",", ";").splitlines()
    path.write_text("\n".join([header, *reversed(rows)]), encoding="utf-8-sig")

    assert compare_runs(bce_runs) == expected


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_message"),
    [
        ("2.jpg", "3.jpg", "different pages: 2 are in only one, such as 2.jpg"),
        ("MS 2,1300", "MS 2,1290", "different dates for 2.jpg"),
        ("2.jpg", "1.jpg", "2 rows for 1.jpg"),
        (",1330,1300", ",soon,1300", 'row 4: year must be a non-zero integer, got "soon"'),
        ("MS 2,1300", "MS 2,1310", "row 4: the bounds are reversed"),
        ("not_before", "first", "not a run's predictions"),
    ],
)
def test_compare_runs_rejects_unpairable_predictions(tmp_path, old_text, new_text, expected_message):
    runs = [write_run_predictions(tmp_path / name, [1310, 1320, 1330]) for name in ("original", "edited")]
    path = runs[1] / "predictions.csv"
    path.write_text(path.read_text().replace(old_text, new_text))

    with pytest.raises(MdatingError, match=f"edited.*{expected_message}"):
        compare_runs(runs)


def test_compare_runs_rejects_single_manuscript(tmp_path):
    run = write_run_predictions(tmp_path, [1310, 1320], manuscript_ids=[0, 0])

    with pytest.raises(MdatingError, match="requires at least 2 test manuscripts"):
        compare_runs([run, run])


@pytest.mark.slow
def test_compare_runs_reproduces_metrics_of_training_run(recommended_run_directory):
    metrics = json.loads((recommended_run_directory / "metrics.json").read_text())

    comparison = compare_runs([recommended_run_directory] * 2)

    expected_scores = [metrics[name] for name in COMPARED_METRICS]
    assert [difference.score for difference in comparison.differences] == pytest.approx(expected_scores, rel=1e-4)
    assert (comparison.page_count, comparison.manuscript_count, comparison.data_label) == (24, 12, metrics["data"])


@pytest.mark.slow
def test_compare_runs_finds_no_difference_between_run_and_itself(recommended_run_directory):
    rows = compare_runs([recommended_run_directory] * 2).to_rows()

    assert {(row["difference"], row["low"], row["high"]) for row in rows} == {(0, 0, 0)}


def get_difference(comparison, metric_name):
    (difference,) = (item for item in comparison.differences if item.metric_name == metric_name)
    return difference


def keep_rows(run_directory, row_indices):
    path = run_directory / "predictions.csv"
    header, *rows = path.read_text().splitlines()
    path.write_text("\n".join([header, *(rows[index] for index in row_indices)]))
    return run_directory


def write_run_metrics(run_directory, **metrics):
    (run_directory / "metrics.json").write_text(json.dumps({"verdict": {}, **metrics}))


@pytest.fixture
def holdout_seeds(tmp_path):
    """Two methods with two seeds, whose hold-outs differ and overlap. The mean errors are a: 10, 40; b: 30, 80."""
    for name, error, row_indices in [
        ("a0", 10, range(4)),
        ("a1", 40, range(2, 8)),
        ("b0", 30, range(4)),
        ("b1", 80, range(2, 8)),
    ]:
        keep_rows(write_run_predictions(tmp_path / name, [1300 + error] * 8), row_indices)
    with chdir(tmp_path):
        yield


@pytest.mark.usefixtures("holdout_seeds")
def test_compare_runs_averages_groups_over_seeds():
    (row,) = (row for row in compare_runs([Path("a0,a1"), Path("b1,b0")]).to_rows() if row["measure"] == "mae")

    assert (row["baseline_score"], row["score"], row["difference"]) == pytest.approx((25, 55, 30))
    assert row["score_sd"] == pytest.approx(np.std([30, 80], ddof=1))
    assert 20 <= row["low"] < 30 < row["high"] <= 40


@pytest.mark.usefixtures("holdout_seeds")
@pytest.mark.parametrize(("group", "message"), [("b0", "different pages"), ("b0,b1,b1", "different hold-outs")])
def test_compare_runs_rejects_groups_with_other_seeds(group, message):
    with pytest.raises(MdatingError, match=message):
        compare_runs([Path("a0,a1"), Path(group)])


def test_compare_runs_groups_jobs_of_sweep_by_settings(tmp_path):
    outcomes = []
    for index, (view, seed) in enumerate(product(["hinge", "tcc"], [0, 1])):
        write_run_predictions(tmp_path / str(index), [1300 + 10 * index] * 5)
        metrics = dict.fromkeys(COMPARED_METRICS, 1) | {"data": "none", "validation": {"score": -index}}
        outcomes.append(JobOutcome(str(index), [f"views={view}", f"seed={seed}"], metrics=metrics))
    write_ranking(outcomes, tmp_path)

    comparison = compare_runs([tmp_path])

    assert comparison.baseline_name == f"{tmp_path} (views=hinge)"
    assert get_difference(comparison, "mae").run_scores == [20, 30]


def test_compare_runs_rejects_single_run(tmp_path):
    with pytest.raises(MdatingError, match="requires 2 runs"):
        compare_runs([write_run_predictions(tmp_path, [1310, 1320])])


@pytest.mark.parametrize("interval_columns", ["", ",earliest,latest"])
def test_compare_runs_accepts_predictions_without_intervals(interval_columns, tmp_path):
    run = write_run_predictions(tmp_path / "run", [1300, 1300], catalogue_years=[1300, 1400])
    path = tmp_path / "other.csv"
    path.write_text(f"file,year,not_before,not_after{interval_columns}\n0.jpg,1310,1300,1300\n1.jpg,1389.6,1400,1400")

    scores = {item.metric_name: item.score for item in compare_runs([run, path]).differences}

    assert scores == {"interval_error": 10, "mae": 10, "accuracy": 1, "cs25": 1}


def test_compare_runs_leaves_out_pages_that_one_network_has_seen(tmp_path):
    baseline = write_run_predictions(tmp_path / "hinge", [1400, 1310, 1320])
    run = keep_rows(write_run_predictions(tmp_path / "script", [1300] * 3), [1, 2])
    write_run_metrics(run, learned_pages=[{"file": "0.jpg", "page": 1}])

    comparison = compare_runs([baseline, run])

    assert get_difference(comparison, "mae").baseline_score == 15
    assert "1 pages are left out" in comparison.to_rows()[0]["notes"]


def test_compare_runs_rejects_earlier_run_that_scored_seen_pages(tmp_path):
    run = write_run_predictions(tmp_path, [1310, 1320])
    write_run_metrics(run, notes=["These scores are therefore too good, and the intervals too narrow."])

    with pytest.raises(MdatingError, match="no valid scores"):
        compare_runs([run, run])


def test_compare_runs_counts_regions_of_one_image_as_one_manuscript(tmp_path):
    path = tmp_path / "regions.csv"
    rows = ["a.jpg,r1,1310,1300,1300", "a.jpg,r2,1320,1300,1300", "b.jpg,,1330,1300,1300"]
    path.write_text("\n".join(["file,region,year,not_before,not_after", *rows]))

    comparison = compare_runs([path, path])

    assert (comparison.page_count, comparison.manuscript_count) == (3, 2)
