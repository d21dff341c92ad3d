"""ResNet-18 features with torchvision's ImageNet weights, optimized for inference on grey images."""

import threading
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Literal, override

import torch
import xxhash
from pydantic import Field, PositiveInt
from safetensors import SafetensorError
from torch import Tensor, nn

from mdating.config.settings import UserPath
from mdating.errors import MdatingError
from mdating.features.resnet_quantized import QuantizedResidualLayers
from mdating.features.view import DEFAULT_TILE_SIZE, Batch, OutputType, View
from mdating.io.hub import HubDownloadError, download_hub_file
from mdating.io.safetensors_reader import read_safetensors
from mdating.layers.blocks import fold_batch_norms
from mdating.layers.initialization import skip_initialization
from mdating.layers.precision import DisableTF32
from mdating.ops.image_dtypes import convert_to_grey_levels, get_compute_dtype
from mdating.ops.validation import check_images, check_instance, check_integer
from mdating.runtime.default_precision import with_default_precision
from mdating.runtime.devices import check_device, supports_bfloat16, supports_onednn
from mdating.runtime.path_arguments import check_optional_path

HUB_REPOSITORY = "timm/resnet18.tv_in1k"
_WEIGHTS_FILE_NAME = "model.safetensors"
#: The `_compute_weights_hash` of the weights in `HUB_REPOSITORY`.
_EXPECTED_WEIGHTS_HASH = "a448cb14bc5beb24"

LAYER_COUNT = 4
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
#: The network's input is `(grey - _GREY_MIDPOINT) / _GREY_MIDPOINT`, which is exact in bfloat16.
_GREY_MIDPOINT = 128

_network_cache_lock = threading.Lock()


@with_default_precision
def resnet18(images: Tensor, layer: int = 4, *, weights: str | Path | None = None, reduced: bool = False) -> Tensor:
    """Compute the output of a ResNet-18 layer, averaged over each image.

    Args:
        images: Grey images of shape (B, 1, H, W): uint8, or floats in [0, 1].
        layer: The last residual layer to run, from 1 to 4.
        weights: The file `model.safetensors`, or its directory. By default, it is downloaded from Hugging Face.
        reduced: Whether to compute faster, in the dtype of `select_reduced_dtype`. The result then depends on the
            device, and has no gradient.

    Returns:
        Tensor of shape (B, 32 * 2**layer), differentiable with respect to `images`. It is float64 if `images` is and
        `reduced` is false, and otherwise float32.

    Raises:
        TypeError: If an argument has another type or dtype.
        ValueError: If an argument has another shape, range or device type, or `images` is empty.
        MdatingError: If the weights cannot be downloaded or read, or are not the expected ones.
    """
    check_images(images)
    check_device(images, name="images")
    check_integer(layer, name="layer", maximum=LAYER_COUNT)
    check_optional_path(weights, name="weights")
    check_instance(reduced, bool, name="reduced")

    output_dtype = get_compute_dtype(images)
    compute_dtype = output_dtype
    if reduced:
        images = images.detach()
        output_dtype = torch.float32
        compute_dtype = select_reduced_dtype(images.device)
    with _network_cache_lock:
        network = _get_inference_network(weights, layer, images.device, compute_dtype)
    grey = convert_to_grey_levels(images).sub_(_GREY_MIDPOINT).div_(_GREY_MIDPOINT)
    grey = grey.to(_get_stem_dtype(compute_dtype))
    # See `_fold_input_normalization` for the channel of ones.
    inputs = torch.cat([grey, torch.ones_like(grey)], 1)
    with DisableTF32():
        feature_maps = network(inputs.contiguous(memory_format=torch.channels_last))
    return feature_maps.mean((2, 3), dtype=output_dtype)


def load_pretrained_resnet18(*, weights: str | Path | None = None) -> nn.Module:
    """Load torchvision's unmodified ResNet-18.

    Args:
        weights: The file `model.safetensors`, or its directory. By default, it is downloaded from Hugging Face.

    Returns:
        The network on the CPU, in evaluation mode.

    Raises:
        MdatingError: If the weights cannot be downloaded or read, or are not those of `HUB_REPOSITORY`.
    """
    from torchvision.models import resnet

    path = _resolve_weights_path(weights)
    with skip_initialization():
        network = resnet.resnet18()
    try:
        network.load_state_dict(read_safetensors(path).tensors, assign=True)
    except (OSError, RuntimeError, ValueError, SafetensorError) as error:
        raise MdatingError(
            f"The weights file {path} cannot be read, or is not the {_WEIGHTS_FILE_NAME} of {HUB_REPOSITORY}."
        ) from error
    weights_hash = _compute_weights_hash(network)
    if weights_hash != _EXPECTED_WEIGHTS_HASH:
        raise MdatingError(
            f"{path} holds different ResNet-18 weights from {HUB_REPOSITORY}: expected the hash "
            f"{_EXPECTED_WEIGHTS_HASH}, got {weights_hash}. Cached features and trained models require those weights."
        )
    return network.eval()


def select_reduced_dtype(device: torch.device) -> torch.dtype:
    """Select the fastest dtype in which ResNet-18 can run on a device.

    Args:
        device: The device of the images.

    Returns:
        bfloat16 if the device supports it natively, int8 on other x86 CPUs, and otherwise float32.
    """
    if supports_bfloat16(device):
        return torch.bfloat16
    if supports_onednn(device):
        return torch.int8
    return torch.float32


