import math
from pathlib import Path

import pytest

from mdating.corpus.pages.page import PdfPage
from mdating.corpus.pages.page_numbers import parse_page_ranges, select_pages
from mdating.errors import MdatingError, UnreadablePageError


def make_pdf_pages(name, page_count):
    return [PdfPage(name, number, Path(name)) for number in range(1, page_count + 1)]


@pytest.mark.parametrize(
    ("page_numbers", "expected"),
    [("1, 3-8, 20-", [(1, 1), (3, 8), (20, math.inf)]), ("3–8", [(3, 8)]), (5, [(5, 5)]), ([2, 5], [(2, 2), (5, 5)])],
)
def test_parse_page_ranges_accepts_each_input_form(page_numbers, expected):
    assert parse_page_ranges(page_numbers) == expected


@pytest.mark.parametrize("page_numbers", ["0", "8-3", "-3", "1,,2", "first", []])
def test_parse_page_ranges_rejects_invalid_range(page_numbers):
    with pytest.raises(MdatingError, match="Page numbers start at 1"):
        parse_page_ranges(page_numbers)


def test_select_pages_reports_file_without_selected_page():
    pages = make_pdf_pages("short.pdf", 2) + make_pdf_pages("long.pdf", 4)

    placeholder_page, *selected_pages = select_pages(pages, parse_page_ranges("3-"))

    assert selected_pages == pages[-2:]
    with pytest.raises(UnreadablePageError, match="its last page is 2"):
        placeholder_page.read()


def test_select_pages_raises_if_no_file_has_selected_page():
    with pytest.raises(MdatingError, match=r"short\.pdf: the file has none of the selected pages"):
        select_pages(make_pdf_pages("short.pdf", 2), parse_page_ranges("3-"))
