"""Selection of the location from which each page is read."""

from collections.abc import Iterable

from mdating.workbench.database import Database
from mdating.workbench.entry import Entry
from mdating.workbench.fingerprints import is_available
from mdating.workbench.location import Location
from mdating.workbench.repositories.entries import EntryRepository
from mdating.workbench.repositories.locations import LocationRepository
from mdating.workbench.repositories.predictions import PredictionRepository


class LocationSelector:
    """Points each page and its boxes at an available copy of their image.

    Args:
        database: The workbench database.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._entries = EntryRepository(database)
        self._locations = LocationRepository(database)
        self._predictions = PredictionRepository(database)

    def select_locations(self, page_ids: Iterable[int]) -> None:
        """Keep the location of each page while it is available, and else switch to the newest available copy.

        A copy with an ALTO or PAGE file is preferred. Predictions are kept if the image and its regions are unchanged.

        Args:
            page_ids: The IDs of whole pages. A merged page resolves to the one that was retained.

        Raises:
            MdatingError: On a SQLite error.
        """
        with self._database.transaction():
            for page_id in page_ids:
                self._select_location(self._entries.resolve_page(page_id))

    def _select_location(self, page_entry: Entry) -> None:
        own_locations = self._locations.list_page_locations(page_entry.id)
        candidates = list(filter(is_available, own_locations)) or self._list_available_copies(own_locations)
        if not candidates:
            if not page_entry.has_location:  # Its screen must stop showing the file.
                self._entries.increment_revisions([page_entry.id])
            return

        def rank_location(candidate: Location) -> tuple[bool, bool, int]:
            is_current = candidate.id == page_entry.location_id
            return bool(candidate.regions_hash), is_current and not candidate.regions_hash, candidate.id

        location = max(candidates, key=rank_location)
        page_and_boxes = self._entries.list_page_and_boxes(page_entry.id)
        relocated_entries = [entry for entry in page_and_boxes if entry.location_id != location.id]
        for entry in relocated_entries:
            self._transfer_predictions(entry, location)
        if relocated_entries or page_entry.canvas_json != location.canvas_json:
            self._entries.set_location(page_entry.id, location)

        if any(other.is_replaced and other.has_same_image(location) for other in own_locations):
            self._clear_image_change(page_and_boxes)
            if location.page_id == page_entry.id:
                self._locations.delete_replaced_locations(page_entry.id)

    def _list_available_copies(self, locations: Iterable[Location]) -> list[Location]:
        """List the available copies that belong to other pages, whose annotations prevented a merge."""
        copies = []
        for location in locations:
            copies.extend(self._locations.list_copies(location, pixel_hash=location.pixel_hash))
        return list(filter(is_available, copies))

    def _transfer_predictions(self, entry: Entry, location: Location) -> None:
        previous = self._locations.get_location(entry.location_id)
        if previous and previous.has_same_image(location) and previous.regions_hash == location.regions_hash:
            self._predictions.transfer_predictions(entry.id, source_fingerprint=location.fingerprint)
        else:
            self._predictions.delete_predictions([entry.id])

    def _clear_image_change(self, entries: Iterable[Entry]) -> None:
        """Clear the flag of entries that have returned to the image on which they were annotated."""
        for entry in entries:
            if entry.has_image_changed:
                self._entries.set_image_changed(entry.id, has_image_changed=False)
                self._predictions.refresh_summaries(entry.id)
