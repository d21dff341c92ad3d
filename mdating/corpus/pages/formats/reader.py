"""Dispatch of an image file to the decoder for its format."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from PIL import Image
from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.PpmImagePlugin import PpmImageFile

from mdating.corpus.pages.decoded_image import DecodedImage, make_decoded_image
from mdating.corpus.pages.formats.jpeg import read_jpeg
from mdating.corpus.pages.formats.jpeg2000 import read_jpeg2000
from mdating.corpus.pages.formats.png import read_png
from mdating.corpus.pages.formats.signatures import (
    HEADER_BYTES,
    IMAGE_SIGNATURES,
    UNSUPPORTED_IMAGE_SIGNATURES,
    detect_format,
)
from mdating.corpus.pages.formats.tiff import read_tiff
from mdating.corpus.pages.formats.webp import read_webp
from mdating.corpus.pages.limits import limit_decoding_memory
from mdating.errors import UnreadablePageError

# The formats for which Pillow's plugin needs no workaround.
_PILLOW_PLUGIN_BY_FORMAT: dict[str, Callable[[BinaryIO], Image.Image]] = {
    "PPM": PpmImageFile,
    "BMP": BmpImageFile,
    "GIF": GifImageFile,
}


def read_image(path: Path, *, max_pixels: int | None, colour: bool, frame_index: int = 0) -> DecodedImage:
    """Decode an image file, whose format is detected from its content.

    A corrupt file raises its decoder's own exception, so call this inside `translate_read_errors`.

    Args:
        path: The image file. Its extension is ignored.
        max_pixels: The result is reduced to at most this many pixels. None keeps the full size.
        colour: Whether to return RGB pixels as well as grey.
        frame_index: The frame of a TIFF to decode, from 0. Other formats always return their first frame.

    Returns:
        The upright pixels.

    Raises:
        UnreadablePageError: If the file is empty, too large, or not an image in a supported format.
    """
    with path.open("rb") as stream:
        header = stream.read(HEADER_BYTES)
        if not header:
            raise UnreadablePageError("the file is empty")
        stream.seek(0)
        file_format = detect_format(header)
        match file_format:
            case "JPEG":
                return read_jpeg(stream.read(), max_pixels=max_pixels, colour=colour)
            case "PNG":
                return read_png(stream, max_pixels=max_pixels, colour=colour)
            case "TIFF":
                return read_tiff(path, frame_index, max_pixels=max_pixels, colour=colour)
            case "JPEG 2000":
                return read_jpeg2000(stream, max_pixels=max_pixels, colour=colour)
            case "WebP":
                return read_webp(stream.read(), max_pixels=max_pixels, colour=colour)
            case "PPM" | "BMP" | "GIF":
                image = _PILLOW_PLUGIN_BY_FORMAT[file_format](stream)
                with limit_decoding_memory(image.size):
                    image.load()
                    return make_decoded_image(image, max_pixels=max_pixels, colour=colour)
    raise UnreadablePageError(_describe_unsupported_format(file_format))


def _describe_unsupported_format(file_format: str | None) -> str:
    if file_format is None:
        return f"not an image in a supported format ({', '.join(IMAGE_SIGNATURES)} or PDF)"
    if file_format in UNSUPPORTED_IMAGE_SIGNATURES:
        return f"{file_format} files are not supported: convert the file to TIFF, PNG or JPEG"
    return f"not an image, but {file_format}"
