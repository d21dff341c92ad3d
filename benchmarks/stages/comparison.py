"""The result of timing a stage against one peer, and the check that both compute the same."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from mdating.errors import MdatingError

DEFAULT_TARGET_SPEEDUP = 2


@dataclass(frozen=True, kw_only=True)
class PeerComparison:
    """The durations of mdating and of one peer on the same workload.

    Attributes:
        peer_name: Name of the peer's library.
        workload: Description of the input, such as "16 pages, 40 MP".
        seconds: Duration of mdating's implementation.
        peer_seconds: Duration of the peer's implementation.
        agreement: Description of the difference between both results.
        target_speedup: The speedup that mdating is designed for. It is reported, and not enforced.
    """

    peer_name: str
    workload: str
    seconds: float
    peer_seconds: float
    agreement: str
    target_speedup: float = DEFAULT_TARGET_SPEEDUP

    @property
    def speedup(self) -> float:
        """The peer's duration divided by mdating's."""
        return self.peer_seconds / self.seconds


def check_agreement(metric_name: str, difference: float, *, tolerance: float) -> str:
    """Check that the results of mdating and a peer agree.

    Args:
        metric_name: What `difference` measures.
        difference: The difference between both results.
        tolerance: The largest accepted difference.

    Returns:
        The metric's name and value, for `PeerComparison.agreement`.

    Raises:
        MdatingError: If `difference` exceeds `tolerance` or is NaN.
    """
    if not difference <= tolerance:
        raise MdatingError(
            f"The results disagree: {metric_name} is {difference:.3g}, above the tolerance of {tolerance:.3g}."
        )
    return f"{metric_name} {difference:.2g}"


def check_mask_agreement(masks: Sequence[Tensor], peer_masks: Sequence[np.ndarray], *, tolerance: float) -> str:
    """Check that the ink masks of mdating and a peer agree.

    Args:
        masks: A bool tensor of shape (1, 1, H, W) for each page.
        peer_masks: A bool array of shape (H, W) or (1, 1, H, W) for each page.
        tolerance: The largest accepted fraction of differing pixels, averaged over the pages.

    Returns:
        The metric's name and value, for `PeerComparison.agreement`.

    Raises:
        MdatingError: If the fraction exceeds `tolerance`.
    """
    fractions = [(mask.cpu().numpy() != peer_mask).mean() for mask, peer_mask in zip(masks, peer_masks, strict=True)]
    return check_agreement("fraction of differing pixels", float(np.mean(fractions)), tolerance=tolerance)
