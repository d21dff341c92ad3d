import pytest

from mdating.inference.volumes.pooling import pool_pages
from mdating.report.predictions.timeline import build_volume_timeline
from tests.helpers.report_inputs import make_composite_volume, make_uniform_dating


@pytest.fixture(scope="module")
def timeline():
    return build_volume_timeline(make_composite_volume())


def test_build_volume_timeline_spans_each_unit_over_its_pages(timeline):
    assert [(band.left, band.width) for band in timeline.unit_bands] == [(0, 40), (60, 40)]


def test_build_volume_timeline_draws_later_years_higher(timeline):
    early_band, late_band = timeline.unit_bands
    assert 0 < late_band.position.latest_y < late_band.position.year_y < early_band.position.earliest_y < 100


def test_build_volume_timeline_flags_disagreeing_page(timeline):
    assert [marker.dating.page for marker in timeline.page_markers if marker.disagrees] == [2]


def test_build_volume_timeline_has_no_position_for_blank_page(timeline):
    assert [marker.dating.page for marker in timeline.page_markers if marker.position is None] == [3]


def test_build_volume_timeline_returns_none_for_single_page():
    assert build_volume_timeline(pool_pages([make_uniform_dating()])) is None
