import pytest
import torch
import torch.nn.functional as F

from mdating.training.networks.script.patches import sample_distorted_patches
from tests.helpers.script_tiles import make_slanted_tiles

SLANT = 0.5


def sample_patches(device):
    tiles = make_slanted_tiles([SLANT] * 40, device=device)[:, 0, 0]
    return sample_distorted_patches(tiles, line_pitch=22, generator=torch.Generator().manual_seed(0))


def test_sample_distorted_patches_is_determined_by_generator(device):
    assert torch.equal(sample_patches(device), sample_patches(device))


def test_sample_distorted_patches_varies_slant_around_original(device):
    gradient_y, gradient_x = torch.gradient(F.avg_pool2d(sample_patches(device), 3, 1), dim=(2, 3))

    slants = (gradient_y * gradient_x).sum((1, 2, 3)) / gradient_x.square().sum((1, 2, 3))

    assert slants.mean().item() == pytest.approx(SLANT, abs=0.08)
    assert 0.02 < slants.std() < 0.2


def test_sample_distorted_patches_varies_boldness_around_original(device):
    ink_fractions = sample_patches(device).mean((1, 2, 3))

    assert ink_fractions.mean().item() == pytest.approx(5 / 16, abs=0.03)
    assert ink_fractions.max() - ink_fractions.min() > 0.03
