"""Encoding of images as file contents, and as data URLs for self-contained HTML."""

import base64
import io
from typing import Any

from PIL import Image

from mdating.corpus.pages.geometry import compute_reduced_size

_EMBEDDED_JPEG_QUALITY = 60
_MIN_EMBEDDED_LENGTH = 16  # In pixels. An image whose longer edge is this short is not reduced further.
# The size of a JPEG falls more slowly than its pixel count, so each reduction aims this far below the limit.
_REDUCTION_SAFETY_FACTOR = 0.85


def encode_image(image: Image.Image, *, image_format: str = "JPEG", **options: Any) -> bytes:
    """Encode an image in memory.

    Args:
        image: An image in a mode that `image_format` supports.
        image_format: The name of a Pillow format.
        **options: Options of `PIL.Image.Image.save`, such as `quality`.

    Returns:
        The content of an image file.
    """
    buffer = io.BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()


def make_data_url(content: bytes, image_format: str) -> str:
    """Embed the content of an image file in a URL.

    Args:
        content: The encoded image.
        image_format: The MIME subtype, such as "jpeg" or "svg+xml".

    Returns:
        A base64 data URL.
    """
    return f"data:image/{image_format};base64,{base64.b64encode(content).decode()}"


def make_jpeg_data_url(image: Image.Image, *, max_bytes: int) -> str:
    """Embed an image in a URL as a JPEG, downscaling it until it fits a size limit.

    Args:
        image: An image in mode "RGB" or "L".
        max_bytes: The limit on the size of the JPEG, before base64 encoding.

    Returns:
        A base64 data URL. It exceeds the limit only if even 16 x 16 pixels do.
    """
    size = image.size
    while True:
        content = encode_image(image.resize(size), quality=_EMBEDDED_JPEG_QUALITY, optimize=True)
        if len(content) <= max_bytes or max(size) <= _MIN_EMBEDDED_LENGTH:
            return make_data_url(content, "jpeg")
        width, height = size
        max_pixels = int(_REDUCTION_SAFETY_FACTOR * width * height * max_bytes / len(content))
        size = compute_reduced_size(size, max_pixels)
