"""The geometry of the plot of a predicted date's probability density. `templates/date_macros.html` draws it as SVG."""

from dataclasses import dataclass

import numpy as np

from mdating.corpus.calendars import DateRange, to_astronomical_year
from mdating.inference.results import DateDistribution, Dating
from mdating.report.predictions.year_axis import AxisTick, compute_year_ticks

_PLOT_SIZE = 100  # The width and height of the SVG view box.
_PEAK_HEIGHT = 95  # The height of the highest density.
_SAMPLE_COUNT = 121  # The density is evaluated at this many evenly spaced years.
_TICK_MARGIN_SAMPLES = 4  # Ticks are omitted this close to either end, where their labels would be clipped.

# On both sides of the 80% interval, the axis has a margin of 0.9 times the interval's width, and at least 20 years. It
# ends at most 10 years beyond the distribution's support.
_RELATIVE_MARGIN = 0.9
_MIN_MARGIN = 20
_MAX_OVERHANG = 10

# The margin is divided by these to get the space around the user's date, and the radius of the smoothing window.
_ANNOTATION_MARGIN_DIVISOR = 8
_SMOOTHING_RADIUS_DIVISOR = 12
_MIN_WINDOW_WIDTH = 1e-9  # Avoids division by 0 outside the support.


@dataclass(frozen=True, kw_only=True)
class DistributionPlot:
    """SVG coordinates in a 100 x 100 view box, in which x increases with the year and y points down.

    Attributes:
        density_points: The `points` of the polygon under the whole density.
        interval_points: The `points` of the polygon under the density within the 80% interval.
        unbounded_points: The `points` of the density before known bounds were applied, or None without bounds.
        year_x: The x of the predicted year.
        annotated_range_x: The x of the first and last year of the user's date, or None if there is none.
        ticks: The ticks of the x axis.
    """

    density_points: str
    interval_points: str
    unbounded_points: str | None
    year_x: float
    annotated_range_x: tuple[float, float] | None
    ticks: list[AxisTick]


@dataclass(frozen=True)
class _DensityAxis:
    """The x axis of a plot, in astronomical years."""

    sample_years: np.ndarray  # Evenly spaced from the left edge to the right edge.
    smoothing_radius: float

    def compute_x(self, year: float) -> float:
        sample_x = np.linspace(0, _PLOT_SIZE, len(self.sample_years))
        return round(float(np.interp(year, self.sample_years, sample_x)), 1)

    def compute_density(self, distribution: DateDistribution, years: np.ndarray) -> np.ndarray:
        """Average the density over a window that is clipped to the support, so that a known bound stays sharp.

        Args:
            distribution: The distribution to evaluate.
            years: The centers of the windows, as astronomical years of shape (N,).

        Returns:
            The probability per year, of shape (N,). It is 0 outside the support.
        """
        support_start = distribution.edges[0]
        support_end = distribution.edges[-1]
        window_starts = (years - self.smoothing_radius).clip(support_start, support_end)
        window_ends = (years + self.smoothing_radius).clip(support_start, support_end)
        window_masses = distribution.compute_cdf(window_ends) - distribution.compute_cdf(window_starts)
        is_in_support = (years >= support_start) & (years <= support_end)
        return is_in_support * window_masses / (window_ends - window_starts).clip(_MIN_WINDOW_WIDTH)

    def format_polygon(
        self, distribution: DateDistribution, peak_density: float, *, start: float = -np.inf, end: float = np.inf
    ) -> str:
        """Format the area under the density as an SVG polygon.

        Args:
            distribution: The distribution to draw.
            peak_density: The probability per year that is drawn at `_PEAK_HEIGHT`.
            start: The astronomical year of the left edge. It is clipped to the support and to the axis.
            end: The astronomical year of the right edge, clipped likewise.

        Returns:
            The value of the polygon's `points` attribute.
        """
        start = max(start, distribution.edges[0], self.sample_years[0])
        end = min(end, distribution.edges[-1], self.sample_years[-1])
        inner_years = self.sample_years[(self.sample_years > start) & (self.sample_years < end)]
        years = np.array([start, *inner_years, end])
        relative_densities = self.compute_density(distribution, years) / peak_density
        # The first and last vertex close the polygon along the x axis.
        vertices = [(start, 0), *zip(years, relative_densities, strict=True), (end, 0)]
        return " ".join(
            f"{self.compute_x(year)},{_PLOT_SIZE - _PEAK_HEIGHT * relative_density:.1f}"
            for year, relative_density in vertices
        )

    def compute_ticks(self, *, hijri: bool) -> list[AxisTick]:
        first_year = self.sample_years[_TICK_MARGIN_SAMPLES]
        last_year = self.sample_years[-1 - _TICK_MARGIN_SAMPLES]
        year_ticks = compute_year_ticks(first_year, last_year, hijri=hijri)
        return [AxisTick(self.compute_x(tick.position), tick.label) for tick in year_ticks]


