"""Figures of predicted against catalogue dates, for training runs and for `mdating evaluate`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from torch import Tensor

from mdating.corpus.calendars import to_fractional_hijri_years
from mdating.evaluation.method_names import MEDIAN_BASELINE
from mdating.evaluation.scored_pages import ScoredPages
from mdating.inference.model_card import Period
from mdating.report.formatting import format_year_range
from mdating.report.runs.figures import (
    ACCENT_COLOUR,
    NEUTRAL_COLOUR,
    PRIMARY_COLOUR,
    create_figure,
    get_era_label,
    to_axis_years,
)

#: The cumulative score is plotted up to this absolute error, in years.
_MAX_PLOTTED_ERROR = 200

# The confusion matrix grows with its periods so that their labels do not overlap, and then omits some labels.
_PERIODS_AT_DEFAULT_SIZE = 16
_MAX_LABELLED_PERIOD_COUNT = 40

#: A cell of the confusion matrix with a larger fraction of its row is dark enough to need white text.
_DARK_CELL_FRACTION = 0.55


def plot_scores(
    scored_pages: ScoredPages,
    *,
    model_name: str,
    errors_by_method: Mapping[str, Tensor],
    median_year: float,
    hijri: bool,
) -> dict[str, Figure]:
    """Plot one model's predictions against the catalogue dates.

    Args:
        scored_pages: N pages and the model's predictions.
        model_name: The model's label in legends.
        errors_by_method: Other methods' absolute errors `(N,)` in years, by method name, for the cumulative score.
        median_year: The astronomical year that the median baseline predicts.
        hijri: Whether to show Hijri years.

    Returns:
        A scatter plot, a confusion matrix if there are at least two periods, and the cumulative score, by title.
    """
    figures = {"Predicted against catalogue date": _plot_predicted_years(scored_pages, median_year, hijri=hijri)}
    if len(scored_pages.year_grid.periods) > 1:
        figures["Confusion matrix"] = _plot_confusion_matrix(scored_pages, hijri=hijri)
    all_errors = {**errors_by_method, model_name: scored_pages.scores["mae"]}
    figures["Cumulative score"] = _plot_cumulative_scores(all_errors, model_name)
    return figures


def _plot_predicted_years(scored_pages: ScoredPages, median_year: float, *, hijri: bool) -> Figure:
    first_years, last_years = to_axis_years(scored_pages.ranges.T, hijri=hijri)
    midpoints = (first_years + last_years) / 2
    predicted_years = to_axis_years(scored_pages.predicted_years, hijri=hijri)
    baseline_year = to_fractional_hijri_years(median_year) if hijri else median_year
    era = get_era_label(hijri=hijri)

    figure, (axes,) = create_figure()
    axes.hlines(predicted_years, first_years, last_years, color=PRIMARY_COLOUR, alpha=0.15)
    axes.scatter(
        midpoints, predicted_years, s=10, color=PRIMARY_COLOUR, alpha=0.5, label="page, with its catalogue range"
    )
    axes.axline((first_years.min(), first_years.min()), slope=1, color=NEUTRAL_COLOUR, linewidth=1)
    axes.axhline(baseline_year, color=ACCENT_COLOUR, linestyle=":", label=MEDIAN_BASELINE)
    axes.set(xlabel=f"Catalogue year ({era})", ylabel=f"Predicted year ({era})")
    axes.legend(frameon=False, fontsize=8)
    return figure


def _plot_confusion_matrix(scored_pages: ScoredPages, *, hijri: bool) -> Figure:
    counts = _compute_confusion_matrix(scored_pages)
    row_fractions = counts / counts.sum(1, keepdims=True).clip(1)
    periods = scored_pages.year_grid.periods
    positions = range(0, len(periods), math.ceil(len(periods) / _MAX_LABELLED_PERIOD_COUNT))
    labels = [_format_period_label(periods[index], hijri=hijri) for index in positions]

    figure, (axes,) = create_figure()
    scale = max(1, len(labels) / _PERIODS_AT_DEFAULT_SIZE)
    figure.set_size_inches(scale * figure.get_figwidth(), scale * figure.get_figheight())
    axes.imshow(row_fractions, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts).tolist():
        text_colour = "white" if row_fractions[row, column] > _DARK_CELL_FRACTION else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", size=7, color=text_colour)
    axes.set_xticks(positions, labels, rotation=90, size=7)
    axes.set_yticks(positions, labels, size=7)
    axes.set(xlabel="Period nearest to the prediction", ylabel="Catalogue period")
    return figure


def _compute_confusion_matrix(scored_pages: ScoredPages) -> np.ndarray:
    """Count the pages by catalogue period (rows) and by predicted period (columns)."""
    year_grid = scored_pages.year_grid
    period_count = len(year_grid.periods)
    catalogue_periods = year_grid.classify(scored_pages.ranges.mean(1))
    predicted_periods = year_grid.classify(scored_pages.predicted_years)
    cell_indices = catalogue_periods * period_count + predicted_periods
    counts = cell_indices.bincount(minlength=period_count**2)
    return counts.view(period_count, period_count).cpu().numpy()


def _format_period_label(period: Period, *, hijri: bool) -> str:
    """Format a period in one calendar: Hijri if `format_year_range` appends Hijri years, and else CE."""
    text = format_year_range(*period, hijri=hijri)
    _, _, last_part = text.rpartition("(")
    return last_part.rstrip(")")


def _plot_cumulative_scores(errors_by_method: Mapping[str, Tensor], model_name: str) -> Figure:
    """Plot, for each method, the percentage of pages within each absolute error."""
    tolerances = np.arange(_MAX_PLOTTED_ERROR + 1)
    line_styles: dict[str, dict[str, Any]] = {
        model_name: {"color": "black"},
        MEDIAN_BASELINE: {"color": NEUTRAL_COLOUR},
    }

    figure, (axes,) = create_figure()
    for method_name, errors in errors_by_method.items():
        is_within_tolerance = errors.cpu().numpy()[:, None] <= tolerances
        label = method_name.replace("$", r"\$")  # Matplotlib parses text between dollar signs as mathematics.
        line_style = line_styles.get(method_name, {"linewidth": 1})
        axes.plot(tolerances, 100 * is_within_tolerance.mean(0), label=label, **line_style)
    axes.set(xlabel="Largest absolute error α (years)", ylabel="CS(α) (%)", ylim=(0, 101))
    axes.legend(frameon=False, fontsize=7)
    return figure
