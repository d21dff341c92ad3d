"""Nested cross-validation, by which every pipeline of a run is evaluated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from mdating.corpus.pages import Page
from mdating.evaluation.metrics import (
    ErrorOrigin,
    PageScores,
    average_scores,
    compute_dating_scores,
    compute_year_scores,
)
from mdating.inference.calibrated_pipeline import CalibratedPipeline
from mdating.inference.model_card import Metrics
from mdating.inference.results import Dating
from mdating.models.feature_dataset import FeatureDataset, Fold
from mdating.models.pipeline import Pipeline
from mdating.training.base_model import PretrainedBase
from mdating.training.fitting import train_calibrated_pipeline
from mdating.training.model_selection import SearchResult, ValidationConfig, search_hyperparameters


@dataclass(frozen=True, kw_only=True)
class CrossValidationResult:
    """One pipeline's predictions for the T pages that the outer folds hold out.

    Attributes:
        test_indices: The indices of those pages, fold after fold, int64 `(T,)`.
        years: The estimator's astronomical years before calibration, float `(T,)`.
        scores: Each page's score `(T,)`, by metric name.
        selected_pipelines: The unfitted pipeline that each fold selected.
        searches: Each fold's hyperparameter search. Empty if no search was needed.
        datings: The calibrated predictions. Empty if the pipeline was not calibrated.
        first_fold_pipeline: The calibrated pipeline that was fitted in the first fold, if it was calibrated.
    """

    test_indices: Tensor
    years: Tensor
    scores: PageScores
    selected_pipelines: list[Pipeline] = field(default_factory=list)
    searches: list[SearchResult] = field(default_factory=list)
    datings: list[Dating] = field(default_factory=list)
    first_fold_pipeline: CalibratedPipeline | None = None

    @property
    def metrics(self) -> Metrics:
        """The mean of each score."""
        return average_scores(self.scores)

    def get_validation_scores(self, metric_name: str) -> list[float]:
        """Get the validation scores of the selected candidates.

        Args:
            metric_name: `interval_error`, `mae`, `accuracy` or `cs25`.

        Returns:
            One mean score for each validation split of each outer fold.
        """
        validation_scores = []
        for search in self.searches:
            validation_scores += search.scores[metric_name][search.best_index].tolist()
        return validation_scores


@dataclass(frozen=True)
class _FoldResult:
    """One outer fold's part of a `CrossValidationResult`."""

    selected_pipeline: Pipeline
    years: Tensor
    search: SearchResult | None
    datings: Sequence[Dating] = ()
    calibrated_pipeline: CalibratedPipeline | None = None


def cross_validate(
    pipeline: Pipeline,
    samples: FeatureDataset | Sequence[FeatureDataset],
    folds: Sequence[Fold],
    validation: ValidationConfig,
    *,
    seed: int,
    pages: Sequence[Page] | None = None,
    codebook_source: CrossValidationResult | None = None,
    on_fold: Callable[[], None] | None = None,
    base: PretrainedBase | None = None,
) -> CrossValidationResult:
    """In each fold, select hyperparameters and fit on the training pages alone, then predict the held-out pages.

    Args:
        pipeline: An unfitted pipeline, whose settings may each list several candidate values.
        samples: The features of all N pages, or one such dataset for each fold.
        folds: The outer folds.
        validation: The settings of the validation inside each fold.
        seed: The seed of the validation folds.
        pages: The N pages. If given, the pipeline is also calibrated, and the result has `datings`.
        codebook_source: An earlier result on the same `folds`. Each fold uses the codebook size selected there.
        on_fold: Called after each fold.
        base: The pretrained model for transfer learning. It is used only with `pages`.

    Returns:
        The predictions and scores of the held-out pages.

    Raises:
        MdatingError: If a fold's training pages are all in one group, and need a validation split.
    """
    samples_by_fold = [samples] * len(folds) if isinstance(samples, FeatureDataset) else samples
    fold_results = []
    for fold_index, fold in enumerate(folds):
        fold_samples = samples_by_fold[fold_index].select_features(
            pipeline.view_names, include_augmented=pipeline.use_augmentation
        )
        fold_pipeline = pipeline
        if codebook_source:
            codebook_config = codebook_source.selected_pipelines[fold_index].codebook_config
            fold_pipeline = replace(pipeline, codebook_config=codebook_config)

        if pages:
            fold_result = _run_calibrated_fold(
                fold_pipeline, fold_samples, fold, validation, seed=seed, pages=pages, base=base
            )
        else:
            needs_search = len(pipeline.list_candidates()) > 1
            fold_result = _run_uncalibrated_fold(
                fold_pipeline, fold_samples, fold, validation, seed=seed, needs_search=needs_search
            )
        if fold_index > 0:  # Fitted pipelines are large, and only the first is used again.
            fold_result = replace(fold_result, calibrated_pipeline=None)
        fold_results.append(fold_result)
        if on_fold:
            on_fold()
    return _merge_fold_results(fold_results, folds, samples_by_fold[0], errors_from=validation.errors_from)


