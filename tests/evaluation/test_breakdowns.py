from mdating.evaluation.breakdowns import compute_breakdowns
from tests.helpers.evaluation_data import PageSpec, make_scored_pages


def test_compute_breakdowns_scores_pooled_dates_of_multi_page_manuscripts():
    scored_pages = make_scored_pages(
        [
            PageSpec("a", 1300, 1290),
            PageSpec("a", 1300, 1310),
            PageSpec("a", 1300, 1500),
            PageSpec("b", 1400, 1600),
            PageSpec("b", 1400, 1600),
            PageSpec("c", 1, 9),
        ]
    )

    pooled_metrics = compute_breakdowns(scored_pages, []).means_by_unit["pooled dates"]

    assert pooled_metrics.mae == (10 + 200) / 2
    assert pooled_metrics.coverage80 == 0.5


def test_compute_breakdowns_counts_each_manuscript_once_in_its_mean():
    scored_pages = make_scored_pages([*[PageSpec("a", 1300, 1310)] * 3, PageSpec("b", 1400, 1450)])

    assert compute_breakdowns(scored_pages, []).means_by_unit["manuscripts"].mae == (10 + 50) / 2


def test_compute_breakdowns_averages_pages_of_each_column_value():
    page_specs = [
        PageSpec(str(index), 1300 + index, 1300 + 11 * index, columns={"genre": "ab"[index % 2]}) for index in range(8)
    ]

    rows = compute_breakdowns(make_scored_pages(page_specs), ["genre"]).by_column["genre"]

    assert [(row.label, row.page_count, row.metrics.mae) for row in rows] == [("a", 4, 30), ("b", 4, 40)]


def test_compute_breakdowns_renames_column_with_reserved_header():
    scored_pages = make_scored_pages([PageSpec("a", 1300, 1300, columns={"data": "x"})])

    assert "by_data column" in compute_breakdowns(scored_pages, ["data"]).to_dict()
