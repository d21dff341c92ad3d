"""Elastic morphing as a transform."""

from typing import Any, override

import PIL.Image
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2

from mdating.ink.morphing import Interpolation, check_field_settings, morph
from mdating.ops.validation import IMAGE_DTYPES, check_dtype, check_finite
from mdating.transforms.samples import (
    Item,
    check_has_image,
    convert_from_batch,
    convert_to_batch,
    get_batch_shape,
    select_reference_item,
)

_SEED_COUNT = 2**32  # torch's CPU generator uses 32 bits of a seed.
#: The PIL modes with a channel that cannot be averaged: palette indices, hues, or signed bytes.
_NEAREST_NEIGHBOUR_MODES = ("P", "PA", "HSV", "LAB")
#: These are morphed in float64, because `morph` does not take them.
_WIDE_INTEGER_DTYPES = (torch.int8, torch.int16, torch.int32, torch.int64, torch.uint16, torch.uint32)


class ElasticMorphing(v2.Transform):
    """Distort pages by a random, smooth displacement field, as in the augmentation of Koopmans et al.

    Each call draws new fields from torch's global generator, with an independent field for each page of a batch.
    All images and `tv_tensors.Mask`s of a sample move together. Bool masks are interpolated and thresholded, and other
    masks take their nearest label. Each result has the type, shape and dtype of its input, and floats have gradients.

    Args:
        displacement: Mean distance by which a pixel moves, in pixels, from 0 to 1,000.
        radius: Distance over which pixels move together, in pixels, from 0.1 to 1,000.

    Raises:
        TypeError: If an argument is not a number, or a sample has no image or mask, or has boxes or key points.
        ValueError: If an argument is out of range, or the images and masks of a sample differ in size.

    Examples:
        >>> image = tv_tensors.Image(torch.zeros(3, 20, 30))
        >>> mask = tv_tensors.Mask(torch.zeros(20, 30, dtype=torch.int64))
        >>> image, mask = ElasticMorphing(displacement=2, radius=8)(image, mask)
        >>> type(mask).__name__, mask.shape
        ('Mask', torch.Size([20, 30]))
    """

    def __init__(self, displacement: float = 1.0, radius: float = 8.0) -> None:
        super().__init__()
        check_field_settings(displacement=displacement, radius=radius)
        self.displacement = displacement
        self.radius = radius

    @override
    def check_inputs(self, flat_inputs: list[Any]) -> None:
        if not any(isinstance(value, tv_tensors.Mask) for value in flat_inputs):
            check_has_image(flat_inputs)

    @override
    def make_params(self, flat_inputs: list[Any]) -> dict[str, Any]:
        reference = select_reference_item(flat_inputs)
        seed = torch.randint(_SEED_COUNT, (), device="cpu")
        return {"batch_shape": get_batch_shape(reference), "seed": int(seed)}

    @override
    def transform(self, inpt: Item, params: dict[str, Any]) -> Item:
        batch = convert_to_batch(inpt, batch_shape=params["batch_shape"])
        is_wide_integer = batch.dtype in _WIDE_INTEGER_DTYPES
        pages = batch.double() if is_wide_integer else batch
        interpolation = _choose_interpolation(inpt)
        check_dtype(pages, (*IMAGE_DTYPES, torch.bool), name="image")
        check_finite(pages, name="image")
        morphed = morph(pages, self.displacement, self.radius, params["seed"], interpolation=interpolation)
        if is_wide_integer:
            morphed = morphed.round_().to(batch.dtype)
        return convert_from_batch(morphed, like=inpt)


def _choose_interpolation(item: Item) -> Interpolation:
    if isinstance(item, PIL.Image.Image) and item.mode in _NEAREST_NEIGHBOUR_MODES:
        return "nearest"
    if isinstance(item, tv_tensors.Mask) and item.dtype != torch.bool:
        return "nearest"
    return "bilinear"
