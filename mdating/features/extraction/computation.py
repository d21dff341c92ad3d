"""Running views on preprocessed pages and on their augmented copies."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import batched, chain

import torch
from torch import Tensor

from mdating.features.extraction.batch_loader import MAX_BATCH_PAGES, MAX_BATCH_PIXELS, count_padded_pixels
from mdating.features.view import Batch, View
from mdating.ink.augmentation import AugmentationConfig
from mdating.ink.preprocessing import PreprocessedPage


def apply_views(views: Mapping[str, View], pages: Sequence[PreprocessedPage]) -> dict[str, Tensor]:
    """Compute the features of a batch of pages.

    Args:
        views: The views by name.
        pages: B preprocessed pages, at least one.

    Returns:
        For each view name, a tensor of shape (B, ...) on the device of the pages.
    """
    # Batches are formed from the decoded sizes, and rescaling may have enlarged the pages since.
    pixel_count = count_padded_pixels([page.grey.shape[-2:] for page in pages])
    if len(pages) > 1 and pixel_count > MAX_BATCH_PIXELS:
        split_index = len(pages) // 2
        first_half = apply_views(views, pages[:split_index])
        second_half = apply_views(views, pages[split_index:])
        return {name: torch.cat([first_half[name], second_half[name]]) for name in views}
    batch = Batch(pages)
    return {name: view(batch) for name, view in views.items()}


def apply_views_with_augmentation(
    views: Mapping[str, View],
    pages: Sequence[PreprocessedPage],
    *,
    augmentation: AugmentationConfig,
    pixel_hashes: Sequence[str],
) -> dict[str, Tensor]:
    """Compute the features of a batch of pages and of their augmented copies.

    Args:
        views: The views by name.
        pages: B preprocessed pages, at least one.
        augmentation: The number of copies, and how they are distorted.
        pixel_hashes: The pixel hash of each page, which seeds the distortion of its copies.

    Returns:
        For each view name, a tensor of shape (B, 1 + copies, ...) on the device of the pages. Index 0 of the second
        axis is the original page. A view that does not require preprocessing repeats the original's features.
    """
    original_features = apply_views(views, pages)
    augmented_views = {name: view for name, view in views.items() if view.requires_preprocessing}
    copies_by_page = [
        augmentation.generate_copies(page, pixel_hash=pixel_hash)
        for page, pixel_hash in zip(pages, pixel_hashes, strict=True)
    ]
    features_by_version = [original_features]
    for copy_features in _apply_views_to_copies(augmented_views, copies_by_page):
        features_by_version.append(original_features | copy_features)
    return {name: torch.stack([features[name] for features in features_by_version], 1) for name in views}


def _apply_views_to_copies(
    views: Mapping[str, View], copies_by_page: Sequence[Iterator[PreprocessedPage]]
) -> Iterator[dict[str, Tensor]]:
    """Yield the features, of shape (B, ...), of the first copy of every page, then of the second copy, and so on.

    Several copies of a few pages form one batch, which synchronizes with a GPU no more often than one copy does.
    A single page, as on the CPU or when GPU memory is short, is processed one copy at a time.
    """
    page_count = len(copies_by_page)
    copies_per_batch = 1 if page_count == 1 else max(1, MAX_BATCH_PAGES // page_count)
    pages_by_copy = zip(*copies_by_page, strict=True)
    for copy_group in batched(pages_by_copy, copies_per_batch, strict=False):
        features = apply_views(views, list(chain.from_iterable(copy_group)))
        for start in range(0, len(copy_group) * page_count, page_count):
            yield {name: tensor[start : start + page_count] for name, tensor in features.items()}
