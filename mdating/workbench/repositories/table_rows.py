"""Read-only queries that join the entries with one model's predictions."""

from operator import itemgetter
from typing import NamedTuple, TypedDict, cast

from mdating.workbench.database import Database

_SELECT_TABLE_ROWS = """
    SELECT id, parent_id, name, volume, user_date, user_not_before, user_not_after, user_note, revision,
        removal_state != 0 AS is_removed, merged_into_id,
        coalesce(status, 'waiting') AS status, year, earliest, latest, coalesce(note, '') AS note,
        known_earliest != '' OR known_latest != '' AS has_known_bounds,
        id IN (SELECT entry_id FROM thumbnails) AS has_thumbnail
    FROM entries LEFT JOIN predictions ON entry_id = id AND model_checksum = ?
    WHERE revision > ?"""
_IS_PENDING = """
    NOT removal_state AND NOT EXISTS (SELECT 1 FROM predictions WHERE entry_id = id AND model_checksum = ?)"""
_COUNT_ENTRIES = f"""
    SELECT (SELECT count(*) FROM entries WHERE {_IS_PENDING}) AS pending_count,
        (SELECT count(*) FROM entries WHERE NOT removal_state) AS total_count"""


class TableRow(TypedDict):
    """One row of the page table, which is sent to ui/page_table.js as JSON.

    Attributes:
        id: The ID of the entry.
        parent_id: For a box, the ID of its page; else None.
        name: The entry's display name.
        volume: The name of its volume, or "".
        user_date: The user's date as it was typed, or "".
        user_not_before: The first year of `user_date`, or None.
        user_not_after: The last year of `user_date`, or None.
        user_note: The user's note, or "".
        revision: The number of the entry's last change.
        is_removed: 1 if the entry is removed, else 0.
        merged_into_id: For a page that was removed as a duplicate, the ID of the page that was retained; else None.
        status: The status of the prediction, "two_hands" if it has parts, or "waiting" if there is none.
        year: The predicted year within the known bounds, or None unless `status` is "ok".
        earliest: The first year of the 80% interval, or None unless `status` is "ok".
        latest: The last year of the 80% interval, or None unless `status` is "ok".
        note: The note of the prediction, or "".
        has_known_bounds: 1 if the user has set a bound, else 0.
        has_thumbnail: 1 if a thumbnail is stored, else 0.
    """

    id: int
    parent_id: int | None
    name: str
    volume: str
    user_date: str
    user_not_before: int | None
    user_not_after: int | None
    user_note: str
    revision: int
    is_removed: int
    merged_into_id: int | None
    status: str
    year: int | None
    earliest: int | None
    latest: int | None
    note: str
    has_known_bounds: int
    has_thumbnail: int


class PredictionProgress(NamedTuple):
    """One model's progress over the entries that are not removed.

    Attributes:
        pending_count: The number of entries that have no prediction.
        total_count: The number of entries.
    """

    pending_count: int
    total_count: int


class TableRowRepository:
    """Queries for the page table and its pending rows. They use the summary columns, and deserialize no prediction.

    Every method that accesses the database raises `MdatingError` on a SQLite error.

    Args:
        database: The workbench database.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def list_rows(self, model_checksum: str, *, after_revision: int = 0) -> list[TableRow]:
        """List the rows that have changed, including those that were removed.

        Args:
            model_checksum: The SHA-256 of the model whose predictions are shown.
            after_revision: Only rows with a higher revision are listed. With 0, all are.

        Returns:
            The rows, by ascending ID.
        """
        records = self._database.execute(_SELECT_TABLE_ROWS, model_checksum, after_revision)
        rows = [cast(TableRow, dict(record)) for record in records]
        # ORDER BY id would make SQLite scan the whole table instead of the index on `revision`.
        return sorted(rows, key=itemgetter("id"))

    def list_pending_ids(self, model_checksum: str, *, max_count: int) -> list[int]:
        """List the first active entries that have no prediction.

        Args:
            model_checksum: The SHA-256 of the model file.
            max_count: The maximum number of IDs.

        Returns:
            The IDs, in ascending order.
        """
        statement = f"SELECT id FROM entries WHERE {_IS_PENDING} ORDER BY id LIMIT ?"
        records = self._database.execute(statement, model_checksum, max_count)
        return [record["id"] for record in records]

    def get_progress(self, model_checksum: str) -> PredictionProgress:
        """Count the pending and the active entries.

        Args:
            model_checksum: The SHA-256 of the model file.

        Returns:
            Both counts, from one snapshot of the database.
        """
        (counts,) = self._database.execute(_COUNT_ENTRIES, model_checksum)
        return PredictionProgress(counts["pending_count"], counts["total_count"])
