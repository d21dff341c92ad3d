"""Detection of a file's format from its first bytes.

Each table maps a format's name to a regular expression for the start of the file. The names are inserted into error
messages, which is why some include an article.
"""

import re
from pathlib import Path

from mdating.io.git_lfs import LFS_POINTER_SIGNATURE

#: The number of leading bytes that `detect_format` examines.
HEADER_BYTES = 1024

JSON_FORMAT = "JSON"
PDF_FORMAT = "a PDF"
WEB_PAGE_FORMAT = "a web page"

#: The image formats that can be decoded.
IMAGE_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "JPEG 2000": rb"\0\0\0\x0cjP|\xff\x4f\xff\x51",
    "WebP": rb"RIFF.{4}WEBP",
    "PPM": rb"P[1-6f][\s#]",
    "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "GIF": rb"GIF8",
}
#: The image formats that are recognized only so that the error message can name them.
UNSUPPORTED_IMAGE_SIGNATURES = {
    "camera raw": rb"II\*\0.{4}CR|.{4}ftypcrx |FUJIFILMCCD|IIR[OS]|IIU\0",
    "AVIF": rb".{4}ftyp(.{4}){0,6}avi[fs]",
    "HEIC": rb".{4}ftyp(he[iv][cxms]|m[is]f1)",
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "JPEG XR": rb"II\xbc",
    "DjVu": rb"AT&TFORM",
    "Photoshop": rb"8BPS",
    "JBIG2": rb"\x97JB2",
    "PAM": rb"P7\n",
}
_NON_IMAGE_SIGNATURES = {
    JSON_FORMAT: rb"(\xef\xbb\xbf)?\s*\{",
    "a ZIP archive": rb"PK\x03\x04",
    PDF_FORMAT: rb".*%PDF-",
    WEB_PAGE_FORMAT: rb"(\xef\xbb\xbf)?\s*(<[!?].*)?<(?i:!doctype html|html|head|body|script|meta|form)\b",
    "a Git LFS pointer file": LFS_POINTER_SIGNATURE,
}
# The first match is used. The unsupported formats come first because some camera raw files have a TIFF signature.
_ALL_SIGNATURES = UNSUPPORTED_IMAGE_SIGNATURES | IMAGE_SIGNATURES | _NON_IMAGE_SIGNATURES


def detect_format(content: bytes) -> str | None:
    """Detect the format of encoded content.

    Args:
        content: A file's content. Only the first `HEADER_BYTES` bytes are needed.

    Returns:
        The format's name in one of this module's tables, or None if no signature matches.
    """
    header = content[:HEADER_BYTES]
    for format_name, signature in _ALL_SIGNATURES.items():
        if re.match(signature, header, re.DOTALL):
            return format_name
    return None


def detect_file_format(path: Path) -> str | None:
    """Detect the format of a file from its content, ignoring its extension.

    Args:
        path: A regular file, of which only the first `HEADER_BYTES` bytes are read.

    Returns:
        The result of `detect_format`.

    Raises:
        OSError: If the file cannot be read.
    """
    with path.open("rb") as stream:
        return detect_format(stream.read(HEADER_BYTES))
