import pytest
import torch

from mdating.features.extraction import computation
from mdating.features.extraction.computation import apply_views
from mdating.features.extraction.pipeline import FeaturePipeline
from mdating.features.hinges import HingeView
from mdating.ink.augmentation import AugmentationConfig
from mdating.ink.preprocessing import PreprocessingConfig, preprocess_page

CPU = torch.device("cpu")
VIEWS = {"hinge": HingeView()}


@pytest.fixture(params=["before", "after"])
def augmented_features_factory(request, pages, preprocessing, device):
    """A function from a seed to the Hinge features of one page and two copies, at each stage of augmentation."""

    def extract_augmented_features(seed):
        augmentation = AugmentationConfig(copies=2, stage=request.param, seed=seed)
        pipeline = FeaturePipeline(preprocessing, VIEWS, device, augmentation=augmentation)
        ((_, result),) = pipeline.extract_features(pages[:1])
        return result.features["hinge"]

    return extract_augmented_features


@pytest.fixture(scope="module")
def original_page(pages, preprocessing):
    return preprocess_page(pages[0], pages[0].read(), preprocessing, device=CPU)


def generate_copy_masks(page, *, boldness):
    augmentation = AugmentationConfig(copies=8, stage="after", zoom=1.2, boldness=boldness)
    return [copy.mask for copy in augmentation.generate_copies(page, pixel_hash="")]


def test_apply_views_splits_a_batch_that_exceeds_the_pixel_limit(pages, monkeypatch):
    preprocessed_pages = [preprocess_page(page, page.read(), PreprocessingConfig(), device=CPU) for page in pages[:3]]
    expected = apply_views(VIEWS, preprocessed_pages)
    monkeypatch.setattr(computation, "MAX_BATCH_PIXELS", 1)

    torch.testing.assert_close(apply_views(VIEWS, preprocessed_pages), expected, atol=0, rtol=0)


def test_augmented_features_repeat_for_the_same_seed(augmented_features_factory):
    assert torch.equal(augmented_features_factory(0), augmented_features_factory(0))


def test_augmented_features_of_the_original_page_are_independent_of_the_seed(augmented_features_factory):
    assert torch.equal(augmented_features_factory(0)[0], augmented_features_factory(1)[0])


def test_augmented_features_of_copies_differ_slightly(augmented_features_factory):
    first_features = augmented_features_factory(0)
    second_features = augmented_features_factory(1)

    distances = torch.pdist(torch.cat([first_features, second_features[1:]]), p=1)

    assert 0 < distances.min() < distances.max() < 0.5


def test_generate_copies_alternates_larger_and_smaller_copies(original_page):
    masks = generate_copy_masks(original_page, boldness=0.25)

    assert masks[1].numel() < original_page.mask.numel() < masks[0].numel()


def test_generate_copies_pairs_a_bolder_and_a_lighter_copy_of_one_distortion(original_page):
    masks = generate_copy_masks(original_page, boldness=0.25)

    for index in (0, 1, 4, 5):
        bolder_mask = masks[index]
        lighter_mask = masks[index + 2]
        assert (bolder_mask >= lighter_mask).all()
        assert lighter_mask.float().mean() < original_page.mask.float().mean() < bolder_mask.float().mean()


def test_generate_copies_draws_new_distortions_after_four_copies(original_page):
    masks = generate_copy_masks(original_page, boldness=0.25)

    assert not torch.equal(masks[0], masks[4])


def test_generate_copies_without_boldness_shares_no_distortion(original_page):
    masks = generate_copy_masks(original_page, boldness=0)

    assert not torch.equal(masks[0], masks[2])


def test_generate_copies_reuses_the_line_pitch_of_a_page_that_is_not_rescaled(pages, monkeypatch):
    monkeypatch.setattr("mdating.ink.preprocessing.find_layout_task", None)  # A second layout analysis would fail.
    page = preprocess_page(pages[0], pages[0].read(), PreprocessingConfig(extent="text", survey=False), device=CPU)

    (copy,) = AugmentationConfig(copies=1).generate_copies(page, pixel_hash="")

    assert copy.line_pitch == page.line_pitch
