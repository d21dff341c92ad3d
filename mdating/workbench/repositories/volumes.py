"""Storage of the volumes, which are the named groups of pages."""

import itertools
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from mdating.workbench.database import Database

_COUNT_VOLUME_PAGES = """
    SELECT volume, count(*) AS page_count FROM entries
    WHERE volume != '' AND parent_id IS NULL AND NOT removal_state
    GROUP BY volume ORDER BY volume COLLATE NOCASE"""
_DELETE_UNUSED_VOLUME = "DELETE FROM volumes WHERE name = ? AND name NOT IN (SELECT volume FROM entries)"


class VolumeKind(StrEnum):
    """Whether the pages of a volume belong to one book. The values are stored in users' databases.

    Attributes:
        UNCONFIRMED: A directory about which the user has not been asked yet.
        MANUSCRIPT: A document, or pages that the user declared one volume. Only this kind is pooled into units.
        LEAVES: Pages that the user declared unrelated.
    """

    UNCONFIRMED = "unconfirmed"
    MANUSCRIPT = "manuscript"
    LEAVES = "leaves"


class VolumeRecord(NamedTuple):
    """A row of the `volumes` table.

    Attributes:
        name: The unique name, which the entries refer to.
        source: The directory, document or manifest that the pages came from, or None if the user grouped them.
        kind: Whether the pages belong to one book.
    """

    name: str
    source: str | None
    kind: VolumeKind


class VolumeRepository:
    """The `volumes` table.

    Every method that accesses the database raises `MdatingError` on a SQLite error.

    Args:
        database: The workbench database.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def get_volume(self, name: str) -> VolumeRecord:
        """Look up a volume.

        Args:
            name: Any name.

        Returns:
            The volume. An unknown name, such as the "" of loose leaves, has the kind `LEAVES`.
        """
        rows = self._database.execute("SELECT source, kind FROM volumes WHERE name = ?", name)
        if not rows:
            return VolumeRecord(name, None, VolumeKind.LEAVES)
        return VolumeRecord(name, rows[0]["source"], VolumeKind(rows[0]["kind"]))

    def get_or_create_name(self, source: str, candidate_names: Sequence[str], *, kind: VolumeKind) -> str:
        """Get the volume name of a source, and create its volume if it has none.

        Args:
            source: The text that identifies the directory, document or manifest.
            candidate_names: Names in order of preference. If all are in use, the first gets a suffix such as " (2)".
            kind: The kind of a new volume.

        Returns:
            The name, which no other source has.
        """
        names = _generate_names(candidate_names)
        statement = "INSERT OR IGNORE INTO volumes (source, name, kind) VALUES (?, ?, ?)"
        while True:
            name = self._database.fetch_value("SELECT name FROM volumes WHERE source = ?", source)
            if name is not None:
                return name
            self._database.execute(statement, source, next(names), kind)  # No effect if the name is in use.

    def set_kind(self, name: str, kind: VolumeKind) -> None:
        """Set the kind of a volume, and create the volume if it is missing.

        Args:
            name: The name of the volume, which is not empty.
            kind: Its new kind.
        """
        statement = "INSERT INTO volumes (name, kind) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET kind = ?"
        self._database.execute(statement, name, kind, kind)

    def delete_if_unused(self, name: str) -> None:
        """Delete a volume that no entry refers to, so that its name becomes available.

        Args:
            name: The name of the volume.
        """
        self._database.execute(_DELETE_UNUSED_VOLUME, name)

    def count_pages(self) -> dict[str, int]:
        """Count the active pages of each volume.

        Returns:
            The page counts by volume name, in alphabetical order. Empty volumes are omitted.
        """
        rows = self._database.execute(_COUNT_VOLUME_PAGES)
        return {row["volume"]: row["page_count"] for row in rows}


def _generate_names(candidate_names: Sequence[str]) -> Iterator[str]:
    yield from candidate_names
    for suffix in itertools.count(2):
        yield f"{candidate_names[0]} ({suffix})"
