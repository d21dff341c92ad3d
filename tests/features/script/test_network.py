import numpy as np
import pytest
import scipy.linalg
import torch
import torch.nn.functional as F

from mdating.features.script.network import compute_page_embeddings
from mdating.features.script.tiles import TILE_SHAPE, extract_ink_tiles, extract_unique_ink_tiles
from mdating.features.script.view import ScriptView
from tests.helpers.ink_masks import stack_images


def draw_half_blank_tiles():
    """Draw two uint8 tiles of slanted strokes, whose upper halves are blank."""
    y, x = np.indices(TILE_SHAPE)
    phases = np.random.default_rng(0).uniform(0, 16, (2, 1, 1))
    is_ink = ((x + 0.3 * y + phases) % 16 < 5) & (y >= 64)
    return torch.from_numpy(is_ink * np.uint8(255))


def test_compute_page_embeddings_is_the_square_root_of_the_second_moments(small_weights, device):
    tiles = draw_half_blank_tiles().to(device)
    ink = F.interpolate(tiles[:, None] / 255, (48, 72), mode="bilinear")
    feature_maps = small_weights.build_network(device).eval()(ink).detach()
    cells = feature_maps.permute(0, 2, 3, 1).reshape(-1, 8).cpu().numpy()
    cell_weights = (8 * F.avg_pool2d(ink, 8)).clamp(max=1).flatten().cpu().numpy()
    second_moments = cells.T @ (cell_weights[:, None] * cells)
    expected = scipy.linalg.sqrtm(second_moments + 1e-9 * np.eye(8)).real[np.triu_indices(8)]

    (embedding,) = compute_page_embeddings(small_weights.get_inference_network(device), tiles[None])

    np.testing.assert_allclose(embedding.cpu(), expected / np.linalg.norm(expected), atol=2e-3)


@pytest.mark.parametrize("shape", [(40, 60), (170, 260), (600, 500)])
def test_compute_page_embeddings_with_tile_weights_matches_repeated_tiles(shape):
    mask = stack_images(np.random.default_rng(0).random(shape) < 0.3)
    network = ScriptView().network_weights.get_inference_network(torch.device("cpu"))
    expected = compute_page_embeddings(network, extract_ink_tiles([mask], [32], tile_count=36))
    tiles, sample_counts = extract_unique_ink_tiles(mask, 32, tile_count=36)

    embeddings = compute_page_embeddings(network, tiles[None], tile_weights=sample_counts[None])

    assert (embeddings - expected).norm() < 0.01
