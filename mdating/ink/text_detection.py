"""Detecting text by the vertical periodicity of its edges, once the line pitch is known.

The functions take maps of cells, resampled to `ROWS_PER_PITCH` rows and `COLUMNS_PER_PITCH` columns per line pitch.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from mdating.ink.filters import gaussian_blur
from mdating.ops.padded_batch import PaddedBatch, bucket_by_size
from mdating.ops.tensor_ops import make_column

ROWS_PER_PITCH = 8
COLUMNS_PER_PITCH = 2

# Vertical and horizontal standard deviations of the Gaussian windows, in line pitches.
_DEMODULATION_SIGMAS = (0.6, 1.2)
_SCORE_SIGMAS = (0.8, 0.8)
#: The modulation depth of the edges at which a cell's score is 1.
_TEXT_MODULATION = 0.12
_MAX_TEXT_SCORE = 1.6
_MIN_TEXT_SCORE = 1.05
#: Cells with under this fraction of the edge strength of the page's text get a lower score.
_FAINT_EDGE_FRACTION = 0.35

_MIN_TEXT_AREA = 8  # Square line pitches.
_MIN_EDGES_PER_PITCH = 65  # Grey levels crossed along one pitch of a row. Text crosses hundreds.
_MIN_TOTAL_EDGES = 4000  # That number, times the area in square line pitches.
_MIN_LINE_CORRELATION = 0.12
#: Text that covers this fraction of its image is a fragment, which may have too few lines to be periodic.
_MIN_FRAGMENT_COVERAGE = 0.4


class TextDetection(NamedTuple):
    """The candidate text of one page.

    Attributes:
        area: Bool tensor of shape (1, 1, h, w), true on text.
        is_negative: Bool scalar tensor: whether the text is lighter than its background.
    """

    area: Tensor
    is_negative: Tensor


@bucket_by_size
def detect_text_areas(cell_maps: Sequence[Tensor]) -> list[TextDetection]:
    """Find the cells where both edge strength and intensity oscillate at the line pitch.

    Args:
        cell_maps: For each page, a float tensor of shape (1, 2, h, w): vertical edge strength, then intensity.

    Returns:
        The detection for each page.
    """
    batch = PaddedBatch.from_pages(cell_maps)
    maps = batch.pad_and_stack(cell_maps)

    # Demodulate both channels at one cycle per line. Each yields a local phasor, as 2 channels.
    rows = torch.arange(batch.height, dtype=maps.dtype, device=batch.device)
    phase = rows[:, None] * (2 * math.pi / ROWS_PER_PITCH)
    carrier = torch.stack([phase.cos(), phase.sin()])
    local_means = _blur_pages(batch, maps, _DEMODULATION_SIGMAS)
    modulated = (maps - local_means)[:, :, None] * carrier
    modulated = modulated.flatten(1, 2)
    edge_phasor, intensity_phasor = _blur_pages(batch, modulated, _DEMODULATION_SIGMAS).chunk(2, 1)
    edge_amplitude = edge_phasor.square().sum(1, keepdim=True).sqrt()
    intensity_amplitude = intensity_phasor.square().sum(1, keepdim=True).sqrt()

    # Edges peak on the lines. Intensity is in antiphase with them for dark text, and in phase for light text.
    dot_product = (edge_phasor * intensity_phasor).sum(1, keepdim=True)
    phase_cosine = dot_product / (edge_amplitude * intensity_amplitude + 1e-6)
    edge_mean = local_means[:, :1]
    modulation = batch.zero_padding(edge_amplitude / (edge_mean + 0.5))
    is_negative = _sum_over_page(phase_cosine * edge_amplitude * modulation**2) > 0
    polarity_agreement = torch.where(is_negative, phase_cosine, -phase_cosine).clamp(min=0)
    modulation = modulation * polarity_agreement**2

    # The page's text sets the expected edge strength, which excludes show-through and faint borders.
    text_weights = (modulation - _TEXT_MODULATION).clamp(min=0) * edge_amplitude
    text_edge_mean = _sum_over_page(text_weights * edge_mean) / (_sum_over_page(text_weights) + 1e-6)
    modulation_score = (modulation / _TEXT_MODULATION).clamp(max=_MAX_TEXT_SCORE)
    edge_score = (edge_mean / (_FAINT_EDGE_FRACTION * text_edge_mean + 0.2)).clamp(max=1)
    text_score = _blur_pages(batch, modulation_score * edge_score, _SCORE_SIGMAS)
    is_text = batch.zero_padding(text_score) > _MIN_TEXT_SCORE

    # Dilate by half a pitch in each direction.
    radius = (ROWS_PER_PITCH // 2, COLUMNS_PER_PITCH // 2)
    kernel_size = (ROWS_PER_PITCH + 1, COLUMNS_PER_PITCH + 1)
    areas = F.max_pool2d(is_text.float(), kernel_size, stride=1, padding=radius) > 0
    return list(map(TextDetection, batch.unpad_pages(areas), is_negative.flatten(), strict=True))


@bucket_by_size
def verify_text_areas(
    edge_maps: Sequence[Tensor], areas: Sequence[Tensor], pitches: Sequence[float]
) -> Sequence[Tensor]:
    """Test whether candidate areas hold text, and not just the borders, specks and grain of a blank page.

    Args:
        edge_maps: For each page, a float tensor of shape (1, 1, h, w): the vertical edge strength of each cell.
        areas: For each page, a bool tensor of the same shape, true on the candidate text.
        pitches: The line pitch of each page, in pixels.

    Returns:
        For each page, a bool scalar tensor.
    """
    batch = PaddedBatch.from_pages(areas)
    area = batch.pad_and_stack(areas).float()
    edges = batch.pad_and_stack(edge_maps) * area
    cell_count = _sum_over_page(area)
    area_in_pitches = cell_count / (ROWS_PER_PITCH * COLUMNS_PER_PITCH)
    edge_mean = _sum_over_page(edges) / cell_count.clamp(min=1)
    edges_per_pitch = edge_mean * make_column(pitches, batch.device)[..., None, None]

    # Lines correlate at a lag of one pitch, and anticorrelate at half a pitch.
    deviations = edges - edge_mean * area
    full_lag_covariance = _compute_autocovariance(deviations, ROWS_PER_PITCH)
    half_lag_covariance = _compute_autocovariance(deviations, ROWS_PER_PITCH // 2)
    variance = _sum_over_page(deviations.square())
    is_periodic = full_lag_covariance - half_lag_covariance > _MIN_LINE_CORRELATION * variance
    has_lines = is_periodic & (edges_per_pitch * area_in_pitches > _MIN_TOTAL_EDGES)
    is_fragment = batch.compute_page_means(area) > _MIN_FRAGMENT_COVERAGE

    has_strokes = (area_in_pitches >= _MIN_TEXT_AREA) & (edges_per_pitch > _MIN_EDGES_PER_PITCH)
    return (has_strokes & (has_lines | is_fragment)).flatten().unbind()


def _compute_autocovariance(deviations: Tensor, row_lag: int) -> Tensor:
    return _sum_over_page(deviations[:, :, row_lag:] * deviations[:, :, :-row_lag])


def _sum_over_page(maps: Tensor) -> Tensor:
    return maps.sum((2, 3), keepdim=True)


def _blur_pages(batch: PaddedBatch, maps: Tensor, sigmas: tuple[float, float]) -> Tensor:
    """Blur each page of `maps` (B, C, H, W) separately from its padding. `sigmas` are in line pitches."""
    sigma_y, sigma_x = sigmas
    with batch.isolate_pages():
        return gaussian_blur(maps, (sigma_y * ROWS_PER_PITCH, sigma_x * COLUMNS_PER_PITCH), truncate=2.5)
