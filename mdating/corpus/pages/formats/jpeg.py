"""JPEG decoding.

The headers are parsed here and Pillow's decoder is called directly, because Pillow's own header parser enforces its
pixel limit and warns about corrupt EXIF tags. imagecodecs decodes lossless JPEG and bit depths other than 8.
"""

import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from PIL import Image

from mdating.corpus.pages.decoded_image import DecodedImage, make_decoded_image
from mdating.corpus.pages.formats.bit_depth import convert_samples
from mdating.corpus.pages.formats.exif import parse_orientation
from mdating.corpus.pages.geometry import Size, compute_reduced_size, divide_rounding_up
from mdating.corpus.pages.limits import limit_decoding_memory
from mdating.errors import UnreadablePageError

END_OF_IMAGE_BYTES = b"\xff\xd9"

# 0xFF and a marker code. Excluded are stuffed zeros, fill bytes, and the markers TEM, RSTn and SOI, which have no body.
_MARKER_PATTERN = re.compile(rb"\xff[^\0\x01\xd0-\xd8\xff]")
_START_OF_SCAN = 0xDA
_END_OF_IMAGE = 0xD9
_APP1 = 0xE1  # EXIF or XMP
_APP14 = 0xEE  # Adobe's colour transform
_SEQUENTIAL_FRAME_MARKERS = {0xC0, 0xC1, 0xC9}
_PROGRESSIVE_FRAME_MARKERS = {0xC2, 0xCA}
_LOSSLESS_FRAME_MARKER = 0xC3
_SUPPORTED_FRAME_MARKERS = {*_SEQUENTIAL_FRAME_MARKERS, *_PROGRESSIVE_FRAME_MARKERS, _LOSSLESS_FRAME_MARKER}
_UNSUPPORTED_FRAME_MARKERS = {0xC5, 0xC6, 0xC7, 0xCB, 0xCD, 0xCE, 0xCF, 0xF7}

_EXIF_PREFIX = b"Exif\0\0"
_XMP_PREFIX = b"http://ns.adobe.com/xap/1.0/"
_ADOBE_TRANSFORM_OFFSET = 11
_MODE_BY_COMPONENT_COUNT = {1: "L", 3: "RGB", 4: "CMYK"}
# The factors by which libjpeg can reduce an image while it decodes, largest first.
_REDUCTION_FACTORS = (8, 4, 2, 1)
_COEFFICIENTS_PER_BLOCK = 64
# The number of bytes that libjpeg reads beyond the last pixel.
_LOOKAHEAD_BYTES = 8


class _Segment(NamedTuple):
    """A marker code, the content that follows its length field, and the offset after that content."""

    marker: int
    body: bytes
    end_offset: int


@dataclass(frozen=True, kw_only=True)
class _JpegHeader:
    """The properties of a JPEG file that decide how it is decoded.

    Attributes:
        size: The stored width and height.
        bit_depth: The number of bits of a sample.
        component_count: 1, 3 or 4.
        is_lossless: Whether the file uses the lossless process.
        is_ycbcr: Whether the components are luma and chroma, and not grey, RGB or CMYK.
        has_end_marker: Whether an end-of-image marker follows the first scan header.
        exif_orientation: 1 to 8.
    """

    size: Size
    bit_depth: int
    component_count: int
    is_lossless: bool
    is_ycbcr: bool
    has_end_marker: bool
    exif_orientation: int

    @property
    def mode(self) -> str:
        """The Pillow mode for `component_count`."""
        return _MODE_BY_COMPONENT_COUNT[self.component_count]


def read_jpeg(content: bytes, *, max_pixels: int | None, colour: bool) -> DecodedImage:
    """Decode a JPEG, at the smallest of the scales 1, 1/2, 1/4 and 1/8 that is sufficient for `max_pixels`.

    Args:
        content: The whole file. The end-of-image marker may be missing, if the pixel data is complete.
        max_pixels: The result is reduced to at most this many pixels. None keeps the full size.
        colour: Whether to return RGB pixels as well as grey.

    Returns:
        The upright pixels.

    Raises:
        UnreadablePageError: If the image is too large, or its coding process or channel count is unsupported.
        ValueError: If the file is truncated.
    """
    header = _parse_header(content)
    with limit_decoding_memory(header.size):
        if header.bit_depth != 8 or header.is_lossless:
            image = _decode_with_imagecodecs(content, header, colour=colour)
        else:
            if not header.has_end_marker:
                content = _repair_missing_end_marker(content, header)
            mode = _select_decoding_mode(header, colour=colour)
            reduction_factor = _select_reduction_factor(header.size, max_pixels)
            image = _decode_with_pillow(content, mode, header.size, reduction_factor=reduction_factor)
        return make_decoded_image(
            image,
            max_pixels=max_pixels,
            colour=colour,
            original_size=header.size,
            exif_orientation=header.exif_orientation,
        )


