"""The in-memory dataset that estimators are fitted on: the features and dates of pages, as tensors."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from mdating.corpus.calendars import DateRange, to_historical_year
from mdating.models.year_grid import PeriodSpec, YearGrid

#: Feature tensors by view name. A view is one kind of feature, such as "hinge". The first axis indexes pages.
Views = dict[str, Tensor]


class Fold(NamedTuple):
    """One split of a `FeatureDataset`.

    Attributes:
        train: The int64 row indices of the training pages.
        held_out: The int64 row indices of the held-out pages.
    """

    train: Tensor
    held_out: Tensor


@dataclass(frozen=True)
class FeatureDataset:
    """The features and dates of N pages, on one device.

    Augmented copies are stored in the row of their source page, so they stay in its fold under every split.

    Attributes:
        features: For each view, a tensor of shape (N, 1 + copies, ...). Index 0 of the second axis is the original.
        ranges: The first and last astronomical year of each page's date, float32 of shape (N, 2).
        groups: Group IDs, int32 or int64 of shape (N,). Pages with the same ID must stay in the same fold.
        timeline: The periods and the bins of years that estimators predict over.
        histogram_views: The names of the views that are normalized histograms.
        period_spec: The rule that derives the periods of `timeline` from the dates.
        seen_by_network: For each view that is computed by a trained network, a bool mask of shape (N,) that is true
            for the pages that the network was trained on.
        has_reserved_fold: True if the pages that no network has seen were withheld to form a single validation fold.
        is_hijri: A bool mask of shape (N,) that is true where the catalogue gave the date in AH. None if it never did.
        letter_counts: The estimated number of letters on each page, of shape (N,). None if they were not counted.
        text_sizes: The `PreprocessedPage.source_text_size` of each page, of shape (N,). None if they are unknown.
        page_indices: After `flatten_augmentations`, the former row of each sample, of shape (N,). None without copies.
    """

    features: Views
    ranges: Tensor
    groups: Tensor
    timeline: YearGrid
    _: KW_ONLY
    histogram_views: frozenset[str] = frozenset()
    period_spec: PeriodSpec = "auto"
    seen_by_network: dict[str, Tensor] = field(default_factory=dict)
    has_reserved_fold: bool = False
    is_hijri: Tensor | None = None
    letter_counts: Tensor | None = None
    text_sizes: Tensor | None = None
    page_indices: Tensor | None = None

    def __len__(self) -> int:
        return len(self.ranges)

    @property
    def device(self) -> torch.device:
        """The device of all tensors."""
        return self.ranges.device

    @property
    def samples_per_page(self) -> int:
        """The number of augmented copies of each page, plus 1 for the original."""
        return next(iter(self.features.values())).shape[1]

    @property
    def views(self) -> Views:
        """The features of the original pages, of shape (N, ...) for each view."""
        return {view_name: view_features[:, 0] for view_name, view_features in self.features.items()}

    @property
    def classes(self) -> Tensor:
        """The index into `timeline.periods` of the midpoint of each page's date, int64 of shape (N,)."""
        return self.timeline.classify(self.ranges.mean(1))

    @property
    def unseen_mask(self) -> Tensor:
        """A bool mask of shape (N,) of the pages that no view's network was trained on. Only they can be scored."""
        empty_mask = torch.zeros_like(self.groups, dtype=torch.bool)
        seen_masks = torch.stack([empty_mask, *self.seen_by_network.values()])
        return ~seen_masks.any(0)

    def select_rows(self, indices: Tensor) -> Self:
        """Select pages, with their augmented copies.

        Args:
            indices: Row indices, or a bool mask of shape (N,).

        Returns:
            A dataset of the selected pages, with the same `timeline`.
        """
        return replace(
            self,
            features={view_name: view_features[indices] for view_name, view_features in self.features.items()},
            ranges=self.ranges[indices],
            groups=self.groups[indices],
            seen_by_network={view_name: mask[indices] for view_name, mask in self.seen_by_network.items()},
            is_hijri=_select_optional_rows(self.is_hijri, indices),
            letter_counts=_select_optional_rows(self.letter_counts, indices),
            text_sizes=_select_optional_rows(self.text_sizes, indices),
            page_indices=_select_optional_rows(self.page_indices, indices),
        )

    def select_training_set(self, indices: Tensor) -> Self:
        """Select pages, and rebuild `timeline` from their dates alone, so that held-out dates cannot leak through it.

        Args:
            indices: Row indices, or a bool mask of shape (N,).

        Returns:
            A dataset of the selected pages.
        """
        subset = self.select_rows(indices)
        hijri_flags = [False] * len(subset)
        if subset.is_hijri is not None:
            hijri_flags = subset.is_hijri.tolist()
        dates = [
            DateRange(to_historical_year(first_year), to_historical_year(last_year), hijri=is_hijri)
            for (first_year, last_year), is_hijri in zip(subset.ranges.tolist(), hijri_flags, strict=True)
        ]
        return replace(subset, timeline=YearGrid.from_dates(dates, period_spec=self.period_spec))

    def select_features(self, view_names: Iterable[str], *, include_augmented: bool) -> Self:
        """Select views.

        Args:
            view_names: The views to keep, in order. With none, only the labels remain, and `select_rows` is cheap.
            include_augmented: Whether to keep the augmented copies.

        Returns:
            A dataset of all pages, which shares memory with this one.
        """
        sample_slice = slice(None) if include_augmented else slice(1)
        features = {view_name: self.features[view_name][:, sample_slice] for view_name in view_names}
        seen_by_network = {view_name: mask for view_name, mask in self.seen_by_network.items() if view_name in features}
        return replace(self, features=features, seen_by_network=seen_by_network)

    def flatten_augmentations(self) -> Self:
        """Move each augmented copy to a separate row, for fitting.

        Returns:
            A dataset of N * `samples_per_page` rows, in which each page is followed by its copies. It has no
            `seen_by_network`, `is_hijri`, `letter_counts` or `text_sizes`.
        """
        page_indices = None
        if self.samples_per_page > 1:
            page_indices = torch.arange(len(self), device=self.device).repeat_interleave(self.samples_per_page)
        return replace(
            self,
            features={
                view_name: view_features.flatten(0, 1)[:, None] for view_name, view_features in self.features.items()
            },
            ranges=self.ranges.repeat_interleave(self.samples_per_page, 0),
            groups=self.groups.repeat_interleave(self.samples_per_page, 0),
            seen_by_network={},
            is_hijri=None,
            letter_counts=None,
            text_sizes=None,
            page_indices=page_indices,
        )


def _select_optional_rows(tensor: Tensor | None, indices: Tensor) -> Tensor | None:
    if tensor is None:
        return None
    return tensor[indices]
