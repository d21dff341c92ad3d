import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from scipy.ndimage import gaussian_filter

from mdating.corpus.pages import list_pages
from mdating.corpus.synthetic.handwriting import generate_page
from mdating.features.contours import Contours
from mdating.features.extraction.pipeline import FeaturePipeline
from mdating.features.hinges import quadhinge
from mdating.features.zones import ZONE_NAMES, ZoneHingeView, line_zones, zonehinge
from mdating.ink.preprocessing import PreprocessingConfig
from tests.helpers.ink_masks import make_mask_strategy, stack_images


def draw_minims(pitch):
    """Draw five lines of minims, centered at multiples of `pitch`. Of every six, one ascends and one descends."""
    mask = np.zeros((6 * pitch, 12 * pitch), bool)
    unit = pitch // 20
    for line_center in range(pitch, 6 * pitch, pitch):
        for index, left in enumerate(range(0, 12 * pitch, 4 * unit)):
            ascent = 8 if index % 6 == 0 else 4
            descent = 8 if index % 6 == 3 else 4
            mask[line_center - ascent * unit : line_center + descent * unit, left : left + 2 * unit] = True
    return mask


def get_start_points(contours):
    return contours.flat_masks.to_coordinates(contours.position)[:, 1:].cpu()


def compute_quadrants(vectors):
    angles = torch.atan2(-vectors[:, 1], vectors[:, 0])
    return (angles / (torch.pi / 2) + 1e-4).floor().long() % 4


@pytest.mark.parametrize("pitch", [20, 40, 100])
def test_line_zones_follow_drawn_lines(pitch, device):
    contours = Contours(stack_images(draw_minims(pitch), device=device))
    y = get_start_points(contours)[:, 1].numpy()
    offsets_below_line_center = ((y + 0.5) / pitch + 0.5) % 1 - 0.5

    zones = line_zones(contours, pitch).cpu().numpy()

    for zone_name, zone_offset in {"ascenders": -0.33, "heads": -0.1, "feet": 0.1, "descenders": 0.33}.items():
        is_in_zone = np.abs(offsets_below_line_center - zone_offset) < 0.04
        assert {ZONE_NAMES[zone] for zone in zones[is_in_zone]} == {zone_name}


def test_line_zones_match_definition_at_full_resolution():
    grey = np.array(generate_page(0.5, 0, 0).convert("L"))
    mask = cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU)[1] == 0
    fine_density = gaussian_filter(mask.astype(float), (5, 40), mode="constant")
    coarse_density = gaussian_filter(mask.astype(float), (14, 40), mode="constant")
    gradient = np.gradient(fine_density, axis=0)
    expected_zones = 2 * (fine_density - coarse_density > 1.4 * np.abs(gradient)) + (gradient > 0)
    contours = Contours(stack_images(mask))
    x, y = get_start_points(contours).T

    agreement = (line_zones(contours, 40).numpy() == expected_zones[y, x]).mean()

    assert agreement > 0.9  # It is below 1 because cells of 2x8 pixels share a zone.


@given(make_mask_strategy(max_length=24))
def test_zonehinge_summed_over_zones_equals_quadhinge(mask):
    contours = Contours(stack_images(mask))

    torch.testing.assert_close(zonehinge(contours, 12).view(1, 4, -1).sum(1), quadhinge(contours, bends=3))


def test_zonehinge_counts_a_hinge_in_the_zone_of_its_vertex():
    contours = Contours(stack_images(draw_minims(40)))
    points = get_start_points(contours)
    vertex_steps = contours.get_successors(3)
    alpha_bins = compute_quadrants(points - points[vertex_steps])
    beta_bins = compute_quadrants(points[contours.get_successors(6)] - points[vertex_steps])
    vertex_zones = line_zones(contours, 40)[vertex_steps]
    expected = torch.zeros(4, 4, 4)
    expected.index_put_((vertex_zones, alpha_bins, beta_bins), torch.tensor(1 / len(points)), accumulate=True)

    histogram = zonehinge(contours, 40, legs=(3,), bins=4, bends=1)

    torch.testing.assert_close(histogram.view(4, 4, 4), expected)


@pytest.fixture
def small_mask():
    return np.random.default_rng(0).random((61, 75)) < 0.4


@pytest.fixture
def padded_batch_contours(small_mask, device):
    """The contours of three pages: `small_mask` with padding, a blank page, and a larger page."""
    large_mask = draw_minims(20)
    padded_mask = np.zeros_like(large_mask)
    padded_mask[:61, :75] = small_mask
    return Contours(stack_images(padded_mask, np.zeros_like(large_mask), large_mask, device=device))


def test_zonehinge_of_a_page_is_independent_of_its_padded_batch(small_mask, padded_batch_contours, device):
    expected = zonehinge(Contours(stack_images(small_mask, device=device)), 20)

    assert torch.equal(zonehinge(padded_batch_contours, 20)[:1], expected)


def test_zonehinge_of_a_blank_page_in_a_batch_is_zero(padded_batch_contours):
    histograms = zonehinge(padded_batch_contours, 20)

    assert not histograms[1].any()


def test_zonehinge_view_uses_the_pitch_of_a_page_that_is_not_rescaled():
    mask = np.tile(draw_minims(100)[50:550], (3, 1))
    pipeline = FeaturePipeline(PreprocessingConfig(), {"zones": ZoneHingeView()}, torch.device("cpu"))
    contours = Contours(stack_images(mask))

    ((_, result),) = pipeline.extract_features(list_pages([np.where(mask, 0, 255).astype(np.uint8)]))

    assert (result.features["zones"] - zonehinge(contours, 100)).abs().sum() < 0.02
    assert (result.features["zones"] - zonehinge(contours, 40)).abs().sum() > 0.02
