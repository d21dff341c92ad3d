"""Selection of what to date: all pages, some page numbers, one box on each page, or each text region."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch

from mdating.corpus.pages import Page, list_pages
from mdating.corpus.pages.page_numbers import PageNumbers, PageRange, parse_page_ranges, select_pages
from mdating.corpus.pages.regions.region import Region
from mdating.errors import MdatingError, UnreadablePageError
from mdating.features.extraction.batch_loader import stream_batches
from mdating.ink.page_analysis.text_blocks import find_text_blocks

# Pages are downscaled to this pixel count for the detection of text blocks.
_MAX_DETECTION_PIXELS = 6_000_000


@dataclass(frozen=True, kw_only=True)
class PageSelection:
    """The parts of the inputs that get one date each.

    Attributes:
        page_ranges: The page numbers to select from each PDF, TIFF or manifest. If empty, all pages.
        region: The box to crop from every page, or None for whole pages.
        each_region: Whether each text region is dated separately. The caller does that with `split_into_regions`,
            which unlike `list_selected_pages` has to decode the pages.
    """

    page_ranges: Sequence[PageRange] = ()
    region: Region | None = None
    each_region: bool = False

    @classmethod
    def from_options(
        cls,
        *,
        page_numbers: PageNumbers | None = None,
        region: str | Sequence[float] | None = None,
        each_region: bool = False,
    ) -> Self:
        """Parse and validate the options of `Model.predict` and `mdating predict`.

        Args:
            page_numbers: Page numbers from 1, such as `"3-8"` or `[3, 5]`, or None for all pages.
            region: Left, top, width and height in pixels, as four numbers or as `"X,Y,W,H"`, or None.
            each_region: Whether each text region is dated separately.

        Returns:
            The selection, with the parsed page ranges and region.

        Raises:
            MdatingError: If an option is malformed, or both `region` and `each_region` are given.
        """
        if region is not None and each_region:
            raise MdatingError(
                f"region and each_region are mutually exclusive, got region={region!r} and each_region=True."
            )
        parsed_region = None if region is None else Region.from_box(region)
        page_ranges = () if page_numbers is None else parse_page_ranges(page_numbers)
        return cls(page_ranges=page_ranges, region=parsed_region, each_region=each_region)

    def list_selected_pages(self, inputs: Any) -> list[Page]:
        """List the pages in `page_ranges`, each restricted to `region`. No page is decoded.

        Args:
            inputs: Anything that `list_pages` accepts.

        Returns:
            The pages, in the order of `inputs`.

        Raises:
            MdatingError: If an input is invalid, or no input has any of the page numbers.
        """
        pages = list_pages(inputs)
        if self.page_ranges:
            pages = select_pages(pages, self.page_ranges)
        if self.region:
            pages = [replace(page, region=self.region) for page in pages]
        return pages


def split_into_regions(pages: Sequence[Page], *, device: torch.device) -> Iterator[list[Page]]:
    """Split pages into their text regions, in worker threads.

    Args:
        pages: The pages to split.
        device: The device on which text blocks are detected.

    Returns:
        An iterator with one list for each page, in order: a copy of the page for each of its regions, or the whole
        page if it has none.
    """

    def split_page(page: Page) -> list[Page]:
        region_pages = [replace(page, region=region) for region in find_regions(page, device=device)]
        return region_pages or [page]

    # All the work is in the `load` stage, so the batches take no device memory.
    return stream_batches(pages, load=split_page, compute=list, get_shape=lambda _: (0, 0), device=device)


def find_regions(page: Page, *, device: torch.device) -> list[Region]:
    """Read the text regions from a page's ALTO or PAGE file, or detect text blocks if it has no such file.

    Args:
        page: The page to search, which is decoded.
        device: The device on which text blocks are detected.

    Returns:
        The regions in pixels of the original image. Empty if the page is unreadable, which prediction then reports.
    """
    try:
        image = page.read(_MAX_DETECTION_PIXELS)
        annotated_regions = page.read_text_regions(image.original_size)
    except UnreadablePageError:
        return []
    if annotated_regions is not None:
        return annotated_regions

    grey = torch.from_numpy(image.grey).to(device)[None, None]
    regions = []
    for relative_polygons in find_text_blocks(grey, orientation=page.orientation):
        polygons = list(np.array(relative_polygons) * image.original_size)
        regions.append(Region.from_polygons(polygons, image.original_size))
    return regions
