import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedGroupKFold

from mdating.errors import MdatingError
from mdating.evaluation.splits import SplitConfig, make_outer_folds, make_stratified_folds, make_validation_folds
from tests.helpers.evaluation_data import make_entry, make_grouped_dataset

group_id_lists = st.lists(st.integers(0, 12), min_size=2, max_size=40).filter(lambda ids: len(set(ids)) > 1)
seen_flag_lists = st.lists(st.booleans(), min_size=4, max_size=20).filter(lambda flags: not all(flags))


def list_held_out_indices(folds):
    return sorted(torch.cat([fold.held_out for fold in folds]).tolist())


def make_partly_seen_dataset(seen_flags):
    """Return two pages for each manuscript. A script network has seen the manuscripts whose flag is true."""
    samples = make_grouped_dataset(np.arange(len(seen_flags)).repeat(2))
    return replace(samples, seen_by_network={"script": torch.tensor(seen_flags).repeat_interleave(2)})


@pytest.mark.parametrize(
    ("by", "expected_groups"), [("auto", [0, 0, 0, 1, 1]), ("manuscript", [0, 0, 1, 2, 2]), ("page", [0, 1, 2, 3, 3])]
)
def test_compute_groups_joins_units_and_identical_images(by, expected_groups):
    labels = [("a", "w"), ("a", None), ("b", "w"), ("c", None), ("d", None)]
    entries = [make_entry(manuscript=manuscript, writer=writer) for manuscript, writer in labels]

    groups = SplitConfig(by=by).compute_groups(entries, image_ids=list("12344"))

    assert groups.tolist() == expected_groups


@pytest.mark.parametrize(("by", "manuscript"), [("manuscript", None), ("collection", "a")])
def test_resolve_unit_rejects_missing_labels(by, manuscript):
    with pytest.raises(MdatingError, match=f"{by} column"):
        SplitConfig(by=by).resolve_unit([make_entry(manuscript=manuscript)])


@given(group_id_lists, st.integers(2, 10))
def test_make_stratified_folds_holds_out_each_page_once(group_ids, fold_count):
    folds = make_stratified_folds(make_grouped_dataset(group_ids), fold_count, seed=0)

    assert list_held_out_indices(folds) == list(range(len(group_ids)))


@given(group_id_lists, st.integers(2, 10))
def test_make_stratified_folds_divides_no_group(group_ids, fold_count):
    samples = make_grouped_dataset(group_ids)

    for fold in make_stratified_folds(samples, fold_count, seed=0):
        train_groups = set(samples.groups[fold.train].tolist())
        assert train_groups
        assert train_groups.isdisjoint(samples.groups[fold.held_out].tolist())


