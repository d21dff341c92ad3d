"""The analysis of one model's scored pages, which training runs and `mdating evaluate` both report."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from mdating.evaluation.breakdown_columns import MODEL_CARD_COLUMNS, find_categorical_columns
from mdating.evaluation.breakdowns import compute_breakdowns
from mdating.evaluation.error_analysis import (
    ContradictedManuscript,
    MisdatedPage,
    find_contradicted_manuscripts,
    find_worst_pages,
)
from mdating.evaluation.scored_pages import ScoredPages
from mdating.evaluation.significance import ConfidenceInterval, compute_reportable_interval
from mdating.inference.model_card import JsonObject, MetricBreakdowns, Metrics


@dataclass(frozen=True, kw_only=True)
class ScoreSummary:
    """One model's metrics, with their uncertainty, their breakdowns, and the largest errors.

    Attributes:
        metrics: The means over pages.
        confidence_intervals: The 95% interval of each mean, by metric name. None for too few manuscripts.
        unfamiliar_fraction: Fraction of the pages whose status is `unfamiliar`.
        breakdowns: The metrics by period, by catalogue column, and over larger units than pages.
        worst_pages: The pages with the largest interval error.
        contradicted_manuscripts: The manuscripts whose pooled interval is furthest from their catalogue date.
    """

    metrics: Metrics
    confidence_intervals: dict[str, ConfidenceInterval | None]
    unfamiliar_fraction: float
    breakdowns: MetricBreakdowns
    worst_pages: list[MisdatedPage]
    contradicted_manuscripts: list[ContradictedManuscript]

    def to_dict(self) -> JsonObject:
        """Convert to top-level keys of `metrics.json`.

        Returns:
            Each metric, `intervals95`, `unfamiliar`, the breakdowns' keys, `worst_pages` and `contradicted`.
        """
        return {
            **self.metrics.to_dict(),
            "intervals95": self.confidence_intervals,
            "unfamiliar": self.unfamiliar_fraction,
            **self.breakdowns.to_dict(),
            "worst_pages": [page.to_dict() for page in self.worst_pages],
            "contradicted": [manuscript.to_dict() for manuscript in self.contradicted_manuscripts],
        }


def summarize_scores(scored_pages: ScoredPages, *, breakdown_columns: Sequence[str] = ()) -> ScoreSummary:
    """Analyze a model's scores.

    Args:
        scored_pages: The pages and the model's predictions.
        breakdown_columns: Catalogue headers, in lower case, to break the metrics down by. The columns of the model
            card, and user-defined columns with few values, are always included.

    Returns:
        The summary.
    """
    columns = [*MODEL_CARD_COLUMNS, *breakdown_columns, *find_categorical_columns(scored_pages)]
    confidence_intervals = {
        metric_name: compute_reportable_interval(scores, scored_pages.groups)
        for metric_name, scores in scored_pages.scores.items()
    }
    return ScoreSummary(
        metrics=scored_pages.metrics,
        confidence_intervals=confidence_intervals,
        unfamiliar_fraction=fmean(dating.status == "unfamiliar" for dating in scored_pages.datings),
        breakdowns=compute_breakdowns(scored_pages, columns),
        worst_pages=find_worst_pages(scored_pages),
        contradicted_manuscripts=find_contradicted_manuscripts(scored_pages),
    )
