"""The learned binarizer as a module."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from mdating.ink.binet.inference import TILE_SIZE, map_tiles
from mdating.ink.binet.unet import DEFAULT_WIDTHS, STRIDE, UNet
from mdating.ink.binet.weights import BINET_WEIGHTS_PATH, load_binet, save_binet
from mdating.layers.initialization import skip_initialization
from mdating.ops.image_dtypes import convert_to_unit_range, get_compute_dtype
from mdating.ops.validation import check_images, check_integer, check_sequence
from mdating.runtime.path_arguments import check_optional_path


class BiNet(UNet):
    """The binarizer: a U-Net that maps grey pages of any size to ink logits.

    The constructor initializes the weights at random. Use `from_pretrained` for trained ones.

    Args:
        widths: The channels of the 4 levels, from the finest to the coarsest.

    Raises:
        TypeError: If `widths` is not a sequence of integers.
        ValueError: If it does not have 4 positive elements.

    Examples:
        >>> network = BiNet.from_pretrained()
        >>> masks = network(torch.rand(2, 1, 37, 50)) > 0
        >>> masks.shape
        torch.Size([2, 1, 37, 50])
    """

    def __init__(self, *, widths: Sequence[int] = DEFAULT_WIDTHS) -> None:
        check_sequence(widths, name="widths")
        for index, width in enumerate(widths):
            check_integer(width, name=f"widths[{index}]")
        super().__init__(widths=widths)

    @classmethod
    def from_pretrained(cls, weights: str | Path | None = None) -> Self:
        """Load a trained binarizer. Its logits are those of `binet_logits`.

        Args:
            weights: A weights file that training or `save_pretrained` wrote. None means the shipped weights.

        Returns:
            The network in evaluation mode, in float32 on the CPU.

        Raises:
            TypeError: If `weights` is not a path.
            MdatingError: If the file is unreadable or corrupt.
        """
        check_optional_path(weights, name="weights")
        path = BINET_WEIGHTS_PATH if weights is None else Path(weights).expanduser()
        stored_network = load_binet(path, device=torch.device("cpu")).network
        with skip_initialization():
            network = cls(widths=stored_network.widths)
        network.load_state_dict(stored_network.state_dict(), assign=True)
        return network.eval()

    def save_pretrained(self, path: str | Path) -> None:
        """Write a weights file for `from_pretrained` and for the setting `ink.binet_weights`.

        Args:
            path: The file to write. It stores the convolution kernels in float16.

        Raises:
            MdatingError: If the file cannot be written.
        """
        save_binet(self, Path(path).expanduser(), provenance={})

    def forward(self, images: Tensor) -> Tensor:
        """Compute the ink logit of each pixel. In evaluation mode, tiling bounds the memory for a large page.

        Args:
            images: Grey pages of shape (B, 1, H, W), dark on light: uint8, or floats in [0, 1].

        Returns:
            Logits of the same shape, positive on ink, in the dtype of the module.

        Raises:
            TypeError: If `images` has another type or dtype.
            ValueError: If it has another shape or range, or is empty.
        """
        check_images(images)
        if self.training or max(images.shape[-2:]) <= TILE_SIZE:
            return self._compute_logits(images)
        (logits,) = map_tiles(lambda tiles: map(self._compute_logits, tiles), [images])
        return logits

    def _compute_logits(self, images: Tensor) -> Tensor:
        height, width = images.shape[-2:]
        grey = convert_to_unit_range(images).to(get_compute_dtype(self.head.weight))
        grey = F.pad(grey, (0, -width % STRIDE, 0, -height % STRIDE), mode="replicate")
        logits = super().forward(grey)
        return logits[..., :height, :width].to(self.head.weight.dtype)