@given(st.lists(st.integers(0, 20), max_size=40), st.integers(2, 7), st.integers(0, 9))
def test_make_stratified_folds_matches_sklearn_without_its_warning_for_rare_periods(group_ids, fold_count, seed):
    samples = make_grouped_dataset([*group_ids, *range(0, 21, 3), 1])
    splitter = StratifiedGroupKFold(fold_count, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        sklearn_folds = list(splitter.split(samples.classes, samples.classes, samples.groups))
    expected = [held_out.tolist() for _, held_out in sklearn_folds if len(held_out)]

    with warnings.catch_warnings(action="error"):
        folds = make_stratified_folds(samples, fold_count, seed=seed)

    assert [fold.held_out.tolist() for fold in folds] == expected


def test_make_outer_folds_moves_pages_to_their_manuscripts_catalogue_fold():
    entries = [make_entry(manuscript=name, fold=fold) for name, fold in zip("aaabbc", "112223", strict=True)]

    outer_folds = make_outer_folds(SplitConfig(), entries, make_grouped_dataset([0, 0, 0, 1, 1, 2]), seed=0)

    assert [fold.held_out.tolist() for fold in outer_folds.folds] == [[0, 1, 2], [3, 4], [5]]
    assert "1 pages were moved" in outer_folds.notes[-1]


def test_make_outer_folds_holdout_is_stratified_fifth():
    samples = make_grouped_dataset(range(150))

    (fold,) = make_outer_folds(SplitConfig(holdout=True), [make_entry()] * 150, samples, seed=0).folds

    assert samples.classes[fold.held_out].bincount().tolist() == [10, 10, 10]


def test_make_outer_folds_notes_split_by_page_without_manuscripts():
    outer_folds = make_outer_folds(SplitConfig(), [make_entry()] * 30, make_grouped_dataset(range(30)), seed=0)

    assert "the split is by page" in outer_folds.notes[0]


def test_make_outer_folds_by_collection_ignores_fold_column():
    entries = [
        make_entry(manuscript=str(index), fold=str(index % 2), columns={"collection": str(index // 4)})
        for index in range(24)
    ]
    split = SplitConfig(by="collection", folds=3)
    unique_hashes = [str(index) for index in range(24)]
    samples = make_grouped_dataset(split.compute_groups(entries, unique_hashes))

    folds = make_outer_folds(split, entries, samples, seed=0).folds

    assert len(folds) == 3
    for fold in folds:
        assert set((fold.train // 4).tolist()).isdisjoint((fold.held_out // 4).tolist())


@given(seen_flag_lists, st.integers(2, 6))
def test_make_validation_folds_holds_out_exactly_the_unseen_pages(seen_flags, fold_count):
    samples = make_partly_seen_dataset(seen_flags)

    folds = make_validation_folds(samples, fold_count, seed=0)

    assert list_held_out_indices(folds) == samples.unseen_mask.nonzero()[:, 0].tolist()


@given(seen_flag_lists, st.integers(2, 6))
def test_make_validation_folds_trains_on_all_other_pages(seen_flags, fold_count):
    samples = make_partly_seen_dataset(seen_flags)

    for fold in make_validation_folds(samples, fold_count, seed=0):
        assert sorted([*fold.train.tolist(), *fold.held_out.tolist()]) == list(range(len(samples)))


def test_make_outer_folds_names_catalogue_folds():
    entries = [make_entry(manuscript=name, fold=fold) for name, fold in zip("abc", "yxy", strict=True)]

    outer_folds = make_outer_folds(SplitConfig(), entries, make_grouped_dataset(range(3)), seed=0)

    assert {name: fold.held_out.tolist() for name, fold in zip(outer_folds.names, outer_folds.folds, strict=True)} == {
        "x": [1],
        "y": [0, 2],
    }


def test_make_outer_folds_by_page_holds_out_one_fold_despite_fold_column():
    entries = [make_entry(manuscript=str(index), fold=str(index % 5)) for index in range(60)]
    split = SplitConfig(by="page", folds=10, holdout=True)

    (fold,) = make_outer_folds(split, entries, make_grouped_dataset(range(60)), seed=0).folds

    assert len(fold.held_out) == 6


@pytest.mark.parametrize("split", [SplitConfig(), SplitConfig(by="page", holdout=True, sampling="random")])
def test_make_outer_folds_uses_catalogue_split_over_folds_and_settings(split):
    sides = ["train", "test", "train", "train", "test"]
    entries = [make_entry(manuscript=str(index), fold=str(index), split=side) for index, side in enumerate(sides)]

    (fold,) = make_outer_folds(split, entries, make_grouped_dataset(range(5)), seed=0).folds

    assert (fold.train.tolist(), fold.held_out.tolist()) == ([0, 2, 3], [1, 4])


def test_make_outer_folds_neither_trains_on_nor_scores_dependent_or_seen_test_pages():
    entries = [make_entry(split=side) for side in ["train", "train", "test", "test", "test"]]
    seen_mask = torch.tensor([False, True, False, True, False])
    samples = replace(make_grouped_dataset([0, 1, 0, 2, 3]), seen_by_network={"script": seen_mask})

    outer_folds = make_outer_folds(SplitConfig(), entries, samples, seed=0)

    (fold,) = outer_folds.folds
    assert (fold.train.tolist(), fold.held_out.tolist()) == ([0, 1], [4])
    assert outer_folds.leak_reasons.keys() == {2, 3}


@pytest.mark.parametrize(
    ("sides", "message"), [(["train"] * 3, "got only train"), (["train", "train", "test"], "No test page")]
)
def test_make_outer_folds_rejects_catalogue_split_without_test_pages(sides, message):
    with pytest.raises(MdatingError, match=message):
        make_outer_folds(
            SplitConfig(), [make_entry(split=side) for side in sides], make_grouped_dataset([0, 1, 1]), seed=0
        )
