"""The images of the scan viewer, and the conversion between its coordinates and those of the scan.

The viewer shows a scan upright by quarter turns and mirroring only, so that no pixel is interpolated. Viewer
coordinates are (x, y) in pixels of that upright image.
"""

import math
import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image

from mdating.corpus.orientation import Orientation
from mdating.corpus.pages.regions.region import Region
from mdating.errors import MdatingError
from mdating.inference.explanation import Explanation
from mdating.ink.page_transform import Box, PageTransform
from mdating.report.image_encoding import encode_image
from mdating.report.predictions.thumbnails import orient_image
from mdating.workbench.entry import Entry
from mdating.workbench.fingerprints import compute_source_fingerprint
from mdating.workbench.repositories.pages import PageRepository, parse_region

TILE_SIZE = 512
# ui/styles/page_screen.css depends on the next two values.
_TILE_OVERLAP = 2  # Pixels on the right and bottom edges, which hide the seams between tiles.
_TILE_BACKGROUND_COLOUR = "#33312d"
_TILE_JPEG_QUALITY = 92
_MAX_TILE_LEVEL = 16
_MAX_IMAGE_PIXELS = 120_000_000
_MAX_CACHED_IMAGES = 3
_INVALID_BOX_MESSAGE = "This box lies outside the page, or is too small. Draw it across some lines of writing."
_INK_RGB = (0, 190, 255)
_UNIT_SQUARE_CORNERS = np.array([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]])

type OrientationAction = Literal["left", "right", "mirror", "auto"]


class PartOverlay(NamedTuple):
    """A part of a page that looks earlier or later than the rest.

    Attributes:
        outline: Its corners in viewer coordinates, of shape (4, 2).
        year_offset: The years by which it looks later; negative if it looks earlier.
    """

    outline: np.ndarray
    year_offset: int


class Overlays(NamedTuple):
    """An `Explanation` in viewer coordinates.

    Attributes:
        ink_png: The ink mask as a PNG with a transparent background.
        ink_bounds: The top left and bottom right corner of that PNG, of shape (2, 2).
        parts: The parts that look earlier or later.
    """

    ink_png: bytes
    ink_bounds: np.ndarray
    parts: list[PartOverlay]


@dataclass(frozen=True)
class ViewerImage:
    """A decoded scan, as the viewer shows it.

    Attributes:
        image: The upright scan. One of more than 120 megapixels is downscaled.
        transform: The orientation of the page in the scan.
        scan_size: The width and height of the original scan, in pixels.
    """

    image: Image.Image
    transform: PageTransform
    scan_size: tuple[int, int]

    def render_tile(self, *, level: int, column: int, row: int) -> bytes | None:
        """Render one tile of the image pyramid.

        Args:
            level: The image is downscaled by a factor of `2 ** level`. It is clamped to [0, 16].
            column: The 0-based horizontal index of the tile at that level.
            row: The 0-based vertical index of the tile at that level.

        Returns:
            A square JPEG of `TILE_SIZE` pixels plus the overlap, or None if the tile is outside the image.
        """
        clamped_level = min(max(level, 0), _MAX_TILE_LEVEL)
        reduction_factor = 2**clamped_level
        left = column * TILE_SIZE * reduction_factor
        top = row * TILE_SIZE * reduction_factor
        if not (0 <= left < self.image.width and 0 <= top < self.image.height):
            return None
        padded_size = TILE_SIZE + _TILE_OVERLAP
        right = min(left + padded_size * reduction_factor, self.image.width)
        bottom = min(top + padded_size * reduction_factor, self.image.height)
        tile = Image.new("RGB", (padded_size, padded_size), _TILE_BACKGROUND_COLOUR)
        tile.paste(self.image.reduce(reduction_factor, (left, top, right, bottom)))
        return encode_image(tile, image_format="JPEG", quality=_TILE_JPEG_QUALITY)

    def compute_region(self, corners: Sequence[Sequence[float]]) -> Region:
        """Convert a rectangle that was drawn in the viewer to a region of the scan.

        Args:
            corners: Two opposite corners, in viewer coordinates.

        Returns:
            The region in pixels of the original scan, clipped to it, with `scan_size` as its reference size.

        Raises:
            MdatingError: If the clipped rectangle is too small.
        """
        normalized_corners = np.array(corners) / self.image.size
        scan_corners = self.transform.to_image_coordinates(normalized_corners) * self.scan_size
        clipped_box = Region.from_polygons([scan_corners.round()], self.scan_size).box
        try:
            region = Region.from_box(clipped_box)
        except MdatingError as error:
            raise MdatingError(_INVALID_BOX_MESSAGE) from error
        return replace(region, reference_size=self.scan_size)

    def compute_outline(self, entry: Entry) -> np.ndarray:
        """Locate an entry in the viewer.

        Args:
            entry: This page, or one of its boxes.

        Returns:
            Its corners in viewer coordinates, of shape (4, 2).
        """
        return self._to_viewer_coordinates(_UNIT_SQUARE_CORNERS, entry)

    def render_overlays(self, entry: Entry, explanation: Explanation) -> Overlays:
        """Project the ink mask and the marked parts of an explanation onto the image.

        Args:
            entry: This page, or one of its boxes.
            explanation: The model's explanation of that entry's date.

        Returns:
            The overlays, in viewer coordinates.
        """
        ink_outline = self._project_box(explanation.box, entry, explanation.transform)
        ink_bounds = np.array([ink_outline.min(axis=0), ink_outline.max(axis=0)])
        parts = []
        for part in explanation.parts:
            outline = self._project_box(part.box, entry, explanation.transform)
            parts.append(PartOverlay(outline, round(part.year_offset)))
        return Overlays(_render_ink(explanation.ink, ink_outline), ink_bounds, parts)

    def _project_box(self, box: Box, entry: Entry, rectification: PageTransform) -> np.ndarray:
        """Map a normalized box on the entry's rectified image to its corners (4, 2) in viewer coordinates."""
        top_left = box[:2]
        bottom_right = box[2:]
        rectified_corners = top_left + _UNIT_SQUARE_CORNERS * np.subtract(bottom_right, top_left)
        return self._to_viewer_coordinates(rectification.to_image_coordinates(rectified_corners), entry)

    def _to_viewer_coordinates(self, points: np.ndarray, entry: Entry) -> np.ndarray:
        """Map points (N, 2), normalized to the entry's region of the scan, to viewer coordinates."""
        region = parse_region(entry)
        bounds = region.compute_bounds(self.scan_size) if region else (0, 0, *self.scan_size)
        top_left, bottom_right = np.reshape(bounds, (2, 2)) / self.scan_size
        scan_points = top_left + points * (bottom_right - top_left)
        return self.transform.to_page_coordinates(scan_points) * self.image.size


