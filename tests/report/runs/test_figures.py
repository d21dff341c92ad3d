import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mdating.corpus.calendars import to_hijri_year
from mdating.report.runs.figures import create_figure, render_figures, to_axis_years


@given(st.integers(623, 2100))
def test_to_axis_years_follows_hijri_calendar(year):
    (axis_year,) = to_axis_years(torch.tensor([year], dtype=torch.float64), hijri=True)

    assert axis_year == pytest.approx(to_hijri_year(year), abs=0.55)


def test_render_figures_adds_disclaimer_for_generated_pages():
    figure, _ = create_figure()

    render_figures({"Empty": figure}, is_generated=True)

    assert figure.get_suptitle() == "Generated sample (not KERTAS, MPS or any real manuscripts)"
