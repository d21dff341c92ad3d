"""Identification of pages by their content.

A page is an image, and its path is an attribute: each file or canvas that holds the image is a `Location` of the page.
An image is recognized by the hash of its file when it is added, and by the hash of its pixels when it is dated.

If a file is overwritten with an unknown image, and no copy of the earlier image is available, its page keeps the
location *provisionally*: the new image may be a rescan. The user is asked to confirm the annotations. Until then, the
page returns to its earlier image if that is added again, and the new image gets a page of its own.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mdating.corpus.pages import Page
from mdating.errors import UnreadablePageError
from mdating.workbench.database import Database
from mdating.workbench.duplicates import DuplicateMerger
from mdating.workbench.entry import Entry
from mdating.workbench.fingerprints import compute_image_hash, compute_thumbnail_hashes, is_available
from mdating.workbench.location import Location, NewLocation
from mdating.workbench.location_selection import LocationSelector
from mdating.workbench.repositories.entries import EntryRepository
from mdating.workbench.repositories.locations import LocationRepository
from mdating.workbench.repositories.predictions import PredictionRepository


class Observation(NamedTuple):
    """The current state of a location.

    Attributes:
        location: Its fingerprint and file hashes.
        volume_name: The volume that its page joins, if the page is new or a loose leaf.
    """

    location: NewLocation
    volume_name: str


class PageIdentifier:
    """Assigns each location to the page that has its image.

    Every method raises `MdatingError` on a SQLite error.

    Args:
        database: The workbench database.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._entries = EntryRepository(database)
        self._locations = LocationRepository(database)
        self._predictions = PredictionRepository(database)
        self._merger = DuplicateMerger(database)
        self._selector = LocationSelector(database)

    def record_observations(self, observations: Sequence[Observation]) -> list[int]:
        """Record locations by their file hashes, and create a page for each unknown image.

        Args:
            observations: The locations, known or new.

        Returns:
            The ID of the page of each location. It may be a removed page.
        """
        affected_ids: set[int] = set()
        with self._database.transaction():
            for observation in observations:
                affected_ids.update(self._record_observation(observation))
            self._selector.select_locations(affected_ids)
            locations = [self._locations.find_location(new.source, new.page_number) for new, _ in observations]
        return [location.page_id for location in locations if location is not None]

    def identify_pixels(self, location_id: int, page: Page) -> None:
        """Decode a location, and assign it by its pixel hash. Do nothing if that is known, or decoding fails.

        Args:
            location_id: The ID of the location.
            page: The whole page at that location.
        """
        if self._get_undecoded_location(location_id) is None:
            return
        try:
            pixel_hash = compute_image_hash(page)
            thumbnail_hashes = compute_thumbnail_hashes(page) if self._locations.has_thumbnail_hashes() else []
        except UnreadablePageError:
            return
        with self._database.transaction():
            location = self._get_undecoded_location(location_id)  # The file may have changed during the decoding.
            if location is None:
                return
            thumbnail_matches = self._locations.list_thumbnail_matches(thumbnail_hashes)
            # An available image is compared by its pixels when it is decoded, which is more exact.
            missing_copies = [match for match in thumbnail_matches if not is_available(match)]
            for copy in [location, *self._locations.list_copies(location), *missing_copies]:
                self._locations.set_pixel_hash(copy.id, pixel_hash)
            self._selector.select_locations(self._resolve_location(location_id))

    def list_duplicates(self, page_entry: Entry) -> list[Entry]:
        """List the other active pages that have the same image, and were not merged because their annotations differ.

        Args:
            page_entry: The entry of a whole page.

        Returns:
            The pages, by ascending ID.
        """
        location = self._locations.get_location(page_entry.location_id)
        if location is None:
            return []
        page_ids = {copy.page_id for copy in self._list_copies(location)}
        return self._entries.get_entries(sorted(page_ids - {page_entry.id}))

    def confirm_image(self, entry: Entry) -> None:
        """Record that the annotations of an entry apply to its current image.

        Args:
            entry: A page or box. Once its page and all active boxes are confirmed, their earlier image is forgotten.
        """
        with self._database.transaction():
            self._entries.set_image_changed(entry.id, has_image_changed=False)
            self._predictions.refresh_summaries(entry.id)
            page_entry = self._entries.resolve_page(entry.page_id)
            if page_entry.has_location and not self._needs_confirmation(page_entry.id):
                self._locations.delete_replaced_locations(page_entry.id)

    def _get_undecoded_location(self, location_id: int) -> Location | None:
        location = self._locations.get_location(location_id)
        if location is None or location.pixel_hash or not is_available(location):
            return None
        return location

    def _record_observation(self, observation: Observation) -> set[int]:
        """Store one location, and return the IDs of the pages whose locations may have changed."""
        location = observation.location
        stored = self._locations.find_location(location.source, location.page_number)
        if stored is None:
            return self._add_location(observation, previous_page_id=None)
        if not location.fingerprint or (stored.canvas_json and not location.canvas_json):
            return {stored.page_id}  # The file or manifest cannot be read at present.
        is_migrated = stored.file_hash is None
        if is_migrated and stored.fingerprint in ("", location.fingerprint):
            self._locations.update_location(stored.id, location)
            return self._resolve_location(stored.id)
        if (stored.fingerprint, stored.regions_hash) == (location.fingerprint, location.regions_hash):
            if (stored.canvas_json, stored.file_hash) != (location.canvas_json, location.file_hash):
                self._locations.update_location(stored.id, location)
            return {stored.page_id}
        self._retire_location(stored)
        return {stored.page_id} | self._add_location(observation, previous_page_id=stored.page_id)

    def _add_location(self, observation: Observation, *, previous_page_id: int | None) -> set[int]:
        """Add a location to the page that has its file hash, or else to its previous page, or else to a new page."""
        location, volume_name = observation
        copies = self._locations.list_copies(location)
        if copies:
            original = _select_original(copies, preferred_page_id=previous_page_id)
            added_location = self._locations.add_location(location, page_id=original.page_id)
            if original.pixel_hash:
                self._locations.set_pixel_hash(added_location.id, original.pixel_hash)
            if original.is_replaced:
                self._release_other_images(original)
            if previous_page_id is None and not self._entries.resolve_page(original.page_id).volume:
                self._entries.set_volume([original.page_id], volume_name)
            return {copy.page_id for copy in copies}

        if previous_page_id is not None:
            previous_locations = self._locations.list_page_locations(previous_page_id)
            if not any(map(is_available, previous_locations)):
                for previous_location in previous_locations:
                    self._locations.mark_replaced(previous_location.id)
                self._locations.add_location(location, page_id=previous_page_id)
                return {previous_page_id}
        page_id = self._entries.add_page(location, volume_name=volume_name)
        self._entries.set_location(page_id, self._locations.add_location(location, page_id=page_id))
        return set()

    def _retire_location(self, location: Location) -> None:
        """Mark a location as replaced. A provisional image does not identify its page afterwards."""
        if self._is_provisional(location) or self._needs_confirmation(location.page_id):
            self._locations.clear_hashes(location.id)
        self._locations.mark_replaced(location.id)

    def _resolve_location(self, location_id: int) -> set[int]:
        """Compare a location that has gained a hash with all others, and return the IDs of the affected pages."""
        location = self._locations.get_location(location_id)
        if location is None:
            return set()
        copies = [copy for copy in self._list_copies(location) if copy.page_id != location.page_id]
        if not self._is_provisional(location):
            for copy in copies:
                if copy.is_replaced:
                    self._release_other_images(copy)
                self._merger.merge_pages(location.page_id, copy.page_id)
        elif copies:
            original = _select_original(copies, preferred_page_id=None)
            for provisional_location in self._list_current_locations(location.page_id):
                self._locations.set_page(provisional_location.id, original.page_id)
            if original.is_replaced:
                self._release_other_images(original)
        else:
            self._request_confirmation(location.page_id)
        return {location.page_id, *(copy.page_id for copy in copies)}

    def _list_copies(self, location: Location) -> list[Location]:
        """List the copies of an image. Equal pages of one document, such as blank ones, are different leaves."""
        copies = self._locations.list_copies(location, pixel_hash=location.pixel_hash)
        sibling_ids = {
            copy.page_id
            for copy in copies
            if copy.source == location.source and copy.page_number != location.page_number and is_available(copy)
        }
        return [copy for copy in copies if copy.page_id not in sibling_ids]

    def _list_current_locations(self, page_id: int) -> list[Location]:
        return [location for location in self._locations.list_page_locations(page_id) if not location.is_replaced]

    def _is_provisional(self, location: Location) -> bool:
        """Test whether the page of `location` had another image before, and is still identified by that."""
        replaced = [other for other in self._locations.list_page_locations(location.page_id) if other.is_replaced]
        return bool(replaced) and not any(map(location.has_same_image, replaced))

    def _needs_confirmation(self, page_id: int) -> bool:
        entries = [self._entries.resolve_page(page_id), *self._entries.list_boxes(page_id)]
        return any(entry.has_image_changed for entry in entries)

    def _request_confirmation(self, page_id: int) -> None:
        """Flag the annotated entries of a page whose image has changed. A blank page accepts the new image."""
        annotated_entries = [entry for entry in self._entries.list_page_and_boxes(page_id) if entry.has_user_edits]
        for entry in annotated_entries:
            self._entries.set_image_changed(entry.id, has_image_changed=True)
            self._predictions.refresh_summaries(entry.id)
        if not annotated_entries:
            self._locations.delete_replaced_locations(page_id)

    def _release_other_images(self, original: Location) -> None:
        """Move the provisional locations of a page to a new page, because the image of `original` has been found."""
        new_page_id = None
        for location in self._list_current_locations(original.page_id):
            if location.has_same_image(original):
                continue
            if not is_available(location):
                self._retire_location(location)
                continue
            if new_page_id is None:
                volume_name = self._entries.resolve_page(original.page_id).volume
                new_page_id = self._entries.add_page(location, volume_name=volume_name)
                self._entries.set_location(new_page_id, location)
            self._locations.set_page(location.id, new_page_id)


def _select_original(copies: Iterable[Location], *, preferred_page_id: int | None) -> Location:
    """Select the copy whose page gets a location: the preferred page, or else one whose image is missing."""
    return min(copies, key=lambda copy: (copy.page_id != preferred_page_id, is_available(copy), copy.page_id))
