"""Gaussian blur, and the reflected indices that pad the input of a filter."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from mdating.runtime.devices import is_on_gpu


def gaussian_blur(maps: Tensor, sigmas: tuple[float, float], *, truncate: float) -> Tensor:
    """Blur maps with a separable Gaussian kernel, replicating their edges.

    The result equals that of kornia's `gaussian_blur2d`, in a third of the time and without the cost of its import.

    Args:
        maps: Float tensor of shape (C, H, W) or (B, C, H, W).
        sigmas: Vertical and horizontal standard deviations, in pixels.
        truncate: Radius of the kernel, in standard deviations.

    Returns:
        A tensor with the shape and dtype of `maps`.
    """
    sigma_y, sigma_x = sigmas
    radius_y = math.ceil(truncate * sigma_y)
    radius_x = math.ceil(truncate * sigma_x)
    maps = F.pad(maps, (radius_x, radius_x, radius_y, radius_y), mode="replicate")
    maps = _convolve_gaussian(maps, dim=-2, sigma=sigma_y, radius=radius_y)
    return _convolve_gaussian(maps, dim=-1, sigma=sigma_x, radius=radius_x)


def _convolve_gaussian(maps: Tensor, *, dim: int, sigma: float, radius: int) -> Tensor:
    """Convolve along `dim` without padding, which shortens that axis by `2 * radius`."""
    offsets = torch.arange(-radius, radius + 1, dtype=torch.float32, device=maps.device)
    kernel = (offsets / sigma).square().div(-2).softmax(0)
    windows = maps.unfold(dim, len(kernel), 1)
    if is_on_gpu(maps):
        return (windows * kernel).sum(-1)

    # A CPU is faster with one accumulator than with a product that is `len(kernel)` times the size of the maps.
    result = torch.zeros_like(windows[..., 0], memory_format=torch.contiguous_format)
    for shifted_maps, weight in zip(windows.unbind(-1), kernel.tolist(), strict=True):
        result.add_(shifted_maps, alpha=weight)
    return result


def make_reflection_indices(length: int, margin: int, *, device: torch.device, repeat_edge: bool = False) -> Tensor:
    """Make the indices that pad an axis by reflection. Unlike in `F.pad`, `margin` may exceed `length`.

    Args:
        length: Length of the axis.
        margin: Number of elements to add at each end.
        device: Device of the result.
        repeat_edge: Whether the first and last elements are repeated (NumPy's "symmetric" mode, not "reflect").

    Returns:
        An int64 tensor of shape (length + 2 * margin,).

    Examples:
        >>> make_reflection_indices(3, 2, device=torch.device("cpu")).tolist()
        [2, 1, 0, 1, 2, 1, 0]
        >>> make_reflection_indices(3, 2, device=torch.device("cpu"), repeat_edge=True).tolist()
        [1, 0, 0, 1, 2, 2, 1]
    """
    indices = torch.arange(-margin, length + margin, device=device)
    return reflect_indices(indices, length, repeat_edge=repeat_edge)


def reflect_indices(indices: Tensor, length: Tensor | int, *, repeat_edge: bool = False) -> Tensor:
    """Map indices into `[0, length)` by reflecting them at both ends of the axis.

    Args:
        indices: int32 or int64 tensor of any shape.
        length: Length of the axis. A tensor is broadcast against `indices`.
        repeat_edge: Whether the first and last elements are repeated (NumPy's "symmetric" mode, not "reflect").

    Returns:
        A tensor of the broadcast shape, with the promoted dtype of `indices` and `length`.
    """
    # Without repeated edges, the last term keeps the period of a one-element axis from being 0.
    period = 2 * length if repeat_edge else 2 * length - 2 + (length == 1)
    indices = indices % period
    return torch.minimum(indices, period - int(repeat_edge) - indices)
