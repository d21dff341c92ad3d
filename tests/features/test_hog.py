from functools import partial

import numpy as np
import pytest
import torch
from skimage import feature

from mdating.features import hog as hog_module
from mdating.features.hog import hog
from tests.helpers.ink_masks import stack_images


@pytest.mark.parametrize(
    ("orientation_count", "cell_size", "block_size"), [(9, 8, 2), (18, 4, 2), (8, 7, 3), (64, 3, 2)]
)
def test_hog_matches_scikit_image(orientation_count, cell_size, block_size, grey_patch, device):
    images = [grey_patch, grey_patch[::-1], np.zeros_like(grey_patch)]
    expected = [
        feature.hog(image, orientation_count, (cell_size, cell_size), (block_size, block_size), feature_vector=False)
        for image in images
    ]

    blocks = hog(stack_images(*images, device=device), orientation_count, cell_size, block_size)

    np.testing.assert_allclose(blocks.cpu(), expected, atol=1e-5)


def test_hog_matches_scikit_image_on_floats_between_grey_levels(device):
    images = np.random.default_rng(0).uniform(0.5, 0.52, (2, 35, 41))
    expected = [feature.hog(255 * image, 9, (8, 8), (2, 2), feature_vector=False) for image in images]

    blocks = hog(stack_images(*images, device=device))

    np.testing.assert_allclose(blocks.cpu(), expected, atol=1e-5)


@pytest.mark.parametrize("orientation_count", [4, 9, 12, 28])
def test_hog_bins_angles_on_bin_edges_equally_for_uint8_and_floats(orientation_count):
    # Three grey levels give many gradients at exactly 0, 45 and 90 degrees.
    images = torch.from_numpy(np.random.default_rng(0).integers(200, 203, (2, 1, 300, 240), dtype=np.uint8))

    blocks = hog(images * (1 / 255), orientation_count)

    torch.testing.assert_close(blocks, hog(images, orientation_count), atol=1e-4, rtol=0)


def test_hog_passes_gradcheck_over_several_chunks(monkeypatch):
    monkeypatch.setitem(hog_module._PIXELS_PER_CHUNK, "cpu", 60)
    images = torch.from_numpy(np.random.default_rng(0).uniform(0.1, 0.9, (2, 1, 9, 7)))

    assert torch.autograd.gradcheck(partial(hog, orientations=4, cell=3), images.requires_grad_())


def test_hog_gradients_are_finite_on_uniform_background():
    images = torch.ones(1, 1, 32, 32)
    images[..., 4:8, 4:8] = torch.linspace(0, 1, 16).view(4, 4)

    hog(images.requires_grad_()).sum().backward()

    assert images.grad.isfinite().all()
    assert images.grad.count_nonzero() > 0