def _run_calibrated_fold(
    pipeline: Pipeline,
    samples: FeatureDataset,
    fold: Fold,
    validation: ValidationConfig,
    *,
    seed: int,
    pages: Sequence[Page],
    base: PretrainedBase | None,
) -> _FoldResult:
    train_samples = samples.select_training_set(fold.train)
    fit_result = train_calibrated_pipeline(pipeline, train_samples, validation, seed=seed, base=base)
    search = fit_result.search
    calibrated_pipeline = fit_result.calibrated_pipeline

    test_samples = samples.select_rows(fold.held_out)
    test_pages = [pages[index] for index in fold.held_out.tolist()]
    datings = calibrated_pipeline.predict(
        test_pages, test_samples.views, letter_counts=test_samples.letter_counts, text_sizes=test_samples.text_sizes
    )
    years = calibrated_pipeline.pipeline.predict(test_samples.views).year
    return _FoldResult(search.best_pipeline, years, search, datings, calibrated_pipeline)


def _run_uncalibrated_fold(
    pipeline: Pipeline,
    samples: FeatureDataset,
    fold: Fold,
    validation: ValidationConfig,
    *,
    seed: int,
    needs_search: bool,
) -> _FoldResult:
    train_samples = samples.select_training_set(fold.train)
    search = None
    if needs_search:
        search = search_hyperparameters(pipeline, train_samples, validation, seed=seed)
        pipeline = search.best_pipeline
    (selected_pipeline,) = pipeline.list_candidates()

    fitted_pipeline = selected_pipeline.fit(train_samples)
    years = fitted_pipeline.predict(samples.select_rows(fold.held_out).views).year
    return _FoldResult(selected_pipeline, years, search)


def _merge_fold_results(
    fold_results: Sequence[_FoldResult], folds: Sequence[Fold], samples: FeatureDataset, *, errors_from: ErrorOrigin
) -> CrossValidationResult:
    """Concatenate the folds' predictions, and score them against the dates of `samples`."""
    test_indices = torch.cat([fold.held_out for fold in folds])
    years = torch.cat([result.years for result in fold_results])
    datings = [dating for result in fold_results for dating in result.datings]
    ranges = samples.ranges[test_indices]
    if datings:
        scores = compute_dating_scores(datings, ranges, samples.timeline, errors_from=errors_from)
    else:
        scores = compute_year_scores(years, ranges, samples.timeline, errors_from=errors_from)
    return CrossValidationResult(
        test_indices=test_indices,
        years=years,
        scores=scores,
        selected_pipelines=[result.selected_pipeline for result in fold_results],
        searches=[result.search for result in fold_results if result.search],
        datings=datings,
        first_fold_pipeline=fold_results[0].calibrated_pipeline,
    )
