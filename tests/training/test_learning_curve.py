from dataclasses import replace

import numpy as np
import pytest
import torch

from mdating.evaluation.splits import make_stratified_folds
from mdating.models.estimators.ordinal import OrdinalEstimator
from mdating.models.pipeline import Pipeline
from mdating.training.cross_validation import cross_validate
from mdating.training.learning_curve import compute_learning_curve, subsample_groups
from mdating.training.model_selection import ValidationConfig
from tests.helpers.evaluation_data import make_exact_year_dataset


def make_two_page_manuscripts(manuscript_count, device):
    """Return manuscripts of two identical pages, whose date is linear in the sum of 40 features."""
    features = np.random.default_rng(0).normal(size=(manuscript_count, 1, 40)).repeat(2, axis=0)
    years = (1300 + 15 * features.sum((1, 2))).astype(int)
    return make_exact_year_dataset(features, years, np.arange(manuscript_count).repeat(2), device=device)


def cross_validate_with_curve(samples):
    folds = make_stratified_folds(samples, 3, seed=0)
    result = cross_validate(Pipeline(("a",), OrdinalEstimator(ridge=0.01)), samples, folds, ValidationConfig(), seed=0)
    return result, compute_learning_curve(result, [samples] * len(folds), folds)


def test_subsample_groups_keeps_whole_manuscripts(device):
    mask = subsample_groups(make_two_page_manuscripts(40, device), stride=4, offset=1)

    assert torch.equal(mask[::2], mask[1::2])


def test_subsample_groups_spaces_manuscripts_evenly_by_date(device):
    samples = make_two_page_manuscripts(40, device)
    sorted_years = samples.ranges[::2, 0].sort().values

    mask = subsample_groups(samples, stride=4, offset=1)

    assert torch.equal(samples.ranges[mask][::2, 0].sort().values, sorted_years[1::4])


def test_compute_learning_curve_doubles_manuscripts_up_to_full_result(device):
    result, curve = cross_validate_with_curve(make_two_page_manuscripts(90, device))

    assert [point.manuscript_count for point in curve.points] == pytest.approx([7.5, 15, 30, 60], abs=0.7)
    assert curve.points[-1].mae == pytest.approx(result.metrics.mae)


def test_compute_learning_curve_recommends_more_manuscripts_for_informative_features(device):
    _, curve = cross_validate_with_curve(make_two_page_manuscripts(90, device))

    assert "would probably help:" in curve.advice


def test_compute_learning_curve_does_not_recommend_more_manuscripts_for_unrelated_dates(device):
    samples = make_two_page_manuscripts(90, device)

    _, curve = cross_validate_with_curve(replace(samples, ranges=samples.ranges.roll(2, 0)))

    assert "not clear" in curve.advice or "help little" in curve.advice


def test_compute_learning_curve_is_none_for_too_few_manuscripts(device):
    _, curve = cross_validate_with_curve(make_two_page_manuscripts(7, device))

    assert curve is None
