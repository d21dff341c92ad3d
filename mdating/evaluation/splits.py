"""Dividing pages into folds, so that no test page shares a manuscript or an image with a training page.

A page is "seen" if a pretrained model or feature network was trained on its group. Seen pages are never held out.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from mdating.config.settings import Settings
from mdating.corpus.groups import compute_group_ids
from mdating.corpus.labels.entries import CorpusEntry
from mdating.corpus.validation import RELIABLE_GROUP_COUNT
from mdating.errors import MdatingError
from mdating.evaluation.holdouts import select_first_pages, select_random_pages
from mdating.models.feature_dataset import FeatureDataset, Fold
from mdating.models.memoization import call_memoized

#: The unit whose pages stay in one fold. Each unit implies the earlier ones.
type SplitUnit = Literal["page", "manuscript", "writer", "collection"]

#: The name of the only fold of a hold-out, or of a catalogue's split.
_TEST_FOLD_NAME = "test"


class SplitConfig(Settings):
    """The settings of the outer split, whose held-out pages give a run's metrics.

    Attributes:
        by: The unit that no fold divides. `auto` is the writer if any is named, else the manuscript, else the page.
        folds: Number of folds, if the catalogue assigns none.
        holdout: Whether to test on only one in `folds` pages, unless the catalogue's folds or split are used.
        sampling: How the pages of `holdout` are drawn: at random within each period, at random from all pages, or
            the first of each period.
    """

    by: Literal["auto", "manuscript", "page", "collection"] = "auto"
    folds: int = Field(default=5, ge=2)
    holdout: bool = False
    sampling: Literal["stratified", "random", "first"] = "stratified"

    def resolve_unit(self, entries: Sequence[CorpusEntry]) -> SplitUnit:
        """Determine the unit that no fold divides in a corpus.

        Args:
            entries: The pages of the corpus.

        Returns:
            The unit.

        Raises:
            MdatingError: If `by` is `collection` or `manuscript`, and no page has that label.
        """
        if self.by == "page":
            return "page"
        if self.by == "collection":
            if not any("collection" in entry.columns for entry in entries):
                raise MdatingError("split.by=collection requires a catalogue with a collection column.")
            return "collection"
        if self.by == "auto" and any(entry.writer for entry in entries):
            return "writer"
        if any(entry.manuscript for entry in entries):
            return "manuscript"
        if self.by == "manuscript":
            raise MdatingError("split.by=manuscript requires a manuscript column, or a directory for each manuscript.")
        return "page"

    def compute_groups(self, entries: Sequence[CorpusEntry], image_ids: Sequence[str]) -> np.ndarray:
        """Assign the pages to groups that no fold may divide.

        Args:
            entries: The N pages of the corpus.
            image_ids: A label for each page that is equal for the copies of one image.

        Returns:
            The group ID of each page, int32 `(N,)`. Pages of one unit, and identical images, share an ID.

        Raises:
            MdatingError: If the corpus lacks the labels that `by` needs.
        """
        manuscripts = [entry.manuscript for entry in entries]
        writers = [entry.writer for entry in entries]
        collections = [entry.columns.get("collection") for entry in entries]
        label_columns_by_unit = {
            "page": [],
            "manuscript": [manuscripts],
            "writer": [manuscripts, writers],
            "collection": [manuscripts, writers, collections],
        }
        return compute_group_ids(image_ids, *label_columns_by_unit[self.resolve_unit(entries)])


@dataclass(frozen=True)
class OuterFolds:
    """The folds whose held-out pages give a run's metrics.

    Attributes:
        folds: The indices of each fold's training and held-out pages.
        names: The name of each fold: the catalogue's, `test` for a single one, or else its number from 1.
        description: How the pages were divided, such as "by manuscript, 5 stratified folds".
        notes: Caveats about metrics that are computed on these folds.
        is_fixed: Whether the only fold is the catalogue's split. No model may then be fitted on any other pages than
            that fold's training pages.
        leak_reasons: Why a page is excluded from testing, by its index.
    """

    folds: list[Fold]
    names: list[str]
    description: str
    notes: list[str] = field(default_factory=list)
    is_fixed: bool = False
    leak_reasons: dict[int, str] = field(default_factory=dict)


def make_outer_folds(
    split: SplitConfig, entries: Sequence[CorpusEntry], samples: FeatureDataset, *, seed: int
) -> OuterFolds:
    """Make the outer folds: the catalogue's split, or else its folds if it assigns at least two, or else new ones.

    The catalogue's folds are not used with `split.by=page` or `split.by=collection`. Pages that a feature network was
    trained on are never held out.

    Args:
        split: The settings.
        entries: The N pages of the corpus.
        samples: The same pages, with their groups. At least one must be unseen.
        seed: The seed of new folds.

    Returns:
        The folds, with their description and caveats.

    Raises:
        MdatingError: If the pages cannot be divided into training and test pages.
    """
    unit = split.resolve_unit(entries)
    notes = _collect_split_notes(split, unit, entries, samples)
    fold_names = _list_catalogue_folds(entries, samples)
    if any(entry.split for entry in entries):
        outer_folds = _make_catalogue_split(entries, samples, unit=unit)
    elif len(fold_names) > 1 and split.by not in ("page", "collection"):
        outer_folds = _make_catalogue_folds(entries, samples, fold_names, unit=unit)
    elif split.holdout:
        outer_folds = _make_holdout(split, samples, unit=unit, seed=seed)
    else:
        fold_count = split.folds
        if len(fold_names) > 1 and unit != "collection":
            fold_count = len(fold_names)
        folds = make_validation_folds(samples, fold_count, seed=seed)
        names = [str(number) for number in range(1, len(folds) + 1)]
        outer_folds = OuterFolds(folds, names, f"by {unit}, {len(folds)} stratified folds")
    if len(fold_names) == 1:
        notes.append("The catalogue's fold column has only one value, and was not used.")

    leak_reasons = dict(outer_folds.leak_reasons)
    for index in (~samples.unseen_mask).nonzero()[:, 0].tolist():
        if entries[index].split != "train":
            leak_reasons[index] = "a network or the base model learned from this page or its manuscript"
    return replace(outer_folds, notes=[*notes, *outer_folds.notes], leak_reasons=leak_reasons)


def check_catalogue_split(entries: Sequence[CorpusEntry]) -> None:
    """Check that a catalogue's split, if it has one, has both training and test pages.

    Args:
        entries: The pages of the corpus.

    Raises:
        MdatingError: If all pages are on one side.
    """
    split_names = {entry.split for entry in entries}
    if len(split_names) == 1 and None not in split_names:
        raise MdatingError(
            f"The catalogue's split column must have usable pages for both train and test, got only {entries[0].split}."
        )


def make_validation_folds(samples: FeatureDataset, fold_count: int, *, seed: int) -> list[Fold]:
    """Make stratified folds that hold out no page which a feature network was trained on, if there are others.

    Args:
        samples: The training pages of one outer fold, or all pages for the final model.
        fold_count: The maximum number of folds.
        seed: The seed of the shuffle.

    Returns:
        The folds. There is only one, which holds out all unseen pages, if those were reserved for validation
        or are a single group. If no page is unseen, the folds hold out seen pages, whose scores must not be reported.

    Raises:
        MdatingError: If all pages are in one group.
    """
    unseen_samples = _select_unseen_labels(samples)
    if len(unseen_samples) in (0, len(samples)):
        return make_stratified_folds(samples, fold_count, seed=seed)
    # Reserved pages form one validation fold by design, and a single group cannot be divided.
    if samples.has_reserved_fold or len(unseen_samples.groups.unique()) < 2:
        unseen_folds = _to_folds(torch.zeros_like(unseen_samples.groups))
    else:
        unseen_folds = make_stratified_folds(unseen_samples, fold_count, seed=seed)
    return _add_seen_pages(samples, unseen_folds)


def make_stratified_folds(samples: FeatureDataset, fold_count: int, *, seed: int) -> list[Fold]:
    """Make folds that divide no group, and distribute each period as evenly as possible.

    The folds are those of scikit-learn's `StratifiedGroupKFold`.

    Args:
        samples: The pages, with their periods and groups.
        fold_count: The maximum number of folds. There are no more folds than groups.
        seed: The seed of the shuffle.

    Returns:
        The folds, which hold out each page once.

    Raises:
        MdatingError: If all pages are in one group.
    """
    fold_ids = call_memoized(_assign_stratified_fold_ids, samples.classes, samples.groups, fold_count, seed)
    return _to_folds(fold_ids)


def _collect_split_notes(
    split: SplitConfig, unit: SplitUnit, entries: Sequence[CorpusEntry], samples: FeatureDataset
) -> list[str]:
    """Describe what makes the metrics of this split too optimistic or unreliable."""
    notes = []
    unlabelled_count = sum(not (entry.manuscript or entry.writer) for entry in entries)
    if unit == "page":
        cause = "No manuscripts are named, so the split is by page"
        if split.by == "page":
            cause = "The split is by page"
        notes.append(f"{cause}, which flatters the scores: pages of one book or hand can be on both sides.")
    elif unlabelled_count:
        notes.append(f"No manuscript is named for {unlabelled_count} pages, so each is split on its own.")

    group_count = len(samples.groups[samples.unseen_mask].unique())
    if group_count < RELIABLE_GROUP_COUNT:
        group_noun = f"{unit}s" if unit in ("page", "collection") else "manuscripts"
        notes.append(
            f"There are only {group_count} independent {group_noun}. Scores, intervals and the check for unfamiliar "
            f"writing are unreliable below about {RELIABLE_GROUP_COUNT}."
        )
    return notes


def _list_catalogue_folds(entries: Sequence[CorpusEntry], samples: FeatureDataset) -> list[str]:
    """List the values of the catalogue's fold column, or none if a feature network has seen all folds but one."""
    unseen_mask = samples.unseen_mask
    unseen_folds = {entry.fold for entry, is_unseen in zip(entries, unseen_mask.tolist(), strict=True) if is_unseen}
    if len(unseen_folds) < 2 and not unseen_mask.all():
        return []
    return sorted({entry.fold for entry in entries if entry.fold})


