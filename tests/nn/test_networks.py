import numpy as np
import pytest
import torch
import torch.nn.functional as F

from mdating.corpus.pages import list_pages
from mdating.corpus.synthetic.handwriting import generate_page
from mdating.errors import MdatingError
from mdating.features.resnet import ResNet18View, resnet18
from mdating.features.script.view import ScriptView
from mdating.features.view import DEFAULT_TILE_SIZE, Batch
from mdating.ink.binet import binet_logits
from mdating.ink.preprocessing import PreprocessedPage, PreprocessingConfig
from mdating.nn import BiNet, ResNet18Features, ScriptNetwork
from tests.helpers.paths import STORED_MODELS_DIRECTORY


@pytest.fixture(scope="module")
def page():
    grey = np.array(generate_page(0.3, 1, 0).convert("L"))[150:451, 100:503]
    (source_page,) = list_pages([grey])
    return PreprocessedPage(source_page, PreprocessingConfig(), torch.tensor(grey)[None, None], known_line_pitch=40)


@pytest.fixture(scope="module")
def script_embedding(page):
    return ScriptView().clone_for_inference()(Batch([page]))


@pytest.mark.parametrize(
    "module_class", [BiNet, ScriptNetwork, pytest.param(ResNet18Features, marks=pytest.mark.network)]
)
def test_from_pretrained_has_the_default_architecture_and_is_trainable(module_class):
    random_state = torch.get_rng_state()

    network = module_class.from_pretrained()

    assert torch.equal(torch.get_rng_state(), random_state)
    assert not network.training
    assert all(parameter.requires_grad for parameter in network.parameters())
    module_class().load_state_dict(network.state_dict())


def test_pretrained_binet_matches_binet_logits(page):
    torch.testing.assert_close(BiNet.from_pretrained()(page.grey), binet_logits(page.grey), atol=1e-3, rtol=0)


def test_binet_is_independent_of_tiling(page, monkeypatch):
    network = BiNet.from_pretrained()
    images = torch.cat([page.grey, page.grey.flip(3)])[:, :, :30]
    expected = network(images)

    monkeypatch.setattr("mdating.nn.binet.TILE_SIZE", 128)
    monkeypatch.setattr("mdating.ink.binet.inference.TILE_SIZE", 128)

    torch.testing.assert_close(network(images), expected, atol=1e-3, rtol=0)


def test_binet_trains_with_frozen_first_layers(page):
    network = BiNet.from_pretrained()
    network.stem.requires_grad_(False)
    network.encode[0].requires_grad_(False)

    network(page.grey[..., :32, :32]).sum().backward()

    assert network.down[0].conv.weight.grad.any()


def test_binet_save_pretrained_writes_weights_for_the_pipeline(page, tmp_path):
    network = BiNet(widths=(4, 4, 4, 4)).eval()
    grey = page.grey[..., :32, :32]

    network.save_pretrained(tmp_path / "weights.safetensors")

    torch.testing.assert_close(binet_logits(grey, tmp_path / "weights.safetensors"), network(grey), atol=0.01, rtol=0)


@pytest.mark.network
@pytest.mark.slow
def test_pretrained_resnet_matches_the_view(page):
    batch = Batch([page])

    tile_features = ResNet18Features.from_pretrained(layer=3)(batch.get_tiles(2, DEFAULT_TILE_SIZE))

    torch.testing.assert_close(tile_features.mean(0)[None], ResNet18View(tiles=2)(batch), atol=1e-4, rtol=0)


@pytest.mark.network
@pytest.mark.slow
def test_pretrained_resnet_of_rgb_matches_resnet18_of_grey(page):
    grey = page.grey[..., :45, :61]

    features = ResNet18Features.from_pretrained()(grey.expand(-1, 3, -1, -1))

    torch.testing.assert_close(features, resnet18(grey), atol=1e-3, rtol=0)


def test_script_network_embed_pages_matches_the_view(page, script_embedding):
    assert (ScriptNetwork.from_pretrained().embed_pages(page.mask) - script_embedding).norm() < 0.01


def test_script_network_of_a_whole_page_is_close_to_the_view(page, script_embedding):
    assert F.cosine_similarity(ScriptNetwork.from_pretrained()(page.mask), script_embedding) > 0.97


def test_script_network_of_a_blank_image_is_zero_with_finite_gradients():
    ink = torch.zeros(1, 1, 40, 40, requires_grad=True)

    embedding = ScriptNetwork.from_pretrained()(ink)
    embedding.sum().backward()

    assert not embedding.any()
    assert ink.grad.isfinite().all()


def test_pretrained_script_network_passes_gradcheck_with_fewer_cells_than_channels():
    ink = torch.rand(1, 1, 30, 40, dtype=torch.float64, generator=torch.Generator().manual_seed(0)) / 5

    assert torch.autograd.gradcheck(ScriptNetwork.from_pretrained().double(), ink.requires_grad_(), fast_mode=True)


def test_script_network_from_pretrained_rejects_a_model_without_one():
    with pytest.raises(MdatingError, match="is not a model file with a script network"):
        ScriptNetwork.from_pretrained(STORED_MODELS_DIRECTORY / "format1-svm.safetensors")
