"""Reading of the orientation tag from EXIF and XMP metadata."""

import re
import struct
from collections.abc import Mapping
from typing import Any

from PIL import Image

#: The number of the orientation tag in EXIF and TIFF.
ORIENTATION_TAG = 274
#: The orientation of an image that is stored upright.
DEFAULT_ORIENTATION = 1
VALID_ORIENTATIONS = range(1, 9)

_EXIF_PREFIX = b"Exif\0\0"
_STRUCT_BYTE_ORDER_BY_MARK = {b"II": "<", b"MM": ">"}
# The TIFF field types SHORT, LONG, SSHORT and SLONG.
_STRUCT_FORMAT_BY_FIELD_TYPE = {3: "H", 4: "I", 8: "h", 9: "i"}
_DIRECTORY_ENTRY_BYTES = 12
_XMP_ORIENTATION_PATTERN = re.compile('tiff:Orientation(?:="|>)([1-8])')


def get_image_orientation(image: Image.Image) -> int:
    """Return the EXIF orientation of a Pillow image.

    Args:
        image: An image with or without EXIF metadata.

    Returns:
        The orientation, 1 to 8. It is 1 if the tag is missing or invalid.
    """
    try:
        orientation = image.getexif().get(ORIENTATION_TAG)
    except Exception:  # Pillow raises many exception types for corrupt metadata.
        return DEFAULT_ORIENTATION
    if isinstance(orientation, int) and orientation in VALID_ORIENTATIONS:
        return orientation
    return DEFAULT_ORIENTATION


def parse_orientation(metadata: Mapping[Any, Any]) -> int:
    """Parse the orientation from raw EXIF, or else from XMP.

    Pillow's EXIF parser is not used, because it warns about every corrupt tag, even one that is never read.

    Args:
        metadata: Raw metadata under the keys of Pillow's `Image.info`: "exif" or "Raw profile type exif", and "xmp"
            or "XML:com.adobe.xmp". Each is optional.

    Returns:
        The orientation, 1 to 8. It is 1 if the tag is missing or invalid.
    """
    try:
        orientation = _find_orientation_tag(_extract_exif(metadata))
    except struct.error, KeyError, ValueError:
        orientation = None
    if orientation is None:
        return _parse_xmp_orientation(metadata)
    if orientation in VALID_ORIENTATIONS:
        return orientation
    return DEFAULT_ORIENTATION


def _extract_exif(metadata: Mapping[Any, Any]) -> bytes:
    """Return the EXIF block from its TIFF header on, or empty bytes if there is none."""
    exif = metadata.get("exif")
    if not exif:
        # ImageMagick stores EXIF in a PNG text chunk, as three header lines followed by hexadecimal digits.
        hex_lines = metadata.get("Raw profile type exif", "").split("\n")[3:]
        exif = bytes.fromhex("".join(hex_lines))
    # Some files have the prefix twice.
    return exif.removeprefix(_EXIF_PREFIX).removeprefix(_EXIF_PREFIX)


def _find_orientation_tag(exif: bytes) -> int | None:
    """Return the value of the orientation tag in the first image file directory of `exif`, if it has one."""
    byte_order = _STRUCT_BYTE_ORDER_BY_MARK[exif[:2]]
    (directory_offset,) = struct.unpack_from(f"{byte_order}I", exif, 4)
    (entry_count,) = struct.unpack_from(f"{byte_order}H", exif, directory_offset)
    first_entry_offset = directory_offset + 2
    for entry_index in range(entry_count):
        entry_offset = first_entry_offset + _DIRECTORY_ENTRY_BYTES * entry_index
        tag, field_type, _, raw_value = struct.unpack_from(f"{byte_order}HHI4s", exif, entry_offset)
        if tag == ORIENTATION_TAG:
            (orientation,) = struct.unpack_from(byte_order + _STRUCT_FORMAT_BY_FIELD_TYPE[field_type], raw_value)
            return orientation
    return None


def _parse_xmp_orientation(metadata: Mapping[Any, Any]) -> int:
    xmp = metadata.get("XML:com.adobe.xmp") or metadata.get("xmp")
    match = _XMP_ORIENTATION_PATTERN.search(str(xmp))
    if match is None:
        return DEFAULT_ORIENTATION
    return int(match[1])
