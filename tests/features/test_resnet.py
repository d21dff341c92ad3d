import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from mdating.errors import MdatingError
from mdating.features.hinges import HingeView
from mdating.features.resnet import ResNet18View, configure_resnet_weights, load_pretrained_resnet18, resnet18
from tests.helpers.ink_masks import stack_images


@pytest.fixture(scope="module")
def torchvision_features(grey_patch):
    """The output of torchvision's unmodified network before its classifier."""
    mean = torch.tensor([0.485, 0.456, 0.406])[:, None, None]
    std = torch.tensor([0.229, 0.224, 0.225])[:, None, None]
    *layers, _ = load_pretrained_resnet18().children()
    with torch.no_grad():
        return torch.nn.Sequential(*layers)((stack_images(grey_patch) / 255 - mean) / std).flatten(1)


@pytest.mark.network
@pytest.mark.slow
def test_resnet18_in_float32_matches_torchvision(grey_patch, torchvision_features, device):
    features = resnet18(stack_images(grey_patch, device=device))

    np.testing.assert_allclose(features.cpu(), torchvision_features, atol=5e-3)


@pytest.mark.network
@pytest.mark.slow
def test_resnet18_in_reduced_precision_is_close_to_torchvision(grey_patch, torchvision_features, device):
    features = resnet18(stack_images(grey_patch, device=device), reduced=True)

    assert torch.cosine_similarity(features.cpu(), torchvision_features) > 0.999


@pytest.mark.network
@pytest.mark.slow
def test_resnet18_of_floats_matches_uint8_and_keeps_its_input(grey_patch):
    images = stack_images(grey_patch)
    float_images = images / 255

    torch.testing.assert_close(resnet18(float_images), resnet18(images), atol=1e-4, rtol=0)
    assert torch.equal(float_images, images / 255)


@pytest.mark.network
@pytest.mark.slow
def test_resnet18_passes_gradcheck():
    images = torch.rand(1, 1, 9, 11, dtype=torch.float64, generator=torch.Generator().manual_seed(0))

    assert torch.autograd.gradcheck(lambda inputs: resnet18(inputs, 1), images.requires_grad_(), fast_mode=True)


def test_load_pretrained_resnet18_rejects_a_file_of_another_format(tmp_path):
    (tmp_path / "model.safetensors").write_text("<html>Not found</html>")

    with pytest.raises(MdatingError, match="cannot be read"):
        load_pretrained_resnet18(weights=tmp_path)


@pytest.mark.slow
def test_load_pretrained_resnet18_rejects_a_directory_without_weights(tmp_path):
    with pytest.raises(MdatingError, match="cannot be read"):
        load_pretrained_resnet18(weights=tmp_path)


@pytest.mark.slow
def test_load_pretrained_resnet18_rejects_other_weights(tmp_path):
    from torchvision import models

    save_file(models.resnet18().state_dict(), tmp_path / "model.safetensors")

    with pytest.raises(MdatingError, match="different ResNet-18 weights"):
        load_pretrained_resnet18(weights=tmp_path)


@pytest.mark.slow
def test_load_pretrained_resnet18_names_the_setting_when_offline(monkeypatch):
    def raise_connection_error(*_args, **_kwargs):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_args, **_kwargs: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", raise_connection_error)

    with pytest.raises(MdatingError, match=r"ConnectionError.*features\.resnet18\.weights=DIRECTORY"):
        load_pretrained_resnet18()


def test_configure_resnet_weights_sets_the_path_of_a_resnet_view(tmp_path):
    assert configure_resnet_weights(ResNet18View(), tmp_path).weights == tmp_path


def test_configure_resnet_weights_ignores_another_view_with_a_weights_field(tmp_path):
    class WeightedHinge(HingeView):
        weights: str = "unchanged"

    assert configure_resnet_weights(WeightedHinge(), tmp_path).weights == "unchanged"