class ResNet18View(View):
    """The view that averages `resnet18` over the tiles of a page.

    It computes in float32 on every device, so that a model's dates do not depend on the hardware.

    Attributes:
        layer: The last residual layer to run.
        tiles: The number of tiles from each page.
        weights: The file `model.safetensors`, or its directory; None to download it. The location does not affect the
            features, so it is not part of cache keys or model files.
    """

    kind: ClassVar[str] = "resnet18"
    output_type: ClassVar[OutputType] = "vector"
    layer: Literal[1, 2, 3, 4] = 3
    tiles: PositiveInt = 8
    weights: UserPath | None = Field(default=None, exclude=True)

    @override
    def signature(self, device: torch.device) -> dict[str, Any]:
        return super().signature(device) | {"weights": _EXPECTED_WEIGHTS_HASH}

    @override
    def __call__(self, batch: Batch) -> Tensor:
        """Compute the mean `resnet18` features of each page's tiles.

        Args:
            batch: The preprocessed pages.

        Returns:
            float32 tensor of shape (B, 32 * 2**layer).

        Raises:
            MdatingError: If the weights cannot be downloaded or read, or are not those of `HUB_REPOSITORY`.
        """
        tiles = batch.get_tiles(self.tiles, DEFAULT_TILE_SIZE)
        tile_features = resnet18(tiles, self.layer, weights=self.weights)
        return tile_features.view(len(batch.pages), self.tiles, -1).mean(1)


def configure_resnet_weights(view: View, weights_path: Path | None) -> View:
    """Set the location of the weights, if `view` is a ResNet-18 view.

    Args:
        view: Any view.
        weights_path: The new value of `ResNet18View.weights`.

    Returns:
        A copy of a `ResNet18View` with that location, or any other view unchanged.
    """
    if isinstance(view, ResNet18View):
        return view.clone(weights=weights_path)
    return view


def _resolve_weights_path(weights: str | Path | None) -> Path:
    if weights is None:
        return _download_weights()
    path = Path(weights).expanduser()
    return path / _WEIGHTS_FILE_NAME if path.is_dir() else path


def _download_weights() -> Path:
    try:
        return download_hub_file(HUB_REPOSITORY, _WEIGHTS_FILE_NAME)
    except HubDownloadError as error:
        raise MdatingError(
            f"Cannot download ResNet-18 ({error.reason}). Connect to the internet once, or copy {_WEIGHTS_FILE_NAME} "
            f"from https://huggingface.co/{HUB_REPOSITORY} into a directory and set "
            "features.resnet18.weights=DIRECTORY (--resnet-weights DIRECTORY for the mdating command)."
        ) from error


def _compute_weights_hash(network: nn.Module) -> str:
    """Hash the floating-point tensors of `network`, in the order of its state dict."""
    tensors = [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
    return xxhash.xxh3_64_hexdigest(b"".join(tensor.numpy().tobytes() for tensor in tensors))


def _get_stem_dtype(compute_dtype: torch.dtype) -> torch.dtype:
    """Return the dtype of the input and of the first convolution, which is never quantized."""
    return compute_dtype if compute_dtype.is_floating_point else torch.float32


@cache
@torch.inference_mode(False)  # Inference tensors in the cache would break the gradients of later calls.
def _get_inference_network(
    weights: str | Path | None, layer_count: int, device: torch.device, compute_dtype: torch.dtype
) -> nn.Sequential:
    """Build the stem and the first `layer_count` layers, with all normalization folded into the convolutions."""
    with torch.device("cpu"), torch.no_grad():
        network = load_pretrained_resnet18(weights=weights)
        fold_batch_norms(network)
        stem_conv, _, relu, max_pool, *later_modules = network.children()
        residual_layers = later_modules[:layer_count]
        stem_conv.weight = nn.Parameter(_fold_input_normalization(stem_conv.get_parameter("weight")))
        if compute_dtype == torch.int8:
            residual_layers = [QuantizedResidualLayers(residual_layers)]
    # Max pooling commutes with ReLU, and pooling first leaves a quarter of the values to rectify.
    network = nn.Sequential(stem_conv, max_pool, relu, *residual_layers).requires_grad_(False)
    return network.to(device, _get_stem_dtype(compute_dtype)).to(memory_format=torch.channels_last)


def _fold_input_normalization(rgb_weight: Tensor) -> Tensor:
    """Convert the stem's weight for normalized RGB, (64, 3, 7, 7), to one for two input channels, (64, 2, 7, 7).

    Each normalized RGB channel is `scale * grey + offset`. The first input channel is `grey`, and the second is 1 on
    the whole image and carries the offset. A bias could not: the offset must be 0 in the convolution's zero padding.
    """
    mean = torch.tensor(IMAGENET_MEAN)
    std = torch.tensor(IMAGENET_STD)
    scales = _GREY_MIDPOINT / 255 / std
    offsets = (_GREY_MIDPOINT / 255 - mean) / std
    return torch.einsum("ocyx,ic->oiyx", rgb_weight, torch.stack([scales, offsets]))
