import math

import pytest
import torch

from mdating.inference.base_fallback import CollectionGate


def make_distances(remoteness_values, device="cpu"):
    """Return distances to two base pages and two new pages, whose nearest ones have the given log ratios."""
    return torch.tensor([[1, 9, math.inf, math.exp(value)] for value in remoteness_values], device=device)


def test_mix_pmfs_moves_linearly_from_collection_to_fallback(device):
    gate = CollectionGate(base_page_count=2, near=0, far=1)
    collection_pmfs = torch.tensor([[1.0, 0]] * 3, device=device)
    fallback_pmfs = torch.full_like(collection_pmfs, 0.5)

    pmfs = gate.mix_pmfs(collection_pmfs, fallback_pmfs, distances=make_distances([-1, 0.5, 2], device))

    assert pmfs.flatten().tolist() == pytest.approx([1, 0, 0.75, 0.25, 0.5, 0.5])


def test_mix_pmfs_uses_fallback_that_contradicts_collection():
    gate = CollectionGate(base_page_count=2, near=0, far=1)
    fallback_pmfs = torch.tensor([[0.0, 1]])

    pmfs = gate.mix_pmfs(fallback_pmfs.flip(1), fallback_pmfs, distances=make_distances([-1]))

    assert torch.equal(pmfs, fallback_pmfs)


def test_fit_places_ramp_at_quantiles_of_held_out_pages():
    pmfs = torch.full((11, 2), 0.5)
    distances = make_distances([index / 10 for index in range(11)])

    gate = CollectionGate.fit(pmfs, pmfs, distances=distances, base_page_count=2)

    assert (gate.near, gate.far) == pytest.approx((0.5, 0.9))


def test_mix_pmfs_is_finite_for_training_page_and_empty_ramp():
    gate = CollectionGate(base_page_count=1, near=0, far=0)
    pmfs = torch.tensor([[0.5, 0.5]])

    assert torch.equal(gate.mix_pmfs(pmfs, pmfs, distances=torch.zeros(1, 2)), pmfs)