def _make_catalogue_folds(
    entries: Sequence[CorpusEntry], samples: FeatureDataset, fold_names: list[str], *, unit: SplitUnit
) -> OuterFolds:
    """Put each group into the catalogue fold that has most of its pages. A page without a fold counts for the first."""
    groups = samples.groups.tolist()
    catalogue_fold_ids = [fold_names.index(entry.fold or fold_names[0]) for entry in entries]
    page_counts = Counter(zip(groups, catalogue_fold_ids, strict=True))
    fold_id_by_group: dict[int, int] = {}
    for (group, fold_id), _ in page_counts.most_common():
        fold_id_by_group.setdefault(group, fold_id)
    if len(set(fold_id_by_group.values())) < 2:
        raise MdatingError(
            f"Only one of the catalogue's folds ({', '.join(fold_names)}) remains after each {unit} is assigned to "
            "the fold with most of its pages. Correct or remove the fold column."
        )

    fold_ids = [fold_id_by_group[group] for group in groups]
    moved_count = sum(new_id != old_id for new_id, old_id in zip(fold_ids, catalogue_fold_ids, strict=True))
    notes = []
    if moved_count:
        notes.append(
            f"{moved_count} pages were moved to the fold that holds the rest of their {unit} or their duplicate."
        )

    unseen_fold_ids = torch.tensor(fold_ids, device=samples.device)[samples.unseen_mask]
    folds = _add_seen_pages(samples, _to_folds(unseen_fold_ids))
    names = [fold_names[fold_id] for fold_id in unseen_fold_ids.unique().tolist()]
    return OuterFolds(folds, names, f"by {unit}, the catalogue's {len(folds)} folds", notes)


