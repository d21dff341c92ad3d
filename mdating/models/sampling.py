"""Reproducible random sampling."""

import torch
from torch import Tensor


def sample_indices(population_size: int, max_count: int, *, seed: int, device: torch.device) -> Tensor:
    """Sample indices without replacement.

    The permutation is drawn on the CPU from a private generator. It is therefore the same for every `device`, and
    leaves the global random state unchanged.

    Args:
        population_size: The indices are drawn from `range(population_size)`.
        max_count: The number of indices to draw. If it is at least `population_size`, the result is a permutation.
        seed: The random seed.
        device: The device of the result.

    Returns:
        Indices in random order, int64 of shape (min(population_size, max_count),).
    """
    generator = torch.Generator().manual_seed(seed)
    permutation = torch.randperm(population_size, generator=generator, device="cpu")
    return permutation[:max_count].to(device)
