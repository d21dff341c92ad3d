import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mdating.features.script.tiles import TILE_PITCH, TILE_SHAPE, extract_ink_tiles, extract_unique_ink_tiles
from tests.helpers.ink_masks import stack_images


@given(height=st.integers(1, 400), width=st.integers(1, 400), line_pitch=st.integers(10, 60), is_ink=st.booleans())
def test_extract_ink_tiles_returns_full_tiles_for_any_mask(height, width, line_pitch, is_ink):
    tiles = extract_ink_tiles([torch.full((1, 1, height, width), is_ink)], [line_pitch], tile_count=3)

    assert tiles.shape == (1, 3, *TILE_SHAPE)
    assert bool(tiles.any()) == is_ink


def test_extract_ink_tiles_samples_only_text_regions(device):
    mask = torch.zeros(1, 1, 40 * TILE_PITCH, 30 * TILE_PITCH, dtype=torch.bool, device=device)
    mask[..., : 10 * TILE_PITCH, :] = True  # A blot.
    mask[..., 16 * TILE_PITCH : 28 * TILE_PITCH, 10 * TILE_PITCH :: 4] = True  # Text with 1/4 ink.
    mask[..., 28 * TILE_PITCH :, 10 * TILE_PITCH :: 8] = True  # Text with 1/8 ink.

    (tiles,) = extract_ink_tiles([mask], [TILE_PITCH], tile_count=12)

    ink_fractions = (tiles / 255).mean((1, 2))
    assert 0.08 < ink_fractions.min() < 0.13
    assert 0.24 < ink_fractions.max() < 0.26


@pytest.mark.parametrize("shape", [(40, 60), (170, 260), (600, 500)])
def test_extract_unique_ink_tiles_returns_each_sampled_tile_once(shape):
    mask = stack_images(np.random.default_rng(0).random(shape) < 0.3)
    (all_tiles,) = extract_ink_tiles([mask], [32], tile_count=36)

    tiles, sample_counts = extract_unique_ink_tiles(mask, 32, tile_count=36)

    assert len(tiles) == len(all_tiles.unique(dim=0))
    assert sample_counts.sum() == 36
