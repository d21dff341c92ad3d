"""Statistics of scores that need no torch, which the main process of a sweep does not import."""

from collections.abc import Sequence
from statistics import stdev


def compute_sample_std(scores: Sequence[float]) -> float | None:
    """Compute the standard deviation that every table and figure shows, which divides by n - 1.

    Args:
        scores: A metric's value for each seed or validation split.

    Returns:
        The standard deviation, or None for a single value.
    """
    return stdev(scores) if len(scores) > 1 else None