def build_distribution_plot(
    dating: Dating,
    *,
    hijri: bool = False,
    unbounded_dating: Dating | None = None,
    annotated_range: DateRange | None = None,
) -> DistributionPlot | None:
    """Compute the plot of a prediction's probability density.

    Args:
        dating: The prediction.
        hijri: Whether to label the axis with Hijri years.
        unbounded_dating: The same prediction before known bounds were applied, to draw on the same scale.
        annotated_range: The user's own date, to mark on the axis.

    Returns:
        The plot, or None if `dating` has no date.
    """
    distribution = dating.distribution
    if not (distribution and dating.year and dating.earliest and dating.latest):
        return None
    unbounded_distribution = unbounded_dating.distribution if unbounded_dating else None
    year = to_astronomical_year(dating.year)

    interval_years = [dating.earliest, dating.latest]
    if unbounded_distribution:
        interval_years += unbounded_distribution.compute_interval()
    axis = _build_axis(interval_years, unbounded_distribution or distribution, annotated_range)

    # Sample the predicted year too, in case the distribution is narrower than the spacing of the samples.
    peak_search_years = np.append(axis.sample_years, year)
    peak_density = axis.compute_density(distribution, peak_search_years).max()
    unbounded_points = None
    if unbounded_distribution:
        peak_density = max(peak_density, axis.compute_density(unbounded_distribution, peak_search_years).max())
        unbounded_points = axis.format_polygon(unbounded_distribution, peak_density)

    annotated_range_x = None
    if annotated_range:
        annotated_range_x = (
            axis.compute_x(to_astronomical_year(annotated_range.not_before)),
            axis.compute_x(to_astronomical_year(annotated_range.not_after)),
        )

    # Year y covers the interval from y - 0.5 to y + 0.5.
    interval_start = to_astronomical_year(dating.earliest) - 0.5
    interval_end = to_astronomical_year(dating.latest) + 0.5
    return DistributionPlot(
        density_points=axis.format_polygon(distribution, peak_density),
        interval_points=axis.format_polygon(distribution, peak_density, start=interval_start, end=interval_end),
        unbounded_points=unbounded_points,
        year_x=axis.compute_x(year),
        annotated_range_x=annotated_range_x,
        ticks=axis.compute_ticks(hijri=hijri),
    )


def _build_axis(
    interval_years: list[int], widest_distribution: DateDistribution, annotated_range: DateRange | None
) -> _DensityAxis:
    """Build an axis that shows the calendar years `interval_years` and `annotated_range`, with margins."""
    first_year = to_astronomical_year(min(interval_years))
    last_year = to_astronomical_year(max(interval_years))
    margin = max(_MIN_MARGIN, _RELATIVE_MARGIN * (last_year - first_year))
    visible_years = [
        max(first_year - margin, widest_distribution.edges[0] - _MAX_OVERHANG),
        min(last_year + margin, widest_distribution.edges[-1] + _MAX_OVERHANG),
    ]
    if annotated_range:
        annotation_margin = margin / _ANNOTATION_MARGIN_DIVISOR
        visible_years.append(to_astronomical_year(annotated_range.not_before) - annotation_margin)
        visible_years.append(to_astronomical_year(annotated_range.not_after) + annotation_margin)
    return _DensityAxis(
        sample_years=np.linspace(min(visible_years), max(visible_years), _SAMPLE_COUNT),
        smoothing_radius=max(1, margin / _SMOOTHING_RADIUS_DIVISOR),
    )
