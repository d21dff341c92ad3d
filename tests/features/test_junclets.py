import numpy as np
import pytest
import torch

from mdating.features.junclets import compute_ray_lengths, find_junctions, junclets
from tests.helpers.ink_masks import make_blob_mask, stack_images


@pytest.fixture
def stroke_masks(device):
    """Four masks: a straight stroke, a T, an L and a blank page."""
    masks = torch.zeros(4, 1, 80, 80, dtype=torch.bool, device=device)
    masks[:3, 0, 19:22, 10:70] = True
    masks[1, 0, 20:70, 39:42] = True
    masks[2, 0, 20:70, 10:13] = True
    return masks


@pytest.fixture
def blank_and_blob_masks(device):
    blob_mask = make_blob_mask(0, shape=(50, 70), sigma=2, threshold=0)
    return stack_images(np.zeros_like(blob_mask), blob_mask, device=device)


def compute_ray_lengths_by_definition(mask, x, y):
    angles = np.arange(120)[:, None] * np.pi / 60
    distances = np.arange(1, 81)
    dx = np.rint((np.cos(angles) * distances).round(9)).astype(int)
    dy = np.rint((-np.sin(angles) * distances).round(9)).astype(int)
    is_ink = np.pad(mask, 80)[y + 80 + dy, x + 80 + dx]
    return np.minimum(80, 1 + is_ink.cumprod(1).sum(1))


def test_find_junctions_finds_a_fork_that_no_contour_passes_through():
    cross = torch.zeros(1, 1, 21, 21, dtype=torch.bool)
    cross[..., 10, :] = True
    cross[..., 10] = True

    assert [0, 10, 10] in find_junctions(cross).tolist()


def test_find_junctions_ignores_straight_strokes_and_their_ends(stroke_masks):
    page_indices = find_junctions(stroke_masks)[:, 0]

    assert set(page_indices.tolist()) == {1, 2}


@pytest.mark.parametrize(("page_index", "expected_point"), [(1, (40, 20)), (2, (11, 20))], ids=["fork", "corner"])
def test_find_junctions_locates_forks_and_corners(page_index, expected_point, stroke_masks):
    points = find_junctions(stroke_masks).cpu().numpy()

    page_points = points[points[:, 0] == page_index, 1:]
    assert np.abs(page_points - expected_point).max() <= 3


@pytest.mark.usefixtures("cpu_and_gpu_code_paths")
def test_compute_ray_lengths_stops_at_background_or_at_the_maximum(device):
    mask = make_blob_mask(1, shape=(120, 220), sigma=4, threshold=0)
    mask[60:64] = True
    ink_pixels = np.argwhere(mask)[::397]
    points = torch.tensor([[0, x, y] for y, x in ink_pixels], device=device)

    ray_lengths = compute_ray_lengths(stack_images(mask, device=device), points)

    assert np.array_equal(ray_lengths.cpu(), [compute_ray_lengths_by_definition(mask, x, y) for y, x in ink_pixels])
    assert ray_lengths.max() == 80


@pytest.mark.usefixtures("cpu_and_gpu_code_paths")
def test_compute_ray_lengths_accepts_no_points(device):
    points = torch.empty(0, 3, dtype=torch.int64, device=device)

    assert compute_ray_lengths(stack_images(make_blob_mask(1), device=device), points).shape == (0, 120)


def test_junclets_points_have_the_index_of_their_page(blank_and_blob_masks):
    points = junclets(blank_and_blob_masks).points

    assert points[:, 0].unique().tolist() == [1]


def test_junclets_descriptors_sum_to_one(blank_and_blob_masks):
    descriptors = junclets(blank_and_blob_masks).descriptors

    assert len(descriptors) > 0
    np.testing.assert_allclose(descriptors.sum(1).cpu(), 1, atol=1e-5)


def test_junclets_of_an_empty_mask_has_no_descriptors(device):
    empty_masks = stack_images(np.zeros((50, 70), bool), device=device)

    assert junclets(empty_masks).descriptors.shape == (0, 120)
