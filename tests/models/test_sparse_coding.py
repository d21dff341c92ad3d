import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import MultiTaskLasso

from mdating.models.sparse_coding import joint_sparse_codes
from tests.helpers.feature_datasets import make_unit_vectors


@given(seed=st.integers(0, 99), view_count=st.integers(1, 4), atom_count=st.integers(2, 20), lam=st.floats(0.005, 0.5))
def test_joint_sparse_codes_satisfies_optimality_conditions(seed, view_count, atom_count, lam):
    samples = make_unit_vectors(1, view_count, 5, 12, seed=seed)
    dictionaries = make_unit_vectors(1, view_count, atom_count, 12, seed=seed + 1)

    codes = joint_sparse_codes(samples, dictionaries, torch.tensor([lam]).double(), tolerance=1e-8)

    # The negative gradient of the squared error must be a subgradient of the group penalty.
    negative_gradient = (samples - codes @ dictionaries) @ dictionaries.mT
    group_norms = codes.norm(dim=1, keepdim=True)
    is_active = (group_norms > 0).expand_as(codes)
    np.testing.assert_allclose(negative_gradient[is_active], (lam * codes / group_norms)[is_active], atol=1e-4)
    assert negative_gradient.norm(dim=1).max() <= lam + 1e-4


def test_joint_sparse_codes_matches_multi_task_lasso_for_shared_dictionary(device):
    dimension_count = 15
    samples = make_unit_vectors(1, 3, 4, dimension_count, seed=0, device=device)
    atoms = make_unit_vectors(10, dimension_count, seed=1, device=device)
    lams = torch.tensor([0.02, 0.3], device=device).double()

    codes = joint_sparse_codes(samples.expand(2, -1, -1, -1), atoms.expand(2, 3, -1, -1), lams, tolerance=1e-8)

    for lam, problem_codes in zip(lams.tolist(), codes.cpu(), strict=True):
        # scikit-learn divides the squared error by the number of dimensions.
        lasso = MultiTaskLasso(lam / dimension_count, fit_intercept=False, tol=1e-12, max_iter=10_000)
        for sample_index in range(4):
            lasso.fit(atoms.cpu().numpy().T, samples[0, :, sample_index].cpu().numpy().T)
            np.testing.assert_allclose(problem_codes[:, sample_index], lasso.coef_, atol=1e-5)


@pytest.mark.parametrize("leading_shape", [(), (1,), (1, 1)])
def test_joint_sparse_codes_for_an_orthonormal_dictionary_is_the_soft_threshold(leading_shape, device):
    samples = make_unit_vectors(*leading_shape, 5, 6, seed=0, device=device).float()

    codes = joint_sparse_codes(samples, torch.eye(6, device=device).expand(*leading_shape, 6, 6), 0.1)

    torch.testing.assert_close(codes, torch.nn.functional.softshrink(samples, 0.1), atol=2e-4, rtol=0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("sample_scale", "atom_scale"), [(1, 1), (300, 1), (1e-5, 1), (1, 500), (50, 1e-3)])
def test_joint_sparse_codes_at_the_defaults_converges_at_any_scale(sample_scale, atom_scale):
    samples = make_unit_vectors(3, 4, 15, seed=0)
    atoms = make_unit_vectors(10, 15, seed=1)
    lasso = MultiTaskLasso(0.1 / 15, fit_intercept=False, tol=1e-12)
    expected = np.stack([lasso.fit(atoms.T, sample.T).coef_ for sample in samples.unbind(1)], 1)

    dictionaries = atom_scale * atoms.float().expand(3, -1, -1)
    codes = joint_sparse_codes(sample_scale * samples.float(), dictionaries, 0.1 * sample_scale * atom_scale)

    np.testing.assert_allclose(codes * atom_scale / sample_scale, expected, atol=1e-3)


@pytest.mark.parametrize(("view_count", "atom_count"), [(1, 4), (3, 4), (2, 9)])
def test_joint_sparse_codes_passes_gradcheck(view_count, atom_count):
    samples = 3 * make_unit_vectors(2, view_count, 3, 6, seed=0)
    dictionaries = make_unit_vectors(2, view_count, atom_count, 6, seed=1) / 2
    lam = torch.tensor([0.1, 0.5], dtype=torch.float64)
    inputs = [tensor.requires_grad_() for tensor in (samples, dictionaries, lam)]

    assert torch.autograd.gradcheck(joint_sparse_codes, inputs, fast_mode=True)


@pytest.mark.parametrize("loss_scale", [1, 1e-20])
def test_joint_sparse_codes_has_the_same_gradient_in_float32(loss_scale):
    def compute_gradient(dtype):
        dictionaries = make_unit_vectors(3, 20, 12, seed=1).to(dtype).requires_grad_()
        codes = joint_sparse_codes(make_unit_vectors(3, 8, 12, seed=0).to(dtype), dictionaries, 0.1)
        return torch.autograd.grad(loss_scale * codes.square().sum(), dictionaries)[0].double() / loss_scale

    expected = compute_gradient(torch.float64)

    assert (compute_gradient(torch.float32) - expected).norm() < 0.01 * expected.norm()


def test_joint_sparse_codes_warns_if_it_does_not_converge():
    with pytest.warns(RuntimeWarning, match="did not converge in max_iterations=8"):
        joint_sparse_codes(make_unit_vectors(5, 12, seed=0), make_unit_vectors(20, 12, seed=1), 0.01, max_iterations=8)


@pytest.mark.parametrize(
    ("samples", "lam", "message"),
    [
        (torch.ones(2, 3), 0, r"lam must be a number in \(0, inf\), got 0"),
        (torch.ones(2, 3), torch.tensor(-1.0), "lam must be a number in .*, got -1"),
        (torch.ones(2, 3), torch.ones(2), r"lam must have shape \(\) or \(1,\), got \(2,\)"),
        (torch.ones(2, 4), 0.1, r"got the shapes \(2, 4\) and \(3, 3\)"),
        (torch.full((2, 3), torch.nan), 0.1, "samples must have values in"),
    ],
)
def test_joint_sparse_codes_rejects_invalid_arguments(samples, lam, message):
    with pytest.raises(ValueError, match=message):
        joint_sparse_codes(samples, torch.eye(3), lam)
