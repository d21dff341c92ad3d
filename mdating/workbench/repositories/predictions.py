"""Storage of the models' predictions.

A prediction is stored without the user's known bounds, which are applied when it is read. Changing the bounds
therefore needs no new prediction. An entry, which is a page or a box, is *pending* while it has no prediction.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from mdating import __version__
from mdating.corpus.dates import parse_year_bounds
from mdating.errors import MdatingError
from mdating.inference.remarks import Remark
from mdating.inference.results import Dating
from mdating.inference.serialization import deserialize_result, serialize_result
from mdating.report.formatting import format_year_range
from mdating.report.predictions.statements import format_model_version
from mdating.workbench.database import Database
from mdating.workbench.entry import Entry
from mdating.workbench.fingerprints import compute_source_fingerprint
from mdating.workbench.repositories.entries import EntryRepository
from mdating.workbench.repositories.thumbnails import ThumbnailRepository

IMAGE_CHANGED_NOTE = (
    "the image has changed since you worked on it, so your date, note, bounds or box may belong to another"
)
_BOUNDS_IGNORED_NOTE = "the known bounds lie outside this model's years, and were not applied"
_UPSERT_PREDICTION = """
    INSERT OR REPLACE INTO predictions (
        entry_id, model_checksum, status, year, earliest, latest, note,
        source_fingerprint, mdating_version, dating_json)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"""
_SELECT_LAST_DATE = """
    SELECT model_checksum, year, earliest, latest FROM predictions
    WHERE entry_id = ? AND year IS NOT NULL ORDER BY rowid DESC LIMIT 1"""
_UPDATE_SUMMARY = """
    UPDATE predictions SET status = ?, year = ?, earliest = ?, latest = ?, note = ?
    WHERE entry_id = ? AND model_checksum = ?"""


class _PredictionSummary(NamedTuple):
    """The columns that the page table shows, in the order in which the statements above bind them."""

    status: str
    year: int | None
    earliest: int | None
    latest: int | None
    note: str


class PredictionRepository:
    """The `predictions` table, which has at most one row for each entry and model.

    Every method that accesses the database raises `MdatingError` on a SQLite error.

    Args:
        database: The workbench database.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._entries = EntryRepository(database)
        self._thumbnails = ThumbnailRepository(database)

    def get_unbounded_dating(self, entry: Entry, model_checksum: str) -> Dating | None:
        """Get a prediction without the known bounds applied.

        Args:
            entry: A page or box.
            model_checksum: The SHA-256 of the model file.

        Returns:
            The prediction, or None if it is pending.
        """
        dating_json = self._database.fetch_value(
            "SELECT dating_json FROM predictions WHERE entry_id = ? AND model_checksum = ?", entry.id, model_checksum
        )
        if dating_json is None:
            return None
        # The page may have moved since it was dated.
        return replace(_parse_dating(dating_json), file=entry.file, page=entry.page_number)

    def get_dating(self, entry: Entry, model_checksum: str) -> Dating | None:
        """Get a prediction for display: truncated to the known bounds, and with a note if the image has changed.

        Args:
            entry: A page or box.
            model_checksum: The SHA-256 of the model file.

        Returns:
            The prediction, or None if it is pending.
        """
        unbounded_dating = self.get_unbounded_dating(entry, model_checksum)
        if unbounded_dating is None:
            return None
        return _apply_entry_state(unbounded_dating, entry)

    def get_mdating_version(self, entry: Entry, model_checksum: str) -> str:
        """Get the version of mdating that made a prediction.

        Args:
            entry: A page or box.
            model_checksum: The SHA-256 of the model file.

        Returns:
            The stored version, or the current one if the prediction is pending.
        """
        stored_version = self._database.fetch_value(
            "SELECT mdating_version FROM predictions WHERE entry_id = ? AND model_checksum = ?",
            entry.id,
            model_checksum,
        )
        return stored_version or __version__

    def save_prediction(
        self, entry: Entry, model_checksum: str, dating: Dating, *, source_fingerprint: str, thumbnail: bytes | None
    ) -> None:
        """Store a prediction, unless the entry was removed, reoriented or relocated while the model ran.

        Args:
            entry: The page or box, as it was when the prediction started.
            model_checksum: The SHA-256 of the model file.
            dating: The prediction, without the known bounds.
            source_fingerprint: The result of `compute_source_fingerprint` before the page was read.
            thumbnail: A JPEG of the entry, or None to keep the stored one.
        """
        with self._database.transaction():
            current_entry = self._entries.get_entry(entry.id)
            if current_entry is None:
                return
            if (current_entry.orientation, current_entry.location_id) != (entry.orientation, entry.location_id):
                return
            if thumbnail:
                self._thumbnails.save_thumbnail(entry.id, thumbnail)
            if dating.status == "unreadable" and not source_fingerprint:
                dating = self._add_earlier_date(dating, entry)
            summary = _summarize_dating(dating, current_entry)
            dating_json = json.dumps(serialize_result(dating))
            self._database.execute(
                _UPSERT_PREDICTION, entry.id, model_checksum, *summary, source_fingerprint, __version__, dating_json
            )
            self._entries.increment_revisions([entry.id])

    def refresh_summaries(self, entry_id: int) -> None:
        """Recompute the summary columns for every model, after an entry's bounds or `has_image_changed` changed.

        Args:
            entry_id: The ID of a page or box.
        """
        with self._database.transaction():
            entry = self._entries.get_entry(entry_id, include_removed=True)
            if entry is None:
                return
            rows = self._database.execute(
                "SELECT model_checksum, dating_json FROM predictions WHERE entry_id = ?", entry_id
            )
            for row in rows:
                summary = _summarize_dating(_parse_dating(row["dating_json"]), entry)
                self._database.execute(_UPDATE_SUMMARY, *summary, entry_id, row["model_checksum"])

    def delete_predictions(self, entry_ids: Sequence[int]) -> None:
        """Delete every model's predictions of some entries, which makes those entries pending.

        Args:
            entry_ids: The IDs of pages or boxes.
        """
        with self._database.transaction():
            for entry_id in entry_ids:
                self._database.execute("DELETE FROM predictions WHERE entry_id = ?", entry_id)
            self._entries.increment_revisions(entry_ids)

    def transfer_predictions(self, entry_id: int, *, source_fingerprint: str) -> None:
        """Keep the predictions of an entry valid for another copy of its image. Those that failed are deleted.

        Args:
            entry_id: The ID of a page or box.
            source_fingerprint: The fingerprint of the copy.
        """
        with self._database.transaction():
            self._database.execute("DELETE FROM predictions WHERE entry_id = ? AND status = 'unreadable'", entry_id)
            statement = "UPDATE predictions SET source_fingerprint = ? WHERE entry_id = ?"
            self._database.execute(statement, source_fingerprint, entry_id)

    def delete_stale_predictions(self, entries: Iterable[Entry], *, include_unreadable: bool) -> None:
        """Delete the predictions whose source has changed. Those of an inaccessible file are kept.

        Args:
            entries: The pages and boxes to check.
            include_unreadable: Whether to delete their predictions with the status "unreadable" too.
        """
        statement = "SELECT entry_id, model_checksum, status, source_fingerprint FROM predictions WHERE entry_id = ?"
        stale_rows = []
        for entry in entries:
            rows = self._database.execute(statement, entry.id)
            # The fingerprint of an inaccessible file is empty, which does not count as a change.
            fingerprint = compute_source_fingerprint(entry) if rows else ""
            for row in rows:
                has_source_changed = fingerprint not in ("", row["source_fingerprint"])
                if has_source_changed or (include_unreadable and row["status"] == "unreadable"):
                    stale_rows.append(row)
        with self._database.transaction():
            for row in stale_rows:
                self._database.execute(
                    "DELETE FROM predictions WHERE entry_id = ? AND model_checksum = ?",
                    row["entry_id"],
                    row["model_checksum"],
                )
                self._entries.increment_revisions([row["entry_id"]])

    def _add_earlier_date(self, dating: Dating, entry: Entry) -> Dating:
        """Quote another model's date for a missing image. That model may be gone, as after an upgrade."""
        rows = self._database.execute(_SELECT_LAST_DATE, entry.id)
        if not rows:
            return dating
        model_checksum, year, earliest, latest = rows[0]
        message = (
            f"the model of version {format_model_version(model_checksum)} dated it to c. {format_year_range(year)} "
            f"({format_year_range(earliest, latest)})"
        )
        return dating.with_remark(Remark.from_message(message))


