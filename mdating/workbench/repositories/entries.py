"""Storage of pages and boxes, and of the user's annotations."""

import sqlite3
from collections.abc import Iterable
from enum import IntEnum

from mdating.corpus.orientation import Orientation
from mdating.workbench.database import Database
from mdating.workbench.entry import Entry
from mdating.workbench.location import Location, NewLocation

_MAX_SQLITE_INTEGER = 2**63 - 1
_SELECT_ENTRIES = """
    SELECT id, parent_id, location_id, source, page_number, file, name, canvas_json, volume, box, reference_size,
        rotation, mirrored, known_earliest, known_latest, user_date, user_not_before, user_not_after, user_note,
        has_image_changed,
        EXISTS (SELECT 1 FROM locations WHERE locations.id = location_id AND NOT is_replaced) AS has_location
    FROM entries"""
_INSERT_PAGE = "INSERT INTO entries (source, page_number, file, name, canvas_json, volume) VALUES (?, ?, ?, ?, ?, ?)"
_INSERT_BOX = """
    INSERT INTO entries (
        name, box, reference_size,
        parent_id, location_id, source, page_number, file, canvas_json, volume, rotation, mirrored)
    SELECT ?, ?, ?, id, location_id, source, page_number, file, canvas_json, volume, rotation, mirrored
    FROM entries WHERE id = ?"""


class _RemovalState(IntEnum):
    """The values of the column `removal_state`. Queries select the active entries by `NOT removal_state`."""

    ACTIVE = 0
    REMOVED = 1
    REMOVED_WITH_PAGE = 2  # A box that is restored with its page.
    MERGED = 3  # A duplicate page, which `merged_into_id` has superseded. It is never restored.


