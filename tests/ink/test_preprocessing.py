import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import ImageDraw, ImageOps
from skimage import data

from mdating.corpus.pages import list_pages
from mdating.corpus.synthetic.handwriting import generate_page
from mdating.ink.binet import binet
from mdating.ink.binet.weights import BINET_WEIGHTS_PATH
from mdating.ink.preprocessing import PreprocessingConfig, preprocess_page
from tests.helpers.page_distortions import rotate_page
from tests.helpers.text_images import render_blank_page, render_ink_coverage, render_on_parchment, to_page_tensor

CPU = torch.device("cpu")
RECOMMENDED_CONFIG = PreprocessingConfig(binarizer="binet", extent="text", line_pitch=40, scale_by="letters")


def preprocess_image(image, config=RECOMMENDED_CONFIG, *, device=CPU, orientation=None):
    (page,) = list_pages(image)
    page = replace(page, orientation=orientation)
    return preprocess_page(page, page.read(), config, device=device)


def test_preprocess_page_mask_is_invariant_to_inversion(device):
    image = generate_page(0.2, 3, 0).convert("L")
    config = PreprocessingConfig(extent="text", line_pitch=40, survey=False)

    positive_mask = preprocess_image(image, config, device=device).mask
    negative_mask = preprocess_image(ImageOps.invert(image), config, device=device).mask

    assert positive_mask.shape == negative_mask.shape
    assert (positive_mask != negative_mask).float().mean() < 0.002


@pytest.mark.parametrize(("letter_height", "pitch"), [(14, 36), (14, 60), (22, 60)])
def test_preprocess_page_scales_by_letter_height_regardless_of_pitch(letter_height, pitch):
    y, x = np.indices((900, 700))
    has_minim = np.random.default_rng(0).random((30, 88)) < 0.7
    is_in_text_block = (abs(y - 450) < 360) & (abs(x - 350) < 280)
    is_ink = (y % pitch < letter_height) & (x % 8 < 3) & has_minim[y // pitch, x // 8] & is_in_text_block
    config = PreprocessingConfig(extent="text", line_pitch=40, scale_by="letters", survey=False)

    page = preprocess_image(np.where(is_ink, 30, 220).astype(np.uint8), config)

    row_has_ink = page.mask[0, 0].any(1).numpy().astype(int)
    line_count = (np.diff(row_has_ink, prepend=0) == 1).sum()
    assert row_has_ink.sum() / line_count == pytest.approx(15, abs=2.5)


def test_preprocess_page_uses_known_orientation_even_if_wrong(handwritten_page):
    transform = preprocess_image(handwritten_page, orientation=(180, True)).transform

    assert (transform.rotation, transform.mirrored) == (180, True)


def test_preprocess_page_with_known_orientation_finds_the_same_letters(handwritten_page):
    rotated_image = rotate_page(handwritten_page, rotation=270, mirrored=True)

    page = preprocess_image(rotated_image, orientation=(270, True))

    assert page.letter_count == pytest.approx(preprocess_image(handwritten_page).letter_count, rel=0.05)


def test_preprocess_page_adds_no_ink_around_light_holes(handwritten_page):
    dark_image = handwritten_page.point(lambda grey_level: grey_level // 2)
    image_with_holes = dark_image.copy()
    generator = random.Random(0)
    for _ in range(25):
        center = (generator.uniform(200, 700), generator.uniform(200, 900))
        ImageDraw.Draw(image_with_holes).circle(center, generator.uniform(5, 25), 255)

    ink_ratio = preprocess_image(image_with_holes).mask.sum() / preprocess_image(dark_image).mask.sum()

    assert 0.8 < ink_ratio < 1.08


@pytest.mark.parametrize(
    "make_image",
    [
        pytest.param(render_blank_page, id="blank"),
        pytest.param(lambda: render_blank_page(ruled=True), id="ruled"),
        pytest.param(lambda: np.zeros((3, 3), np.uint8), id="tiny"),
        pytest.param(lambda: np.zeros((2, 900), np.uint8), id="two rows"),
        data.astronaut,
        data.camera,
        data.coffee,
        data.brick,
        data.gravel,
        data.grass,
    ],
)
def test_preprocess_page_returns_none_without_text(make_image):
    assert preprocess_image(make_image()) is None


def test_binarize_pages_ignores_int8_for_custom_weights():
    grey = to_page_tensor(render_on_parchment(render_ink_coverage()))
    config = PreprocessingConfig(binarizer="binet", binet_weights=BINET_WEIGHTS_PATH, int8=True)

    (mask,) = config.binarize_pages([grey])

    assert torch.equal(mask, binet(grey))


@pytest.mark.parametrize("survey", [False, True])
@pytest.mark.parametrize("extent", ["text", "page"])
def test_preprocess_page_finds_dark_fragment_with_either_survey_setting(extent, survey):
    fragment = generate_page(0.5, 3, 0).convert("L").crop((100, 150, 500, 330))
    dark_fragment = fragment.point(lambda intensity: int(0.08 * intensity))

    assert preprocess_image(dark_fragment, PreprocessingConfig(extent=extent, survey=survey)) is not None
