"""ResNet-18 features as a module."""

from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn

from mdating.features.resnet import IMAGENET_MEAN, IMAGENET_STD, LAYER_COUNT, load_pretrained_resnet18
from mdating.layers.blocks import BatchNorm2d
from mdating.layers.initialization import skip_initialization
from mdating.ops.image_dtypes import convert_to_unit_range
from mdating.ops.validation import check_images, check_integer
from mdating.runtime.path_arguments import check_optional_path

_STEM_MODULE_COUNT = 4  # A convolution, batch normalization, ReLU and max pooling.


class ResNet18Features(nn.Module):
    """torchvision's ResNet-18 up to one of its layers, with ImageNet's normalization and global average pooling.

    The constructor initializes the weights at random. Use `from_pretrained` for those of ImageNet. The keys of the
    state dict are torchvision's.

    Args:
        layer: The last residual layer, from 1 to 4. The view `resnet18` uses 3.

    Attributes:
        out_features: The length of a feature vector, `32 * 2**layer`.

    Raises:
        TypeError: If `layer` is not an integer.
        ValueError: If it is out of range.

    Examples:
        >>> ResNet18Features(layer=2)(torch.rand(3, 1, 37, 50)).shape
        torch.Size([3, 128])
    """

    conv1: nn.Conv2d

    def __init__(self, layer: int = LAYER_COUNT) -> None:
        from torchvision.models import resnet18

        check_integer(layer, name="layer", maximum=LAYER_COUNT)
        super().__init__()
        self.out_features = 32 * 2**layer
        stages = list(resnet18(norm_layer=BatchNorm2d).named_children())[: _STEM_MODULE_COUNT + layer]
        for name, stage in stages:
            self.add_module(name, stage)
        self._stage_names = [name for name, _ in stages]

    @classmethod
    def from_pretrained(cls, layer: int = LAYER_COUNT, *, weights: str | Path | None = None) -> Self:
        """Load torchvision's ImageNet weights. The features are then those of `resnet18`.

        Args:
            layer: The last residual layer, from 1 to 4.
            weights: The file `model.safetensors`, or its directory. By default, it is downloaded from Hugging Face.

        Returns:
            The network in evaluation mode, in float32 on the CPU.

        Raises:
            TypeError: If an argument has another type.
            ValueError: If `layer` is out of range.
            MdatingError: If the weights cannot be downloaded or read, or are not the expected ones.
        """
        check_optional_path(weights, name="weights")
        with skip_initialization():
            network = cls(layer)
        stored_state = load_pretrained_resnet18(weights=weights).state_dict()
        network.load_state_dict({key: stored_state[key] for key in network.state_dict()}, assign=True)
        return network.eval()

    def forward(self, images: Tensor) -> Tensor:
        """Compute the features of each image, without resizing it.

        Args:
            images: Grey or RGB images of shape (B, 1, H, W) or (B, 3, H, W): uint8, or floats in [0, 1].

        Returns:
            Features of shape (B, out_features), in the dtype of the module.

        Raises:
            TypeError: If `images` has another type or dtype.
            ValueError: If it has another shape or range, or is empty.
        """
        check_images(images, channel_count=None)
        if images.shape[1] not in (1, len(IMAGENET_MEAN)):
            raise ValueError(f"images must have 1 or 3 channels, got shape {tuple(images.shape)}.")
        pixels = convert_to_unit_range(images)
        mean, std = torch.tensor([IMAGENET_MEAN, IMAGENET_STD], dtype=pixels.dtype, device=pixels.device)
        features = (pixels - mean[:, None, None]) / std[:, None, None]
        features = features.to(self.conv1.weight.dtype)
        for name in self._stage_names:
            features = getattr(self, name)(features)
        return features.mean((2, 3))
