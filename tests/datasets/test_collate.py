import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision import tv_tensors

from mdating.datasets import collate_pages


@given(st.lists(st.tuples(st.integers(1, 6), st.integers(1, 6)), min_size=1, max_size=4))
def test_collate_pages_keeps_pixels_and_marks_padding(sizes):
    generator = torch.Generator().manual_seed(0)
    images = [torch.randint(1, 255, (3, *size), dtype=torch.uint8, generator=generator) for size in sizes]
    batch = collate_pages([(image, index) for index, image in enumerate(images)])
    assert batch.targets.tolist() == list(range(len(sizes)))
    assert torch.equal(batch.valid_mask, batch.images[:, :1] != 255)
    for image, padded_image, (height, width) in zip(images, batch.images, batch.sizes, strict=True):
        assert torch.equal(padded_image[:, :height, :width], image)


@pytest.mark.parametrize(
    ("dtype", "fill", "expected"),
    [(torch.uint8, None, 255), (torch.float32, None, 1), (torch.bool, None, False), (torch.float32, 0, 0)],
)
def test_collate_pages_pads_with_background_or_fill(dtype, fill, expected):
    samples = [(tv_tensors.Image(torch.ones(1, length, length, dtype=dtype)), 0) for length in (1, 2)]
    images = collate_pages(samples, fill=fill).images
    assert images.dtype == dtype
    assert images[0, 0, 1, 1] == expected


@pytest.mark.parametrize(("dtype", "ink_value"), [(torch.uint8, 255), (torch.float32, 1)])
def test_collate_pages_adds_no_ink_to_converted_masks(dtype, ink_value):
    masks = [ink_value * torch.eye(length, dtype=dtype)[None] for length in (3, 5)]
    images = collate_pages([(mask, 0) for mask in masks]).images
    assert images.count_nonzero((1, 2, 3)).tolist() == [3, 5]


def test_collate_pages_converts_pil_images():
    batch = collate_pages([(Image.new("RGB", (3, 2), (1, 2, 3)), 0)])
    assert batch.images.shape == (1, 3, 2, 3)
    assert batch.images[0, :, 0, 0].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("images", "error_type", "message"),
    [
        ([], ValueError, "at least one"),
        (["page.jpg"], TypeError, "got str"),
        ([torch.zeros(2, 2)], ValueError, r"got \(2, 2\)"),
        ([torch.zeros(1, 2, 2), torch.zeros(3, 2, 2)], ValueError, "one dtype and channel count"),
        ([torch.zeros(1, 2, 2), torch.zeros(1, 2, 2, dtype=torch.uint8)], ValueError, "torch.uint8"),
    ],
)
def test_collate_pages_rejects_invalid_images(images, error_type, message):
    with pytest.raises(error_type, match=message):
        collate_pages([(image, 0) for image in images])
