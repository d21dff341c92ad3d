"""Selecting a pipeline's hyperparameters, by cross-validation inside the training pages."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from mdating.config.settings import Settings
from mdating.evaluation.metrics import ErrorOrigin, compute_year_scores
from mdating.evaluation.splits import make_validation_folds
from mdating.models.estimator import Estimate, get_candidate_values
from mdating.models.feature_dataset import FeatureDataset, Fold
from mdating.models.pipeline import Pipeline

#: The difference between the seeds of consecutive repetitions of k-fold validation.
_SEED_STRIDE = 50


class ValidationConfig(Settings):
    """The settings of repeated stratified k-fold validation.

    Attributes:
        folds: Number of folds.
        seeds: Number of repetitions. They use the run's `seed`, `seed` + 50, and so on.
        measure: The metric that selects the best candidate.
        errors_from: The true year for `mae`, `cs25` and `bias`, in validation and on the test pages.
        codebook_folds: Number of folds for a pipeline with a codebook, which is refitted in every fold.
        codebook_seeds: Number of repetitions for such a pipeline.
        likeness: The view that finds the nearest manuscripts and detects unfamiliar writing. If the pipeline does
            not use it, the pipeline's first view does that.
    """

    folds: int = Field(default=5, ge=2)
    seeds: PositiveInt = 1
    measure: Literal["interval_error", "mae"] = "interval_error"
    errors_from: ErrorOrigin = "catalogue"
    codebook_folds: int = Field(default=3, ge=2)
    codebook_seeds: PositiveInt = 1
    likeness: str = "quadhinge"


class ValidationSplit(NamedTuple):
    """A fold with fold-specific features, for runs that train a separate feature network for each fold.

    Attributes:
        samples: The features of all pages, computed by this fold's network.
        fold: The indices of the training and the held-out pages.
    """

    samples: FeatureDataset
    fold: Fold


@dataclass(frozen=True, kw_only=True)
class SearchResult:
    """The validation scores of a pipeline's candidates.

    Attributes:
        candidates: One unfitted pipeline for each combination of hyperparameters.
        scores: The mean score of each candidate on each validation split, `(candidates, splits)`, by metric name.
        best_index: The index of the selected candidate.
        folds: The folds of the first repetition.
        logits: The selected candidate's logits `(T, bins)` for the pages that `folds` hold out, fold after fold.
        codebook_size_search: The earlier search, without augmentation, that selected the codebook's size.
    """

    candidates: list[Pipeline]
    scores: dict[str, Tensor]
    best_index: int
    folds: list[Fold]
    logits: Tensor
    codebook_size_search: SearchResult | None = None

    @property
    def best_pipeline(self) -> Pipeline:
        """The selected candidate."""
        return self.candidates[self.best_index]


def search_hyperparameters(
    pipeline: Pipeline,
    samples: FeatureDataset,
    validation: ValidationConfig,
    *,
    seed: int,
    splits: Sequence[ValidationSplit] | None = None,
) -> SearchResult:
    """Score every candidate of a pipeline on validation folds, and select one.

    Args:
        pipeline: An unfitted pipeline, whose settings may each list several candidate values.
        samples: The training pages.
        validation: The validation settings.
        seed: The seed of the first repetition's folds.
        splits: Folds of `samples`, with fold-specific features, to use instead of new validation folds.

    Returns:
        The scores and the selected candidate.

    Raises:
        MdatingError: If validation folds must be made, and `samples` are all in one group.
    """
    codebook_size_search = None
    if pipeline.use_augmentation and _has_several_codebook_sizes(pipeline):
        # As in Koopmans et al., the codebook's size is selected without augmentation.
        non_augmented = replace(pipeline, use_augmentation=False)
        codebook_size_search = search_hyperparameters(non_augmented, samples, validation, seed=seed, splits=splits)
        pipeline = replace(pipeline, codebook_config=codebook_size_search.best_pipeline.codebook_config)

    estimates_by_fold: Iterable[list[Estimate]]
    if splits:
        all_folds = [split.fold for split in splits]
        first_repetition = all_folds
        estimates_by_fold = _predict_splits(pipeline, splits)
    else:
        repetitions = _make_repetitions(pipeline, samples, validation, seed=seed)
        all_folds = [fold for folds in repetitions for fold in folds]
        first_repetition = repetitions[0]
        estimates_by_fold = pipeline.predict_folds(samples, all_folds)

    logits_by_fold: list[Tensor] = []  # (candidates, held-out pages, bins), for the first repetition only
    scores_by_fold = []
    for fold, estimates in zip(all_folds, estimates_by_fold, strict=True):
        if len(logits_by_fold) < len(first_repetition):
            logits_by_fold.append(torch.stack([estimate.logits for estimate in estimates]))
        years = torch.stack([estimate.year for estimate in estimates])
        ranges = samples.ranges[fold.held_out]
        scores_by_fold.append(compute_year_scores(years, ranges, samples.timeline, errors_from=validation.errors_from))

    scores = {}
    for metric_name in scores_by_fold[0]:
        scores[metric_name] = torch.stack([fold_scores[metric_name].mean(1) for fold_scores in scores_by_fold], dim=1)
    best_index = _select_candidate(pipeline, scores[validation.measure], all_folds)
    return SearchResult(
        candidates=pipeline.list_candidates(),
        scores=scores,
        best_index=best_index,
        folds=first_repetition,
        logits=torch.cat([logits[best_index] for logits in logits_by_fold]),
        codebook_size_search=codebook_size_search,
    )


def select_by_standard_error(errors: Tensor) -> int:
    """Select the first candidate, unless another is better than it by more than one standard error.

    Args:
        errors: The error of each candidate on each validation split, float `(candidates, splits)`.

    Returns:
        The index of the best candidate whose mean gain over the first exceeds that gain's standard error. It is 0 if
        there is no such candidate, or only one split.
    """
    split_count = errors.shape[1]
    if split_count < 2:
        return 0
    gains = errors[0] - errors
    mean_gains = gains.mean(1)
    standard_errors = gains.std(1) / split_count**0.5
    significant_gains = torch.where(mean_gains > standard_errors, mean_gains, 0)
    return int(significant_gains.argmax())


def _has_several_codebook_sizes(pipeline: Pipeline) -> bool:
    if pipeline.codebook_config is None:
        return False
    return len(get_candidate_values(pipeline.codebook_config.size)) > 1


def _make_repetitions(
    pipeline: Pipeline, samples: FeatureDataset, validation: ValidationConfig, *, seed: int
) -> list[list[Fold]]:
    """Make the validation folds of each repetition."""
    fold_count = validation.folds
    repetition_count = validation.seeds
    if pipeline.codebook_config:
        fold_count = validation.codebook_folds
        repetition_count = validation.codebook_seeds
    seeds = [seed + _SEED_STRIDE * index for index in range(repetition_count)]
    return [make_validation_folds(samples, fold_count, seed=repetition_seed) for repetition_seed in seeds]


def _predict_splits(pipeline: Pipeline, splits: Sequence[ValidationSplit]) -> Iterator[list[Estimate]]:
    """Yield every candidate's estimates for the held-out pages of each split."""
    for split in splits:
        yield from pipeline.predict_folds(split.samples, [split.fold])


def _select_candidate(pipeline: Pipeline, errors: Tensor, folds: Sequence[Fold]) -> int:
    """Select a row of `errors` `(candidates, folds)`.

    The papers' classifiers take the lowest mean error over pages, as published. Other estimators keep their first
    candidate unless another is significantly better.
    """
    if not pipeline.estimator.classifies and len(folds) > 1:
        return select_by_standard_error(errors)
    fold_sizes = torch.tensor([len(fold.held_out) for fold in folds], device=errors.device)
    total_errors = (errors * fold_sizes).sum(1)
    return int(total_errors.argmin())