def _parse_header(content: bytes) -> _JpegHeader:
    """Parse the segments up to the first scan."""
    metadata = {"exif": b""}
    frame_marker = None
    frame_header = b""
    adobe_transform = b""
    for marker, body, end_offset in _iter_segments(content):
        if marker == _START_OF_SCAN:
            has_end_marker = content.rfind(END_OF_IMAGE_BYTES, end_offset) > 0
            break
        if marker in _UNSUPPORTED_FRAME_MARKERS:
            raise UnreadablePageError(
                "JPEG-LS, hierarchical and lossless arithmetic JPEG are not supported: "
                "convert the file to TIFF, PNG or baseline JPEG"
            )
        if marker in _SUPPORTED_FRAME_MARKERS:
            frame_marker = marker
            frame_header = body
        elif marker == _APP1 and body.startswith(_EXIF_PREFIX):
            metadata["exif"] += body.removeprefix(_EXIF_PREFIX)
        elif marker == _APP1 and body.startswith(_XMP_PREFIX):
            metadata["xmp"] = body
        elif marker == _APP14 and body.startswith(b"Adobe"):
            adobe_transform = body[_ADOBE_TRANSFORM_OFFSET : _ADOBE_TRANSFORM_OFFSET + 1]
    else:
        raise ValueError("the JPEG has no start-of-scan marker")

    bit_depth, height, width, component_count, first_component_id = struct.unpack_from(">BHHBc", frame_header)
    if component_count not in _MODE_BY_COMPONENT_COUNT:
        raise UnreadablePageError(f"a JPEG must have 1, 3 or 4 channels, got {component_count}")
    is_declared_rgb = adobe_transform == b"\0" or first_component_id == b"R"
    return _JpegHeader(
        size=(width, height),
        bit_depth=bit_depth,
        component_count=component_count,
        is_lossless=frame_marker == _LOSSLESS_FRAME_MARKER,
        is_ycbcr=component_count == 3 and not is_declared_rgb,
        has_end_marker=has_end_marker,
        exif_orientation=parse_orientation(metadata),
    )


def _iter_segments(content: bytes) -> Iterator[_Segment]:
    """Yield the marker segments up to the end-of-image marker, skipping entropy-coded data."""
    end_offset = 0
    while True:
        match = _MARKER_PATTERN.search(content, end_offset)
        if match is None:
            return
        marker = match[0][1]
        if marker == _END_OF_IMAGE:
            return
        length_offset = match.end()
        body_offset = length_offset + 2
        length = int.from_bytes(content[length_offset:body_offset])  # It includes the 2-byte length field.
        end_offset = max(body_offset, length_offset + length)
        yield _Segment(marker, content[body_offset:end_offset], end_offset)


def _select_decoding_mode(header: _JpegHeader, *, colour: bool) -> str:
    if not header.is_ycbcr:
        return header.mode
    # Both modes keep the stored luma, so the grey pixels do not depend on `colour`.
    return "YCbCr" if colour else "L"


def _select_reduction_factor(size: Size, max_pixels: int | None) -> int:
    width, height = size
    target_width, target_height = compute_reduced_size(size, max_pixels)
    max_factor = min(width // target_width, height // target_height)
    return next(factor for factor in _REDUCTION_FACTORS if factor <= max_factor)


def _decode_with_pillow(content: bytes, mode: str, size: Size, *, reduction_factor: int = 1) -> Image.Image:
    width, height = size
    reduced_size = (divide_rounding_up(width, reduction_factor), divide_rounding_up(height, reduction_factor))
    image = Image.new(mode, reduced_size, None)
    raw_mode = "CMYK;I" if mode == "CMYK" else mode  # CMYK is stored inverted, by Adobe's convention.
    # The decoder's arguments are the raw mode, the stored colour space (detected if empty), the scale and a draft flag.
    image.frombytes(content, "jpeg", raw_mode, "", reduction_factor, 0)
    return image


def _decode_with_imagecodecs(content: bytes, header: _JpegHeader, *, colour: bool) -> Image.Image:
    import imagecodecs

    if not header.has_end_marker:
        raise ValueError("the JPEG has no end-of-image marker")
    samples = imagecodecs.jpeg8_decode(content)
    is_cmyk = header.mode == "CMYK"
    return convert_samples(samples, bit_depth=header.bit_depth, colour=colour, is_cmyk=is_cmyk, is_inverted=is_cmyk)


def _repair_missing_end_marker(content: bytes, header: _JpegHeader) -> bytes:
    """Pad a file that lacks only its end marker so that it decodes, and raise `ValueError` if it lacks pixels.

    Simply appending the marker would hide a truncation, because libjpeg would fill the missing rows with grey.
    """
    scan_headers = [segment.body for segment in _iter_segments(content) if segment.marker == _START_OF_SCAN]
    coefficient_count = sum(map(_count_completed_coefficients, scan_headers))
    has_all_scans = coefficient_count >= _COEFFICIENTS_PER_BLOCK * header.component_count
    if has_all_scans:
        # A file of several scans is decoded only once the end marker is read.
        terminator = END_OF_IMAGE_BYTES if len(scan_headers) > 1 else b""
        unterminated_content = content.removesuffix(b"\xff")
        zero_padded = unterminated_content + b"\0" * _LOOKAHEAD_BYTES + terminator
        pattern_padded = unterminated_content + b"\xaa" * _LOOKAHEAD_BYTES + terminator
        # If the last scan is complete, the padding after it affects no pixel.
        if _compute_pixel_checksum(zero_padded, header) == _compute_pixel_checksum(pattern_padded, header):
            return zero_padded
    raise ValueError("the JPEG's pixel data is incomplete")


def _count_completed_coefficients(scan_header: bytes) -> int:
    """Count the DCT coefficients, over all components, whose lowest bit a scan encodes."""
    lowest_bit_position = scan_header[-1] & 0xF
    if lowest_bit_position > 0:
        return 0
    component_count = scan_header[0]
    first_coefficient = scan_header[-3]
    last_coefficient = scan_header[-2]
    return component_count * (last_coefficient - first_coefficient + 1)


def _compute_pixel_checksum(content: bytes, header: _JpegHeader) -> int:
    return zlib.crc32(_decode_with_pillow(content, header.mode, header.size).tobytes())
