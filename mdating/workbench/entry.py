"""The record of one page or box in a workbench. This module does not import torch."""

from dataclasses import dataclass

from mdating.corpus.orientation import Orientation


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A stored page or box, with the user's annotations.

    Attributes:
        id: The primary key.
        parent_id: For a box, the ID of its page; else None.
        location_id: The ID of the `Location` that the image is read from, of which the next five fields are copies.
        source: An absolute path, escaped by `escape_file_name`, or a URL without its credentials.
        page_number: The 1-based number of the page in `source`.
        file: The file name that exports show. It differs from `source` for an upload.
        name: The name that the screens show. That of a box ends with its number.
        canvas_json: The IIIF canvas as JSON, or "" for a page of a local file.
        has_location: False if that location holds the image of another page by now.
        volume: The name of the volume, or "" for a loose leaf.
        box: For a box, "X,Y,W,H" in pixels of the scan; else "".
        reference_size: For a box, the size "W,H" of the scan that it was drawn on, if that is known; else "".
        orientation: The orientation that the user set, or None for automatic detection.
        known_earliest: The lower bound of the model's date as it was typed, or "".
        known_latest: The upper bound of the model's date as it was typed, or "".
        user_date: The user's date as it was typed, or "".
        user_not_before: The first year of `user_date`, or None if it cannot be parsed.
        user_not_after: The last year of `user_date`, or None if it cannot be parsed.
        user_note: The user's note, or "".
        has_image_changed: Whether the image has changed since the user edited or last confirmed the entry.
    """

    id: int
    parent_id: int | None
    location_id: int
    source: str
    page_number: int
    file: str
    name: str
    canvas_json: str
    has_location: bool
    volume: str
    box: str
    reference_size: str
    orientation: Orientation | None
    known_earliest: str
    known_latest: str
    user_date: str
    user_not_before: int | None
    user_not_after: int | None
    user_note: str
    has_image_changed: bool

    @property
    def page_id(self) -> int:
        """The ID of the whole page: that of the parent for a box, and else `id`."""
        return self.parent_id or self.id

    @property
    def has_user_edits(self) -> bool:
        """Whether the entry is a box, or has an orientation, bounds, a date or a note from the user."""
        return any([self.box, self.orientation, self.known_earliest, self.known_latest, self.user_date, self.user_note])

    @property
    def qualified_name(self) -> str:
        """The name, preceded by that of the volume unless it starts with it."""
        if self.name.startswith(self.volume):
            return self.name
        return f"{self.volume}, {self.name}"

    @property
    def box_label(self) -> str:
        """The number of a box among those of its page, which is the last word of `name`."""
        return self.name.rpartition(" ")[2]
