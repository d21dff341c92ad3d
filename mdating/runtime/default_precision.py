"""Isolation from the caller's autocast region and default dtype, which would otherwise change or break results."""

import inspect
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from functools import wraps
from typing import Any, override

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from mdating.runtime.devices import IS_GPU_BY_DEVICE_TYPE

# The factories that return the default dtype for all arguments. The values of the last six depend on it.
_FLOAT_FACTORIES = (
    torch.empty,
    torch.eye,
    torch.ones,
    torch.zeros,
    torch.fft.fftfreq,
    torch.fft.rfftfreq,
    torch.linspace,
    torch.logspace,
    torch.rand,
    torch.randn,
)
# These keep the dtype of NumPy data. To an operator, a NumPy scalar is a Python number.
_CONVERSIONS = (torch.as_tensor, torch.asarray, torch.tensor)
_DOUBLE_DTYPES = (torch.float64, torch.complex128)
_END_OF_ITERATION = object()


@contextmanager
def use_default_precision() -> Iterator[None]:
    """Compute as in a new process: without autocast, and with float32 as the default dtype.

    The context affects only the calling thread, whereas `torch.set_default_dtype` affects the whole process. Tensors
    that are float64 by request stay so.

    Yields:
        Nothing.

    Examples:
        >>> with torch.autocast("cpu"), use_default_precision():
        ...     (torch.eye(2) @ torch.eye(2)).dtype
        torch.float32
    """
    with ExitStack() as stack:
        for device_type in IS_GPU_BY_DEVICE_TYPE:
            if torch.is_autocast_enabled(device_type):
                stack.enter_context(torch.autocast(device_type, enabled=False))
        if torch.get_default_dtype() == torch.float64:
            stack.enter_context(_Float32Default())
        yield


def disable_autocast(device: torch.device) -> AbstractContextManager[Any]:
    """Keep the dtypes of the operations on a device. Unlike `use_default_precision`, `torch.compile` can trace it.

    Args:
        device: A device of any type.

    Returns:
        A context manager.
    """
    if not torch.amp.is_autocast_available(device.type):
        return nullcontext()
    return torch.autocast(device.type, enabled=False)


def with_default_precision[Function: Callable[..., Any]](function: Function) -> Function:
    """Decorate a function, so that it runs inside `use_default_precision`.

    Args:
        function: A function or a generator function. A generator leaves the context at each `yield`, so the
            caller's own code keeps its settings.

    Returns:
        A function with the same signature.
    """
    if not inspect.isgeneratorfunction(function):
        return use_default_precision()(function)

    @wraps(function)
    def generate_items(*args: Any, **kwargs: Any) -> Generator[Any]:
        with closing(function(*args, **kwargs)) as generator:
            while True:
                with use_default_precision():
                    item = next(generator, _END_OF_ITERATION)
                if item is _END_OF_ITERATION:
                    return
                yield item

    return generate_items  # type: ignore[return-value]


class _Float32Default(TorchFunctionMode):
    """Returns float32 from each call whose result is float64 only because that is the default dtype."""

    @override
    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function in _FLOAT_FACTORIES and kwargs.get("dtype") is None and kwargs.get("out") is None:
            return function(*args, **kwargs | {"dtype": torch.float32})

        result = function(*args, **kwargs)
        if not isinstance(result, Tensor) or result.dtype not in _DOUBLE_DTYPES:
            return result
        if function is Tensor.double or _contains_double([*args, *kwargs.values()]):
            return result
        if function in _CONVERSIONS and _contains_numpy_value(args):
            return result
        if any(map(_is_integer_tensor, args)):
            # Repeat the type promotion in float32. Rounding the float64 result could differ in the last bit.
            float_args = [argument.float() if _is_integer_tensor(argument) else argument for argument in args]
            return function(*float_args, **kwargs)
        return result.to(torch.complex64 if result.is_complex() else torch.float32)


def _contains_double(value: object) -> bool:
    """Check whether an argument is or contains a double-precision dtype or tensor."""
    if isinstance(value, list | tuple):
        return any(map(_contains_double, value))
    if isinstance(value, Tensor):
        return value.dtype in _DOUBLE_DTYPES
    return value is float or (isinstance(value, torch.dtype) and value in _DOUBLE_DTYPES)


def _contains_numpy_value(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_contains_numpy_value, value))
    return isinstance(value, np.ndarray | np.floating | np.complexfloating)


def _is_integer_tensor(value: object) -> bool:
    if not isinstance(value, Tensor):
        return False
    return not (value.is_floating_point() or value.is_complex() or value.dtype == torch.bool)
