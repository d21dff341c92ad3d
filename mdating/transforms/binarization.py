"""Binarization as a transform."""

import inspect
from collections.abc import Callable
from typing import Any, Literal, override

from torch import Tensor
from torchvision.transforms import v2

from mdating.ink.binet import binet
from mdating.ink.thresholds import otsu, sauvola
from mdating.ops.validation import check_choice
from mdating.transforms.samples import Item, check_has_image, convert_from_grey_batch, convert_to_grey_batch, is_image

_BINARIZER_BY_METHOD: dict[str, Callable[..., Tensor]] = {"binet": binet, "otsu": otsu, "sauvola": sauvola}


class Binarize(v2.Transform):
    """Replace each image of a sample by its ink mask, which is true on ink.

    An image is dark on light: a PIL image of any mode, or a tensor with 1 or 3 channels of uint8 or of floats in
    [0, 1]. A tensor keeps its type, and becomes bool with one channel. A PIL image gets the mode "1", in which ink is
    white. Masks, bounding boxes and key points are unchanged.

    Args:
        method: [`"binet"`][mdating.ink.binet.binet], [`"otsu"`][mdating.ink.thresholds.otsu] or
            [`"sauvola"`][mdating.ink.thresholds.sauvola].
        **options: Keyword arguments of that function, such as `window` or `weights`.

    Raises:
        TypeError: If `method` has no such option, a sample has no image, or an image has another dtype.
        ValueError: If `method` is unknown, or an image has another shape or range.

    Examples:
        >>> import torch
        >>> Binarize("otsu")(torch.tensor([[[0.1, 0.8, 0.9]]])).tolist()
        [[[True, False, False]]]
    """

    def __init__(self, method: Literal["binet", "otsu", "sauvola"] = "binet", **options: Any) -> None:
        super().__init__()
        check_choice(method, _BINARIZER_BY_METHOD, name="method")
        _, *option_names = inspect.signature(_BINARIZER_BY_METHOD[method]).parameters
        for name, value in options.items():
            if name not in option_names:
                raise TypeError(f"The options of method={method!r} are {option_names}, got {name}={value!r}.")
        self.method = method
        self.options = options

    @override
    def check_inputs(self, flat_inputs: list[Any]) -> None:
        check_has_image(flat_inputs)

    @override
    def transform(self, inpt: Item, params: dict[str, Any]) -> Item:
        if not is_image(inpt):
            return inpt
        binarize = _BINARIZER_BY_METHOD[self.method]
        masks = binarize(convert_to_grey_batch(inpt), **self.options)
        return convert_from_grey_batch(masks, like=inpt)

    @override
    def extra_repr(self) -> str:
        arguments = {"method": self.method, **self.options}
        return ", ".join(f"{name}={value!r}" for name, value in arguments.items())
