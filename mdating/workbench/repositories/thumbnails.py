"""Storage of the entries' thumbnails."""

from mdating.workbench.database import Database


class ThumbnailRepository:
    """The `thumbnails` table, which has one JPEG for each entry that has been dated.

    Every method that accesses the database raises `MdatingError` on a SQLite error.

    Args:
        database: The workbench database.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def get_thumbnail(self, entry_id: int) -> bytes | None:
        """Get the thumbnail of an entry.

        Args:
            entry_id: The ID of a page or box.

        Returns:
            The JPEG, or None if none is stored.
        """
        return self._database.fetch_value("SELECT jpeg FROM thumbnails WHERE entry_id = ?", entry_id)

    def save_thumbnail(self, entry_id: int, jpeg: bytes) -> None:
        """Insert or replace the thumbnail of an entry.

        Args:
            entry_id: The ID of a page or box.
            jpeg: The thumbnail.
        """
        self._database.execute("INSERT OR REPLACE INTO thumbnails (entry_id, jpeg) VALUES (?, ?)", entry_id, jpeg)
