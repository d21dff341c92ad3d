"""Argument checks for the public operations.

A wrong type or dtype raises `TypeError`, and a wrong shape or value raises `ValueError`. Each message names the
parameter and its value. A check that reads a tensor's values synchronizes with a GPU, so the pipeline's uint8
images and bool masks are never read.
"""

import math
from collections.abc import Collection
from numbers import Integral, Real

import numpy as np
import torch
from torch import Tensor

FLOAT_DTYPES = (torch.float32, torch.float64, torch.float16, torch.bfloat16)
IMAGE_DTYPES = (torch.uint8, *FLOAT_DTYPES)
INDEX_DTYPES = (torch.int32, torch.int64)

#: Floats may exceed [0, 1] by less than half a grey level, as they do after interpolation.
_UNIT_RANGE_TOLERANCE = 0.49 / 255


def check_instance(value: object, expected_type: type, *, name: str) -> None:
    """Check the type of an argument.

    Args:
        value: The argument.
        expected_type: Its required class.
        name: The name of the parameter.

    Raises:
        TypeError: If `value` is not an instance of `expected_type`.
    """
    if not isinstance(value, expected_type):
        raise TypeError(f"{name} must be of type {expected_type.__name__}, got {_describe_value(value)}.")


def check_integer(value: int, *, name: str, minimum: float = 1, maximum: float = math.inf) -> None:
    """Check that an argument is an integer in a closed interval.

    Args:
        value: The argument: an int, or a NumPy int32 or int64.
        name: The name of the parameter.
        minimum: The smallest valid value.
        maximum: The largest valid value.

    Raises:
        TypeError: If `value` is not an integer.
        ValueError: If it is outside the interval.
    """
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, got {_describe_value(value)}.")
    if not isinstance(value, int | np.int32 | np.int64):  # Arithmetic on other NumPy integers would overflow.
        raise TypeError(f"{name} must be an int, or a NumPy int32 or int64, got {value!r}.")
    if not minimum <= value <= maximum:
        raise ValueError(f"{name} must be an integer in {_format_interval(minimum, maximum)}, got {value}.")


def check_number(
    value: float, *, name: str, minimum: float = 0, maximum: float = math.inf, include_minimum: bool = True
) -> None:
    """Check that an argument is a finite real number in an interval.

    Args:
        value: The argument: a Python or NumPy number, but not a bool.
        name: The name of the parameter.
        minimum: The lower bound.
        maximum: The largest valid value.
        include_minimum: Whether `minimum` itself is valid.

    Raises:
        TypeError: If `value` is not a real number.
        ValueError: If it is outside the interval, infinite or NaN.
    """
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, got {_describe_value(value)}.")
    is_in_interval = minimum < value <= maximum or (include_minimum and value == minimum)
    if not is_in_interval or abs(value) == math.inf:
        interval = _format_interval(minimum, maximum, include_minimum=include_minimum)
        raise ValueError(f"{name} must be a number in {interval}, got {value}.")


def check_choice(value: object, choices: Collection[str], *, name: str) -> None:
    """Check that an argument is one of several strings.

    Args:
        value: The argument.
        choices: The valid values.
        name: The name of the parameter.

    Raises:
        ValueError: If `value` is not in `choices`.
    """
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {_describe_value(value)}.")


def check_sequence(values: object, *, name: str) -> None:
    """Check that an argument is a tuple or list with at least one item.

    Args:
        values: The argument.
        name: The name of the parameter.

    Raises:
        TypeError: If `values` is not a tuple or list.
        ValueError: If it is empty.
    """
    if not isinstance(values, tuple | list):
        raise TypeError(f"{name} must be a tuple or list, got {_describe_value(values)}.")
    if not values:
        raise ValueError(f"{name} must have at least 1 item, got {values!r}.")


def check_images(images: Tensor, *, name: str = "images", channel_count: int | None = 1, min_size: int = 1) -> None:
    """Check a batch of images. A uint8 batch is not read.

    Args:
        images: The argument: uint8, or floats in [0, 1], of shape (B, C, H, W).
        name: The name of the parameter.
        channel_count: The required C, or None for any.
        min_size: The smallest valid H and W.

    Raises:
        TypeError: If `images` is not a uint8 or floating-point tensor.
        ValueError: If it has another shape, is empty, or has a float that is NaN or outside [0, 1].

    Examples:
        >>> check_images(torch.full((1, 1, 2, 2), 255.0))
        Traceback (most recent call last):
        ValueError: images must have values in [0, 1], got torch.float32 values from 255 to 255.
    """
    check_dtype(images, IMAGE_DTYPES, name=name)
    check_batch_shape(images, name=name, channel_count=channel_count, min_size=min_size)
    if images.is_floating_point():
        check_value_range(images, name=name, maximum=1, tolerance=_UNIT_RANGE_TOLERANCE)


