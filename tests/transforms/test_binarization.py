import numpy as np
import pytest
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2
from torchvision.transforms.v2.functional import pil_to_tensor

from mdating.ink.binet import binet
from mdating.ink.thresholds import otsu, sauvola
from mdating.transforms import Binarize, ElasticMorphing
from mdating.transforms.samples import convert_to_grey_batch


@pytest.mark.parametrize("binarize", [binet, otsu, sauvola])
def test_binarize_matches_function_for_every_input_type(binarize, text_image):
    transform = Binarize(binarize.__name__)
    expected = binarize(pil_to_tensor(text_image.convert("L"))[None])[0]
    pixels = pil_to_tensor(text_image)

    assert 0 < expected.float().mean() < 0.5
    assert torch.equal(pil_to_tensor(transform(text_image)), expected)
    assert torch.equal(transform(pixels), expected)
    assert torch.equal(transform(pil_to_tensor(text_image.convert("L"))[0]), expected[0])
    assert torch.equal(transform(pixels.expand(2, 1, -1, -1, -1) / 255), expected.expand(2, 1, -1, -1, -1))


def test_convert_to_grey_batch_matches_pillow():
    pixels = torch.from_numpy(np.random.default_rng(0).integers(0, 256, (3, 200, 200), dtype=np.uint8))
    expected = pil_to_tensor(v2.functional.to_pil_image(pixels).convert("L"))

    assert torch.equal(convert_to_grey_batch(pixels)[0], expected)


def test_binarize_keeps_image_type_and_leaves_other_items(text_image):
    mask = tv_tensors.Mask(torch.arange(60 * 80).view(60, 80))

    ink, output_mask, year = Binarize("otsu")(tv_tensors.Image(text_image), mask, 1300)

    assert type(ink) is tv_tensors.Image
    assert output_mask is mask
    assert year == 1300


def test_binarize_passes_options_to_function(text_image):
    grey = pil_to_tensor(text_image.convert("L"))[None]

    assert torch.equal(Binarize("sauvola", window=5, k=0.4)(grey), sauvola(grey, window=5, k=0.4))


def test_binarize_rejects_option_of_other_method():
    with pytest.raises(TypeError, match="got window=5"):
        Binarize("otsu", window=5)


@pytest.mark.parametrize("index", [0, 1, 2])
def test_binarize_composes_with_torchvision(index, text_image):
    transforms = [Binarize("otsu"), ElasticMorphing(), v2.RandomCrop(48), v2.ToDtype(torch.float32, scale=True)]
    transforms.insert(index, v2.ToImage())

    ink = v2.Compose(transforms)(text_image)

    assert ink.shape == (1, 48, 48)
    assert ink.unique().tolist() == [0, 1]
    assert ink.mean() < 0.5
