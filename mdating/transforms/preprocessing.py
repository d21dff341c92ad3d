"""Page preprocessing as a transform."""

from collections.abc import Sequence
from typing import Any, Literal, override

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.transforms import v2

from mdating.corpus.pages import list_pages
from mdating.ink.preprocessing import PreprocessedPage, PreprocessingConfig, preprocess_pages
from mdating.ops.image_dtypes import convert_to_unit_range
from mdating.ops.validation import check_choice, check_integer
from mdating.runtime.default_precision import with_default_precision
from mdating.runtime.devices import check_device
from mdating.transforms.samples import (
    Item,
    check_has_image,
    convert_from_batch,
    convert_from_grey_batch,
    convert_to_batch,
    convert_to_grey_batch,
    get_batch_shape,
    select_reference_item,
)


class PreprocessPage(v2.Transform):
    """Preprocess a page as the shipped model does: to its grey text area, upright, dark on light and rescaled.

    The first image of a sample is the page: a PIL image of any mode, or a tensor with 1 or 3 channels of uint8 or of
    floats in [0, 1]. It keeps its type and dtype, and gets one channel. The sample's `tv_tensors.Mask`s and other
    images move with it, by nearest-neighbour sampling. A page without text is only converted to grey.

    The size of the result depends on the page. In a batch, each page is padded on the right and at the bottom with its
    median grey level, and its masks with 0.

    Args:
        line_pitch: The letters are scaled to the height that is typical for this distance between lines, in pixels,
            from 8 to 200. None keeps the image's scale.
        extent: `"text"` crops to the text area, and `"page"` keeps the whole page.

    Raises:
        TypeError: If a sample has no image, has boxes or key points, or its page has another dtype.
        ValueError: If an argument is out of range, the page has another shape or range, or the images and masks of a
            sample differ in size.
    """

    def __init__(self, *, line_pitch: int | None = 40, extent: Literal["text", "page"] = "text") -> None:
        super().__init__()
        if line_pitch is not None:
            check_integer(line_pitch, name="line_pitch", minimum=8, maximum=200)
        check_choice(extent, ("text", "page"), name="extent")
        self.line_pitch = line_pitch
        self.extent = extent

    @override
    def check_inputs(self, flat_inputs: list[Any]) -> None:
        check_has_image(flat_inputs)

    @override
    @with_default_precision
    def make_params(self, flat_inputs: list[Any]) -> dict[str, Any]:
        image = select_reference_item(flat_inputs)
        grey = convert_to_grey_batch(image)
        check_device(grey, name="image")
        config = PreprocessingConfig(extent=self.extent, line_pitch=self.line_pitch, scale_by="letters")
        pages = list_pages(grey[:, 0].unbind())
        decoded_images = [page.read(config.max_decoded_pixels) for page in pages]
        preprocessed_pages = preprocess_pages(pages, decoded_images, config, device=grey.device)
        return {"image": image, "grey": grey, "preprocessed_pages": preprocessed_pages}

    @override
    def transform(self, inpt: Item, params: dict[str, Any]) -> Item:
        if inpt is not params["image"]:
            labels = convert_to_batch(inpt, batch_shape=get_batch_shape(params["image"]))
            return convert_from_batch(_rectify_labels(labels, params["preprocessed_pages"]), like=inpt)
        grey = _stack_grey_pages(params["grey"], params["preprocessed_pages"])
        if isinstance(inpt, Tensor) and inpt.is_floating_point():
            grey = convert_to_unit_range(grey).to(inpt.dtype)
        return convert_from_grey_batch(grey, like=inpt)


def _stack_grey_pages(source_grey: Tensor, preprocessed_pages: Sequence[PreprocessedPage | None]) -> Tensor:
    """Stack the preprocessed grey images. A page without text is taken from `source_grey`."""
    grey_pages = []
    for grey, page in zip(source_grey.split(1), preprocessed_pages, strict=True):
        grey_pages.append(grey if page is None else page.grey)
    # White padding would have an edge, and could make a global threshold classify the parchment as ink.
    return _pad_and_stack(grey_pages, fill_values=[int(grey.median()) for grey in grey_pages])


def _rectify_labels(source_labels: Tensor, preprocessed_pages: Sequence[PreprocessedPage | None]) -> Tensor:
    """Apply the geometric transform of each page to its labels (B, C, H, W)."""
    label_pages = []
    for labels, page in zip(source_labels.split(1), preprocessed_pages, strict=True):
        if page is not None:
            height, width = page.grey.shape[-2:]
            labels = page.transform.rectify_labels(labels, box=page.box, size=(height, width))
        label_pages.append(labels)
    return _pad_and_stack(label_pages, fill_values=[0] * len(label_pages))


def _pad_and_stack(pages: Sequence[Tensor], *, fill_values: Sequence[int]) -> Tensor:
    """Copy pages (1, C, h, w) into a new batch, padding each with its item of `fill_values`."""
    height = max(page.shape[-2] for page in pages)
    width = max(page.shape[-1] for page in pages)
    padded_pages = []
    for page, fill_value in zip(pages, fill_values, strict=True):
        padded_pages.append(F.pad(page, (0, width - page.shape[-1], 0, height - page.shape[-2]), value=fill_value))
    return torch.cat(padded_pages)
