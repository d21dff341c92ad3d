"""Storage of the files and canvases that hold the image of each page."""

import sqlite3
from collections.abc import Sequence

from mdating.workbench.database import Database
from mdating.workbench.location import Location, NewLocation

_SELECT_LOCATIONS = """
    SELECT id, page_id, source, page_number, file, name, canvas_json, fingerprint, file_hash, regions_hash, pixel_hash,
        is_replaced
    FROM locations"""
_INSERT_LOCATION = """
    INSERT INTO locations (page_id, source, page_number, file, name, canvas_json, fingerprint, file_hash, regions_hash)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"""
_UPDATE_LOCATION = """
    UPDATE locations SET name = ?, canvas_json = ?, fingerprint = ?, file_hash = ?, regions_hash = ? WHERE id = ?"""
# A page with a thumbnail has been read before, so decoding it needs no new download.
_IS_UNDECODED = "pixel_hash = '' AND NOT is_replaced AND page_id IN (SELECT entry_id FROM thumbnails)"


class LocationRepository:
    """The `locations` table. Lists of locations are sorted by ascending ID, which is the order of their addition.

    Every method that accesses the database raises `MdatingError` on a SQLite error.

    Args:
        database: The workbench database.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def get_location(self, location_id: int) -> Location | None:
        """Look up a location by its ID.

        Args:
            location_id: The ID.

        Returns:
            The location, or None if it has been deleted.
        """
        return next(iter(self._select_locations("id = ?", location_id)), None)

    def find_location(self, source: str, page_number: int) -> Location | None:
        """Look up the current record of one page of a file or manifest.

        Args:
            source: An escaped absolute path, or a URL.
            page_number: The 1-based number of the page in `source`.

        Returns:
            The location that is not replaced, or None if there is none.
        """
        locations = self._select_locations("source = ? AND page_number = ? AND NOT is_replaced", source, page_number)
        return next(iter(locations), None)

    def find_undecoded_location(self, *, after_id: int) -> Location | None:
        """Find the next location that lacks a pixel hash, although its page has been dated.

        Args:
            after_id: Only locations with a higher ID are considered.

        Returns:
            The first such location, or None if there is none.
        """
        statement = f"SELECT id FROM locations WHERE id > ? AND {_IS_UNDECODED} ORDER BY id LIMIT 1"
        location_id = self._database.fetch_value(statement, after_id)
        if location_id is None:
            return None
        return self.get_location(location_id)

    def list_local_locations(self) -> list[Location]:
        """List the locations that are neither replaced nor canvases.

        Returns:
            The locations, including those of removed pages.
        """
        return self._select_locations("canvas_json = '' AND NOT is_replaced")

    def list_page_locations(self, page_id: int) -> list[Location]:
        """List the locations of a page.

        Args:
            page_id: The ID of a whole page.

        Returns:
            The locations, including replaced ones.
        """
        return self._select_locations("page_id = ?", page_id)

    def list_copies(self, location: NewLocation, *, pixel_hash: str = "") -> list[Location]:
        """List the locations that hold, or held, the same image as another.

        Args:
            location: The location whose file hash and page number are compared.
            pixel_hash: Its pixel hash, if that is known.

        Returns:
            The locations, including replaced ones, and `location` itself if it is stored.
        """
        condition = "(file_hash = ? AND page_number = ?) OR pixel_hash = ?"
        # NULL is equal to no value, so an unknown hash matches no row.
        return self._select_locations(condition, location.file_hash or None, location.page_number, pixel_hash or None)

    def has_thumbnail_hashes(self) -> bool:
        """Check whether any image is known only by the thumbnail that schema version 3 or earlier stored.

        Returns:
            True if `list_thumbnail_matches` can find a location.
        """
        return bool(self._database.execute("SELECT 1 FROM locations WHERE thumbnail_hash > '' LIMIT 1"))

    def list_thumbnail_matches(self, thumbnail_hashes: Sequence[str]) -> list[Location]:
        """List the locations without a pixel hash whose page had one of some thumbnails.

        Args:
            thumbnail_hashes: The SHA-256 of each thumbnail.

        Returns:
            The locations, including replaced ones.
        """
        placeholders = ", ".join("?" * len(thumbnail_hashes))
        return self._select_locations(f"thumbnail_hash IN ({placeholders})", *thumbnail_hashes)

    def add_location(self, location: NewLocation, *, page_id: int) -> Location:
        """Insert a location.

        Args:
            location: Its fields. `find_location` must return None for it.
            page_id: The ID of its page.

        Returns:
            The stored location.
        """
        location_id = self._database.insert_row(
            _INSERT_LOCATION,
            page_id,
            location.source,
            location.page_number,
            location.file,
            location.name,
            location.canvas_json,
            location.fingerprint,
            location.file_hash,
            location.regions_hash,
        )
        (stored_location,) = self._select_locations("id = ?", location_id)
        return stored_location

    def update_location(self, location_id: int, location: NewLocation) -> None:
        """Store the name, canvas, fingerprint and file hashes of a location whose image is unchanged.

        Args:
            location_id: The ID of the location.
            location: The new values.
        """
        self._database.execute(
            _UPDATE_LOCATION,
            location.name,
            location.canvas_json,
            location.fingerprint,
            location.file_hash,
            location.regions_hash,
            location_id,
        )

    def set_page(self, location_id: int, page_id: int) -> None:
        """Assign a location to another page.

        Args:
            location_id: The ID of the location.
            page_id: The ID of a whole page.
        """
        self._database.execute("UPDATE locations SET page_id = ? WHERE id = ?", page_id, location_id)

    def set_pixel_hash(self, location_id: int, pixel_hash: str) -> None:
        """Store the hash of a location's decoded image, which supersedes the hash of its thumbnail.

        Args:
            location_id: The ID of the location.
            pixel_hash: The result of `compute_image_hash`.
        """
        statement = "UPDATE locations SET pixel_hash = ?, thumbnail_hash = '' WHERE id = ?"
        self._database.execute(statement, pixel_hash, location_id)

    def mark_replaced(self, location_id: int) -> None:
        """Record that a location no longer holds its image. Its hashes are kept.

        Args:
            location_id: The ID of the location.
        """
        self._database.execute("UPDATE locations SET is_replaced = 1 WHERE id = ?", location_id)

    def clear_hashes(self, location_id: int) -> None:
        """Delete the hashes of a location, so that its page is not recognized by them.

        Args:
            location_id: The ID of the location.
        """
        statement = "UPDATE locations SET file_hash = '', pixel_hash = '', thumbnail_hash = '' WHERE id = ?"
        self._database.execute(statement, location_id)

    def delete_replaced_locations(self, page_id: int) -> None:
        """Delete the records of a page's earlier images.

        Args:
            page_id: The ID of a whole page.
        """
        self._database.execute("DELETE FROM locations WHERE page_id = ? AND is_replaced", page_id)

    def _select_locations(self, condition: str, *parameters: object) -> list[Location]:
        rows = self._database.execute(f"{_SELECT_LOCATIONS} WHERE {condition}", *parameters)
        locations = [_make_location(row) for row in rows]
        # ORDER BY id can make SQLite scan the whole table instead of the indexes on the hashes.
        return sorted(locations, key=lambda location: location.id)


def _make_location(row: sqlite3.Row) -> Location:
    fields = dict(row)
    fields["is_replaced"] = bool(row["is_replaced"])
    return Location(**fields)