class _CacheKey(NamedTuple):
    entry_id: int
    source_fingerprint: str
    orientation: Orientation


class ViewerImageCache:
    """A thread-safe cache of the most recently viewed scans.

    Args:
        pages: The repository that the scans are read from.
    """

    def __init__(self, pages: PageRepository) -> None:
        self._pages = pages
        self._lock = threading.Lock()
        self._images: OrderedDict[_CacheKey, ViewerImage] = OrderedDict()

    def load_image(self, page_entry: Entry, orientation: Orientation) -> ViewerImage:
        """Get a scan from the cache, or decode it if it is missing or its source has changed.

        Args:
            page_entry: The entry of a whole page, not of a box.
            orientation: The orientation of the page in the scan.

        Returns:
            The upright scan.

        Raises:
            UnreadablePageError: If the scan cannot be read.
        """
        # The viewer requests many tiles concurrently, and the lock makes them share one decoding.
        with self._lock:
            key = _CacheKey(page_entry.id, compute_source_fingerprint(page_entry), orientation)
            if key not in self._images:
                self._images[key] = self._decode_image(page_entry, orientation)
            self._images.move_to_end(key)
            if len(self._images) > _MAX_CACHED_IMAGES:
                self._images.popitem(last=False)
            return self._images[key]

    def _decode_image(self, page_entry: Entry, orientation: Orientation) -> ViewerImage:
        scan = self._pages.get_source_page(page_entry).read(_MAX_IMAGE_PIXELS, colour=True)
        width, height = scan.original_size
        transform = PageTransform(orientation.rotation, orientation.mirrored, aspect_ratio=width / height)
        return ViewerImage(orient_image(scan, orientation), transform, scan.original_size)


def apply_orientation_action(orientation: Orientation, action: OrientationAction) -> Orientation | None:
    """Compute the orientation of a page after the user has rotated or mirrored it in the viewer.

    Args:
        orientation: The orientation that the viewer currently corrects for.
        action: What makes the displayed image upright: a quarter turn "left" or "right", or "mirror". With "auto",
            the user returns to automatic detection.

    Returns:
        The new orientation of the page in the scan, or None for "auto".
    """
    if action == "mirror":
        return Orientation(orientation.rotation, not orientation.mirrored)
    if action not in ("left", "right"):
        return None
    rotation_step = 90 if action == "left" else -90
    if orientation.mirrored:  # Mirroring reverses the direction of rotation.
        rotation_step = -rotation_step
    return Orientation((orientation.rotation + rotation_step) % 360, orientation.mirrored)


def _render_ink(mask: np.ndarray, outline: np.ndarray) -> bytes:
    """Warp a bool mask (H, W) onto the quadrilateral `outline` (4, 2), as a PNG of the outline's bounding box."""
    top_left = outline.min(axis=0)
    extent = outline.max(axis=0) - top_left
    scale = math.sqrt(mask.size / np.prod(extent))  # The PNG gets about as many pixels as the mask.
    output_size = np.ceil(extent * scale).astype(int)
    mask_image = Image.fromarray(mask).convert("L")
    output_corners = (outline - top_left) / extent * output_size
    coefficients = _solve_homography(output_corners, _UNIT_SQUARE_CORNERS * mask_image.size)
    width, height = output_size.tolist()
    warped_mask = mask_image.transform((width, height), Image.Transform.PERSPECTIVE, coefficients)
    palette_image = warped_mask.point(bool)
    palette_image.putpalette([0, 0, 0, *_INK_RGB])
    return encode_image(palette_image, image_format="PNG", transparency=0, bits=1)


def _solve_homography(points: np.ndarray, targets: np.ndarray) -> list[float]:
    """Solve for the 8 coefficients of Pillow's perspective transform that maps `points` (4, 2) to `targets` (4, 2)."""
    equations = []
    for (x, y), (target_x, target_y) in zip(points, targets, strict=True):
        equations.append([x, y, 1, 0, 0, 0, -target_x * x, -target_x * y])
        equations.append([0, 0, 0, x, y, 1, -target_y * x, -target_y * y])
    return np.linalg.solve(equations, targets.ravel()).tolist()
