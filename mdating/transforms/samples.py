"""Conversion between the items of a torchvision sample and the batches `(B, C, H, W)` that the operations take.

An *item* is a PIL image, or a plain tensor or `tv_tensors` tensor of shape `(H, W)` or `(..., C, H, W)`. The axes
before the last three of a sample's first image are its *batch shape*.
"""

import math
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageMode
import torch
from torch import Tensor
from torchvision import tv_tensors

from mdating.corpus.pages.decoded_image import make_decoded_image
from mdating.ops.image_dtypes import convert_to_uint8
from mdating.ops.validation import check_images

type Item = Tensor | PIL.Image.Image

_COORDINATE_TYPES = (tv_tensors.BoundingBoxes, tv_tensors.KeyPoints)

# Pillow's weights of red, green and blue in fixed point, so that a tensor gets the same grey levels as a PIL image.
_LUMA_WEIGHTS = (19595, 38470, 7471)
_LUMA_SHIFT = 16


def is_image(value: object) -> bool:
    """Check whether a value of a sample is an image.

    Args:
        value: Any leaf of a sample.

    Returns:
        True for a PIL image, and for a tensor other than a mask, bounding boxes or key points.
    """
    return isinstance(value, Tensor | PIL.Image.Image) and not isinstance(value, (tv_tensors.Mask, *_COORDINATE_TYPES))


def check_has_image(flat_inputs: list[Any]) -> None:
    """Check that a sample has an image. torchvision would return any other sample unchanged.

    Args:
        flat_inputs: The leaves of the sample.

    Raises:
        TypeError: If none of them is an image.
    """
    if not any(map(is_image, flat_inputs)):
        type_names = [type(value).__name__ for value in flat_inputs]
        raise TypeError(f"inputs must contain a PIL image or an image tensor, got the types {type_names}.")


def select_reference_item(items: list[Item]) -> Item:
    """Select the item that determines a geometric transform, and check that all items can move with it.

    Args:
        items: The one or more items of a sample.

    Returns:
        The first image, or else the first mask.

    Raises:
        TypeError: If there are bounding boxes or key points.
        ValueError: If an item is empty, or differs from the result in its height, width or batch shape.
    """
    for item in items:
        if isinstance(item, _COORDINATE_TYPES):
            raise TypeError(f"inputs must have only images and masks as tv_tensors, got {type(item).__name__}.")
    reference = next(filter(is_image, items), items[0])
    reference_shape = _get_shape(reference)
    batch_shape = get_batch_shape(reference)
    for item in items:
        shape = _get_shape(item)
        if shape[-2:] != reference_shape[-2:] or shape[:-2][: len(batch_shape)] != batch_shape:
            raise ValueError(
                f"The images and masks in inputs must have equal batch axes, height and width, "
                f"got the shapes {reference_shape} and {shape}."
            )
    return reference


def get_batch_shape(image: Item) -> tuple[int, ...]:
    """Return the axes before `(C, H, W)`.

    Args:
        image: An image.

    Returns:
        The batch shape, which is empty for a single image.
    """
    return _get_shape(image)[:-3]


def convert_to_batch(item: Item, *, batch_shape: tuple[int, ...]) -> Tensor:
    """Convert an item to a plain tensor, without changing its values.

    Args:
        item: An image or mask.
        batch_shape: The leading axes of `item` that form B. Its other leading axes form C.

    Returns:
        Tensor of shape (B, C, H, W). It may share memory with `item`.
    """
    height, width = _get_shape(item)[-2:]
    if isinstance(item, PIL.Image.Image):
        pixels = np.atleast_3d(np.array(item))
        pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
        return torch.from_numpy(pixels).permute(2, 0, 1)[None]
    return item.as_subclass(Tensor).reshape(math.prod(batch_shape), -1, height, width)