class EntryRepository:
    """The `entries` table.

    Removal only marks an entry, so its annotations can be restored; an entry that is not removed is called active.
    Every change gives the entry a new revision number, by which the browser tabs find what to update.

    Every method that accesses the database raises `MdatingError` on a SQLite error.

    Args:
        database: The workbench database.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def get_entry(self, entry_id: int, *, include_removed: bool = False) -> Entry | None:
        """Look up an entry by its ID.

        Args:
            entry_id: Any integer, such as one from a URL.
            include_removed: Whether to return the entry even if it is removed.

        Returns:
            The entry, or None if there is none.
        """
        if not 0 < entry_id <= _MAX_SQLITE_INTEGER:
            return None
        entries = self._select_entries("id = ? AND (? OR NOT removal_state)", entry_id, include_removed)
        return next(iter(entries), None)

    def resolve_page(self, page_id: int) -> Entry:
        """Look up a page that may have been removed, or merged into another.

        Args:
            page_id: The ID of a stored page.

        Returns:
            The page itself, or else the one that it was merged into.
        """
        (entry,) = self._select_entries("id = (SELECT coalesce(merged_into_id, id) FROM entries WHERE id = ?)", page_id)
        return entry

    def get_last_id(self) -> int:
        """Get the highest ID, which is lower than that of any entry that is added later.

        Returns:
            The ID, or 0 if there are no entries.
        """
        return self._database.fetch_value("SELECT max(id) FROM entries") or 0

    def get_entries(self, entry_ids: Iterable[int]) -> list[Entry]:
        """Look up several entries.

        Args:
            entry_ids: The IDs. Unknown and removed ones are skipped.

        Returns:
            The entries, in the order of `entry_ids`.
        """
        entries = map(self.get_entry, entry_ids)
        return [entry for entry in entries if entry is not None]

    def list_entries(self) -> list[Entry]:
        """List the active pages and boxes.

        Returns:
            The entries, by ascending ID.
        """
        return self._select_entries("NOT removal_state")

    def list_page_and_boxes(self, page_id: int) -> list[Entry]:
        """List a page and its boxes, including removed ones.

        Args:
            page_id: The ID of the page. For the ID of a box, only that box is listed.

        Returns:
            The entries, by ascending ID.
        """
        return self._select_entries("id = ? OR parent_id = ?", page_id, page_id)

    def list_boxes(self, page_id: int, *, include_removed: bool = False) -> list[Entry]:
        """List the boxes of a page.

        Args:
            page_id: The ID of the page.
            include_removed: Whether to list removed boxes too.

        Returns:
            The boxes, by ascending ID.
        """
        return self._select_entries("parent_id = ? AND (? OR NOT removal_state)", page_id, include_removed)

    def list_volume_pages(self, volume_name: str) -> list[Entry]:
        """List the active pages of a volume, without their boxes.

        Args:
            volume_name: The name of the volume.

        Returns:
            The pages, by ascending ID.
        """
        return self._select_entries("volume = ? AND parent_id IS NULL AND NOT removal_state", volume_name)

    def add_page(self, location: NewLocation, *, volume_name: str) -> int:
        """Insert a page. The caller must call `set_location` in the same transaction.

        Args:
            location: The file or canvas of its image.
            volume_name: The name of its volume, or "" for none.

        Returns:
            The ID of the page.
        """
        return self._database.insert_row(
            _INSERT_PAGE,
            location.source,
            location.page_number,
            location.file,
            location.name,
            location.canvas_json,
            volume_name,
        )

    def add_box(self, page_id: int, *, box: str, reference_size: str) -> int:
        """Insert a box, which inherits the location, volume and orientation of its page. An equal box is restored.

        Args:
            page_id: The ID of a whole page.
            box: "X,Y,W,H" in pixels of the scan.
            reference_size: The size "W,H" of that scan, or "".

        Returns:
            The ID of the new or existing box.
        """
        with self._database.transaction():
            page = self.resolve_page(page_id)
            boxes = self.list_boxes(page.id, include_removed=True)
            box_id = next((other.id for other in boxes if other.box == box), None)
            if box_id is None:
                name = _format_box_name(page.name, len(boxes) + 1)
                box_id = self._database.insert_row(_INSERT_BOX, name, box, reference_size, page.id)
                self.increment_revisions([box_id])
            self.restore_entries([box_id])
        return box_id

    def remove_entries(self, entry_ids: Iterable[int]) -> list[Entry]:
        """Mark entries and their boxes as removed.

        Args:
            entry_ids: The IDs of pages or boxes. Those that are not active are skipped.

        Returns:
            Each entry that this call has removed, by ascending ID.
        """
        with self._database.transaction():
            entries = self.get_entries(entry_ids)
            boxes = [box for entry in entries for box in self.list_boxes(entry.id)]
            self._update_entries([entry.id for entry in entries], removal_state=_RemovalState.REMOVED)
            self._update_entries([box.id for box in boxes], removal_state=_RemovalState.REMOVED_WITH_PAGE)
        return sorted({*entries, *boxes}, key=lambda entry: entry.id)

    def restore_entries(self, entry_ids: Iterable[int]) -> int:
        """Mark entries as active, with the page of each box, and the boxes that were removed with each page.

        Args:
            entry_ids: The IDs of stored pages or boxes.

        Returns:
            The number of pages that were restored.
        """
        page_count = 0
        with self._database.transaction():
            for entry_id in entry_ids:
                (entry,) = self._select_entries("id = ?", entry_id)
                page_id = self.resolve_page(entry.page_id).id
                removed_entries = self._select_entries(
                    "(id IN (?, ?) AND removal_state = ?) OR (parent_id = ? AND removal_state = ?)",
                    entry_id,
                    page_id,
                    _RemovalState.REMOVED,
                    page_id,
                    _RemovalState.REMOVED_WITH_PAGE,
                )
                self._update_entries([removed.id for removed in removed_entries], removal_state=_RemovalState.ACTIVE)
                page_count += sum(not removed.box for removed in removed_entries)
        return page_count

    def merge_page(self, duplicate: Entry, *, into: Entry) -> None:
        """Move the boxes of a page to another page, and hide its row permanently. Its own columns are kept.

        Args:
            duplicate: The page to hide.
            into: The page that is retained.
        """
        with self._database.transaction():
            if self.get_entry(into.id) is not None:
                self.restore_entries([duplicate.id])
            first_number = len(self.list_boxes(into.id, include_removed=True)) + 1
            for number, box in enumerate(self.list_boxes(duplicate.id, include_removed=True), start=first_number):
                self._update_entries([box.id], parent_id=into.id, name=_format_box_name(into.name, number))
            earlier_duplicates = self._select_entries("merged_into_id = ?", duplicate.id)
            merged_ids = [entry.id for entry in [duplicate, *earlier_duplicates]]
            self._update_entries(merged_ids, removal_state=_RemovalState.MERGED, merged_into_id=into.id)

    def set_location(self, page_id: int, location: Location) -> None:
        """Set the location of a page and its boxes, and name them after it.

        Args:
            page_id: The ID of a whole page.
            location: The location to read the image from.
        """
        with self._database.transaction():
            for entry in self.list_page_and_boxes(page_id):
                self._update_entries(
                    [entry.id],
                    location_id=location.id,
                    source=location.source,
                    page_number=location.page_number,
                    file=location.file,
                    name=_format_box_name(location.name, entry.box_label) if entry.box else location.name,
                    canvas_json=location.canvas_json,
                )

    def set_volume(self, page_ids: Iterable[int], volume_name: str) -> None:
        """Assign pages and their boxes to a volume.

        Args:
            page_ids: The IDs of whole pages.
            volume_name: The name of the volume, or "" for none.
        """
        with self._database.transaction():
            entry_ids = [entry.id for page_id in page_ids for entry in self.list_page_and_boxes(page_id)]
            self._update_entries(entry_ids, volume=volume_name)

    def set_orientation(self, entry_ids: Iterable[int], orientation: Orientation | None) -> None:
        """Store the orientation that the user set.

        Args:
            entry_ids: The IDs of pages or boxes.
            orientation: The orientation, or None for automatic detection.
        """
        rotation, mirrored = orientation or (None, False)
        self._update_entries(entry_ids, rotation=rotation, mirrored=mirrored)

    def set_known_bounds(self, entry_id: int, *, earliest: str, latest: str) -> None:
        """Store the bounds of the model's date.

        Args:
            entry_id: The ID of a page or box.
            earliest: The lower bound as entered, or "".
            latest: The upper bound as entered, or "".
        """
        self._update_entries([entry_id], known_earliest=earliest, known_latest=latest)

    def set_user_date(self, entry_id: int, date_text: str, *, not_before: int | None, not_after: int | None) -> None:
        """Store the user's date.

        Args:
            entry_id: The ID of a page or box.
            date_text: The date as entered.
            not_before: Its first year, or None if it cannot be parsed.
            not_after: Its last year, or None if it cannot be parsed.
        """
        self._update_entries([entry_id], user_date=date_text, user_not_before=not_before, user_not_after=not_after)

    def set_user_note(self, entry_id: int, note: str) -> None:
        """Store the user's note.

        Args:
            entry_id: The ID of a page or box.
            note: The text of the note.
        """
        self._update_entries([entry_id], user_note=note)

    def set_image_changed(self, entry_id: int, *, has_image_changed: bool) -> None:
        """Set or clear the flag that an entry's image has changed since the user edited the entry.

        Args:
            entry_id: The ID of a page or box.
            has_image_changed: The new value of the flag.
        """
        self._update_entries([entry_id], has_image_changed=has_image_changed)

    def increment_revisions(self, entry_ids: Iterable[int]) -> None:
        """Give entries new revision numbers, after a change to their data in another table.

        Args:
            entry_ids: The IDs of pages or boxes.
        """
        self._update_entries(entry_ids)

    def _select_entries(self, condition: str, *parameters: object) -> list[Entry]:
        rows = self._database.execute(f"{_SELECT_ENTRIES} WHERE {condition} ORDER BY id", *parameters)
        return [_make_entry(row) for row in rows]

    def _update_entries(self, entry_ids: Iterable[int], **column_values: object) -> None:
        """Set the given columns of each entry, and give it the next revision number."""
        assignments = [f"{column} = ?" for column in column_values]
        assignments.append("revision = (SELECT max(revision) + 1 FROM entries)")
        statement = f"UPDATE entries SET {', '.join(assignments)} WHERE id = ?"
        with self._database.transaction():
            for entry_id in entry_ids:
                self._database.execute(statement, *column_values.values(), entry_id)


def _format_box_name(page_name: str, label: int | str) -> str:
    return f"{page_name}, box {label}"


def _make_entry(row: sqlite3.Row) -> Entry:
    orientation = None
    if row["rotation"] is not None:
        orientation = Orientation(row["rotation"], bool(row["mirrored"]))
    return Entry(
        id=row["id"],
        location_id=row["location_id"],
        has_location=bool(row["has_location"]),
        source=row["source"],
        page_number=row["page_number"],
        file=row["file"],
        name=row["name"],
        volume=row["volume"],
        canvas_json=row["canvas_json"],
        parent_id=row["parent_id"],
        box=row["box"],
        reference_size=row["reference_size"],
        orientation=orientation,
        known_earliest=row["known_earliest"],
        known_latest=row["known_latest"],
        user_date=row["user_date"],
        user_not_before=row["user_not_before"],
        user_not_after=row["user_not_after"],
        user_note=row["user_note"],
        has_image_changed=bool(row["has_image_changed"]),
    )