def _make_catalogue_split(entries: Sequence[CorpusEntry], samples: FeatureDataset, *, unit: SplitUnit) -> OuterFolds:
    """Train on the catalogue's training pages, and test on those of its test pages that are independent of them."""
    check_catalogue_split(entries)
    is_train = torch.tensor([entry.split == "train" for entry in entries], device=samples.device)
    is_dependent = ~is_train & torch.isin(samples.groups, samples.groups[is_train])
    is_scored = ~is_train & ~is_dependent & samples.unseen_mask
    shared_label = "image" if unit == "page" else f"{unit} or image"
    if not is_scored.any():
        raise MdatingError(
            f"No test page of the catalogue's split is left to score: each shares its {shared_label} with a training "
            "page, or a network was trained on it. Correct the split column, or change split.by."
        )

    dependent_indices = is_dependent.nonzero()[:, 0].tolist()
    notes = []
    if dependent_indices:
        notes.append(
            f"{len(dependent_indices)} test pages share their {shared_label} with a training page, "
            "and are left out of all scores."
        )
    return OuterFolds(
        [Fold(is_train.nonzero()[:, 0], is_scored.nonzero()[:, 0])],
        [_TEST_FOLD_NAME],
        f"by {unit}, the catalogue's training and test pages",
        notes,
        is_fixed=True,
        leak_reasons=dict.fromkeys(dependent_indices, f"it shares its {shared_label} with a training page"),
    )


