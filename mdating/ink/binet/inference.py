"""Running the binarizer on whole pages, in overlapping tiles that bound its memory use."""

import itertools
import math
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from pathlib import Path

import torch
from torch import Tensor

from mdating.errors import MdatingError
from mdating.ink.binet.quantized import QuantizedUNet
from mdating.ink.binet.unet import STRIDE, UNet
from mdating.ink.binet.weights import BINET_WEIGHTS_PATH, load_binet
from mdating.layers.precision import DisableTF32
from mdating.ops.image_dtypes import convert_to_uint8, convert_to_unit_range, get_compute_dtype
from mdating.ops.padded_batch import PaddedBatch, bucket_by_size
from mdating.ops.validation import check_images
from mdating.runtime.default_precision import with_default_precision
from mdating.runtime.devices import check_device
from mdating.runtime.path_arguments import check_optional_path

#: The overlap of tiles in pixels. It covers a logit's receptive field, so tiling does not change the result.
HALO = 160
#: Without its halo, a tile is at most about this wide in pixels, and its area at most about the square of this.
TILE_SIZE = 2048

type _InferenceNetwork = UNet | QuantizedUNet

_network_cache_lock = threading.Lock()


def binet(grey: Tensor, weights: str | Path | None = None) -> Tensor:
    """Binarize pages with the learned binarizer.

    Args:
        grey: uint8, or floats in [0, 1], of shape (B, 1, H, W), dark on light, of any size.
        weights: A weights file that training wrote. None means the shipped weights.

    Returns:
        A bool tensor of the same shape, true on ink.

    Raises:
        TypeError: If an argument has another type or dtype.
        ValueError: If `grey` has another shape, range or device type, or is empty.
        MdatingError: If the weights file is unreadable or corrupt.
    """
    _check_arguments(grey, weights)
    return predict_masks(_get_network(weights, grey.device), convert_to_uint8(grey))


def binet_logits(grey: Tensor, weights: str | Path | None = None) -> Tensor:
    """Compute the learned binarizer's logit for each pixel.

    Args:
        grey: uint8, or floats in [0, 1], of shape (B, 1, H, W), dark on light, of any size.
        weights: A weights file that training wrote. None means the shipped weights.

    Returns:
        A tensor of the same shape, positive on ink, and differentiable with respect to `grey`. It is float64 if
        `grey` is, and otherwise float32.

    Raises:
        TypeError: If an argument has another type or dtype.
        ValueError: If `grey` has another shape, range or device type, or is empty.
        MdatingError: If the weights file is unreadable or corrupt.
    """
    _check_arguments(grey, weights)
    network = _get_network(weights, grey.device, dtype=get_compute_dtype(grey))
    return torch.cat(_predict_pages(network, grey.split(1), return_logits=True))


def binarize_pages_with_binet(
    grey_pages: Sequence[Tensor], *, weights: str | Path | None = None, int8: bool = False
) -> list[Tensor]:
    """Apply `binet` to pages of different sizes.

    Args:
        grey_pages: One or more uint8 tensors of shape (1, 1, h, w), on one device.
        weights: A weights file that training wrote. None means the shipped weights.
        int8: Whether to compute in 8-bit integers. It needs an x86 CPU, and is tested only for the shipped weights.

    Returns:
        For each page, a bool tensor of its shape, true on ink.

    Raises:
        MdatingError: If the weights file is unreadable or corrupt.
    """
    network = _get_network(weights, grey_pages[0].device, int8=int8)
    return _predict_pages(network, grey_pages, return_logits=False)


def predict_masks(network: UNet | QuantizedUNet, grey: Tensor) -> Tensor:
    """Binarize pages with a network that is already in memory.

    Args:
        network: The result of `UNet.copy_for_inference`, or its quantization.
        grey: uint8 tensor of shape (B, 1, H, W), on the network's device.

    Returns:
        A bool tensor of the same shape, true on ink.
    """
    return torch.cat(_predict_pages(network, grey.split(1), return_logits=False))


