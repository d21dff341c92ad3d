import pytest

from mdating.experiments.ranking import JobOutcome, write_ranking
from mdating.report.formatting import METRIC_HEADERS
from tests.helpers.cli import read_csv_rows


@pytest.fixture
def outcomes():
    """Two names times two seeds, with a validation error of minus the seed."""
    outcomes = []
    for index, (name, seed) in enumerate([("a", 1), ("a", 5), ("b", 1), ("b", 5)]):
        metrics = dict.fromkeys(METRIC_HEADERS, 1) | {"data": "none", "validation": {"score": -seed}}
        outcomes.append(JobOutcome(str(index), ["device=cpu", f"name={name}", f"seed={seed}"], metrics=metrics))
    return outcomes


def test_write_ranking_lists_each_job_with_swept_overrides(outcomes, tmp_path):
    write_ranking(outcomes, tmp_path)
    settings = [row["settings"] for row in read_csv_rows(tmp_path / "ranking.csv")]
    assert settings == ["name=a seed=5", "name=b seed=5", "name=a seed=1", "name=b seed=1"]


def test_write_ranking_groups_jobs_that_differ_only_in_seed(outcomes, tmp_path):
    write_ranking(outcomes, tmp_path)
    rows = read_csv_rows(tmp_path / "over_seeds.csv")
    assert [(row["jobs"], row["settings"], row["seeds"]) for row in rows] == [
        ("0 1", "name=a", "2"),
        ("2 3", "name=b", "2"),
    ]
    assert float(rows[0]["validation_mean"]) == -3
    assert float(rows[0]["validation_sd"]) == pytest.approx(8**0.5)


def test_write_ranking_formats_mean_and_std(outcomes, tmp_path, capsys):
    write_ranking(outcomes, tmp_path)
    assert "-3.0 ± 2.8" in capsys.readouterr().out
    assert r"\textbf{$-$3.0 $\pm$ 2.8}" in (tmp_path / "ranking.tex").read_text()


def test_write_ranking_writes_nothing_without_scores(tmp_path):
    write_ranking([JobOutcome("0", [], error="failed")], tmp_path)
    assert not list(tmp_path.iterdir())


def test_write_ranking_names_jobs_that_a_note_applies_to(outcomes, tmp_path, capsys):
    outcomes[2].metrics["notes"] = ["12 pages are left out."]
    write_ranking(outcomes, tmp_path)
    assert "Job 2: 12 pages are left out." in capsys.readouterr().out
    assert "Job 2: 12 pages are left out." in (tmp_path / "ranking.tex").read_text()
    assert [row["job"] for row in read_csv_rows(tmp_path / "ranking.csv") if row["notes"]] == ["2"]


def test_write_ranking_lists_job_without_validation_score_last(outcomes, tmp_path):
    outcomes[1].metrics["validation"] = {"score": None}
    write_ranking(outcomes, tmp_path)
    last_row = read_csv_rows(tmp_path / "ranking.csv")[-1]
    assert (last_row["job"], last_row["validation"]) == ("1", "")
