"""Conversion of the user's dates to a catalogue that training reads."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from mdating.corpus.calendars import DateRange
from mdating.corpus.dates import parse_date, parse_year_bounds
from mdating.errors import DateError, MdatingError
from mdating.report.formatting import format_as_sentence
from mdating.workbench.entry import Entry
from mdating.workbench.fingerprints import compute_source_fingerprint
from mdating.workbench.repositories.volumes import VolumeKind
from mdating.workbench.service import WorkbenchService

CATALOGUE_COLUMNS = (
    *("file", "page", "region", "image_size", "rotation", "mirrored"),
    *("date", "not_before", "not_after", "manuscript", "label", "note"),
)


class Omission(NamedTuple):
    """An entry that an export leaves out.

    Attributes:
        entry: The page or box.
        cause: A sentence for the user.
    """

    entry: Entry
    cause: str


class _DatedEntry(NamedTuple):
    entry: Entry
    date_range: DateRange


def build_catalogue(
    service: WorkbenchService, entries: Sequence[Entry]
) -> tuple[list[dict[str, object]], list[Omission]]:
    """Build a catalogue row for each page and box that the user has dated.

    Args:
        service: The workbench.
        entries: The pages and boxes to export.

    Returns:
        The rows, with the keys `CATALOGUE_COLUMNS`, by volume and date; and each other entry with the cause.
    """
    dated_entries = []
    omissions = []
    for entry in entries:
        try:
            date_range = _parse_user_date(entry)
            _check_image(service, entry)
        except MdatingError as error:
            omissions.append(Omission(entry, str(error)))
        else:
            dated_entries.append(_DatedEntry(entry, date_range))
    dated_entries.sort(key=lambda dated: (dated.entry.volume, dated.date_range.not_before))
    manuscript_by_page_id = _assign_manuscripts(service, dated_entries)
    rows = [_build_row(dated, manuscript=manuscript_by_page_id[dated.entry.page_id]) for dated in dated_entries]
    return rows, omissions


def _parse_user_date(entry: Entry) -> DateRange:
    """Parse the user's date. The known bounds close an open one, such as "after 1650"."""
    if not entry.user_date:
        raise MdatingError("You have given no date.")
    try:
        return parse_date(entry.user_date)
    except DateError:
        earliest, latest = parse_year_bounds(entry.known_earliest or None, entry.known_latest or None)
        if latest is not None:
            with suppress(DateError):
                return parse_date(f"{entry.user_date}, before {_format_year_with_era(latest)}")
        if earliest is not None:
            with suppress(DateError):
                return parse_date(f"after {_format_year_with_era(earliest)}, {entry.user_date}")
        raise


def _format_year_with_era(year: int) -> str:
    return f"{year} CE" if year > 0 else f"{-year} BCE"


def _check_image(service: WorkbenchService, entry: Entry) -> None:
    """Raise `MdatingError` if training could not read the image that the user dated."""
    if not compute_source_fingerprint(entry):
        raise MdatingError("Its image is missing. If you moved it, add it again.")
    if entry.has_image_changed:
        raise MdatingError("Its image has changed since you dated it. Open it, and confirm your work.")
    dating = service.get_dating(entry)
    if dating is not None and dating.status == "unreadable":
        raise MdatingError(format_as_sentence(dating.note))


def _build_row(dated_entry: _DatedEntry, *, manuscript: str) -> dict[str, object]:
    entry, date_range = dated_entry
    row: dict[str, object] = {
        "file": entry.source,
        "page": entry.page_number,
        "region": entry.box,
        "image_size": entry.reference_size,
        "date": entry.user_date,
        "not_before": date_range.not_before,
        "not_after": date_range.not_after,
        "manuscript": manuscript,
        "label": entry.name,
        "note": entry.user_note,
    }
    if entry.orientation is not None:  # Empty cells let training detect the orientation.
        row["rotation"] = entry.orientation.rotation
        row["mirrored"] = str(entry.orientation.mirrored).lower()
    return row


def _assign_manuscripts(service: WorkbenchService, dated_entries: Sequence[_DatedEntry]) -> dict[int, str]:
    """Name the manuscript of each page, by its ID. A box belongs to the manuscript of its page.

    In a volume of the kind `MANUSCRIPT`, pages whose date ranges overlap are one manuscript, so that no train/test
    split separates them. Any other page is a manuscript of its own.
    """
    ranges_by_volume: dict[str, dict[int, DateRange]] = defaultdict(dict)
    # A page is grouped by its own date, or else by that of its first box.
    for entry, date_range in sorted(dated_entries, key=lambda dated: bool(dated.entry.box)):
        ranges_by_volume[entry.volume].setdefault(entry.page_id, date_range)

    manuscript_by_page_id: dict[int, str] = {}
    used_keys: set[str] = set()
    for volume_name, range_by_page_id in ranges_by_volume.items():
        if service.volumes.get_volume(volume_name).kind == VolumeKind.MANUSCRIPT:
            for number, page_ids in enumerate(_group_overlapping_ranges(range_by_page_id), start=1):
                name = volume_name if number == 1 else f"{volume_name}, part {number}"
                manuscript_by_page_id |= dict.fromkeys(page_ids, _reserve_unique_name(name, used_keys))
        else:
            for page_id in range_by_page_id:
                name = service.entries.resolve_page(page_id).qualified_name
                manuscript_by_page_id[page_id] = _reserve_unique_name(name, used_keys)
    return manuscript_by_page_id


def _group_overlapping_ranges(range_by_page_id: dict[int, DateRange]) -> list[list[int]]:
    """Group page IDs into chains of overlapping date ranges, in chronological order."""
    groups: list[list[int]] = []
    last_year = -math.inf
    for page_id, date_range in sorted(range_by_page_id.items(), key=lambda item: item[1].not_before):
        if date_range.not_before > last_year:
            groups.append([])
        groups[-1].append(page_id)
        last_year = max(last_year, date_range.not_after)
    return groups


def _reserve_unique_name(name: str, used_keys: set[str]) -> str:
    """Add a suffix such as " (2)" if `name` is in use. Training compares names without case and spacing."""
    candidates = itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
    unique_name = next(candidate for candidate in candidates if _make_name_key(candidate) not in used_keys)
    used_keys.add(_make_name_key(unique_name))
    return unique_name


def _make_name_key(name: str) -> str:
    return "".join(name.casefold().split())
