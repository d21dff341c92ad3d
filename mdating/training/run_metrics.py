"""The metrics of a training run, which `metrics.json` stores and the report shows."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from statistics import fmean
from typing import Self

from mdating.corpus.labels.entries import SkippedPage
from mdating.evaluation.baseline_comparison import BaselineComparison, compare_with_baselines
from mdating.evaluation.method_names import AUGMENTED, NON_AUGMENTED, format_method_name
from mdating.evaluation.metrics import ErrorOrigin
from mdating.evaluation.paper_comparison import PaperComparison, compare_with_paper
from mdating.evaluation.sample_statistics import compute_sample_std
from mdating.evaluation.score_summary import ScoreSummary, summarize_scores
from mdating.evaluation.scored_pages import count_named_manuscripts
from mdating.evaluation.significance import (
    ConfidenceInterval,
    PairedComparison,
    compare_paired_scores,
    compute_anova_p_value,
    compute_reportable_interval,
)
from mdating.evaluation.splits import SplitUnit
from mdating.inference.model_card import JsonObject, Metrics, ModelCard, Period
from mdating.models.pipeline import Pipeline
from mdating.training.cross_validation import CrossValidationResult
from mdating.training.learning_curve import LearningCurve
from mdating.training.run_summary import RunSummary

#: The metrics that Koopmans et al. report, and test for an effect of augmentation.
KOOPMANS_METRICS = ("mae", "cs25", "accuracy")

#: The validation metric by which a sweep ranks its jobs.
_RANKING_METRIC = "interval_error"


@dataclass(frozen=True)
class ValidationStatistics:
    """One metric over the validation splits of all outer folds.

    Attributes:
        mean: The mean over the splits.
        std: The sample standard deviation, or None if there is only one split.
    """

    mean: float
    std: float | None

    @classmethod
    def from_scores(cls, scores: Sequence[float]) -> Self:
        """Compute the statistics.

        Args:
            scores: The metric's value on each split.

        Returns:
            Their mean and standard deviation.
        """
        return cls(fmean(scores), compute_sample_std(scores))

    def to_dict(self) -> JsonObject:
        """Convert to the form that `metrics.json` stores.

        Returns:
            The keys `mean` and `sd`.
        """
        return {"mean": self.mean, "sd": self.std}


@dataclass(frozen=True, kw_only=True)
class CrossValidationMetrics:
    """The metrics of one method of a run.

    Attributes:
        metrics: The means over the held-out pages.
        error_interval: The 95% interval of the mean interval error. None for too few test manuscripts.
        validation: The selected candidates' validation scores, by metric name. Empty if the method needed no search,
            or a network has seen the validation pages.
        selected_pipelines: The pipeline that each outer fold selected.
    """

    metrics: Metrics
    error_interval: ConfidenceInterval | None
    validation: dict[str, ValidationStatistics]
    selected_pipelines: list[Pipeline]

    def to_dict(self) -> JsonObject:
        """Convert to a value of `results` in `metrics.json`.

        Returns:
            Each metric, `interval_error95`, `validation` and `chosen`.
        """
        return {
            **self.metrics.to_dict(),
            "interval_error95": self.error_interval,
            "validation": {name: statistics.to_dict() for name, statistics in self.validation.items()},
            "chosen": [pipeline.to_dict() for pipeline in self.selected_pipelines],
        }


@dataclass(frozen=True)
class AugmentationEffect:
    """The effect of augmentation on one view.

    Attributes:
        comparison: The held-out interval error with augmentation, against that without.
        anova_p_values: The p-value of an ANOVA over the validation splits, by metric name; None where the scores do
            not vary. Empty if the view has no validation scores.
    """

    comparison: PairedComparison
    anova_p_values: dict[str, float | None]

    def to_dict(self) -> JsonObject:
        """Convert to a value of `augmentation` in `metrics.json`.

        Returns:
            The keys `interval_error_change`, `interval95` and `anova_p`.
        """
        return {
            "interval_error_change": self.comparison.difference,
            "interval95": self.comparison.reportable_interval,
            "anova_p": self.anova_p_values,
        }


@dataclass(frozen=True, kw_only=True)
class RunMetrics:
    """The metrics and metadata that a training run reports.

    Attributes:
        card: The model's card, which describes the corpus, the folds and the hardware.
        main_method_name: The name of the main pipeline in `metrics_by_method`.
        page_count: Number of usable pages, for training and for testing.
        manuscript_count: Number of named manuscripts among them.
        split_unit: The unit that no fold divides.
        periods: The classes for `accuracy`.
        errors_from: The true year for `mae`, `cs25` and `bias`.
        is_paper_protocol: Whether the run has `protocol=paper`.
        paper_comparison: The published results, if the run has that protocol and is on the paper's dataset.
        leaked_pages: The pages that were excluded from testing, because they are not independent of training pages.
        skipped_page_count: Number of pages of the corpus that could not be used.
        baseline_comparison: The main pipeline against its baselines.
        score_summary: The main pipeline's metrics in detail.
        learning_curve: The main pipeline's error on fewer manuscripts, if that was computed.
        validation_error: The main pipeline's mean interval error on the validation splits, in years. None if a
            network has seen the validation pages.
        final_pipeline: The model's fitted pipeline.
        metrics_by_method: The metrics of every method by name, with the main pipeline's first.
        augmentation_effects: The effect of augmentation by view name. Empty if the run has no such ablation.
        durations: The seconds that each stage took, rounded to hundredths, by stage name.
    """

    card: ModelCard
    main_method_name: str
    page_count: int
    manuscript_count: int
    split_unit: SplitUnit
    periods: Sequence[Period]
    errors_from: ErrorOrigin
    is_paper_protocol: bool
    paper_comparison: PaperComparison | None
    leaked_pages: list[SkippedPage]
    skipped_page_count: int
    baseline_comparison: BaselineComparison
    score_summary: ScoreSummary
    learning_curve: LearningCurve | None
    validation_error: float | None
    final_pipeline: Pipeline
    metrics_by_method: dict[str, CrossValidationMetrics]
    augmentation_effects: dict[str, AugmentationEffect]
    durations: dict[str, float]

    def to_dict(self) -> JsonObject:
        """Convert to the content of `metrics.json`.

        Returns:
            Plain JSON values.
        """
        card = self.card
        return {
            "data": card.data_label,
            "generated": card.is_generated,
            "pages": self.page_count,
            "manuscripts": self.manuscript_count,
            "tested": card.test_page_count,
            "hardware": card.hardware,
            "version": card.version,
            "base": card.base.to_dict() if card.base else None,
            "protocol": "paper" if self.is_paper_protocol else "mdating",
            "periods": self.periods,
            "errors_from": self.errors_from,
            "split": self.split_unit,
            "folds": card.split_description,
            "notes": list(card.notes),
            "skipped": self.skipped_page_count,
            "learned": len(self.leaked_pages),
            "main": self.main_method_name,
            "verdict": self.baseline_comparison.to_dict(),
            **self.score_summary.to_dict(),
            "learning_curve": self.learning_curve.to_dict() if self.learning_curve else {},
            "validation": {"measure": _RANKING_METRIC, "score": self.validation_error},
            "settings": self.final_pipeline.to_dict(),
            "results": {name: metrics.to_dict() for name, metrics in self.metrics_by_method.items()},
            "augmentation": {name: effect.to_dict() for name, effect in self.augmentation_effects.items()},
            "published": self.paper_comparison.to_dict() if self.paper_comparison else None,
            "learned_pages": [asdict(page) for page in self.leaked_pages],
            "seconds": self.durations,
        }


def compute_run_metrics(summary: RunSummary, *, breakdown_columns: Sequence[str] = ()) -> RunMetrics:
    """Compute the metrics of a finished run.

    Args:
        summary: The run's results.
        breakdown_columns: Catalogue headers, in lower case, to break the main pipeline's metrics down by.

    Returns:
        The metrics.
    """
    experiment = summary.experiment
    split_unit = experiment.split.resolve_unit(summary.dataset.entries)
    metrics_by_method = {name: _summarize_method(summary, result) for name, result in summary.results.items()}
    validation = metrics_by_method[experiment.main_method_name].validation
    return RunMetrics(
        card=summary.model.card,
        main_method_name=experiment.main_method_name,
        page_count=len(summary.dataset.entries),
        manuscript_count=count_named_manuscripts(summary.dataset.entries),
        split_unit=split_unit,
        periods=summary.dataset.samples.timeline.periods,
        errors_from=experiment.validation.errors_from,
        is_paper_protocol=experiment.paper_settings is not None,
        paper_comparison=_compare_with_paper(summary),
        leaked_pages=_list_leaked_pages(summary),
        skipped_page_count=len(summary.dataset.skipped_pages),
        baseline_comparison=_compare_main_with_baselines(summary, split_unit),
        score_summary=summarize_scores(summary.scored_pages, breakdown_columns=breakdown_columns),
        learning_curve=summary.learning_curve,
        validation_error=validation[_RANKING_METRIC].mean if validation else None,
        final_pipeline=summary.model.calibrated_pipeline.pipeline,
        metrics_by_method=metrics_by_method,
        augmentation_effects={
            view_name: _compute_augmentation_effect(summary, view_name)
            for view_name in experiment.augmentation_ablation_views
        },
        durations={stage: round(seconds, 2) for stage, seconds in summary.durations.items()},
    )


def _compare_with_paper(summary: RunSummary) -> PaperComparison | None:
    settings = summary.experiment.paper_settings
    if settings is None:
        return None
    _, class_sizes = summary.dataset.samples.classes.unique(return_counts=True)
    return compare_with_paper(
        summary.dataset.corpus, class_sizes=class_sizes.tolist(), outer_folds=summary.outer_folds, settings=settings
    )


def _list_leaked_pages(summary: RunSummary) -> list[SkippedPage]:
    leaked_pages = []
    for index, reason in sorted(summary.outer_folds.leak_reasons.items()):
        page = summary.dataset.entries[index].page
        leaked_pages.append(SkippedPage(page.file, page.number, reason))
    return leaked_pages


def _compare_main_with_baselines(summary: RunSummary, split_unit: SplitUnit) -> BaselineComparison:
    errors_by_method = {name: result.scores["interval_error"] for name, result in summary.results.items()}
    main_errors = summary.main_result.scores["interval_error"]
    comparison = compare_with_baselines(main_errors, errors_by_method, summary.scored_pages.groups)
    if comparison.beats_controls and split_unit == "page":
        headline = f"{comparison.headline} But the split is by page, so it may only have recognised books."
        return replace(comparison, headline=headline)
    return comparison


def _summarize_method(summary: RunSummary, result: CrossValidationResult) -> CrossValidationMetrics:
    validation = {}
    if result.searches and summary.is_validation_unseen:
        for metric_name in result.searches[0].scores:
            validation[metric_name] = ValidationStatistics.from_scores(result.get_validation_scores(metric_name))
    groups = summary.dataset.resampling_groups[result.test_indices]
    return CrossValidationMetrics(
        metrics=result.metrics,
        error_interval=compute_reportable_interval(result.scores["interval_error"], groups),
        validation=validation,
        selected_pipelines=result.selected_pipelines,
    )


def _compute_augmentation_effect(summary: RunSummary, view_name: str) -> AugmentationEffect:
    non_augmented = summary.results[format_method_name(view_name, NON_AUGMENTED)]
    augmented = summary.results[format_method_name(view_name, AUGMENTED)]
    groups = summary.dataset.resampling_groups[non_augmented.test_indices]
    comparison = compare_paired_scores(
        augmented.scores["interval_error"], non_augmented.scores["interval_error"], groups
    )
    anova_p_values = {}
    if non_augmented.searches and summary.is_validation_unseen:
        for metric_name in KOOPMANS_METRICS:
            anova_p_values[metric_name] = compute_anova_p_value(
                non_augmented.get_validation_scores(metric_name), augmented.get_validation_scores(metric_name)
            )
    return AugmentationEffect(comparison, anova_p_values)
