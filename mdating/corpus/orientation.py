"""The orientation of a page in its scan."""

from typing import NamedTuple

from PIL import Image, ImageOps


class Orientation(NamedTuple):
    """How a page is oriented in its scan.

    Attributes:
        rotation: The clockwise rotation from upright, in degrees: 0, 90, 180 or 270.
        mirrored: Whether the page is mirrored horizontally.
    """

    rotation: int
    mirrored: bool


def undo_orientation(image: Image.Image, orientation: tuple[int, bool]) -> Image.Image:
    """Undo the rotation and mirroring of a scan.

    Args:
        image: The scan, which is not modified.
        orientation: Its clockwise rotation in degrees, and whether it is mirrored.

    Returns:
        The upright image.
    """
    clockwise_degrees, is_mirrored = orientation
    image = image.rotate(clockwise_degrees, expand=True)  # Pillow rotates counterclockwise.
    if is_mirrored:
        return ImageOps.mirror(image)
    return image
