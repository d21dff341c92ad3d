"""The embedded images that form the scan on a PDF page: their resolution and their integrity.

Mixed raster content is a scan stored as a background layer, a foreground layer of ink colours, and a mask that selects
between them.

These functions call pdfium, which is not thread-safe. The caller must be inside `open_document`.
"""

import io
import math
import re
import zlib
from contextlib import closing
from typing import Any, NamedTuple

from mdating.corpus.pages.formats.jpeg import END_OF_IMAGE_BYTES, read_jpeg
from mdating.corpus.pages.geometry import Size
from mdating.corpus.pages.limits import check_image_size
from mdating.errors import UnreadablePageError

# Images that together cover no more than this fraction of the page, such as logos, are not a scan.
_MIN_SCAN_AREA_FRACTION = 0.02
# An image is a layer of the scan if its area is at least this fraction of the largest image's.
_MIN_LAYER_AREA_FRACTION = 0.25
# A single layer with fewer pixels may be only the ink colour of mixed raster content.
_LOW_RESOLUTION_PIXELS = 250_000

# A layer is decoded again to check it only if more than this fraction of the page may be missing.
_FLATE_CHECK_THRESHOLD = 0.02
_DECODE_CHECK_THRESHOLD = 0.5
# The number of trailing bytes that are searched for a JPEG's end marker.
_JPEG_TRAILER_BYTES = 1024
_ZLIB_HEADER_BYTES = 2
# Bounds the decompressed size: four 16-bit samples, and one byte for a predictor.
_MAX_BYTES_PER_PIXEL = 9

# An indirect object's number, and its text up to its stream or its end.
_OBJECT_PATTERN = re.compile(rb"\n(\d+) 0 obj\s*(.*?)(?:stream\r?\n|endobj)", re.DOTALL)
_MASK_REFERENCE_PATTERN = re.compile(rb"/S?Mask (?P<object_number>\d+) 0 R")


class ScanLayer(NamedTuple):
    """An embedded image that is the page's scan, or one layer or strip of it.

    Attributes:
        pdf_image: The `pypdfium2.PdfImage`.
        size: Its stored width and height in pixels.
        width_points: The width at which it is drawn, in points.
        height_points: The height at which it is drawn, in points.
    """

    pdf_image: Any
    size: Size
    width_points: float
    height_points: float

    @property
    def area(self) -> float:
        """The area that the image covers, in square points."""
        return self.width_points * self.height_points


class _MaskedImage(NamedTuple):
    """The stored sizes of an image and of its mask, in pixels."""

    image_size: Size
    mask_size: Size


def find_scan_layers(pdf_page: Any) -> list[ScanLayer]:
    """Find the large images on a page.

    Args:
        pdf_page: A `pypdfium2.PdfPage`.

    Returns:
        The images that form the scan, or an empty list if the page has no scan.

    Raises:
        UnreadablePageError: If any image on the page is empty or too large.
    """
    import pypdfium2

    layers = [_make_layer(pdf_image) for pdf_image in pdf_page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])]
    areas = [layer.area for layer in layers]
    if sum(areas) <= _MIN_SCAN_AREA_FRACTION * math.prod(pdf_page.get_size()):
        return []
    min_area = _MIN_LAYER_AREA_FRACTION * max(areas)
    return [layer for layer in layers if layer.area >= min_area]


def compute_scan_resolution(document: Any, page_number: int, layers: list[ScanLayer]) -> float:
    """Compute the highest resolution among the layers of a scan and their masks.

    Masks count because mixed raster content stores the writing in a mask with a higher resolution than its layer.

    Args:
        document: The `pypdfium2.PdfDocument`.
        page_number: The index of the page, from 1.
        layers: The page's layers, at least one.

    Returns:
        The resolution in pixels per point.
    """
    masked_images = []
    may_be_mixed_raster = len(layers) > 1 or math.prod(layers[0].size) < _LOW_RESOLUTION_PIXELS
    if may_be_mixed_raster:
        masked_images = _find_masked_images(document, page_number)
    resolutions = []
    for layer in layers:
        mask_sizes = [masked.mask_size for masked in masked_images if masked.image_size == layer.size]
        for width, height in (layer.size, *mask_sizes):
            resolutions.append(max(width / layer.width_points, height / layer.height_points))
    return max(resolutions)


