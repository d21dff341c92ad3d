"""Scoring a stored model on a dated corpus, with no training."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import torch
from torch import Tensor

from mdating.corpus.corpus import Corpus
from mdating.corpus.groups import compute_group_ids
from mdating.corpus.labels.entries import CorpusEntry, SkippedPage
from mdating.corpus.validation import RELIABLE_GROUP_COUNT
from mdating.errors import MdatingError
from mdating.evaluation.baseline_comparison import BaselineComparison, compare_with_baselines
from mdating.evaluation.data_label import GENERATED_DATA_LABEL, get_data_label
from mdating.evaluation.leakage import find_seen_pages, find_training_manuscripts
from mdating.evaluation.method_names import MEDIAN_BASELINE, make_main_method_name
from mdating.evaluation.metrics import PageScores, average_scores, compute_year_scores
from mdating.evaluation.score_summary import ScoreSummary, summarize_scores
from mdating.evaluation.scored_pages import ScoredPages, count_named_manuscripts
from mdating.evaluation.significance import ConfidenceInterval, compute_reportable_interval
from mdating.inference.model import Model
from mdating.inference.model_card import JsonObject, Metrics
from mdating.inference.results import Dating
from mdating.models.year_grid import YearGrid
from mdating.runtime.devices import describe_device


@dataclass(frozen=True)
class MethodMetrics:
    """The metrics of one method: the model, or a baseline.

    Attributes:
        metrics: The means over the scored pages.
        error_interval: The 95% interval of the mean interval error. None for too few manuscripts.
    """

    metrics: Metrics
    error_interval: ConfidenceInterval | None

    def to_dict(self) -> JsonObject:
        """Convert to a value of `results` in the JSON output.

        Returns:
            Each metric, and `interval_error95`.
        """
        return {**self.metrics.to_dict(), "interval_error95": self.error_interval}


@dataclass(frozen=True, kw_only=True)
class EvaluationMetrics:
    """The metrics and metadata that `mdating evaluate` reports.

    Attributes:
        model_name: The name of the model's row in `metrics_by_method`.
        data_label: The name of the corpus, or a disclaimer if its pages are generated.
        is_generated: Whether the pages are generated.
        page_count: Number of dated pages in the corpus.
        manuscript_count: Number of named manuscripts in the corpus.
        test_page_count: Number of scored pages.
        hardware: The device that ran the model.
        notes: Caveats about the metrics.
        baseline_comparison: The model against the median baseline.
        score_summary: The model's metrics in detail.
        metrics_by_method: The metrics of the model and of the median baseline, by name.
        leaked_pages: The pages that were not scored because the model was trained on them or on their manuscripts.
        skipped_pages: The pages that were not scored because they have no catalogue date or no predicted date.
    """

    model_name: str
    data_label: str
    is_generated: bool
    page_count: int
    manuscript_count: int
    test_page_count: int
    hardware: str
    notes: list[str]
    baseline_comparison: BaselineComparison
    score_summary: ScoreSummary
    metrics_by_method: dict[str, MethodMetrics]
    leaked_pages: list[SkippedPage]
    skipped_pages: list[SkippedPage]

    def to_dict(self) -> JsonObject:
        """Convert to the JSON that `mdating evaluate --out` writes.

        Returns:
            Plain JSON values. A key that a run's `metrics.json` also has means the same in both.
        """
        return {
            "data": self.data_label,
            "generated": self.is_generated,
            "pages": self.page_count,
            "manuscripts": self.manuscript_count,
            "tested": self.test_page_count,
            "hardware": self.hardware,
            "notes": self.notes,
            "skipped": len(self.skipped_pages),
            "learned": len(self.leaked_pages),
            "main": self.model_name,
            "verdict": self.baseline_comparison.to_dict(),
            **self.score_summary.to_dict(),
            "results": {name: metrics.to_dict() for name, metrics in self.metrics_by_method.items()},
            "learned_pages": [asdict(page) for page in self.leaked_pages],
            "skipped_pages": [asdict(page) for page in self.skipped_pages],
        }


@dataclass(frozen=True, kw_only=True)
class ModelEvaluation:
    """A stored model's predictions for a corpus, divided into scored and unscored pages.

    Attributes:
        model: The stored model under evaluation.
        corpus: The dated test corpus.
        scored_pages: The pages that are new to the model and have a predicted date.
        leaked_pages: The pages that were not scored because the model was trained on them or on their manuscripts.
        skipped_pages: The pages that were not scored because they have no catalogue date or no predicted date.
    """

    model: Model
    corpus: Corpus
    scored_pages: ScoredPages
    leaked_pages: list[SkippedPage]
    skipped_pages: list[SkippedPage]

    @property
    def median_year(self) -> Tensor:
        """The median astronomical year of the scored pages' catalogue dates, which is the best constant prediction."""
        return self.scored_pages.ranges.mean(1).quantile(0.5)

    @property
    def median_baseline_scores(self) -> PageScores:
        """The scores `(N,)` of predicting `median_year` for every scored page."""
        scored_pages = self.scored_pages
        years = self.median_year.expand(len(scored_pages.entries))
        return compute_year_scores(years, scored_pages.ranges, scored_pages.year_grid)

    def compute_metrics(self, *, breakdown_columns: Sequence[str] = ()) -> EvaluationMetrics:
        """Compute the model's metrics, and compare them with the median baseline's.

        Args:
            breakdown_columns: Catalogue headers, in lower case, to break the metrics down by.

        Returns:
            The metrics.
        """
        scored_pages = self.scored_pages
        model_name = make_main_method_name(self.model.card.name)
        baseline_scores = self.median_baseline_scores
        baseline_comparison = compare_with_baselines(
            scored_pages.scores["interval_error"],
            {MEDIAN_BASELINE: baseline_scores["interval_error"]},
            scored_pages.groups,
        )
        return EvaluationMetrics(
            model_name=model_name,
            data_label=get_data_label(self.corpus),
            is_generated=self.corpus.is_generated,
            page_count=len(self.corpus.entries),
            manuscript_count=count_named_manuscripts(self.corpus.entries),
            test_page_count=len(scored_pages.entries),
            hardware=describe_device(self.model.feature_pipeline.device),
            notes=self._collect_notes(),
            baseline_comparison=baseline_comparison,
            score_summary=summarize_scores(scored_pages, breakdown_columns=breakdown_columns),
            metrics_by_method={
                model_name: self._compute_method_metrics(scored_pages.scores),
                MEDIAN_BASELINE: self._compute_method_metrics(baseline_scores),
            },
            leaked_pages=self.leaked_pages,
            skipped_pages=self.skipped_pages,
        )

    def _compute_method_metrics(self, scores: PageScores) -> MethodMetrics:
        error_interval = compute_reportable_interval(scores["interval_error"], self.scored_pages.groups)
        return MethodMetrics(average_scores(scores), error_interval)

    def _collect_notes(self) -> list[str]:
        scored_pages = self.scored_pages
        notes = []
        if self.leaked_pages:
            notes.append(f"The model learned from {len(self.leaked_pages)} pages or their manuscripts: none is scored.")
        if scored_pages.entries[0].split == "test":
            notes.append("Only the pages whose split is test in the catalogue are scored.")
        unfamiliar_count = sum(dating.status == "unfamiliar" for dating in scored_pages.datings)
        if unfamiliar_count:
            notes.append(f"{unfamiliar_count} of the scored pages are unlike the writing that the model learned from.")
        if not any(entry.manuscript or entry.writer for entry in scored_pages.entries):
            notes.append("No manuscripts are named. If pages share a book, the scores are less sure than they look.")
        group_count = len(scored_pages.groups.unique())
        if group_count < RELIABLE_GROUP_COUNT:
            notes.append(
                f"The scores rest on few independent manuscripts: {group_count}, "
                f"where {RELIABLE_GROUP_COUNT} are needed."
            )
        if self.corpus.is_generated:
            notes.append(f"These pages are a {GENERATED_DATA_LABEL}.")
        return notes


