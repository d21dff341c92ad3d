"""Writing the report, metrics and predictions of a training run, and printing its results."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from rich.console import Console

from mdating.corpus.pages.names import escape_file_name
from mdating.evaluation.run_files import METRICS_FILE_NAME, PREDICTIONS_FILE_NAME
from mdating.inference.model_card import BaseModelInfo, ModelCard
from mdating.io.atomic_write import write_csv, write_text
from mdating.report.console import print_tables
from mdating.report.html import write_html
from mdating.report.runs.export import ExportFormat, export_tables_and_figures
from mdating.report.runs.figures import render_figures
from mdating.report.runs.paper_tables import make_ablation_tables
from mdating.report.runs.plots import plot_run
from mdating.report.runs.score_tables import (
    make_detail_tables,
    make_metrics_table,
    make_reliability_table,
    make_skipped_pages_table,
    print_conclusion,
)
from mdating.report.runs.tables import (
    make_counts_table,
    make_durations_table,
    make_overview_table,
    make_sources_table,
)
from mdating.report.table import Table
from mdating.training.run_metrics import RunMetrics, compute_run_metrics
from mdating.training.run_summary import RunSummary
from mdating.training.timing import record_duration

_SKIPPED_FILE_NAME = "skipped.csv"


def write_run_report(
    summary: RunSummary,
    output_directory: Path,
    console: Console,
    *,
    breakdown_columns: Sequence[str] = (),
    export_formats: Sequence[ExportFormat] = (),
) -> None:
    """Write `corpus.txt`, `predictions.csv`, `skipped.csv`, `report.html` and `metrics.json`, and print the results.

    Args:
        summary: The run's results. The time to draw the figures is added to its `durations`.
        output_directory: The run directory.
        console: The console to print the main tables and the conclusion to.
        breakdown_columns: Catalogue headers, in lower case, to break the metrics down by.
        export_formats: The formats in which to also write each table and figure as a file.

    Raises:
        MdatingError: If a file in `output_directory` cannot be written.
    """
    card = summary.model.card
    corpus_root = summary.dataset.corpus.root.resolve()
    write_text(output_directory / "corpus.txt", escape_file_name(f"{corpus_root}\n"))
    _write_predictions(output_directory / PREDICTIONS_FILE_NAME, summary)
    _write_skipped_pages(output_directory / _SKIPPED_FILE_NAME, summary)

    with record_duration(summary.durations, "report"):
        figures = plot_run(summary)
        rendered_figures = render_figures(figures, is_generated=card.is_generated)
    metrics = compute_run_metrics(summary, breakdown_columns=breakdown_columns)
    overview_table = make_overview_table(summary.experiment, metrics)
    ablation_tables = make_ablation_tables(summary.experiment, metrics)
    score_tables = _make_score_tables(summary, metrics)
    data_tables = _make_data_tables(summary, metrics)
    remarks = _collect_remarks(metrics)

    write_html(
        output_directory / "report.html",
        "run.html",
        card=card,
        metrics=metrics,
        baseline_comparison=metrics.baseline_comparison,
        remarks=remarks,
        notes=card.notes,
        overview_tables=[overview_table, *ablation_tables],
        figures=rendered_figures,
        detail_tables=[*score_tables, *data_tables],
        settings_json=json.dumps(metrics.final_pipeline.to_dict(), indent=1, ensure_ascii=False),
    )
    # An exported table is read without the report, so it repeats the caveats about its scores.
    annotated_tables = [
        replace(table, notes=[*table.notes, *card.notes]) for table in (overview_table, *ablation_tables, *score_tables)
    ]
    export_tables_and_figures(
        [*annotated_tables, *data_tables],
        figures,
        output_directory,
        formats=export_formats,
        data_label=card.data_label,
    )
    write_text(output_directory / METRICS_FILE_NAME, json.dumps(metrics.to_dict(), indent=1))

    print_tables(console, [*ablation_tables, overview_table])
    _print_run_conclusion(console, metrics, remarks)


def _write_predictions(path: Path, summary: RunSummary) -> None:
    """Write the main pipeline's prediction for each held-out page, in the order of the corpus."""
    result = summary.main_result
    datings_by_index = dict(zip(result.test_indices.tolist(), result.datings, strict=True))
    disclaimer_column = _make_disclaimer_column(summary.model.card)
    fold_names_by_index: dict[int, str] = {}
    for name, fold in zip(summary.outer_folds.names, summary.outer_folds.folds, strict=True):
        fold_names_by_index |= dict.fromkeys(fold.held_out.tolist(), name)
    rows = []
    for page_index in sorted(datings_by_index):
        entry = summary.dataset.entries[page_index]
        row = {
            **datings_by_index[page_index].to_row(hijri=summary.model.shows_hijri_years),
            "region": str(entry.page.region or ""),
            "manuscript": entry.manuscript,
            "not_before": entry.dates.not_before,
            "not_after": entry.dates.not_after,
            "fold": fold_names_by_index[page_index],
            **disclaimer_column,
        }
        rows.append(row)
    write_csv(path, list(rows[0]), rows)


