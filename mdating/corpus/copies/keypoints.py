"""Blob detection in scale space, and a binary descriptor of the pattern around each blob.

The detector finds the maxima of the scale-normalized determinant of the Hessian (Lindeberg, 1998). Their positions and
scales follow a crop or a rescaling of the image, and straight edges and ruling give none.

Model files store keypoints, so a change to the detector or the descriptor stops them from recognizing their pages.
"""

import math
from itertools import product

import numpy as np

#: A keypoint's position and Gaussian scale in pixels, and its 64-bit descriptor. Model files store this layout.
KEYPOINT_DTYPE = np.dtype([("x", "<f2"), ("y", "<f2"), ("scale", "<f2"), ("descriptor", "<u8")])
#: The distance from a keypoint to the edge of the square that its descriptor covers, in units of its scale.
PATCH_RADIUS = 8

_OCTAVE_COUNT = 3
_LEVELS_PER_OCTAVE = 3
# The scale of each level of an octave, in that octave's pixels. The first and last only bound the search for maxima.
_LEVEL_SCALES = 1.6 * 2 ** (np.arange(-1, _LEVELS_PER_OCTAVE + 1) / _LEVELS_PER_OCTAVE)
#: The smallest and the largest scale of a keypoint, in pixels.
MIN_SCALE = math.sqrt(_LEVEL_SCALES[0] * _LEVEL_SCALES[1])
MAX_SCALE = MIN_SCALE * 2**_OCTAVE_COUNT

_INPUT_SCALE = 0.4  # The blur that a resampled image already has, in pixels.
_MAX_PASS_VARIANCE = 0.5  # That of the kernel (1, 2, 1) / 4. A wider 3-tap kernel would create new maxima.
_MIN_CONTRAST = 0.75  # The root of the normalized determinant, in grey levels. Weaker blobs are mostly noise.
_NEIGHBOUR_STEPS = np.array([step for step in product((0, -1, 1), repeat=3) if any(step)])
_SAMPLE_OFFSETS = np.linspace(-PATCH_RADIUS, PATCH_RADIUS, 9, dtype=np.float32)