def select_test_pages(corpus: Corpus) -> Corpus:
    """Remove the pages that the catalogue's `split` column assigns to training.

    Args:
        corpus: A dated corpus, with or without that column.

    Returns:
        The corpus without those pages.

    Raises:
        MdatingError: If no page remains.
    """
    test_entries = [entry for entry in corpus.entries if entry.split != "train"]
    if not test_entries:
        raise MdatingError(f"No page of {corpus.root} is left to score: the catalogue's split is train for every page.")
    return replace(corpus, entries=test_entries)


def evaluate_model(model: Model, corpus: Corpus, datings: Sequence[Dating]) -> ModelEvaluation:
    """Pair a model's predictions with the catalogue dates, without the pages that it was trained on.

    Args:
        model: The stored model under evaluation.
        corpus: The dated test corpus.
        datings: The model's prediction for each of `corpus.entries`.

    Returns:
        The scored and the unscored pages.

    Raises:
        MdatingError: If no page can be scored.
    """
    leak_reasons = find_seen_pages(
        corpus.entries,
        is_training_image=[dating.is_training_page for dating in datings],
        training_manuscripts=find_training_manuscripts(model, corpus.entries),
    )
    scored_entries = []
    scored_datings = []
    leaked_pages = []
    skipped_pages = list(corpus.skipped)
    for index, (entry, dating) in enumerate(zip(corpus.entries, datings, strict=True)):
        page = entry.page
        if index in leak_reasons:
            leaked_pages.append(SkippedPage(page.file, page.number, leak_reasons[index]))
        elif dating.year is None:
            skipped_pages.append(SkippedPage(page.file, page.number, f"{dating.status}: {dating.note}"))
        else:
            scored_entries.append(entry)
            scored_datings.append(dating)
    if not scored_entries:
        causes = _describe_unscored_pages(leaked_pages, skipped_pages)
        raise MdatingError(f"No page of {corpus.root} is left to score: {causes}.")

    manuscripts = [entry.manuscript for entry in scored_entries]
    writers = [entry.writer for entry in scored_entries]
    images = [_get_image_name(entry) for entry in scored_entries]
    groups = torch.from_numpy(compute_group_ids(manuscripts, writers, images))
    year_grid = YearGrid.from_dates([entry.dates for entry in scored_entries])
    return ModelEvaluation(
        model=model,
        corpus=corpus,
        scored_pages=ScoredPages(scored_entries, scored_datings, groups, year_grid),
        leaked_pages=leaked_pages,
        skipped_pages=skipped_pages,
    )


def _get_image_name(entry: CorpusEntry) -> str:
    """Get a label that is equal for the regions of one image."""
    return f"{entry.page.file}, page {entry.page.number}"


def _describe_unscored_pages(leaked_pages: Sequence[SkippedPage], skipped_pages: Sequence[SkippedPage]) -> str:
    causes = []
    for pages, cause in (
        (leaked_pages, "overlap the model's training data"),
        (skipped_pages, "have no catalogue date or no predicted date"),
    ):
        if pages:
            example = pages[-1]
            causes.append(f"{len(pages)} {cause}, such as {example.file} ({example.reason})")
    return "; ".join(causes)
