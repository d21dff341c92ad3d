"""Self-organizing maps (SOM), trained with mini-batch updates.

The method is a mini-batch variant of the batch map in Kohonen, "Self-Organizing Maps" (Springer, 2001).
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from mdating.models.sampling import sample_indices
from mdating.ops.tensor_ops import select_flat
from mdating.ops.validation import FLOAT_DTYPES, check_dtype, check_finite, check_integer, check_number
from mdating.runtime.default_precision import with_default_precision
from mdating.runtime.devices import check_device

_MIN_BATCH_SIZE = 200
_MAX_SEED = 2**64 - 1

# `nearest` scores the points in chunks, whose (points, nodes) matrix has about this many elements, by device type.
_MAX_SCORE_ELEMENTS = {"cpu": 1 << 18, "cuda": 1 << 28}
_MIN_CHUNK_SIZE = 256

_FINAL_SIGMA = 0.5  # The standard deviation of the neighbourhood in the second half of training, in grid cells.
_MIN_NEIGHBOURHOOD_WEIGHT = 1e-9  # Weights up to this are set to 0.
_WEIGHT_EPSILON = 1e-12  # Avoids 0 / 0 for a node with no points in its neighbourhood.


@with_default_precision
def nearest(points: Tensor, nodes: Tensor) -> Tensor:
    """Find the nearest node to each point, by Euclidean distance.

    Args:
        points: Floats of shape (N, D).
        nodes: Floats of shape (K, D).

    Returns:
        Indices into `nodes`, int64 of shape (N,).

    Raises:
        TypeError: If an argument is not a floating-point tensor.
        ValueError: If an argument is not finite, `nodes` is empty, or the shapes or devices do not match.
    """
    points, nodes = _prepare_arguments(points, nodes, node_name="nodes", node_ndim=2)
    return find_nearest_nodes(points, nodes)


def find_nearest_nodes(points: Tensor, nodes: Tensor) -> Tensor:
    """Compute `nearest` without its checks, which synchronize with a GPU.

    Args:
        points: Shape (N, D), without gradients.
        nodes: Shape (K, D), without gradients, and with the dtype of `points`.

    Returns:
        Indices into `nodes`, int64 of shape (N,).
    """
    # The nearest node w maximizes xᵀw − ‖w‖²/2. Centering limits the cancellation error of that expression.
    center = nodes.mean(0)
    centered_nodes = nodes - center
    biases = -centered_nodes.square().sum(1) / 2
    chunk_size = max(_MIN_CHUNK_SIZE, _MAX_SCORE_ELEMENTS[points.device.type] // len(nodes))
    node_indices = []
    for chunk in points.split(chunk_size):
        node_indices.append(_compute_row_argmax(F.linear(chunk - center, centered_nodes, biases)))
    return torch.cat(node_indices)


def compute_batch_size(node_count: int, samples_per_node: float) -> int:
    """Compute the number of points that one epoch of `train_som` draws.

    Args:
        node_count: The number of nodes in the map.
        samples_per_node: The number of points to draw for each node.

    Returns:
        The batch size, which is at least 200.
    """
    return max(_MIN_BATCH_SIZE, round(samples_per_node * node_count))


@with_default_precision
def train_som(
    points: Tensor, start: Tensor, *, epochs: int = 20, samples_per_node: int = 4, rate: float = 0.99, seed: int = 0
) -> Tensor:
    """Train a square self-organizing map.

    Each epoch draws a new batch, assigns each point to its nearest node, and moves every node toward the weighted mean
    of the points of its neighbourhood. The step grows with the total weight of those points.

    The neighbourhood is a Gaussian on the grid. Its standard deviation decays geometrically from a quarter of the grid
    size to 0.5 cells during the first half of the epochs. The batch size is inversely proportional to it.

    Args:
        points: The training points, floats of shape (N, D).
        start: The initial nodes, floats of shape (grid_size, grid_size, D). It is not modified.
        epochs: The number of batches.
        samples_per_node: The batch size divided by the number of nodes, in the second half of the epochs.
        rate: The initial learning rate, in (0, 1]. It decays linearly to 0.
        seed: The seed for the order of the points.

    Returns:
        The trained nodes, with the shape of `start` and no gradient. They are float64 if an argument is, and otherwise
        float32. Without points, they equal `start`.

    Raises:
        TypeError: If an argument has another type or dtype.
        ValueError: If an argument is out of range or not finite, or the shapes or devices do not match.

    Examples:
        >>> train_som(torch.rand(100, 3), torch.rand(4, 4, 3)).shape
        torch.Size([4, 4, 3])
    """
    points, start = _prepare_arguments(points, start, node_name="start", node_ndim=3)
    if start.shape[0] != start.shape[1]:
        raise ValueError(f"start must have shape (grid_size, grid_size, D), got {tuple(start.shape)}.")
    check_training_settings(epochs=epochs, samples_per_node=samples_per_node, rate=rate, seed=seed)
    if len(points) == 0:
        return start.clone()
    device = points.device
    grid_size = len(start)
    grid_positions = torch.arange(grid_size, device=device)
    squared_grid_distances = (grid_positions[:, None] - grid_positions).square().to(points.dtype)
    permutation = sample_indices(len(points), len(points), seed=seed, device=device)

    nodes = start
    drawn_count = 0
    for epoch in range(epochs):
        remaining_decay_fraction = max(0, 1 - 2 * epoch / epochs)
        sigma = _FINAL_SIGMA * max(1, grid_size / 2) ** remaining_decay_fraction
        batch_size = compute_batch_size(grid_size**2, samples_per_node * _FINAL_SIGMA / sigma)
        draw_positions = torch.arange(drawn_count, drawn_count + batch_size, device=device) % len(points)
        batch = select_flat(points, permutation[draw_positions])
        drawn_count += batch_size

        gaussian = torch.exp(squared_grid_distances / (-2 * sigma**2))
        neighbourhood = F.threshold(gaussian, _MIN_NEIGHBOURHOOD_WEIGHT, 0)
        nodes = _update_nodes(nodes, batch, neighbourhood, learning_rate=rate * (1 - epoch / epochs))
    return nodes


def check_training_settings(*, epochs: int, samples_per_node: int, rate: float, seed: int) -> None:
    """Check the options of `train_som`.

    Args:
        epochs: See `train_som`.
        samples_per_node: See `train_som`.
        rate: See `train_som`.
        seed: See `train_som`.

    Raises:
        TypeError: If an option has another type.
        ValueError: If an option is out of range.
    """
    check_integer(epochs, name="epochs")
    check_integer(samples_per_node, name="samples_per_node")
    check_number(rate, name="rate", maximum=1, include_minimum=False)
    check_integer(seed, name="seed", minimum=0, maximum=_MAX_SEED)


def compute_quantization_error(points: Tensor, nodes: Tensor) -> Tensor:
    """Compute the mean Euclidean distance from each point to its nearest node.

    Args:
        points: Shape (N, D).
        nodes: Shape (..., D).

    Returns:
        A scalar tensor.
    """
    flat_nodes = nodes.flatten(0, -2)
    node_indices = nearest(points, flat_nodes)
    distances = (points - flat_nodes[node_indices]).norm(dim=1)
    return distances.mean()


def _prepare_arguments(points: Tensor, nodes: Tensor, *, node_name: str, node_ndim: int) -> tuple[Tensor, Tensor]:
    """Check both tensors, detach them, and convert them to one dtype of at least float32."""
    for name, tensor, ndim in [("points", points, 2), (node_name, nodes, node_ndim)]:
        check_dtype(tensor, FLOAT_DTYPES, name=name)
        check_device(tensor, name=name)
        if tensor.ndim != ndim:
            raise ValueError(f"{name} must have {ndim} axes, got shape {tuple(tensor.shape)}.")
        check_finite(tensor, name=name)
    if nodes.numel() == 0:
        raise ValueError(f"{node_name} must not be empty, got shape {tuple(nodes.shape)}.")
    if points.shape[1] != nodes.shape[-1] or points.device != nodes.device:
        raise ValueError(
            f"points and {node_name} must have the same last axis and device, got the shapes {tuple(points.shape)} "
            f"on {points.device} and {tuple(nodes.shape)} on {nodes.device}."
        )
    dtype = torch.float64 if torch.float64 in (points.dtype, nodes.dtype) else torch.float32
    return points.detach().to(dtype), nodes.detach().to(dtype)


def _update_nodes(nodes: Tensor, batch: Tensor, neighbourhood: Tensor, *, learning_rate: float) -> Tensor:
    """Apply one batch update. `neighbourhood` is the 1-D Gaussian as a (grid_size, grid_size) matrix."""
    grid_size = len(nodes)
    # Sum the points of each node. An appended column of ones counts them in the same call.
    sums = batch.new_zeros(grid_size**2, batch.shape[1] + 1)
    node_indices = find_nearest_nodes(batch, nodes.flatten(0, 1))
    sums.index_add_(0, node_indices, F.pad(batch, (0, 1), value=1.0))
    # The Gaussian is separable, so smooth along one grid axis and then the other.
    sums = neighbourhood @ sums.view(grid_size, -1)
    sums = neighbourhood @ sums.view(grid_size, grid_size, -1)

    weights = sums[..., -1:]
    weighted_means = sums[..., :-1] / weights.clamp(min=_WEIGHT_EPSILON)
    # The total step of `weights / 2` consecutive online updates toward the same target.
    step_fractions = 1 - (1 - learning_rate) ** (weights / 2)
    return nodes.lerp(weighted_means, step_fractions)


def _compute_row_argmax(scores: Tensor) -> Tensor:
    # On the CPU, NumPy's argmax is vectorized and torch's is not. It cuts the run time of `nearest` by an eighth.
    if scores.is_cpu:
        return torch.from_numpy(scores.numpy().argmax(1))
    return scores.argmax(1)
