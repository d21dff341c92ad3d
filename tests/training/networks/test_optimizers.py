import numpy as np
import pytest
import torch
from torch import nn

from mdating.training.networks.optimizers import Muon, NetworkOptimizer, OptimizerConfig, orthogonalize_matrix


@pytest.mark.parametrize("shape", [(6, 40), (40, 6)])
def test_orthogonalize_matrix_approximates_polar_factor(shape):
    matrix = np.random.default_rng(0).normal(size=shape)
    left_vectors, _, right_vectors = np.linalg.svd(matrix, full_matrices=False)

    orthogonalized = orthogonalize_matrix(torch.from_numpy(matrix)).numpy()

    np.testing.assert_allclose(left_vectors.T @ orthogonalized @ right_vectors.T, np.eye(6), atol=0.35)


def test_orthogonalize_matrix_flushes_denormal_rows_to_zero():
    matrix = torch.randn(12, 6, generator=torch.Generator().manual_seed(0))

    orthogonalized = orthogonalize_matrix(torch.cat([matrix, torch.full((3, 6), 1e-40)]))

    torch.testing.assert_close(orthogonalized[:12], orthogonalize_matrix(matrix))
    assert not orthogonalized[12:].any()


@pytest.mark.parametrize("update_scaling", ["original", "match_rms_adamw"])
@pytest.mark.parametrize("kernel_shape", [(8, 4, 3, 3), (24, 6, 1, 1)])
def test_muon_matches_torch_muon(update_scaling, kernel_shape):
    generator = torch.Generator().manual_seed(0)
    kernel = torch.randn(kernel_shape, generator=generator)
    initial_matrix = kernel.flatten(1).clone()
    matrix = initial_matrix.clone()
    settings = {"lr": 0.01, "weight_decay": 0.03, "momentum": 0.95}
    optimizer = Muon([kernel], newton_schulz_step_count=5, update_scaling=update_scaling, **settings)
    reference_optimizer = torch.optim.Muon([matrix], ns_steps=5, adjust_lr_fn=update_scaling, **settings)

    for _ in range(3):
        kernel.grad = torch.randn(kernel_shape, generator=generator)
        matrix.grad = kernel.grad.flatten(1)
        optimizer.step()
        reference_optimizer.step()

    # The tolerance allows for the reference's bfloat16 arithmetic.
    assert (kernel.flatten(1) - matrix).norm() < 0.05 * (matrix - initial_matrix).norm()


@pytest.mark.parametrize(("step", "expected_factor"), [(0, 0.02), (49, 1), (400, 1), (700, 0.5), (997, 0.005)])
def test_apply_gradients_follows_learning_rate_schedule(step, expected_factor):
    network = nn.Conv2d(1, 1, 1)
    nn.init.zeros_(network.bias)
    config = OptimizerConfig(learning_rate=0.1, weight_decay=0, adamw_rate_divisor=10, decay_fraction=0.6)
    network(torch.ones(1, 1, 1, 1)).sum().backward()

    NetworkOptimizer(network, config, step_count=1000).apply_gradients(step)

    # AdamW's first update has the magnitude of its learning rate.
    assert network.bias.item() == pytest.approx(-0.01 * expected_factor, rel=1e-4)
