"""Detection of changed files and canvases without reading them, and the hashes that identify their content."""

import hashlib
import json
from pathlib import Path

from mdating.corpus.orientation import Orientation
from mdating.corpus.pages import Page, compute_pixel_hash
from mdating.corpus.pages.formats.signatures import IMAGE_SIGNATURES, PDF_FORMAT, detect_file_format
from mdating.corpus.pages.iiif import Canvas
from mdating.corpus.pages.names import unescape_file_name
from mdating.corpus.pages.regions.file_lookup import find_regions_file
from mdating.errors import UnreadablePageError
from mdating.io.paths import compute_file_sha256
from mdating.report.image_encoding import encode_image
from mdating.report.predictions.thumbnails import orient_image
from mdating.workbench.entry import Entry
from mdating.workbench.location import Location

# The results of all functions here are stored in users' databases, so these values must not change.
_MAX_HASHED_PIXELS = 24_000_000
_VERSION3_THUMBNAIL_PIXELS = 36_000
_VERSION3_THUMBNAIL_QUALITY = 70
_ORIENTATIONS = [Orientation(rotation, mirrored) for rotation in (0, 90, 180, 270) for mirrored in (False, True)]


def compute_fingerprint(source: str, canvas_json: str) -> str:
    """Compute a string that changes when a file, or a canvas in a manifest, does.

    Args:
        source: An escaped absolute path, or a URL.
        canvas_json: The IIIF canvas as JSON, or "" for a local file.

    Returns:
        The size and modification time of the file, or the URL, region and rotation of the canvas. It is "" while
        the file is inaccessible.
    """
    if canvas_json:
        canvas = Canvas.from_stored_dict(json.loads(canvas_json))
        return " ".join([canvas.service_url or canvas.image_url, canvas.region, canvas.rotation])
    try:
        file_status = Path(unescape_file_name(source)).stat()
    except OSError, ValueError:
        return ""
    return f"{file_status.st_size} {file_status.st_mtime_ns}"


def compute_source_fingerprint(entry: Entry) -> str:
    """Compute the fingerprint of the location that an entry is read from.

    Args:
        entry: A page or box.

    Returns:
        The result of `compute_fingerprint`, or "" if the location holds the image of another page by now.
    """
    if not entry.has_location:
        return ""
    return compute_fingerprint(entry.source, entry.canvas_json)


def is_available(location: Location) -> bool:
    """Check whether a location still holds the image that was recorded.

    Args:
        location: A stored location.

    Returns:
        False if it is replaced, or its file is inaccessible or has changed. No server is contacted.
    """
    if location.is_replaced:
        return False
    if location.canvas_json:
        return True
    return bool(location.fingerprint) and location.fingerprint == compute_fingerprint(location.source, "")


def compute_image_file_hash(path: Path) -> str:
    """Hash a file that contains pages.

    Args:
        path: A regular file.

    Returns:
        Its SHA-256, or "" if it is unreadable or is neither an image nor a PDF. Equal files of another type, such as
        empty ones, thus keep separate rows that report each of them.
    """
    try:
        if detect_file_format(path) in (*IMAGE_SIGNATURES, PDF_FORMAT):
            return compute_file_sha256(path)
    except OSError:
        return ""
    return ""


def compute_regions_hash(image_path: Path) -> str:
    """Hash the ALTO or PAGE file of an image.

    Args:
        image_path: An image or a PDF.

    Returns:
        The SHA-256 of that file, or "" if there is none. An unusable file is reported when the page is dated.
    """
    try:
        regions_path = find_regions_file(image_path)
        return compute_file_sha256(regions_path) if regions_path else ""
    except OSError, UnreadablePageError:
        return ""


def compute_image_hash(page: Page) -> str:
    """Decode a page, and hash its size and grey pixels.

    Args:
        page: A whole page.

    Returns:
        A string that is equal for lossless copies in any file format.

    Raises:
        UnreadablePageError: If the page cannot be read.
    """
    image = page.read(_MAX_HASHED_PIXELS)
    width, height = image.original_size
    return f"{width}x{height} {compute_pixel_hash(image)}"


def compute_thumbnail_hashes(page: Page) -> list[str]:
    """Hash each thumbnail that schema version 3 or earlier may have stored for a page.

    Those versions stored no hashes, so the thumbnail is the only record of an image whose file has since moved.

    Args:
        page: A whole page.

    Returns:
        The SHA-256 of the thumbnail in each of the 8 orientations.

    Raises:
        UnreadablePageError: If the page cannot be read.
    """
    image = page.read(_VERSION3_THUMBNAIL_PIXELS, colour=True)
    thumbnail_hashes = []
    for orientation in _ORIENTATIONS:
        thumbnail = encode_image(orient_image(image, orientation), quality=_VERSION3_THUMBNAIL_QUALITY)
        thumbnail_hashes.append(hashlib.sha256(thumbnail).hexdigest())
    return thumbnail_hashes
