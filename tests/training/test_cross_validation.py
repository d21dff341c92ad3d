from dataclasses import replace

import numpy as np
import pytest
import torch

from mdating.corpus.calendars import DateRange
from mdating.evaluation.splits import make_stratified_folds
from mdating.models.estimator import Estimator
from mdating.models.estimators.fusion import FusionEstimator
from mdating.models.estimators.median import MedianEstimator
from mdating.models.estimators.ordinal import OrdinalEstimator
from mdating.models.estimators.svm import SvmEstimator
from mdating.models.feature_dataset import FeatureDataset
from mdating.models.pipeline import Pipeline
from mdating.models.sotm import SotmConfig
from mdating.models.year_grid import YearGrid
from mdating.training.cross_validation import cross_validate
from mdating.training.model_selection import ValidationConfig
from tests.helpers.evaluation_data import make_grouped_dataset, make_stub_pages

PAGE_COUNT = 36
LEAKAGE_TEST_PIPELINES = {
    "median": Pipeline(("a",), MedianEstimator(), use_augmentation=True),
    "ordinal": Pipeline(("a",), OrdinalEstimator(), use_augmentation=True),
    "svm": Pipeline(("a",), SvmEstimator(), use_augmentation=True),
    "fusion": Pipeline(("a", "b"), FusionEstimator(hierarchy="a1", lam=(0.01, 0.02), epochs=1, steps=1)),
    "codebook": Pipeline(
        ("bag",), SvmEstimator(C=(0.1, 10.0)), codebook_config=SotmConfig(size=(4, 9)), use_augmentation=True
    ),
}
SLOW_PIPELINE_NAMES = ("svm", "codebook")
LEAKAGE_TEST_CASES = [
    pytest.param(name, marks=pytest.mark.slow) if name in SLOW_PIPELINE_NAMES else name
    for name in LEAKAGE_TEST_PIPELINES
]


def make_random_dataset(device):
    """Return manuscripts of two pages, with two augmented copies of each page."""
    generator = np.random.default_rng(0)
    features = {name: torch.from_numpy(generator.normal(size=(PAGE_COUNT, 3, 5))).float().to(device) for name in "ab"}
    features["bag"] = torch.from_numpy(generator.integers(1, 50, (PAGE_COUNT, 3, 20, 6))).byte().to(device)
    return make_grouped_dataset(np.arange(PAGE_COUNT) // 2, features=features, device=device)


def corrupt_pages(samples, page_indices):
    """Overwrite these pages' dates, their augmented copies, and the original features of all but the first."""
    features = {name: values.clone() for name, values in samples.features.items()}
    for values in features.values():
        values[page_indices[1:]] = 200
        values[page_indices, 1:] = 1
    ranges = samples.ranges.clone()
    ranges[page_indices] = 777  # This also changes the periods and the year grid.
    year_grid = YearGrid.from_dates([DateRange(int(first), int(last)) for first, last in ranges.tolist()])
    return replace(samples, features=features, ranges=ranges, timeline=year_grid)


def test_leakage_test_pipelines_cover_every_estimator():
    assert Estimator.get_registered_classes().keys() <= LEAKAGE_TEST_PIPELINES.keys()


@pytest.mark.parametrize("calibrate", [False, True])
@pytest.mark.parametrize("pipeline_name", LEAKAGE_TEST_CASES)
def test_cross_validate_learns_nothing_from_held_out_pages(pipeline_name, calibrate, device):
    pipeline = LEAKAGE_TEST_PIPELINES[pipeline_name]
    samples = make_random_dataset(device)
    fold = make_stratified_folds(samples, 3, seed=0)[0]
    corrupted_samples = corrupt_pages(samples, fold.held_out)
    pages = make_stub_pages(PAGE_COUNT) if calibrate else None
    validation = ValidationConfig(folds=3)

    expected = cross_validate(pipeline, samples, [fold], validation, seed=0, pages=pages)
    actual = cross_validate(pipeline, corrupted_samples, [fold], validation, seed=0, pages=pages)

    assert actual.years[0] == expected.years[0]
    assert actual.selected_pipelines[0].to_dict() == expected.selected_pipelines[0].to_dict()
    for actual_search, expected_search in zip(actual.searches, expected.searches, strict=True):
        assert torch.allclose(actual_search.logits, expected_search.logits, atol=0.05)
    if calibrate:
        assert actual.datings[0] == expected.datings[0]
        actual_distribution = actual.datings[0].distribution
        expected_distribution = expected.datings[0].distribution
        assert np.array_equal(actual_distribution.edges, expected_distribution.edges)
        assert np.allclose(actual_distribution.probabilities, expected_distribution.probabilities, atol=1e-4)


@pytest.mark.parametrize("train_is_hijri", [False, True])
def test_select_training_set_ignores_calendar_of_held_out_dates(train_is_hijri):
    train_dates = [DateRange(700 + 70 * index, 800 + 70 * index, hijri=train_is_hijri) for index in range(10)]
    dates = train_dates + [DateRange(1400, 1500, hijri=not train_is_hijri)] * 20
    ranges = torch.tensor([[date.not_before, date.not_after] for date in dates]).float()
    is_hijri = torch.tensor([date.hijri for date in dates])
    samples = FeatureDataset({}, ranges, torch.arange(30), YearGrid.from_dates(dates), is_hijri=is_hijri)
    assert samples.timeline.hijri != train_is_hijri

    train_samples = samples.select_training_set(torch.arange(10))

    assert train_samples.timeline == YearGrid.from_dates(train_dates)
