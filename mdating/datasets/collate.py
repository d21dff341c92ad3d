"""Collation of pages of different sizes into one padded batch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import default_collate
from torchvision.transforms.functional import pil_to_tensor


class PageBatch(NamedTuple):
    """A batch of pages, each padded on the right and at the bottom.

    Attributes:
        images: `(B, C, H, W)`, where H and W are the largest height and width.
        targets: The targets, collated by `torch.utils.data.default_collate`.
        sizes: int64 `(B, 2)`, the height and width of each page without its padding.
    """

    images: Tensor
    targets: Any
    sizes: Tensor

    @property
    def valid_mask(self) -> Tensor:
        """A bool tensor `(B, 1, H, W)` that is false on the padding, for masked pooling and losses."""
        height, width = self.images.shape[-2:]
        device = self.images.device
        page_heights, page_widths = self.sizes.to(device).T[..., None, None, None]
        is_valid_row = torch.arange(height, device=device)[:, None] < page_heights
        is_valid_column = torch.arange(width, device=device) < page_widths
        return is_valid_row & is_valid_column


def collate_pages(samples: Sequence[tuple[Image.Image | Tensor, Any]], *, fill: float | None = None) -> PageBatch:
    """Pad pages to one size and stack them. Pass it as the `collate_fn` of a `DataLoader`.

    Args:
        samples: Pairs of an image and a target. An image is a PIL image or a tensor `(C, H, W)`. All have the same
            dtype and channel count.
        fill: The value of the padding. By default it is each page's background: 0 for an ink mask, which is bool or
            mostly 0, and otherwise white, which is 255 for uint8 and 1 for floats. Set it with `functools.partial`
            for normalized images or ink probabilities.

    Returns:
        The images, the targets and the original sizes.

    Raises:
        TypeError: If an image is neither a PIL image nor a tensor.
        ValueError: If `samples` is empty, an image is not `(C, H, W)`, or the dtypes or channel counts differ.

    Examples:
        >>> batch = collate_pages([(torch.zeros(1, 2, 5), 1300), (torch.zeros(1, 4, 3), 1400)])
        >>> batch.images.shape, batch.sizes.tolist()
        (torch.Size([2, 1, 4, 5]), [[2, 5], [4, 3]])
    """
    if not samples:
        raise ValueError(f"samples must contain at least one pair of an image and a target, got {samples!r}.")
    images = [_convert_to_tensor(image) for image, _ in samples]
    image_formats = {(image.dtype, len(image)) for image in images}
    if len(image_formats) > 1:
        raise ValueError(f"The images in samples must have one dtype and channel count, got {image_formats}.")

    first_image = images[0]
    sizes = torch.tensor([image.shape[1:] for image in images], device="cpu")
    padded_size = sizes.amax(dim=0).tolist()
    padded_images = first_image.new_empty((len(images), len(first_image), *padded_size))
    for index, image in enumerate(images):
        _, height, width = image.shape
        padded_images[index] = _find_background_value(image) if fill is None else fill
        padded_images[index, :, :height, :width] = image
    targets = default_collate([target for _, target in samples])
    return PageBatch(padded_images, targets, sizes)


def _convert_to_tensor(image: object) -> Tensor:
    if isinstance(image, Image.Image):
        return pil_to_tensor(image)
    if not isinstance(image, Tensor):
        raise TypeError(f"Each image in samples must be a PIL image or a tensor, got {type(image).__name__}.")
    if image.ndim != 3:
        raise ValueError(f"Each image in samples must have shape (C, H, W), got {tuple(image.shape)}.")
    return image


def _find_background_value(image: Tensor) -> float:
    """Return 0 for an ink mask of any dtype, in which white padding would be ink, and white for any other page."""
    if image.dtype == torch.bool or 2 * (image == 0).sum() > image.numel():
        return 0
    if image.is_floating_point():
        return 1
    return torch.iinfo(image.dtype).max
