from dataclasses import replace
from typing import NamedTuple

import pytest
import torch

from mdating.errors import MdatingError
from mdating.ink.binet.unet import UNet
from mdating.ink.binet.weights import load_binet
from mdating.training.networks.binarizer.training import (
    WEIGHTS_FILE_NAME,
    BinarizerTrainingConfig,
    BinarizerTrainingResult,
    _create_initial_network,
    train_binarizer,
)

CPU = torch.device("cpu")
CONFIG = BinarizerTrainingConfig(steps=4, batch=2, crop=32, checkpoint_every=2, bfloat16=False)


class FinishedRun(NamedTuple):
    result: BinarizerTrainingResult
    weights: bytes


def run_binarizer_training(data_directory, output_directory, config=CONFIG, **options):
    result = train_binarizer(data_directory, output_directory, config, device=CPU, seed=0, **options)
    return FinishedRun(result, (output_directory / WEIGHTS_FILE_NAME).read_bytes())


@pytest.fixture(scope="module")
def uninterrupted_run(data_directory, tmp_path_factory):
    return run_binarizer_training(data_directory, tmp_path_factory.mktemp("uninterrupted"))


@pytest.fixture
def checkpoint_path(data_directory, tmp_path):
    """The checkpoint after step 2, of a run that was interrupted after step 3."""

    def interrupt_after_three_steps(completed_step_count, total_step_count):
        if completed_step_count == 3:
            raise KeyboardInterrupt

    checkpoint_directory = tmp_path / "checkpoints"
    with pytest.raises(KeyboardInterrupt):
        run_binarizer_training(
            data_directory,
            tmp_path / "interrupted",
            checkpoint_directory=checkpoint_directory,
            on_progress=interrupt_after_three_steps,
        )
    (path,) = checkpoint_directory.iterdir()
    return path


@pytest.mark.slow
def test_train_binarizer_resumes_to_identical_weights(data_directory, tmp_path, checkpoint_path, uninterrupted_run):
    resumed_run = run_binarizer_training(data_directory, tmp_path, checkpoint_directory=checkpoint_path.parent)

    assert resumed_run.result == replace(uninterrupted_run.result, resumed_at=2)
    assert resumed_run.weights == uninterrupted_run.weights


@pytest.mark.slow
def test_train_binarizer_deletes_checkpoint_when_finished(data_directory, tmp_path):
    run_binarizer_training(data_directory, tmp_path)

    assert [path.name for path in tmp_path.iterdir()] == [WEIGHTS_FILE_NAME]


@pytest.mark.slow
def test_train_binarizer_ignores_checkpoint_of_other_settings(data_directory, tmp_path, checkpoint_path):
    config = CONFIG.clone(learning_rate=0.001)

    run = run_binarizer_training(data_directory, tmp_path, config, checkpoint_directory=checkpoint_path.parent)

    assert run.result.resumed_at == 0
    assert checkpoint_path.exists()


@pytest.mark.slow
def test_train_binarizer_restarts_after_corrupt_checkpoint(
    data_directory, tmp_path, checkpoint_path, uninterrupted_run
):
    content = bytearray(checkpoint_path.read_bytes())
    content[len(content) // 2] ^= 1
    checkpoint_path.write_bytes(content)

    assert (
        run_binarizer_training(data_directory, tmp_path, checkpoint_directory=checkpoint_path.parent)
        == uninterrupted_run
    )


@pytest.mark.slow
@pytest.mark.parametrize(("split", "expected_page_names"), [("held_out", ["1.png"]), ("test", ["3.png"])])
def test_train_binarizer_scores_pages_of_split(uninterrupted_run, split, expected_page_names):
    metrics = uninterrupted_run.result.to_dict()

    assert list(metrics[split]["pages"]) == expected_page_names


@pytest.mark.slow
def test_train_binarizer_fine_tunes_shipped_weights(data_directory, tmp_path, device):
    config = CONFIG.clone(steps=1, initial_weights="shipped")

    with torch.device("cpu"):  # torch's optimizers create their scalars on the default device.
        result = train_binarizer(data_directory, tmp_path, config, device=device, seed=0)

    assert result.test.f_measure > 60
    assert "DIBCO" in load_binet(tmp_path / WEIGHTS_FILE_NAME, device=device).header["fine_tuned_from"]["credit"]


def test_create_initial_network_matches_torch_initialization():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(3)
        expected = UNet().state_dict()

    network = _create_initial_network(None, device=CPU, seed=3).network

    torch.testing.assert_close(network.state_dict(), expected)


def test_create_initial_network_leaves_global_generator_unchanged():
    generator_state = torch.get_rng_state()

    _create_initial_network(None, device=CPU, seed=3)

    assert torch.equal(torch.get_rng_state(), generator_state)


@pytest.mark.parametrize(("name", "value"), [("steps", 0), ("crop", 100), ("held_out_share", 1)])
def test_binarizer_training_config_names_invalid_setting(name, value):
    with pytest.raises(MdatingError, match=name):
        BinarizerTrainingConfig.from_mapping({name: value})
