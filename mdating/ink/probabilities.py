"""The input of the differentiable features: a map of ink probabilities, of which a mask is a special case."""

import torch
from torch import Tensor

from mdating.ops.image_dtypes import convert_to_unit_range
from mdating.ops.validation import check_images, check_masks


def convert_to_probabilities(ink: Tensor, *, name: str = "ink") -> Tensor:
    """Check an argument, and convert it to floats in [0, 1], with gradients.

    Args:
        ink: bool, uint8 in [0, 255] or floats in [0, 1], of shape (B, 1, H, W). High values are ink.
        name: The name of the parameter, for error messages.

    Returns:
        A tensor of the same shape: float64 if `ink` is, and otherwise float32. It may be `ink` itself.

    Raises:
        TypeError: If `ink` has another type or dtype.
        ValueError: If it has another shape or range, or is empty. A uint8 mask of 0 and 1 is rejected, because it
            would be read as nearly blank.
    """
    if isinstance(ink, Tensor) and ink.dtype == torch.bool:
        check_masks(ink, name=name)
        return ink.float()
    check_images(ink, name=name)
    can_read_values = not (torch.compiler.is_compiling() or ink.is_meta)
    if ink.dtype == torch.uint8 and can_read_values and ink.max() == 1:
        raise ValueError(f"{name} must be 255 on ink if its dtype is uint8, got a maximum of 1. Pass {name}.bool().")
    return convert_to_unit_range(ink)
