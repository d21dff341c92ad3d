"""Gabor features with OpenCV.

This uses mdating's three optimizations: each filter is separated into a vertical and a horizontal pass, mirrored
orientations reuse those passes, and the responses are subsampled.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from skimage.filters import gabor_kernel

from mdating.features.gabor import DEFAULT_FREQUENCIES

_ORIENTATION_COUNT = 8
_SAMPLING_STRIDES = (2, 2, 4, 4, 8, 8)  # mdating's stride at each of `DEFAULT_FREQUENCIES`.
_ZERO_TOLERANCE = 1e-9


class SeparableFilter(NamedTuple):
    """A complex Gabor filter, as the outer product of a row and a column.

    Attributes:
        frequency_index: Index into `DEFAULT_FREQUENCIES`.
        orientation_index: The orientation, in units of 180° / 8.
        row_kernels: The row's real part and, unless it is zero, its imaginary part: float32 arrays of shape (1, W).
        column_kernels: The same for the column, of shape (H, 1).
    """

    frequency_index: int
    orientation_index: int
    row_kernels: list[np.ndarray]
    column_kernels: list[np.ndarray]


def build_filter_bank() -> list[SeparableFilter]:
    """Separate scikit-image's Gabor kernels.

    Returns:
        A filter for each frequency and each orientation from 0° to 90°. The other orientations are their mirror images.
    """
    filter_bank = []
    for frequency_index, frequency in enumerate(DEFAULT_FREQUENCIES):
        for orientation_index in range(_ORIENTATION_COUNT // 2 + 1):
            kernel = gabor_kernel(frequency, orientation_index * np.pi / _ORIENTATION_COUNT).astype(np.complex64)
            center_y, center_x = (length // 2 for length in kernel.shape)
            row_kernels = _split_complex_kernel(kernel[center_y : center_y + 1])
            column_kernels = _split_complex_kernel(kernel[:, center_x : center_x + 1] / kernel[center_y, center_x])
            filter_bank.append(SeparableFilter(frequency_index, orientation_index, row_kernels, column_kernels))
    return filter_bank


def _split_complex_kernel(kernel: np.ndarray) -> list[np.ndarray]:
    """Return the real and imaginary parts of `kernel`, without a part that is zero."""
    return [part.copy() for part in (kernel.real, kernel.imag) if np.abs(part).max() > _ZERO_TOLERANCE]


def compute_gabor_features(tile: np.ndarray, *, filter_bank: Sequence[SeparableFilter]) -> np.ndarray:
    """Compute the mean and standard deviation of each filter's response magnitude.

    Args:
        tile: uint8 array of shape (H, W).
        filter_bank: The result of `build_filter_bank`.

    Returns:
        A float64 array of shape (2, 48): the means and the standard deviations, by frequency and then orientation.
    """
    image = tile.astype(np.float32)
    moments = np.empty((2, len(DEFAULT_FREQUENCIES), _ORIENTATION_COUNT))
    for gabor_filter in filter_bank:
        for orientation_index, response in _compute_responses(image, gabor_filter).items():
            mean_and_std = cv2.meanStdDev(cv2.magnitude(*response))
            moments[:, gabor_filter.frequency_index, orientation_index] = np.ravel(mean_and_std)
    return moments.reshape(2, -1)


def _compute_responses(image: np.ndarray, gabor_filter: SeparableFilter) -> dict[int, list[np.ndarray]]:
    """Compute the real and imaginary response of a filter and of its mirror image, by orientation index."""
    stride = _SAMPLING_STRIDES[gabor_filter.frequency_index]
    sampled = slice((stride - 1) // 2, None, stride)
    partial_responses = []
    for column_response in _apply_kernels(image, gabor_filter.column_kernels):
        for response in _apply_kernels(column_response[sampled], gabor_filter.row_kernels):
            partial_responses.append(response[:, sampled].copy())
    if len(partial_responses) == 2:  # At 0° and 90°, one pass is real, and the filter is its own mirror image.
        return {gabor_filter.orientation_index: partial_responses}
    # Each name gives the part of the column, and then the part of the row.
    real_real, real_imag, imag_real, imag_imag = partial_responses
    return {
        gabor_filter.orientation_index: [real_real - imag_imag, imag_real + real_imag],
        -gabor_filter.orientation_index: [real_real + imag_imag, imag_real - real_imag],
    }


def _apply_kernels(image: np.ndarray, kernels: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [cv2.filter2D(image, -1, kernel, borderType=cv2.BORDER_REFLECT) for kernel in kernels]
