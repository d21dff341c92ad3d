"""The tables of the two papers, in their layout, with the published figures where they apply."""

from collections.abc import Mapping
from typing import NamedTuple

from mdating.corpus.validation import MIN_GROUP_COUNT
from mdating.evaluation.method_names import format_method_name
from mdating.evaluation.paper_comparison import PaperComparison
from mdating.evaluation.published_results import TABLE_COLUMNS, AblationKind, PublishedTable
from mdating.report.formatting import METRIC_HEADERS
from mdating.report.runs.labels import (
    find_best_values,
    format_difference,
    format_score,
    get_metric_label,
    get_row_label,
    make_interval_cell,
    make_interval_columns,
)
from mdating.report.table import NumberCell, Record, Table
from mdating.training.ablations import Ablation
from mdating.training.experiment import Experiment
from mdating.training.run_metrics import KOOPMANS_METRICS, RunMetrics

#: The metrics that uncalibrated pipelines have. The CSV files have all of them.
_YEAR_METRICS = ("interval_error", "mae", "accuracy", "cs25")

#: The papers print this many decimal places.
_DECIMALS = 2

_HELD_OUT_TITLES: dict[AblationKind, str] = {
    "views": "Views alone, concatenated and fused (the paper's Table 2)",
    "hierarchies": "Hierarchies (the paper's Table 3)",
    "augmentation": "Each feature without and with augmentation, on the held-out pages",
}
_BOLD_CAPTION = "The best value of each column is in bold."
_HIERARCHY_CAPTION = "The hierarchies A2 to A5 are mdating's interpretations of the paper's text."


class _Score(NamedTuple):
    """A metric's value, with its sample standard deviation over validation splits if it has one."""

    mean: float
    std: float | None = None


#: Scores by method name, and then by metric name.
type _ScoresByMethod = Mapping[str, Mapping[str, _Score]]


def make_ablation_tables(experiment: Experiment, metrics: RunMetrics) -> list[Table]:
    """Tabulate the ablations, as in the paper that they come from.

    Args:
        experiment: The run's specification.
        metrics: The run's metrics.

    Returns:
        The held-out metrics of each ablation. For augmentation, also the validation metrics and significance tests.
    """
    tables = []
    for ablation in experiment.ablations:
        tables.append(_make_held_out_table(ablation, metrics))
        if ablation.kind == "augmentation":
            tables.append(_make_validation_table(ablation, metrics))
            tables.append(_make_augmentation_table(metrics))
    return tables


def _make_held_out_table(ablation: Ablation, metrics: RunMetrics) -> Table:
    scores = {}
    for method_name in ablation.pipelines:
        means = metrics.metrics_by_method[method_name].metrics.to_dict()
        scores[method_name] = {name: _Score(means[name]) for name in _YEAR_METRICS}

    caption = f"Means over the {metrics.card.test_page_count} held-out pages."
    comparison = metrics.paper_comparison
    if ablation.kind != "augmentation":
        caption += f" {_HIERARCHY_CAPTION}"
    elif comparison:
        caption += " The paper gives these results only as bar charts, and tabulates those of cross-validation."
        comparison = None
    return _make_paper_table(_HELD_OUT_TITLES[ablation.kind], ablation, scores, caption=caption, comparison=comparison)


def _make_validation_table(ablation: Ablation, metrics: RunMetrics) -> Table:
    scores = {}
    for method_name in ablation.pipelines:
        validation = metrics.metrics_by_method[method_name].validation
        scores[method_name] = {name: _Score(statistics.mean, statistics.std) for name, statistics in validation.items()}
    caption = (
        "Mean ± sample standard deviation over the validation splits inside the training pages. The settings were "
        "chosen on these same splits, so the held-out scores are the ones to quote."
    )
    title = "k-fold cross-validation (the paper's Tables 3 and 4)"
    return _make_paper_table(title, ablation, scores, caption=caption, comparison=metrics.paper_comparison)


