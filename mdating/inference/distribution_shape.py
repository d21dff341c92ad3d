"""Tests of the shape of a histogram of dates: whether it has two peaks, and whether it contradicts known bounds.

A histogram is given by its `(bins + 1,)` ascending edges in astronomical years, and its `(bins,)` probabilities.
"""

import numpy as np

# Each of two peaks must have this much of the probability on its side of the minimum between them.
_MIN_PEAK_PROBABILITY = 0.15
# The density at that minimum must be at most this fraction of the density at the lower peak.
_MAX_VALLEY_RATIO = 0.6
# In years. Closer peaks lie within the usual error of a date, and are not alternative readings.
_MIN_PEAK_DISTANCE = 75
# Densities within this relative difference are equal, as in the bins of one period of a classifier.
_DENSITY_TOLERANCE = 1e-6

# Bounds contradict a date if they lie wholly outside its highest density region of this probability.
_DENSITY_REGION_PROBABILITY = 0.95


def find_two_peaks(edges: np.ndarray, probabilities: np.ndarray) -> tuple[float, float] | None:
    """Find the two peaks on either side of the deepest valley of a histogram, if they are distinct.

    Args:
        edges: The bin edges.
        probabilities: The probability of each bin.

    Returns:
        The astronomical years of the earlier and the later peak, or None if the histogram has only one.
    """
    densities = probabilities / np.diff(edges)
    earlier_maxima = np.maximum.accumulate(densities)
    later_maxima = np.maximum.accumulate(densities[::-1])[::-1]
    lower_peak_densities = np.minimum(earlier_maxima, later_maxima)

    cdf = probabilities.cumsum()
    divides_probability = np.minimum(cdf, 1 - cdf) >= _MIN_PEAK_PROBABILITY
    valley_indices = np.flatnonzero(divides_probability & (densities <= _MAX_VALLEY_RATIO * lower_peak_densities))
    if len(valley_indices) == 0:
        return None
    valley_ratios = densities[valley_indices] / lower_peak_densities[valley_indices]
    valley_index = valley_indices[valley_ratios.argmin()]

    centers = (edges[1:] + edges[:-1]) / 2
    earlier_peak = _locate_maximum(centers[:valley_index], densities[:valley_index])
    later_peak = _locate_maximum(centers[valley_index:], densities[valley_index:])
    if later_peak - earlier_peak < _MIN_PEAK_DISTANCE:
        return None
    return earlier_peak, later_peak


def contradicts_bounds(edges: np.ndarray, probabilities: np.ndarray, *, lower_edge: float, upper_edge: float) -> bool:
    """Test whether even the most likely year within bounds is much less likely than the years outside them.

    This compares densities. The probability within the bounds would not do, since narrow bounds always hold little.

    Args:
        edges: The bin edges.
        probabilities: The probability of each bin.
        lower_edge: The start of the allowed years, on the axis of `edges`.
        upper_edge: Their end. The bounds must overlap at least one bin.

    Returns:
        Whether the bins that are denser than every allowed bin hold more than 95% of the probability.
    """
    densities = probabilities / np.diff(edges)
    is_allowed = (edges[1:] > lower_edge) & (edges[:-1] < upper_edge)
    is_denser = densities > densities[is_allowed].max() * (1 + _DENSITY_TOLERANCE)
    return bool(probabilities[is_denser].sum() > _DENSITY_REGION_PROBABILITY)


def _locate_maximum(centers: np.ndarray, densities: np.ndarray) -> float:
    """Return the center of the densest bin, or the median of the centers of several equally dense ones."""
    is_maximal = densities >= densities.max() * (1 - _DENSITY_TOLERANCE)
    return float(np.median(centers[is_maximal]))
