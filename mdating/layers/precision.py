"""Control of the floating-point precision of convolutions."""

from collections.abc import Callable
from typing import Any, override

import torch
from torch.overrides import TorchFunctionMode

from mdating.runtime.torch_internals import conv2d_without_tf32


class DisableTF32(TorchFunctionMode):
    """A context manager in which float32 `conv2d` keeps full precision on a GPU.

    By default, cuDNN uses TF32, which rounds the inputs to a 10-bit mantissa. This context affects only the
    calling thread, whereas `torch.backends.cudnn.flags` affects the whole process.
    """

    @override
    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.conv2d:
            function = conv2d_without_tf32
        return function(*args, **(kwargs or {}))
