from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage import filters

from mdating.corpus.synthetic.handwriting import generate_page
from mdating.ink.thresholds import (
    binarize_pages_with_otsu,
    binarize_pages_with_sauvola,
    compute_otsu_threshold,
    otsu,
    sauvola,
)
from tests.helpers.tensor_calls import simulate_gpu_code_paths
from tests.helpers.text_images import BUCKET_PAGE_SIZES, DEVICE_TEST_SETTINGS, make_noise_pages, to_page_tensor


@pytest.fixture(scope="module", params=range(3))
def generated_pixels(request):
    return np.array(generate_page(0.5, request.param, 0).convert("L"))


def test_compute_otsu_threshold_matches_scikit_image(generated_pixels, device):
    threshold = compute_otsu_threshold(to_page_tensor(generated_pixels, device))

    assert threshold.item() == filters.threshold_otsu(generated_pixels)


def test_otsu_marks_pixels_up_to_threshold(generated_pixels, device):
    mask = otsu(to_page_tensor(generated_pixels, device))

    assert np.array_equal(mask[0, 0].cpu(), generated_pixels <= filters.threshold_otsu(generated_pixels))


@pytest.mark.parametrize("binarize", [otsu, sauvola])
@pytest.mark.parametrize("grey_level", [0, 128, 255])
def test_thresholds_find_no_ink_on_uniform_page(binarize, grey_level, device):
    grey = torch.full((1, 1, 20, 20), grey_level, dtype=torch.uint8, device=device)

    assert not binarize(grey).any()


@pytest.mark.parametrize(("shape", "window"), [((900, 700), 51), ((40, 9), 25), ((64, 64), 3), ((200, 200), 181)])
def test_sauvola_matches_scikit_image(shape, window, device):
    pixels = np.random.default_rng(0).integers(60, 256, shape, dtype=np.uint8)
    threshold = filters.threshold_sauvola(pixels, window)

    mask = sauvola(to_page_tensor(pixels, device), window)[0, 0].cpu().numpy()

    is_different = mask != (pixels < threshold)
    assert np.all(np.abs(pixels - threshold)[is_different] < 1e-3)


@given(
    radius=st.integers(1, 90), height=st.integers(1, 40), width=st.integers(1, 40), strip_pixels=st.integers(1, 2000)
)
def test_sauvola_is_independent_of_strip_size(radius, height, width, strip_pixels):
    grey = torch.from_numpy(np.random.default_rng(radius).integers(0, 256, (2, 1, height, width), np.uint8))
    window = 2 * radius + 1

    with patch.dict("mdating.ink.thresholds._STRIP_PIXELS", cpu=strip_pixels):
        mask = sauvola(grey, window)

    assert torch.equal(mask, sauvola(grey, window))


@pytest.mark.parametrize("window", [1, 50, 183])
def test_sauvola_rejects_invalid_window(window):
    with pytest.raises(ValueError, match="window must be an odd integer"):
        sauvola(torch.zeros(1, 1, 8, 8, dtype=torch.uint8), window)


@pytest.mark.parametrize(
    ("binarize_page", "binarize_pages"), [(otsu, binarize_pages_with_otsu), (sauvola, binarize_pages_with_sauvola)]
)
@DEVICE_TEST_SETTINGS
@given(sizes=BUCKET_PAGE_SIZES)
def test_thresholds_in_padded_batch_match_single_pages(binarize_page, binarize_pages, device, sizes):
    pages = make_noise_pages(sizes, device)

    with simulate_gpu_code_paths():
        masks = binarize_pages(pages)

    for page, mask in zip(pages, masks, strict=True):
        assert torch.equal(mask, binarize_page(page))
        assert mask.is_contiguous()
