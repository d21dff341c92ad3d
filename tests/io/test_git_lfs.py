import pytest
import torch

import mdating
from mdating.features.precomputed.npz_file import read_vector_file
from mdating.ink.binet.weights import load_binet
from mdating.io.safetensors_reader import read_safetensors
from tests.helpers.git_lfs import LFS_POINTER


@pytest.mark.parametrize(
    "load_file",
    [read_safetensors, mdating.load, read_vector_file, lambda path: load_binet(path, device=torch.device("cpu"))],
)
def test_loader_rejects_lfs_pointer(tmp_path, load_file):
    path = tmp_path / "weights"
    path.write_text(LFS_POINTER)
    with pytest.raises(mdating.MdatingError, match=r"weights is a Git LFS pointer.*git lfs pull"):
        load_file(path)
