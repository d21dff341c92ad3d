"""The two hold-outs of Koopmans et al.: a random one for MPS, and the first images of each class for EAA."""

import numpy as np
import torch
from torch import Tensor


def select_random_pages(groups: Tensor, *, fraction: float, seed: int) -> Tensor:
    """Select whole groups at random, regardless of their dates, until they have a fraction of the pages.

    Args:
        groups: The group ID of each page, int32 or int64 `(N,)`.
        fraction: The fraction of the pages to select. At least one group is selected.
        seed: The seed of the shuffle.

    Returns:
        Bool `(N,)`: true for the selected pages.
    """
    group_ids, group_sizes = np.unique(groups.cpu().numpy(), return_counts=True)
    order = np.random.default_rng(seed).permutation(len(group_ids))
    target_count = round(fraction * len(groups))
    selected_count = np.searchsorted(group_sizes[order].cumsum(), target_count) + 1
    selected_groups = torch.from_numpy(group_ids[order[:selected_count]])
    return torch.isin(groups, selected_groups.to(groups.device))


def select_first_pages(classes: Tensor, groups: Tensor, *, fraction: float) -> Tensor:
    """Select the first pages of each class, and the other pages of their groups.

    Args:
        classes: The class index of each page, int64 `(N,)`.
        groups: The group ID of each page, int32 or int64 `(N,)`.
        fraction: The fraction of each class to select. It is rounded to at least one page, but never to all of them.

    Returns:
        Bool `(N,)`: true for the selected pages.
    """
    selected_groups = []
    for class_index in classes.unique():
        class_groups = groups[classes == class_index]
        page_count = max(1, round(fraction * len(class_groups)))
        page_count = min(page_count, len(class_groups) - 1)
        selected_groups.append(class_groups[:page_count])
    return torch.isin(groups, torch.cat(selected_groups))
