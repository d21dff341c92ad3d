from mdating.evaluation.score_summary import summarize_scores
from mdating.report.runs.score_tables import make_metrics_table, make_worst_pages_table
from tests.helpers.evaluation_data import PageSpec, make_scored_pages


def test_make_metrics_table_leaves_interval_empty_for_one_manuscript():
    summary = summarize_scores(make_scored_pages([PageSpec("a", 1300, 1320), PageSpec("a", 1300, 1340)]))

    assert [str(cell) for cell in make_metrics_table(summary).rows[1][:3]] == ["MAE (years)", "30.0", ""]


def test_make_worst_pages_table_shows_hijri_years():
    summary = summarize_scores(make_scored_pages([PageSpec("a", 1287, 1301, std=5), PageSpec("b", 1900, 1900, std=5)]))

    assert make_worst_pages_table(summary, hijri=True).rows[0][1:3] == ("1287 (686 AH)", "1301 (700 AH)")
