import numpy as np
import pytest
import torch
from sklearn.kernel_ridge import KernelRidge

from mdating.models.estimators import ordinal
from mdating.models.estimators.ordinal import OrdinalEstimator
from mdating.models.feature_dataset import Fold
from tests.helpers.evaluation_data import make_exact_year_dataset
from tests.helpers.feature_datasets import add_augmented_copy, make_feature_dataset, make_folds, predict_fold_separately


def make_dataset_with_duplicates(repeat_count):
    """Repeat 48 pages, which makes the kernel singular."""
    return make_feature_dataset(page_count=48).select_rows(torch.arange(48).repeat(repeat_count))


def test_predict_matches_kernel_ridge_on_cumulative_targets():
    training_set = make_feature_dataset(noise=1.5, view_names="a")
    test_set = make_feature_dataset(noise=1.5, view_names="a", seed=1)
    features = training_set.views["a"].numpy()
    bin_edges = training_set.timeline.edges("cpu").numpy()
    targets = ((bin_edges - training_set.ranges[:, :1].numpy() + 0.5) / 100).clip(0, 1)
    mean_squared_distance = 2 * features.var(0).sum()
    oracle = KernelRidge(0.1, kernel="rbf", gamma=0.5 / mean_squared_distance).fit(features, targets - targets.mean(0))
    expected_cdfs = np.sort((oracle.predict(test_set.views["a"]) + targets.mean(0)).clip(0, 1))
    expected_years = [np.interp(0.5, cdf, bin_edges) for cdf in expected_cdfs]

    years = OrdinalEstimator(ridge=0.1, gamma=0.5).fit(training_set).predict(test_set.views).year

    errors = np.abs(years.numpy() - expected_years)
    assert np.median(errors) < 0.2
    # The PCA axes are quantized to 8 bits, which shifts the median of a nearly flat CDF.
    assert errors.max() < 5


def test_fit_stores_separate_view_under_its_own_prefix():
    state = OrdinalEstimator(ridge=0.1, apart=("b",)).fit(make_feature_dataset(view_names="ab")).state
    assert {"a/axes", "weights", "apart b/b/axes", "apart b/weights"} <= state.keys()


@pytest.mark.slow
@pytest.mark.parametrize("landmark_count", [3000, 500], ids=["exact", "nystrom"])
def test_fit_interpolates_duplicate_pages_with_tiny_ridge(landmark_count):
    samples = make_dataset_with_duplicates(30)
    years = OrdinalEstimator(ridge=1e-9, landmarks=landmark_count).fit(samples).predict(samples.views).year
    assert (years - samples.ranges.mean(1)).abs().max() < 3


@pytest.mark.parametrize("landmark_count", [3000, 100], ids=["exact", "nystrom"])
def test_predict_folds_with_shared_projections_matches_separate_fits(landmark_count, device, monkeypatch):
    monkeypatch.setattr(ordinal, "MAX_PROJECTION_SAMPLES", 100)
    samples = make_feature_dataset(device, page_count=240, noise=1.5, view_names="ab")
    samples = add_augmented_copy(samples, lambda features: 1.1 * features)
    fold_indices = torch.arange(240, device=device) % 3
    folds = make_folds([fold_indices == fold_index for fold_index in range(3)])
    estimator = OrdinalEstimator(landmarks=landmark_count, apart=("b",))

    for fold, estimates in zip(folds, estimator.predict_folds(samples, folds), strict=True):
        for estimate, expected in zip(estimates, predict_fold_separately(estimator, samples, fold), strict=True):
            assert (estimate.year - expected.year).abs().mean() < 1.5


# For 2,300 training samples, the folds are solved in float32 if the ridge exceeds 0.0023.
@pytest.mark.slow
@pytest.mark.parametrize("ridge", [0.01, 0.0025, 1e-9])
def test_predict_folds_matches_float64_fit_on_duplicate_pages(ridge):
    samples = make_dataset_with_duplicates(50)
    page_indices = torch.arange(len(samples))
    large_fold = Fold(train=page_indices[100:], held_out=page_indices[:48])
    small_fold = Fold(train=page_indices[:100], held_out=page_indices[-48:])
    fitted_estimator = OrdinalEstimator(ridge=ridge).fit(samples.select_rows(large_fold.train))
    expected = fitted_estimator.predict(samples.select_rows(large_fold.held_out).views)

    (estimate,), _ = OrdinalEstimator(ridge=ridge).predict_folds(samples, [large_fold, small_fold])

    assert (estimate.year - expected.year).abs().mean() < 1


def test_invariance_reduces_shift_between_pages_and_their_copies():
    rng = np.random.default_rng(0)
    years = rng.integers(1200, 1600, 120)
    features = np.repeat((years[:, None, None] - 1400) / 100 + 0.3 * rng.normal(size=(120, 1, 8)), 3, axis=1)
    features[:, 1:, :2] += 0.5 * rng.normal(size=(120, 2, 2))
    samples = make_exact_year_dataset(features, years, np.arange(120), device="cpu")
    training_set = samples.select_rows(torch.arange(80, device="cpu")).flatten_augmentations()
    originals, copies, _ = samples.features["a"][80:].unbind(1)

    shifts = []
    for invariance in (0, 10):
        estimator = OrdinalEstimator(ridge=0.3, invariance=invariance).fit(training_set)
        shifts.append((estimator.predict({"a": originals}).year - estimator.predict({"a": copies}).year).abs().mean())

    assert shifts[1] < 0.7 * shifts[0]
