"""Metrics by period and by catalogue column, and means over larger units than pages."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from mdating.evaluation.metrics import average_scores, compute_dating_scores, to_year_ranges
from mdating.evaluation.scored_pages import ScoredPages, group_indices_by_label
from mdating.inference.model_card import BreakdownRow, MetricBreakdowns, Metrics, Period

#: The headers that breakdown tables and their exports already have, besides the metrics' names.
_RESERVED_HEADERS = ("period", "pages", "manuscripts", "data", "notes")


def compute_breakdowns(scored_pages: ScoredPages, columns: Iterable[str]) -> MetricBreakdowns:
    """Break the metrics down by period and by catalogue columns, and average them over larger units.

    Args:
        scored_pages: The predictions and their catalogue dates.
        columns: Catalogue headers, in lower case. Repeated and empty columns are skipped.

    Returns:
        The breakdowns. A column whose header is reserved, such as `period`, is named `<header> column` in them.
    """
    year_grid = scored_pages.year_grid
    period_indices = year_grid.classify(scored_pages.ranges.mean(1)).tolist()
    periods: list[Period] = [year_grid.periods[index] for index in period_indices]

    by_column = {}
    for column in dict.fromkeys(columns):
        column_values = scored_pages.get_column_values(column)
        if not any(column_values):
            continue
        breakdown_name = column
        if column in _RESERVED_HEADERS or column in scored_pages.scores:
            breakdown_name = f"{column} column"
        by_column[breakdown_name] = _compute_rows(scored_pages, column_values)

    return MetricBreakdowns(
        means_by_unit=_compute_means_by_unit(scored_pages),
        by_period=_compute_rows(scored_pages, periods),
        by_column=by_column,
    )


def _compute_rows[Label: (str, Period)](
    scored_pages: ScoredPages, labels: Sequence[Label]
) -> tuple[BreakdownRow[Label], ...]:
    """Compute one row for each distinct value in the pages' `labels`, in sorted order."""
    rows = []
    for label, page_indices in sorted(group_indices_by_label(labels).items()):
        manuscripts = {scored_pages.manuscript_names[index] for index in page_indices}
        metrics = scored_pages.compute_subset_metrics(page_indices)
        rows.append(BreakdownRow(label, len(page_indices), len(manuscripts), metrics))
    return tuple(rows)


def _compute_means_by_unit(scored_pages: ScoredPages) -> dict[str, Metrics]:
    means_by_unit = {"manuscripts": _compute_macro_average(scored_pages, scored_pages.manuscript_names)}

    collections = scored_pages.get_column_values("collection")
    if any(collections):
        means_by_unit["collections"] = _compute_macro_average(scored_pages, collections)

    multi_page_manuscripts = [manuscript for manuscript in scored_pages.pooled_manuscripts if manuscript.page_count > 1]
    if multi_page_manuscripts:
        datings = [manuscript.dating for manuscript in multi_page_manuscripts]
        catalogue_dates = [manuscript.catalogue_dates for manuscript in multi_page_manuscripts]
        ranges = to_year_ranges(catalogue_dates, scored_pages.groups.device)
        scores = compute_dating_scores(datings, ranges, scored_pages.year_grid, errors_from=scored_pages.errors_from)
        means_by_unit["pooled dates"] = average_scores(scores)
    return means_by_unit


def _compute_macro_average(scored_pages: ScoredPages, labels: Sequence[str]) -> Metrics:
    """Average the scores so that each label counts once, however many pages have it."""
    label_means = [
        scored_pages.compute_subset_metrics(page_indices).to_dict()
        for page_indices in group_indices_by_label(labels).values()
    ]
    macro_means = {}
    for metric_name in scored_pages.scores:
        macro_means[metric_name] = fmean(means[metric_name] for means in label_means)
    return Metrics(**macro_means)
