"""The shipped page analysis networks, on a generated page that Pillow distorts."""

import random

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from mdating.ink.page_analysis.analysis import analyze_page, analyze_page_task
from mdating.ops.batch_scheduler import run_tasks
from tests.helpers.page_distortions import (
    PERSPECTIVE_ZOOM_OUT,
    add_printed_banner,
    apply_perspective,
    crop_text_lines,
    rotate_page,
)
from tests.helpers.tensor_calls import simulate_gpu_code_paths
from tests.helpers.text_images import to_page_tensor


def analyze_image(image, device="cpu"):
    return analyze_page(to_page_tensor(image, device))


def compute_text_mask(analysis, image):
    """Resize the text area to the pixels of `image`, which must not be tilted."""
    assert analysis.transform.tilt == 0
    return np.array(Image.fromarray(analysis.text_area).resize(image.size))


@pytest.fixture(scope="module")
def undistorted_analysis(handwritten_page):
    return analyze_image(handwritten_page)


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_analyze_page_detects_orientation(handwritten_page, rotation, mirrored, device):
    transform = analyze_image(rotate_page(handwritten_page, rotation=rotation, mirrored=mirrored), device).transform

    assert (transform.rotation, transform.mirrored) == (rotation, mirrored)


@pytest.mark.parametrize("tilt", [-20, -7, 4, 14])
def test_analyze_page_measures_tilt_of_sideways_page(handwritten_page, undistorted_analysis, tilt):
    transform = analyze_image(handwritten_page.rotate(-tilt - 90, Image.Resampling.BICUBIC, expand=True)).transform

    assert transform.rotation == 90
    assert transform.tilt == pytest.approx(tilt + undistorted_analysis.transform.tilt, abs=1.5)


@pytest.mark.parametrize(("inclination", "azimuth"), [(22.67, 272.86), (24.34, 341.22)])
def test_analyze_page_measures_keystone(handwritten_page, inclination, azimuth):
    inclination, azimuth = np.radians([inclination, azimuth])
    expected = np.tan(inclination) * PERSPECTIVE_ZOOM_OUT * np.array([np.cos(azimuth), np.sin(azimuth)])

    analysis = analyze_image(apply_perspective(handwritten_page, inclination=inclination, azimuth=azimuth))

    assert analysis.transform.keystone == pytest.approx(expected, abs=0.2)


def test_analyze_page_finds_no_keystone_on_frontal_page(undistorted_analysis):
    assert undistorted_analysis.transform.keystone == (0, 0)


@pytest.mark.parametrize("zoom", [0.7, 2, 5])
def test_analyze_page_text_size_is_proportional_to_zoom(handwritten_page, undistorted_analysis, zoom):
    zoomed_page = handwritten_page.resize((round(handwritten_page.width * zoom), round(handwritten_page.height * zoom)))

    assert analyze_image(zoomed_page).text_size / zoom == pytest.approx(undistorted_analysis.text_size, rel=0.08)


def test_analyze_page_detects_negative(handwritten_page):
    assert analyze_image(ImageOps.invert(handwritten_page)).is_negative


def test_analyze_page_classifies_dark_text_as_positive(undistorted_analysis):
    assert not undistorted_analysis.is_negative


def test_analyze_page_measures_text_size_of_two_lines(handwritten_page, undistorted_analysis):
    analysis = analyze_image(crop_text_lines(handwritten_page, line_count=2))

    assert analysis.text_size == pytest.approx(undistorted_analysis.text_size, rel=0.15)


@pytest.fixture(scope="module")
def slanted_analysis(handwritten_page):
    shear_matrix = (0.8, 0.7, -300, 0, 1, 0)
    slanted_page = handwritten_page.transform(
        handwritten_page.size, Image.Transform.AFFINE, shear_matrix, fillcolor=220
    )
    return analyze_image(slanted_page)


def test_analyze_page_detects_orientation_of_slanted_text(slanted_analysis):
    assert (slanted_analysis.transform.rotation, slanted_analysis.transform.mirrored) == (0, False)


def test_analyze_page_measures_text_size_of_slanted_text(slanted_analysis, undistorted_analysis):
    assert slanted_analysis.text_size == pytest.approx(undistorted_analysis.text_size, rel=0.2)


def test_analyze_page_orientation_ignores_show_through(handwritten_page):
    page = Image.blend(ImageOps.mirror(handwritten_page), Image.new("L", handwritten_page.size, 225), 0.7)
    page.paste(handwritten_page.crop((0, 400, 900, 620)), (0, 400))

    assert not analyze_image(page).transform.mirrored


def test_analyze_page_excludes_printed_banner(handwritten_page, undistorted_analysis):
    page = add_printed_banner(handwritten_page, font_size=18)
    expected_area = compute_text_mask(undistorted_analysis, handwritten_page).sum()

    text_mask = compute_text_mask(analyze_image(page), page)

    assert text_mask[handwritten_page.height :].mean() < 0.02
    assert text_mask[: handwritten_page.height].sum() == pytest.approx(expected_area, rel=0.1)


def test_analyze_page_excludes_music(handwritten_page, undistorted_analysis):
    text_line = crop_text_lines(handwritten_page, line_count=1)
    page = Image.new("L", handwritten_page.size, int(np.median(text_line)))
    draw = ImageDraw.Draw(page)
    generator = random.Random(0)
    spacing = text_line.height // 2
    stave_tops = range(20, page.height - 8 * spacing, 8 * spacing)
    for top in stave_tops:
        for y in range(top + spacing, top + 5 * spacing, spacing):
            draw.line((60, y, 840, y), 110)
        for x in range(80, 820, 2 * spacing):
            draw.regular_polygon((x, top + spacing * generator.randint(2, 8) / 2, spacing / 2), 4, fill=30)
        page.paste(text_line, (0, top + 5 * spacing + spacing // 2))

    analysis = analyze_image(page)

    text_mask = compute_text_mask(analysis, page)
    stave_coverage = np.mean([text_mask[top + spacing : top + 4 * spacing, 200:700] for top in stave_tops])
    text_coverage = np.mean([text_mask[top + 6 * spacing + spacing // 2, 200:700] for top in stave_tops])
    assert stave_coverage < 0.1
    assert text_coverage > 0.6
    assert analysis.text_size == pytest.approx(undistorted_analysis.text_size, rel=0.2)


def test_analyze_page_task_in_padded_batch_matches_single_pages(mixed_size_pages):
    mixed_size_pages[1] = mixed_size_pages[1].rot90(1, (2, 3))

    with simulate_gpu_code_paths():
        *analyses, blank_analysis = run_tasks(analyze_page_task(grey) for grey in mixed_size_pages)

    assert blank_analysis is None
    for grey, analysis in zip(mixed_size_pages[:-1], analyses, strict=True):
        expected = analyze_page(grey)
        assert analysis.transform.rotation == expected.transform.rotation
        assert analysis.is_negative == expected.is_negative
        assert analysis.text_size == pytest.approx(expected.text_size, rel=1e-4)
        assert analysis.is_print == expected.is_print
        assert np.array_equal(analysis.text_area, expected.text_area)
