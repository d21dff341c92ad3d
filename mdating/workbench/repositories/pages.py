"""Conversion of entries to the pages that a model reads."""

import json
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path, PurePath

from mdating.corpus.pages import Page, list_source_pages
from mdating.corpus.pages.http.download import is_url
from mdating.corpus.pages.iiif import Canvas
from mdating.corpus.pages.names import unescape_file_name
from mdating.corpus.pages.page import IiifPage, UnreadablePage
from mdating.corpus.pages.regions.region import Region
from mdating.workbench.database import Database
from mdating.workbench.entry import Entry
from mdating.workbench.location import Location

_REPLACED_IMAGE_REASON = "its file holds another page by now; add the image again, from wherever it is"
_MISSING_FILE_REASON = "its file is missing; if you moved it, add it again"


class PageRepository:
    """The images of a workbench's pages and boxes. Their source files are never written.

    Args:
        database: The workbench database.

    Attributes:
        download_directory: The directory in which IIIF images are cached.
    """

    def __init__(self, database: Database) -> None:
        self.download_directory = database.directory / "downloads"
        # By source and page number. The credentials of a URL are held only here, and never written to disk.
        self._remote_pages: dict[tuple[str, int], Page] = {}

    def register_remote_page(self, source: str, page: Page) -> None:
        """Hold a page in memory, with the credentials of its URL.

        Args:
            source: The URL or path of its manifest, without credentials.
            page: A canvas, or the `UnreadablePage` of a manifest that could not be listed.
        """
        key = (source, page.number)
        if isinstance(page, IiifPage) or not isinstance(self._remote_pages.get(key), IiifPage):
            self._remote_pages[key] = page

    def get_page(self, entry: Entry) -> Page:
        """Get the page that a model reads for an entry.

        Args:
            entry: A page or box.

        Returns:
            The page, with the entry's region and orientation.
        """
        return replace(self.get_source_page(entry), region=parse_region(entry), orientation=entry.orientation)

    def get_source_page(self, entry: Entry) -> Page:
        """Get the whole scan of an entry, without its region and orientation.

        Args:
            entry: A page or box.

        Returns:
            The page. If it cannot be found, an `UnreadablePage` with the reason.
        """
        if not entry.has_location:
            return UnreadablePage(entry.file, entry.page_number, None, _REPLACED_IMAGE_REASON)
        return self.get_location_page(entry)

    def get_location_page(self, location: Location | Entry) -> Page:
        """Get the page that is at a location now.

        Args:
            location: A location, or an entry with its copy of the location's fields.

        Returns:
            The page. If it cannot be found, an `UnreadablePage` with the reason.
        """
        key = (location.source, location.page_number)
        # A URL that cannot be listed now must not hide the canvas that an earlier listing stored.
        if location.canvas_json and not isinstance(self._remote_pages.get(key), IiifPage):
            canvas = Canvas.from_stored_dict(json.loads(location.canvas_json))
            page = IiifPage(location.file, location.page_number, None, canvas, self.download_directory)
            self._remote_pages[key] = page
        if key in self._remote_pages:
            return self._remote_pages[key]
        if is_url(location.source):
            reason = "the pages at this URL could not be listed; add the URL again"
            return UnreadablePage(location.file, location.page_number, None, reason)
        return self._find_local_page(location)

    def _find_local_page(self, location: Location | Entry) -> Page:
        path = Path(unescape_file_name(location.source))
        if not os.path.lexists(path):
            return UnreadablePage(location.file, location.page_number, path, _MISSING_FILE_REASON)
        pages = list_source_pages(path, unescape_file_name(location.file), cache_dir=self.download_directory)
        if location.page_number <= len(pages):
            return pages[location.page_number - 1]
        reason = f"page {location.page_number} no longer exists: the page count of the file is {len(pages)}"
        if isinstance(pages[0], UnreadablePage):
            reason = pages[0].reason
        return UnreadablePage(location.file, location.page_number, path, reason)


def parse_region(entry: Entry) -> Region | None:
    """Parse the region of a box.

    Args:
        entry: A page or box.

    Returns:
        The region with the size of the scan that it was drawn on, or None for a whole page.
    """
    if not entry.box:
        return None
    reference_size = tuple(int(length) for length in entry.reference_size.split(",") if length)
    return replace(Region.from_box(entry.box), reference_size=reference_size)


def sort_in_reading_order(entries: Iterable[Entry], *, ignore_directories: bool) -> list[Entry]:
    """Sort entries by file name in natural order ("f2" before "f10"), and then by page number.

    Args:
        entries: Pages or boxes, in any order.
        ignore_directories: Whether to compare only the last component of each path, so that a page keeps its
            position when its file is moved.

    Returns:
        The sorted entries.
    """

    def make_sort_key(entry: Entry) -> tuple[list[int | str], int]:
        file_name = PurePath(entry.file).name if ignore_directories else entry.file
        return _split_numbers(file_name), entry.page_number

    return sorted(entries, key=make_sort_key)


def _split_numbers(file_name: str) -> list[int | str]:
    """Split a name into alternating case-folded text and integers."""
    tokens = re.split(r"(\d+)", file_name.casefold())
    return [int(token) if index % 2 else token for index, token in enumerate(tokens)]
