"""Line pitch and letter height, from the vertical autocorrelation of a page's edge map.

An edge map is a float32 tensor of shape (1, 1, h, w). It has one row for each row of pixels and one column for each
`STRIP_WIDTH` columns of pixels, and holds the mean strength of the vertical stroke edges there.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from mdating.ops.padded_batch import PaddedBatch, bucket_by_size
from mdating.ops.tensor_ops import make_column, next_power_of_two

#: Pixels of a row that one column of an edge map averages.
STRIP_WIDTH = 8
#: The smallest line pitch that is detected, in pixels.
MIN_LINE_PITCH = 7

# The autocorrelation is interpolated to this many lags per pixel.
_PITCH_LAGS_PER_PIXEL = 4
_HEIGHT_LAGS_PER_PIXEL = 8
#: Frequencies below this many cycles per page, such as that of a miniature above the text, are damped.
_MIN_CYCLES_PER_PAGE = 15
_MAX_PITCH_FRACTION = 0.7  # Of the page's height.
#: Multiples of the pitch repeat too, and so do paragraphs. Dividing by this power of the lag favours short lags.
_LAG_PENALTY_EXPONENT = 0.7
_MIN_PEAK_PROMINENCE = 0.01  # Relative to the autocorrelation at lag 0.


@bucket_by_size
def estimate_line_pitches(edge_maps: Sequence[Tensor], max_pitches: Sequence[float]) -> Sequence[Tensor]:
    """Estimate each page's line pitch, as the vertical lag at which narrow columns of its edge map repeat best.

    Args:
        edge_maps: The edge map of each page.
        max_pitches: For each page, the largest pitch to consider, in rows.

    Returns:
        For each page, a float32 scalar tensor: the pitch in rows, or 0 if the edge map is not periodic.
    """
    # Columns of 6 strips, half overlapping, are narrow enough for lines that slope a little.
    pooled_maps = [F.avg_pool2d(edge_map, (1, min(6, edge_map.shape[-1])), (1, 3)) for edge_map in edge_maps]
    batch = PaddedBatch.from_pages(pooled_maps)
    heights = batch.heights
    profiles = batch.pad_and_stack(pooled_maps).sqrt()
    profile_means = profiles.sum(2, keepdim=True) / heights[..., None, None]

    fft_length = _compute_fft_length(profiles)
    power = _compute_power_spectrum(batch.zero_padding(profiles - profile_means), fft_length)
    frequencies = torch.arange(power.shape[1], device=batch.device)
    high_pass_slope = heights.float() / (_MIN_CYCLES_PER_PAGE * fft_length)
    power *= (frequencies * high_pass_slope).clamp(max=1)
    correlation = torch.fft.irfft(power, _PITCH_LAGS_PER_PIXEL * fft_length)

    lag_limits = []
    for max_pitch, (height, _) in zip(max_pitches, batch.sizes, strict=True):
        lag_limits.append(int(_PITCH_LAGS_PER_PIXEL * min(max_pitch, _MAX_PITCH_FRACTION * height)))
    lags = torch.arange(_PITCH_LAGS_PER_PIXEL * MIN_LINE_PITCH, max(lag_limits), device=batch.device)

    # At 0.5 and 1.5 pitches, lines fall on gaps. Subtracting the mean of both troughs cancels any linear trend.
    trough_before = correlation[:, lags // 2]
    trough_after_lags = (lags * 3 // 2).minimum(_PITCH_LAGS_PER_PIXEL * heights - 1)
    trough_after = correlation.gather(1, trough_after_lags)
    prominence = correlation[:, lags] - (trough_before + trough_after) / 2
    prominence = prominence * (lags < make_column(lag_limits, batch.device))

    peak_index = (prominence / lags.float() ** _LAG_PENALTY_EXPONENT).argmax(1, keepdim=True)
    peak_prominence = prominence.gather(1, peak_index)[:, 0]
    is_periodic = peak_prominence > _MIN_PEAK_PROMINENCE * correlation[:, 0]
    pitches = _compute_peak_centroid(prominence, lags, lags[peak_index]) / _PITCH_LAGS_PER_PIXEL
    return torch.where(is_periodic, pitches, 0).unbind()


def _compute_peak_centroid(prominence: Tensor, lags: Tensor, peak_lag: Tensor) -> Tensor:
    """Compute the mean lag (B,) of the upper half of the peak around each `peak_lag` (B, 1)."""
    is_near_peak = (lags > 0.7 * peak_lag) & (lags < 1.45 * peak_lag)
    weights = prominence * is_near_peak
    half_maximum = 0.5 * weights.amax(1, keepdim=True)
    weights = (weights - half_maximum).clamp(min=0)
    return (weights * lags).sum(1) / weights.sum(1)


@bucket_by_size
def estimate_letter_heights(
    edge_maps: Sequence[Tensor], text_weights: Sequence[Tensor], pitches: Sequence[float]
) -> Sequence[Tensor]:
    """Estimate the height of each page's bands of vertical strokes, from how fast their autocorrelation decays.

    Args:
        edge_maps: The edge map of each page.
        text_weights: For each page, weights in [0, 1] with the shape of its edge map, 1 on text.
        pitches: The line pitch of each page, in rows.

    Returns:
        For each page, a float64 scalar tensor: the letter height in rows.
    """
    pooled_maps = []
    for edge_map, weights, pitch in zip(edge_maps, text_weights, pitches, strict=True):
        column_width = min(edge_map.shape[-1], max(1, round(1.5 * pitch / STRIP_WIDTH)))
        pooled_maps.append(F.avg_pool2d(torch.cat([edge_map, weights], 1), (1, column_width)))
    batch = PaddedBatch.from_pages(pooled_maps)
    profiles, weights = batch.pad_and_stack(pooled_maps).chunk(2, 1)
    profile_means = (profiles * weights).sum(2, keepdim=True) / (weights.sum(2, keepdim=True) + 1e-6)

    fft_length = _compute_fft_length(profiles)
    power = _compute_power_spectrum((profiles - profile_means) * weights, fft_length)
    correlation = torch.fft.irfft(power, _HEIGHT_LAGS_PER_PIXEL * fft_length)

    # The search covers lags from 1/32 to 5/8 of the pitch.
    lag_counts = [_HEIGHT_LAGS_PER_PIXEL * pitch for pitch in pitches]
    first_lag = make_column([round(lag_count / 32) for lag_count in lag_counts], batch.device)
    lag_limits = [round(lag_count * 5 / 8) for lag_count in lag_counts]
    lags = first_lag + torch.arange(max(lag_limits), device=batch.device)
    last_lag = make_column(lag_limits, batch.device) - 1
    correlation = correlation.gather(1, lags.minimum(last_lag))
    correlation = correlation - correlation.amin(1, keepdim=True)

    # The autocorrelation of bands of height h falls linearly to 0 at a lag of h, so it is at 30% at 0.7 h.
    is_correlated = correlation > 0.3 * correlation[:, :1]
    decay_lag = is_correlated.cumprod(1).sum(1) + first_lag[:, 0]
    return (decay_lag.double() / _HEIGHT_LAGS_PER_PIXEL / 0.7).unbind()


def _compute_fft_length(profiles: Tensor) -> int:
    """Return a length that is equal for all pages of a size bucket, so that no result depends on its batch."""
    return 2 * next_power_of_two(profiles.shape[-2])


def _compute_power_spectrum(profiles: Tensor, fft_length: int) -> Tensor:
    """Sum the power spectra of all columns of each map (B, 1, H, W), to (B, fft_length / 2 + 1)."""
    columns = profiles[:, 0].mT
    magnitudes = torch.fft.rfft(columns, fft_length).abs()
    return magnitudes.square().sum(1)
