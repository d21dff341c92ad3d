"""Merging of two pages that turn out to have the same image."""

from mdating.workbench.database import Database
from mdating.workbench.entry import Entry
from mdating.workbench.repositories.entries import EntryRepository
from mdating.workbench.repositories.locations import LocationRepository
from mdating.workbench.repositories.predictions import PredictionRepository
from mdating.workbench.repositories.volumes import VolumeKind, VolumeRepository


class DuplicateMerger:
    """Merges pages whose annotations are compatible. Pages whose annotations conflict both keep their rows.

    Args:
        database: The workbench database.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._entries = EntryRepository(database)
        self._locations = LocationRepository(database)
        self._predictions = PredictionRepository(database)
        self._volumes = VolumeRepository(database)

    def merge_pages(self, first_id: int, second_id: int) -> None:
        """Move the annotations, boxes and locations of one page to the other, unless an annotation would be lost.

        An annotated page is retained in preference to a blank one, and else the older page. It is active if either
        page was. The caller must then select its location.

        Args:
            first_id: The ID of a whole page. It resolves to the retained page if it has been merged.
            second_id: The ID of another one, likewise.
        """
        with self._database.transaction():
            pages = {self._entries.resolve_page(first_id), self._entries.resolve_page(second_id)}
            if len(pages) == 1:
                return
            page, duplicate = sorted(pages, key=lambda entry: (not self._is_annotated(entry), entry.id))
            if self._have_conflict(page, duplicate):
                self._entries.increment_revisions([page.id, duplicate.id])  # Their panels link to each other.
                return
            for location in self._locations.list_page_locations(duplicate.id):
                self._locations.set_page(location.id, page.id)
            if self._entries.get_entry(duplicate.id) is not None:
                self._entries.restore_entries([page.id])
            self._entries.merge_page(duplicate, into=page)
            self._copy_annotations(duplicate, page)

    def _is_annotated(self, page: Entry) -> bool:
        return any(entry.has_user_edits for entry in self._entries.list_page_and_boxes(page.id))

    def _have_conflict(self, page: Entry, duplicate: Entry) -> bool:
        if self._is_annotated(duplicate) and (page.has_image_changed or duplicate.has_image_changed):
            return True  # The annotations may belong to different images.
        value_pairs = zip(self._list_user_values(page), self._list_user_values(duplicate), strict=True)
        return any(first and second and first != second for first, second in value_pairs)

    def _list_user_values(self, page: Entry) -> list[object]:
        """List the values that the user can set, each of which is falsy if it is not set."""
        is_user_volume = self._volumes.get_volume(page.volume).source is None
        bounds = (page.known_earliest, page.known_latest)
        return [
            page.user_date,
            page.user_note,
            page.orientation,
            bounds if any(bounds) else None,
            page.volume if is_user_volume else None,
        ]

    def _copy_annotations(self, duplicate: Entry, page: Entry) -> None:
        """Copy each value that only `duplicate` has. The boxes of both pages are those of `page` by now."""
        if duplicate.user_date:
            self._entries.set_user_date(
                page.id, duplicate.user_date, not_before=duplicate.user_not_before, not_after=duplicate.user_not_after
            )
        if duplicate.user_note:
            self._entries.set_user_note(page.id, duplicate.user_note)
        if duplicate.known_earliest or duplicate.known_latest:
            self._entries.set_known_bounds(page.id, earliest=duplicate.known_earliest, latest=duplicate.known_latest)
            self._predictions.refresh_summaries(page.id)

        orientation = page.orientation or duplicate.orientation
        page_and_boxes = self._entries.list_page_and_boxes(page.id)
        reoriented_ids = [entry.id for entry in page_and_boxes if entry.orientation != orientation]
        self._entries.set_orientation(reoriented_ids, orientation)
        self._predictions.delete_predictions(reoriented_ids)
        self._entries.set_volume([page.id], max(page.volume, duplicate.volume, key=self._rank_volume))

    def _rank_volume(self, name: str) -> tuple[bool, bool, bool]:
        """Rank the user's own volumes first, then manuscripts, then directories, and loose leaves last."""
        volume = self._volumes.get_volume(name)
        return bool(name), volume.source is None, volume.kind == VolumeKind.MANUSCRIPT
