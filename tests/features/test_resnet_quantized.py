import numpy as np
import pytest
import torch

from mdating.features.resnet import resnet18
from mdating.runtime.devices import supports_onednn
from tests.helpers.ink_masks import stack_images

pytestmark = [
    pytest.mark.network,
    pytest.mark.slow,
    pytest.mark.skipif(not supports_onednn(torch.device("cpu")), reason="int8 needs an x86 CPU"),
]


@pytest.fixture(autouse=True)
def cpu_without_bfloat16(monkeypatch):
    monkeypatch.setattr("mdating.features.resnet.supports_bfloat16", lambda _: False)


@pytest.fixture(scope="module")
def tiles(grey_patch):
    """A tile of handwriting, its negative, and its binarized version."""
    return stack_images(grey_patch, 255 - grey_patch, (grey_patch > 150) * np.uint8(255))


def compute_relative_errors(tiles, *, layer=4):
    expected = resnet18(tiles, layer)
    return (resnet18(tiles, layer, reduced=True) - expected).norm(dim=1) / expected.norm(dim=1)


@pytest.mark.parametrize("layer", [1, 2, 3, 4])
def test_resnet18_in_int8_is_close_to_float32(layer, tiles):
    assert 0 < compute_relative_errors(tiles, layer=layer).max() < 0.06


@pytest.mark.parametrize("layer", [1, 2, 3, 4])
def test_resnet18_in_int8_is_independent_of_the_batch(layer, tiles):
    expected = resnet18(tiles, layer, reduced=True)[:1]

    torch.testing.assert_close(resnet18(tiles[:1], layer, reduced=True), expected, atol=1e-3, rtol=0)


def test_resnet18_in_int8_has_its_documented_error_on_faint_writing(grey_patch):
    assert compute_relative_errors(stack_images(160 + grey_patch // 8)) < 0.1


def test_resnet18_in_int8_has_its_documented_error_on_a_blank_tile(grey_patch):
    assert compute_relative_errors(stack_images(np.full_like(grey_patch, 180))) < 0.2
