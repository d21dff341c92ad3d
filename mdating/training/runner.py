"""Running an experiment: cross-validating every pipeline, and fitting the final model.

A *view* is one feature vector of a page, and a *pipeline* is an estimator on some views. The *base* is a pretrained
model for transfer learning. The *controls* are the baselines that the main pipeline is compared with. A *dating* is
the prediction for one page.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from mdating.corpus.pages import Page
from mdating.evaluation.method_names import (
    BASE_MODEL_BASELINE,
    NO_TRANSFER_BASELINE,
    PAGE_SPLIT_CONTROL,
    THUMBNAIL_BASELINE,
    THUMBNAIL_PAGE_SPLIT_CONTROL,
)
from mdating.evaluation.metrics import compute_dating_scores
from mdating.evaluation.scored_pages import ScoredPages
from mdating.evaluation.splits import SplitConfig, make_outer_folds, make_stratified_folds
from mdating.features.extraction.pipeline import FeaturePipeline
from mdating.features.script.view import ScriptView
from mdating.inference.calibrated_pipeline import CalibratedPipeline
from mdating.inference.model import Model
from mdating.models.memoization import enable_memoization
from mdating.models.pipeline import Pipeline
from mdating.runtime.cpus import count_threads
from mdating.runtime.default_precision import with_default_precision
from mdating.runtime.devices import is_on_gpu
from mdating.runtime.thread_pool import map_in_threads
from mdating.training.base_model import PretrainedBase
from mdating.training.cross_validation import CrossValidationResult, cross_validate
from mdating.training.dataset import TrainingDataset
from mdating.training.experiment import Experiment
from mdating.training.fitting import FitResult, train_calibrated_pipeline
from mdating.training.fold_networks import SCRIPT_VIEW_NAME, FoldNetworkTrainer
from mdating.training.learning_curve import compute_learning_curve
from mdating.training.model_card import build_model_card, build_references
from mdating.training.model_selection import ValidationSplit
from mdating.training.networks.script.training import ScriptTrainingConfig
from mdating.training.pretraining_overlap import add_training_signatures, exclude_pretraining_pages
from mdating.training.run_summary import RunSummary
from mdating.training.timing import record_duration

#: Called with the completed and the total amount of work. One unit is the evaluation of one pipeline on one fold.
type ProgressCallback = Callable[[float, int], None]

#: This many training steps of a network take about as long as one unit of progress.
_NETWORK_STEPS_PER_UNIT = 400

#: With more samples, evaluating pipelines in parallel would take much memory, and be slow to interrupt.
_MAX_PARALLEL_SAMPLE_COUNT = 1024

#: The number of pipelines that are queued for each worker thread.
_PREFETCH_COUNT = 4

_SEEN_VALIDATION_NOTE = (
    "The network has learned every training page of a fold, so there is no validation score. The test scores are "
    "unbiased, and their coverage shows whether the intervals are too narrow."
)


@with_default_precision
@enable_memoization()
def run_experiment(
    experiment: Experiment, dataset: TrainingDataset, *, on_progress: ProgressCallback | None = None
) -> RunSummary:
    """Cross-validate every pipeline of an experiment, and refit the main one on all pages.

    With a catalogue's split, the model is the one that was fitted on its training pages and scored.

    Args:
        experiment: The run's specification.
        dataset: The pages, with the features of `experiment.feature_pipeline`.
        on_progress: Called with the completed and the total amount of work, possibly from worker threads.

    Returns:
        The model and all results.

    Raises:
        MdatingError: If too few independent manuscripts can be scored.
    """
    experiment = _disable_unsuitable_transfer(experiment, dataset)
    experiment, dataset = exclude_pretraining_pages(experiment, dataset)
    return _ExperimentRunner(experiment, dataset, on_progress=on_progress).run_stages()


def _disable_unsuitable_transfer(experiment: Experiment, dataset: TrainingDataset) -> Experiment:
    """Use only the feature network of the base model if most pages are out of its distribution."""
    base = experiment.base
    if base is None or base.transfer_pipeline is None:
        return experiment
    if base.is_in_distribution(dataset.pages, dataset.samples, page_scripts=dataset.page_scripts):
        return experiment
    note = (
        "Most of these pages are unlike the writing that the base learned from, so its dated manuscripts are not used."
    )
    base_without_transfer = replace(base, transfer_pipeline=None)
    return replace(experiment, base=base_without_transfer).with_note(note)


class _FinalModel(NamedTuple):
    """The pipeline to save, its training pages, and its fit unless it is a fold's pipeline."""

    calibrated_pipeline: CalibratedPipeline
    training_dataset: TrainingDataset
    fit_result: FitResult | None


