"""Export of predicted dates as CSV, JSON or TEI.

A volume is the pages of one manuscript, whose predictions are pooled. A unit is a range of its pages with one date.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mdating.inference.model import Model
from mdating.inference.results import Dating
from mdating.inference.volumes.pooling import Volume
from mdating.io.atomic_write import write_csv, write_text
from mdating.report.predictions.annotations import UserAnnotation
from mdating.report.predictions.statements import format_model_version
from mdating.report.predictions.tei import build_tei_document

#: One row of a CSV file, or one object of a JSON file: values by column name.
type Row = dict[str, Any]

# The columns of `Dating.to_row` that hold years. Their Hijri counterparts, such as "year_ah", have the same prefixes.
_YEAR_COLUMN_PREFIXES = ("year", "earliest", "latest")
_PROBABILITY_DECIMALS = 7


def write_predictions(
    path: Path,
    datings: Sequence[Dating],
    volumes: Sequence[Volume],
    *,
    model: Model,
    model_checksum: str,
    annotations: Sequence[UserAnnotation] = (),
) -> None:
    """Write one record for each prediction, in the format that the suffix of `path` selects.

    Args:
        path: The output file: TEI for ".xml", JSON for ".json", and else CSV. JSON has the columns of CSV, plus each
            page's distribution, region box, nearest training manuscripts and separately dated parts.
        datings: The prediction for each page or region.
        volumes: The pooled volumes, if any. Their `input_indices` refer to `datings`.
        model: The model that made the predictions.
        model_checksum: The SHA-256 of the model's file, in hexadecimal.
        annotations: One annotation for each of `datings`, or an empty sequence.

    Raises:
        MdatingError: If `path` cannot be written.
    """
    card = model.card
    hijri = model.shows_hijri_years
    model_name = f"{card.name} {format_model_version(model_checksum)}"
    suffix = path.suffix.lower()

    if suffix == ".xml":
        if card.is_generated:
            model_name += f", trained on a {card.data_label}"
        document = build_tei_document(datings, volumes, model_name=model_name, hijri=hijri, annotations=annotations)
        write_text(path, document)
        return

    model_columns = {"model": model_name}
    if card.is_generated:
        model_columns["trained_on"] = card.data_label
    rows = [row | model_columns for row in build_prediction_rows(datings, volumes, hijri=hijri)]
    for row, dating, annotation in zip(rows, datings, annotations, strict=False):
        row |= annotation.to_columns(applied_bounds=dating.bounds)

    if suffix == ".json":
        records = [row | _build_json_fields(dating) for row, dating in zip(rows, datings, strict=True)]
        write_text(path, json.dumps(records, ensure_ascii=False))
    else:
        write_csv(path, _collect_column_names(rows), rows)


def build_prediction_rows(datings: Sequence[Dating], volumes: Sequence[Volume], *, hijri: bool) -> list[Row]:
    """Join each prediction with the pooled date of its volume and unit.

    Args:
        datings: The prediction for each page or region.
        volumes: The pooled volumes, if any. Their `input_indices` refer to `datings`.
        hijri: Whether to add columns of Hijri years.

    Returns:
        One row for each of `datings`. A page that is in no volume has no pooled columns.
    """
    rows = [dating.to_row(hijri=hijri) for dating in datings]
    for volume in volumes:
        for input_index, columns in zip(volume.input_indices, _build_volume_columns(volume, hijri=hijri), strict=True):
            if input_index is not None:
                rows[input_index] |= columns
    return rows


def _build_volume_columns(volume: Volume, *, hijri: bool) -> list[Row]:
    """Return the pooled columns for each of `volume.pages`."""
    # A page outside all units gets the date of the volume, unless the volume has several units and so no single date.
    default_date = volume.date
    if len(volume.units) > 1:
        default_date = Dating(volume.date.file, None, "no_text")
    default_columns = {"unit": None, "unit_pages": "", **_build_pooled_year_columns(default_date, hijri=hijri)}

    columns_by_page: list[Row] = [default_columns] * len(volume.pages)
    for unit in volume.units:
        year_columns = _build_pooled_year_columns(unit.date, hijri=hijri)
        for page_index in unit.page_indices:
            columns_by_page[page_index] = {"unit": unit.number, "unit_pages": unit.extent, **year_columns}

    disagreeing_indices = set(volume.disagreeing_indices)
    return [
        {"manuscript": volume.date.file, **columns, "disagrees": page_index in disagreeing_indices}
        for page_index, columns in enumerate(columns_by_page)
    ]


def _build_pooled_year_columns(pooled_date: Dating, *, hijri: bool) -> Row:
    row = pooled_date.to_row(hijri=hijri)
    return {f"pooled_{name}": value for name, value in row.items() if name.startswith(_YEAR_COLUMN_PREFIXES)}


def _build_json_fields(dating: Dating) -> Row:
    """Return the nested values, which a CSV cell cannot hold."""
    distribution = None
    if dating.distribution is not None:
        distribution = {
            "years": dating.distribution.years,
            "probabilities": dating.distribution.probabilities.round(_PROBABILITY_DECIMALS).tolist(),
        }
    nearest_references = [
        {
            "manuscript": reference.manuscript,
            "not_before": reference.not_before,
            "not_after": reference.not_after,
            "shelfmark": reference.shelfmark,
            "holder": reference.holder,
            "link": reference.link,
        }
        for reference in dating.nearest
    ]
    parts = [
        {"region": part.region, "year": part.year, "earliest": part.earliest, "latest": part.latest, "note": part.note}
        | _build_json_fields(part)
        for part in dating.parts
    ]
    return {"distribution": distribution, "box": dating.box, "nearest": nearest_references, "parts": parts}


def _collect_column_names(rows: Sequence[Row]) -> list[str]:
    """Return the union of the rows' column names, in order of first appearance."""
    merged_row: Row = {}
    for row in rows:
        merged_row |= row
    return list(merged_row)
