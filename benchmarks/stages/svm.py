"""The cross-validated search over the SVM's penalty C, against libsvm."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Literal

import numpy as np
import torch

from benchmarks.corpus_features import extract_corpus_features
from benchmarks.page_sample import PageSample
from benchmarks.stages.comparison import PeerComparison, check_agreement
from benchmarks.stages.peers.libsvm import compute_fold_accuracies
from benchmarks.timing import time_function
from mdating.evaluation.splits import make_stratified_folds
from mdating.models.estimators.svm import DEFAULT_PENALTIES, SvmEstimator
from mdating.models.pipeline import Pipeline
from mdating.training.model_selection import ValidationConfig, search_hyperparameters

_VIEW_NAME = "quadhinge"
_FOLD_COUNT = 5


def benchmark_one_against_all_search(sample: PageSample) -> Iterator[PeerComparison]:
    """Time the search with one binary SVM per class.

    Args:
        sample: Provides the corpus, all of whose pages are used.

    Yields:
        The comparison with libsvm.
    """
    yield _compare_searches(sample, strategy="one_against_all")


def benchmark_one_against_one_search(sample: PageSample) -> Iterator[PeerComparison]:
    """Time the search with one binary SVM per pair of classes.

    Args:
        sample: Provides the corpus, all of whose pages are used.

    Yields:
        The comparison with libsvm.
    """
    yield _compare_searches(sample, strategy="one_against_one")


def _compare_searches(sample: PageSample, *, strategy: Literal["one_against_all", "one_against_one"]) -> PeerComparison:
    dataset = extract_corpus_features(sample.corpus_directory, [_VIEW_NAME], device=sample.device)
    pipeline = Pipeline((_VIEW_NAME,), SvmEstimator(strategy=strategy))
    # The folds are cached, so that neither duration includes drawing them.
    folds = make_stratified_folds(dataset, _FOLD_COUNT, seed=0)
    seconds, search = time_function(
        lambda: search_hyperparameters(pipeline, dataset, ValidationConfig(folds=_FOLD_COUNT), seed=0)
    )
    score_fold = partial(
        compute_fold_accuracies,
        features=dataset.views[_VIEW_NAME].cpu().numpy(),
        classes=dataset.classes.cpu().numpy(),
        one_against_all=strategy == "one_against_all",
    )
    with ThreadPoolExecutor(torch.get_num_threads()) as executor:
        peer_seconds, peer_accuracies = time_function(lambda: list(executor.map(score_fold, folds)))
    mean_accuracies = search.scores["accuracy"].mean(1).cpu().numpy()
    peer_mean_accuracies = np.mean(peer_accuracies, axis=0)
    max_difference = np.abs(peer_mean_accuracies - mean_accuracies).max()
    return PeerComparison(
        peer_name="libsvm",
        workload=f"{len(dataset)} pages, {len(DEFAULT_PENALTIES)} values of C, {_FOLD_COUNT} folds, {strategy}",
        seconds=seconds,
        peer_seconds=peer_seconds,
        agreement=check_agreement("maximum difference in accuracy", max_difference, tolerance=0.02),
    )
