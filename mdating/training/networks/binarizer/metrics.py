"""The binarization metrics of the DIBCO contests.

kornia is imported inside the functions, because it is slow to import and every experiment imports this module.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from mdating.ink.binet.inference import predict_masks
from mdating.ink.binet.unet import UNet

_PAGE_DIMS = (1, 2, 3)
_DRD_RADIUS = 2
_DRD_BLOCK_SIZE = 8


@dataclass(frozen=True)
class MaskScores:
    """The metrics of a predicted ink mask.

    Attributes:
        f_measure: The harmonic mean of precision and recall, in percent.
        psnr: The peak signal-to-noise ratio, in decibels.
        drd: The distance-reciprocal distortion. Lower is better.
    """

    f_measure: float
    psnr: float
    drd: float


@dataclass(frozen=True)
class BinarizationScores(MaskScores):
    """The mean of each metric over several pages.

    Attributes:
        pages: The metrics of each page, by name.
    """

    pages: dict[str, MaskScores]


def score_binarizer(network: UNet, pages: Mapping[str, Tensor], *, device: torch.device) -> BinarizationScores:
    """Binarize pages, and compare the results with their ground truth.

    Args:
        network: The network, on `device`. It is not modified.
        pages: By name, uint8 tensors of shape (2, H, W): the grey page, then its mask with ink at 255.
        device: Device of the computation.

    Returns:
        The mean metrics, and those of each page.
    """
    inference_network = network.copy_for_inference()
    page_scores = {}
    for name, page in pages.items():
        grey, mask = page[None].to(device).chunk(2, dim=1)
        predicted = predict_masks(inference_network, grey)
        target = mask > 0
        page_scores[name] = MaskScores(
            f_measure=float(compute_f_measure(predicted, target)),
            psnr=float(compute_psnr(predicted, target)),
            drd=float(compute_drd(predicted, target)),
        )
    return BinarizationScores(
        f_measure=sum(scores.f_measure for scores in page_scores.values()) / len(pages),
        psnr=sum(scores.psnr for scores in page_scores.values()) / len(pages),
        drd=sum(scores.drd for scores in page_scores.values()) / len(pages),
        pages=page_scores,
    )


def compute_f_measure(predicted: Tensor, target: Tensor) -> Tensor:
    """Compute the harmonic mean of the precision and the recall of ink pixels.

    Args:
        predicted: Bool tensor of shape (B, 1, H, W), true on ink.
        target: The ground truth, of the same shape and dtype.

    Returns:
        A float32 tensor of shape (B,), in percent. The value is 100 if both masks are blank.
    """
    ink_count = predicted.sum(_PAGE_DIMS) + target.sum(_PAGE_DIMS)
    true_positive_count = (predicted & target).sum(_PAGE_DIMS)
    return torch.where(ink_count > 0, 200 * true_positive_count / ink_count, 100)


def compute_psnr(predicted: Tensor, target: Tensor) -> Tensor:
    """Compute the peak signal-to-noise ratio.

    Args:
        predicted: Bool tensor of shape (B, 1, H, W), true on ink.
        target: The ground truth, of the same shape and dtype.

    Returns:
        A float32 tensor of shape (B,), in decibels. The value is infinite if the masks are equal.
    """
    from kornia.metrics import psnr

    page_values = []
    for predicted_page, target_page in zip(predicted.float(), target.float(), strict=True):
        page_values.append(psnr(predicted_page, target_page, max_val=1.0))
    return torch.stack(page_values)


def compute_drd(predicted: Tensor, target: Tensor) -> Tensor:
    """Compute the distance-reciprocal distortion.

    A wrong pixel costs the fraction of its 5 × 5 neighbours in `target` that differ from it, weighted by the inverse of
    their distance. Neighbours beyond the page cost nothing. The total is divided by the number of whole 8 × 8 blocks of
    `target` that hold both ink and background, or by 1 if there are none.

    Args:
        predicted: Bool tensor of shape (B, 1, H, W), true on ink.
        target: The ground truth, of the same shape and dtype.

    Returns:
        A float32 tensor of shape (B,). Lower is better.
    """
    from kornia.filters import filter2d

    offsets = torch.arange(-_DRD_RADIUS, _DRD_RADIUS + 1, dtype=torch.float32, device=target.device)
    weights = 1 / torch.hypot(offsets[:, None], offsets[None])
    weights[_DRD_RADIUS, _DRD_RADIUS] = 0
    nearby_ink = filter2d(target.float(), weights[None], "constant", normalized=True)
    nearby_background = filter2d((~target).float(), weights[None], "constant", normalized=True)
    pixel_costs = torch.where(predicted, nearby_background, nearby_ink) * (predicted != target)
    return pixel_costs.sum(_PAGE_DIMS) / _count_mixed_blocks(target).clamp(min=1)


def _count_mixed_blocks(mask: Tensor) -> Tensor:
    """Count each page's whole blocks that hold both ink and background."""
    row_count = mask.shape[2] // _DRD_BLOCK_SIZE
    column_count = mask.shape[3] // _DRD_BLOCK_SIZE
    blocks = mask[:, 0, : row_count * _DRD_BLOCK_SIZE, : column_count * _DRD_BLOCK_SIZE]
    blocks = blocks.reshape(len(mask), row_count, _DRD_BLOCK_SIZE, column_count, _DRD_BLOCK_SIZE)
    ink_counts = blocks.sum((2, 4))
    is_mixed = (ink_counts > 0) & (ink_counts < _DRD_BLOCK_SIZE**2)
    return is_mixed.sum((1, 2))
