"""Gabor filter responses, computed as separable matrix products.

The filters are those of scikit-image's `gabor` with a bandwidth of one octave. Three properties make them fast:

- A filter is separable, so it is applied as a vertical pass and then a horizontal pass.
- The orientations `theta` and `pi - theta` are mirror images. They share the vertical pass, and their horizontal taps
  are complex conjugates. So only the *base angles*, from 0 to `pi / 2`, are filtered, each with its *mirror*.
- Both passes are matrix products, which take two thirds of the time of convolutions. The horizontal pass divides each
  output row into *groups* of adjacent pixels, and computes a group by one product with a banded matrix.

Responses are in grey levels from 0 to 255, for floats in [0, 1] too.
"""

import math
from functools import cache
from typing import Annotated, ClassVar, NamedTuple, override

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from mdating.features.view import DEFAULT_TILE_SIZE, Batch, View
from mdating.ink.filters import make_reflection_indices
from mdating.ops.image_dtypes import convert_to_grey_levels
from mdating.ops.tensor_ops import compute_square_root
from mdating.ops.validation import check_images, check_integer, check_number, check_sequence
from mdating.runtime.devices import check_device

#: In cycles per pixel, half an octave apart.
DEFAULT_FREQUENCIES = (0.35, 0.25, 0.177, 0.125, 0.088, 0.0625)

_MIN_FREQUENCY = 0.001  # Its filter has over 3,000 taps.
_NYQUIST_FREQUENCY = 0.5

#: The number of pixels that are filtered per chunk, by device type.
_PIXELS_PER_CHUNK = {"cpu": 1 << 19, "cuda": 1 << 24}
_MAX_GROUP_SIZE = 7
#: A filter ends at this many standard deviations of its envelope.
_FILTER_TRUNCATION = 3

# The limits on the stride at which `gabor` samples the responses.
_MAX_STRIDE_IN_SIGMAS = 1.3
_MIN_SAMPLES_PER_AXIS = 28


class _FilterBank(NamedTuple):
    """The filters of one frequency, for A base angles.

    Attributes:
        vertical_taps: The real and imaginary taps of each base angle, with shape (A * 2, taps).
        horizontal_matrices: Shape (A, 2, 4 * group size, window length). Axis 1 has the matrices to apply to the real
            and to the imaginary result of the vertical pass. Axis 2 is the flattened output (real or imaginary, base
            or mirror, pixel in the group).
    """

    vertical_taps: Tensor
    horizontal_matrices: Tensor


def gabor_responses(images: Tensor, frequency: float, *, orientations: int = 8) -> Tensor:
    """Compute the complex Gabor responses at one frequency, with scikit-image's reflection at the edges.

    The result is differentiable with respect to floating-point `images`.

    Args:
        images: uint8, or floats in [0, 1], of shape (B, 1, H, W).
        frequency: The frequency in cycles per pixel, from 0.001 to 0.5.
        orientations: The number of orientations. Orientation `k` has the angle `k * pi / orientations`.

    Returns:
        complex64 tensor of shape (B, H, W, orientations), in grey levels from 0 to 255. It is complex128 for float64
        `images`.

    Raises:
        TypeError: If an argument has another type or dtype.
        ValueError: If an argument has another shape or range.
    """
    check_images(images)
    check_number(frequency, name="frequency", minimum=_MIN_FREQUENCY, maximum=_NYQUIST_FREQUENCY)
    check_integer(orientations, name="orientations")

    margin = _compute_filter_radius(frequency)
    padded_images = _pad_images(images, margin)
    responses = _apply_filters(padded_images, margin=margin, frequency=frequency, orientation_count=orientations)
    responses = torch.complex(responses[0], responses[1])
    # From (base angle, group, mirror, pixel in the group, H, B) to (B, H, W, base angle, mirror).
    responses = responses.permute(5, 4, 1, 3, 0, 2).flatten(2, 3)
    return _merge_orientation_axes(responses, orientations)


