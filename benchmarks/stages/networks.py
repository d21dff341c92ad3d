"""The neural networks, against the same weights in ONNX Runtime and OpenVINO. Building a network is not timed."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.page_sample import PageSample
from benchmarks.stages.comparison import PeerComparison, check_agreement, check_mask_agreement
from benchmarks.stages.peers.binet_layers import use_standard_layers
from benchmarks.stages.peers.runtimes import ExportableNetwork, time_runtimes
from benchmarks.stages.scheduling import time_mdating, time_peer
from benchmarks.timing import Timing
from mdating.features.resnet import load_pretrained_resnet18, resnet18
from mdating.features.script.tiles import TILE_PITCH, TILE_SHAPE, extract_ink_tiles
from mdating.features.script.view import ScriptView
from mdating.ink.binet.inference import binarize_pages_with_binet
from mdating.ink.binet.unet import STRIDE
from mdating.ink.binet.weights import BINET_WEIGHTS_PATH, load_binet
from mdating.ink.page_analysis.network import COARSE_NETWORK_KEY, load_shipped_network
from mdating.layers.blocks import fold_batch_norms
from mdating.runtime.devices import supports_bfloat16, supports_onednn

_CPU = torch.device("cpu")
_MAX_COSINE_DISTANCE = 0.03  # Allows for bfloat16 or int8 in either implementation.
_BINET_TOLERANCE = 0.005
_BINET_INT8_TOLERANCE = 0.01  # Each int8 implementation differs from float32 in up to 0.6% of the pixels.
_PAGE_ANALYSIS_TILE_SIZE = 640
_SCRIPT_TILES_PER_PAGE = 36
_ASSUMED_LINE_PITCH = 40
_RESNET_TILES_PER_PAGE = 8
_IMAGENET_MEAN = torch.tensor([0.485, 0.456, 0.406])[:, None, None]
_IMAGENET_STD = torch.tensor([0.229, 0.224, 0.225])[:, None, None]


def benchmark_binet(sample: PageSample, *, int8: bool = False) -> Iterator[PeerComparison]:
    """Time BiNet. The runtimes process each page whole, which avoids the overlap of mdating's tiles.

    Args:
        sample: The input pages.
        int8: Whether all implementations use 8-bit integers, if the device supports oneDNN.

    Yields:
        The comparison with each runtime.
    """
    use_int8 = int8 and supports_onednn(sample.device)
    grey_images = [_pad_to_stride(grey) for grey in sample.grey_images]
    seconds, masks = time_mdating(
        lambda grey: binarize_pages_with_binet([grey], int8=use_int8)[0], grey_images, sample=sample
    )
    network = ExportableNetwork(load_binet(BINET_WEIGHTS_PATH, device=_CPU).network, _predict_ink_mask)
    with use_standard_layers():
        peer_timings = time_runtimes(network, [grey[None, None] for grey in grey_images], int8=use_int8)
    tolerance = _BINET_INT8_TOLERANCE if use_int8 else _BINET_TOLERANCE
    for peer_name, (peer_seconds, peer_masks) in peer_timings.items():
        yield PeerComparison(
            peer_name=peer_name,
            workload=sample.description,
            seconds=seconds,
            peer_seconds=peer_seconds,
            agreement=check_mask_agreement(masks, peer_masks, tolerance=tolerance),
        )


def benchmark_binet_int8(sample: PageSample) -> Iterator[PeerComparison]:
    """Time BiNet in 8-bit integers, as `ink.int8=true` runs it on an x86 CPU.

    Args:
        sample: The input pages.

    Yields:
        The comparison with each runtime.
    """
    yield from benchmark_binet(sample, int8=True)


def _pad_to_stride(grey: np.ndarray) -> np.ndarray:
    return np.pad(grey, [(0, -length % STRIDE) for length in grey.shape], "edge")


def _predict_ink_mask(network: nn.Module, grey: Tensor) -> Tensor:
    return network(grey.float() / 255) > 0


def benchmark_page_analysis_network(sample: PageSample) -> Iterator[PeerComparison]:
    """Time the network of the coarse pass of page analysis, on one tile of each page.

    Args:
        sample: The input pages.

    Yields:
        The comparison with each runtime.
    """
    tiles_by_page = sample.crop_tiles(tiles_per_page=1, tile_size=_PAGE_ANALYSIS_TILE_SIZE)
    tiles = [page_tiles[0] for page_tiles in tiles_by_page]
    timing = time_mdating(
        partial(_predict_cells, load_shipped_network(COARSE_NETWORK_KEY, sample.device)), tiles, sample=sample
    )
    peer_network = ExportableNetwork(load_shipped_network(COARSE_NETWORK_KEY, _CPU), _predict_cells)
    peer_timings = time_runtimes(peer_network, [tile[None, None] for tile in tiles])
    workload = f"{len(tiles)} tiles of {_PAGE_ANALYSIS_TILE_SIZE} pixels"
    yield from _compare_outputs(timing, peer_timings, workload=workload)


def _predict_cells(network: nn.Module, grey: Tensor) -> Tensor:
    return torch.cat(network(grey.float() / 255), dim=1)


def benchmark_script_network(sample: PageSample) -> Iterator[PeerComparison]:
    """Time the shipped script network, on the ink tiles from which each page is dated.

    Args:
        sample: The input pages.

    Yields:
        The comparison with each runtime.
    """
    weights = ScriptView().network_weights
    input_size = [round(length * weights.line_pitch / TILE_PITCH) for length in TILE_SHAPE]
    batches = []
    for mask in sample.ink_masks:
        tiles = extract_ink_tiles([sample.to_tensor(mask)], [_ASSUMED_LINE_PITCH], tile_count=_SCRIPT_TILES_PER_PAGE)
        resized_tiles = F.interpolate(tiles[0, :, None] / 255, input_size, mode="bilinear")
        batches.append(resized_tiles.cpu().numpy())
    network = weights.get_inference_network(sample.device)

    @torch.no_grad()
    def embed_tiles(batch: Tensor) -> Tensor:
        return network.forward(batch[0, 0].contiguous(memory_format=torch.channels_last))

    timing = time_mdating(embed_tiles, batches, sample=sample)
    peer_timings = time_runtimes(weights.build_network(_CPU).eval(), batches)
    yield from _compare_outputs(timing, peer_timings, workload=f"{_SCRIPT_TILES_PER_PAGE * len(batches)} tiles")


def benchmark_resnet18(sample: PageSample) -> Iterator[PeerComparison]:
    """Time ResNet-18 in reduced precision on 8 tiles of each page.

    Every peer gets folded batch norms, and bfloat16 where mdating uses it. The runtimes use int8 where mdating does.

    Args:
        sample: The input pages.

    Yields:
        The comparisons with each runtime and with torchvision.
    """
    dtype = torch.bfloat16 if supports_bfloat16(sample.device) else torch.float32
    use_int8 = supports_onednn(sample.device) and dtype == torch.float32
    batches = [tiles[:, None] for tiles in sample.crop_tiles(tiles_per_page=_RESNET_TILES_PER_PAGE)]
    *feature_layers, _classifier = load_pretrained_resnet18().children()
    network = nn.Sequential(*feature_layers)
    fold_batch_norms(network)
    runtime_timings = time_runtimes(ExportableNetwork(network, _compute_resnet_features), batches, int8=use_int8)
    network.to(sample.device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.inference_mode()
    def run_torchvision(batch: np.ndarray) -> Tensor:
        normalized = (torch.from_numpy(batch) / 255 - _IMAGENET_MEAN) / _IMAGENET_STD
        return network(normalized.to(sample.device, dtype, memory_format=torch.channels_last))

    torchvision_timing = time_peer(lambda _worker_count: run_torchvision, batches)
    timing = time_mdating(lambda batch: resnet18(batch[0, 0], reduced=True), batches, sample=sample)
    workload = f"{_RESNET_TILES_PER_PAGE * len(batches)} tiles"
    yield from _compare_outputs(timing, runtime_timings, workload=workload)
    yield from _compare_outputs(timing, {"torchvision": torchvision_timing}, workload=workload)


def _compute_resnet_features(network: nn.Module, grey: Tensor) -> Tensor:
    return network((grey.float() / 255 - _IMAGENET_MEAN) / _IMAGENET_STD).flatten(1)


def _compare_outputs[PeerOutput: (np.ndarray, Tensor)](
    timing: Timing[list[Tensor]],
    peer_timings: Mapping[str, Timing[list[PeerOutput]]],
    *,
    workload: str,
) -> Iterator[PeerComparison]:
    """Compare with each peer, by the largest cosine distance between the outputs for any batch."""
    for peer_name, (peer_seconds, peer_outputs) in peer_timings.items():
        output_pairs = zip(timing.result, peer_outputs, strict=True)
        max_distance = max(_compute_cosine_distance(output, peer_output) for output, peer_output in output_pairs)
        yield PeerComparison(
            peer_name=peer_name,
            workload=workload,
            seconds=timing.seconds,
            peer_seconds=peer_seconds,
            agreement=check_agreement("cosine distance", max_distance, tolerance=_MAX_COSINE_DISTANCE),
        )


def _compute_cosine_distance(output: Tensor, peer_output: np.ndarray | Tensor) -> float:
    vector = output.cpu().double().ravel()
    peer_vector = torch.as_tensor(peer_output).cpu().double().ravel()
    return float(1 - F.cosine_similarity(vector, peer_vector, dim=0))
