import torch

from mdating.ink.page_analysis.network import (
    COARSE_NETWORK_KEY,
    FINE_NETWORK_KEY,
    PageAnalysisNetwork,
    read_network,
    save_networks,
)
from mdating.layers.initialization import initialize_parameters


def test_read_network_restores_each_saved_network(tmp_path):
    grey = torch.rand(2, 1, 32, 48, generator=torch.Generator().manual_seed(0))
    networks = {COARSE_NETWORK_KEY: PageAnalysisNetwork(), FINE_NETWORK_KEY: PageAnalysisNetwork()}
    for seed, network in enumerate(networks.values()):
        initialize_parameters(network, seed=seed)
        network(grey)  # Moves the batch norm statistics away from their defaults.
    save_networks(networks, tmp_path / "weights.safetensors", provenance={})

    for key, network in networks.items():
        loaded_network = read_network(tmp_path / "weights.safetensors", key).eval()
        torch.testing.assert_close(loaded_network(grey), network.eval()(grey), atol=1e-3, rtol=0)
