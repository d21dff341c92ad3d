"""The contract of `Estimator`, checked for every registered subclass."""

from functools import cache
from typing import ClassVar, NamedTuple

import pytest
import torch

from mdating.models.estimator import Estimate, Estimator, add_key_prefix, get_candidate_values, select_by_prefix
from mdating.models.estimators.fusion import FusionEstimator
from mdating.models.estimators.ordinal import OrdinalEstimator
from mdating.models.estimators.svm import SvmEstimator
from mdating.models.feature_dataset import FeatureDataset
from tests.helpers.feature_datasets import add_augmented_copy, make_feature_dataset, make_folds, predict_fold_separately

ESTIMATORS = {kind: estimator_class() for kind, estimator_class in Estimator.get_registered_classes().items()} | {
    "concatenated_fusion": FusionEstimator(hierarchy="concatenated", supervised=False, lam=0.01),
    "nested_fusion": FusionEstimator(hierarchy=(("a", "b"), "c"), lam=0.02),
    "approximate_rbf_svm": SvmEstimator(kernel="rbf", landmarks=40, strategy="one_against_one", C=(1.0, 4.0)),
    "approximate_ordinal": OrdinalEstimator(landmarks=40),
}
YEAR_TOLERANCE = 0.1


class FitResult(NamedTuple):
    training_set: FeatureDataset
    test_set: FeatureDataset
    candidates: list[Estimator]
    fitted_estimator: Estimator  # The last candidate.
    estimate: Estimate  # Of `test_set`.


@cache
def fit_last_candidate(estimator_name, device):
    training_set = make_feature_dataset(device)
    test_set = make_feature_dataset(device, seed=1)
    candidates = ESTIMATORS[estimator_name].list_candidates(list(training_set.views))
    fitted_estimator = candidates[-1].clone().fit(training_set)
    return FitResult(training_set, test_set, candidates, fitted_estimator, fitted_estimator.predict(test_set.views))


@pytest.fixture(params=ESTIMATORS)
def estimator_name(request):
    return request.param


@pytest.fixture
def fit_result(estimator_name, device):
    return fit_last_candidate(estimator_name, device)


def test_predict_returns_finite_logit_for_each_bin(fit_result):
    logits = fit_result.estimate.logits
    assert logits.shape == (len(fit_result.test_set), fit_result.training_set.timeline.bins)
    assert logits.isfinite().all()


@pytest.mark.parametrize("estimator_name", [name for name in ESTIMATORS if name != "median"])
def test_predict_finds_period_of_held_out_pages(fit_result):
    predicted_classes = fit_result.training_set.timeline.classify(fit_result.estimate.year)
    assert (predicted_classes == fit_result.test_set.classes).float().mean() > 0.95


def test_predict_is_independent_of_other_pages_in_batch(fit_result):
    first_page_views = {view_name: features[:1] for view_name, features in fit_result.test_set.views.items()}
    estimate = fit_result.fitted_estimator.predict(first_page_views)
    assert torch.allclose(estimate.year, fit_result.estimate.year[:1], atol=YEAR_TOLERANCE)


def test_clone_has_no_fitted_state(fit_result):
    assert not fit_result.fitted_estimator.clone().state


def test_load_state_restores_predictions(fit_result):
    restored_estimator = Estimator.build(fit_result.fitted_estimator.to_dict())
    restored_estimator.load_state(fit_result.fitted_estimator.state, fit_result.training_set.timeline)
    assert torch.equal(restored_estimator.predict(fit_result.test_set.views).year, fit_result.estimate.year)


def test_fit_is_repeatable(fit_result):
    refitted_estimator = fit_result.candidates[-1].clone().fit(fit_result.training_set)
    years = refitted_estimator.predict(fit_result.test_set.views).year
    assert torch.allclose(years, fit_result.estimate.year, atol=YEAR_TOLERANCE)


def test_fit_rejects_several_candidates():
    with pytest.raises(ValueError, match="single value for each setting"):
        SvmEstimator(C=(1, 2)).fit(make_feature_dataset())


def test_predict_candidates_matches_separate_fit(estimator_name, fit_result):
    estimates = ESTIMATORS[estimator_name].predict_candidates(fit_result.training_set, fit_result.test_set.views)
    assert len(estimates) == len(fit_result.candidates)
    assert torch.allclose(estimates[-1].year, fit_result.estimate.year, atol=YEAR_TOLERANCE)


@pytest.mark.parametrize("page_indices", [[0], [0, 1, 2], [0, 3]], ids=["one_page", "one_class", "one_page_per_class"])
def test_predict_candidates_accepts_tiny_training_set(estimator_name, page_indices):
    samples = make_feature_dataset()
    training_set = samples.select_rows(torch.tensor(page_indices))
    years = ESTIMATORS[estimator_name].predict_candidates(training_set, samples.views)[0].year
    assert training_set.ranges.min() <= years.min() <= years.max() <= training_set.ranges.max()


@pytest.mark.parametrize(
    "estimator",
    [FusionEstimator(hierarchy=(("a", "b"), "c"), lam=(0.01, 0.02), steps=2), SvmEstimator(C=(0.1, 9))],
    ids=["fusion", "svm"],
)
def test_predict_folds_matches_separate_fits(estimator, device):
    samples = make_feature_dataset(device, page_count=36, noise=2, view_names="abc")
    samples = add_augmented_copy(samples, lambda features: features.roll(1, 2))
    page_indices = torch.arange(36, device=device)
    folds = make_folds([page_indices < 5, samples.classes == 1, page_indices > 2])

    for fold, estimates in zip(folds, estimator.predict_folds(samples, folds), strict=True):
        logits = [estimate.logits for estimate in estimates]
        expected_logits = [estimate.logits for estimate in predict_fold_separately(estimator, samples, fold)]
        torch.testing.assert_close(logits, expected_logits, atol=0.01, rtol=0)


def test_estimator_subclass_requires_only_abstract_methods():
    # The attributes of `samples` and `timeline` that this class uses are part of the plugin interface. It sets no
    # `kind`, which would register it for the other tests.
    class NearestNeighbourEstimator(Estimator):
        classifies: ClassVar[bool] = False

        def _learn(self, samples):
            pmfs = samples.timeline.mass(samples.ranges)
            assert pmfs.shape[1] == len(samples.timeline.edges(samples.device)) - 1
            return {"features": samples.views["a"], "pmfs": pmfs}

        def _estimate(self, state, views, timeline):
            pmfs = state["pmfs"][torch.cdist(views["a"], state["features"]).argmin(1)]
            return Estimate(year=timeline.quantile(pmfs, 0.5), logits=(pmfs + 1e-6).log())

    samples = make_feature_dataset()
    (estimate,) = NearestNeighbourEstimator().predict_candidates(samples, samples.views)
    torch.testing.assert_close(estimate.year, samples.ranges.mean(1), atol=0.01, rtol=0)


@pytest.mark.parametrize(("setting", "expected"), [(0.5, (0.5,)), ((1, 2), (1, 2))])
def test_get_candidate_values_returns_tuple(setting, expected):
    assert get_candidate_values(setting) == expected


def test_select_by_prefix_inverts_add_key_prefix():
    hinge_state = {"mean": torch.zeros(1)}
    state = add_key_prefix("hinge", hinge_state) | add_key_prefix("hinge2", {"axes": torch.ones(1)})
    assert list(state) == ["hinge/mean", "hinge2/axes"]
    assert select_by_prefix("hinge", state) == hinge_state
