import numpy as np
import pytest
import torch

from mdating.training.networks.checkpoint import CheckpointFile, TrainingState, compute_run_key

CPU = torch.device("cpu")
STATE = TrainingState(completed_step_count=7, network={"weight": torch.arange(3)}, optimizer={}, task={"best": 0.5})


@pytest.fixture
def saved_checkpoint(tmp_path):
    checkpoint = CheckpointFile(tmp_path / "checkpoints", network_name="test", run_key="abc")
    checkpoint.save_state(STATE)
    return checkpoint


def test_load_state_returns_saved_state(saved_checkpoint):
    torch.testing.assert_close(saved_checkpoint.load_state(device=CPU), STATE)


def test_load_state_returns_none_after_delete_file(saved_checkpoint):
    saved_checkpoint.delete_file()

    assert saved_checkpoint.load_state(device=CPU) is None


def test_load_state_ignores_truncated_file(saved_checkpoint):
    saved_checkpoint.path.write_bytes(saved_checkpoint.path.read_bytes()[:-1])

    assert saved_checkpoint.load_state(device=CPU) is None


def test_load_state_ignores_renamed_file_of_another_run(saved_checkpoint):
    other_checkpoint = CheckpointFile(saved_checkpoint.path.parent, network_name="test", run_key="xyz")

    saved_checkpoint.path.rename(other_checkpoint.path)

    assert other_checkpoint.load_state(device=CPU) is None


def test_save_state_does_not_raise_if_directory_is_file(tmp_path):
    (tmp_path / "file").touch()
    checkpoint = CheckpointFile(tmp_path / "file", network_name="test", run_key="abc")

    checkpoint.save_state(STATE)

    assert checkpoint.load_state(device=CPU) is None


def test_compute_run_key_is_distinct_for_distinct_inputs():
    keys = {
        compute_run_key({"seed": 0}, [np.zeros((2, 3))]),
        compute_run_key({"seed": 1}, [np.zeros((2, 3))]),
        compute_run_key({"seed": 0}, [np.ones((2, 3))]),
        compute_run_key({"seed": 0}, [np.zeros((3, 2))]),
    }

    assert len(keys) == 4
