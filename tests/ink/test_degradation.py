import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mdating.ink.augmentation import AugmentationConfig
from mdating.ink.degradation import make_bitonal_copy, make_low_resolution_copy
from mdating.ink.preprocessing import PreprocessedPage, PreprocessingConfig
from tests.helpers.text_images import render_ink_coverage, render_on_parchment, to_page_tensor

AUGMENTATION = AugmentationConfig(copies=4, stage="after", zoom=1.2, boldness=0.25, degrade=True)


def make_page(pixels, device="cpu", **fields):
    return PreprocessedPage(None, PreprocessingConfig(), to_page_tensor(pixels, device), known_line_pitch=40, **fields)


@pytest.fixture(scope="module")
def pixels():
    return to_page_tensor(render_on_parchment(render_ink_coverage()))[0, 0].numpy()


@pytest.mark.parametrize(("zoom", "severity", "size"), [(0.5, 0, (267, 160)), (1, 1, (133, 80)), (2, 1, (80, 48))])
def test_make_low_resolution_copy_matches_pillow(pixels, zoom, severity, size):
    reduced = Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC)
    expected = np.array(reduced.resize((400, 240), Image.Resampling.BICUBIC))

    copy = make_low_resolution_copy(make_page(pixels, zoom=zoom), severity=severity)

    np.testing.assert_allclose(copy.augmented_grey[0, 0].numpy(), expected, atol=2)


@pytest.mark.parametrize(("severity", "expected_levels"), [(0, [0, 30, 100]), (0.5, [0, 30]), (1, [0, 30])])
def test_make_bitonal_copy_thresholds_between_ink_and_background(severity, expected_levels, device):
    levels = np.repeat(np.uint8([0, 30, 100, 150, 200, 200, 200, 200]), 5)
    page = make_page(np.tile(levels, (20, 1)), device)

    mask = make_bitonal_copy(page, severity=severity).mask

    assert page.grey[mask].unique().tolist() == expected_levels


def test_make_bitonal_copy_keeps_ink_region(pixels):
    page = make_page(pixels, ink_region=torch.tensor([[[[True, False]]]], device="cpu"))

    mask = make_bitonal_copy(page, severity=0.5).mask

    assert mask[..., :200].any()
    assert not mask[..., 200:].any()


def test_generate_copies_with_degrade_yields_two_morphed_and_two_degraded_copies(pixels, device):
    page = make_page(pixels, device)

    larger, smaller, low_resolution, bitonal = AUGMENTATION.generate_copies(page, pixel_hash="")

    assert [copy.mask.shape[-1] for copy in (larger, smaller, low_resolution, bitonal)] == [480, 333, 400, 400]
    assert larger.mask.float().mean() > page.mask.float().mean() > smaller.mask.float().mean()
    assert 1.5 <= low_resolution.zoom <= 3
    assert bitonal.augmented_grey.unique().tolist() == [0, 255]


def test_generate_copies_draws_severity_from_page_hash(pixels):
    zooms = [list(AUGMENTATION.generate_copies(make_page(pixels), pixel_hash=name))[2].zoom for name in "aab"]

    assert zooms[0] == zooms[1] != zooms[2]


@given(height=st.integers(1, 12), width=st.integers(1, 12), zoom=st.floats(0.1, 20), severity=st.floats(0, 1))
def test_degraded_copies_preserve_shape_of_tiny_pages(height, width, zoom, severity):
    page = make_page(np.random.default_rng(0).integers(0, 256, (height, width), np.uint8), zoom=zoom)

    for make_copy in (make_low_resolution_copy, make_bitonal_copy):
        assert make_copy(page, severity=severity).mask.shape == page.grey.shape
