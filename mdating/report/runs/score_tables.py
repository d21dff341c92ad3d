"""The conclusion and the tables of one model's scores, for training runs and for `mdating evaluate`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rich.console import Console

from mdating.corpus.labels.entries import SkippedPage
from mdating.evaluation.baseline_comparison import BaselineComparison
from mdating.evaluation.error_analysis import DateDiscrepancy
from mdating.evaluation.score_summary import ScoreSummary
from mdating.inference.model_card import BreakdownRow, MetricBreakdowns, Period, ReliabilityTest
from mdating.report.console import make_plain_text
from mdating.report.formatting import METRIC_HEADERS, format_page_name, format_year_range
from mdating.report.runs.labels import (
    format_period,
    format_score,
    get_metric_label,
    make_interval_cell,
    make_interval_columns,
)
from mdating.report.table import Record, Table

_METRIC_NAMES = (*METRIC_HEADERS, "bias")
_DISCREPANCY_HEADERS = ("Catalogue", "Writing", "80% interval", get_metric_label("interval_error"), "Status")
_MAX_SKIPPED_ROW_COUNT = 50


def print_conclusion(
    console: Console, comparison: BaselineComparison, *, introduction: Sequence[str], notes: Sequence[str]
) -> None:
    """Print what was scored, whether the model beats its baselines, and the caveats.

    Args:
        console: The console to print to.
        comparison: The model against its baselines.
        introduction: Lines to print before the comparison.
        notes: Caveats to print after it, in yellow.
    """
    lines = [make_plain_text("")]
    lines += [make_plain_text(line) for line in introduction]
    lines.append(make_plain_text(comparison.headline, style="bold"))
    lines += [make_plain_text(line) for line in comparison.details]
    lines += [make_plain_text(note, style="yellow") for note in notes]
    console.print(*lines, sep="\n")


def make_metrics_table(summary: ScoreSummary) -> Table:
    """Tabulate each metric with its 95% interval, and its means over groups of pages, such as manuscripts.

    Args:
        summary: A model's scores.

    Returns:
        A table with one row for each metric.
    """
    means_by_unit = summary.breakdowns.means_by_unit
    rows = []
    for metric_name in _METRIC_NAMES:
        page_mean = format_score(metric_name, getattr(summary.metrics, metric_name))
        interval_cell = make_interval_cell(metric_name, summary.confidence_intervals[metric_name])
        unit_means = [format_score(metric_name, getattr(means, metric_name)) for means in means_by_unit.values()]
        rows.append((get_metric_label(metric_name), page_mean, interval_cell, *unit_means))

    records = []
    for unit, means in {"pages": summary.metrics, **means_by_unit}.items():
        for metric_name, value in means.to_dict().items():
            interval = summary.confidence_intervals[metric_name] if unit == "pages" else None
            records.append({"measure": metric_name, "over": unit, "score": value, **make_interval_columns(interval)})

    headers = ("Measure", "Over pages", "95% interval", *(f"Over {unit}" for unit in means_by_unit))
    caption = (
        "Errors and widths are in solar years, and a positive bias means dates that are too late. The intervals come "
        "from resampling manuscripts. In a mean over manuscripts or collections, each counts once. Pooled dates are "
        "those of the manuscripts with several pages."
    )
    return Table("Measures", headers, rows, caption=caption, records=records)


def make_detail_tables(summary: ScoreSummary, *, beats_controls: bool, hijri: bool) -> list[Table]:
    """Tabulate the breakdowns and the largest errors.

    Args:
        summary: A model's scores.
        beats_controls: Whether the model is significantly better than its controls.
        hijri: Whether to show Hijri years too.

    Returns:
        One table for each breakdown, then the contradicted manuscripts, then the worst pages.
    """
    return [
        *make_breakdown_tables(summary.breakdowns, hijri=hijri).values(),
        _make_contradictions_table(summary, beats_controls=beats_controls, hijri=hijri),
        make_worst_pages_table(summary, hijri=hijri),
    ]


def make_breakdown_tables(breakdowns: MetricBreakdowns, *, hijri: bool) -> dict[str, Table]:
    """Tabulate the metrics by period and by each catalogue column.

    Args:
        breakdowns: A model's breakdowns.
        hijri: Whether to show Hijri years too.

    Returns:
        The tables, under the key `period` and under the keys of `breakdowns.by_column`.
    """
    period_labels = [format_period(row.label, hijri=hijri) for row in breakdowns.by_period]
    period_keys = [make_period_columns(row.label) for row in breakdowns.by_period]
    tables = {"period": _make_breakdown_table("period", breakdowns.by_period, labels=period_labels, keys=period_keys)}
    for column, rows in breakdowns.by_column.items():
        labels = [row.label or "(empty)" for row in rows]
        tables[column] = _make_breakdown_table(column, rows, labels=labels, keys=[{column: row.label} for row in rows])
    return tables


def make_reliability_table(reliability: ReliabilityTest, *, hijri: bool) -> Table:
    """Tabulate the metrics of a saved model's own calibration, by the century of its prediction.

    Args:
        reliability: The figures of the model's card.
        hijri: Whether to show Hijri years too.

    Returns:
        A table with one row for each predicted century.
    """
    rows = reliability.by_predicted_century
    labels = [format_period(row.label, hijri=hijri) for row in rows]
    keys = [make_period_columns(row.label) for row in rows]
    caption = "The intervals are those of the saved model."
    if reliability.is_calibration_data:
        caption += " These are its validation pages, on which its settings were chosen and its intervals calibrated."
    return replace(_make_breakdown_table("predicted century", rows, labels=labels, keys=keys), caption=caption)


def make_worst_pages_table(summary: ScoreSummary, *, hijri: bool) -> Table:
    """Tabulate the pages with the largest interval error.

    Args:
        summary: A model's scores.
        hijri: Whether to show Hijri years too.

    Returns:
        A table with one row for each of `summary.worst_pages`.
    """
    rows = []
    for page in summary.worst_pages:
        page_name = format_page_name(page.file, page.page_number)
        rows.append((page_name, *_format_discrepancy(page.discrepancy, hijri=hijri)))
    return Table(
        "Worst pages", ("Page", *_DISCREPANCY_HEADERS), rows, records=[page.to_dict() for page in summary.worst_pages]
    )


def make_skipped_pages_table(pages: Sequence[SkippedPage], *, title: str, full_list_location: str) -> Table:
    """Tabulate the first 50 of the pages that were not scored.

    Args:
        pages: The pages, each with the reason.
        title: The start of the table's title.
        full_list_location: The file that lists all of `pages`, for the title.

    Returns:
        A table with one row for each listed page.
    """
    rows = [(format_page_name(page.file, page.page), page.reason) for page in pages[:_MAX_SKIPPED_ROW_COUNT]]
    return Table(f"{title} ({len(pages)}; all are in {full_list_location})", ("File", "Reason"), rows)


def make_period_columns(period: Period) -> Record:
    """Convert a period to the two columns of a CSV row.

    Args:
        period: Its first and last year, negative for BCE.

    Returns:
        The columns `period_start` and `period_end`.
    """
    first_year, last_year = period
    return {"period_start": first_year, "period_end": last_year}


def _make_breakdown_table(
    name: str, breakdown_rows: Sequence[BreakdownRow[Any]], *, labels: Sequence[str], keys: Sequence[Record]
) -> Table:
    """Tabulate a breakdown, whose rows are identified by `labels` in the table and by `keys` in its records."""
    rows = []
    records = []
    for row, label, key in zip(breakdown_rows, labels, keys, strict=True):
        means = row.metrics.to_dict()
        metric_cells = [format_score(metric_name, means.get(metric_name)) for metric_name in _METRIC_NAMES]
        rows.append((label, row.page_count, row.manuscript_count, *metric_cells))
        records.append({**key, "pages": row.page_count, "manuscripts": row.manuscript_count, **means})
    headers = (name.capitalize(), "Pages", "Manuscripts", *map(get_metric_label, _METRIC_NAMES))
    return Table(f"By {name}", headers, rows, records=records)


def _make_contradictions_table(summary: ScoreSummary, *, beats_controls: bool, hijri: bool) -> Table:
    rows = [
        (manuscript.name, manuscript.page_count, *_format_discrepancy(manuscript.discrepancy, hijri=hijri))
        for manuscript in summary.contradicted_manuscripts
    ]
    caption = (
        "The pooled interval of each misses its catalogue date, and the surest misses come first. Up to one in five "
        "rightly dated manuscripts is expected to miss. Look for a slip in the catalogue, a date copied from the "
        "exemplar, a later leaf, or an old-fashioned hand."
    )
    if not beats_controls:
        caption = f"The model does not beat its controls here, so doubt it before the catalogue. {caption}"
    records = [manuscript.to_dict() for manuscript in summary.contradicted_manuscripts]
    headers = ("Manuscript", "Pages", *_DISCREPANCY_HEADERS)
    return Table("Dates that the writing contradicts most", headers, rows, caption=caption, records=records)


def _format_discrepancy(discrepancy: DateDiscrepancy, *, hijri: bool) -> list[object]:
    """Format the cells under `_DISCREPANCY_HEADERS`."""
    catalogue_dates = discrepancy.catalogue_dates
    dating = discrepancy.dating
    return [
        format_year_range(catalogue_dates.not_before, catalogue_dates.not_after, hijri=hijri),
        format_year_range(dating.year, hijri=hijri),
        format_year_range(dating.earliest, dating.latest, hijri=hijri),
        discrepancy.interval_error,
        dating.status,
    ]
