import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from mdating.ink.resampling import resize_image, resize_mask, shuffle_pixels, unshuffle_pixels, upsample_bilinear
from mdating.runtime.devices import IS_GPU_BY_DEVICE_TYPE


def make_size_strategy(min_length, max_length):
    return st.tuples(st.integers(min_length, max_length), st.integers(min_length, max_length))


@example(source_size=(2, 9), target_size=(15, 4), channel_count=1)
@given(source_size=make_size_strategy(1, 23), target_size=make_size_strategy(4, 40), channel_count=st.integers(1, 3))
def test_resize_image_in_uint8_matches_pillow(source_size, target_size, channel_count):
    images = np.random.default_rng(0).integers(60, 196, (2, channel_count, *source_size), dtype=np.uint8)
    planes = images.reshape(-1, *source_size)
    expected = np.array([Image.fromarray(plane).resize(target_size[::-1]) for plane in planes], int)

    resized = resize_image(torch.from_numpy(images), target_size, exact=False)

    np.testing.assert_allclose(resized.int(), expected.reshape(2, channel_count, *target_size), atol=2)


def test_resize_image_in_uint8_agrees_between_the_cpu_and_gpu_code_paths(monkeypatch):
    images = torch.randint(256, (1, 1, 97, 83), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    expected = resize_image(images, (61, 47), exact=False)

    monkeypatch.setitem(IS_GPU_BY_DEVICE_TYPE, "cpu", True)

    assert (resize_image(images, (61, 47), exact=False) != expected).float().mean() < 0.02


@given(source_size=make_size_strategy(1, 400), target_size=make_size_strategy(1, 400))
def test_resize_mask_matches_nearest_interpolation(source_size, target_size):
    mask = torch.rand(2, 1, *source_size, generator=torch.Generator().manual_seed(0)) > 0.5
    expected = F.interpolate(mask.byte(), target_size, mode="nearest-exact").bool()

    assert torch.equal(resize_mask(mask, target_size), expected)


@pytest.mark.parametrize("shape", [(2, 3, 5, 7), (1, 1, 1, 2)])
def test_upsample_bilinear_matches_interpolate(shape, device):
    maps = torch.rand(shape, device=device)

    torch.testing.assert_close(upsample_bilinear(maps, 8), F.interpolate(maps, scale_factor=8, mode="bilinear"))


@pytest.fixture(params=[(1, 1, 2, 2), (3, 1, 6, 10)])
def planes(request, device):
    """Two planes, stacked along the first axis."""
    return torch.rand(2, *request.param, device=device, requires_grad=True)


def test_unshuffle_pixels_matches_pixel_unshuffle(planes):
    assert torch.equal(unshuffle_pixels(*planes), F.pixel_unshuffle(torch.cat([*planes], 1), 2))


def test_unshuffle_pixels_returns_channels_last(planes):
    assert unshuffle_pixels(*planes).is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("memory_format", [torch.channels_last, torch.contiguous_format])
def test_shuffle_pixels_inverts_unshuffle_pixels(planes, memory_format):
    maps = unshuffle_pixels(*planes).contiguous(memory_format=memory_format)

    assert torch.equal(shuffle_pixels(maps), torch.cat([*planes], 1))


def test_shuffle_pixels_round_trip_propagates_gradients(planes):
    loss = shuffle_pixels(unshuffle_pixels(*planes)).square().sum()

    (gradient,) = torch.autograd.grad(loss, planes)

    torch.testing.assert_close(gradient, 2 * planes)
