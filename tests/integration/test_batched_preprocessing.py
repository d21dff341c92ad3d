"""Pages of different sizes share their tensor calls, from preprocessing to features."""

import pytest
import torch

from mdating.corpus.pages import list_pages
from mdating.features.extraction.pipeline import FeaturePipeline
from mdating.features.script.tiles import extract_ink_tiles
from mdating.features.view import View
from mdating.ink.augmentation import AugmentationConfig
from mdating.ink.preprocessing import PreprocessingConfig
from mdating.ink.thresholds import otsu
from tests.helpers.tensor_calls import count_tensor_calls, simulate_gpu_code_paths
from tests.helpers.text_images import make_mixed_size_pages, to_page_tensor


@pytest.fixture(scope="module")
def page_arrays():
    return make_mixed_size_pages()


def record_extraction_calls(pipeline, page_arrays):
    with simulate_gpu_code_paths(), count_tensor_calls() as call_log:
        for _, result in pipeline.extract_features(list_pages(page_arrays)):
            assert result.features
    return call_log


def test_extract_ink_tiles_in_padded_batch_matches_single_pages(page_arrays, device):
    masks = [otsu(to_page_tensor(array, device)) for array in page_arrays]
    pitches = [30, 32, 34, 31, 30]

    with simulate_gpu_code_paths():
        tiles = extract_ink_tiles(masks, pitches, tile_count=12)

    for page_tiles, mask, pitch in zip(tiles, masks, pitches, strict=True):
        assert torch.equal(page_tiles, extract_ink_tiles([mask], [pitch], tile_count=12)[0])


@pytest.mark.slow
@pytest.mark.parametrize("stage", ["before", "after"])
@pytest.mark.parametrize("settings", [{}, {"extent": "text", "survey": False, "scale_by": "letters"}])
def test_extract_features_for_more_pages_adds_no_synchronizations_and_few_calls(page_arrays, settings, stage):
    pipeline = FeaturePipeline(
        PreprocessingConfig(binarizer="sauvola", **settings),
        {"hinge": View.build({"kind": "hinge"})},
        torch.device("cpu"),
        augmentation=AugmentationConfig(copies=2, stage=stage),
    )

    two_page_log = record_extraction_calls(pipeline, page_arrays[:2])
    four_page_log = record_extraction_calls(pipeline, page_arrays[:2] * 2)

    assert len(four_page_log.synchronizations) == len(two_page_log.synchronizations)
    assert len(four_page_log.calls) < 1.4 * len(two_page_log.calls)
