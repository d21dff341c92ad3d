"""The style that all figures share, and their rendering for HTML reports."""

import io
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from mdating.corpus.calendars import to_fractional_hijri_years
from mdating.evaluation.data_label import GENERATED_DATA_LABEL
from mdating.report.image_encoding import make_data_url

PRIMARY_COLOUR = "#27496d"
ACCENT_COLOUR = "#b5542d"
NEUTRAL_COLOUR = "#999999"

#: The width and height of a figure in inches, by its number of subplots.
_FIGURE_SIZES = {1: (5, 4.4), 2: (10.5, 4.4), 3: (10.5, 3.6)}

_REPORT_DPI = 130


class RenderedFigure(NamedTuple):
    """A figure that is ready for an HTML report.

    Attributes:
        title: The figure's heading.
        url: A data URL that contains the PNG image.
        is_full_width: Whether the figure needs the whole width of the page.
    """

    title: str
    url: str
    is_full_width: bool


def create_figure(*, subplot_count: int = 1) -> tuple[Figure, list[Axes]]:
    """Create an empty figure with one row of subplots, without pyplot's global state.

    Args:
        subplot_count: 1, 2 or 3.

    Returns:
        The figure, and the axes of its subplots from left to right.
    """
    figure = Figure(figsize=_FIGURE_SIZES[subplot_count], layout="constrained")
    figure.subplots(1, subplot_count)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, figure.axes


def add_data_disclaimer(figure: Figure, text: str) -> None:
    """Add a title to a figure that marks its data as generated.

    Args:
        figure: The figure, which is modified in place.
        text: The title. It is not parsed as mathtext.
    """
    figure.suptitle(text, size=8, color=ACCENT_COLOUR, parse_math=False)


def render_figures(figures: Mapping[str, Figure], *, is_generated: bool) -> list[RenderedFigure]:
    """Render figures as PNG images for an HTML report.

    Args:
        figures: The figures, by title.
        is_generated: Whether the pages are generated. If so, the disclaimer is added to `figures` in place, so that
            later exports have it too.

    Returns:
        The images, in the order of `figures`.
    """
    disclaimer = GENERATED_DATA_LABEL[0].upper() + GENERATED_DATA_LABEL[1:]
    single_subplot_width, _ = _FIGURE_SIZES[1]
    rendered_figures = []
    for title, figure in figures.items():
        if is_generated:
            add_data_disclaimer(figure, disclaimer)
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=_REPORT_DPI, metadata={"Software": None})
        url = make_data_url(buffer.getvalue(), "png")
        rendered_figures.append(RenderedFigure(title, url, figure.get_figwidth() > single_subplot_width))
    return rendered_figures


def to_axis_years(years: Tensor, *, hijri: bool) -> np.ndarray:
    """Convert years to coordinates on an axis.

    Args:
        years: Astronomical years, of any shape.
        hijri: Whether the axis shows Hijri years.

    Returns:
        Fractional Hijri years if `hijri`, and otherwise `years` as an array.
    """
    axis_years = years.cpu().numpy()
    if hijri:
        return to_fractional_hijri_years(axis_years)
    return axis_years


def get_era_label(*, hijri: bool) -> str:
    """Get the era of an axis of years.

    Args:
        hijri: Whether the axis shows Hijri years.

    Returns:
        `AH` or `CE`.
    """
    return "AH" if hijri else "CE"
