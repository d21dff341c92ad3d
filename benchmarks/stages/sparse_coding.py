"""Joint sparse coding by ADMM. SPAMS gets the fewest iterations with which it matches mdating's objective."""

from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.corpus_features import extract_corpus_features
from benchmarks.page_sample import PageSample
from benchmarks.stages.comparison import PeerComparison, check_agreement
from benchmarks.stages.peers.group_lasso import GroupLassoProblem
from benchmarks.timing import time_function
from mdating.models.pca import apply_projection, fit_projection
from mdating.models.sampling import sample_indices
from mdating.models.sparse_coding import compute_objective, joint_sparse_codes

_VIEW_NAMES = ("hinge", "cohinge", "quadhinge", "tcc")
_ATOM_COUNT = 48
_PENALTY = 0.01
_ITERATION_COUNTS = (20, 30, 45, 70, 100, 150, 225, 350, 500, 1000)
_MAX_OBJECTIVE_RATIO = 1 + 1e-6  # SPAMS matches mdating once its objective is at most this multiple of mdating's.
_TARGET_SPEEDUP = 50


def benchmark_joint_sparse_coding(sample: PageSample) -> Iterator[PeerComparison]:
    """Time the coding of a corpus's pages over a dictionary of 48 other pages.

    Args:
        sample: Provides the corpus, all of whose pages are used. It needs more than 48.

    Yields:
        The comparison with SPAMS.
    """
    features = _extract_reduced_features(sample)
    page_count = features.shape[2]
    shuffled_indices = sample_indices(page_count, page_count, seed=0, device=sample.device)
    dictionaries = features[:, :, shuffled_indices[:_ATOM_COUNT]]
    signals = features[:, :, shuffled_indices[_ATOM_COUNT:]]
    penalty = torch.tensor([_PENALTY], device=sample.device)

    def compute_mean_objective(codes: Tensor) -> float:
        objectives = compute_objective(signals.double(), dictionaries.double(), penalty, codes.double())
        return objectives.mean().item()

    seconds, codes = time_function(lambda: joint_sparse_codes(signals, dictionaries, penalty), max_run_count=20)
    objective = compute_mean_objective(codes)

    peer_signals = signals[0].double().cpu().numpy()
    peer_dictionaries = dictionaries[0].double().cpu().numpy()
    problem = GroupLassoProblem(peer_signals, peer_dictionaries, penalty=_PENALTY)
    for iteration_count in _ITERATION_COUNTS:
        peer_seconds, flat_codes = time_function(partial(problem.compute_codes, iteration_count), max_run_count=3)
        peer_codes = torch.from_numpy(flat_codes.reshape(1, len(_VIEW_NAMES), _ATOM_COUNT, -1)).mT
        peer_objective = compute_mean_objective(peer_codes.to(sample.device))
        if peer_objective <= objective * _MAX_OBJECTIVE_RATIO:
            break
    yield PeerComparison(
        peer_name="SPAMS",
        workload=f"{signals.shape[2]} pages, {len(_VIEW_NAMES)} views, {_ATOM_COUNT} atoms",
        seconds=seconds,
        peer_seconds=peer_seconds,
        agreement=check_agreement("relative excess of the objective", objective / peer_objective - 1, tolerance=1e-5),
        target_speedup=_TARGET_SPEEDUP,
    )


def _extract_reduced_features(sample: PageSample) -> Tensor:
    """Extract unit-length PCA projections of the corpus's histograms, of shape (1, views, pages, components)."""
    dataset = extract_corpus_features(sample.corpus_directory, _VIEW_NAMES, device=sample.device)
    reduced_views = []
    for histograms in dataset.views.values():
        projection = fit_projection(histograms, is_histogram=True, component_count=2 * _ATOM_COUNT, whitening=0.5)
        reduced_views.append(apply_projection(projection, histograms))
    return F.normalize(torch.stack(reduced_views), dim=-1)[None]
