"""The geometry of a volume's timeline chart. `templates/timeline.html` draws it as SVG.

Pages run from left to right, and later years are higher. Coordinates are percentages of the chart's width and height,
measured from its left and top edges. A unit is a range of a volume's pages that share one pooled date.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdating.corpus.calendars import to_astronomical_year
from mdating.inference.results import Dating
from mdating.inference.volumes.pooling import Volume
from mdating.report.predictions.year_axis import AxisTick, collect_interval_years, compute_year_ticks

# Above and below the intervals, the year axis has a margin of 5 years plus 4% of their total span.
_BASE_MARGIN = 5
_RELATIVE_MARGIN = 0.04

# The radius of a page's marker, in pixels, shrinks with the width of a page's column.
_MARKER_RADIUS_PER_PERCENT = 3
_MIN_MARKER_RADIUS = 1.5
_MAX_MARKER_RADIUS = 4


class DatePosition(NamedTuple):
    """The y coordinates of a date.

    Attributes:
        latest_y: The end of the 80% interval, which is its top.
        year_y: The predicted year.
        earliest_y: The start of the 80% interval, which is its bottom.
    """

    latest_y: float
    year_y: float
    earliest_y: float


class UnitBand(NamedTuple):
    """The rectangle that shows a unit's pages and interval.

    Attributes:
        number: The unit's number in its volume, from 1.
        left: The x of the left edge.
        width: The total width of the columns of the unit's pages.
        position: The y coordinates of the unit's date.
    """

    number: int
    left: float
    width: float
    position: DatePosition


class PageMarker(NamedTuple):
    """The point and error bar of one page.

    Attributes:
        input_index: The page's element of `Volume.input_indices`.
        dating: The page's prediction.
        x: The center of the page's column.
        position: The y coordinates of the page's date, or None if its status is not "ok".
        disagrees: Whether the page's interval excludes the year of its unit.
    """

    input_index: int | None
    dating: Dating
    x: float
    position: DatePosition | None
    disagrees: bool


@dataclass(frozen=True, kw_only=True)
class VolumeTimeline:
    """The elements of the chart.

    Attributes:
        ticks: The ticks of the y axis.
        unit_bands: One band for each unit whose status is "ok".
        page_markers: One marker for each page of the volume.
        is_single_file: Whether all pages come from one file, so that their page numbers can label the x axis.
        marker_radius: The radius of the markers, in pixels.
    """

    ticks: list[AxisTick]
    unit_bands: list[UnitBand]
    page_markers: list[PageMarker]
    is_single_file: bool
    marker_radius: float


class _YearAxis(NamedTuple):
    """The y axis, in astronomical years."""

    first_year: float
    last_year: float

    def compute_y(self, year: float) -> float:
        return round(100 * (self.last_year - year) / (self.last_year - self.first_year), 2)

    def locate_date(self, dating: Dating) -> DatePosition | None:
        if dating.status != "ok" or not (dating.year and dating.earliest and dating.latest):
            return None
        return DatePosition(
            latest_y=self.compute_y(to_astronomical_year(dating.latest)),
            year_y=self.compute_y(to_astronomical_year(dating.year)),
            earliest_y=self.compute_y(to_astronomical_year(dating.earliest)),
        )


def build_volume_timeline(volume: Volume, *, hijri: bool = False) -> VolumeTimeline | None:
    """Compute the chart of the dates of a volume's pages and units.

    Args:
        volume: The pooled volume, with the predictions of its pages and units.
        hijri: Whether to label the year axis with Hijri years.

    Returns:
        The chart, or None if the volume has a single page, or no date with the status "ok".
    """
    interval_years = collect_interval_years([*volume.pages, *(unit.date for unit in volume.units)])
    if not interval_years or len(volume.pages) < 2:
        return None
    margin = _BASE_MARGIN + _RELATIVE_MARGIN * np.ptp(interval_years)
    axis = _YearAxis(min(interval_years) - margin, max(interval_years) + margin)
    year_ticks = compute_year_ticks(axis.first_year, axis.last_year, hijri=hijri)
    column_width = 100 / len(volume.pages)
    return VolumeTimeline(
        ticks=[AxisTick(axis.compute_y(tick.position), tick.label) for tick in year_ticks],
        unit_bands=_build_unit_bands(volume, axis, column_width),
        page_markers=_build_page_markers(volume, axis, column_width),
        is_single_file=len({dating.file for dating in volume.pages}) == 1,
        marker_radius=min(_MAX_MARKER_RADIUS, max(_MIN_MARKER_RADIUS, _MARKER_RADIUS_PER_PERCENT * column_width)),
    )


def _build_unit_bands(volume: Volume, axis: _YearAxis, column_width: float) -> list[UnitBand]:
    bands = []
    for unit in volume.units:
        position = axis.locate_date(unit.date)
        if position is not None:
            left = unit.page_indices[0] * column_width
            bands.append(UnitBand(unit.number, left, len(unit.pages) * column_width, position))
    return bands


def _build_page_markers(volume: Volume, axis: _YearAxis, column_width: float) -> list[PageMarker]:
    disagreeing_indices = set(volume.disagreeing_indices)
    return [
        PageMarker(
            input_index=volume.input_indices[page_index],
            dating=dating,
            x=round((page_index + 0.5) * column_width, 2),
            position=axis.locate_date(dating),
            disagrees=page_index in disagreeing_indices,
        )
        for page_index, dating in enumerate(volume.pages)
    ]
