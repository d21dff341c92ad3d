"""Completing a pipeline that was fitted to a new collection with its base's pages, and a fallback to the base."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from mdating.corpus.calendars import DateRange
from mdating.evaluation.metrics import to_year_ranges
from mdating.inference.base_fallback import BaseFallback, CollectionGate
from mdating.inference.calibrated_pipeline import CalibratedPipeline
from mdating.inference.novelty_detection import compute_squared_distances
from mdating.models.estimators.transfer import TransferPipeline
from mdating.models.feature_dataset import FeatureDataset, Fold
from mdating.models.pca import apply_projection
from mdating.training.calibration import calibrate_held_out_logits, fit_and_calibrate
from mdating.training.model_selection import SearchResult


def fit_with_fallback(
    search: SearchResult, fallback_search: SearchResult, samples: FeatureDataset, *, base_pipeline: CalibratedPipeline
) -> tuple[CalibratedPipeline, Tensor]:
    """Fit and calibrate the best candidate of `search`, and add the fallback.

    Args:
        search: The search whose best candidate dates pages like `samples`.
        fallback_search: The search over `PretrainedBase.fallback_pipeline`, with the same folds.
        samples: The new pages, on the base's extended year grid.
        base_pipeline: The base. Its novelty threshold is kept, and its neighbour index is extended with `samples`.

    Returns:
        The pipeline, with empty `references`, and its pmfs `(T, bins)` for the pages that the folds hold out.
    """
    base_dates = [DateRange(page.not_before, page.not_after) for page in base_pipeline.references]
    base_ranges = to_year_ranges(base_dates, samples.device)
    view_name = base_pipeline.neighbour_view
    inherited_ranges = base_ranges if isinstance(search.best_pipeline, TransferPipeline) else None
    fitted = fit_and_calibrate(search, samples, neighbour_view=view_name, base_ranges=inherited_ranges)

    base_index = base_pipeline.neighbour_index
    new_features = base_pipeline.pipeline.encode_views(samples.views)[view_name]
    coordinates = torch.cat([base_index["pages"], apply_projection(base_index, new_features)])
    neighbour_index = base_index | {"pages": coordinates}
    distances = _select_held_out_distances(compute_squared_distances(neighbour_index, new_features), search.folds)

    # The calibration of a base that has a fallback itself is valid only on that base's collection.
    base_calibration = (base_pipeline.fallback or base_pipeline).calibration
    prior = samples.timeline.mass(torch.cat([base_ranges, samples.ranges])).mean(0)
    fallback_calibration = base_calibration.clone_with_prior(prior)
    collection_pmfs = calibrate_held_out_logits(search, fitted.calibration, samples)
    fallback_pmfs = calibrate_held_out_logits(fallback_search, fallback_calibration, samples)
    gate = CollectionGate.fit(
        collection_pmfs, fallback_pmfs, distances=distances, base_page_count=len(base_index["pages"])
    )
    fallback_estimator = fallback_search.best_pipeline.fit(samples).estimator
    fallback = BaseFallback(estimator=fallback_estimator, calibration=fallback_calibration, gate=gate)
    calibrated_pipeline = replace(
        fitted, neighbour_index=neighbour_index, novelty_threshold=base_pipeline.novelty_threshold, fallback=fallback
    )
    return calibrated_pipeline, gate.mix_pmfs(collection_pmfs, fallback_pmfs, distances=distances)


def _select_held_out_distances(distances: Tensor, folds: Sequence[Fold]) -> Tensor:
    """Select each fold's held-out rows of `(N, base pages + N)`, and mask the new pages that it does not train on."""
    base_page_count = distances.shape[1] - len(distances)
    rows_by_fold = []
    for train, held_out in folds:
        is_excluded = torch.ones_like(distances[0], dtype=torch.bool)
        is_excluded[:base_page_count] = False
        is_excluded[base_page_count + train] = False
        rows_by_fold.append(distances[held_out].masked_fill(is_excluded, math.inf))
    return torch.cat(rows_by_fold)