def check_masks(masks: Tensor, *, name: str = "masks") -> None:
    """Check a batch of ink masks, without reading it.

    Only bool is valid: a binary image of another dtype does not say whether 0 is ink or background.

    Args:
        masks: The argument: bool of shape (B, 1, H, W).
        name: The name of the parameter.

    Raises:
        TypeError: If `masks` is not a bool tensor.
        ValueError: If it has another shape, or is empty.
    """
    check_instance(masks, Tensor, name=name)
    if masks.dtype != torch.bool:
        raise TypeError(
            f"{name} must have dtype bool, true on ink, got {masks.dtype}. Binarize grey images first, as with otsu."
        )
    check_batch_shape(masks, name=name)


def check_batch_shape(batch: Tensor, *, name: str, channel_count: int | None = 1, min_size: int = 1) -> None:
    """Check that a tensor has the shape (B, C, H, W), and is not empty.

    Args:
        batch: The argument.
        name: The name of the parameter.
        channel_count: The required C, or None for any.
        min_size: The smallest valid H and W.

    Raises:
        ValueError: If `batch` has another shape, or is empty.
    """
    if batch.ndim != 4 or (channel_count is not None and batch.shape[1] != channel_count):
        raise ValueError(f"{name} must have shape (B, {channel_count or 'C'}, H, W), got {tuple(batch.shape)}.")
    if batch.numel() == 0:
        raise ValueError(f"{name} must not be empty, got shape {tuple(batch.shape)}.")
    if batch.shape[2] < min_size or batch.shape[3] < min_size:
        raise ValueError(f"{name} must have a height and width of at least {min_size}, got shape {tuple(batch.shape)}.")


def check_dtype(tensor: Tensor, dtypes: Collection[torch.dtype], *, name: str) -> None:
    """Check that an argument is a tensor of one of several dtypes.

    Args:
        tensor: The argument.
        dtypes: The valid dtypes.
        name: The name of the parameter.

    Raises:
        TypeError: If `tensor` is not a tensor, or has another dtype.
    """
    check_instance(tensor, Tensor, name=name)
    if tensor.dtype not in dtypes:
        dtype_names = " or ".join(str(dtype).removeprefix("torch.") for dtype in dtypes)
        raise TypeError(f"{name} must have dtype {dtype_names}, got {tensor.dtype}.")


def check_finite(tensor: Tensor, *, name: str) -> None:
    """Check that a real tensor has no NaN or infinity. Only a floating-point tensor is read.

    Args:
        tensor: The argument.
        name: The name of the parameter.

    Raises:
        ValueError: If a value is not finite.
    """
    if tensor.is_floating_point():
        check_value_range(tensor, name=name, minimum=-math.inf)


def check_value_range(
    tensor: Tensor, *, name: str, minimum: float = 0, maximum: float = math.inf, tolerance: float = 0
) -> None:
    """Check that all values of a real tensor are finite and in a closed interval. This synchronizes with a GPU.

    Args:
        tensor: The argument.
        name: The name of the parameter.
        minimum: The smallest valid value.
        maximum: The largest valid value.
        tolerance: The distance by which a value may be outside the interval.

    Raises:
        ValueError: If a value is outside the interval, infinite or NaN.
    """
    # A branch on tensor values would split a compiled graph, and a meta tensor has no values.
    if torch.compiler.is_compiling() or tensor.is_meta or tensor.numel() == 0:
        return
    smallest, largest = torch.stack(tensor.detach().aminmax()).tolist()
    is_finite = math.isfinite(smallest) and math.isfinite(largest)  # `aminmax` propagates NaN.
    if not is_finite or smallest < minimum - tolerance or largest > maximum + tolerance:
        raise ValueError(
            f"{name} must have values in {_format_interval(minimum, maximum)}, "
            f"got {tensor.dtype} values from {smallest:g} to {largest:g}."
        )


def _describe_value(value: object) -> str:
    """Describe an argument for an error message: a scalar by its value, and anything else by its type."""
    if isinstance(value, Tensor):
        return f"a Tensor of shape {tuple(value.shape)} and dtype {value.dtype}"
    if value is None or isinstance(value, Real | str):
        return repr(value)
    return f"a value of type {type(value).__name__}"


def _format_interval(minimum: float, maximum: float, *, include_minimum: bool = True) -> str:
    opening = "[" if include_minimum and minimum > -math.inf else "("
    closing = "]" if maximum < math.inf else ")"
    return f"{opening}{minimum}, {maximum}{closing}"
