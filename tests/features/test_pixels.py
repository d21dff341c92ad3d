import numpy as np
import pytest
import torch

from mdating.features.pixels import DIRECTION_VECTORS, BorderPixels, FlatMasks
from tests.helpers.ink_masks import make_blob_mask, stack_images


@pytest.fixture(scope="module")
def neighbour_codes():
    """The neighbour codes of a mask of large blobs."""
    masks = stack_images(make_blob_mask(0, sigma=8, threshold=0))
    return FlatMasks(masks).compute_neighbour_codes()


@pytest.fixture(scope="module")
def border_positions(neighbour_codes):
    """The positions of the ink pixels that have both ink and background neighbours."""
    is_border = (neighbour_codes != 0) & (neighbour_codes != 255)
    return is_border.nonzero()[:, 0].int()


@pytest.mark.usefixtures("cpu_and_gpu_code_paths")
@pytest.mark.parametrize("direction", range(8))
def test_compute_neighbour_codes_sets_the_bit_of_each_direction(direction, device):
    dx, dy = DIRECTION_VECTORS[direction]
    mask = np.zeros((3, 3), bool)
    mask[1, 1] = True
    mask[1 + dy, 1 + dx] = True
    flat_masks = FlatMasks(stack_images(mask, device=device))
    center = flat_masks.to_positions(torch.tensor([[0, 1, 1]], device=device))

    assert flat_masks.compute_neighbour_codes()[center].item() == 1 << direction


@pytest.mark.parametrize("margin", [1, 8])
def test_to_coordinates_inverts_to_positions(margin):
    flat_masks = FlatMasks(torch.zeros(3, 1, 5, 11, dtype=torch.bool), margin=margin)
    coordinates = torch.tensor([[0, 0, 0], [1, 10, 0], [2, 10, 4]])

    assert flat_masks.to_coordinates(flat_masks.to_positions(coordinates)).tolist() == coordinates.tolist()


def test_border_pixels_drops_most_pixels_of_large_blobs(neighbour_codes):
    border_pixels = BorderPixels(neighbour_codes)

    assert len(border_pixels.codes) < len(neighbour_codes) / 2


def test_border_pixels_keeps_the_code_of_every_border_pixel(neighbour_codes, border_positions):
    border_pixels = BorderPixels(neighbour_codes)

    border_indices = border_pixels.to_border_indices(border_positions)

    assert torch.equal(border_pixels.codes[border_indices], neighbour_codes[border_positions].int())


def test_to_positions_inverts_to_border_indices(neighbour_codes, border_positions):
    border_pixels = BorderPixels(neighbour_codes)

    border_indices = border_pixels.to_border_indices(border_positions)

    assert torch.equal(border_pixels.to_positions(border_indices), border_positions)
