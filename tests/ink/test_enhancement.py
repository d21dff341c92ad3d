import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from mdating.ink.binet import binet
from mdating.ink.enhancement import enhance_writing
from mdating.ink.resampling import resize_image
from tests.helpers.text_images import render_ink_coverage, render_on_parchment, to_page_tensor

WHOLE_PAGE = torch.ones(1, 1, 1, 1, dtype=torch.bool, device="cpu")


def make_stripes(*, ink_level, background_level):
    pixels = np.full((40, 60), background_level, np.uint8)
    pixels[:, 20:40] = ink_level
    return pixels


def test_enhance_writing_keeps_a_clear_page_that_was_not_enlarged():
    grey = to_page_tensor(make_stripes(ink_level=30, background_level=170))

    assert torch.equal(enhance_writing(grey, WHOLE_PAGE, zoom=1), grey)


@pytest.mark.parametrize(
    ("ink_level", "background_level", "expected_levels"),
    [(40, 90, [70, 200]), (190, 240, [110, 240]), (80, 90, [160, 200]), (100, 100, [200])],
)
def test_enhance_writing_stretches_contrast_to_130_by_at_most_4(ink_level, background_level, expected_levels, device):
    grey = to_page_tensor(make_stripes(ink_level=ink_level, background_level=background_level), device)

    assert enhance_writing(grey, WHOLE_PAGE.to(device), zoom=1).unique().tolist() == expected_levels


def test_enhance_writing_matches_scipy_unsharp_mask():
    pixels = gaussian_filter(make_stripes(ink_level=50, background_level=200), 2)
    blurred = gaussian_filter(pixels.astype(float), 0.6 * 3, mode="nearest", radius=5)
    expected = (pixels + 3 * (pixels - blurred)).clip(0, 255)

    enhanced = enhance_writing(to_page_tensor(pixels), WHOLE_PAGE, zoom=3)

    np.testing.assert_allclose(enhanced[0, 0].numpy(), expected, atol=0.51)


@given(height=st.integers(1, 12), width=st.integers(1, 12), zoom=st.floats(0.1, 50))
def test_enhance_writing_preserves_shape_of_tiny_pages(height, width, zoom):
    grey = to_page_tensor(np.random.default_rng(0).integers(0, 256, (height, width), np.uint8))

    enhanced = enhance_writing(grey, WHOLE_PAGE, zoom=zoom)

    assert (enhanced.shape, enhanced.dtype) == (grey.shape, torch.uint8)


def test_enhance_writing_restores_faint_low_resolution_strokes_to_binet_mask():
    ink_coverage = render_ink_coverage()
    grey = to_page_tensor(render_on_parchment(ink_coverage, background_level=90, ink_level=65))
    enlarged = resize_image(resize_image(grey, (60, 100)), (240, 400))
    is_ink = torch.from_numpy(ink_coverage > 0.5)

    plain_recall = binet(enlarged)[0, 0][is_ink].float().mean()
    enhanced_recall = binet(enhance_writing(enlarged, WHOLE_PAGE, zoom=4))[0, 0][is_ink].float().mean()

    assert plain_recall < 0.5
    assert enhanced_recall > 0.8
