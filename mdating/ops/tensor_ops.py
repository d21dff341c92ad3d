"""Elementary tensor operations, each in the form that torch computes fastest."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mdating.runtime.devices import is_on_gpu


def select_flat(table: Tensor, indices: Tensor) -> Tensor:
    """Compute `table[indices]`, faster than advanced indexing.

    Args:
        table: `(T, ...)`.
        indices: int32 or int64 `(N,)`, in `[0, T)`.

    Returns:
        `(N, ...)`, of the dtype of `table`.
    """
    return table.index_select(0, indices)


def is_less_than(image: Tensor, threshold: Tensor) -> Tensor:
    """Compute `image < threshold` for uint8 tensors.

    torch vectorizes a comparison only if its output has the dtype of its inputs.

    Args:
        image: uint8, of any shape.
        threshold: uint8, broadcastable to the shape of `image`.

    Returns:
        bool, of the shape of `image`.
    """
    uint8_mask = torch.lt(image, threshold, out=torch.empty_like(image))
    return uint8_mask.view(torch.bool)


def count_occurrences(indices: Tensor, bin_count: int) -> Tensor:
    """Count each integer, like `torch.bincount` but without its host synchronization on a GPU.

    Args:
        indices: int32 or int64 `(N,)`, in `[0, bin_count)`.
        bin_count: The length of the result.

    Returns:
        int64 `(bin_count,)`.
    """
    if not is_on_gpu(indices):
        return indices.bincount(minlength=bin_count)
    counts = torch.zeros(bin_count, dtype=torch.int64, device=indices.device)
    int32_indices = indices.int()
    increments = counts.new_ones(1).expand(len(indices))
    return counts.index_add_(0, int32_indices, increments)


def normalize_counts(counts: Tensor) -> Tensor:
    """Divide histograms by their sums.

    Args:
        counts: Non-negative counts `(..., D)`, of any integer dtype.

    Returns:
        float32 `(..., D)`. An empty histogram stays all zero.
    """
    return counts.float() / counts.sum(-1, keepdim=True).clamp(min=1)


def compute_square_root(values: Tensor) -> Tensor:
    """Compute square roots whose gradient at 0 is 0, and not infinite.

    Args:
        values: Non-negative floats, of any shape. If they do not require gradients, they are overwritten.

    Returns:
        A tensor of the same shape and dtype.
    """
    if not values.requires_grad:
        return values.sqrt_()
    is_zero = values == 0
    return values.masked_fill(is_zero, 1).sqrt().masked_fill(is_zero, 0)


def to_numpy_arrays(tensors: Sequence[Tensor]) -> list[np.ndarray]:
    """Copy tensors to the host with one synchronization.

    Args:
        tensors: Tensors of any shapes and dtypes, on one device.

    Returns:
        One array for each tensor. On the CPU, it shares the tensor's memory.
    """
    if not tensors:
        return []
    host_tensors = [tensor.to("cpu", non_blocking=True) for tensor in tensors[:-1]]
    # The copies run in order, so this blocking one also waits for the others.
    host_tensors.append(tensors[-1].cpu())
    return [tensor.detach().numpy() for tensor in host_tensors]


def make_column(values: Sequence[float], device: torch.device) -> Tensor:
    """Upload one number per page, without a host synchronization.

    Args:
        values: `B` numbers.
        device: The device of the result.

    Returns:
        `(B, 1)`: int64 for integers, and float32 for floats.
    """
    column = torch.tensor([[value] for value in values], device="cpu")
    dtype = torch.float32 if column.is_floating_point() else column.dtype
    return column.to(device, dtype, non_blocking=True)


def next_power_of_two(length: int) -> int:
    """Round up to a power of two.

    Args:
        length: A positive integer.

    Returns:
        The smallest power of two that is at least `length`.
    """
    return 1 << (length - 1).bit_length()
