"""Elastic morphing with OpenCV, at the default settings of `mdating.ink.morphing.morph`."""

from collections.abc import Sequence

import cv2
import numpy as np

_NODE_SPACING = 4  # Pixels between the grid nodes at which noise is drawn and smoothed.
_BLUR_KERNEL_SIZE = (9, 9)
_BLUR_SIGMA = 1.36  # In grid nodes. It gives the autocorrelation of mdating's field.
_INTERPOLATED_LENGTH_RATIO = 0.96  # Interpolated displacements are shorter than those at the nodes, by this factor.


def generate_displacement_field(shape: tuple[int, ...]) -> list[np.ndarray]:
    """Generate a smooth random displacement field with a mean length of 1 pixel.

    Args:
        shape: The image's (H, W).

    Returns:
        The x and y displacements in pixels, as float32 arrays of shape (H, W).
    """
    height, width = shape
    noise = np.empty((height // _NODE_SPACING + 1, width // _NODE_SPACING + 1, 2), np.float32)
    cv2.randu(noise, (-1, -1), (1, 1))  # type: ignore[call-overload]
    node_components = cv2.split(cv2.GaussianBlur(noise, _BLUR_KERNEL_SIZE, _BLUR_SIGMA))
    mean_length = _INTERPOLATED_LENGTH_RATIO * cv2.mean(cv2.magnitude(*node_components))[0]
    return [
        cv2.resize(component / mean_length, None, fx=_NODE_SPACING, fy=_NODE_SPACING)[:height, :width]
        for component in node_components
    ]


def warp_image(grey: np.ndarray, field: Sequence[np.ndarray]) -> np.ndarray:
    """Resample an image bilinearly along a displacement field.

    Args:
        grey: uint8 array of shape (H, W).
        field: The x and y displacements in pixels, as float32 arrays of shape (H, W).

    Returns:
        A uint8 array of shape (H, W).
    """
    x_displacements, y_displacements = field
    flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return cv2.remap(grey, x_displacements, y_displacements, flags, borderMode=cv2.BORDER_REPLICATE)


def morph_image(grey: np.ndarray) -> np.ndarray:
    """Warp an image along a new random displacement field.

    Args:
        grey: uint8 array of shape (H, W).

    Returns:
        A uint8 array of shape (H, W).
    """
    return warp_image(grey, generate_displacement_field(grey.shape))
