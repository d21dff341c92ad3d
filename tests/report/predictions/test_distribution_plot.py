import numpy as np
import pytest

from mdating.corpus.calendars import DateRange
from mdating.inference.results import Dating
from mdating.report.predictions.distribution_plot import build_distribution_plot
from tests.helpers.report_inputs import make_uniform_dating


def parse_points(points):
    """Convert an SVG `points` attribute to an array of shape (N, 2)."""
    return np.array([point.split(",") for point in points.split()], float)


@pytest.fixture(scope="module")
def bounded_plot():
    """A uniform distribution from 1200 to 1399, truncated to its second half, which is also the user's date."""
    unbounded_dating = make_uniform_dating(1200, 1399)
    return build_distribution_plot(
        unbounded_dating.truncate_to_bounds(1300, None),
        unbounded_dating=unbounded_dating,
        annotated_range=DateRange(1300, 1399),
    )


def test_build_distribution_plot_draws_both_densities_on_one_year_axis(bounded_plot):
    bounded_width = np.ptp(parse_points(bounded_plot.density_points)[:, 0])
    unbounded_width = np.ptp(parse_points(bounded_plot.unbounded_points)[:, 0])
    assert bounded_width == pytest.approx(unbounded_width / 2, abs=0.2)


def test_build_distribution_plot_draws_both_densities_on_one_height_scale(bounded_plot):
    # The first and last vertex of a polygon lie on the axis, at y = 100.
    bounded_heights = 100 - parse_points(bounded_plot.density_points)[1:-1, 1]
    unbounded_height = 100 - parse_points(bounded_plot.unbounded_points)[1, 1]
    assert bounded_heights == pytest.approx(2 * unbounded_height, abs=0.2)


def test_build_distribution_plot_marks_annotated_range(bounded_plot):
    support_x = parse_points(bounded_plot.density_points)[[0, -1], 0]
    assert bounded_plot.annotated_range_x == pytest.approx(support_x, abs=0.4)


def test_build_distribution_plot_returns_none_without_date():
    assert build_distribution_plot(Dating("blank.jpg", 1, "no_text")) is None