def convert_from_batch(batch: Tensor, *, like: Item) -> Item:
    """Invert `convert_to_batch`.

    Args:
        batch: Tensor of shape (B, C, h, w), with the B, C and dtype of the converted item.
        like: The item.

    Returns:
        An item of the type of `like` and of size (h, w), with its PIL mode and palette or its leading axes.
    """
    if isinstance(like, Tensor):
        return _wrap_tensor(batch.reshape(*like.shape[:-2], *batch.shape[-2:]), like=like)
    pixel_dtype = PIL.ImageMode.getmode(like.mode).typestr
    pixels = batch[0].permute(1, 2, 0).numpy()
    pixels = pixels.astype(pixel_dtype)
    size = (batch.shape[-1], batch.shape[-2])
    image = like.crop((0, 0, *size))  # A crop has the mode, palette and transparency of its source.
    raw_mode = "1;8" if like.mode == "1" else like.mode  # NumPy has one byte for each bool.
    image.frombytes(pixels.tobytes(), "raw", raw_mode)
    return image


def convert_to_grey_batch(image: Item) -> Tensor:
    """Convert an image to 8-bit grey levels.

    Args:
        image: A PIL image of any mode, or a tensor of 1 or 3 channels: uint8, or floats in [0, 1].

    Returns:
        uint8 tensor of shape (B, 1, H, W). It may share memory with `image`.

    Raises:
        TypeError: If `image` has another dtype.
        ValueError: If `image` has another shape or range, or is empty.
    """
    batch_shape = get_batch_shape(image)
    if isinstance(image, PIL.Image.Image):
        # As in torchvision, the EXIF orientation is ignored, so that the image stays aligned with its masks.
        decoded_image = make_decoded_image(image, max_pixels=None, colour=False, exif_orientation=1)
        return torch.from_numpy(decoded_image.grey)[None, None]

    batch = convert_to_batch(image, batch_shape=batch_shape)
    if batch.shape[1] not in (1, 3):
        raise ValueError(f"image must have shape (..., C, H, W) with C equal to 1 or 3, got {tuple(image.shape)}.")
    check_images(batch, name="image", channel_count=None)
    batch = convert_to_uint8(batch)
    if batch.shape[1] == 1:
        return batch
    luma = torch.full_like(batch[:, :1], 1 << (_LUMA_SHIFT - 1), dtype=torch.int32)  # Rounds to the nearest level.
    for channel, weight in zip(batch.split(1, 1), _LUMA_WEIGHTS, strict=True):
        luma.add_(channel, alpha=weight)
    return luma.bitwise_right_shift_(_LUMA_SHIFT).byte()


def convert_from_grey_batch(batch: Tensor, *, like: Item) -> Item:
    """Give a batch with one channel the type and batch shape of an image.

    Args:
        batch: Tensor of shape (B, 1, h, w). For a PIL image, it must be uint8 or bool.
        like: The image that `convert_to_grey_batch` converted.

    Returns:
        A PIL image of mode "L" or "1", or a tensor of the type of `like` and the dtype of `batch`.
    """
    if isinstance(like, PIL.Image.Image):
        return PIL.Image.fromarray(batch[0, 0].numpy())
    if like.ndim == 2:
        return _wrap_tensor(batch[0, 0], like=like)
    return _wrap_tensor(batch.reshape(*like.shape[:-3], *batch.shape[1:]), like=like)


def _get_shape(item: Item) -> tuple[int, ...]:
    """Return the shape of a tensor, or the (H, W) of a PIL image, after checking that it has pixels."""
    shape = (item.height, item.width) if isinstance(item, PIL.Image.Image) else tuple(item.shape)
    if len(shape) < 2 or 0 in shape:
        raise ValueError(f"image must have shape (H, W) or (..., C, H, W), and must not be empty, got {shape}.")
    return shape


def _wrap_tensor(tensor: Tensor, *, like: Tensor) -> Tensor:
    if isinstance(like, tv_tensors.TVTensor):
        return tv_tensors.wrap(tensor, like=like)
    return tensor
