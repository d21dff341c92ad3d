from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given

from mdating.features.contours import Contours
from mdating.features.leg_codes import CODES_PER_DISPLACEMENT, MAX_LEG_LENGTH, compute_displacements
from tests.helpers.ink_masks import find_opencv_contours, make_blob_mask, make_mask_strategy, stack_images


def make_ring_with_dot():
    mask = np.ones((9, 9), bool)
    mask[3:6, 3:6] = False
    mask[4, 4] = True
    return mask


def get_start_points(contours):
    return contours.flat_masks.to_coordinates(contours.position)[:, 1:]


def assert_steps_match_opencv(mask):
    """Compare each contour point, together with the points 1 and 7 steps later."""
    contours = Contours(stack_images(mask))
    points = get_start_points(contours)
    actual_rows = torch.cat([points, points[contours.get_successors(1)], points[contours.get_successors(7)]], 1)

    expected_rows = []
    for contour in find_opencv_contours(mask):
        expected_rows += np.hstack([contour, np.roll(contour, -1, 0), np.roll(contour, -7, 0)]).tolist()

    assert Counter(map(tuple, actual_rows.tolist())) == Counter(map(tuple, expected_rows))


@given(make_mask_strategy(max_length=14))
def test_contours_match_opencv_on_random_masks(mask):
    assert_steps_match_opencv(mask)


@pytest.mark.usefixtures("cpu_and_gpu_code_paths")
@pytest.mark.parametrize(
    "mask",
    [
        pytest.param(make_ring_with_dot(), id="ring_with_dot"),
        pytest.param(np.eye(8, dtype=bool), id="diagonal"),
        pytest.param(np.ones((1, 9), bool), id="row"),
        pytest.param(np.ones((9, 1), bool), id="column"),
        pytest.param(make_blob_mask(0), id="blobs"),
    ],
)
def test_contours_match_opencv_on_holes_lines_and_image_edges(mask):
    assert_steps_match_opencv(mask)


@pytest.mark.parametrize("length", [1, 7, MAX_LEG_LENGTH])
def test_get_leg_codes_encodes_the_displacement(length):
    contours = Contours(stack_images(make_blob_mask(0)))
    points = get_start_points(contours)
    dx, dy = (points[contours.get_successors(length)] - points).T.numpy()

    displacement_indices = contours.get_leg_codes(length).numpy() // CODES_PER_DISPLACEMENT
    angles, chords = compute_displacements(length)

    np.testing.assert_allclose(chords[displacement_indices], np.hypot(dx, dy))
    np.testing.assert_allclose(angles[displacement_indices], np.arctan2(-dy, dx))