def _write_skipped_pages(path: Path, summary: RunSummary) -> None:
    disclaimer_column = _make_disclaimer_column(summary.model.card)
    rows = [asdict(page) | disclaimer_column for page in summary.dataset.skipped_pages]
    write_csv(path, ["file", "page", "reason", *disclaimer_column], rows)


def _make_disclaimer_column(card: ModelCard) -> dict[str, str]:
    """Make the CSV cell that marks a row as generated, or no cell for real pages."""
    if card.is_generated:
        return {"data": card.data_label}
    return {}


def _make_score_tables(summary: RunSummary, metrics: RunMetrics) -> list[Table]:
    """Make the tables of the main pipeline's scores in detail."""
    detail_tables = make_detail_tables(
        metrics.score_summary,
        beats_controls=metrics.baseline_comparison.beats_controls,
        hijri=summary.model.shows_hijri_years,
    )
    tables = [make_metrics_table(metrics.score_summary), *detail_tables]
    if metrics.card.reliability:
        tables.insert(1, make_reliability_table(metrics.card.reliability, hijri=summary.model.shows_hijri_years))
    return tables


def _make_data_tables(summary: RunSummary, metrics: RunMetrics) -> list[Table]:
    """Make the tables that have no scores."""
    return [
        make_counts_table(summary),
        make_sources_table(metrics.card),
        make_skipped_pages_table(metrics.leaked_pages, title="Not scored", full_list_location=METRICS_FILE_NAME),
        make_skipped_pages_table(
            summary.dataset.skipped_pages, title="Left out", full_list_location=_SKIPPED_FILE_NAME
        ),
        make_durations_table(metrics),
    ]


def _collect_remarks(metrics: RunMetrics) -> list[str]:
    """Collect the sentences about the base model, the published figures and the learning curve."""
    remarks = []
    if metrics.card.base:
        remarks.append(_describe_base_model(metrics.card.base))
    if metrics.is_paper_protocol and metrics.paper_comparison is None:
        remarks.append("This corpus is not recognized as the paper's dataset, so no published figures are shown.")
    if metrics.learning_curve:
        remarks.append(metrics.learning_curve.advice)
    return remarks


def _describe_base_model(base: BaseModelInfo) -> str:
    description = f"The base is the model {base.name}, of {base.page_count} pages from {base.data_label}."
    if base.keep:
        return f"{description} Validation kept those pages, with keep = {base.keep:g}."
    return f"{description} Those pages are not used for writing like that of the new pages."


def _print_run_conclusion(console: Console, metrics: RunMetrics, remarks: Sequence[str]) -> None:
    card = metrics.card
    scope = (
        f"{card.data_label}: {metrics.page_count} pages, split {card.split_description}; {card.test_page_count} tested."
    )
    notes = list(card.notes)
    if metrics.skipped_page_count:
        notes.append(f"Left out: {metrics.skipped_page_count}; see {_SKIPPED_FILE_NAME}.")
    print_conclusion(console, metrics.baseline_comparison, introduction=[scope, *remarks], notes=notes)
