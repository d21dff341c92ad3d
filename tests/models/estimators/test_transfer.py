import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from mdating.corpus.calendars import DateRange
from mdating.models.estimators.ordinal import OrdinalEstimator
from mdating.models.estimators.transfer import TransferPipeline, UpdatableOrdinalEstimator
from mdating.models.feature_dataset import FeatureDataset
from mdating.models.pipeline import Pipeline
from mdating.models.year_grid import YearGrid

RIDGE = 0.03
GAMMA = 0.25
YEAR_LISTS = st.lists(st.integers(-900, 2000).filter(bool), min_size=2, max_size=4)


def make_year_grid(years):
    return YearGrid.from_dates([DateRange(year, year) for year in years])


def make_linear_dataset(page_count, *, seed, device, mean_year=1300):
    """Generate pages whose year is linear in the sum of 12 features, rounded to a multiple of 25."""
    features = np.random.default_rng(seed).normal(size=(page_count, 1, 12))
    years = ((mean_year + 30 * features.sum((1, 2))) / 25).round().astype(int) * 25
    return FeatureDataset(
        features={"a": torch.from_numpy(features).float().to(device)},
        ranges=torch.from_numpy(np.stack([years, years], 1)).float().to(device),
        groups=torch.arange(page_count, device=device),
        timeline=make_year_grid(years.tolist()),
    )


@pytest.mark.parametrize("base_fit_weight", [1, 0.7, 0])
def test_transfer_pipeline_fit_equals_joint_gaussian_process(base_fit_weight, device):
    base_set = make_linear_dataset(40, seed=0, device=device)
    new_set = make_linear_dataset(15, seed=1, device=device, mean_year=1600)
    test_set = make_linear_dataset(9, seed=2, device=device)
    base_pipeline = Pipeline(("a",), OrdinalEstimator(ridge=RIDGE, gamma=GAMMA, components=12)).fit(base_set)
    pipeline = TransferPipeline.from_pipeline(
        base_pipeline, base_set.timeline, use_augmentation=False, base_fit_weights=(base_fit_weight,)
    )

    cdfs = pipeline.fit(new_set).predict(test_set.views).logits.exp().cumsum(1).cpu()

    # The oracle is one Gaussian process over all pages. Covariances between the collections are scaled by the weight.
    base_estimator = base_pipeline.estimator
    all_features = torch.cat([samples.views["a"] for samples in (base_set, new_set, test_set)])
    inputs = base_estimator._project_views(base_estimator.state, {"a": all_features}).cpu()
    is_base_page = np.arange(len(inputs)) < len(base_set)
    collection_correlations = np.where(is_base_page[:, None] == is_base_page, 1, base_fit_weight)
    covariance = np.exp(-GAMMA * cdist(inputs, inputs, "sqeuclidean")) * collection_correlations

    year_grid = pipeline.base_estimator.extend_year_grid(new_set.timeline)
    base_targets = year_grid.mass(base_set.ranges).cumsum(1).cpu().numpy()
    new_targets = year_grid.mass(new_set.ranges).cumsum(1).cpu().numpy()
    mean_cdf = base_fit_weight * base_targets.mean(0) + (1 - base_fit_weight) * new_targets.mean(0)
    residuals = np.concatenate([base_targets - base_targets.mean(0), new_targets - mean_cdf])

    training_count = len(residuals)
    training_covariance = covariance[:training_count, :training_count] + RIDGE * np.eye(training_count)
    test_covariance = covariance[training_count:, :training_count]
    expected_cdfs = mean_cdf + test_covariance @ np.linalg.solve(training_covariance, residuals)
    assert np.allclose(cdfs, np.sort(expected_cdfs.clip(0, 1)), atol=0.005)


@given(base_years=YEAR_LISTS, new_years=YEAR_LISTS)
def test_extend_year_grid_covers_new_grid_with_base_bins(base_years, new_years):
    base_grid = make_year_grid(base_years)
    new_grid = make_year_grid(new_years)

    extended_grid = UpdatableOrdinalEstimator().load_state({}, base_grid).extend_year_grid(new_grid)

    extended_edges = extended_grid.edges("cpu").tolist()
    new_edges = new_grid.edges("cpu").tolist()
    assert set(base_grid.edges("cpu").tolist()) <= set(extended_edges)
    assert extended_edges[0] <= new_edges[0]
    assert extended_edges[-1] >= new_edges[-1]
    assert extended_grid.periods == new_grid.periods
