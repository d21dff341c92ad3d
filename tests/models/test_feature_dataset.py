from dataclasses import replace

import pytest
import torch

from tests.helpers.feature_datasets import add_augmented_copy, make_feature_dataset


@pytest.fixture
def samples():
    """Twelve pages with one negated copy each. A network for the view "b" was trained on the first four."""
    originals = make_feature_dataset(page_count=12, view_names="ab")
    return replace(add_augmented_copy(originals, torch.neg), seen_by_network={"b": torch.arange(12) < 4})


def test_select_rows_keeps_augmented_copies_with_their_page(samples):
    subset = samples.select_rows(torch.tensor([7, 2]))
    assert torch.equal(subset.features["a"], samples.features["a"][[7, 2]])
    assert subset.unseen_mask.tolist() == [True, False]


def test_select_training_set_builds_periods_from_selected_pages_only(samples):
    training_set = samples.select_training_set(torch.arange(6))
    assert training_set.timeline.periods == ((1201, 1300), (1301, 1400))


@pytest.mark.parametrize(("include_augmented", "expected_samples_per_page"), [(True, 2), (False, 1)])
def test_select_features_drops_copies_unless_included(samples, include_augmented, expected_samples_per_page):
    subset = samples.select_features(["b"], include_augmented=include_augmented)
    assert list(subset.features) == ["b"]
    assert subset.samples_per_page == expected_samples_per_page


def test_select_features_drops_network_masks_of_other_views(samples):
    assert samples.select_features(["a"], include_augmented=False).unseen_mask.all()


def test_flatten_augmentations_puts_each_copy_after_its_page(samples):
    flat_samples = samples.flatten_augmentations()
    assert torch.equal(flat_samples.views["a"][0::2], samples.views["a"])
    assert torch.equal(flat_samples.views["a"][1::2], -samples.views["a"])
    assert torch.equal(flat_samples.ranges[1::2], samples.ranges)
    assert torch.equal(flat_samples.groups[1::2], samples.groups)
