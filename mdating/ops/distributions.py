"""Discrete probability distributions over years.

A distribution is a probability mass function (PMF) `(..., bins)` over bins with the boundaries `edges`
`(bins + 1,)`. Years are astronomical (1 BCE is 0), and year `y` spans `y - 0.5` to `y + 0.5`.
"""

import torch
from torch import Tensor

#: The probability that every reported interval contains the date.
INTERVAL_LEVEL = 0.8
_MIN_BIN_PROBABILITY = 1e-12  # avoids division by zero
_MIN_GAUSSIAN_EXPONENT = -30  # avoids denormal numbers, which are slow


def make_uniform_pmf(edges: Tensor, ranges: Tensor) -> Tensor:
    """Convert date ranges to uniform distributions.

    Args:
        edges: float `(bins + 1,)`, in years.
        ranges: `(N, 2)`, the first and last year of each range.

    Returns:
        float `(N, bins)`. A row sums to less than 1 if its range extends beyond `edges`.
    """
    start = ranges[:, :1] - 0.5
    end = ranges[:, 1:] + 0.5
    cdf = ((edges - start) / (end - start)).clamp(0, 1)
    return cdf.diff(dim=1)


def compute_quantile(edges: Tensor, pmf: Tensor, level: float) -> Tensor:
    """Compute a quantile, with linear interpolation inside each bin.

    Args:
        edges: float `(bins + 1,)`, in years.
        pmf: float `(..., bins)`.
        level: The cumulative probability, in `[0, 1]`.

    Returns:
        float `(...)`, in years.
    """
    cdf_at_bin_start = pmf.cumsum(-1) - pmf
    remaining_probability = level - cdf_at_bin_start
    # The fraction of each bin that is below the quantile.
    fraction_below = remaining_probability / pmf.clamp(min=_MIN_BIN_PROBABILITY)
    fraction_below = fraction_below.clamp(0, 1)
    years_below = fraction_below * edges.diff()
    return years_below.sum(-1) + edges[0]


def compute_central_interval(edges: Tensor, pmf: Tensor) -> Tensor:
    """Compute the equal-tailed interval of probability `INTERVAL_LEVEL`.

    Args:
        edges: float `(bins + 1,)`, in years.
        pmf: float `(..., bins)`.

    Returns:
        float `(..., 2)`, the first and last year, rounded to whole years.
    """
    lower = compute_quantile(edges, pmf, (1 - INTERVAL_LEVEL) / 2)
    upper = compute_quantile(edges, pmf, (1 + INTERVAL_LEVEL) / 2)
    bounds = torch.stack([lower, upper], -1)
    return (bounds + 0.5).floor()


def compute_coverage(intervals: Tensor, ranges: Tensor) -> Tensor:
    """Compute the fraction of each labelled range that its predicted interval contains.

    Args:
        intervals: `(N, 2)`, the first and last predicted year.
        ranges: `(N, 2)`, the first and last year of the label.

    Returns:
        float `(N,)`, in `[0, 1]`.
    """
    overlap_end = intervals[:, 1].minimum(ranges[:, 1])
    overlap_start = intervals[:, 0].maximum(ranges[:, 0])
    overlap_years = overlap_end - overlap_start + 1
    range_years = ranges[:, 1] - ranges[:, 0] + 1
    return overlap_years.clamp(min=0) / range_years


def make_gaussian_kernel(bin_count: int, sigma: float, device: torch.device) -> Tensor:
    """Build the matrix whose row `i` is a Gaussian of height 1, centered on bin `i`.

    Args:
        bin_count: The number of bins.
        sigma: The standard deviation, in bins.
        device: The device of the result.

    Returns:
        float32 `(bin_count, bin_count)`.
    """
    bin_indices = torch.arange(bin_count, device=device)
    z_scores = (bin_indices[:, None] - bin_indices) / sigma
    exponent = z_scores.square().div(-2)
    return exponent.clamp(min=_MIN_GAUSSIAN_EXPONENT).exp()


def smooth_pmf(pmf: Tensor, sigma: float) -> Tensor:
    """Smooth distributions with a Gaussian that is renormalized at the boundaries, so that no mass is lost.

    Args:
        pmf: float32 `(..., bins)`.
        sigma: The standard deviation, in bins.

    Returns:
        float32 `(..., bins)`.
    """
    kernel = make_gaussian_kernel(pmf.shape[-1], sigma, pmf.device)
    return pmf @ (kernel / kernel.sum(1, keepdim=True))
