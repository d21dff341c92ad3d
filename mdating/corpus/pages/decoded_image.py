"""The decoded pixels of a page, and the conversion of a Pillow image to them."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import xxhash
from PIL import Image

from mdating.corpus.copies.signature import PageSignature, compute_signature
from mdating.corpus.pages.formats.bit_depth import HIGH_DEPTH_GREY_MODES, convert_high_depth_grey, iter_strips
from mdating.corpus.pages.formats.exif import get_image_orientation
from mdating.corpus.pages.geometry import Size, compute_reduced_size


@dataclass(frozen=True)
class DecodedImage:
    """The 8-bit pixels of one page, with its EXIF orientation applied and any transparency composited on white.

    Attributes:
        grey: uint8 `(H, W)`.
        colour: uint8 RGB `(H, W, 3)`, or None unless it was requested.
        text_mask: bool `(H, W)` that is true inside the text regions of an ALTO or PAGE file, or inside the
            polygons of a cropped region. None if there are neither.
        original_size: The width and height before any reduction.
        source_pixel_hash: For a cropped region, the pixel hash of the whole page. Otherwise empty.
        source_signature: For a cropped region, the signature of the whole page. Otherwise None.
    """

    grey: np.ndarray
    colour: np.ndarray | None
    text_mask: np.ndarray | None
    original_size: Size
    source_pixel_hash: str = field(default="", kw_only=True)
    source_signature: PageSignature | None = field(default=None, kw_only=True)


class _PixelOrder(NamedTuple):
    """How to view an upright array so that it is in the order in which the file stores its pixels."""

    is_transposed: bool
    row_step: int
    column_step: int


_PIXEL_ORDER_BY_EXIF_ORIENTATION = {
    1: _PixelOrder(is_transposed=False, row_step=1, column_step=1),
    2: _PixelOrder(is_transposed=False, row_step=1, column_step=-1),
    3: _PixelOrder(is_transposed=False, row_step=-1, column_step=-1),
    4: _PixelOrder(is_transposed=False, row_step=-1, column_step=1),
    5: _PixelOrder(is_transposed=True, row_step=1, column_step=1),
    6: _PixelOrder(is_transposed=True, row_step=-1, column_step=1),
    7: _PixelOrder(is_transposed=True, row_step=-1, column_step=-1),
    8: _PixelOrder(is_transposed=True, row_step=1, column_step=-1),
}


def compute_pixel_hash(image: DecodedImage) -> str:
    """Hash an image's grey pixels. Pages with the same hash are duplicates, even in different files.

    Args:
        image: A decoded page, or a region of one.

    Returns:
        A 128-bit hash in hexadecimal. A region has the hash of the page that it was cropped from.
    """
    return image.source_pixel_hash or xxhash.xxh3_128_hexdigest(image.grey.data)


def compute_page_signature(image: DecodedImage) -> PageSignature:
    """Compute the signature by which a copy of an image is recognized, although its pixels differ.

    Args:
        image: A decoded page, or a region of one.

    Returns:
        The signature. A region has that of the page that it was cropped from.
    """
    return image.source_signature or compute_signature(image.grey)


def make_decoded_image(
    image: Image.Image,
    *,
    max_pixels: int | None,
    colour: bool,
    original_size: Size | None = None,
    exif_orientation: int | None = None,
) -> DecodedImage:
    """Convert a loaded Pillow image of any mode to a `DecodedImage`.

    Pixels are copied in strips, so the conversion needs little more memory than `image` and the result.

    Args:
        image: The image, which is not modified.
        max_pixels: The result is reduced to at most this many pixels. None keeps the full size.
        colour: Whether to return RGB pixels as well as grey.
        original_size: The stored width and height, if the decoder has already reduced `image`.
        exif_orientation: The EXIF orientation, 1 to 8. By default it is read from `image`.

    Returns:
        The upright pixels, with no `text_mask`.
    """
    width, height = original_size or image.size
    target_size = compute_reduced_size((width, height), max_pixels)
    exif_orientation = exif_orientation or get_image_orientation(image)
    pixel_order = _PIXEL_ORDER_BY_EXIF_ORIENTATION[exif_orientation]
    if image.mode in HIGH_DEPTH_GREY_MODES:
        image = convert_high_depth_grey(image)

    grey_pixels = _make_upright_array(image, "L", target_size, pixel_order)
    colour_pixels = None
    if colour:
        colour_pixels = _make_upright_array(image, "RGB", target_size, pixel_order)
    upright_size = (height, width) if pixel_order.is_transposed else (width, height)
    return DecodedImage(grey_pixels, colour_pixels, text_mask=None, original_size=upright_size)


def _make_upright_array(image: Image.Image, mode: str, target_size: Size, pixel_order: _PixelOrder) -> np.ndarray:
    """Convert `image` to `mode` ("L" or "RGB"), resize it, and copy it into a new upright uint8 array."""
    opaque_image = _composite_on_white(image, mode)
    if opaque_image.size != target_size:
        opaque_image = opaque_image.resize(target_size, Image.Resampling.BICUBIC, reducing_gap=2.0)

    width, height = target_size
    channel_shape = (3,) if mode == "RGB" else ()
    if pixel_order.is_transposed:
        upright_array = np.empty((width, height, *channel_shape), np.uint8)
        stored_view = upright_array.swapaxes(0, 1)
    else:
        upright_array = np.empty((height, width, *channel_shape), np.uint8)
        stored_view = upright_array
    stored_view = stored_view[:: pixel_order.row_step, :: pixel_order.column_step]
    for top, strip in iter_strips(opaque_image):
        stored_view[top : top + strip.height] = np.asarray(strip)
    return upright_array


def _composite_on_white(image: Image.Image, mode: str) -> Image.Image:
    """Return `image` in `mode` with no transparency. An image that needs no conversion is not copied."""
    if image.mode == "LAB":
        return image.convert("RGB").convert(mode)
    if not image.has_transparency_data:
        return image if image.mode == mode else image.convert(mode)
    opaque_image = Image.new(mode, image.size, "white")
    for top, strip in iter_strips(image):
        strip = strip.convert("RGBA")
        opaque_image.paste(strip.convert(mode), (0, top), strip.getchannel("A"))
    return opaque_image
