"""Otsu's and Sauvola's thresholds with OpenCV and doxapy."""

from collections.abc import Callable

import cv2
import numpy as np

_SAUVOLA_WINDOW_SIZE = 51
_SAUVOLA_K = 0.2
_SAUVOLA_DYNAMIC_RANGE = 127.5  # Sauvola's R: the largest standard deviation of 8-bit grey values.


def apply_opencv_otsu(grey: np.ndarray) -> np.ndarray:
    """Binarize an image with OpenCV's implementation of Otsu's threshold.

    Args:
        grey: uint8 array of shape (H, W).

    Returns:
        A bool array of the same shape, true on ink.
    """
    _, mask = cv2.threshold(grey, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    return mask.view(bool)


def apply_opencv_sauvola(grey: np.ndarray) -> np.ndarray:
    """Binarize an image with Sauvola's threshold, from OpenCV's box filters and in-place arithmetic.

    Args:
        grey: uint8 array of shape (H, W).

    Returns:
        A bool array of the same shape, true on ink.
    """
    window_size = (_SAUVOLA_WINDOW_SIZE, _SAUVOLA_WINDOW_SIZE)
    mean = cv2.boxFilter(grey, cv2.CV_32F, window_size)
    variance: np.ndarray = cv2.sqrBoxFilter(grey, cv2.CV_32F, window_size)
    variance -= mean * mean
    np.maximum(variance, 0, out=variance)
    # mean * (1 + k * (std / R - 1)) is computed as (std + (1 - k) * R / k) * mean * k / R, which saves a pass.
    shifted_std: np.ndarray = cv2.sqrt(variance, dst=variance)
    shifted_std += (1 - _SAUVOLA_K) * _SAUVOLA_DYNAMIC_RANGE / _SAUVOLA_K
    threshold = cv2.multiply(shifted_std, mean, dst=shifted_std, scale=_SAUVOLA_K / _SAUVOLA_DYNAMIC_RANGE)
    return grey < threshold


def load_doxapy_sauvola() -> Callable[[np.ndarray], np.ndarray]:
    """Import doxapy, which no other peer needs, and wrap its implementation of Sauvola's threshold.

    Returns:
        A function from a uint8 array of shape (H, W) to a bool array of the same shape, true on ink.

    Raises:
        ImportError: If doxapy is not installed.
    """
    import doxapy

    def apply_sauvola(grey: np.ndarray) -> np.ndarray:
        binarizer = doxapy.Binarization(doxapy.Binarization.Algorithms.SAUVOLA)
        binary_image = np.empty_like(grey)
        binarizer.initialize(grey)
        binarizer.to_binary(binary_image, {"window": _SAUVOLA_WINDOW_SIZE, "k": _SAUVOLA_K})
        return binary_image == 0

    return apply_sauvola
