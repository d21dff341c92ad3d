"""The console output and the HTML report of `mdating evaluate`."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from mdating.evaluation.method_names import MEDIAN_BASELINE
from mdating.evaluation.model_evaluation import EvaluationMetrics, ModelEvaluation
from mdating.report.console import print_tables
from mdating.report.html import write_html
from mdating.report.runs.score_tables import (
    make_breakdown_tables,
    make_detail_tables,
    make_metrics_table,
    make_skipped_pages_table,
    make_worst_pages_table,
    print_conclusion,
)
from mdating.report.table import Table


def print_evaluation(
    console: Console, evaluation: ModelEvaluation, metrics: EvaluationMetrics, *, breakdown_columns: Sequence[str] = ()
) -> None:
    """Print the main tables, and then the conclusion.

    Args:
        console: The console to print to.
        evaluation: The scored and unscored pages.
        metrics: The metrics of `evaluation`.
        breakdown_columns: The catalogue headers whose breakdowns to print, besides that by period.
    """
    hijri = evaluation.model.shows_hijri_years
    score_summary = metrics.score_summary
    # The breakdown by a column whose header is reserved has the suffix " column".
    requested_names = {"period", *breakdown_columns, *(f"{column} column" for column in breakdown_columns)}
    breakdown_tables = make_breakdown_tables(score_summary.breakdowns, hijri=hijri)
    tables = [
        *_make_unscored_tables(evaluation),
        make_worst_pages_table(score_summary, hijri=hijri),
        *(table for name, table in breakdown_tables.items() if name in requested_names),
        make_metrics_table(score_summary),
    ]
    print_tables(console, tables)
    print_conclusion(console, metrics.baseline_comparison, introduction=[_describe_scope(metrics)], notes=metrics.notes)


def write_evaluation_report(path: Path, evaluation: ModelEvaluation, metrics: EvaluationMetrics) -> None:
    """Write a self-contained HTML report.

    Args:
        path: The file to write.
        evaluation: The scored and unscored pages.
        metrics: The metrics of `evaluation`.

    Raises:
        MdatingError: If `path` cannot be written.
    """
    # These import Matplotlib, which is slow to load and is not needed without a report.
    from mdating.report.runs.figures import render_figures
    from mdating.report.runs.score_plots import plot_scores

    hijri = evaluation.model.shows_hijri_years
    figures = plot_scores(
        evaluation.scored_pages,
        model_name=metrics.model_name,
        errors_by_method={MEDIAN_BASELINE: evaluation.median_baseline_scores["mae"]},
        median_year=float(evaluation.median_year),
        hijri=hijri,
    )
    score_tables = make_detail_tables(
        metrics.score_summary, beats_controls=metrics.baseline_comparison.beats_controls, hijri=hijri
    )
    write_html(
        path,
        "evaluation.html",
        card=evaluation.model.card,
        metrics=metrics,
        baseline_comparison=metrics.baseline_comparison,
        scope=_describe_scope(metrics),
        notes=metrics.notes,
        overview_tables=[make_metrics_table(metrics.score_summary)],
        figures=render_figures(figures, is_generated=metrics.is_generated),
        detail_tables=[*score_tables, *_make_unscored_tables(evaluation)],
    )


def _make_unscored_tables(evaluation: ModelEvaluation) -> list[Table]:
    pages_by_title = {
        "Learned by the model, and not scored": evaluation.leaked_pages,
        "Left out": evaluation.skipped_pages,
    }
    return [
        make_skipped_pages_table(pages, title=title, full_list_location="the file of --out")
        for title, pages in pages_by_title.items()
    ]


def _describe_scope(metrics: EvaluationMetrics) -> str:
    return (
        f"{metrics.data_label}: {metrics.test_page_count} of {metrics.page_count} dated pages were scored, "
        f"with the model {metrics.model_name} as it is."
    )
