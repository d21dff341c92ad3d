import numpy as np
import pytest


@pytest.fixture
def npz_factory(tmp_path):
    """A function that saves a dictionary of arrays as `vectors.npz`, and returns its path."""

    def save_arrays(arrays):
        path = tmp_path / "vectors.npz"
        np.savez(path, **arrays)
        return path

    return save_arrays