def check_layer_data(layer: ScanLayer, *, max_missing_fraction: float) -> None:
    """Check that a layer is not corrupt. pdfium draws such an image partly or not at all, and reports no error.

    Args:
        layer: A layer of a page that has been rendered.
        max_missing_fraction: The largest fraction of the rendered page that may have been left undrawn. A small
            value skips the checks that decode the image a second time.

    Raises:
        UnreadablePageError: If the image's data is truncated or corrupt.
    """
    import pypdfium2

    pdf_image = layer.pdf_image
    filters = pdf_image.get_filters()
    try:
        if filters == ["DCTDecode"]:
            _check_jpeg_data(bytes(pdf_image.get_data()))
        if filters == ["FlateDecode"] and max_missing_fraction > _FLATE_CHECK_THRESHOLD:
            _check_flate_data(bytes(pdf_image.get_data()), layer.size)
        elif max_missing_fraction > _DECODE_CHECK_THRESHOLD:
            pdf_image.get_bitmap()  # Raises if pdfium cannot decode the image.
    except (pypdfium2.PdfiumError, ValueError, zlib.error) as error:
        raise UnreadablePageError("the scan on this page of the PDF is truncated or corrupt") from error


def _make_layer(pdf_image: Any) -> ScanLayer:
    """Compute the size at which an image is drawn, through the transforms of all the form objects that enclose it."""
    size = pdf_image.get_px_size()
    check_image_size(size)
    matrix = pdf_image.get_matrix()
    form = pdf_image.container
    while form is not None:
        matrix = matrix.multiply(form.get_matrix())
        form = form.container
    width_points = math.hypot(matrix.a, matrix.b)
    height_points = math.hypot(matrix.c, matrix.d)
    return ScanLayer(pdf_image, size, width_points, height_points)


def _find_masked_images(document: Any, page_number: int) -> list[_MaskedImage]:
    """Find the images on a page that have a mask.

    pdfium has no API for masks, so the page is saved as a new PDF, in which pdfium writes each object as plain text.
    """
    import pypdfium2

    buffer = io.BytesIO()
    with closing(pypdfium2.PdfDocument.new()) as single_page_document:
        single_page_document.import_pages(document, [page_number - 1])
        single_page_document.save(buffer)
    object_text_by_number = dict(_OBJECT_PATTERN.findall(buffer.getvalue()))

    masked_images = []
    for object_text in object_text_by_number.values():
        mask_reference = _MASK_REFERENCE_PATTERN.search(object_text)
        if mask_reference is None:
            continue
        mask_text = object_text_by_number.get(mask_reference["object_number"], b"")
        image_size = _parse_image_size(object_text, object_text_by_number)
        mask_size = _parse_image_size(mask_text, object_text_by_number)
        if image_size and mask_size:
            masked_images.append(_MaskedImage(image_size, mask_size))
    return masked_images


def _parse_image_size(object_text: bytes, object_text_by_number: dict[bytes, bytes]) -> Size | None:
    """Parse an object's /Width and /Height, each a number or a reference to one. Return None if it lacks either."""
    lengths = []
    for key in (b"Width", b"Height"):
        match = re.search(rb"/%s (?P<number>\d+)(?P<reference> 0 R)?" % key, object_text)
        if match is None:
            return None
        digits = match["number"]
        if match["reference"]:
            digits = object_text_by_number[digits]
        lengths.append(int(digits))
    width, height = lengths
    return width, height


def _check_jpeg_data(content: bytes) -> None:
    """Raise `ValueError` if a JPEG lacks both its end marker and some of its pixels."""
    if END_OF_IMAGE_BYTES not in content[-_JPEG_TRAILER_BYTES:]:
        read_jpeg(content, max_pixels=1, colour=False)


def _check_flate_data(content: bytes, size: Size) -> None:
    """Raise `ValueError` or `zlib.error` if a zlib stream is corrupt or ends within a row."""
    width, height = size
    # Decompressing it as raw deflate data ignores the checksum, which some writers compute incorrectly.
    decompressor = zlib.decompressobj(-zlib.MAX_WBITS)
    max_byte_count = _MAX_BYTES_PER_PIXEL * width * height
    byte_count = len(decompressor.decompress(content[_ZLIB_HEADER_BYTES:], max_byte_count))
    has_whole_rows = byte_count > 0 and byte_count % height == 0
    if not decompressor.eof and not has_whole_rows:
        raise ValueError(f"The stream's {byte_count} bytes do not divide into {height} rows.")
