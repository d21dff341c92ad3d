"""Synthetic ink tiles for training the script network."""

import numpy as np
import torch

from mdating.features.script.tiles import TILE_SHAPE


def make_slanted_tiles(slants, *, device="cpu", seed=0):
    """Make uint8 tiles (N, 1, 2, h, w): for each page, 2 tiles of parallel strokes at its slant, 5/16 of them ink."""
    y, x = np.indices(TILE_SHAPE)
    phases = np.random.default_rng(seed).uniform(0, 16, (len(slants), 1, 2, 1, 1))
    is_ink = (x + np.reshape(slants, (-1, 1, 1, 1, 1)) * y + phases) % 16 < 5
    return torch.from_numpy(is_ink * np.uint8(255)).to(device)
