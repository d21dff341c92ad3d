import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from mdating.errors import MdatingError
from mdating.models.sotm import SotmConfig, encode_bags


def test_sotm_config_rejects_size_that_is_not_square():
    with pytest.raises(MdatingError, match="must be a square number"):
        SotmConfig.from_mapping({"size": [25, 30]})


def test_learn_codebook_has_one_map_per_period_in_order(device):
    classes = np.array([2, 0, 1, 2, 0, 1])
    descriptors = np.random.default_rng(0).integers(1, 4, (6, 50, 5))
    descriptors[np.arange(6), :, classes] += 30
    descriptors[0, 10:] = 0  # Padding rows.
    bags = torch.from_numpy(descriptors).byte().to(device)

    codebook = SotmConfig(size=9).learn_codebook(bags, torch.from_numpy(classes).to(device))

    fractions_by_map = encode_bags(bags, codebook).view(6, 3, 9).sum(2)
    np.testing.assert_allclose(fractions_by_map.cpu(), np.eye(3)[classes], atol=1e-6)


# Even the exact search can differ from the float64 oracle, because float32 may break a near tie either way.
@pytest.mark.parametrize(("exact", "min_agreement"), [(True, 0.997), (False, 0.98)])
def test_encode_bags_finds_nearest_nodes_in_large_codebook(exact, min_agreement, device):
    generator = np.random.default_rng(0)
    descriptors = (40 + generator.normal(size=(4000, 6)) @ generator.normal(0, 3, (6, 24))).clip(1, 80).round()
    normalized_descriptors = descriptors / descriptors.sum(1, keepdims=True)
    bags = torch.from_numpy(descriptors[:1000]).byte().view(10, 100, 24).to(device)
    nodes = normalized_descriptors[1000:]
    nearest_nodes_by_bag = cdist(normalized_descriptors[:1000], nodes).argmin(1).reshape(10, 100)
    expected = np.stack([np.bincount(indices, minlength=len(nodes)) / 100 for indices in nearest_nodes_by_bag])

    histograms = encode_bags(bags, torch.from_numpy(nodes).float().to(device), exact=exact)

    histogram_intersections = np.minimum(histograms.cpu().numpy(), expected).sum(1)
    assert histogram_intersections.mean() > min_agreement


@pytest.mark.parametrize(("node_count", "exact"), [(27, True), (3000, False)])
def test_encode_bags_returns_zeros_for_empty_bags(node_count, exact, device):
    codebook = torch.from_numpy(np.random.default_rng(0).random((node_count, 5), np.float32)).to(device)
    empty_bags = torch.zeros(6, 50, 5, dtype=torch.uint8, device=device)
    assert not encode_bags(empty_bags, codebook, exact=exact).any()


def test_encode_bags_counts_descriptors_whose_first_value_is_not_positive():
    bags = torch.tensor([[[0.0, 2, 0], [-1, 1, 0], [3, 0, 0], [0, 5, 0], [0, 0, 0]]])
    codebook = torch.tensor([[0.0, 1, 0], [-0.5, 0.5, 0], [1, 0, 0]])

    assert encode_bags(bags, codebook).tolist() == [[0.5, 0.25, 0.25]]


def test_learn_codebook_learns_descriptors_whose_first_value_is_not_positive():
    bags = torch.tensor([[0.0, 3, 1], [-2, 0, 2]]).view(2, 1, 3)

    codebook = SotmConfig(size=1).learn_codebook(bags, torch.arange(2))

    np.testing.assert_allclose(codebook, [[0, 0.75, 0.25], [-0.5, 0, 0.5]], atol=1e-6)


def test_learn_codebook_with_default_settings_uses_the_median_size():
    assert SotmConfig().learn_codebook(torch.ones(2, 5, 3), torch.arange(2)).shape == (2 * 225, 3)