def detect_keypoints(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Detect and describe the blobs whose patch lies inside an image.

    Args:
        image: Grey levels from 0 to 255, float32 `(H, W)`.

    Returns:
        The keypoints `(K,)` of `KEYPOINT_DTYPE`, and the contrast `(K,)` of each, in grey levels.
    """
    keypoints_by_octave = [np.empty(0, KEYPOINT_DTYPE)]
    contrasts_by_octave = [np.empty(0, np.float32)]
    first_level = _blur_image(image, variance=_LEVEL_SCALES[0] ** 2 - _INPUT_SCALE**2)
    for octave in range(_OCTAVE_COUNT):
        if min(first_level.shape) <= 2 * PATCH_RADIUS * MIN_SCALE:
            break
        levels = [first_level]
        for variance in np.diff(_LEVEL_SCALES**2):
            levels.append(_blur_image(levels[-1], variance=variance))
        keypoints, contrasts = _detect_in_octave(np.stack(levels), pixel_size=2**octave)
        keypoints_by_octave.append(keypoints)
        contrasts_by_octave.append(contrasts)
        first_level = levels[_LEVELS_PER_OCTAVE][::2, ::2]
    return np.concatenate(keypoints_by_octave), np.concatenate(contrasts_by_octave)


def is_patch_inside(positions: np.ndarray, scales: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Check which keypoints have their whole patch inside an image.

    Args:
        positions: The x and y of each keypoint, `(K, 2)`.
        scales: Their scales `(K,)`.
        size: The image's width and height.

    Returns:
        Bool `(K,)`.
    """
    radii = PATCH_RADIUS * scales[:, None]
    return ((positions >= radii) & (positions + radii < np.subtract(size, 1))).all(1)


def rotate_keypoints(keypoints: np.ndarray, *, width: int) -> np.ndarray:
    """Convert the keypoints of an image to those of the image after a counterclockwise rotation by 90 degrees.

    Args:
        keypoints: `(K,)` of `KEYPOINT_DTYPE`.
        width: The image's width before the rotation.

    Returns:
        The new keypoints, in the same order.
    """
    bits = np.unpackbits(keypoints["descriptor"].copy().view(np.uint8)).reshape(-1, 8, 8)
    rotated = keypoints.copy()
    rotated["x"] = keypoints["y"]
    rotated["y"] = width - 1 - keypoints["x"]
    # The rotation reverses one axis, and so the sign of each mixed difference.
    rotated["descriptor"] = ~np.packbits(np.rot90(bits, axes=(1, 2))).view("<u8")
    return rotated


def _blur_image(image: np.ndarray, *, variance: float) -> np.ndarray:
    """Approximate a Gaussian blur by passes of a 3-tap kernel, with the edge pixels repeated."""
    pass_count = math.ceil(variance / _MAX_PASS_VARIANCE)
    side_weight = np.float32(variance / pass_count / 2)
    padded = np.pad(image, pass_count, mode="edge")
    # In the flattened image, a shift along either axis is a contiguous slice. The padding absorbs the wrap-around.
    pixels = padded.reshape(-1)
    for _, stride in product(range(pass_count), (1, padded.shape[1])):
        differences = pixels[stride:] - pixels[:-stride]
        differences *= side_weight
        pixels[:-stride] += differences
        pixels[stride:] -= differences
    return padded[pass_count:-pass_count, pass_count:-pass_count]


def _compute_hessian_responses(levels: np.ndarray) -> np.ndarray:
    """Compute the scale-normalized determinant of the Hessian of `(L, H, W)`. The outermost pixels are invalid."""
    level_count, _, width = levels.shape
    responses = np.zeros_like(levels)
    inner_responses = responses.reshape(level_count, -1)[:, width + 1 : -width - 1]
    for pixels, response, scale in zip(levels.reshape(level_count, -1), inner_responses, _LEVEL_SCALES, strict=True):
        doubled_centers = 2 * pixels[width + 1 : -width - 1]
        xx = pixels[width : -width - 2] + pixels[width + 2 : -width]
        xx -= doubled_centers
        yy = pixels[1 : -2 * width - 1] + pixels[2 * width + 1 : -1]
        yy -= doubled_centers
        y_differences = pixels[2 * width :] - pixels[: -2 * width]
        xy = y_differences[2:] - y_differences[:-2]
        xy *= 0.25
        np.multiply(xx, yy, out=response)
        response -= np.square(xy, out=xy)
        response *= np.float32(scale**4)
    return responses


def _find_local_maxima(responses: np.ndarray) -> np.ndarray:
    """Find the flat indices of the values of `(L, H, W)` that have enough contrast, and exceed their 26 neighbours."""
    _, height, width = responses.shape
    values = responses.reshape(-1)
    level_size = height * width
    inner_values = values[level_size:-level_size]
    is_candidate = inner_values > _MIN_CONTRAST**2
    for offset in (-1, 1, -width, width):
        is_candidate &= inner_values >= values[level_size + offset : offset - level_size]
    indices = np.flatnonzero(is_candidate) + level_size
    for offset in _NEIGHBOUR_STEPS @ (level_size, width, 1):
        indices = indices[values[indices] > values[indices + offset]]
    return indices


def _detect_in_octave(levels: np.ndarray, *, pixel_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the keypoints and contrasts of the levels `(L, H, W)`, whose pixels span `pixel_size` of the image's."""
    _, height, width = levels.shape
    responses = _compute_hessian_responses(levels)
    indices = _find_local_maxima(responses)

    # A parabola along each axis locates the maximum between the samples.
    values = responses.reshape(-1)
    strides = np.array([height * width, width, 1])
    backward_drops = values[indices, None] - values[indices[:, None] - strides]
    forward_drops = values[indices, None] - values[indices[:, None] + strides]
    grid_coordinates = np.column_stack(np.unravel_index(indices, responses.shape))
    coordinates = grid_coordinates + (backward_drops - forward_drops) / (2 * (backward_drops + forward_drops))
    scales = _LEVEL_SCALES[0] * 2 ** (coordinates[:, 0] / _LEVELS_PER_OCTAVE)
    positions = coordinates[:, [2, 1]]

    is_inside = is_patch_inside(positions, scales, (width, height))
    positions = positions[is_inside]
    scales = scales[is_inside]
    keypoints = np.empty(len(scales), KEYPOINT_DTYPE)
    keypoints["x"] = positions[:, 0] * pixel_size
    keypoints["y"] = positions[:, 1] * pixel_size
    keypoints["scale"] = scales * pixel_size
    keypoints["descriptor"] = _compute_descriptors(levels, grid_coordinates[is_inside, 0], positions, scales)
    return keypoints, np.sqrt(values[indices[is_inside]])


def _compute_descriptors(
    levels: np.ndarray, level_indices: np.ndarray, positions: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """Sample a 9 x 9 grid around each keypoint, and pack the signs of its 8 x 8 mixed differences as uint64 `(K,)`.

    A mixed difference is 0 for any horizontal or vertical stripe, so the bits depend on the words and not on the lines.
    """
    _, height, width = levels.shape
    grid = positions[:, :, None] + scales[:, None, None] * _SAMPLE_OFFSETS
    cells = grid.astype(np.intp)
    fractions = (grid - cells).astype(np.float32)
    x_fractions = fractions[:, 0, None, :]
    y_fractions = fractions[:, 1, :, None]
    row_starts = (level_indices[:, None] * height + cells[:, 1]) * width
    corners = row_starts[:, :, None] + cells[:, 0, None, :]

    pixels = levels.reshape(-1)
    upper = pixels[corners] * (1 - x_fractions) + pixels[1:][corners] * x_fractions
    lower = pixels[width:][corners] * (1 - x_fractions) + pixels[width + 1 :][corners] * x_fractions
    samples = upper * (1 - y_fractions) + lower * y_fractions
    bits = np.diff(np.diff(samples, axis=1), axis=2) > 0
    return np.packbits(bits.reshape(-1)).view("<u8")
