"""`Region`, a part of a page that is read as if it were a whole page."""

import math
import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from PIL import Image

from mdating.corpus.pages.decoded_image import DecodedImage
from mdating.corpus.pages.geometry import Bounds, Size, compute_reduced_size, divide_rounding_up, rasterize_polygons
from mdating.errors import MdatingError, UnreadablePageError

_MIN_BOX_LENGTH = 2


@dataclass(frozen=True)
class Region:
    """A rectangle on a page, optionally narrowed by polygons.

    Coordinates are pixels of the full-size image as a viewer shows it, that is, with its EXIF orientation applied.

    Attributes:
        box: The left, top, width and height of the rectangle.
        name: The region's ID in an ALTO or PAGE file, or an empty string.
        polygons: The polygons that contain the text, each as x, y, x, y and so on. If there are none, the whole
            box counts.
        reference_size: The width and height of the image on which `box` was drawn, or an empty tuple. If it is
            given, the box is scaled to cover the same area of a larger or smaller copy of that image.
    """

    box: tuple[int, int, int, int]
    _: KW_ONLY
    name: str = ""
    polygons: tuple[tuple[float, ...], ...] = ()
    reference_size: tuple[int, ...] = ()

    @classmethod
    def from_box(cls, box: str | Sequence[float]) -> Self:
        """Create a rectangular region from user input.

        Args:
            box: The left, top, width and height in pixels, as four numbers or as text that separates them by
                commas or spaces. Fractions are rounded.

        Returns:
            The region.

        Raises:
            MdatingError: If `box` is not four numbers, starts at a negative coordinate, or is under 2 pixels wide
                or high.

        Examples:
            >>> Region.from_box("10, 20, 300.4, 40").box
            (10, 20, 300, 40)
        """
        try:
            values = re.split(r"\s*,\s*|\s+", box.strip()) if isinstance(box, str) else box
            left, top, width, height = (round(float(value)) for value in values)
        except (TypeError, ValueError, OverflowError) as error:
            raise MdatingError(f"region must be X,Y,W,H in pixels, such as 120,80,900,400, got {box!r}.") from error
        if min(left, top) < 0 or min(width, height) < _MIN_BOX_LENGTH:
            raise MdatingError(
                f"region must have X and Y of at least 0, and W and H of at least {_MIN_BOX_LENGTH} pixels, "
                f"got {box!r}."
            )
        return cls((left, top, width, height))

    @classmethod
    def from_polygons(cls, polygons: Sequence[np.ndarray], image_size: Size, *, name: str = "") -> Self:
        """Create a region from polygons.

        Args:
            polygons: At least one array `(N, 2)` of vertices, as x and y in pixels.
            image_size: The width and height of the image.
            name: The region's ID.

        Returns:
            A region whose box is the bounding box of `polygons`, clipped to the image.
        """
        clipped_vertices = np.concatenate(polygons).clip(0, image_size)
        # Rounding keeps floating-point error from widening the box by a pixel.
        vertices = clipped_vertices.round(3)
        left, top = np.floor(vertices.min(axis=0))
        right, bottom = np.ceil(vertices.max(axis=0))
        box = (int(left), int(top), int(right - left), int(bottom - top))
        return cls(box, name=name, polygons=tuple(map(_flatten_polygon, polygons)))

    def __str__(self) -> str:
        return self.name or ",".join(map(str, self.box))

    @property
    def digest_key(self) -> str:
        """The text that represents the region in a page's digest.

        Digests are stored in feature caches and resume journals, so this format must not follow attribute names.
        """
        return (
            f"Region(box={self.box!r}, name={self.name!r}, "
            f"outlines={self.polygons!r}, drawn_on={self.reference_size!r})"
        )

    def compute_bounds(self, image_size: Size) -> Bounds:
        """Scale the box from `reference_size` to `image_size`, and clip it to the image.

        Args:
            image_size: The full width and height of the page's image.

        Returns:
            The part of the box that is inside the image.

        Raises:
            UnreadablePageError: If the box is entirely outside the image.
        """
        image_width, image_height = image_size
        reference_width, reference_height = self.reference_size or image_size
        left, top, width, height = self.box
        left = divide_rounding_up(left * image_width, reference_width)
        top = divide_rounding_up(top * image_height, reference_height)
        width = divide_rounding_up(width * image_width, reference_width)
        height = divide_rounding_up(height * image_height, reference_height)
        if left >= image_width or top >= image_height:
            raise UnreadablePageError(f"the region is outside the page's {image_width} x {image_height} pixels")
        return Bounds(left, top, min(left + width, image_width), min(top + height, image_height))

    def compute_page_pixel_count(self, image_size: Size, region_pixel_count: int) -> int:
        """Compute the pixel count at which to decode the page so that the region gets `region_pixel_count` pixels.

        Args:
            image_size: The full width and height of the page's image.
            region_pixel_count: The number of pixels that the region should have.

        Returns:
            The number of pixels of the whole page at that scale.

        Raises:
            UnreadablePageError: If the box is entirely outside the image.
        """
        bounds = self.compute_bounds(image_size)
        return region_pixel_count * math.prod(image_size) // math.prod(bounds.size)

    def crop_image(self, image: DecodedImage, *, max_pixels: int | None) -> DecodedImage:
        """Crop a decoded page to the region.

        Args:
            image: The whole page, at full or reduced size.
            max_pixels: The result is reduced to at most this many pixels. None keeps the scale of `image`.

        Returns:
            The region's pixels, with `polygons` as the text mask and the full size of the box as `original_size`.

        Raises:
            UnreadablePageError: If the box is entirely outside the image.
        """
        bounds = self.compute_bounds(image.original_size)
        decoded_height, decoded_width = image.grey.shape
        scale = np.divide((decoded_width, decoded_height), image.original_size)
        left, top = np.floor(scale * (bounds.left, bounds.top)).astype(int)
        right, bottom = np.ceil(scale * (bounds.right, bounds.bottom)).astype(int)

        grey_pixels = image.grey[top:bottom, left:right]
        crop_height, crop_width = grey_pixels.shape
        target_size = compute_reduced_size((crop_width, crop_height), max_pixels)
        grey_pixels = _resize_pixels(grey_pixels, target_size)
        colour_pixels = None
        if image.colour is not None:
            colour_pixels = _resize_pixels(image.colour[top:bottom, left:right], target_size)
        text_mask = self._make_text_mask(bounds, grey_pixels.shape)
        return DecodedImage(grey_pixels, colour_pixels, text_mask, original_size=bounds.size)

    def _make_text_mask(self, bounds: Bounds, shape: tuple[int, ...]) -> np.ndarray | None:
        """Rasterize `polygons` into a mask of `shape` that covers `bounds`. Return None if there are none."""
        if not self.polygons:
            return None
        origin = (bounds.left, bounds.top)
        relative_polygons = []
        for polygon in self.polygons:
            vertices = np.reshape(polygon, (-1, 2))
            relative_polygons.append((vertices - origin) / bounds.size)
        return rasterize_polygons(relative_polygons, shape)


def _flatten_polygon(vertices: np.ndarray) -> tuple[float, ...]:
    """Convert `(N, 2)` to x, y, x, y and so on, rounded to 0.1 pixels."""
    coordinates = vertices.round(1).ravel()
    return tuple(coordinates.tolist())


def _resize_pixels(pixels: np.ndarray, size: Size) -> np.ndarray:
    return np.array(Image.fromarray(pixels).resize(size))
