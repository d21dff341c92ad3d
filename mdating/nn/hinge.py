"""The Hinge family of histograms as a module."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from mdating.features.contours import Contours
from mdating.features.edge_hinge import edge_hinge
from mdating.features.hinges import cohinge, deltahinge, hinge, quadhinge, triple_chain_code
from mdating.features.soft_hinge import soft_hinge
from mdating.features.zones import zonehinge
from mdating.ops.validation import check_choice, check_masks
from mdating.runtime.devices import check_device

_CONTOUR_FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "hinge": hinge,
    "cohinge": cohinge,
    "quadhinge": quadhinge,
    "deltahinge": deltahinge,
    "tcc": triple_chain_code,
    "zonehinge": zonehinge,
}
_KINDS = (*_CONTOUR_FUNCTIONS, "edge_hinge", "soft_hinge")
#: `zonehinge` requires a pitch. This is the one to which the recommended model's preprocessing rescales pages.
_DEFAULT_OPTIONS_BY_KIND = {"zonehinge": {"pitch": 40}}


class HingeHistogram(nn.Module):
    """A histogram of the directions of ink contours. It has no weights.

    Only `soft_hinge` is differentiable, and takes ink probabilities. The other kinds take bool masks, and
    `torch.compile` leaves them uncompiled, because the number of contour steps depends on the data.

    Args:
        kind: `hinge`, `cohinge`, `quadhinge`, `deltahinge`, `tcc` (triple chain code), `zonehinge`, `edge_hinge` or
            `soft_hinge`.
        **options: The options of the function of that name, such as `leg` and `bins`. The `pitch` of `zonehinge`
            defaults to 40.

    Attributes:
        out_features: The number of bins.

    Raises:
        TypeError: If the function has no such option, or an option has another type.
        ValueError: If `kind` is unknown, or an option is out of range.

    Examples:
        >>> module = HingeHistogram("cohinge", bins=6)
        >>> module(torch.rand(2, 1, 37, 50) < 0.5).shape, module.out_features
        (torch.Size([2, 1296]), 1296)
    """

    _dtype_marker: Tensor

    def __init__(self, kind: str = "hinge", **options: Any) -> None:
        check_choice(kind, _KINDS, name="kind")
        super().__init__()
        self.kind = kind
        self.options = _DEFAULT_OPTIONS_BY_KIND.get(kind, {}) | options
        # `Module.to` converts this empty buffer, which thereby records the dtype of the output.
        self.register_buffer("_dtype_marker", torch.empty(0), persistent=False)
        # A trial call also checks the options.
        self.out_features = self.forward(torch.zeros(1, 1, 1, 1, dtype=torch.bool, device="cpu")).shape[1]

    def forward(self, ink: Tensor) -> Tensor:
        """Compute the histogram of each page.

        Args:
            ink: bool ink masks of shape (B, 1, H, W). `soft_hinge` also takes ink probabilities: floats in [0, 1],
                or uint8 in [0, 255].

        Returns:
            Relative frequencies of shape (B, out_features), in the dtype of the module. A page without ink gives zeros.

        Raises:
            TypeError: If `ink` has another type or dtype.
            ValueError: If it has another shape, range or device type, or is empty.
        """
        if self.kind == "soft_hinge":
            histograms = soft_hinge(ink, **self.options)
        elif isinstance(ink, Tensor) and ink.is_floating_point():
            raise TypeError(
                f"ink must have dtype bool for kind={self.kind!r}, got {ink.dtype}. "
                "Threshold it, or use kind='soft_hinge', which takes ink probabilities and is differentiable."
            )
        else:
            check_masks(ink, name="ink")
            check_device(ink, name="ink")
            histograms = self._count_exactly(ink)
        return histograms.to(self._dtype_marker.dtype)

    def extra_repr(self) -> str:
        """List the kind and the options."""
        return ", ".join(f"{name}={value!r}" for name, value in ({"kind": self.kind} | self.options).items())

    @torch.compiler.disable
    def _count_exactly(self, masks: Tensor) -> Tensor:
        if self.kind == "edge_hinge":
            return edge_hinge(masks, **self.options)
        return _CONTOUR_FUNCTIONS[self.kind](Contours(masks), **self.options)
