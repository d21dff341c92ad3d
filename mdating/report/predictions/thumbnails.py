"""Upright thumbnails of pages."""

import numpy as np
from PIL import Image

from mdating.corpus.orientation import Orientation, undo_orientation
from mdating.corpus.pages import DecodedImage, Page
from mdating.errors import UnreadablePageError
from mdating.inference.results import Dating
from mdating.report.image_encoding import encode_image

_MAX_THUMBNAIL_PIXELS = 36_000
_THUMBNAIL_JPEG_QUALITY = 70


def get_detected_orientation(dating: Dating) -> Orientation:
    """Return the orientation that a page was dated in.

    Args:
        dating: The page's prediction.

    Returns:
        The orientation, which is upright if the prediction has none.
    """
    return Orientation(dating.rotation or 0, bool(dating.mirrored))


def orient_image(decoded_image: DecodedImage, orientation: tuple[int, bool]) -> Image.Image:
    """Undo the rotation and mirroring of a scan. Skew and perspective are not corrected.

    Args:
        decoded_image: A scan that was read with `colour=True`.
        orientation: Its clockwise rotation in degrees, and whether it is mirrored.

    Returns:
        The upright RGB image.
    """
    return undo_orientation(Image.fromarray(np.asarray(decoded_image.colour)), orientation)


def read_colour_image(page: Page, dating: Dating, *, max_pixels: int) -> DecodedImage | None:
    """Read a dated page again, for display.

    Args:
        page: The page or region to read.
        dating: Its prediction.
        max_pixels: The limit on width times height. A larger image is downscaled.

    Returns:
        The image, or None if the page was unreadable when it was dated or has become so.
    """
    if dating.status == "unreadable":
        return None
    try:
        return page.read(max_pixels, colour=True)
    except UnreadablePageError:
        return None


def make_thumbnail(page: Page, dating: Dating) -> bytes | None:
    """Make a thumbnail of a page, in the orientation that it was dated in.

    Args:
        page: The page or region to read.
        dating: Its prediction.

    Returns:
        The content of a JPEG file, or None if the page is unreadable.
    """
    decoded_image = read_colour_image(page, dating, max_pixels=_MAX_THUMBNAIL_PIXELS)
    if decoded_image is None:
        return None
    upright_image = orient_image(decoded_image, page.orientation or get_detected_orientation(dating))
    return encode_image(upright_image, quality=_THUMBNAIL_JPEG_QUALITY)
