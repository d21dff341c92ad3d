import numpy as np
import pytest
import torch
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

from mdating.models.pca import apply_projection, compose_projection, fit_projection, fit_within_page_whitening


@pytest.mark.parametrize("shape", [(60, 8), (12, 30)], ids=["more_samples", "more_columns"])
@pytest.mark.parametrize("is_histogram", [False, True])
def test_apply_projection_matches_scikit_learn(shape, is_histogram, device):
    values = np.random.default_rng(0).random(shape) * np.linspace(1, 4, shape[1])
    inputs = np.sqrt(values) if is_histogram else values
    expected = PCA(3).fit_transform(inputs) / np.sqrt(inputs.var(0).sum())

    features = torch.from_numpy(values).float().to(device)
    components = apply_projection(fit_projection(features, is_histogram=is_histogram, component_count=3), features)

    # The sign of an axis is arbitrary, and the axes are quantized to 8 bits.
    np.testing.assert_allclose(components.abs().cpu(), np.abs(expected), atol=0.01)


def test_fit_projection_pads_components_beyond_rank_with_zeros():
    features = torch.from_numpy(np.random.default_rng(0).random((20, 2), np.float32))
    components = apply_projection(fit_projection(features, is_histogram=False, component_count=5), features)
    assert components.any(0).tolist() == [True, True, False, False, False]


def test_fit_projection_with_full_whitening_gives_unit_variance():
    features = torch.from_numpy(np.random.default_rng(0).random((50, 3)) * [1, 2, 4]).float()
    projection = fit_projection(features, is_histogram=False, component_count=3, whitening=1)
    np.testing.assert_allclose(apply_projection(projection, features).var(0, correction=0), 1, atol=0.02)


def make_pages_with_copies(device):
    """Return 40 pages of 3 rows, which differ mostly in the first of 6 columns, and the page of each row."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(40, 1, 6)) + rng.normal(size=(40, 3, 6)) * [2, 0.1, 0.2, 0.1, 0.3, 0.1]
    return torch.from_numpy(values).float().flatten(0, 1).to(device), torch.arange(120, device=device) // 3


def test_fit_within_page_whitening_matches_regularized_mahalanobis_distances(device):
    values, page_indices = make_pages_with_copies(device)
    rows = values.cpu().numpy()
    residuals = rows - rows.reshape(40, 3, 6).mean(1).repeat(3, 0)
    within_covariance = np.cov(residuals.T)
    metric = np.linalg.inv(np.eye(6) + 10 * within_covariance / np.diag(within_covariance).mean())
    expected_distances = pdist(rows, "mahalanobis", VI=metric / np.trace(metric @ np.cov(rows.T, bias=True)))
    projection = fit_projection(values, is_histogram=False, component_count=8)

    matrix = fit_within_page_whitening(apply_projection(projection, values), page_indices, strength=10)
    whitened = apply_projection(compose_projection(projection, matrix), values)

    assert whitened.shape == (120, 8)
    np.testing.assert_allclose(pdist(whitened.cpu().numpy()), expected_distances, atol=0.03)


@pytest.mark.parametrize("rows_per_page", [1, 3])
def test_fit_within_page_whitening_ignores_missing_or_identical_copies(rows_per_page):
    values = make_pages_with_copies("cpu")[0].repeat_interleave(rows_per_page, 0)
    page_indices = torch.arange(len(values), device="cpu") // rows_per_page

    assert torch.equal(fit_within_page_whitening(values, page_indices, strength=10), torch.eye(6, device="cpu"))
