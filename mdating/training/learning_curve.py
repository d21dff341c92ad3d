"""The learning curve: the held-out error of fits to fewer manuscripts, which shows whether more would help."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import torch
from torch import Tensor

from mdating.evaluation.metrics import ErrorOrigin, compute_year_scores
from mdating.evaluation.significance import (
    ConfidenceInterval,
    PairedComparison,
    compare_paired_scores,
    compute_reportable_interval,
)
from mdating.inference.model_card import JsonObject
from mdating.models.feature_dataset import FeatureDataset, Fold
from mdating.models.pipeline import Pipeline
from mdating.training.cross_validation import CrossValidationResult

#: Each subset has every n-th training manuscript. Together, the subsets have fewer pages than the full training set.
_SUBSET_STRIDES = (8, 4, 2)

_MIN_SUBSET_GROUP_COUNT = 3

#: A gain below this fraction of the error is negligible.
_NEGLIGIBLE_GAIN_FRACTION = 0.05


@dataclass(frozen=True, kw_only=True)
class LearningCurvePoint:
    """The held-out errors, before calibration, at one size of the training set.

    Attributes:
        manuscript_count: Number of training manuscripts in a fold, averaged over the folds and rounded.
        interval_error: The mean interval error in years.
        mae: The mean absolute error in years.
        error_interval: The 95% interval of `interval_error`. None for too few test manuscripts.
    """

    manuscript_count: int
    interval_error: float
    mae: float
    error_interval: ConfidenceInterval | None

    def to_dict(self) -> JsonObject:
        """Convert to the form that `metrics.json` stores.

        Returns:
            The keys `manuscripts`, `interval_error`, `mae` and `interval_error95`.
        """
        return {
            "manuscripts": self.manuscript_count,
            "interval_error": self.interval_error,
            "mae": self.mae,
            "interval_error95": self.error_interval,
        }


@dataclass(frozen=True)
class LearningCurve:
    """The held-out error by the number of training manuscripts.

    Attributes:
        points: At least two points, in increasing size. The last is the full training set, and each doubles the size.
        last_doubling: The interval error of the last point against that of the one before.
    """

    points: list[LearningCurvePoint]
    last_doubling: PairedComparison

    @property
    def advice(self) -> str:
        """A sentence that says whether more manuscripts would probably help."""
        half_point, full_point = self.points[-2:]
        doubling = self.last_doubling
        negligible_gain = _NEGLIGIBLE_GAIN_FRACTION * half_point.interval_error
        if doubling.outcome == "better":
            conclusion = "More manuscripts would probably help"
        elif doubling.has_enough_groups and doubling.interval.low >= -negligible_gain:
            conclusion = "More manuscripts like these would probably help little"
        else:
            conclusion = "It is not clear whether more manuscripts would help"
        return (
            f"{conclusion}: from {half_point.manuscript_count} to {full_point.manuscript_count} of them, "
            f"the interval error before calibration went from {half_point.interval_error:.1f} "
            f"to {full_point.interval_error:.1f} ({doubling.format_difference()})."
        )

    def to_dict(self) -> JsonObject:
        """Convert to the value of `learning_curve` in `metrics.json`.

        Returns:
            The keys `points`, `last_doubling` and `advice`.
        """
        return {
            "points": [point.to_dict() for point in self.points],
            "last_doubling": self.last_doubling.to_dict(),
            "advice": self.advice,
        }


class _CurvePredictions(NamedTuple):
    """The predicted `years` `(T,)` of all held-out pages, from fits to `mean_group_count` manuscripts a fold."""

    mean_group_count: float
    years: Tensor


def compute_learning_curve(
    result: CrossValidationResult,
    samples_by_fold: Sequence[FeatureDataset],
    folds: Sequence[Fold],
    *,
    groups: Tensor | None = None,
    errors_from: ErrorOrigin = "catalogue",
) -> LearningCurve | None:
    """Refit each fold's selected pipeline on every 8th, 4th and 2nd training manuscript, and score it uncalibrated.

    Args:
        result: The pipeline's cross-validation on `folds`, which provides the last point.
        samples_by_fold: The features of all pages, for each fold.
        folds: The outer folds.
        groups: The group ID of each page for the intervals, `(N,)`. By default, the groups of the samples.
        errors_from: The true year for the points' `mae`.

    Returns:
        The curve, or None if half of a fold's training manuscripts are too few to fit on.
    """
    samples = samples_by_fold[0]
    train_group_counts = [len(samples.groups[fold.train].unique()) for fold in folds]
    strides = [stride for stride in _SUBSET_STRIDES if min(train_group_counts) // stride >= _MIN_SUBSET_GROUP_COUNT]
    if not strides:
        return None
    predictions = [
        _predict_from_subsets(result.selected_pipelines, samples_by_fold, folds, stride=stride) for stride in strides
    ]
    predictions.append(_CurvePredictions(fmean(train_group_counts), result.years))

    years = torch.stack([prediction.years for prediction in predictions])
    scores = compute_year_scores(years, samples.ranges[result.test_indices], samples.timeline, errors_from=errors_from)
    interval_errors = scores["interval_error"]
    if groups is None:
        groups = samples.groups
    groups = groups[result.test_indices]
    points = []
    for index, prediction in enumerate(predictions):
        point = LearningCurvePoint(
            manuscript_count=round(prediction.mean_group_count),
            interval_error=float(interval_errors[index].mean()),
            mae=float(scores["mae"][index].mean()),
            error_interval=compute_reportable_interval(interval_errors[index], groups),
        )
        points.append(point)
    return LearningCurve(points, compare_paired_scores(interval_errors[-1], interval_errors[-2], groups))


def subsample_groups(samples: FeatureDataset, *, stride: int, offset: int) -> Tensor:
    """Select every `stride`-th group in order of date, so that the subset covers all periods.

    Args:
        samples: N pages.
        stride: One of this many groups is selected.
        offset: The rank of the first selected group, modulo `stride`.

    Returns:
        Bool `(N,)`: true for the pages of the selected groups.
    """
    _, group_indices, group_sizes = samples.groups.unique(return_inverse=True, return_counts=True)
    year_sums = torch.zeros(len(group_sizes), device=samples.device)
    year_sums = year_sums.index_add(0, group_indices, samples.ranges.mean(1))
    mean_years = year_sums / group_sizes
    groups_by_date = mean_years.argsort(stable=True)
    selected_groups = groups_by_date[offset % stride :: stride]
    return torch.isin(group_indices, selected_groups)


def _predict_from_subsets(
    pipelines: Sequence[Pipeline], samples_by_fold: Sequence[FeatureDataset], folds: Sequence[Fold], *, stride: int
) -> _CurvePredictions:
    """Fit each fold's pipeline on every `stride`-th training manuscript, and predict the fold's held-out pages."""
    group_counts = []
    years = []
    for fold_index, (pipeline, fold_samples, fold) in enumerate(zip(pipelines, samples_by_fold, folds, strict=True)):
        samples = fold_samples.select_features(pipeline.view_names, include_augmented=pipeline.use_augmentation)
        train_labels = samples.select_features([], include_augmented=False).select_rows(fold.train)
        subset_mask = subsample_groups(train_labels, stride=stride, offset=fold_index)
        subset_indices = fold.train[subset_mask]
        group_counts.append(len(samples.groups[subset_indices].unique()))
        fitted_pipeline = pipeline.fit(samples.select_training_set(subset_indices))
        estimate = fitted_pipeline.predict(samples.select_rows(fold.held_out).views)
        years.append(estimate.year)
    return _CurvePredictions(fmean(group_counts), torch.cat(years))
