import re

import pytest
import torch

from mdating.models.sparse_coding import compute_objective
from mdating.nn import JointSparseCoder
from tests.helpers.feature_datasets import make_unit_vectors


@pytest.fixture(autouse=True)
def seeded_generator():
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        yield


def test_codes_of_views_of_different_widths_satisfy_the_optimality_conditions():
    views = [make_unit_vectors(5, 9, seed=0), make_unit_vectors(5, 4, seed=1)]
    coder = JointSparseCoder((9, 4), 6, lam=0.2).double()
    with torch.no_grad():
        coder.dictionaries[1, :, 4:] = 1  # These columns must have no effect.

        codes = coder(views)

        correlations = []
        for view, view_codes, dictionary in zip(views, codes.unbind(1), coder.dictionaries, strict=True):
            atoms = dictionary[:, : view.shape[1]]
            correlations.append((view - view_codes @ atoms) @ atoms.T)
    correlation_norms = torch.stack(correlations).norm(dim=0)
    assert correlation_norms.max() < 0.2 + 1e-6
    assert correlation_norms[codes.any(1)].min() > 0.2 - 1e-6


def test_forward_of_a_single_view_has_no_view_axis():
    assert JointSparseCoder()(make_unit_vectors(5, 9, seed=0)).shape == (5, 64)


def test_fit_reduces_the_objective():
    samples = make_unit_vectors(6, 2, 20, seed=0).float()
    coder = JointSparseCoder((20, 20), 6)

    def compute_mean_objective():
        codes = coder(samples).transpose(0, 1)[None]
        lam = torch.tensor([coder.lam])
        return compute_objective(samples.transpose(0, 1)[None], coder.dictionaries[None], lam, codes).mean()

    initial_objective = compute_mean_objective()
    coder.fit(samples)

    assert compute_mean_objective() < initial_objective / 5


def test_optimizer_from_before_the_first_input_trains_the_dictionaries():
    samples = make_unit_vectors(6, 2, 10, seed=0).float()
    coder = JointSparseCoder(atom_count=6)
    optimizer = torch.optim.Adam(coder.parameters(), lr=0.02)
    losses = []

    for _ in range(20):
        loss = (coder(samples) - torch.eye(6)[:, None]).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())

    assert losses[-1] < losses[0] / 2


@pytest.mark.parametrize("widths", [[9], [4, 9], [9, 3], [9, 9]])
def test_forward_rejects_other_widths_than_those_of_the_state_dict(widths):
    coder = JointSparseCoder()
    coder.load_state_dict(JointSparseCoder((9, 4)).state_dict())

    with pytest.raises(ValueError, match=re.escape(f"views of the widths [9, 4], got the widths {widths}")):
        coder([torch.ones(5, width) for width in widths])
