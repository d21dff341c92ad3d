"""The record of a file or canvas that holds the image of a page. This module does not import torch."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class NewLocation:
    """What is known of an image before it is decoded.

    Attributes:
        source: An absolute path, escaped by `escape_file_name`, or a URL without its credentials.
        page_number: The 1-based number of the page in `source`.
        file: The file name that exports show. It differs from `source` for an upload.
        name: The name that the screens show.
        canvas_json: The IIIF canvas as JSON, or "" for a page of a local file.
        fingerprint: The result of `compute_fingerprint` when the location was recorded, or "" if it was inaccessible.
        file_hash: The SHA-256 of a local image or PDF, and else "". None if schema version 3 or earlier recorded the
            location, and its file has not been accessible since.
        regions_hash: The SHA-256 of the image's ALTO or PAGE file, or "".
    """

    source: str
    page_number: int
    file: str
    name: str
    canvas_json: str = ""
    fingerprint: str = ""
    file_hash: str | None = ""
    regions_hash: str = ""


@dataclass(frozen=True, kw_only=True)
class Location(NewLocation):
    """A stored location. A page has one for each known copy of its image.

    Attributes:
        id: The primary key.
        page_id: The ID of the page's entry.
        pixel_hash: The hash of the decoded image, or "" until it has been decoded.
        is_replaced: Whether the location holds another image by now. The record is kept for its hashes, by which the
            page is recognized if its image is added again.
    """

    id: int
    page_id: int
    pixel_hash: str
    is_replaced: bool

    def has_same_image(self, other: Location) -> bool:
        """Compare the content of two locations.

        Args:
            other: Any location.

        Returns:
            True if the pixels, or else the file content and page number, are known to be equal.
        """
        if self.pixel_hash and self.pixel_hash == other.pixel_hash:
            return True
        return bool(self.file_hash) and (self.file_hash, self.page_number) == (other.file_hash, other.page_number)
