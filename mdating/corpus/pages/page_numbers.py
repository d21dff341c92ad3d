"""Selection of the pages of a PDF, TIFF or manifest by page number."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from mdating.corpus.pages.page import Page, UnreadablePage
from mdating.errors import MdatingError

#: Text such as "1,4-6,20-", one page number, or several.
PageNumbers = str | int | Iterable[int]

_RANGE_PATTERN = re.compile(r"\s*(?P<first>\d{1,9})\s*(?:(?P<dash>[-–])\s*(?P<last>\d{0,9})\s*)?")


class PageRange(NamedTuple):
    """An inclusive range of page numbers.

    Attributes:
        first: The first page number, from 1.
        last: The last page number, or infinity for a range that runs to the end of the file.
    """

    first: int
    last: float


def parse_page_ranges(page_numbers: PageNumbers) -> list[PageRange]:
    """Parse a user's selection of pages.

    Args:
        page_numbers: Comma-separated numbers and ranges, one page number, or an iterable of page numbers.

    Returns:
        The ranges in the order given.

    Raises:
        MdatingError: If a range is malformed, starts below 1, or ends before it starts.

    Examples:
        >>> parse_page_ranges("3-8, 20-")
        [PageRange(first=3, last=8), PageRange(first=20, last=inf)]
        >>> parse_page_ranges([2, 5])
        [PageRange(first=2, last=2), PageRange(first=5, last=5)]
    """
    if isinstance(page_numbers, Iterable) and not isinstance(page_numbers, str):
        text = ",".join(map(str, page_numbers))
    else:
        text = str(page_numbers)
    return [_parse_page_range(token) for token in text.split(",")]


def select_pages(pages: Sequence[Page], page_ranges: Sequence[PageRange]) -> list[Page]:
    """Select from each file the pages whose numbers are in `page_ranges`.

    Args:
        pages: The pages of one or more files. Those of a file must be consecutive.
        page_ranges: At least one range.

    Returns:
        The selected pages in their original order. Every `UnreadablePage` is kept, and a file that has no selected
        page is represented by a new one, so that it is reported.

    Raises:
        MdatingError: If no file has a selected page.
    """
    selected_pages: list[Page] = []
    error_messages = []
    for file, group in groupby(pages, key=lambda page: page.file):
        file_pages = list(group)
        matching_pages = [page for page in file_pages if _is_selected(page, page_ranges)]
        if matching_pages:
            selected_pages += matching_pages
            continue
        reason = f"the file has none of the selected pages: its last page is {file_pages[-1].number}"
        error_messages.append(f"{file}: {reason}")
        first_page_number = min(page_range.first for page_range in page_ranges)
        selected_pages.append(UnreadablePage(file, first_page_number, file_pages[0].path, reason))
    if error_messages and len(error_messages) == len(selected_pages):
        raise MdatingError(
            f"{error_messages[0]}. Page numbers select pages inside a PDF, TIFF or manifest, not files in a directory."
        )
    return selected_pages


def _parse_page_range(token: str) -> PageRange:
    error_message = f"Page numbers start at 1 and must have a form such as 3-8, 5 or 1,4-6,20-, got {token.strip()!r}."
    match = _RANGE_PATTERN.fullmatch(token)
    if not match:
        raise MdatingError(error_message)
    first = int(match["first"])
    last: float = first
    if match["last"]:
        last = int(match["last"])
    elif match["dash"]:
        last = math.inf
    if not 1 <= first <= last:
        raise MdatingError(error_message)
    return PageRange(first, last)


def _is_selected(page: Page, page_ranges: Sequence[PageRange]) -> bool:
    if isinstance(page, UnreadablePage):
        return True
    return any(page_range.first <= page.number <= page_range.last for page_range in page_ranges)
