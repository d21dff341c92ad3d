"""Limits on the size of images, which bound the memory that decoding uses."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from mdating.corpus.pages.geometry import Size
from mdating.errors import UnreadablePageError

#: An image with more pixels is rejected from its header, before it is decoded.
MAX_PIXELS = 250_000_000
#: An image with more pixels is decoded by only one thread at a time.
LARGE_IMAGE_PIXELS = 40_000_000

# Reentrant, because rendering a PDF page may also decode a JPEG that is embedded in it.
_large_image_lock = threading.RLock()


def check_image_size(size: Size) -> None:
    """Check that an image of `size` may be decoded.

    Args:
        size: The width and height that the image's header declares.

    Raises:
        UnreadablePageError: If the image is empty or has more than `MAX_PIXELS` pixels.
    """
    width, height = size
    if width * height > MAX_PIXELS:
        raise UnreadablePageError(f"{width} x {height} pixels exceeds the limit of {MAX_PIXELS // 10**6} megapixels")
    if min(size) < 1:
        raise UnreadablePageError(f"the image must have at least 1 pixel, got {width} x {height}")


@contextmanager
def limit_decoding_memory(size: Size) -> Iterator[None]:
    """Check `size`, and hold a process-wide lock in the block if it exceeds `LARGE_IMAGE_PIXELS`.

    Args:
        size: The width and height of the image that the block decodes.

    Raises:
        UnreadablePageError: If the image is empty or has more than `MAX_PIXELS` pixels.
    """
    check_image_size(size)
    if math.prod(size) > LARGE_IMAGE_PIXELS:
        with _large_image_lock:
            yield
    else:
        yield
