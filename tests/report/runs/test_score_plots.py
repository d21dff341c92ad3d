from itertools import pairwise

import pytest

from mdating.report.runs.score_plots import plot_scores
from tests.helpers.evaluation_data import PageSpec, make_scored_pages


@pytest.fixture(scope="module")
def hijri_figures():
    scored_pages = make_scored_pages([PageSpec("a", 1287, 1301, std=5), PageSpec("b", 1900, 1900, std=5)])
    return plot_scores(scored_pages, model_name="model", errors_by_method={}, median_year=1500, hijri=True)


def test_plot_scores_scatter_shows_hijri_years(hijri_figures):
    (axes,) = hijri_figures["Predicted against catalogue date"].axes
    _, scatter = axes.collections

    assert axes.get_xlabel() == "Catalogue year (AH)"
    assert scatter.get_offsets().round().tolist() == [[686, 700], [1318, 1318]]


def test_plot_scores_confusion_matrix_shows_hijri_periods(hijri_figures):
    (axes,) = hijri_figures["Confusion matrix"].axes

    assert [label.get_text() for label in axes.get_xticklabels()] == ["686 AH", "1318 AH"]


@pytest.mark.parametrize("period_count", [14, 30])
def test_plot_scores_confusion_matrix_labels_do_not_overlap(period_count):
    years = range(650, 650 + 40 * period_count, 40)
    scored_pages = make_scored_pages([PageSpec(str(year), year, year) for year in [*years, *years]])
    figure = plot_scores(scored_pages, model_name="model", errors_by_method={}, median_year=1000, hijri=True)[
        "Confusion matrix"
    ]
    figure.draw_without_rendering()
    (axes,) = figure.axes

    for labels in (axes.get_xticklabels(), axes.get_yticklabels()):
        boxes = [label.get_window_extent() for label in labels]
        assert len(boxes) == period_count
        assert not any(first.overlaps(second) for first, second in pairwise(boxes))
