import pytest

from mdating.evaluation.score_summary import summarize_scores
from tests.helpers.evaluation_data import PageSpec, make_scored_pages


@pytest.fixture(scope="module")
def scored_pages():
    page_specs = []
    for index in range(8):
        columns = {"genre": "ab"[index % 2], "title": str(index), "period": "xy"[index // 4], "fold": str(index % 2)}
        page_specs.append(PageSpec(str(index), 1300 + index, 1300 + 11 * index, columns=columns))
    return make_scored_pages(page_specs)


def test_summarize_scores_breaks_down_by_user_columns_with_few_values(scored_pages):
    stored_keys = summarize_scores(scored_pages).to_dict()

    assert [key for key in stored_keys if key.startswith("by_")] == ["by_period", "by_genre", "by_period column"]


def test_summarize_scores_breaks_down_by_requested_column_with_many_values(scored_pages):
    summary = summarize_scores(scored_pages, breakdown_columns=["title"])

    assert len(summary.breakdowns.by_column["title"]) == 8


def test_summarize_scores_has_no_confidence_interval_for_one_manuscript():
    summary = summarize_scores(make_scored_pages([PageSpec("a", 1300, 1320), PageSpec("a", 1300, 1340)]))

    assert summary.metrics.mae == 30
    assert summary.confidence_intervals["mae"] is None
