import pytest
import torch
import torch.nn.functional as F

from mdating.models.solvers.dictionary_learning import (
    compute_dictionary_gradient,
    fine_tune_dictionaries,
    fit_classifiers,
    learn_dictionaries,
)
from mdating.models.sparse_coding import compute_objective, joint_sparse_codes
from tests.helpers.feature_datasets import make_unit_vectors

RIDGE = 1e-3


@pytest.fixture
def samples(device):
    return make_unit_vectors(1, 2, 60, 10, seed=0, device=device).float()


@pytest.fixture
def labels(samples):
    """Two classes that are not linearly separable in either view."""
    return F.one_hot((samples[0, 0, :, 0] * samples[0, 1, :, 1] > 0).long()).float()


@pytest.fixture
def lam(device):
    return torch.tensor([0.05], device=device)


@pytest.fixture
def initial_dictionaries(samples):
    return samples[:, :, :6]


@pytest.fixture
def learned_dictionaries(samples, initial_dictionaries, lam):
    return learn_dictionaries(samples, initial_dictionaries, lam, epoch_count=5)


@pytest.fixture
def fine_tuned_dictionaries(samples, labels, learned_dictionaries, lam):
    return fine_tune_dictionaries(
        samples, labels, learned_dictionaries, lam, ridge=RIDGE, step_count=10, learning_rate=0.1
    )


def test_learn_dictionaries_reduces_coding_objective(samples, lam, initial_dictionaries, learned_dictionaries):
    def compute_mean_objective(dictionaries):
        return compute_objective(samples, dictionaries, lam, joint_sparse_codes(samples, dictionaries, lam)).mean()

    assert compute_mean_objective(learned_dictionaries) < 0.9 * compute_mean_objective(initial_dictionaries)


def test_learn_dictionaries_limits_atom_norms(learned_dictionaries):
    assert learned_dictionaries.norm(dim=-1).max() <= 1 + 1e-5


def test_fine_tune_dictionaries_reduces_classification_loss(
    samples, labels, lam, learned_dictionaries, fine_tuned_dictionaries
):
    def compute_loss(dictionaries):
        codes = joint_sparse_codes(samples, dictionaries, lam)
        scores = codes @ fit_classifiers(codes, labels, ridge=RIDGE)
        return (scores - labels).square().mean()

    assert compute_loss(fine_tuned_dictionaries) < 0.95 * compute_loss(learned_dictionaries)


def test_fine_tune_dictionaries_limits_atom_norms(fine_tuned_dictionaries):
    assert fine_tuned_dictionaries.norm(dim=-1).max() <= 1 + 1e-5


def test_compute_dictionary_gradient_matches_finite_differences(device):
    samples = make_unit_vectors(1, 2, 6, 8, seed=0, device=device)
    dictionaries = make_unit_vectors(1, 2, 5, 8, seed=1, device=device)
    classifiers = make_unit_vectors(1, 2, 5, 3, seed=2, device=device)
    labels = torch.eye(3, device=device).double().repeat(2, 1)
    lam = torch.tensor([0.25], device=device).double()
    codes = joint_sparse_codes(samples, dictionaries, lam, tolerance=1e-12)
    assert 0.1 < (codes == 0).double().mean() < 0.9, "the problem must have both active and inactive atoms"

    def compute_loss(perturbed_dictionaries):
        perturbed_codes = joint_sparse_codes(samples, perturbed_dictionaries, lam, tolerance=1e-12)
        return (perturbed_codes @ classifiers - labels).square().sum().item() / 2

    gradient = compute_dictionary_gradient(
        samples, labels, dictionaries, lam, classifiers=classifiers, codes=codes, iteration_count=30
    )

    for seed in range(3, 8):
        perturbation = 1e-6 * make_unit_vectors(*dictionaries.shape, seed=seed, device=device)
        expected = (compute_loss(dictionaries + perturbation) - compute_loss(dictionaries - perturbation)) / 2
        assert (gradient * perturbation).sum().item() == pytest.approx(expected, rel=1e-3)
