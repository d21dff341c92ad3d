import numpy as np
import pytest
import scipy.linalg
import torch

from mdating.layers.matrix_square_root import compute_matrix_square_root


def draw_factors(rank):
    return torch.randn(2, 5, rank, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def test_compute_matrix_square_root_matches_scipy():
    matrices = draw_factors(8) @ draw_factors(8).mT

    np.testing.assert_allclose(compute_matrix_square_root(matrices), scipy.linalg.sqrtm(matrices.numpy()))


@pytest.mark.parametrize(
    "factors",
    [draw_factors(8), draw_factors(2), torch.eye(5, dtype=torch.float64)[None]],
    ids=["full_rank", "singular", "repeated_eigenvalues"],
)
def test_compute_matrix_square_root_passes_gradcheck(factors):
    def compute_root(inputs):
        return compute_matrix_square_root(inputs @ inputs.mT)

    assert torch.autograd.gradcheck(compute_root, factors.clone().requires_grad_())
