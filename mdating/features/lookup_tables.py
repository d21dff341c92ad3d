"""Look-up tables that are built once with NumPy and then kept on each device."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

_TABLE_DTYPE_BY_KIND = {"i": np.int32, "f": np.float32}


def cache_on_device(build_table: Callable[..., ArrayLike]) -> Callable[..., Tensor]:
    """Turn a function that builds an array into one that returns it as a cached tensor.

    The decorated function gains a first parameter, the device. Signed integers become int32 and floats become
    float32; other dtypes are kept. All callers share the returned tensor, so they must not modify it.

    Args:
        build_table: Function of hashable settings that returns the table as an array or a list.

    Returns:
        A function `get_table(device, *settings)`.

    Examples:
        >>> @cache_on_device
        ... def get_square_table(length):
        ...     return np.arange(length) ** 2
        >>> get_square_table(torch.device("cpu"), 4)
        tensor([0, 1, 4, 9], dtype=torch.int32)
    """

    @cache
    @wraps(build_table)
    @torch.inference_mode(False)  # Autograd rejects a tensor that was created in inference mode.
    def get_table(device: torch.device, *settings: Any) -> Tensor:
        table = np.asarray(build_table(*settings))
        dtype = _TABLE_DTYPE_BY_KIND.get(table.dtype.kind, table.dtype)
        return torch.from_numpy(table.astype(dtype)).to(device)

    return get_table
