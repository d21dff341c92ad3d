"""Fitting a selected pipeline, and calibrating its intervals and novelty threshold on the validation folds."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from mdating.inference.calibrated_pipeline import CalibratedPipeline
from mdating.inference.calibration import Calibration, HeldOutPredictions, LogLinearCalibration, SmoothingCalibration
from mdating.inference.novelty_detection import (
    compute_novelty_threshold,
    compute_squared_distances,
    correct_for_sampling_noise,
    fit_neighbour_index,
)
from mdating.models.feature_dataset import FeatureDataset, Fold
from mdating.models.pipeline import Pipeline
from mdating.training.model_selection import SearchResult, ValidationSplit


def fit_and_calibrate(
    search: SearchResult,
    samples: FeatureDataset,
    *,
    neighbour_view: str,
    splits: Sequence[ValidationSplit] | None = None,
    base_ranges: Tensor | None = None,
) -> CalibratedPipeline:
    """Fit the best candidate of a search on all pages, and calibrate it on the predictions that the search held out.

    Args:
        search: A finished search over `samples`.
        samples: The training pages.
        neighbour_view: The view in which pages are compared with the training pages. If the pipeline does not use
            it, the pipeline's first view is used.
        splits: The splits that the search was given, if any.
        base_ranges: The first and last astronomical year `(M, 2)` of the pages that the pipeline's base model was
            trained on, if it has one.

    Returns:
        The calibrated pipeline, with empty `references`.
    """
    pipeline = search.best_pipeline.fit(samples)
    held_out_labels = _select_held_out_labels(search, samples)
    calibration = _fit_calibration(search, samples, held_out_labels, base_ranges)

    if neighbour_view not in pipeline.view_names:
        neighbour_view = pipeline.view_names[0]
    encoded_samples = _encode_originals(pipeline, samples)
    nearest_distances = []
    for fold_index, fold in enumerate(search.folds):
        fold_samples = encoded_samples
        if splits:
            fold_samples = _encode_originals(pipeline, splits[fold_index].samples)
        nearest_distances.append(_compute_nearest_distances(fold_samples, fold, neighbour_view))
    corrected_distances = correct_for_sampling_noise(torch.cat(nearest_distances), held_out_labels.letter_counts)

    return CalibratedPipeline(
        pipeline=pipeline,
        year_grid=samples.timeline,
        calibration=calibration,
        neighbour_view=neighbour_view,
        neighbour_index=fit_neighbour_index(encoded_samples, neighbour_view),
        novelty_threshold=compute_novelty_threshold(corrected_distances),
    )


def calibrate_held_out_logits(search: SearchResult, calibration: Calibration, samples: FeatureDataset) -> Tensor:
    """Apply a calibration to the predictions that a search held out.

    Args:
        search: A finished search over `samples`.
        calibration: A calibration on the grid `samples.timeline`.
        samples: The training pages.

    Returns:
        The pmfs `(T, bins)` of the pages that `search.folds` hold out, fold after fold.
    """
    labels = _select_held_out_labels(search, samples)
    return calibration.compute_pmf(
        search.logits, samples.timeline, letter_counts=labels.letter_counts, text_sizes=labels.text_sizes
    )


def _select_held_out_labels(search: SearchResult, samples: FeatureDataset) -> FeatureDataset:
    held_out_indices = torch.cat([fold.held_out for fold in search.folds])
    return samples.select_features([], include_augmented=False).select_rows(held_out_indices)


def _fit_calibration(
    search: SearchResult, samples: FeatureDataset, held_out_labels: FeatureDataset, base_ranges: Tensor | None
) -> Calibration:
    """Fit the calibration to the search's logits, whose pages' dates are in `held_out_labels`."""
    year_grid = samples.timeline
    date_pmfs = year_grid.mass(samples.ranges)
    base_pmfs = date_pmfs[:0]
    if base_ranges is not None:
        base_pmfs = year_grid.mass(base_ranges)

    # The prior of a held-out page is the distribution of the dates that its fold was trained on.
    priors = []
    for fold in search.folds:
        fold_prior = torch.cat([date_pmfs[fold.train], base_pmfs]).mean(0)
        priors.append(fold_prior.expand(len(fold.held_out), -1))
    held_out = HeldOutPredictions(
        logits=search.logits,
        priors=torch.cat(priors),
        date_ranges=held_out_labels.ranges,
        group_count=len(held_out_labels.groups.unique()),
        letter_counts=held_out_labels.letter_counts,
        text_sizes=held_out_labels.text_sizes,
    )

    prior = torch.cat([date_pmfs, base_pmfs]).mean(0)
    if search.best_pipeline.estimator.classifies:
        return SmoothingCalibration.fit(held_out, prior, year_grid)
    return LogLinearCalibration.fit(held_out, prior, year_grid)


def _encode_originals(pipeline: Pipeline, samples: FeatureDataset) -> FeatureDataset:
    """Select a fitted pipeline's views without the augmented copies, and convert bags to histograms."""
    originals = samples.select_features(pipeline.view_names, include_augmented=False)
    return replace(samples, features=pipeline.encode_views(originals.features))


def _compute_nearest_distances(samples: FeatureDataset, fold: Fold, view_name: str) -> Tensor:
    """Compute the squared distance `(held-out pages,)` from each held-out page to its nearest training page."""
    neighbour_index = fit_neighbour_index(samples.select_rows(fold.train), view_name)
    held_out_features = samples.views[view_name][fold.held_out]
    return compute_squared_distances(neighbour_index, held_out_features).amin(1)
