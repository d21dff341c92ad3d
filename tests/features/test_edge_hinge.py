import itertools
import math

import cv2
import numpy as np
import pytest
import torch

from mdating.features.edge_hinge import edge_hinge
from tests.helpers.ink_masks import make_blob_mask, stack_images

pytestmark = pytest.mark.usefixtures("cpu_and_gpu_code_paths")


def detect_fragments(mask, length):
    """Return, for each fragment counter-clockwise from east, the pixels at which it is present."""
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    edges = mask & ~cv2.erode(mask.astype(np.uint8), cross).astype(bool)
    radius = length - 1
    window_points = itertools.product(range(-radius, radius + 1), repeat=2)
    end_points = [(x, y) for x, y in window_points if radius in (abs(x), abs(y))]
    end_points.sort(key=lambda point: math.atan2(-point[1], point[0]) % math.tau)

    presence_maps = []
    for x, y in end_points:
        shifts = [(-round(y * step / radius), -round(x * step / radius)) for step in range(length)]
        presence_maps.append(np.all([np.roll(edges, shift, (0, 1)) for shift in shifts], 0))
    return presence_maps


def count_fragment_pairs(mask, length):
    presence_maps = detect_fragments(mask, length)
    counts = []
    for first, second in itertools.combinations(range(len(presence_maps)), 2):
        is_adjacent = second - first in (1, len(presence_maps) - 1)
        if not is_adjacent:
            counts.append((presence_maps[first] & presence_maps[second]).sum())
    return np.array(counts)


@pytest.mark.parametrize(("length", "bin_count"), [(3, 104), (4, 252), (5, 464), (6, 740)])
def test_edge_hinge_matches_definition(length, bin_count, device):
    mask = np.pad(make_blob_mask(2), length)
    expected_counts = count_fragment_pairs(mask, length)

    histogram = edge_hinge(stack_images(mask, device=device), length)

    assert histogram.shape == (1, bin_count)
    np.testing.assert_allclose(histogram[0].cpu(), expected_counts / expected_counts.sum(), atol=1e-7)


def test_edge_hinge_of_a_page_is_independent_of_its_batch(device):
    masks = stack_images(make_blob_mask(0), np.zeros((60, 80), bool), ~make_blob_mask(1), device=device)

    assert torch.equal(edge_hinge(masks), torch.cat([edge_hinge(mask) for mask in masks.split(1)]))


def test_edge_hinge_of_an_empty_mask_is_zero(device):
    assert not edge_hinge(stack_images(np.zeros((60, 80), bool), device=device)).any()
