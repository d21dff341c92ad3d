"""Export of entries as files, through the writers that `mdating predict` uses."""

import codecs
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mdating.corpus.calendars import DateRange
from mdating.inference.results import Dating
from mdating.inference.volumes.pooling import Volume, pool_pages
from mdating.io.atomic_write import write_csv
from mdating.report.predictions.annotations import UserAnnotation
from mdating.report.predictions.export import write_predictions
from mdating.report.predictions.html_report import PredictionReport
from mdating.report.predictions.statements import format_citation
from mdating.workbench.active_model import ActiveModel
from mdating.workbench.catalogue import CATALOGUE_COLUMNS, Omission, build_catalogue
from mdating.workbench.entry import Entry
from mdating.workbench.repositories.pages import PageRepository
from mdating.workbench.repositories.volumes import VolumeKind
from mdating.workbench.service import WorkbenchService

CATALOGUE_FILE_NAME = "catalogue.csv"
_MAX_EXPLAINED_PAGES = 12  # A report shows the ink of this many pages, each of which needs another prediction.
_PENDING_CAUSE = "The model has not reached it yet."


class Export(NamedTuple):
    """An exported file.

    Attributes:
        content: The content of the file, which is empty if every entry was omitted.
        omissions: The entries that were omitted.
    """

    content: bytes
    omissions: list[Omission]


def export_entries(
    service: WorkbenchService, entry_ids: Sequence[int], file_name: str, *, include_volumes: bool = False
) -> Export:
    """Export entries in the format that a file name implies.

    Args:
        service: The workbench.
        entry_ids: The IDs of pages and boxes, in the order of the export. Removed entries are skipped.
        file_name: `CATALOGUE_FILE_NAME` for a training catalogue of the user's dates. Any other name exports the
            active model's predictions, as .csv, .json, .xml (TEI) or .html.
        include_volumes: Whether to add units to the predictions, for each volume of the kind `MANUSCRIPT`. They are
            pooled from all its pages, exported or not.

    Returns:
        The file, and the entries that lack the data for its format.

    Raises:
        MdatingError: If the temporary file cannot be written.
    """
    entries = service.entries.get_entries(entry_ids)
    with tempfile.TemporaryDirectory() as temporary_directory:
        path = Path(temporary_directory, file_name)
        if file_name == CATALOGUE_FILE_NAME:
            rows, omissions = build_catalogue(service, entries)
            write_csv(path, CATALOGUE_COLUMNS, rows)
        else:
            omissions = _write_entry_predictions(path, service, entries, include_volumes=include_volumes)
        content = path.read_bytes() if len(omissions) < len(entries) else b""
    if path.suffix == ".csv" and not content.isascii():
        content = codecs.BOM_UTF8 + content  # Without it, Excel assumes a legacy code page.
    return Export(content, omissions)


def make_annotation(entry: Entry) -> UserAnnotation:
    """Convert the user's date, note and bounds to the type that the report writers take.

    Args:
        entry: A page or box.

    Returns:
        The annotation, whose fields are empty where the user has entered nothing.
    """
    date_range = None
    if entry.user_not_before and entry.user_not_after:
        date_range = DateRange(entry.user_not_before, entry.user_not_after)
    return UserAnnotation(
        date_text=entry.user_date,
        date_range=date_range,
        note=entry.user_note,
        known_earliest=entry.known_earliest,
        known_latest=entry.known_latest,
    )


def format_entry_citation(service: WorkbenchService, entry: Entry, dating: Dating) -> str:
    """Format the sentence by which a prediction can be cited.

    Args:
        service: The workbench.
        entry: A page or box.
        dating: The active model's prediction for `entry`.

    Returns:
        The sentence. It names the version of mdating that made the prediction, which may be older than this one.
    """
    active_model = service.active_model
    name = entry.qualified_name
    if entry.box:
        name = f"{name} (at {entry.box})"
    return format_citation(
        name,
        dating,
        model=active_model.model,
        model_checksum=active_model.checksum,
        version=service.predictions.get_mdating_version(entry, active_model.checksum),
    )


def _write_entry_predictions(
    path: Path, service: WorkbenchService, entries: Sequence[Entry], *, include_volumes: bool
) -> list[Omission]:
    """Write the entries that have a prediction, if there are any, and return the others."""
    active_model = service.active_model
    is_report = path.suffix == ".html"
    dating_by_entry: dict[Entry, Dating] = {}
    omissions = []
    for entry in entries:
        dating = service.predictions.get_dating(entry, active_model.checksum)
        if dating is None:
            omissions.append(Omission(entry, _PENDING_CAUSE))
        else:
            dating_by_entry[entry] = _shorten_path(dating) if is_report else dating
    if not dating_by_entry:
        return omissions

    volumes = _pool_volumes(service, list(dating_by_entry), shorten_paths=is_report) if include_volumes else []
    if is_report:
        report = _build_report(dating_by_entry, service.pages, active_model)
        report.write_html(path, volumes)
    else:
        write_predictions(
            path,
            list(dating_by_entry.values()),
            volumes,
            model=active_model.model,
            model_checksum=active_model.checksum,
            annotations=[make_annotation(entry) for entry in dating_by_entry],
        )
    return omissions


def _build_report(
    dating_by_entry: dict[Entry, Dating], pages: PageRepository, active_model: ActiveModel
) -> PredictionReport:
    report = PredictionReport(
        active_model.model,
        len(dating_by_entry),
        model_checksum=active_model.checksum,
        corpus_directory=active_model.corpus_directory,
    )
    for index, (entry, dating) in enumerate(dating_by_entry.items()):
        page = pages.get_page(entry)
        explanation = None
        if index < _MAX_EXPLAINED_PAGES:
            explanation = next(active_model.model.examine([page], evidence=1)).explanation
        report.add_page(page, dating, explanation, annotation=make_annotation(entry))
    return report


def _shorten_path(dating: Dating) -> Dating:
    """Reduce an absolute path to its last directory and its file name, since a report is sent to other people."""
    path = Path(dating.file)
    if not path.is_absolute():
        return dating
    components_below_root = path.parts[1:]
    return replace(dating, file="/".join(components_below_root[-2:]))


def _pool_volumes(service: WorkbenchService, exported_entries: Sequence[Entry], *, shorten_paths: bool) -> list[Volume]:
    """Pool each manuscript that has an exported page from all its pages, as the volumes screen does."""
    export_index_by_id = {entry.id: index for index, entry in enumerate(exported_entries)}
    volumes = []
    for volume_name in dict.fromkeys(entry.volume for entry in exported_entries if not entry.box):
        if service.volumes.get_volume(volume_name).kind != VolumeKind.MANUSCRIPT:
            continue
        dating_by_page = service.get_volume_datings(volume_name)
        datings = [_shorten_path(dating) if shorten_paths else dating for dating in dating_by_page.values()]
        export_indices = [export_index_by_id.get(page.id) for page in dating_by_page]
        volumes.append(pool_pages(datings, name=volume_name, input_indices=export_indices))
    return volumes