class _ExperimentRunner:
    """The stages of one run, and the state that they share."""

    def __init__(
        self, experiment: Experiment, dataset: TrainingDataset, *, on_progress: ProgressCallback | None
    ) -> None:
        outer_folds = make_outer_folds(experiment.split, dataset.entries, dataset.samples, seed=experiment.seed)
        self._experiment = experiment
        self._outer_folds = replace(outer_folds, notes=[*outer_folds.notes, *experiment.notes])
        self._folds = outer_folds.folds

        # `_train_networks` replaces the `script` view in these three attributes.
        self._dataset = dataset
        self._views = dict(experiment.feature_pipeline.views)
        self._samples_by_fold = [dataset.samples] * len(self._folds)

        self._on_progress = on_progress
        self._completed_work = 0.0
        self._total_work = self._estimate_total_work()

    def run_stages(self) -> RunSummary:
        """Run all stages in order."""
        experiment = self._experiment
        durations: dict[str, float] = {}
        if experiment.script_training:
            with record_duration(durations, "networks"):
                self._train_networks(experiment.script_training)
        with record_duration(durations, "evaluation"):
            main_result = self._cross_validate(
                experiment.main_pipeline, pages=self._dataset.pages, base=experiment.base
            )
        with record_duration(durations, "final_fit"):
            final_model = self._fit_final_model(main_result)
        with record_duration(durations, "comparisons"):
            results = {experiment.main_method_name: main_result}
            results |= self._evaluate_transfer_baselines(main_result)
            results |= self._evaluate_comparison_pipelines(main_result)
            results |= self._evaluate_page_split(final_model.calibrated_pipeline.pipeline)
        learning_curve = None
        if experiment.run_controls:
            with record_duration(durations, "learning_curve"):
                learning_curve = compute_learning_curve(
                    main_result,
                    self._samples_by_fold,
                    self._folds,
                    groups=self._dataset.resampling_groups,
                    errors_from=experiment.validation.errors_from,
                )
        self._report_progress(self._total_work)

        scored_pages = self._collect_scored_pages(main_result)
        is_validation_unseen = self._is_validation_unseen()
        if not is_validation_unseen:
            self._outer_folds = replace(self._outer_folds, notes=[*self._outer_folds.notes, _SEEN_VALIDATION_NOTE])
        return RunSummary(
            experiment=experiment,
            dataset=self._dataset,
            outer_folds=self._outer_folds,
            first_fold_samples=self._samples_by_fold[0],
            results=results,
            scored_pages=scored_pages,
            learning_curve=learning_curve,
            model=self._build_model(final_model, scored_pages),
            is_validation_unseen=is_validation_unseen,
            durations=durations,
        )

    def _train_networks(self, config: ScriptTrainingConfig) -> None:
        """Train one network for each fold and a final one, and replace the `script` view with their embeddings."""
        experiment = self._experiment
        trainer = FoldNetworkTrainer(
            self._dataset,
            config,
            seed=experiment.seed,
            cache=experiment.feature_pipeline.cache,
            on_steps=lambda step_count: self._advance_progress(step_count / _NETWORK_STEPS_PER_UNIT),
        )
        fold_networks = [
            trainer.train_fold_network(fold, validation_fold_count=experiment.validation.folds) for fold in self._folds
        ]
        self._samples_by_fold = [network.samples for network in fold_networks]
        final_network = fold_networks[0] if self._outer_folds.is_fixed else trainer.train_final_network()
        script_view = ScriptView.from_mapping(self._views[SCRIPT_VIEW_NAME].model_dump())
        self._views[SCRIPT_VIEW_NAME] = script_view.clone_with_weights(final_network.weights.content)
        self._dataset = replace(self._dataset, samples=final_network.samples)

    def _fit_final_model(self, main_result: CrossValidationResult) -> _FinalModel:
        """Fit the main pipeline on all pages. With a catalogue's split, keep the pipeline that was scored."""
        if self._outer_folds.is_fixed and main_result.first_fold_pipeline:
            training_dataset = self._dataset.select_pages(self._folds[0].train)
            return _FinalModel(main_result.first_fold_pipeline, training_dataset, fit_result=None)

        experiment = self._experiment
        view_names = experiment.main_pipeline.view_names
        use_augmentation = experiment.main_pipeline.use_augmentation

        splits = None
        if experiment.script_training and SCRIPT_VIEW_NAME in view_names:
            # The final network was trained on all pages, so validation uses the outer folds and their networks.
            splits = [
                ValidationSplit(samples.select_features(view_names, include_augmented=use_augmentation), fold)
                for samples, fold in zip(self._samples_by_fold, self._folds, strict=True)
            ]
        fit_result = train_calibrated_pipeline(
            experiment.main_pipeline,
            self._dataset.samples.select_features(view_names, include_augmented=use_augmentation),
            experiment.validation,
            seed=experiment.seed,
            base=experiment.base,
            splits=splits,
        )
        return _FinalModel(fit_result.calibrated_pipeline, self._dataset, fit_result)

    def _evaluate_transfer_baselines(self, main_result: CrossValidationResult) -> dict[str, CrossValidationResult]:
        """Evaluate the two transfer learning baselines: no fine-tuning, and no base model."""
        experiment = self._experiment
        base = experiment.base
        if base is None or base.transfer_pipeline is None or not experiment.run_controls:
            return {}
        pages = self._dataset.pages
        test_indices = main_result.test_indices
        test_samples = self._dataset.samples.select_rows(test_indices)
        datings = base.predict([pages[index] for index in test_indices.tolist()], test_samples)
        base_result = CrossValidationResult(
            test_indices=test_indices,
            years=base.model.calibrated_pipeline.pipeline.predict(test_samples.views).year,
            scores=compute_dating_scores(
                datings, test_samples.ranges, test_samples.timeline, errors_from=experiment.validation.errors_from
            ),
        )
        return {
            BASE_MODEL_BASELINE: base_result,
            NO_TRANSFER_BASELINE: self._cross_validate(experiment.main_pipeline, pages=pages),
        }

    def _evaluate_comparison_pipelines(self, main_result: CrossValidationResult) -> dict[str, CrossValidationResult]:
        """Evaluate the ablations and baselines on the main pipeline's folds. Equal pipelines are evaluated once."""
        pipelines_by_name = self._experiment.comparison_pipelines
        main_key = _make_pipeline_key(self._experiment.main_pipeline)
        results_by_key = {main_key: main_result}
        pending_by_key = {_make_pipeline_key(pipeline): pipeline for pipeline in pipelines_by_name.values()}
        pending_by_key.pop(main_key, None)

        def evaluate_pipeline(pipeline: Pipeline) -> CrossValidationResult:
            # As in Koopmans et al., a codebook has the size that was selected without augmentation. Pipelines with
            # a codebook run one at a time, so an earlier non-augmented pipeline is already in `results_by_key`.
            codebook_source = None
            if pipeline.codebook_config:
                non_augmented_pipeline = replace(pipeline, use_augmentation=False)
                codebook_source = results_by_key.get(_make_pipeline_key(non_augmented_pipeline))
            return self._cross_validate(pipeline, codebook_source=codebook_source)

        pending_pipelines = list(pending_by_key.values())
        results = map_in_threads(
            evaluate_pipeline,
            pending_pipelines,
            worker_count=self._choose_worker_count(pending_pipelines),
            prefetch_count=_PREFETCH_COUNT,
        )
        for key, result in zip(pending_by_key, results, strict=True):
            results_by_key[key] = result
        return {name: results_by_key[_make_pipeline_key(pipeline)] for name, pipeline in pipelines_by_name.items()}

    def _evaluate_page_split(self, final_pipeline: Pipeline) -> dict[str, CrossValidationResult]:
        """Estimate the optimistic bias of page-level splits, for the final settings and the thumbnail baseline."""
        experiment = self._experiment
        if not experiment.run_controls or experiment.split.resolve_unit(self._dataset.entries) == "page":
            return {}
        if self._outer_folds.is_fixed:  # New folds would train on the catalogue's test pages.
            return {}
        samples = self._dataset.regroup_samples(SplitConfig(by="page"))
        fold_count = max(len(self._folds), experiment.split.folds)
        folds = make_stratified_folds(samples, fold_count, seed=experiment.seed)
        pipelines_by_name = {
            PAGE_SPLIT_CONTROL: final_pipeline,
            THUMBNAIL_PAGE_SPLIT_CONTROL: experiment.comparison_pipelines[THUMBNAIL_BASELINE],
        }
        results = {}
        for name, pipeline in pipelines_by_name.items():
            # These folds would hold out pages that a view's network was trained on.
            if any(view_name in self._dataset.samples.seen_by_network for view_name in pipeline.view_names):
                continue
            results[name] = cross_validate(pipeline, samples, folds, experiment.validation, seed=experiment.seed)
        return results

    def _collect_scored_pages(self, main_result: CrossValidationResult) -> ScoredPages:
        samples = self._dataset.samples
        entries = [self._dataset.entries[index] for index in main_result.test_indices.tolist()]
        groups = self._dataset.resampling_groups[main_result.test_indices]
        errors_from = self._experiment.validation.errors_from
        return ScoredPages(entries, main_result.datings, groups, samples.timeline, errors_from)

    def _is_validation_unseen(self) -> bool:
        """Check that the training pages of every fold include some that no network was trained on."""
        return all(
            samples.unseen_mask[fold.train].any()
            for samples, fold in zip(self._samples_by_fold, self._folds, strict=True)
        )

    def _build_model(self, final_model: _FinalModel, scored_pages: ScoredPages) -> Model:
        experiment = self._experiment
        calibrated_pipeline, training_dataset, fit_result = final_model
        references = build_references(training_dataset)
        if experiment.base:
            references = [*experiment.base.inherited_references, *references]
        calibrated_pipeline = replace(calibrated_pipeline, references=references)

        views = {name: self._views[name].clone_for_inference() for name in experiment.main_pipeline.view_names}
        preprocessing = experiment.feature_pipeline.preprocessing.clone(int8=False)
        feature_pipeline = FeaturePipeline(preprocessing, views, self._dataset.samples.device)
        card = build_model_card(
            experiment,
            training_dataset,
            outer_folds=self._outer_folds,
            scored_pages=scored_pages,
            final_pipeline=calibrated_pipeline.pipeline,
            final_fit=fit_result,
        )
        model = Model(feature_pipeline, calibrated_pipeline, card).with_calendar(experiment.calendar)
        return add_training_signatures(model, experiment, training_dataset)

    def _cross_validate(
        self,
        pipeline: Pipeline,
        *,
        pages: Sequence[Page] | None = None,
        codebook_source: CrossValidationResult | None = None,
        base: PretrainedBase | None = None,
    ) -> CrossValidationResult:
        """Call `cross_validate` on the run's outer folds, and advance the progress after each fold."""
        return cross_validate(
            pipeline,
            self._samples_by_fold,
            self._folds,
            self._experiment.validation,
            seed=self._experiment.seed,
            pages=pages,
            codebook_source=codebook_source,
            on_fold=lambda: self._advance_progress(1),
            base=base,
        )

    def _choose_worker_count(self, pipelines: Sequence[Pipeline]) -> int:
        """Choose the number of concurrent pipelines. On 2 cores, 2 workers save 20% of the fusion ablations' time."""
        samples = self._dataset.samples
        sample_count = len(samples) * samples.samples_per_page
        if sample_count > _MAX_PARALLEL_SAMPLE_COUNT or is_on_gpu(samples.ranges):
            return 1
        if not self._experiment.main_pipeline.estimator.prefers_task_parallelism:
            return 1
        if any(pipeline.codebook_config for pipeline in pipelines):
            return 1
        return min(count_threads(), len(pipelines))

    def _estimate_total_work(self) -> int:
        """Count one unit for each pipeline and fold, one for the final fit, and the equivalent of network training."""
        experiment = self._experiment
        fold_count = len(self._folds)
        pipelines = [experiment.main_pipeline, *experiment.comparison_pipelines.values()]
        pipeline_count = len({_make_pipeline_key(pipeline) for pipeline in pipelines})
        if experiment.run_controls and experiment.base and experiment.base.transfer_pipeline:
            pipeline_count += 1  # the main pipeline without the base
        network_step_count = 0
        if experiment.script_training:
            config = experiment.script_training
            network_step_count = fold_count * config.steps
            if not self._outer_folds.is_fixed:
                network_step_count += config.final_step_count
        return pipeline_count * fold_count + 1 + network_step_count // _NETWORK_STEPS_PER_UNIT

    def _advance_progress(self, work_units: float) -> None:
        self._completed_work += work_units
        self._report_progress(self._completed_work)

    def _report_progress(self, completed_work: float) -> None:
        if self._on_progress:
            self._on_progress(completed_work, self._total_work)


def _make_pipeline_key(pipeline: Pipeline) -> str:
    """Make a string that is equal for pipelines with equal settings."""
    return json.dumps(pipeline.to_dict(), sort_keys=True)
