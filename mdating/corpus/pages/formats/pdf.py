"""Rendering of PDF pages with pdfium, at the resolution of the scans that they contain."""

from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from mdating.corpus.pages.decoded_image import DecodedImage, make_decoded_image
from mdating.corpus.pages.formats.pdf_documents import open_document
from mdating.corpus.pages.formats.pdf_layers import check_layer_data, compute_scan_resolution, find_scan_layers
from mdating.corpus.pages.geometry import Size, compute_reduced_size
from mdating.corpus.pages.limits import limit_decoding_memory

#: The resolution at which a page without a scan is rendered.
DEFAULT_DPI = 300

_POINTS_PER_INCH = 72
# A page is rendered with up to this multiple of `max_pixels`, and then reduced like any other image.
_OVERSAMPLING_FACTOR = 4
# pdfium rounds the bitmap size up, and one pixel too many would resample the whole scan.
_SCALE_MARGIN = 1 - 1e-9
# The blank fraction of a page is estimated from every nth row and column.
_BLANK_SAMPLING_STRIDE = 8


def count_pdf_pages(path: Path) -> int:
    """Count the pages of a PDF.

    Args:
        path: The PDF file.

    Returns:
        The number of pages.

    Raises:
        UnreadablePageError: If the PDF is encrypted or corrupt.
    """
    with open_document(path) as document:
        return len(document)


def read_pdf_page(path: Path, page_number: int, *, max_pixels: int | None, colour: bool) -> DecodedImage:
    """Render one page of a PDF, with its rotation applied and without annotations.

    Args:
        path: The PDF file.
        page_number: The index of the page, from 1.
        max_pixels: The result is reduced to at most this many pixels. None keeps the full size.
        colour: Whether to return RGB pixels as well as grey.

    Returns:
        The pixels. The full size is at the resolution of the page's scan, or at `DEFAULT_DPI` if it has none.

    Raises:
        UnreadablePageError: If the PDF is encrypted or corrupt, or the page's scan is corrupt or too large.
    """
    with open_document(path) as document, closing(document[page_number - 1]) as pdf_page:
        width_points, height_points = pdf_page.get_size()
        layers = find_scan_layers(pdf_page)
        if layers:
            pixels_per_point = compute_scan_resolution(document, page_number, layers)
        else:
            pixels_per_point = DEFAULT_DPI / _POINTS_PER_INCH
        width = max(1, round(width_points * pixels_per_point))
        height = max(1, round(height_points * pixels_per_point))

        with limit_decoding_memory((width, height)):
            image = _render_page(pdf_page, (width, height), max_pixels=max_pixels, colour=colour)
            # With several layers, an intact one may cover the gap that a corrupt one leaves.
            max_missing_fraction = 1.0 if len(layers) > 1 else _estimate_blank_fraction(image.grey)
            for layer in layers:
                check_layer_data(layer, max_missing_fraction=max_missing_fraction)
            return image


def _render_page(pdf_page: Any, full_size: Size, *, max_pixels: int | None, colour: bool) -> DecodedImage:
    max_bitmap_pixels = _OVERSAMPLING_FACTOR * max_pixels if max_pixels else None
    bitmap_width, bitmap_height = compute_reduced_size(full_size, max_bitmap_pixels)
    width_points, height_points = pdf_page.get_size()
    scale = min(bitmap_width / width_points, bitmap_height / height_points) * _SCALE_MARGIN
    with closing(pdf_page.render(scale, draw_annots=False, rev_byteorder=True, prefer_bgrx=True)) as bitmap:
        return make_decoded_image(bitmap.to_pil(), max_pixels=max_pixels, colour=colour, original_size=full_size)


def _estimate_blank_fraction(grey: np.ndarray) -> float:
    """Estimate the fraction of pixels that are pure black or white, as those of an undecoded image would be."""
    sampled_pixels = grey[::_BLANK_SAMPLING_STRIDE, ::_BLANK_SAMPLING_STRIDE]
    is_blank = np.isin(sampled_pixels, (0, 255))
    return float(is_blank.mean())
