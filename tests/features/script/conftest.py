import pytest
import torch

from mdating.features.script.network import ScriptBackbone
from mdating.features.script.weights import ScriptWeights
from mdating.features.view import TrainingProvenance


@pytest.fixture(scope="session")
def small_weights():
    """A small network with random weights, whose batch norms have non-trivial running statistics."""
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        network = ScriptBackbone((4, 6, 8), 12)
        for _ in range(6):
            network(torch.rand(4, 1, 48, 72).round())
    provenance = TrainingProvenance(manuscripts=["ms0"], pixel_hashes=["hash0", "hash1"])
    return ScriptWeights.from_network(network, provenance=provenance, training_settings={"steps": 6})
