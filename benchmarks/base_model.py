"""Measure the gain from transfer learning, on collections that the pretrained base model was not trained on.

The corpus's collections are divided into folds. For each fold, a base model with its own script network is trained on
the other folds. Each large collection of the fold is then cross-validated by manuscript, with and without that base.
"""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf
from torch import Tensor

from mdating.corpus.corpus import load_corpus
from mdating.errors import MdatingError
from mdating.evaluation.method_names import BASE_MODEL_BASELINE, NO_TRANSFER_BASELINE
from mdating.evaluation.metrics import PageScores, compute_dating_scores
from mdating.evaluation.significance import PairedComparison, compare_paired_scores
from mdating.evaluation.splits import SplitConfig, make_outer_folds, make_stratified_folds
from mdating.experiments.config import JobConfig
from mdating.experiments.config_search import CONFIG_DIRECTORY
from mdating.experiments.experiment_builder import build_experiment
from mdating.inference.model import Model
from mdating.inference.model_file import load_model
from mdating.models.feature_dataset import FeatureDataset
from mdating.report.console import exit_on_user_error, make_console, print_tables
from mdating.report.formatting import format_metric
from mdating.report.table import Table
from mdating.training.base_model import PretrainedBase
from mdating.training.cross_validation import cross_validate
from mdating.training.dataset import TrainingDataset, assemble_dataset
from mdating.training.experiment import Experiment
from mdating.training.fitting import train_calibrated_pipeline
from mdating.training.fold_networks import FoldNetworkTrainer
from mdating.training.model_card import build_references

_TRANSFER_METHOD = "built on the base"
_BASELINE_METHODS = (BASE_MODEL_BASELINE, NO_TRANSFER_BASELINE)
_METHODS = (_TRANSFER_METHOD, *_BASELINE_METHODS)
_METRIC_NAMES = ("mae", "interval_error", "coverage80", "width80")


class _HeldOutCollection(NamedTuple):
    """A collection whose samples are grouped by manuscript, and a base model that was trained without it."""

    name: str
    dataset: TrainingDataset
    base: PretrainedBase


class _MethodScores(NamedTuple):
    """The scores of each of `_METHODS` on the same N pages, and the groups, of shape (N,), that are resampled."""

    scores_by_method: dict[str, PageScores]
    groups: Tensor

    def compare_with(self, baseline_method: str) -> PairedComparison:
        """Compare the absolute errors of transfer learning with those of `baseline_method`."""
        errors = self.scores_by_method[_TRANSFER_METHOD]["mae"]
        return compare_paired_scores(errors, self.scores_by_method[baseline_method]["mae"], self.groups)


def _compose_config(overrides: Sequence[str]) -> JobConfig:
    with initialize_config_dir(str(CONFIG_DIRECTORY), version_base="1.3"):
        hydra_config = compose("config", ["+experiment=script_network", "split.by=collection", *overrides])
    return JobConfig.from_hydra(OmegaConf.to_container(hydra_config, resolve=True))  # type: ignore[arg-type]


def _extract_dataset(config: JobConfig, experiment: Experiment) -> TrainingDataset:
    if config.data.root is None:
        raise MdatingError("data.root must be a corpus directory whose catalogue has a `collection` column, got None.")
    corpus = load_corpus(config.data.root, catalogue=config.data.catalogue, cache_dir=config.cache_dir)
    feature_pipeline = experiment.feature_pipeline
    results = feature_pipeline.extract_features([entry.page for entry in corpus.entries])
    return assemble_dataset(corpus, feature_pipeline, results, split=config.split, periods=config.data.periods)


def _train_base(
    experiment: Experiment, dataset: TrainingDataset, samples: FeatureDataset, train_indices: Tensor
) -> PretrainedBase:
    """Train a base model on the rows `train_indices` of `samples`, which has a row for each page of `dataset`."""
    main_pipeline = experiment.main_pipeline
    training_samples = samples.select_training_set(train_indices)
    fit_result = train_calibrated_pipeline(main_pipeline, training_samples, experiment.validation, seed=experiment.seed)
    all_references = build_references(dataset)
    references = [all_references[index] for index in train_indices.tolist()]
    calibrated_pipeline = replace(fit_result.calibrated_pipeline, references=references)
    # Only the card's list of known scripts affects a prediction. When it is empty, no script is rejected.
    placeholder_card = replace(load_model(device="cpu").card, known_scripts=())
    model = Model(experiment.feature_pipeline, calibrated_pipeline, placeholder_card)
    return PretrainedBase.for_transfer(model, use_augmentation=main_pipeline.use_augmentation)


def _hold_out_collections(experiment: Experiment, dataset: TrainingDataset) -> Iterator[_HeldOutCollection]:
    assert experiment.script_training is not None
    cache = experiment.feature_pipeline.cache
    network_trainer = FoldNetworkTrainer(dataset, experiment.script_training, experiment.seed, cache)
    manuscript_groups = dataset.regroup_samples(SplitConfig(by="manuscript")).groups
    for fold in make_outer_folds(experiment.split, dataset.entries, dataset.samples, seed=experiment.seed).folds:
        samples = network_trainer.compute_fold_features(fold, validation_fold_count=experiment.validation.folds)
        samples = samples.select_features(experiment.main_pipeline.view_names, include_augmented=True)
        base = _train_base(experiment, dataset, samples, fold.train)
        samples = replace(samples, groups=manuscript_groups, seen_by_network={})
        collection_names = np.array([dataset.entries[index].columns["collection"] for index in fold.held_out.tolist()])
        for collection_name in np.unique(collection_names):
            indices = fold.held_out[collection_names == collection_name]
            entries = [dataset.entries[index] for index in indices.tolist()]
            collection_dataset = replace(dataset, entries=entries, samples=samples.select_training_set(indices))
            yield _HeldOutCollection(str(collection_name), collection_dataset, base)


