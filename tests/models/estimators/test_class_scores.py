import pytest
import torch

from mdating.corpus.calendars import DateRange
from mdating.models.estimators.class_scores import convert_class_scores
from mdating.models.year_grid import YearGrid

YEAR_GRID = YearGrid.from_dates([DateRange(1201, 1300), DateRange(1301, 1400), DateRange(1401, 1500)])


@pytest.fixture
def estimate():
    """One page, scored for the first and the last period only."""
    (estimate,) = convert_class_scores(torch.tensor([[[0.5, 2.0]]]), torch.tensor([0, 2]), YEAR_GRID)
    return estimate


def test_convert_class_scores_predicts_midpoint_of_best_period(estimate):
    assert estimate.year.tolist() == [1450.5]


def test_convert_class_scores_gives_bins_relative_score_of_their_period(estimate):
    bin_indices = torch.bucketize(torch.tensor([1250.0, 1350.0, 1450.0]), YEAR_GRID.edges("cpu"))
    assert estimate.logits[0, bin_indices].tolist() == [-1.5, -1e4, 0]