def _make_holdout(split: SplitConfig, samples: FeatureDataset, *, unit: SplitUnit, seed: int) -> OuterFolds:
    if split.sampling == "stratified":
        folds = make_validation_folds(samples, split.folds, seed=seed)
        return OuterFolds(folds[:1], [_TEST_FOLD_NAME], f"by {unit}, 1 in {len(folds)} held out, stratified")

    unseen_samples = _select_unseen_labels(samples)
    if split.sampling == "random":
        is_held_out = select_random_pages(unseen_samples.groups, fraction=1 / split.folds, seed=seed)
        method = "at random"
    else:
        is_held_out = select_first_pages(unseen_samples.classes, unseen_samples.groups, fraction=1 / split.folds)
        method = "from the start of each period"
    unseen_fold = Fold((~is_held_out).nonzero()[:, 0], is_held_out.nonzero()[:, 0])
    (fold,) = _add_seen_pages(samples, [unseen_fold])
    if len(fold.train) == 0 or len(fold.held_out) == 0:
        raise MdatingError(
            f"split.sampling={split.sampling} gives {len(fold.train)} training and {len(fold.held_out)} test pages: "
            "add pages, or use split.sampling=stratified."
        )
    return OuterFolds([fold], [_TEST_FOLD_NAME], f"by {unit}, 1 in {split.folds} held out {method}")


def _select_unseen_labels(samples: FeatureDataset) -> FeatureDataset:
    """Select the pages that no feature network was trained on, without copying their features."""
    return samples.select_features([], include_augmented=False).select_rows(samples.unseen_mask)


def _add_seen_pages(samples: FeatureDataset, unseen_folds: Sequence[Fold]) -> list[Fold]:
    """Convert folds of the unseen pages to folds of all `samples`, in which the seen pages are never held out."""
    unseen_indices = samples.unseen_mask.nonzero()[:, 0]
    all_indices = torch.arange(len(samples), device=samples.device)
    folds = []
    for unseen_fold in unseen_folds:
        held_out_indices = unseen_indices[unseen_fold.held_out]
        train_indices = all_indices[~torch.isin(all_indices, held_out_indices)]
        folds.append(Fold(train_indices, held_out_indices))
    return folds


def _assign_stratified_fold_ids(classes: Tensor, groups: Tensor, max_fold_count: int, seed: int) -> Tensor:
    """Compute the fold `(N,)` that holds out each page."""
    from sklearn.model_selection import StratifiedGroupKFold

    class_ids = classes.cpu().numpy()
    group_ids = groups.cpu().numpy()
    group_count = len(set(group_ids))
    fold_count = min(max_fold_count, group_count)
    if fold_count < 2:
        raise MdatingError(
            f"Splitting requires at least 2 independent manuscripts, and a training set has {group_count}: "
            "add manuscripts, or increase split.folds."
        )
    if np.bincount(class_ids).max() < fold_count:
        # scikit-learn cannot stratify if every class has fewer pages than there are folds.
        class_ids = np.zeros_like(class_ids)

    # scikit-learn warns if one class has fewer pages than there are folds. Repeating every page a power of two times
    # avoids the warning, and changes none of its assignments.
    smallest_class_size = min(Counter(class_ids).values())
    doubling_count = max(0, math.ceil(math.log2(fold_count / smallest_class_size)))
    page_indices = np.arange(len(class_ids)).repeat(2**doubling_count)

    splitter = StratifiedGroupKFold(fold_count, shuffle=True, random_state=seed)
    splits = splitter.split(page_indices, class_ids[page_indices], group_ids[page_indices])
    fold_ids = np.zeros_like(class_ids)
    for fold_id, (_, held_out_rows) in enumerate(splits):
        fold_ids[page_indices[held_out_rows]] = fold_id
    return torch.from_numpy(fold_ids).to(classes.device)


def _to_folds(fold_ids: Tensor) -> list[Fold]:
    """Make one fold for each distinct value of `fold_ids` `(N,)`, which holds out the pages with that value."""
    folds = []
    for fold_id in fold_ids.unique():
        is_held_out = fold_ids == fold_id
        train_indices = (~is_held_out).nonzero()[:, 0]
        held_out_indices = is_held_out.nonzero()[:, 0]
        folds.append(Fold(train_indices, held_out_indices))
    return folds
