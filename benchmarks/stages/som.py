"""Training of a self-organizing map. Each peer gets the least effort with which it matches mdating's error.

The effort is the batch size per node for fastersom, and the number of updates for MiniSom.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from benchmarks.corpus_features import sample_junclets
from benchmarks.page_sample import PageSample
from benchmarks.stages.comparison import DEFAULT_TARGET_SPEEDUP, PeerComparison
from benchmarks.stages.peers.som import train_fastersom, train_minisom
from benchmarks.timing import time_function
from mdating.models.som import compute_quantization_error, train_som

_GRID_SIZE = 25
_MAX_ERROR_RATIO = 1.005  # A peer matches mdating once its held-out error is at most this multiple of mdating's.
_FASTERSOM_SAMPLES_PER_NODE = (2, 3, 4, 5, 6, 8, 11, 16, 24)
_MINISOM_STEP_COUNTS = (10_000, 15_000, 20_000, 30_000, 45_000, 70_000)
_MINISOM_TARGET_SPEEDUP = 100


class _Peer(NamedTuple):
    """A function that trains a map, and the ascending values of its argument that are tried."""

    name: str
    train: Callable[[int], Tensor | np.ndarray]
    effort_levels: Sequence[int]
    target_speedup: float


def benchmark_som(sample: PageSample) -> Iterator[PeerComparison]:
    """Time the training of a 25 × 25 map on junction descriptors.

    A peer that never matches mdating's held-out quantization error is reported at its highest effort.

    Args:
        sample: The pages whose junctions are the training data.

    Yields:
        The comparisons with fastersom and MiniSom.
    """
    points, held_out_points = sample_junclets(sample)
    node_count = _GRID_SIZE**2
    initial_nodes = points[:node_count].view(_GRID_SIZE, _GRID_SIZE, -1)
    seconds, nodes = time_function(lambda: train_som(points, initial_nodes), max_run_count=20)
    error = compute_quantization_error(held_out_points, nodes).item()
    run_fastersom = partial(train_fastersom, points, initial_nodes)
    run_minisom = partial(train_minisom, points.cpu().numpy(), _GRID_SIZE)
    peers = (
        _Peer("fastersom", run_fastersom, _FASTERSOM_SAMPLES_PER_NODE, DEFAULT_TARGET_SPEEDUP),
        _Peer("MiniSom", run_minisom, _MINISOM_STEP_COUNTS, _MINISOM_TARGET_SPEEDUP),
    )
    for peer in peers:
        for effort in peer.effort_levels:
            peer_timing = time_function(partial(peer.train, effort), max_run_count=3, budget_seconds=1)
            peer_nodes = torch.as_tensor(peer_timing.result, device=sample.device).float()
            peer_error = compute_quantization_error(held_out_points, peer_nodes).item()
            if peer_error <= _MAX_ERROR_RATIO * error:
                break
        yield PeerComparison(
            peer_name=peer.name,
            workload=f"{len(points)} junctions, {node_count} nodes",
            seconds=seconds,
            peer_seconds=peer_timing.seconds,
            agreement=f"held-out error {error:.5f}; peer {peer_error:.5f} at effort {effort}",
            target_speedup=peer.target_speedup,
        )
