import json

import pytest
import safetensors.torch
import torch

from mdating.errors import MdatingError
from mdating.ink.binet import binet
from mdating.ink.binet.weights import BINET_WEIGHTS_PATH, load_binet


def test_shipped_weights_are_under_5_megabytes():
    assert BINET_WEIGHTS_PATH.stat().st_size < 5e6


def test_shipped_weights_credit_their_training_data():
    assert "DIBCO" in load_binet(BINET_WEIGHTS_PATH, device=torch.device("cpu")).header["credit"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is corrupt"),
        (BINET_WEIGHTS_PATH.read_bytes()[:-9], "is corrupt"),
        (safetensors.torch.save({"other": torch.zeros(1)}), "not a binarizer weights file"),
        (safetensors.torch.save({}, {"binet": json.dumps({"format_version": 99})}), "have format_version=99, but"),
    ],
    ids=["empty", "truncated", "other network", "newer format"],
)
def test_binet_reports_invalid_weights_file(tmp_path, content, message):
    weights_path = tmp_path / "weights.safetensors"
    weights_path.write_bytes(content)

    with pytest.raises(MdatingError, match=message):
        binet(torch.zeros(1, 1, 8, 8, dtype=torch.uint8), str(weights_path))
