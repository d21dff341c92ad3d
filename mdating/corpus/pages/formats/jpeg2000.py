"""JPEG 2000 decoding.

Pillow is preferred, because it decodes tile by tile and can stop at a lower resolution level. imagecodecs decodes the
whole image in one call, but handles every bit depth and colour space.
"""

import io
import math
import struct
from contextlib import suppress
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

from mdating.corpus.pages.decoded_image import DecodedImage, make_decoded_image
from mdating.corpus.pages.formats.bit_depth import MAX_CHANNEL_COUNT, convert_samples, has_unused_high_bits
from mdating.corpus.pages.formats.exif import parse_orientation
from mdating.corpus.pages.geometry import Size, compute_reduced_size
from mdating.corpus.pages.limits import LARGE_IMAGE_PIXELS, limit_decoding_memory
from mdating.errors import UnreadablePageError

# A codestream starts with the markers SOC and SIZ.
_CODESTREAM_SIGNATURE = b"\xff\x4f\xff\x51"
# The component count (2 bytes) and the first component's precision (1 byte) are at this offset in the codestream.
_COMPONENT_COUNT_OFFSET = 40
_CODESTREAM_HEADER_BYTES = _COMPONENT_COUNT_OFFSET + 3
_BOX_HEADER_BYTES = 8
_EXTENDED_BOX_HEADER_BYTES = 16

_PILLOW_MODES = ("L", "I;16", "RGB", "RGBA")
# Each level halves the width and height.
_MAX_REDUCTION_LEVEL = 5


class _ComponentInfo(NamedTuple):
    channel_count: int
    bit_depth: int


def read_jpeg2000(stream: BinaryIO, *, max_pixels: int | None, colour: bool) -> DecodedImage:
    """Decode a JP2 or JPX file, or a raw JPEG 2000 codestream.

    Args:
        stream: The seekable file, positioned at its start.
        max_pixels: The result is reduced to at most this many pixels. None keeps the full size.
        colour: Whether to return RGB pixels as well as grey.

    Returns:
        The upright pixels.

    Raises:
        UnreadablePageError: If the image is too large or has more than 4 channels.
    """
    channel_count, bit_depth = _read_component_info(stream)
    if channel_count > MAX_CHANNEL_COUNT:
        raise UnreadablePageError(
            f"a JPEG 2000 must have at most {MAX_CHANNEL_COUNT} channels, got {channel_count}: convert the file"
        )
    stream.seek(0)
    header = Jpeg2KImageFile(stream)
    size = header.size
    with limit_decoding_memory(size):
        image = None
        # Pillow is less exact at other bit depths, which is accepted only to save memory on a large image.
        is_pillow_preferred = bit_depth == 8 or math.prod(size) > LARGE_IMAGE_PIXELS
        if header.mode in _PILLOW_MODES and is_pillow_preferred:
            image = _decode_with_pillow(stream, size, max_pixels)
        if image is None or _has_lost_precision(image, bit_depth):
            image = _decode_with_imagecodecs(stream, header.mode, bit_depth, colour=colour)
        return make_decoded_image(
            image,
            max_pixels=max_pixels,
            colour=colour,
            original_size=size,
            exif_orientation=parse_orientation(header.info),
        )


def _read_component_info(stream: BinaryIO) -> _ComponentInfo:
    _seek_to_codestream(stream)
    codestream_header = stream.read(_CODESTREAM_HEADER_BYTES)
    channel_count, precision = struct.unpack_from(">HB", codestream_header, _COMPONENT_COUNT_OFFSET)
    # The top bit of the precision marks signed samples, and the rest is the bit depth minus 1.
    return _ComponentInfo(channel_count, bit_depth=(precision & 0x7F) + 1)


def _seek_to_codestream(stream: BinaryIO) -> None:
    """Skip the boxes that precede the codestream in a JP2 file."""
    while True:
        box_header = stream.read(_EXTENDED_BOX_HEADER_BYTES)
        if box_header.startswith(_CODESTREAM_SIGNATURE):
            stream.seek(-len(box_header), io.SEEK_CUR)
            return
        box_length, box_type, extended_length = struct.unpack(">I4sQ", box_header)
        header_length = _BOX_HEADER_BYTES
        if box_length == 1:  # The real length follows in 64 bits.
            header_length = _EXTENDED_BOX_HEADER_BYTES
            box_length = extended_length
        # Enter the codestream box, and skip any other.
        next_offset = header_length if box_type == b"jp2c" else max(box_length, header_length)
        stream.seek(next_offset - len(box_header), io.SEEK_CUR)


def _decode_with_pillow(stream: BinaryIO, size: Size, max_pixels: int | None) -> Image.Image | None:
    """Decode the smallest resolution level that suffices for `max_pixels`. Return None if Pillow can decode none."""
    width, height = size
    target_width, target_height = compute_reduced_size(size, max_pixels)
    max_factor = min(width // target_width, height // target_height)
    log2_max_factor = max_factor.bit_length() - 1  # Rounded down.
    max_level = min(log2_max_factor, _MAX_REDUCTION_LEVEL)
    for level in range(max_level, -1, -1):
        stream.seek(0)
        image = Jpeg2KImageFile(stream)
        image.reduce = level
        with suppress(OSError):  # The file may not have this level.
            image.load()
            # A nonzero `reduce` attribute shadows the method `Image.reduce`, which resizing calls. A copy has none.
            return image.copy() if level else image
    return None


def _has_lost_precision(image: Image.Image, bit_depth: int) -> bool:
    """Return whether Pillow kept only the high bytes of colour samples that do not use their full range."""
    return bit_depth > 8 and image.mode != "I;16" and has_unused_high_bits(image)


def _decode_with_imagecodecs(stream: BinaryIO, mode: str, bit_depth: int, *, colour: bool) -> Image.Image:
    import imagecodecs

    stream.seek(0)
    samples = imagecodecs.jpeg2k_decode(stream.read(), planar=False)
    if samples.dtype.kind == "i":  # Signed samples are centered on 0.
        samples = samples.astype(np.int32) + 2 ** (bit_depth - 1)
    if mode in ("P", "PA"):  # The declared depth is that of the palette index, but the palette has been applied.
        bit_depth = 8 * samples.itemsize
    return convert_samples(samples, bit_depth=bit_depth, colour=colour, is_cmyk=mode == "CMYK")
