"""Console tables of predicted dates."""

from collections.abc import Sequence

from mdating.inference.results import Dating
from mdating.inference.volumes.pooling import Volume, VolumeUnit
from mdating.report.formatting import format_page_name, format_year_range
from mdating.report.table import Table

_DATE_HEADERS = ("Year", "80% interval", "Status")
_POOLED_DATE_HEADERS = (*_DATE_HEADERS, "Pages used", "Pages that disagree")


def format_prediction_name(dating: Dating) -> str:
    """Format the name of the page or region that a prediction is for.

    Args:
        dating: The prediction.

    Returns:
        The name of the page, followed by that of the region if there is one.
    """
    page_name = format_page_name(dating.file, dating.page)
    if dating.region:
        return f"{page_name}, region {dating.region}"
    return page_name


def build_prediction_tables(datings: Sequence[Dating], volumes: Sequence[Volume], *, hijri: bool) -> list[Table]:
    """Build the tables that `mdating predict` prints.

    Args:
        datings: The prediction for each page or region.
        volumes: The pooled volumes, if any.
        hijri: Whether to show Hijri years too.

    Returns:
        A table of the pages, one of the volumes, and one of the units of composite volumes. Each may have no rows.
    """
    page_rows = []
    for dating in datings:
        page_name = format_prediction_name(dating)
        page_rows.append((page_name, *_format_date_cells(dating, hijri=hijri)))
        for part in dating.parts:
            page_rows.append((f"{page_name}, {part.region} part", *_format_date_cells(part, hijri=hijri)))
    volume_rows = [(volume.date.file, *_format_pooled_date_cells(volume, hijri=hijri)) for volume in volumes]
    unit_rows = []
    for volume in volumes:
        if len(volume.units) < 2:
            continue
        for unit in volume.units:
            unit_name = f"{volume.date.file}, unit {unit.number}"
            unit_rows.append((unit_name, unit.extent, *_format_pooled_date_cells(unit, hijri=hijri)))
    return [
        Table("Pages", ("Page", *_DATE_HEADERS), page_rows),
        Table("Pooled", ("Manuscript", *_POOLED_DATE_HEADERS), volume_rows),
        Table("Units", ("Unit", "Pages", *_POOLED_DATE_HEADERS), unit_rows),
    ]


def _format_date_cells(dating: Dating, *, hijri: bool) -> list[str]:
    """Return the cells under `_DATE_HEADERS`."""
    return [
        "" if dating.parts else format_year_range(dating.year, hijri=hijri),
        format_year_range(dating.earliest, dating.latest, hijri=hijri),
        f"{dating.status}: {dating.note}" if dating.note else dating.status,
    ]


def _format_pooled_date_cells(volume_or_unit: Volume | VolumeUnit, *, hijri: bool) -> list[str]:
    """Return the cells under `_POOLED_DATE_HEADERS`."""
    return [
        *_format_date_cells(volume_or_unit.date, hijri=hijri),
        f"{volume_or_unit.used_page_count} of {len(volume_or_unit.pages)}",
        "; ".join(map(format_prediction_name, volume_or_unit.disagreeing)),
    ]
