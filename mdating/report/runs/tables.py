"""The tables that every training run has."""

from mdating.evaluation.method_names import PAGE_SPLIT_CONTROL, THUMBNAIL_PAGE_SPLIT_CONTROL
from mdating.inference.model_card import ModelCard
from mdating.report.formatting import METRIC_HEADERS
from mdating.report.runs.labels import (
    find_best_values,
    format_period,
    format_score,
    get_metric_label,
    make_interval_cell,
    make_interval_columns,
)
from mdating.report.runs.score_tables import make_period_columns
from mdating.report.table import NumberCell, Table
from mdating.training.experiment import Experiment
from mdating.training.run_metrics import RunMetrics
from mdating.training.run_summary import RunSummary

#: These methods are tested with a leak, so they are never marked as the best.
_PAGE_SPLIT_METHODS = (PAGE_SPLIT_CONTROL, THUMBNAIL_PAGE_SPLIT_CONTROL)


def make_overview_table(experiment: Experiment, metrics: RunMetrics) -> Table:
    """Tabulate the held-out metrics of the main pipeline, its baselines and its controls.

    Args:
        experiment: The run's specification.
        metrics: The run's metrics.

    Returns:
        A table with one row for each method that is not part of an ablation.
    """
    ablation_pipelines = experiment.ablation_pipelines
    methods = {name: method for name, method in metrics.metrics_by_method.items() if name not in ablation_pipelines}
    columns = []
    for metric_name in METRIC_HEADERS:
        values = {name: getattr(method.metrics, metric_name) for name, method in methods.items()}
        candidates = [None if name in _PAGE_SPLIT_METHODS else value for name, value in values.items()]
        best_flags = find_best_values(metric_name, candidates)
        columns.append(
            [
                NumberCell(format_score(metric_name, value), is_best=is_best)
                for value, is_best in zip(values.values(), best_flags, strict=True)
            ]
        )
    columns.append([make_interval_cell("interval_error", method.error_interval) for method in methods.values()])
    rows = list(zip(methods, *columns, strict=True))

    records = []
    for name, method in methods.items():
        interval_columns = make_interval_columns(method.error_interval, prefix="interval_error_")
        records.append({"method": name, **method.metrics.to_dict(), **interval_columns})
    mae_origin = "its middle" if metrics.errors_from == "catalogue" else "the median of its period"
    caption = (
        f"Interval error is the distance to the catalogue's range, and MAE to {mae_origin}. Coverage and width are "
        "those of the fold models' 80% intervals. The last column comes from resampling manuscripts. A thumbnail is "
        "too small to read: if it scores well, the photographs give the dates away. With pages shuffled, a model can "
        "meet books from its training: any gain is a leak, not skill."
    )
    reliability = metrics.card.reliability
    if reliability and reliability.is_calibration_data:
        caption += " The saved model has its own calibration: see the table by predicted century."
    headers = ("Method", *map(get_metric_label, METRIC_HEADERS), "Interval error, 95%")
    return Table("Held-out pages", headers, rows, caption=caption, records=records)


def make_counts_table(summary: RunSummary) -> Table:
    """Tabulate the number of pages in each period and on each side of the split, as both papers' Table 1 does.

    Args:
        summary: The run's results.

    Returns:
        A table with one row for each period, and one for the total. Cross-validation has a column for each fold.
    """
    samples = summary.dataset.samples
    outer_folds = summary.outer_folds
    caption = f"The split is {outer_folds.description}."
    if len(outer_folds.folds) == 1:
        (fold,) = outer_folds.folds
        indices_by_split = {"training": fold.train, "test": fold.held_out}
    else:
        caption += " Each fold is tested once, after training on all other pages."
        indices_by_split = {
            f"fold {name}": fold.held_out for name, fold in zip(outer_folds.names, outer_folds.folds, strict=True)
        }

    periods = samples.timeline.periods
    classes = samples.classes
    counts_by_split = {
        name: classes[indices].bincount(minlength=len(periods)).tolist() for name, indices in indices_by_split.items()
    }
    totals = classes.bincount(minlength=len(periods)).tolist()
    unassigned_counts = [total - sum(counts) for total, *counts in zip(totals, *counts_by_split.values(), strict=True)]
    if any(unassigned_counts):
        counts_by_split["not tested"] = unassigned_counts

    labels = [format_period(period, hijri=summary.model.shows_hijri_years) for period in periods]
    rows = list(zip(labels, totals, *counts_by_split.values(), strict=True))
    rows.append(("Total", sum(totals), *map(sum, counts_by_split.values())))
    records = []
    for index, period in enumerate(periods):
        for name, counts in counts_by_split.items():
            records.append({**make_period_columns(period), "split": name, "pages": counts[index]})
    headers = ("Period", "Pages", *(name[0].upper() + name[1:] for name in counts_by_split))
    return Table("Pages by period and split", headers, rows, caption=caption, records=records)


def make_sources_table(card: ModelCard) -> Table:
    """Tabulate the sources of a model's training pages.

    Args:
        card: The model's card.

    Returns:
        A table with one row for each source.
    """
    rows = [(source.credit, source.licence, source.page_count) for source in card.sources]
    return Table("Sources", ("Credit", "Licence", "Pages"), rows)


def make_durations_table(metrics: RunMetrics) -> Table:
    """Tabulate the duration of each stage of a run.

    Args:
        metrics: The run's metrics.

    Returns:
        A table with one row for each stage.
    """
    return Table("Time", ("Stage", "Seconds"), list(metrics.durations.items()), caption=f"On {metrics.card.hardware}.")
