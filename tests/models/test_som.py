import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from sklearn.cluster import KMeans

from mdating.models.som import compute_quantization_error, nearest, train_som

GRID_SIZE = 6


@pytest.fixture
def generator():
    return np.random.default_rng(0)


@pytest.fixture
def points(generator, device):
    return torch.from_numpy(generator.random((3000, 2), np.float32)).to(device)


@pytest.fixture
def trained_nodes(points, generator, device):
    initial_nodes = generator.random((GRID_SIZE, GRID_SIZE, 2), np.float32)
    return train_som(points, torch.from_numpy(initial_nodes).to(device), epochs=30)


@given(point_count=st.integers(1, 300), node_count=st.integers(1, 200))
def test_nearest_minimizes_euclidean_distance(point_count, node_count):
    generator = np.random.default_rng(point_count)
    points = generator.random((point_count, 6), np.float32)
    nodes = generator.random((node_count, 6), np.float32)
    distances = cdist(points, nodes)

    node_indices = nearest(torch.from_numpy(points), torch.from_numpy(nodes)).numpy()

    np.testing.assert_allclose(distances[np.arange(point_count), node_indices], distances.min(1), atol=1e-5)


def test_train_som_approaches_quantization_error_of_k_means(points, trained_nodes):
    k_means = KMeans(GRID_SIZE**2, n_init=1, random_state=0)
    k_means_error = k_means.fit_transform(points.cpu().numpy()).min(1).mean()
    assert compute_quantization_error(points, trained_nodes) < 1.1 * k_means_error


def test_train_som_preserves_topology(trained_nodes):
    grid_positions = np.indices((GRID_SIZE, GRID_SIZE)).reshape(2, -1).T
    node_distances = pdist(trained_nodes.flatten(0, 1).cpu())
    assert np.corrcoef(node_distances, pdist(grid_positions))[0, 1] > 0.8
