"""Conversions between the two encodings of an image: uint8, and floats in [0, 1].

The functions expect images that `validation.check_images` accepts. None modifies its argument, but each may return it,
so the caller must not modify the result in place unless the dtype has changed.
"""

import torch
from torch import Tensor

MAX_GREY_LEVEL = 255


def get_compute_dtype(images: Tensor) -> torch.dtype:
    """Choose the dtype of arithmetic on images, independently of torch's default dtype.

    Args:
        images: A tensor of any real dtype.

    Returns:
        float64 for float64 images, as `gradcheck` needs, and float32 for all others.
    """
    return torch.promote_types(images.dtype, torch.float32)


def convert_to_uint8(images: Tensor) -> Tensor:
    """Round images to 8-bit grey levels, for an operation that has no gradient.

    Args:
        images: uint8, or floats in [0, 1], of any shape.

    Returns:
        uint8 of the same shape. It is `images` itself if that is uint8.

    Examples:
        >>> convert_to_uint8(torch.tensor([0, 0.2, 1])).tolist()
        [0, 51, 255]
    """
    if images.dtype == torch.uint8:
        return images
    return convert_to_grey_levels(images.detach()).round_().to(torch.uint8)


def convert_to_grey_levels(images: Tensor) -> Tensor:
    """Convert images to floats in [0, 255], with gradients.

    A 16-bit float cannot represent a grey level exactly, so it is rounded to the nearest one. Gradients pass through
    that rounding unchanged. Wider floats are not rounded.

    Args:
        images: uint8, or floats in [0, 1], of any shape.

    Returns:
        A new tensor of the same shape, with the dtype `get_compute_dtype(images)`.
    """
    if images.dtype == torch.uint8:
        return images.float()
    grey_levels = images.to(get_compute_dtype(images)) * MAX_GREY_LEVEL
    if images.dtype in (torch.float16, torch.bfloat16):
        rounding_errors = grey_levels.round() - grey_levels
        return grey_levels + rounding_errors.detach()
    return grey_levels


def convert_to_unit_range(images: Tensor) -> Tensor:
    """Convert images to floats in [0, 1], with gradients.

    Args:
        images: uint8, or floats in [0, 1], of any shape.

    Returns:
        A tensor of the same shape, with the dtype `get_compute_dtype(images)`. It is `images` itself if that is
        float32 or float64.
    """
    if images.dtype == torch.uint8:
        return images.float().div_(MAX_GREY_LEVEL)
    return images.to(get_compute_dtype(images))
