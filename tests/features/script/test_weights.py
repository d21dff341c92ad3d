import json

import pytest

from mdating.errors import MdatingError
from mdating.features.script.weights import ScriptWeights, read_script_weights
from mdating.io.safetensors_reader import parse_safetensors


def test_from_network_writes_the_stored_header_keys(small_weights):
    header = json.loads(parse_safetensors(small_weights.content).metadata["script"])

    assert header == {
        "widths": [4, 6, 8],
        "pitch": 12,
        "manuscripts": ["ms0"],
        "pages": ["hash0", "hash1"],
        "training": {"steps": 6},
    }


def test_build_network_round_trips_to_the_same_content(small_weights, device):
    weights = ScriptWeights.from_network(
        small_weights.build_network(device),
        provenance=small_weights.provenance,
        training_settings=small_weights.training_settings,
    )

    assert weights == small_weights


def test_read_script_weights_rejects_a_file_without_a_network(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("no weights")

    with pytest.raises(MdatingError, match=r"notes\.txt is corrupt, or is not a model file with a script network"):
        read_script_weights(path)
