"""Sizes, rectangles and polygons in pixel coordinates."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

#: Width and height in pixels, in Pillow's order.
type Size = tuple[int, int]


class Bounds(NamedTuple):
    """An axis-aligned rectangle in pixels.

    Attributes:
        left: The first column.
        top: The first row.
        right: The column after the last.
        bottom: The row after the last.
    """

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        """The number of columns."""
        return self.right - self.left

    @property
    def height(self) -> int:
        """The number of rows."""
        return self.bottom - self.top

    @property
    def size(self) -> Size:
        """The width and height."""
        return self.width, self.height

    def translate(self, x_offset: int, y_offset: int) -> Bounds:
        """Return the rectangle shifted by an offset.

        Args:
            x_offset: The shift to the right, in pixels.
            y_offset: The shift downwards, in pixels.

        Returns:
            A rectangle of the same size.
        """
        return Bounds(self.left + x_offset, self.top + y_offset, self.right + x_offset, self.bottom + y_offset)


def divide_rounding_up(dividend: int, divisor: int) -> int:
    """Divide two integers and round up, without floating-point error.

    Args:
        dividend: An integer of either sign.
        divisor: A positive divisor.

    Returns:
        The ceiling of `dividend / divisor`.
    """
    return -(-dividend // divisor)


def compute_reduced_size(size: Size, max_pixels: int | None) -> Size:
    """Compute the largest size with the aspect ratio of `size` and at most `max_pixels` pixels.

    Args:
        size: The original width and height. The result is never larger.
        max_pixels: The upper limit on width times height, or None for no limit.

    Returns:
        The width and height, each at least 1.

    Examples:
        >>> compute_reduced_size((400, 200), 5000)
        (100, 50)
    """
    pixel_count = math.prod(size)
    if max_pixels is None or pixel_count <= max_pixels:
        return size
    scale = math.sqrt(max_pixels / pixel_count)
    scaled_lengths = [int(length * scale) for length in size]
    # If the short edge is raised to 1 pixel, the long edge alone could exceed `max_pixels`.
    width, height = (max(1, min(length, max_pixels)) for length in scaled_lengths)
    return width, height


def rasterize_polygons(polygons: Iterable[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """Draw filled polygons into a mask.

    Args:
        polygons: Float arrays `(N, 2)` of vertices, as x and y in fractions of the mask's width and height.
        shape: The mask's `(H, W)`.

    Returns:
        A bool mask `(H, W)` that is true inside any of the polygons.
    """
    mask = Image.new("1", (shape[1], shape[0]))
    for polygon in polygons:
        vertices = polygon * mask.size
        ImageDraw.Draw(mask).polygon(vertices.ravel().tolist(), fill=1)
    return np.asarray(mask.convert("L")) > 0
