"""The losses of the page analysis networks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mdating.ink.page_analysis.network import (
    BACKGROUND_CLASS,
    FLIP_COUNT,
    HANDWRITING_CLASS,
    PRINT_CLASS,
    REFERENCE_TEXT_SIZE,
    SCRIPT_CLASS_COUNT,
    CellPredictions,
)
from mdating.training.networks.page_analysis.labelled_pages import (
    BLANK_LABEL,
    INSERTED_TEXT_LABEL,
    ORNAMENT_LABEL,
    TEXT_LABEL,
    LabelledPage,
)
from mdating.training.networks.page_analysis.sample_generator import TrainingSample

_CONTENT_WEIGHT = 2.5
_SIZE_WEIGHT = 2
_DIRECTION_WEIGHT = 1.5
_NEGATIVE_WEIGHT = 0.3
_ORNAMENT_WEIGHT = 0.5  # Ornament counts as background at this weight, because some of it is text.
_CELL_SCRIPT_WEIGHT = 0.6
_POOLED_SCRIPT_WEIGHT = 0.4
_EXCLUDED_LOG_PROBABILITY = -1e4


class PageAnalysisLosses(NamedTuple):
    """The losses of a batch, as scalar tensors.

    Attributes:
        layout: The loss for the text's position, size, direction and polarity.
        script: The loss for its script and flip, and for whether it is print.
    """

    layout: Tensor
    script: Tensor


def compute_losses(predictions: CellPredictions, samples: Sequence[TrainingSample]) -> PageAnalysisLosses:
    """Compare a network's predictions with the targets of their samples.

    Args:
        predictions: The network's outputs for a batch.
        samples: The samples of that batch.

    Returns:
        The layout loss and the script loss, each already a weighted sum of its terms.
    """
    device = predictions.content.device
    labels = torch.from_numpy(np.stack([sample.labels for sample in samples])).to(device)[:, None]
    content_log_probabilities = predictions.content.log_softmax(1)
    content_loss = _compute_content_loss(content_log_probabilities, labels, samples)

    # Script and print can be classified only in the samples for the fine pass.
    is_fine_pass = _stack_targets([sample.flip_index is not None for sample in samples], device)
    fine_pass_text = (labels == TEXT_LABEL) & is_fine_pass
    script_loss = _compute_script_loss(predictions.script, fine_pass_text, samples)
    print_loss = _compute_print_loss(content_log_probabilities, fine_pass_text, samples)

    layout_loss = (
        _CONTENT_WEIGHT * content_loss
        + _SIZE_WEIGHT * _compute_size_loss(predictions.log_size, labels, samples)
        + _DIRECTION_WEIGHT * _compute_direction_loss(predictions.direction, labels, samples)
        + _NEGATIVE_WEIGHT * _compute_negative_loss(predictions.negative, labels, samples)
    )
    return PageAnalysisLosses(layout=layout_loss, script=script_loss + print_loss)


def _compute_content_loss(log_probabilities: Tensor, labels: Tensor, samples: Sequence[TrainingSample]) -> Tensor:
    """Compute the negative log of the total probability of each cell's acceptable classes."""
    pages_by_label = {
        TEXT_LABEL: [sample.page for sample in samples],
        INSERTED_TEXT_LABEL: [sample.inserted_page for sample in samples],
    }
    cell_losses = torch.zeros_like(log_probabilities[:, :1])
    for label, pages in pages_by_label.items():
        is_acceptable = _stack_targets([_get_acceptable_classes(page) for page in pages], labels.device)
        acceptable_log_probabilities = log_probabilities.masked_fill(~is_acceptable, _EXCLUDED_LOG_PROBABILITY)
        cell_losses = cell_losses - (labels == label) * acceptable_log_probabilities.logsumexp(1, keepdim=True)
    background_weights = (labels == BLANK_LABEL) + _ORNAMENT_WEIGHT * (labels == ORNAMENT_LABEL)
    cell_losses = cell_losses - log_probabilities[:, BACKGROUND_CLASS, None] * background_weights
    return cell_losses.mean()


def _get_acceptable_classes(page: LabelledPage) -> list[bool]:
    """Return whether background, handwriting and print are correct for the text of `page`."""
    return [False, not page.is_printed, page.is_printed]


