"""The table and the figure of `mdating compare`."""

from statistics import fmean
from typing import TYPE_CHECKING

from mdating.corpus.validation import MIN_GROUP_COUNT, RELIABLE_GROUP_COUNT
from mdating.evaluation.run_comparison import MetricDifference, RunComparison
from mdating.evaluation.sample_statistics import compute_sample_std
from mdating.report.runs.labels import (
    IS_HIGHER_BETTER,
    find_best_values,
    format_difference,
    format_score,
    get_metric_label,
    make_interval_cell,
)
from mdating.report.table import NumberCell, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLOTTED_METRICS = ("interval_error", "mae")

#: The figure's height in inches is the margin, plus one row for each run.
_FIGURE_MARGIN_HEIGHT = 1.5
_FIGURE_ROW_HEIGHT = 0.35


def make_difference_table(comparison: RunComparison) -> Table:
    """Tabulate each run's differences from the baseline run.

    Args:
        comparison: The runs' differences.

    Returns:
        A table with one row for each run and metric.
    """
    rows = [_format_row(difference) for difference in comparison.differences]
    caption = (
        f"Means over the same {comparison.page_count} test pages. The intervals come from resampling their "
        f"{comparison.manuscript_count} manuscripts, and each holds for one comparison alone."
    )
    if comparison.manuscript_count < MIN_GROUP_COUNT:
        caption += f" Below {MIN_GROUP_COUNT} manuscripts there are none."
    elif comparison.manuscript_count < RELIABLE_GROUP_COUNT:
        caption += f" Below about {RELIABLE_GROUP_COUNT} manuscripts they are rough."
    if any(len(item.run_scores) > 1 or len(item.baseline_scores) > 1 for item in comparison.differences):
        caption += " A group of runs has its mean ± sample standard deviation; the intervals are those of these means."
    headers = ("Run", "Measure", "Score", "Baseline", "Difference", "95% interval", "Verdict")
    return Table(f"Against {comparison.baseline_name}", headers, rows, caption=caption, notes=comparison.notes)


def plot_differences(comparison: RunComparison) -> Figure:
    """Plot each run's difference from the baseline run in interval error and in MAE, with its 95% interval.

    Args:
        comparison: The runs' differences.

    Returns:
        A figure with one subplot for each of the two metrics.
    """
    # This imports Matplotlib, which is slow to load and is not needed for the table.
    from mdating.report.runs.figures import NEUTRAL_COLOUR, PRIMARY_COLOUR, add_data_disclaimer, create_figure

    figure, all_axes = create_figure(subplot_count=len(_PLOTTED_METRICS))
    all_axes[-1].tick_params(labelleft=False)
    for axes, metric_name in zip(all_axes, _PLOTTED_METRICS, strict=True):
        differences = [difference for difference in comparison.differences if difference.metric_name == metric_name]
        run_count = len(differences)
        positions = range(run_count)
        means = [difference.comparison.difference for difference in differences]
        for position, difference in enumerate(differences):
            interval = difference.comparison.reportable_interval
            if interval:
                axes.hlines(position, interval.low, interval.high, color=PRIMARY_COLOUR)
        axes.scatter(means, positions, color=PRIMARY_COLOUR)
        axes.axvline(0, color=NEUTRAL_COLOUR, linewidth=1)
        axes.set_yticks(positions, [difference.run_name for difference in differences], parse_math=False)
        axes.set_ylim(run_count - 0.5, -0.5)  # inverted, so that the first run is at the top
        axis_label = f"{get_metric_label(metric_name)}, minus that of\n{comparison.baseline_name}"
        axes.set_xlabel(axis_label, parse_math=False)
    figure.set_figheight(_FIGURE_MARGIN_HEIGHT + _FIGURE_ROW_HEIGHT * run_count)
    if comparison.data_label:
        add_data_disclaimer(figure, comparison.data_label)
    return figure


def _format_row(difference: MetricDifference) -> tuple[object, ...]:
    metric_name = difference.metric_name
    score_texts = [
        format_score(metric_name, fmean(scores), std=compute_sample_std(scores))
        for scores in (difference.run_scores, difference.baseline_scores)
    ]
    best_flags = find_best_values(metric_name, [difference.score, difference.baseline_score])
    return (
        difference.run_name,
        get_metric_label(metric_name),
        *(NumberCell(text, is_best=is_best) for text, is_best in zip(score_texts, best_flags, strict=True)),
        format_difference(metric_name, difference.comparison.difference),
        make_interval_cell(metric_name, difference.comparison.reportable_interval, signed=True),
        _describe_significance(difference),
    )


def _describe_significance(difference: MetricDifference) -> str:
    comparison = difference.comparison
    if not comparison.has_enough_groups:
        return "too few to tell"
    if comparison.interval.low <= 0 <= comparison.interval.high:
        return "could be chance"
    is_higher = comparison.difference > 0
    if difference.metric_name not in IS_HIGHER_BETTER:
        return "higher" if is_higher else "lower"
    return "better" if is_higher == IS_HIGHER_BETTER[difference.metric_name] else "worse"
