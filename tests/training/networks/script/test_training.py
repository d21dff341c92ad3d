import numpy as np
import pytest
import torch

from mdating.features.script.network import compute_page_embeddings
from mdating.training.networks.script.training import ScriptTrainingConfig, TileDataset, train_script_network
from tests.helpers.script_tiles import make_slanted_tiles

CONFIG = ScriptTrainingConfig(steps=6, batch=8, widths=(4, 6, 8), pitch=12, checkpoint_every=2)
TRAINING_PAGES = [0, 1, 2, 3]
ALL_PAGES = list(range(8))


def make_dataset(device="cpu"):
    """Make 4 manuscripts of 2 pages, whose slant grows with their date."""
    slants = np.linspace(-1, 1, 8)
    years = torch.from_numpy(1300 + 100 * slants).float().to(device)
    return TileDataset(
        tiles=make_slanted_tiles(slants, device=device),
        date_ranges=torch.stack([years, years], 1),
        manuscripts=[f"ms{index // 2}" for index in ALL_PAGES],
        pixel_hashes=[f"hash{index}" for index in ALL_PAGES],
    )


@pytest.fixture(scope="module")
def trained_weights():
    return train_script_network(make_dataset(), TRAINING_PAGES, CONFIG, seed=0)


def test_train_script_network_ignores_other_pages(trained_weights):
    dataset = make_dataset()
    dataset.tiles[4:] = 7
    dataset.date_ranges[4:] += 500

    assert train_script_network(dataset, TRAINING_PAGES, CONFIG, seed=0) == trained_weights


def test_train_script_network_depends_on_seed(trained_weights):
    assert train_script_network(make_dataset(), TRAINING_PAGES, CONFIG, seed=1) != trained_weights


def test_train_script_network_records_its_training_pages(trained_weights):
    assert trained_weights.provenance.manuscripts == ["ms0", "ms1"]
    assert trained_weights.provenance.pixel_hashes == ["hash0", "hash1", "hash2", "hash3"]


def test_train_script_network_leaves_global_generator_unchanged():
    generator_state = torch.get_rng_state()

    train_script_network(make_dataset(), TRAINING_PAGES, CONFIG, seed=0)

    assert torch.equal(torch.get_rng_state(), generator_state)


def test_train_script_network_creates_tensors_on_dataset_device(device):
    weights = train_script_network(make_dataset(device), ALL_PAGES, CONFIG, seed=0)

    assert weights.widths == CONFIG.widths


def test_train_script_network_resumes_to_identical_weights(trained_weights, tmp_path):
    def train_with_checkpoint(on_steps):
        return train_script_network(
            make_dataset(),
            TRAINING_PAGES,
            CONFIG,
            seed=0,
            checkpoint_directory=tmp_path,
            run_key="a",
            on_steps=on_steps,
        )

    def interrupt_after_five_steps(step_count):
        first_run_increments.append(step_count)
        if sum(first_run_increments) == 5:
            raise KeyboardInterrupt

    first_run_increments = []
    with pytest.raises(KeyboardInterrupt):
        train_with_checkpoint(interrupt_after_five_steps)
    second_run_increments = []

    resumed_weights = train_with_checkpoint(second_run_increments.append)

    assert resumed_weights == trained_weights
    assert second_run_increments == [4, 1, 1]


@pytest.mark.slow
def test_train_script_network_separates_embeddings_of_different_dates():
    def compute_embedding_distance(step_count):
        weights = train_script_network(make_dataset(), ALL_PAGES, CONFIG.clone(steps=step_count, batch=16), seed=0)
        tiles = make_slanted_tiles([-0.5, 0.5], seed=1)[:, 0]
        early, late = compute_page_embeddings(weights.get_inference_network(torch.device("cpu")), tiles)
        return (early - late).norm()

    assert compute_embedding_distance(80) > 1.5 * compute_embedding_distance(1)
