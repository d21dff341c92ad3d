"""The SVM solver at the estimator's default tolerance, against libsvm and against the primal objective."""

from typing import NamedTuple

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from mdating.errors import MdatingError
from mdating.models.estimators.svm import DEFAULT_PENALTIES, SvmEstimator
from mdating.models.solvers import gram
from mdating.models.solvers.svm import PrimalSolutions, solve_svms

pytestmark = pytest.mark.filterwarnings("ignore:Solver terminated early")

DEFAULT_TOLERANCE = SvmEstimator().tolerance


class Problem(NamedTuple):
    features: np.ndarray  # (samples, dimensions), centered after min-max scaling.
    labels: np.ndarray  # (classes, samples), for one-against-all machines.


def make_problem(
    *,
    page_count,
    dimension_count,
    samples_per_page=1,
    jitter=0.0,
    class_separation=0.5,
    class_probabilities=(0.3, 0.3, 0.4),
    label_noise=0.0,
    seed=0,
):
    generator = np.random.default_rng(seed)
    class_count = len(class_probabilities)
    # The first pages ensure that every class occurs.
    random_classes = generator.choice(class_count, page_count - class_count, p=class_probabilities)
    classes = np.concatenate([np.arange(class_count), random_classes])
    features = generator.normal(size=(page_count, dimension_count))
    features += class_separation * generator.normal(size=(class_count, dimension_count))[classes]

    features = features.repeat(samples_per_page, 0)
    features += jitter * generator.normal(size=features.shape)
    classes = classes.repeat(samples_per_page)
    is_mislabelled = generator.random(len(classes)) < label_noise
    classes = np.where(is_mislabelled, (classes + 1) % class_count, classes)

    features = MinMaxScaler().fit_transform(features)
    labels = np.where(classes == np.arange(class_count)[:, None], 1.0, -1.0)
    return Problem(features - features.mean(0), labels)


def solve_problem(problem, penalties=DEFAULT_PENALTIES, *, device="cpu", tolerance=DEFAULT_TOLERANCE):
    features = torch.from_numpy(problem.features).to(device)
    labels = torch.from_numpy(problem.labels).to(device)
    weights, biases = solve_svms(features, labels, penalties, tolerance=tolerance)
    return PrimalSolutions(weights.cpu().numpy(), biases.cpu().numpy())


def fit_libsvm(features, labels, penalty):
    return SVC(C=penalty, kernel="linear", tol=1e-5, max_iter=100_000).fit(features, labels)


def assert_objective_not_above_libsvm(features, labels, libsvm, *, weights, bias):
    def compute_primal_objective(weights, bias):
        hinge_losses = (1 - labels * (features @ weights + bias)).clip(0)
        return weights @ weights / 2 + libsvm.C * hinge_losses.sum()

    max_duality_gap = libsvm.C * len(labels) * DEFAULT_TOLERANCE / 2
    libsvm_objective = compute_primal_objective(libsvm.coef_[0], libsvm.intercept_)
    assert compute_primal_objective(weights, bias) <= libsvm_objective + max_duality_gap


ILL_CONDITIONED_PROBLEMS = {
    "separable": make_problem(page_count=40, dimension_count=150),
    "near_duplicates": make_problem(page_count=25, dimension_count=60, samples_per_page=4, jitter=0.02),
    "low_rank_near_duplicates": make_problem(page_count=25, dimension_count=8, samples_per_page=4, jitter=0.02),
    "conflicting_duplicates": make_problem(page_count=25, dimension_count=60, samples_per_page=3, label_noise=0.1),
    "single_page_class": make_problem(page_count=80, dimension_count=20, class_probabilities=(0, 0.05, 0.95)),
    "overlapping_in_2d": make_problem(page_count=100, dimension_count=2),
    "no_signal_in_1d": make_problem(page_count=60, dimension_count=1, class_separation=0),
}


@pytest.mark.slow
@pytest.mark.parametrize("problem", ILL_CONDITIONED_PROBLEMS.values(), ids=ILL_CONDITIONED_PROBLEMS)
def test_solve_svms_matches_libsvm_on_ill_conditioned_problem(problem, device):
    solutions = solve_problem(problem, device=device)

    compared_count = 0
    for penalty, machine_weights, machine_biases in zip(DEFAULT_PENALTIES, *solutions, strict=True):
        for labels, weights, bias in zip(problem.labels, machine_weights, machine_biases, strict=True):
            libsvm = fit_libsvm(problem.features, labels, penalty)
            assert_objective_not_above_libsvm(problem.features, labels, libsvm, weights=weights, bias=bias)
            has_libsvm_converged = libsvm.fit_status_ == 0
            if has_libsvm_converged:
                # libsvm stores the kernel in float32, so its own error grows with C.
                tolerance = 2e-3 + 2e-5 * penalty
                expected_margins = libsvm.decision_function(problem.features)
                np.testing.assert_allclose(problem.features @ weights + bias, expected_margins, atol=tolerance)
                compared_count += 1
    assert compared_count > 0.7 * len(DEFAULT_PENALTIES) * len(problem.labels)


@pytest.mark.slow
@given(
    page_count=st.integers(3, 40),
    dimension_count=st.sampled_from([1, 2, 5, 50]),
    samples_per_page=st.integers(1, 3),
    jitter=st.sampled_from([0, 1e-6, 1e-2]),
    label_noise=st.sampled_from([0, 0.1]),
    penalty=st.floats(1e-3, 300),
)
def test_solve_svms_reaches_objective_of_libsvm(penalty, **problem_options):
    features, all_labels = make_problem(**problem_options, seed=problem_options["page_count"])
    has_both_classes = np.ptp(all_labels, axis=1) > 0
    problem = Problem(features, all_labels[has_both_classes])

    solutions = solve_problem(problem, [penalty])

    for labels, weights, bias in zip(problem.labels, solutions.weights[0], solutions.biases[0], strict=True):
        libsvm = fit_libsvm(features, labels, penalty)
        assert_objective_not_above_libsvm(features, labels, libsvm, weights=weights, bias=bias)


@pytest.mark.slow
@pytest.mark.parametrize("penalties", [[1024.0], [4.0, 0.25, 4.0]], ids=["single", "unsorted_with_duplicate"])
def test_solve_svms_accepts_any_sequence_of_penalties(penalties):
    problem = ILL_CONDITIONED_PROBLEMS["low_rank_near_duplicates"]
    penalty_indices = [DEFAULT_PENALTIES.index(penalty) for penalty in penalties]
    expected_weights = solve_problem(problem).weights[penalty_indices]
    np.testing.assert_allclose(solve_problem(problem, penalties).weights, expected_weights, atol=0.01)


def test_solve_svms_gives_same_weights_with_implicit_gram_matrix(monkeypatch, device):
    problem = make_problem(page_count=75, dimension_count=30, samples_per_page=4, jitter=0.1)
    expected_weights = solve_problem(problem, [1.0], device=device).weights
    monkeypatch.setattr(gram, "MAX_STORED_SAMPLES", 10)
    np.testing.assert_allclose(solve_problem(problem, [1.0], device=device).weights, expected_weights, atol=1e-3)


@pytest.mark.slow
def test_solve_svms_raises_if_tolerance_is_unreachable():
    with pytest.raises(MdatingError, match=r"does not converge.*svm\.tolerance"):
        solve_problem(make_problem(page_count=12, dimension_count=30), [1024.0], tolerance=1e-30)