def map_tiles(function: Callable[[list[Tensor]], Iterable[Tensor]], grey_pages: Sequence[Tensor]) -> list[Tensor]:
    """Split pages into tiles that overlap by `HALO`, apply a network to them, and reassemble its outputs.

    Args:
        function: Maps the tiles of all pages to one output each. An output may be padded at its bottom and right.
        grey_pages: Tensors of shape (B, 1, h, w).

    Returns:
        For each page, the output of shape (B, C, h, w).
    """
    tile_grids = []
    tiles = []
    for grey in grey_pages:
        height, width = grey.shape[-2:]
        column_spans = _split_axis(width, max_length=TILE_SIZE)
        max_tile_height = TILE_SIZE**2 * len(column_spans) // width
        row_spans = _split_axis(height, max_length=max_tile_height)
        tile_grids.append((row_spans, column_spans))
        for rows, columns in itertools.product(row_spans, column_spans):
            tiles.append(grey[..., _add_halo(rows), _add_halo(columns)])

    tile_outputs = iter(function(tiles))
    page_outputs = []
    for row_spans, column_spans in tile_grids:
        bands = []
        for rows in row_spans:
            interiors = []
            for columns in column_spans:
                tile_output = next(tile_outputs)
                interiors.append(tile_output[..., _locate_in_tile(rows), _locate_in_tile(columns)])
            bands.append(torch.cat(interiors, 3))
        page_outputs.append(torch.cat(bands, 2))
    return page_outputs


def _check_arguments(grey: Tensor, weights: str | Path | None) -> None:
    check_images(grey, name="grey")
    check_device(grey, name="grey")
    check_optional_path(weights, name="weights")


@with_default_precision
def _predict_pages(network: _InferenceNetwork, grey_pages: Sequence[Tensor], *, return_logits: bool) -> list[Tensor]:
    return map_tiles(partial(_predict_tiles, network=network, return_logits=return_logits), grey_pages)


@bucket_by_size
def _predict_tiles(tiles: Sequence[Tensor], *, network: _InferenceNetwork, return_logits: bool) -> Sequence[Tensor]:
    """Return each tile's logits or mask, with its padding. Thresholding here frees each bucket's logits early."""
    batch = PaddedBatch.from_pages(tiles, size_multiple=STRIDE)
    grey = batch.pad_and_stack(tiles, mode="replicate")
    with DisableTF32(), batch.isolate_pages():
        if isinstance(network, UNet):
            grey = convert_to_unit_range(grey)
        logits = network(grey)
    if return_logits:
        return logits.split(1)
    return (logits > 0).split(1)


def _split_axis(length: int, *, max_length: int) -> list[slice]:
    """Split an axis into nearly equal spans of at most about `max_length`, which start at multiples of `STRIDE`."""
    span_count = max(math.ceil(length / max(max_length, 1)), 1)
    span_length = max(math.ceil(length / span_count / STRIDE), 1) * STRIDE
    return [slice(start, min(start + span_length, length)) for start in range(0, length, span_length)]


def _add_halo(span: slice) -> slice:
    return slice(max(span.start - HALO, 0), span.stop + HALO)


def _locate_in_tile(span: slice) -> slice:
    """Convert a span of the page to the coordinates of its tile, which starts with the halo."""
    tile_start = _add_halo(span).start
    return slice(span.start - tile_start, span.stop - tile_start)


def _get_network(
    weights: str | Path | None, device: torch.device, *, dtype: torch.dtype = torch.float32, int8: bool = False
) -> _InferenceNetwork:
    """Return the cached network of a weights file, loading it if the file is new or has changed."""
    path = BINET_WEIGHTS_PATH if weights is None else Path(weights).absolute()
    try:
        status = path.stat()
    except OSError as error:
        raise MdatingError(f"Cannot read the binarizer weights {path}: {error.strerror}.") from error
    file_revision = (status.st_ino, status.st_mtime_ns, status.st_size)
    with _network_cache_lock:
        return _load_cached_network(path, device, dtype=dtype, int8=int8, file_revision=file_revision)


@lru_cache(maxsize=16)
@torch.inference_mode(False)  # Inference tensors in the cache would break the gradients of later calls.
@with_default_precision
def _load_cached_network(
    path: Path, device: torch.device, *, dtype: torch.dtype, int8: bool, file_revision: tuple[int, ...]
) -> _InferenceNetwork:
    """Load a network for inference. `file_revision` serves only as a part of the cache key."""
    network = load_binet(path, device=device).network.to(dtype).copy_for_inference()
    return QuantizedUNet(network) if int8 else network
