"""Keeping the pages that a base model or a pretrained feature network has seen out of a run's metrics."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

from torch import Tensor

from mdating.corpus.labels.entries import CorpusEntry
from mdating.corpus.validation import MIN_GROUP_COUNT, RELIABLE_GROUP_COUNT
from mdating.errors import MdatingError
from mdating.evaluation.leakage import find_training_manuscripts
from mdating.features.view import TrainingProvenance
from mdating.inference.model import Model
from mdating.models.estimators.ordinal import OrdinalEstimator
from mdating.models.feature_dataset import FeatureDataset
from mdating.training.dataset import TrainingDataset
from mdating.training.experiment import Experiment
from mdating.training.fold_networks import SCRIPT_VIEW_NAME

_TRAIN_ONLY_NOTE = "They are left out of all scores."
_VIEW_DROPPED_NOTE = (
    "Too few others are left to score, so this run does without it; +experiment=script_network trains its own."
)


class RunInputs(NamedTuple):
    """An experiment and its dataset, after both were adjusted to each other.

    Attributes:
        experiment: The experiment, with a note if any page was seen before.
        dataset: The dataset, in which the pages that must not be scored are marked as seen.
    """

    experiment: Experiment
    dataset: TrainingDataset


def exclude_pretraining_pages(experiment: Experiment, dataset: TrainingDataset) -> RunInputs:
    """Exclude from all scores the pages whose group a base model or a pretrained script network has seen.

    Those pages are still used for training. If a script network has seen so many that too few remain to score, the
    main pipeline drops that view if possible, and is otherwise scored on those that remain.

    Args:
        experiment: The experiment.
        dataset: Its pages.

    Returns:
        The adjusted experiment and dataset.

    Raises:
        MdatingError: If a script network has seen every page, or a base model so many that too few manuscripts remain.
    """
    if experiment.base:
        return _exclude_base_pages(experiment.base.model, experiment, dataset)
    return _exclude_network_pages(experiment, dataset)


def add_training_signatures(model: Model, experiment: Experiment, dataset: TrainingDataset) -> Model:
    """Give a new model the signatures of all pages that it learned from, so that it recognizes their copies.

    Args:
        model: The trained model.
        experiment: Its experiment, whose base model and pretrained networks supply the signatures of their pages.
        dataset: The pages of the run.

    Returns:
        The model, with a signature for each of its `training_pixel_hashes` that has one.
    """
    signatures = dict(dataset.signatures)
    if experiment.base:
        signatures.update(experiment.base.model.training_signatures)
    for provenance in _read_network_provenances(experiment).values():
        signatures.update(provenance.signatures)
    training_hashes = model.training_pixel_hashes & signatures.keys()
    return replace(model, training_signatures={key: signatures[key].truncate_for_index() for key in training_hashes})


def _exclude_base_pages(base_model: Model, experiment: Experiment, dataset: TrainingDataset) -> RunInputs:
    seen_manuscripts = find_training_manuscripts(base_model, dataset.entries)
    provenance = TrainingProvenance(
        list(seen_manuscripts), list(base_model.training_pixel_hashes), base_model.training_signatures
    )
    seen_mask = dataset.compute_overlap_mask(provenance)
    if not seen_mask.any():
        return RunInputs(experiment, dataset)

    seen_count = int(seen_mask.sum())
    unseen_group_count = len(dataset.samples.groups[~seen_mask].unique())
    if unseen_group_count < MIN_GROUP_COUNT:
        raise MdatingError(
            f"The base model was trained on {seen_count} of these pages, or on their manuscripts. Scoring requires at "
            f"least {MIN_GROUP_COUNT} new manuscripts; {dataset.corpus.root} has {unseen_group_count}."
        )
    overlap_note = f"The base has learned {seen_count} of these pages, or others of their manuscripts."
    seen_masks = dict.fromkeys(experiment.main_pipeline.view_names, seen_mask)
    samples = replace(dataset.samples, seen_by_network=seen_masks)
    return RunInputs(experiment.with_note(f"{overlap_note} {_TRAIN_ONLY_NOTE}"), replace(dataset, samples=samples))


def _exclude_network_pages(experiment: Experiment, dataset: TrainingDataset) -> RunInputs:
    seen_masks = _compute_seen_masks(experiment, dataset)
    if not seen_masks:
        return RunInputs(experiment, dataset)

    samples = replace(dataset.samples, seen_by_network=seen_masks)
    seen_count = int((~samples.unseen_mask).sum())
    overlap_note = f"The script network has learned {seen_count} of these pages, or others of their manuscripts."
    main_pipeline = experiment.main_pipeline
    unaffected_views = tuple(name for name in main_pipeline.view_names if name not in seen_masks)
    # A run that trains the network, or that compares views in ablations, must keep all of its views.
    initial_weights = experiment.script_training and experiment.script_training.initial_weights
    requires_all_views = bool(initial_weights or experiment.ablations)
    can_drop_views = isinstance(main_pipeline.estimator, OrdinalEstimator) and not requires_all_views
    if unaffected_views and can_drop_views and not _has_enough_unseen_pages(dataset.entries, samples):
        experiment = replace(experiment, main_pipeline=replace(main_pipeline, view_names=unaffected_views))
        return RunInputs(experiment.with_note(f"{overlap_note} {_VIEW_DROPPED_NOTE}"), dataset)

    if seen_count == len(samples):
        raise MdatingError(
            f"No page of {dataset.corpus.root} is left to score or to calibrate on: the network of the view "
            f"{', '.join(seen_masks)} was trained on all {seen_count}, or on their manuscripts. Remove it from views, "
            "add new manuscripts, or train one for each fold with +experiment=script_network and no initial_weights."
        )
    return RunInputs(experiment.with_note(f"{overlap_note} {_TRAIN_ONLY_NOTE}"), replace(dataset, samples=samples))


def _has_enough_unseen_pages(entries: Sequence[CorpusEntry], samples: FeatureDataset) -> bool:
    """Check that the unseen pages are enough for reliable scores, and are on both sides of a catalogue's split."""
    group_count = len(samples.groups.unique())
    unseen_group_count = len(samples.groups[samples.unseen_mask].unique())
    required_group_count = max(MIN_GROUP_COUNT, min(RELIABLE_GROUP_COUNT, group_count / 2))
    unseen_splits = {entry.split for entry in compress(entries, samples.unseen_mask.tolist())}
    return unseen_group_count >= required_group_count and unseen_splits == {entry.split for entry in entries}


def _compute_seen_masks(experiment: Experiment, dataset: TrainingDataset) -> dict[str, Tensor]:
    """Compute a bool mask `(N,)` for each view whose network has seen some of the pages."""
    seen_masks = {}
    for view_name, provenance in _read_network_provenances(experiment).items():
        seen_mask = dataset.compute_overlap_mask(provenance)
        if seen_mask.any():
            seen_masks[view_name] = seen_mask
    return seen_masks


def _read_network_provenances(experiment: Experiment) -> dict[str, TrainingProvenance]:
    """Read the training data of each view's network. For one that the run trains, it is that of its initial weights."""
    provenances = {name: view.get_training_provenance() for name, view in experiment.feature_pipeline.views.items()}
    if experiment.script_training:
        initial_weights = experiment.script_training.load_initial_weights()
        if initial_weights:
            provenances[SCRIPT_VIEW_NAME] = initial_weights.provenance
    return provenances
