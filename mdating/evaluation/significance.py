"""Confidence intervals and significance tests for scores, and for differences between scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from mdating.corpus.validation import MIN_GROUP_COUNT
from mdating.inference.model_card import JsonObject

type Outcome = Literal["better", "worse", "undecided"]

_RESAMPLE_COUNT = 2000

#: The probability outside each end of a 95% interval.
_TAIL_PROBABILITY = 0.025


class ConfidenceInterval(NamedTuple):
    """A 95% confidence interval, which JSON stores as a list of two numbers.

    Attributes:
        low: The lower bound.
        high: The upper bound.
    """

    low: float
    high: float


@dataclass(frozen=True)
class PairedComparison:
    """The difference between the scores of two methods on the same pages.

    Attributes:
        difference: The mean over pages of the score minus the baseline's score.
        interval: The bootstrap interval of `difference`, even if `group_count` is too small for a conclusion.
        group_count: Number of independent groups of pages, usually manuscripts.
    """

    difference: float
    interval: ConfidenceInterval
    group_count: int

    @property
    def has_enough_groups(self) -> bool:
        """Whether there are enough groups to draw a conclusion from `interval`."""
        return self.group_count >= MIN_GROUP_COUNT

    @property
    def reportable_interval(self) -> ConfidenceInterval | None:
        """`interval`, or None if there are too few groups to draw a conclusion."""
        if self.has_enough_groups:
            return self.interval
        return None

    @property
    def outcome(self) -> Outcome:
        """Whether the method is significantly better or worse than the baseline, if the scores are errors."""
        if self.has_enough_groups and self.interval.high < 0:
            return "better"
        if self.has_enough_groups and self.interval.low > 0:
            return "worse"
        return "undecided"

    def format_difference(self) -> str:
        """Describe the difference for a sentence in a report.

        Returns:
            Text such as "difference -3.0, 95% interval -5.1 to -0.9", without the interval if there are too few groups.
        """
        text = f"difference {self.difference:+.1f}"
        if self.has_enough_groups:
            text += f", 95% interval {self.interval.low:+.1f} to {self.interval.high:+.1f}"
        return text

    def to_dict(self) -> JsonObject:
        """Convert to the form that `metrics.json` stores.

        Returns:
            The keys `difference`, `interval95` and `outcome`.
        """
        return {"difference": self.difference, "interval95": self.reportable_interval, "outcome": self.outcome}


def compare_paired_scores(
    scores: Tensor, baseline_scores: Tensor, groups: Tensor, *, weights: Tensor | None = None
) -> PairedComparison:
    """Compare two methods page by page, with a paired bootstrap over groups of pages.

    Args:
        scores: One method's score for each page, float `(N,)`. The difference is computed in this dtype.
        baseline_scores: The other method's score for the same pages, float `(N,)`.
        groups: The group ID of each page, int32 or int64 `(N,)`. Dependent pages share an ID.
        weights: The positive weight of each page in the mean, float `(N,)`. By default, all are equal.

    Returns:
        The mean of `scores - baseline_scores`, with its interval.
    """
    differences = scores - baseline_scores
    if weights is None:
        weights = torch.ones_like(differences)
    return PairedComparison(
        difference=float((differences * weights).sum() / weights.sum()),
        interval=compute_bootstrap_interval(differences, groups, weights=weights),
        group_count=len(groups.unique()),
    )


def compute_reportable_interval(scores: Tensor, groups: Tensor) -> ConfidenceInterval | None:
    """Compute the 95% interval of a mean score, if there are enough groups to draw a conclusion from it.

    Args:
        scores: A score for each page, float `(N,)`.
        groups: The group ID of each page, int32 or int64 `(N,)`. Dependent pages share an ID.

    Returns:
        The result of `compute_bootstrap_interval`, or None for fewer than `MIN_GROUP_COUNT` groups.
    """
    if len(groups.unique()) < MIN_GROUP_COUNT:
        return None
    return compute_bootstrap_interval(scores, groups)


def compute_bootstrap_interval(scores: Tensor, groups: Tensor, *, weights: Tensor | None = None) -> ConfidenceInterval:
    """Compute the 95% interval of a mean score, by resampling whole groups of pages with a fixed seed.

    The plain percentile interval is too narrow for few groups. This is the expanded percentile interval, whose tail
    probabilities are reduced so that it has the width of Student's t interval.

    Args:
        scores: A score for each page, float `(N,)`.
        groups: The group ID of each page, int32 or int64 `(N,)`. Dependent pages share an ID.
        weights: The positive weight of each page in the mean, float `(N,)`. By default, all are equal.

    Returns:
        The interval of the mean over pages, in the units of `scores`. With a single group, its width is zero.
    """
    from scipy.special import ndtr, stdtrit

    if weights is None:
        weights = torch.ones_like(scores)
    _, group_indices = np.unique(groups.cpu().numpy(), return_inverse=True)
    group_sums = np.bincount(group_indices, weights=(scores * weights).cpu().numpy())
    group_weights = np.bincount(group_indices, weights=weights.cpu().numpy())
    group_count = len(group_weights)

    generator = np.random.default_rng(0)
    resampled_means = []
    for _ in range(_RESAMPLE_COUNT):
        sampled_groups = generator.integers(group_count, size=group_count)
        score_sum = group_sums[sampled_groups].sum()
        weight_sum = group_weights[sampled_groups].sum()
        resampled_means.append(score_sum / weight_sum)

    degrees_of_freedom = max(1, group_count - 1)
    t_quantile = stdtrit(degrees_of_freedom, _TAIL_PROBABILITY)
    bessel_correction = np.sqrt(1 + 1 / degrees_of_freedom)
    tail_probability = ndtr(t_quantile * bessel_correction)
    low, high = np.quantile(resampled_means, [tail_probability, 1 - tail_probability])
    return ConfidenceInterval(float(low), float(high))


def compute_anova_p_value(first_scores: Sequence[float], second_scores: Sequence[float]) -> float | None:
    """Test whether two conditions have the same mean score, with a one-way ANOVA.

    Args:
        first_scores: The score of one condition on each validation split.
        second_scores: The scores of the other condition.

    Returns:
        The p-value, or None if a condition has no scores or neither condition's scores vary.
    """
    from scipy.stats import f_oneway

    if not first_scores or not second_scores:
        return None
    if len(set(first_scores)) == 1 and len(set(second_scores)) == 1:
        return None
    return float(f_oneway(first_scores, second_scores).pvalue)
