"""From training pages to a calibrated pipeline: model selection, fitting and calibration, with or without a base."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from mdating.corpus.validation import MIN_GROUP_COUNT
from mdating.inference.calibrated_pipeline import CalibratedPipeline
from mdating.models.feature_dataset import FeatureDataset
from mdating.models.pipeline import Pipeline
from mdating.training.base_fallback import fit_with_fallback
from mdating.training.base_model import PretrainedBase
from mdating.training.calibration import calibrate_held_out_logits, fit_and_calibrate
from mdating.training.model_selection import (
    SearchResult,
    ValidationConfig,
    ValidationSplit,
    search_hyperparameters,
    select_by_standard_error,
)


class FitResult(NamedTuple):
    """A trained pipeline, and the search that selected it.

    Attributes:
        search: The search whose best candidate was fitted.
        calibrated_pipeline: The fitted and calibrated pipeline, with empty `references`.
        held_out_pmfs: The final calibration applied to the pages that `search.folds` hold out, fold after fold. It has
            shape `(T, bins)`, on the pipeline's `year_grid`.
    """

    search: SearchResult
    calibrated_pipeline: CalibratedPipeline
    held_out_pmfs: Tensor


def train_calibrated_pipeline(
    pipeline: Pipeline,
    samples: FeatureDataset,
    validation: ValidationConfig,
    *,
    seed: int,
    base: PretrainedBase | None = None,
    splits: Sequence[ValidationSplit] | None = None,
) -> FitResult:
    """Select hyperparameters, fit and calibrate.

    If `base` has a transfer pipeline, the result is the fine-tuned base model, unless validation shows that
    `pipeline` alone is significantly better. Either falls back to the base on pages that are unlike `samples`.

    Args:
        pipeline: An unfitted pipeline, whose settings may each list several candidate values.
        samples: The training pages.
        validation: The validation settings.
        seed: The seed of the validation folds.
        base: The pretrained model for transfer learning.
        splits: Folds of `samples`, with fold-specific features, on which to validate `pipeline`. A base with a
            transfer pipeline has fixed features, and does not use them.

    Returns:
        The calibrated pipeline, and the search that selected it.

    Raises:
        MdatingError: If validation folds must be made, and `samples` are all in one group.
    """
    if base and base.transfer_pipeline:
        return _train_on_base(pipeline, samples, validation, seed=seed, base=base)
    search = search_hyperparameters(pipeline, samples, validation, seed=seed, splits=splits)
    calibrated_pipeline = fit_and_calibrate(search, samples, neighbour_view=validation.likeness, splits=splits)
    held_out_pmfs = calibrate_held_out_logits(search, calibrated_pipeline.calibration, samples)
    return FitResult(search, calibrated_pipeline, held_out_pmfs)


def _train_on_base(
    pipeline: Pipeline, samples: FeatureDataset, validation: ValidationConfig, *, seed: int, base: PretrainedBase
) -> FitResult:
    assert base.transfer_pipeline is not None
    year_grid = base.transfer_pipeline.base_estimator.extend_year_grid(samples.timeline)
    samples = replace(samples, timeline=year_grid)
    run_search = partial(search_hyperparameters, samples=samples, validation=validation, seed=seed)

    search = run_search(base.transfer_pipeline)
    # The fallback and the neighbour index need the base's codebooks, which `pipeline` would replace.
    standalone_search = None if pipeline.codebook_config else run_search(pipeline)
    candidate_index = _select_candidate(search, standalone_search, samples)
    if standalone_search and candidate_index == len(search.candidates):
        search = standalone_search
    elif candidate_index != search.best_index:
        # Calibration needs held-out logits, which a search keeps only for its `best_index`.
        search = run_search(search.candidates[candidate_index])

    calibrated_pipeline, held_out_pmfs = fit_with_fallback(
        search, run_search(base.fallback_pipeline), samples, base_pipeline=base.model.calibrated_pipeline
    )
    return FitResult(search, calibrated_pipeline, held_out_pmfs)


def _select_candidate(
    transfer_search: SearchResult, standalone_search: SearchResult | None, samples: FeatureDataset
) -> int:
    """Select a candidate of `transfer_search` by MAE. The index after its last candidate is `standalone_search`."""
    validated_group_count = len(samples.groups[samples.unseen_mask].unique())
    if validated_group_count < MIN_GROUP_COUNT:
        return 0  # Too few groups for a comparison, so the default candidate is used.
    errors = transfer_search.scores["mae"]
    if standalone_search:
        errors = torch.cat([errors, standalone_search.scores["mae"][standalone_search.best_index, None]])
    return select_by_standard_error(errors)
