"""Conversion of a classifier's scores for periods to an estimate on the year grid."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mdating.models.estimator import Estimate
from mdating.models.year_grid import YearGrid

# The logit of a bin outside all scored periods. It is finite, and its probability underflows to 0.
_UNSCORED_BIN_LOGIT = -1e4


def convert_class_scores(scores: Tensor, classes: Tensor, year_grid: YearGrid) -> list[Estimate]:
    """Convert the class scores of several classifiers to estimates.

    The year is the midpoint of the highest-scoring period. The logit of a bin is the score of the period that the bin
    overlaps, minus the highest score.

    Args:
        scores: Scores of shape (classifiers, N, K) for N pages and K classes.
        classes: The index into `year_grid.periods` of each class, of shape (K,).
        year_grid: The periods and bins.

    Returns:
        One estimate for each classifier.
    """
    period_bounds = year_grid.bounds(scores.device)[classes]
    bin_edges = year_grid.edges(scores.device)
    bin_centers = (bin_edges[1:, None] + bin_edges[:-1, None]) / 2
    # Shape (bins, K), in years; negative inside the period.
    signed_distances = torch.maximum(period_bounds[:, 0] - bin_centers, bin_centers - period_bounds[:, 1])
    nearest_distances, nearest_classes = signed_distances.min(1)

    # Bins outside every period take their logit from an extra last column.
    best_scores, best_classes = scores.max(-1, keepdim=True)
    padded_scores = F.pad(scores - best_scores, (0, 1), value=_UNSCORED_BIN_LOGIT)
    column_of_bin = nearest_classes.masked_fill(nearest_distances > year_grid.step / 2, -1)
    logits = padded_scores[..., column_of_bin]

    years = period_bounds.mean(1)[best_classes[..., 0]]
    return list(map(Estimate, years, logits, strict=True))