def gabor(images: Tensor, *, frequencies: tuple[float, ...] = DEFAULT_FREQUENCIES, orientations: int = 8) -> Tensor:
    """Compute the mean and standard deviation of the magnitude of each Gabor response.

    A magnitude changes little within one standard deviation of its filter, so it is sampled at about that stride.
    On tiles of handwriting, this takes a fifth of the time and changes the results by about 0.1%.

    The result is differentiable with respect to floating-point `images`.

    Args:
        images: uint8, or floats in [0, 1], of shape (B, 1, H, W).
        frequencies: The frequencies in cycles per pixel, each from 0.001 to 0.5.
        orientations: The number of orientations at each frequency.

    Returns:
        float32 tensor of shape (B, 2, len(frequencies) * orientations), with the means and then the standard
        deviations, in grey levels from 0 to 255. On the last axis, the orientation varies fastest. It is float64 for
        float64 `images`.

    Raises:
        TypeError: If an argument has another type or dtype.
        ValueError: If an argument has another shape or range.

    Examples:
        >>> gabor(torch.rand(3, 1, 32, 32), frequencies=(0.25,), orientations=4).shape
        torch.Size([3, 2, 4])
    """
    check_images(images)
    check_device(images, name="images")
    check_sequence(frequencies, name="frequencies")
    for index, frequency in enumerate(frequencies):
        check_number(frequency, name=f"frequencies[{index}]", minimum=_MIN_FREQUENCY, maximum=_NYQUIST_FREQUENCY)
    check_integer(orientations, name="orientations")

    height, width = images.shape[2:]
    margin = _compute_filter_radius(min(frequencies))
    images_per_chunk = max(1, _PIXELS_PER_CHUNK[images.device.type] // (height * width))
    moments_by_chunk = []
    for chunk in images.split(images_per_chunk):
        padded_images = _pad_images(chunk, margin)
        moments_by_frequency = []
        for frequency in frequencies:
            stride = _choose_stride(frequency, min(height, width))
            responses = _apply_filters(
                padded_images, margin=margin, frequency=frequency, orientation_count=orientations, stride=stride
            )
            moments_by_frequency.append(_compute_magnitude_moments(responses, orientations))
        moments_by_chunk.append(torch.cat(moments_by_frequency, 2))
    mean_square, mean = torch.cat(moments_by_chunk, 1)
    variance = (mean_square - mean**2).clamp(min=0)
    return torch.stack([mean, compute_square_root(variance)], 1)


class GaborView(View):
    """The view that averages `gabor` over the tiles of a page, and normalizes the result to sum to 1.

    Attributes:
        frequencies: The frequencies in cycles per pixel.
        orientations: The number of orientations at each frequency.
        tiles: The number of tiles from each page.
    """

    kind: ClassVar[str] = "gabor"
    frequencies: tuple[Annotated[float, Field(ge=0.01, le=0.5)], ...] = Field(default=DEFAULT_FREQUENCIES, min_length=1)
    orientations: PositiveInt = 8
    tiles: PositiveInt = 8

    @override
    def __call__(self, batch: Batch) -> Tensor:
        tiles = batch.get_tiles(self.tiles, DEFAULT_TILE_SIZE)
        tile_moments = gabor(tiles, frequencies=self.frequencies, orientations=self.orientations)
        page_moments = tile_moments.view(len(batch.pages), self.tiles, -1).mean(1)
        return page_moments / page_moments.sum(1, keepdim=True).clamp(min=1e-9)


def _compute_sigma(frequency: float) -> float:
    """Compute the standard deviation of the Gaussian envelope, in pixels, for a bandwidth of one octave."""
    return 3 * math.sqrt(math.log(2) / 2) / (math.pi * frequency)


def _compute_filter_radius(frequency: float) -> int:
    """Compute the number of taps on each side of a filter's center."""
    return math.ceil(_FILTER_TRUNCATION * _compute_sigma(frequency))


def _choose_stride(frequency: float, image_length: int) -> int:
    """Choose the largest power of two, at least 1, that is within both limits on the sampling stride."""
    max_stride = min(_MAX_STRIDE_IN_SIGMAS * _compute_sigma(frequency), image_length / _MIN_SAMPLES_PER_AXIS)
    return 2 ** max(0, math.floor(math.log2(max_stride)))


def _pad_images(images: Tensor, margin: int) -> Tensor:
    """Pad images (B, 1, H, W) by reflection, and put the rows first: floats (H + 2 * margin, B, W + 2 * margin)."""
    image_count, _, height, width = images.shape
    rows = make_reflection_indices(height, margin, device=images.device, repeat_edge=True)
    columns = make_reflection_indices(width, margin, device=images.device, repeat_edge=True)
    widened_images = convert_to_grey_levels(images[:, 0]).gather(2, columns.expand(image_count, height, -1))
    return widened_images.transpose(0, 1)[rows]


def _apply_filters(
    padded_images: Tensor, *, margin: int, frequency: float, orientation_count: int, stride: int = 1
) -> Tensor:
    """Compute the responses of all orientations at every `stride`-th row and column.

    Args:
        padded_images: The result of `_pad_images`.
        margin: The margin of `padded_images`, which is at least the filter's radius.
        frequency: The frequency in cycles per pixel.
        orientation_count: The number of orientations.
        stride: The distance between sampled pixels.

    Returns:
        Tensor with the axes (real or imaginary, base angle, group, base or mirror, pixel in the group, row, image).
    """
    radius = _compute_filter_radius(frequency)
    tap_count = 2 * radius + 1
    padded_height, image_count, padded_width = padded_images.shape
    rows = _select_input_range(padded_height, margin=margin, radius=radius, stride=stride)
    columns = _select_input_range(padded_width, margin=margin, radius=radius, stride=stride)
    inputs = padded_images[rows, :, columns].contiguous()

    input_height, _, input_width = inputs.shape
    output_height = (input_height - tap_count) // stride + 1
    output_width = (input_width - tap_count) // stride + 1
    # The groups must tile an output row exactly.
    group_size = max(size for size in range(1, _MAX_GROUP_SIZE + 1) if output_width % size == 0)
    group_count = output_width // group_size
    bank = _get_filter_bank(frequency, orientation_count, stride, group_size, dtype=inputs.dtype, device=inputs.device)
    angle_count, _, _, window_length = bank.horizontal_matrices.shape

    # Each product is written in place with `baddbmm_(beta=0)`, which has gradients unlike `bmm(out=...)`, and which
    # autocast does not affect.

    # Vertical pass: one matrix product for each output row, over the columns of all images.
    row_windows = inputs.flatten(1).unfold(0, tap_count, stride).mT
    filtered = inputs.new_empty(2 * angle_count, output_height, image_count * input_width)
    filtered.transpose(0, 1).baddbmm_(bank.vertical_taps.expand(output_height, -1, -1), row_windows, beta=0)

    # Horizontal pass: one matrix product for each group, over the rows of all images.
    if torch.compiler.is_compiling():  # The compiler would give `filtered` the strides of the product.
        filtered = filtered.clone(memory_format=torch.contiguous_format)
    filtered = filtered.view(angle_count, 2, output_height * image_count, input_width)
    column_windows = filtered.unfold(3, window_length, group_size * stride).movedim(2, 4)
    responses = inputs.new_empty(angle_count, group_count, 4 * group_size, output_height * image_count)
    for angle_index, (matrices, windows) in enumerate(zip(bank.horizontal_matrices, column_windows, strict=True)):
        real_matrix, imaginary_matrix = matrices[:, None].expand(-1, group_count, -1, -1)
        real_windows, imaginary_windows = windows
        output = responses[angle_index]
        output.baddbmm_(real_matrix, real_windows, beta=0)
        output.baddbmm_(imaginary_matrix, imaginary_windows)
    responses = responses.view(angle_count, group_count, 2, 2, group_size, output_height, image_count)
    return responses.movedim(2, 0)


def _select_input_range(padded_length: int, *, margin: int, radius: int, stride: int) -> slice:
    """Select the part of a padded axis that a filter reads, such that the sampled pixels are centered in the image."""
    unused_margin = margin - radius
    image_length = padded_length - 2 * margin
    centering_offset = (image_length - 1) % stride // 2
    return slice(unused_margin + centering_offset, padded_length - unused_margin)


def _compute_magnitude_moments(responses: Tensor, orientation_count: int) -> Tensor:
    """Compute the mean squared magnitude and the mean magnitude, with shape (2, B, orientations).

    `responses` is a result of `_apply_filters`. It is overwritten unless it requires gradients.
    """
    real, imaginary = responses
    squared_magnitudes = real.square() if real.requires_grad else real.square_()
    squared_magnitudes.addcmul_(imaginary, imaginary)
    # Average over the groups, and then over the pixels in a group and the rows.
    mean_square = squared_magnitudes.mean(1)
    mean = compute_square_root(squared_magnitudes).mean(1)
    moments = torch.stack([mean_square, mean])
    moments = moments.flatten(3, 4).mean(3)
    return _merge_orientation_axes(moments.movedim(3, 1), orientation_count)


def _merge_orientation_axes(values: Tensor, orientation_count: int) -> Tensor:
    """Convert the axes (..., base angle, base or mirror) to (..., orientation), in order of increasing angle."""
    base_values = values[..., 0]
    # The mirrors of 0 and of pi / 2 are not new orientations.
    mirror_values = values[..., 1 : (orientation_count + 1) // 2, 1]
    return torch.cat([base_values, mirror_values.flip(-1)], -1)


@cache
@torch.inference_mode(False)  # Autograd rejects a tensor that was created in inference mode.
def _get_filter_bank(
    frequency: float, orientation_count: int, stride: int, group_size: int, *, dtype: torch.dtype, device: torch.device
) -> _FilterBank:
    sigma = _compute_sigma(frequency)
    radius = _compute_filter_radius(frequency)
    offsets = np.arange(-radius, radius + 1)
    base_angles = np.arange(orientation_count // 2 + 1)[:, None] * np.pi / orientation_count
    sines = np.sin(base_angles)
    cosines = np.cos(base_angles)

    # scikit-image truncates an oblique filter at a smaller radius.
    is_in_support = np.abs(offsets) <= np.ceil(_FILTER_TRUNCATION * sigma * np.maximum(sines, cosines))
    envelope = is_in_support * np.exp(-0.5 * (offsets / sigma) ** 2) / (math.sqrt(2 * math.pi) * sigma)
    vertical_taps = envelope * np.exp(-2j * np.pi * frequency * sines * offsets)
    horizontal_taps = envelope * np.exp(-2j * np.pi * frequency * cosines * offsets)

    split_vertical_taps = np.stack([vertical_taps.real, vertical_taps.imag], 1).reshape(-1, len(offsets))
    horizontal_matrices = _make_banded_matrices(horizontal_taps, stride=stride, group_size=group_size)
    return _FilterBank(
        vertical_taps=torch.from_numpy(split_vertical_taps).to(device, dtype),
        horizontal_matrices=torch.from_numpy(horizontal_matrices).to(device, dtype),
    )


def _make_banded_matrices(taps: np.ndarray, *, stride: int, group_size: int) -> np.ndarray:
    """Convert the complex horizontal `taps` (base angles, taps) to `_FilterBank.horizontal_matrices`."""
    shifted_taps = []
    for pixel_index in range(group_size):
        left_padding = pixel_index * stride
        right_padding = (group_size - 1 - pixel_index) * stride
        shifted_taps.append(np.pad(taps, ((0, 0), (left_padding, right_padding))))
    matrices = np.stack(shifted_taps, 1)
    # The mirror of a filter has the conjugate taps.
    matrices = np.concatenate([matrices, matrices.conj()], 1)
    # For a complex input a + bi, the response is matrices @ a + (i * matrices) @ b.
    matrices = np.stack([matrices, 1j * matrices], 1)
    return np.concatenate([matrices.real, matrices.imag], 2)