def _is_scorable(samples: FeatureDataset, *, min_manuscript_count: int) -> bool:
    has_several_dates = len(samples.ranges.unique(dim=0)) > 1
    return has_several_dates and len(samples.groups.unique()) >= min_manuscript_count


def _score_collection(experiment: Experiment, collection: _HeldOutCollection) -> _MethodScores:
    """Score each method on the pages of a collection, which are grouped by manuscript."""
    samples = collection.dataset.samples
    pages = collection.dataset.pages
    folds = make_stratified_folds(samples, experiment.split.folds, seed=experiment.seed)
    run_cross_validation = partial(
        cross_validate,
        experiment.main_pipeline,
        samples,
        folds,
        experiment.validation,
        seed=experiment.seed,
        pages=pages,
    )
    # Like a training run, this discards the base model if the collection is out of its distribution.
    usable_base = collection.base if collection.base.is_in_distribution(pages, samples) else None
    result_with_base = run_cross_validation(base=usable_base)
    result_without_base = run_cross_validation(base=None)

    test_samples = samples.select_rows(result_with_base.test_indices)
    test_pages = [pages[index] for index in result_with_base.test_indices.tolist()]
    base_datings = collection.base.predict(test_pages, test_samples)
    scores_by_method = {
        _TRANSFER_METHOD: result_with_base.scores,
        BASE_MODEL_BASELINE: compute_dating_scores(base_datings, test_samples.ranges, test_samples.timeline),
        NO_TRANSFER_BASELINE: result_without_base.scores,
    }
    return _MethodScores(scores_by_method, test_samples.groups)


def _concatenate_scores(collection_scores: Sequence[_MethodScores]) -> _MethodScores:
    """Concatenate the pages of all collections, with each collection as one group."""
    scores_by_method: dict[str, PageScores] = {method: {} for method in _METHODS}
    for method, metric_name in product(_METHODS, _METRIC_NAMES):
        page_scores = [scores.scores_by_method[method][metric_name] for scores in collection_scores]
        scores_by_method[method][metric_name] = torch.cat(page_scores)
    groups = torch.cat([torch.full_like(scores.groups, index) for index, scores in enumerate(collection_scores)])
    return _MethodScores(scores_by_method, groups)


def _build_collection_table(scores_by_collection: Mapping[str, _MethodScores]) -> Table:
    rows = []
    for collection_name in sorted(scores_by_collection):
        scores = scores_by_collection[collection_name]
        mean_errors = [f"{scores.scores_by_method[method]['mae'].mean():.0f}" for method in _METHODS]
        outcomes = [scores.compare_with(method).outcome for method in _BASELINE_METHODS]
        rows.append([collection_name, len(scores.groups.unique()), *mean_errors, *outcomes])
    headers = ["Collection", "Manuscripts", *_METHODS, *(f"against {method}" for method in _BASELINE_METHODS)]
    return Table("MAE", headers, rows)


def _build_overall_table(scores_by_collection: Mapping[str, _MethodScores]) -> Table:
    scores = _concatenate_scores(list(scores_by_collection.values()))
    rows = []
    for method, page_scores in scores.scores_by_method.items():
        means = [format_metric(metric_name, float(values.mean())) for metric_name, values in page_scores.items()]
        difference = scores.compare_with(method).format_difference() if method in _BASELINE_METHODS else ""
        rows.append([method, *means, difference])
    title = f"All {len(scores.groups)} pages of {len(scores_by_collection)} collections"
    return Table(title, ["", *_METRIC_NAMES, "MAE, by resampling collections"], rows)


def main(arguments: Sequence[str] | None = None) -> None:
    """Score every large collection, and print the tables.

    Args:
        arguments: Command-line arguments. Defaults to those of the process.

    Raises:
        MdatingError: If a setting is invalid, or no collection is large enough.
    """
    parser = argparse.ArgumentParser("python -m benchmarks.base_model", description=__doc__)
    parser.add_argument("overrides", nargs="+", help="Hydra overrides as for mdating.train, such as data.root=DIR")
    parser.add_argument(
        "--fewest",
        dest="min_manuscript_count",
        type=int,
        default=10,
        metavar="N",
        help="score only the collections with at least N manuscripts",
    )
    options = parser.parse_args(arguments)
    config = _compose_config(options.overrides)
    experiment = build_experiment(config, device=torch.device("cpu"), is_sweep=False)
    dataset = _extract_dataset(config, experiment)
    scores_by_collection = {}
    for collection in _hold_out_collections(experiment, dataset):
        if _is_scorable(collection.dataset.samples, min_manuscript_count=options.min_manuscript_count):
            scores_by_collection[collection.name] = _score_collection(experiment, collection)
    if not scores_by_collection:
        raise MdatingError(
            f"No collection in data.root={config.data.root} has at least 2 distinct dates and "
            f"at least --fewest={options.min_manuscript_count} manuscripts."
        )
    tables = [_build_collection_table(scores_by_collection), _build_overall_table(scores_by_collection)]
    print_tables(make_console(), tables)


if __name__ == "__main__":
    with exit_on_user_error():
        main()
