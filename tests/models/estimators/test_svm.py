"""The SVM estimator against scikit-learn's `MinMaxScaler` and `SVC`."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from mdating.models.estimators import svm
from mdating.models.estimators.svm import DEFAULT_PENALTIES, SvmEstimator
from tests.helpers.feature_datasets import make_feature_dataset, make_folds


def fit_oracle(features, classes, *, strategy, **svc_options):
    classifier = SVC(tol=1e-5, **svc_options)
    if strategy == "one_against_all":
        classifier = OneVsRestClassifier(classifier)
    return make_pipeline(MinMaxScaler(clip=True), classifier).fit(np.asarray(features), np.asarray(classes))


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("dimension_count", [5, 150])
def test_compute_class_scores_matches_libsvm_on_held_out_pages(kernel, dimension_count):
    options = {"page_count": 48, "dimension_count": dimension_count, "noise": dimension_count**0.3, "view_names": "a"}
    training_set = make_feature_dataset(**options)
    test_set = make_feature_dataset(**options, seed=1)
    estimator = SvmEstimator(kernel=kernel)

    scores_by_penalty = estimator._compute_class_scores(estimator._learn(training_set), test_set.views)

    for penalty, scores in zip(DEFAULT_PENALTIES, scores_by_penalty, strict=True):
        oracle = fit_oracle(
            training_set.views["a"], training_set.classes, strategy="one_against_all", C=penalty, kernel=kernel
        )
        expected = oracle.decision_function(test_set.views["a"].numpy())
        relative_error = np.linalg.norm(scores.numpy() - expected) / np.linalg.norm(expected)
        assert relative_error < 2e-3 + 1e-5 * penalty, f"C = {penalty}"


def test_predict_candidates_one_against_one_votes_like_libsvm():
    training_set = make_feature_dataset(noise=2, view_names="a")
    test_set = make_feature_dataset(noise=2, view_names="a", seed=1)

    estimates = SvmEstimator(strategy="one_against_one").predict_candidates(training_set, test_set.views)

    for penalty, estimate in zip(DEFAULT_PENALTIES, estimates, strict=True):
        oracle = fit_oracle(
            training_set.views["a"],
            training_set.classes,
            strategy="one_against_one",
            C=penalty,
            kernel="linear",
            break_ties=True,
        )
        expected_classes = oracle.predict(test_set.views["a"].numpy())
        assert training_set.timeline.classify(estimate.year).tolist() == expected_classes.tolist(), f"C = {penalty}"


@pytest.mark.parametrize("strategy", ["one_against_all", "one_against_one"])
@pytest.mark.parametrize("thread_count", [1, 2])
def test_predict_folds_matches_libsvm_with_scaling_per_fold(strategy, thread_count, device, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: thread_count)
    # Two kernels of 72 samples fit in a batch, so the three folds form two batches.
    monkeypatch.setitem(svm._MAX_ELEMENTS_PER_BATCH, "cpu", 2 * 72**2)

    samples = make_feature_dataset(device, page_count=36, dimension_count=40, noise=2, view_names="a")
    copy_noise = np.random.default_rng(0).normal(0, 0.1, (36, 2, 40))
    features = np.exp(samples.features["a"].cpu().numpy() + copy_noise).astype(np.float32)
    features[:, :, 0] = 0  # An empty column.
    features[1:, :, 1] = 0  # A column that only one page fills.
    features[5, :, 2] = 1e6  # An outlier.
    samples = replace(samples, features={"a": torch.from_numpy(features).to(device)})
    page_indices = torch.arange(36, device=device)
    folds = make_folds([page_indices % 3 == 0, page_indices < 6, samples.classes == 1])
    period_bins = torch.bucketize(samples.timeline.bounds(device).mean(1), samples.timeline.edges(device))
    estimator = SvmEstimator(strategy=strategy, C=DEFAULT_PENALTIES[::4])

    for fold, estimates in zip(folds, estimator.predict_folds(samples, folds), strict=True):
        training_set = samples.select_rows(fold.train).flatten_augmentations()
        held_out_features = samples.views["a"][fold.held_out].cpu().numpy()
        for penalty, estimate in zip(estimator.C, estimates, strict=True):
            oracle = fit_oracle(
                training_set.views["a"].cpu(), training_set.classes.cpu(), strategy=strategy, C=penalty, kernel="linear"
            )
            expected = oracle.decision_function(held_out_features)
            scores = estimate.logits[:, period_bins].cpu()[:, oracle.classes_]
            np.testing.assert_allclose(scores, expected - expected.max(1, keepdims=True), atol=2e-3)
