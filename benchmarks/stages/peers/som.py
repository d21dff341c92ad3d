"""Self-organizing maps with fastersom and MiniSom, under the training schedule of `mdating.models.som`."""

import numpy as np
import torch
from fastersom import SOM
from minisom import MiniSom
from torch import Tensor

from mdating.models.som import compute_batch_size

_EPOCH_COUNT = 20
_FINAL_SIGMA = 0.5  # The final radius of the neighbourhood, in grid cells.
_MINISOM_LEARNING_RATE = 0.5


def train_fastersom(points: Tensor, initial_nodes: Tensor, samples_per_node: int) -> Tensor:
    """Train a map by single epochs of fastersom, with mdating's batch sizes, neighbourhood and learning rate.

    Args:
        points: float32 tensor of shape (N, D), in random order.
        initial_nodes: float32 tensor of shape (S, S, D), on the same device.
        samples_per_node: Batch size per node at the final neighbourhood radius.

    Returns:
        The nodes, of shape (S * S, D).
    """
    grid_size = len(initial_nodes)
    device = points.device
    nodes = initial_nodes.flatten(0, 1)
    batch_start = 0
    for epoch in range(_EPOCH_COUNT):
        sigma = _compute_sigma(grid_size / 4, epoch, _EPOCH_COUNT)
        batch_size = compute_batch_size(len(nodes), samples_per_node * _FINAL_SIGMA / sigma)
        batch_indices = torch.arange(batch_start, batch_start + batch_size, device=device) % len(points)
        batch = points[batch_indices]
        batch_start += batch_size
        som = SOM(grid_size, grid_size, n_epochs=1, init=nodes, sigma_initial=sigma, device=device.type).fit(batch)
        learning_rate = 1 - epoch / _EPOCH_COUNT
        nodes = nodes.lerp(torch.as_tensor(som.weights_, device=device), learning_rate)
    return nodes


def train_minisom(points: np.ndarray, grid_size: int, step_count: int) -> np.ndarray:
    """Train a map with MiniSom's online algorithm.

    Args:
        points: float32 array of shape (N, D).
        grid_size: Number of nodes along each edge of the map.
        step_count: Number of single-sample updates.

    Returns:
        The nodes, of shape (grid_size, grid_size, D).
    """
    som = MiniSom(
        grid_size,
        grid_size,
        points.shape[1],
        sigma=grid_size / 4,
        learning_rate=_MINISOM_LEARNING_RATE,
        decay_function="linear_decay_to_zero",
        random_seed=0,
    )
    som._sigma_decay_function = _compute_sigma  # This gives a lower error than any of MiniSom's own schedules.
    som.random_weights_init(points)
    som.train(points, step_count, random_order=True)
    return som.get_weights()


def _compute_sigma(initial_sigma: float, step: int, step_count: int) -> float:
    """Shrink the neighbourhood geometrically to `_FINAL_SIGMA` over the first half of the steps."""
    return _FINAL_SIGMA * (initial_sigma / _FINAL_SIGMA) ** max(0, 1 - 2 * step / step_count)
