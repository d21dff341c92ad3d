"""Contour tracing with OpenCV, into flat arrays for vectorized NumPy code."""

from typing import NamedTuple

import cv2
import numpy as np


class TracedContours(NamedTuple):
    """The concatenated points of all closed contours of a mask. Every array is int32, with one row per point.

    Attributes:
        points: The (x, y) coordinates, of shape (N, 2).
        start_indices: The index of the first point of the point's contour, of shape (N,).
        lengths: The number of points of that contour, of shape (N,).
        offsets: The point's index within that contour, of shape (N,).
    """

    points: np.ndarray
    start_indices: np.ndarray
    lengths: np.ndarray
    offsets: np.ndarray

    def compute_shifted_indices(self, step_count: int) -> np.ndarray:
        """Advance every point cyclically along its contour.

        Args:
            step_count: Number of steps. A negative number moves backward.

        Returns:
            The index of the resulting point for each point, of shape (N,).
        """
        return self.start_indices + (self.offsets + step_count) % self.lengths


def trace_contours(mask: np.ndarray) -> TracedContours:
    """Trace the outer and inner contours of a mask, without those of single pixels.

    Args:
        mask: bool array of shape (H, W), with at least one contour.

    Returns:
        The points of all contours.
    """
    all_contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    contours = [contour for contour in all_contours if len(contour) > 1]
    lengths = np.array([len(contour) for contour in contours], np.int32)
    start_indices = (lengths.cumsum() - lengths).astype(np.int32).repeat(lengths)
    points = np.concatenate(contours)[:, 0]
    offsets = np.arange(len(points), dtype=np.int32) - start_indices
    return TracedContours(points, start_indices, lengths.repeat(lengths), offsets)
