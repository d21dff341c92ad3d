import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import morphology

from mdating.features import thinning
from mdating.features.thinning import thin
from tests.helpers.ink_masks import make_blob_mask, stack_images


@given(seed=st.integers(0, 1000), sigma=st.floats(0.3, 6))
def test_thin_matches_scikit_image(seed, sigma):
    mask = make_blob_mask(seed, shape=(50, 70), sigma=sigma, threshold=0)

    assert np.array_equal(thin(stack_images(mask))[0, 0], morphology.thin(mask))


@pytest.mark.parametrize("max_round_count", [1, 8])
def test_thin_matches_scikit_image_across_blocks_and_pages(max_round_count, device, monkeypatch):
    monkeypatch.setitem(thinning._MAX_ROUNDS_PER_UPDATE, device.type, max_round_count)
    shape = (240, 193)
    masks = [
        make_blob_mask(0, shape=shape, sigma=25, threshold=0),
        np.ones(shape, bool),
        make_blob_mask(1, shape=shape, sigma=0.2, threshold=0),
    ]

    skeletons = thin(stack_images(*masks, device=device))

    assert np.array_equal(skeletons[:, 0].cpu(), [morphology.thin(mask) for mask in masks])
