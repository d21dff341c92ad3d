import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from mdating.models.linear_algebra import add_gram_matrix, compute_eigendecomposition, compute_squared_distances


def make_matrix(row_count, column_count, *, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).normal(size=(row_count, column_count)))


def test_compute_squared_distances_matches_scipy():
    first = make_matrix(7, 5)
    second = make_matrix(4, 5, seed=1)
    np.testing.assert_allclose(compute_squared_distances(first, second), cdist(first, second, "sqeuclidean"))


@pytest.mark.parametrize("sample_count", [1, 256, 600])
def test_add_gram_matrix_matches_full_product(sample_count):
    features = make_matrix(sample_count, 3)
    identity = torch.eye(sample_count).double()
    torch.testing.assert_close(add_gram_matrix(identity.clone(), features), identity + features @ features.T)


def test_compute_eigendecomposition_drops_null_space():
    features = make_matrix(6, 2)
    matrix = features @ features.T
    eigenvalues, eigenvectors = compute_eigendecomposition(matrix)
    assert eigenvectors.shape == (6, 2)
    assert eigenvalues[0] > eigenvalues[1]
    torch.testing.assert_close(eigenvectors * eigenvalues @ eigenvectors.T, matrix)
