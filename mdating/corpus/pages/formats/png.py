"""PNG decoding, with Pillow, or with imagecodecs for 16-bit colour that Pillow would truncate too coarsely."""

import io
import struct
from typing import BinaryIO

from PIL import Image
from PIL.PngImagePlugin import PngImageFile

from mdating.corpus.pages.decoded_image import DecodedImage, make_decoded_image
from mdating.corpus.pages.formats.bit_depth import convert_samples, has_unused_high_bits
from mdating.corpus.pages.formats.exif import parse_orientation
from mdating.corpus.pages.limits import limit_decoding_memory

_SIGNATURE_BYTES = 8
_CHUNK_HEADER_BYTES = 8  # the length and the type
_CHUNK_CHECKSUM_BYTES = 4
# The first chunk, IHDR, starts with the width, the height and the bit depth.
_IHDR_OFFSET = _SIGNATURE_BYTES + _CHUNK_HEADER_BYTES
_IHDR_FIELDS = struct.Struct(">IIB")
# The chunks that affect the pixels or their orientation.
_REQUIRED_CHUNK_TYPES = (b"IHDR", b"PLTE", b"tRNS", b"eXIf", b"IDAT", b"IEND")


def read_png(stream: BinaryIO, *, max_pixels: int | None, colour: bool) -> DecodedImage:
    """Decode a PNG, even if its text chunks or colour profile are oversized or corrupt.

    Args:
        stream: The seekable file, positioned at its start.
        max_pixels: The result is reduced to at most this many pixels. None keeps the full size.
        colour: Whether to return RGB pixels as well as grey.

    Returns:
        The upright pixels.

    Raises:
        UnreadablePageError: If the image is empty or too large.
    """
    header = stream.read(_IHDR_OFFSET + _IHDR_FIELDS.size)
    width, height, bit_depth = _IHDR_FIELDS.unpack_from(header, _IHDR_OFFSET)
    with limit_decoding_memory((width, height)):
        try:
            image = _decode_with_pillow(stream)
        except ValueError, SyntaxError:
            # Pillow rejects a corrupt text or profile chunk, and one above 1 MB, which Photoshop writes.
            image = _decode_with_pillow(_strip_optional_chunks(stream))
        exif_orientation = parse_orientation(image.info)
        if bit_depth == 16 and image.mode in ("RGB", "RGBA") and has_unused_high_bits(image):
            del image  # Frees the first decoding before the second.
            image = _decode_with_imagecodecs(stream, bit_depth, colour=colour)
        return make_decoded_image(image, max_pixels=max_pixels, colour=colour, exif_orientation=exif_orientation)


def _decode_with_pillow(stream: BinaryIO) -> Image.Image:
    stream.seek(0)
    image = PngImageFile(stream)
    image.load()
    return image


def _decode_with_imagecodecs(stream: BinaryIO, bit_depth: int, *, colour: bool) -> Image.Image:
    import imagecodecs

    samples = imagecodecs.png_decode(_strip_optional_chunks(stream).getvalue())
    return convert_samples(samples, bit_depth=bit_depth, colour=colour)


def _strip_optional_chunks(stream: BinaryIO) -> io.BytesIO:
    """Copy a PNG with only the chunks in `_REQUIRED_CHUNK_TYPES`."""
    stream.seek(0)
    output = io.BytesIO()
    output.write(stream.read(_SIGNATURE_BYTES))
    while True:
        chunk_header = stream.read(_CHUNK_HEADER_BYTES)
        if len(chunk_header) < _CHUNK_HEADER_BYTES:
            return output
        data_length, chunk_type = struct.unpack(">I4s", chunk_header)
        remaining_length = data_length + _CHUNK_CHECKSUM_BYTES
        if chunk_type in _REQUIRED_CHUNK_TYPES:
            output.write(chunk_header + stream.read(remaining_length))
        else:
            stream.seek(remaining_length, io.SEEK_CUR)