def _compute_size_loss(log_size: Tensor, labels: Tensor, samples: Sequence[TrainingSample]) -> Tensor:
    is_main_text = labels == TEXT_LABEL
    sizes = _stack_targets([[sample.text_size, sample.inserted_text_size] for sample in samples], labels.device)
    main_target, inserted_target = sizes.div(REFERENCE_TEXT_SIZE).log().chunk(2, 1)
    targets = torch.where(is_main_text, main_target, inserted_target)
    errors = (log_size - targets).abs()
    return _compute_weighted_mean(errors, is_main_text | (labels == INSERTED_TEXT_LABEL))


def _compute_direction_loss(direction: Tensor, labels: Tensor, samples: Sequence[TrainingSample]) -> Tensor:
    unit_vectors = [[math.cos(2 * sample.angle), math.sin(2 * sample.angle)] for sample in samples]
    targets = _stack_targets(unit_vectors, labels.device)
    errors = (direction - targets).norm(dim=1, keepdim=True)
    return _compute_weighted_mean(errors, labels == TEXT_LABEL)


def _compute_negative_loss(logits: Tensor, labels: Tensor, samples: Sequence[TrainingSample]) -> Tensor:
    targets = _stack_targets([float(sample.is_negative) for sample in samples], labels.device).expand_as(logits)
    cell_losses = F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return _compute_weighted_mean(cell_losses, labels == TEXT_LABEL)


def _compute_script_loss(logits: Tensor, text_cells: Tensor, samples: Sequence[TrainingSample]) -> Tensor:
    """Compute the cross-entropy of each cell, and that of each sample's mean logits, which is what inference reads."""
    class_indices = []
    for sample in samples:
        class_index = FLIP_COUNT * sample.page.script_index + (sample.flip_index or 0)
        class_indices.append(min(class_index, SCRIPT_CLASS_COUNT - 1))  # Other scripts have one class for all flips.
    targets = _stack_targets(class_indices, logits.device)

    pooled_logits = _pool_cells(logits, text_cells)
    cell_losses = -logits.log_softmax(1).gather(1, targets.expand_as(text_cells))
    pooled_losses = -pooled_logits.log_softmax(1).gather(1, targets)
    cell_loss = _compute_weighted_mean(cell_losses, text_cells)
    pooled_loss = _compute_weighted_mean(pooled_losses, _compute_sample_weights(text_cells))
    return _CELL_SCRIPT_WEIGHT * cell_loss + _POOLED_SCRIPT_WEIGHT * pooled_loss


def _compute_print_loss(log_probabilities: Tensor, text_cells: Tensor, samples: Sequence[TrainingSample]) -> Tensor:
    """Compute the cross-entropy of each sample's mean log-odds of print against handwriting."""
    device = text_cells.device
    targets = _stack_targets([float(sample.page.is_printed) for sample in samples], device)
    log_odds = log_probabilities[:, PRINT_CLASS, None] - log_probabilities[:, HANDWRITING_CLASS, None]
    sample_losses = F.binary_cross_entropy_with_logits(_pool_cells(log_odds, text_cells), targets, reduction="none")
    return _compute_weighted_mean(sample_losses, _compute_sample_weights(text_cells))


def _stack_targets(values: Sequence[object], device: torch.device) -> Tensor:
    """Convert one number or one list of C numbers for each sample to a tensor (B, C, 1, 1)."""
    return torch.tensor(values, device=device).view(len(values), -1, 1, 1)


def _compute_weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / (weights.sum() + 1e-3)


def _pool_cells(maps: Tensor, cells: Tensor) -> Tensor:
    """Average maps (B, C, h, w) over the true `cells` of each sample, to (B, C, 1, 1)."""
    totals = (maps * cells).sum((2, 3), keepdim=True)
    cell_counts = cells.sum((2, 3), keepdim=True)
    return totals / cell_counts.clamp(min=1)


def _compute_sample_weights(cells: Tensor) -> Tensor:
    """Weight each sample's pooled loss by the square root of its number of cells."""
    return cells.sum((2, 3), keepdim=True).sqrt()