def _parse_dating(dating_json: str) -> Dating:
    return deserialize_result(json.loads(dating_json))


def _apply_entry_state(dating: Dating, entry: Entry) -> Dating:
    """Add the notes about the user's orientation and a changed image, and truncate the date to the known bounds."""
    if entry.orientation is not None and dating.distribution is not None:  # Earlier releases did not store this note.
        dating = dating.with_remark(Remark.from_orientation(entry.orientation))
    if entry.has_image_changed:
        dating = dating.with_remark(Remark.from_message(IMAGE_CHANGED_NOTE))
    try:
        earliest_year, latest_year = parse_year_bounds(entry.known_earliest or None, entry.known_latest or None)
        return dating.truncate_to_bounds(earliest_year, latest_year)
    except MdatingError:  # The bounds were validated against another model's range of years.
        return dating.with_remark(Remark.from_message(_BOUNDS_IGNORED_NOTE))


def _summarize_dating(unbounded_dating: Dating, entry: Entry) -> _PredictionSummary:
    dating = _apply_entry_state(unbounded_dating, entry)
    if dating.parts:
        return _PredictionSummary("two_hands", None, None, None, dating.note)
    if dating.status != "ok":  # An "unfamiliar" prediction has years, but they are too unreliable for the table.
        return _PredictionSummary(dating.status, None, None, None, dating.note)
    return _PredictionSummary(dating.status, dating.year, dating.earliest, dating.latest, dating.note)
