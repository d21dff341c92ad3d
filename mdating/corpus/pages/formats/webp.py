"""WebP decoding with imagecodecs, because Pillow enforces its lower pixel limit while it decodes WebP."""

from PIL import Image

from mdating.corpus.pages.decoded_image import DecodedImage, make_decoded_image
from mdating.corpus.pages.formats.exif import parse_orientation
from mdating.corpus.pages.geometry import Size
from mdating.corpus.pages.limits import limit_decoding_memory

# The length of the shortest header that includes the image size, that of a lossless file.
_MIN_HEADER_BYTES = 25
_CHUNK_HEADER_BYTES = 8  # the type and the length


def read_webp(content: bytes, *, max_pixels: int | None, colour: bool) -> DecodedImage:
    """Decode a WebP image, or the first frame of an animation.

    Args:
        content: The whole file.
        max_pixels: The result is reduced to at most this many pixels. None keeps the full size.
        colour: Whether to return RGB pixels as well as grey.

    Returns:
        The upright pixels.

    Raises:
        UnreadablePageError: If the image is too large.
        ValueError: If the header is truncated.
    """
    import imagecodecs

    with limit_decoding_memory(_parse_size(content)):
        image = Image.fromarray(imagecodecs.webp_decode(content, index=0))
        # The metadata chunks follow the pixels, so they are searched from the end.
        metadata = {"exif": _find_last_chunk(content, b"EXIF"), "xmp": _find_last_chunk(content, b"XMP ")}
        exif_orientation = parse_orientation(metadata)
        return make_decoded_image(image, max_pixels=max_pixels, colour=colour, exif_orientation=exif_orientation)


def _find_last_chunk(content: bytes, chunk_type: bytes) -> bytes:
    """Return all that follows the header of the last chunk of `chunk_type`, or empty bytes if there is none."""
    chunk_offset = content.rfind(chunk_type)
    if chunk_offset < 0:
        return b""
    return content[chunk_offset + _CHUNK_HEADER_BYTES :]


def _parse_size(content: bytes) -> Size:
    """Parse the width and height from the first chunk, whose layout depends on its type."""
    if len(content) < _MIN_HEADER_BYTES:
        raise ValueError(f"a WebP header requires {_MIN_HEADER_BYTES} bytes, got {len(content)}")
    chunk_type = content[12:16]
    if chunk_type == b"VP8X":  # extended
        width = _read_bit_field(content, byte_offset=24, bit_count=24) + 1
        height = _read_bit_field(content, byte_offset=27, bit_count=24) + 1
    elif chunk_type == b"VP8L":  # lossless
        width = _read_bit_field(content, byte_offset=21, bit_count=14) + 1
        height = _read_bit_field(content, byte_offset=21, bit_offset=14, bit_count=14) + 1
    else:  # lossy
        width = _read_bit_field(content, byte_offset=26, bit_count=14)
        height = _read_bit_field(content, byte_offset=28, bit_count=14)
    return width, height


def _read_bit_field(content: bytes, *, byte_offset: int, bit_count: int, bit_offset: int = 0) -> int:
    """Read an unsigned field from the little-endian 32-bit word at `byte_offset`."""
    word = int.from_bytes(content[byte_offset : byte_offset + 4], "little")
    return (word >> bit_offset) & (2**bit_count - 1)
