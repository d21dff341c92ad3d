"""Decoding of one TIFF frame with tifffile.

A frame is one image file directory, which tifffile calls a `TiffPage`. Not every frame is a manuscript page.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mdating.corpus.pages.decoded_image import DecodedImage, make_decoded_image
from mdating.corpus.pages.formats.bit_depth import SampleFormat, convert_bands
from mdating.corpus.pages.formats.exif import (
    DEFAULT_ORIENTATION,
    ORIENTATION_TAG,
    VALID_ORIENTATIONS,
    parse_orientation,
)
from mdating.corpus.pages.formats.tiff_bands import iter_bands
from mdating.corpus.pages.limits import limit_decoding_memory
from mdating.errors import UnreadablePageError

# The Pillow mode for each supported value of the PhotometricInterpretation tag.
_MODE_BY_COLOUR_SPACE = {
    "MINISWHITE": "L",
    "MINISBLACK": "L",
    "PALETTE": "RGB",
    "RGB": "RGB",
    "YCBCR": "RGB",
    "SEPARATED": "CMYK",
    "CIELAB": "LAB",
}
_CAMERA_RAW_COLOUR_SPACES = ("CFA", "LINEAR_RAW")
_LIBTIFF_ONLY_COMPRESSIONS = ("OJPEG", "THUNDERSCAN")
# Values of the ExtraSamples tag.
_ASSOCIATED_ALPHA = 1
_UNASSOCIATED_ALPHA = 2
# Values of the PlanarConfiguration tag.
_INTERLEAVED_SAMPLES = 1
_SEPARATE_PLANES = 2


def read_tiff(path: Path, frame_index: int, *, max_pixels: int | None, colour: bool) -> DecodedImage:
    """Decode one frame of a TIFF file.

    Args:
        path: The TIFF file.
        frame_index: The index of the frame, from 0.
        max_pixels: The result is reduced to at most this many pixels. None keeps the full size.
        colour: Whether to return RGB pixels as well as grey.

    Returns:
        The upright pixels. If the frame is a preview of an image in its SubIFDs, they are those of that image.

    Raises:
        UnreadablePageError: If the frame is too large, is camera raw data, or has an unsupported encoding.
        ValueError: If the file is truncated or the frame's tags are incomplete.
    """
    with open_tiff(path) as tiff_file:
        try:
            frame = tiff_file.pages[frame_index]
        except IndexError as error:
            raise ValueError(f"the TIFF has no frame with index {frame_index}") from error
        if frame.is_reduced and frame.subifds:
            frame = max([frame, *frame.pages], key=lambda candidate: candidate.imagewidth)
        if frame.is_dng or _get_enum_name(frame.photometric) in _CAMERA_RAW_COLOUR_SPACES:
            raise UnreadablePageError("camera raw files are not supported: convert the file to TIFF, PNG or JPEG")
        return decode_frame(frame, max_pixels=max_pixels, colour=colour)


@contextmanager
def open_tiff(path: Path) -> Iterator[Any]:
    """Open a TIFF file, and suppress tifffile's log records in this thread while it is open.

    Those records report errors in tags that do not affect the pixels.

    Args:
        path: The TIFF file.

    Yields:
        The `tifffile.TiffFile`.
    """
    import tifffile

    thread_id = threading.get_ident()

    def is_from_other_thread(record: logging.LogRecord) -> bool:
        return record.thread != thread_id

    logger = logging.getLogger("tifffile")
    logger.addFilter(is_from_other_thread)
    try:
        with tifffile.TiffFile(path) as tiff_file:
            yield tiff_file
    finally:
        logger.removeFilter(is_from_other_thread)


def decode_frame(frame: Any, *, max_pixels: int | None, colour: bool) -> DecodedImage:
    """Decode a frame of an open TIFF file.

    Args:
        frame: A `tifffile.TiffPage`.
        max_pixels: The result is reduced to at most this many pixels. None keeps the full size.
        colour: Whether to return RGB pixels as well as grey.

    Returns:
        The upright pixels.

    Raises:
        UnreadablePageError: If the frame is too large or has an unsupported encoding.
        ValueError: If the file is truncated or the frame's tags are incomplete.
    """
    if not _has_required_tags(frame):
        raise ValueError("the TIFF has missing or invalid data offsets, BitsPerSample or PlanarConfiguration")
    with limit_decoding_memory((frame.imagewidth, frame.imagelength)):
        if _requires_libtiff(frame):
            image = _decode_with_libtiff(frame)
            exif_orientation = DEFAULT_ORIENTATION  # Pillow has already applied the orientation.
        else:
            _check_encoding(frame)
            image = _decode_with_tifffile(frame, colour=colour)
            exif_orientation = _read_orientation(frame)
        return make_decoded_image(image, max_pixels=max_pixels, colour=colour, exif_orientation=exif_orientation)


def _has_required_tags(frame: Any) -> bool:
    if not frame.dataoffsets:
        return False
    if frame.samplesperpixel == 1:
        return True
    return "BitsPerSample" in frame.tags and frame.planarconfig in (_INTERLEAVED_SAMPLES, _SEPARATE_PLANES)


def _requires_libtiff(frame: Any) -> bool:
    """Return whether the frame has a legacy encoding that tifffile does not convert to grey or RGB."""
    compression = _get_enum_name(frame.compression)
    if compression in _LIBTIFF_ONLY_COMPRESSIONS:
        return True
    is_interleaved_jpeg = compression == "JPEG" and frame.planarconfig == _INTERLEAVED_SAMPLES
    return _get_enum_name(frame.photometric) == "YCBCR" and not is_interleaved_jpeg


def _check_encoding(frame: Any) -> None:
    """Raise `UnreadablePageError` unless `_decode_with_tifffile` supports the frame."""
    from tifffile import TIFF

    if frame.compression not in TIFF.DECOMPRESSORS:
        compression = _get_enum_name(frame.compression)
        raise UnreadablePageError(f"the TIFF compression {compression} is not supported: convert the file")
    colour_space = _get_enum_name(frame.photometric)
    mode = _MODE_BY_COLOUR_SPACE.get(colour_space)
    if mode is None or (colour_space != "PALETTE" and frame.samplesperpixel < len(mode)):
        raise UnreadablePageError(f"the TIFF colour space {colour_space} is not supported: convert the file")
    if frame.dtype is None or frame.dtype.kind == "c" or frame.imagedepth > 1:
        raise UnreadablePageError(
            f"a TIFF must have real-valued samples and ImageDepth 1, got {frame.dtype} and {frame.imagedepth}"
        )


def _decode_with_tifffile(frame: Any, *, colour: bool) -> Image.Image:
    size = (frame.imagewidth, frame.imagelength)
    if _get_enum_name(frame.photometric) == "PALETTE":
        sample_format = SampleFormat(mode="RGB", bit_depth=8)
        return convert_bands(lambda: _iter_palette_bands(frame), size, sample_format, colour=colour)
    return convert_bands(lambda: iter_bands(frame), size, _read_sample_format(frame), colour=colour)


def _iter_palette_bands(frame: Any) -> Iterator[np.ndarray]:
    """Yield the bands of a palette image as uint8 RGB."""
    palette = frame.colormap.T
    if palette.max() > 255:  # The standard requires 16-bit entries, but some writers store 8-bit values.
        palette = palette >> 8
    palette = palette.astype(np.uint8)
    for band in iter_bands(frame):
        yield palette.take(band[..., 0], axis=0)


def _read_sample_format(frame: Any) -> SampleFormat:
    colour_space = _get_enum_name(frame.photometric)
    mode = _MODE_BY_COLOUR_SPACE[colour_space]
    # RGB 565 has a tuple of bit depths, and tifffile widens its samples to 8 bits.
    bit_depth = frame.bitspersample if isinstance(frame.bitspersample, int) else 8
    extra_sample_type = None
    if frame.samplesperpixel > len(mode):
        extra_sample_type = frame.extrasamples[0] if frame.extrasamples else _UNASSOCIATED_ALPHA
    return SampleFormat(
        mode=mode,
        bit_depth=bit_depth,
        has_alpha=extra_sample_type in (_ASSOCIATED_ALPHA, _UNASSOCIATED_ALPHA),
        is_premultiplied=extra_sample_type == _ASSOCIATED_ALPHA,
        is_inverted=colour_space == "MINISWHITE",
    )


def _read_orientation(frame: Any) -> int:
    orientation = frame.tags.valueof(ORIENTATION_TAG) or parse_orientation({"xmp": frame.tags.valueof("XMP")})
    if orientation in VALID_ORIENTATIONS:
        return orientation
    return DEFAULT_ORIENTATION


def _decode_with_libtiff(frame: Any) -> Image.Image:
    """Decode the frame through Pillow's binding to libtiff, which also applies its orientation."""
    from PIL.TiffImagePlugin import TiffImageFile

    with Path(frame.parent.filehandle.path).open("rb") as stream:
        image = TiffImageFile(stream)
        image.seek(frame.index)
        image.load()
    return image


def _get_enum_name(tag_value: Any) -> str:
    """Return the name of a tag's value, or its number if tifffile does not know it."""
    return getattr(tag_value, "name", str(tag_value))