def _make_paper_table(
    title: str, ablation: Ablation, scores: _ScoresByMethod, *, caption: str, comparison: PaperComparison | None
) -> Table:
    """Arrange `scores` as the paper does. With a `comparison`, the cells also have the published figures."""
    published = PublishedTable("", {})
    notes = []
    if comparison:
        published = comparison.dataset.tables[ablation.kind]
        notes.append(
            f"In brackets: the figures of {published.source}, on {comparison.dataset.name}. {comparison.caveat}"
        )

    columns = TABLE_COLUMNS[ablation.kind]
    cell_columns = [
        _make_column([format_method_name(name, condition) for name in ablation.rows], metric_name, scores, published)
        for condition, metric_name in columns
    ]
    rows = list(zip(map(get_row_label, ablation.rows), *cell_columns, strict=True))

    header_groups = [condition.capitalize() for condition, _ in columns]
    headers = [get_metric_label(metric_name) for _, metric_name in columns]
    if ablation.kind != "views":  # These tables have the conditions below each metric.
        header_groups, headers = headers, header_groups
    return Table(
        title,
        ["Hierarchy" if ablation.kind == "hierarchies" else "Feature", *headers],
        rows if any(scores.values()) else [],
        header_groups=["", *header_groups],
        caption=f"{caption} {_BOLD_CAPTION}",
        notes=notes,
        records=_make_records(ablation, scores, published),
    )


def _make_column(
    method_names: list[str], metric_name: str, scores: _ScoresByMethod, published: PublishedTable
) -> list[NumberCell]:
    column_scores = [scores[method_name].get(metric_name) for method_name in method_names]
    means = [score.mean if score else None for score in column_scores]
    best_flags = find_best_values(metric_name, means, decimals=_DECIMALS)
    cells = []
    for method_name, score, is_best in zip(method_names, column_scores, best_flags, strict=True):
        published_score = published.values.get(method_name, {}).get(metric_name)
        cell = NumberCell(
            _format_mean_and_std(metric_name, score),
            is_best=is_best,
            published=_format_mean_and_std(metric_name, published_score),
        )
        cells.append(cell)
    return cells


def _format_mean_and_std(metric_name: str, score: tuple[float, float | None] | None) -> str:
    mean, std = score or (None, None)
    return format_score(metric_name, mean, std=std, decimals=_DECIMALS)


def _make_records(ablation: Ablation, scores: _ScoresByMethod, published: PublishedTable) -> list[Record]:
    """Make one record for each pipeline."""
    records: list[Record] = []
    for row_name, pipelines in ablation.rows.items():
        for condition in pipelines:
            method_name = format_method_name(row_name, condition)
            record: dict[str, object] = {"method": get_row_label(row_name), "condition": condition}
            for suffix, values in (("", scores[method_name]), ("_published", published.values.get(method_name, {}))):
                for metric_name, (mean, std) in values.items():
                    record[f"{metric_name}{suffix}"] = mean
                    if std is not None:
                        record[f"{metric_name}{suffix}_sd"] = std
            records.append(record)
    return records


def _make_augmentation_table(metrics: RunMetrics) -> Table:
    rows = []
    records = []
    for view_name, effect in metrics.augmentation_effects.items():
        label = get_row_label(view_name)
        difference = effect.comparison.difference
        interval = effect.comparison.reportable_interval
        p_values = {name: effect.anova_p_values.get(name) for name in KOOPMANS_METRICS}
        rows.append(
            (
                label,
                format_difference("interval_error", difference),
                make_interval_cell("interval_error", interval, signed=True),
                *("" if p_value is None else f"{p_value:.3f}" for p_value in p_values.values()),
            )
        )
        record = {"method": label, "interval_error_change": difference, **make_interval_columns(interval)}
        records.append(record | {f"{name}_anova_p": p_value for name, p_value in p_values.items()})

    caption = (
        "A negative change is a gain. Its interval comes from resampling held-out manuscripts, and requires at least "
        f"{MIN_GROUP_COUNT}. The ANOVA is the paper's, on validation splits; these share their pages, so trust the "
        "interval more."
    )
    return Table(
        "Does augmentation help?",
        ["Feature", "Change", "95% interval", *(METRIC_HEADERS[name] for name in KOOPMANS_METRICS)],
        rows,
        header_groups=["", *[get_metric_label("interval_error")] * 2, *["ANOVA p-value"] * len(KOOPMANS_METRICS)],
        caption=caption,
        records=records,
    )
