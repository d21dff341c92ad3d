from types import SimpleNamespace

import pytest
import torch

import mdating
from mdating.corpus.calendars import DateRange
from mdating.evaluation.scored_pages import ScoredPages
from mdating.inference.model_card import ModelCard
from mdating.inference.results import Dating
from mdating.models.estimators.class_scores import convert_class_scores
from mdating.models.year_grid import YearGrid
from mdating.training.reliability import _compute_classifier_years, measure_reliability
from tests.helpers.model_cards import make_model_card


def measure_predictions(true_and_predicted_years):
    """Measure one manuscript for each pair of years, with an interval of 30 years on either side of the prediction."""
    entries = []
    datings = []
    for index, (true_year, predicted_year) in enumerate(true_and_predicted_years):
        entries.append(SimpleNamespace(dates=DateRange(true_year, true_year), manuscript=f"MS {index}"))
        datings.append(Dating("leaf.jpg", 1, "ok", predicted_year, predicted_year - 30, predicted_year + 30))
    year_grid = YearGrid.from_dates([entry.dates for entry in entries])
    scored_pages = ScoredPages(entries, datings, torch.arange(len(entries), device="cpu"), year_grid)
    return measure_reliability(scored_pages, data_label="test corpus", is_calibration_data=True)


def test_measure_reliability_groups_by_predicted_century():
    reliability = measure_predictions([(1850, 1860), (1700, 1810), (1250, 1260), (-150, -140)])

    rows = [(row.label, row.metrics.mae, row.metrics.coverage80) for row in reliability.by_predicted_century]
    assert rows == [((-200, -101), 10, 1), ((1201, 1300), 10, 1), ((1801, 1900), 60, 0.5)]
    assert (reliability.overall.manuscript_count, reliability.overall.metrics.coverage80) == (4, 0.75)


def test_card_stores_reliability_and_takes_its_coverage():
    card = make_model_card().with_reliability(measure_predictions([(1850, 1860), (1700, 1810)]))

    assert ModelCard.from_dict(card.to_dict()).reliability == card.reliability
    assert (card.metrics.mae, card.metrics.coverage80, card.metrics.width80) == (30, 0.5, 60)


def test_classifier_years_equal_those_of_estimate():
    year_grid = YearGrid.from_dates([DateRange(year - 5, year + 5) for year in range(1300, 1551, 25)])
    classes = torch.arange(len(year_grid.periods), device="cpu")
    scores = torch.randn(1, 50, len(classes), generator=torch.Generator().manual_seed(0), device="cpu")
    (estimate,) = convert_class_scores(scores, classes, year_grid)

    assert _compute_classifier_years(estimate.logits, year_grid) == pytest.approx(estimate.year.tolist(), abs=0.5)


@pytest.mark.slow
def test_trained_card_describes_final_calibration(recommended_run_directory):
    card = mdating.load(recommended_run_directory).card

    assert card.reliability.is_calibration_data
    assert sum(row.page_count for row in card.reliability.by_predicted_century) == card.page_count
    assert card.metrics.coverage80 == card.reliability.overall.metrics.coverage80
    assert 0.78 <= card.metrics.coverage80 <= 0.97
    assert all(row.metrics.coverage80 is None for row in card.breakdowns.by_period)
