import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mdating.ink import morphing
from mdating.ink.morphing import compute_displacement_field, morph, morph_pages
from tests.helpers.tensor_calls import simulate_gpu_code_paths
from tests.helpers.text_images import BUCKET_PAGE_SIZES, DEVICE_TEST_SETTINGS, make_noise_pages

FIELD_SETTINGS = [(1, 8), (2.5, 12), (1, 2)]


def compute_large_field(displacement, radius, device):
    page = torch.zeros(1, 1, 1200, 1200, device=device)
    return compute_displacement_field(page, displacement=displacement, radius=radius)[0]


@pytest.fixture
def rectangle_mask(device):
    mask = torch.zeros(1, 1, 60, 60, dtype=torch.bool, device=device)
    mask[..., 20:40, 10:50] = True
    return mask


@pytest.mark.parametrize(("displacement", "radius"), FIELD_SETTINGS)
def test_compute_displacement_field_has_requested_mean_length(displacement, radius, device):
    field = compute_large_field(displacement, radius, device)

    assert field.square().sum(0).sqrt().mean().item() == pytest.approx(displacement, rel=0.01)


@pytest.mark.parametrize(("displacement", "radius"), FIELD_SETTINGS)
def test_compute_displacement_field_has_gaussian_autocorrelation(displacement, radius, device):
    field = compute_large_field(displacement, radius, device)

    # White noise that is smoothed with exp(-k²/r²) has the autocorrelation exp(-lag²/2r²).
    variance = field.square().mean()
    for lag in (radius // 2, radius, 2 * radius):
        for dim in (1, 2):
            correlation = (field * field.roll(lag, dim)).mean() / variance
            assert correlation.item() == pytest.approx(np.exp(-(lag**2) / (2 * radius**2)), abs=0.04)


@pytest.mark.parametrize("shape", [(1, 3, 1301, 903), (2, 1, 37, 50), (1, 1, 1, 1)])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_morph_matches_opencv_remap(shape, dtype, device):
    pixels = np.random.default_rng(0).integers(0, 256, shape).astype(dtype)
    pages = torch.from_numpy(pixels).to(device)
    fields = compute_displacement_field(pages, seed=3).cpu().numpy()

    morphed_pages = morph(pages, seed=3).cpu().numpy()

    y, x = np.indices(shape[2:], dtype=np.float32)
    for page, (dx, dy), morphed in zip(pixels, fields, morphed_pages, strict=True):
        expected = [cv2.remap(plane, x + dx, y + dy, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE) for plane in page]
        assert np.abs(morphed.astype(float) - expected).max() <= 2


def test_morph_keeps_bool_dtype(rectangle_mask):
    assert morph(rectangle_mask, seed=1).dtype == torch.bool


def test_morph_is_determined_by_seed(rectangle_mask):
    morphed = morph(rectangle_mask, seed=1)

    assert torch.equal(morphed, morph(rectangle_mask, seed=1))
    assert not torch.equal(morphed, morph(rectangle_mask, seed=2))


def test_morph_approximately_preserves_ink_area(rectangle_mask):
    assert morph(rectangle_mask, seed=1).sum().item() == pytest.approx(800, rel=0.1)


@DEVICE_TEST_SETTINGS
@given(sizes=BUCKET_PAGE_SIZES, radius=st.sampled_from([2, 8]))
def test_morph_pages_in_padded_batch_matches_single_pages(device, sizes, radius):
    pages = make_noise_pages(sizes, device)

    with simulate_gpu_code_paths():
        morphed_pages = morph_pages(pages, range(len(pages)), displacement=2, radius=radius)

    for seed, (page, morphed) in enumerate(zip(pages, morphed_pages, strict=True)):
        differences = (morphed.int() - morph(page, displacement=2, radius=radius, seed=seed).int()).abs()
        assert differences.max() <= 1
        assert differences.sum() <= 1 + 0.01 * differences.numel()


def test_morph_passes_gradcheck_over_several_strips(monkeypatch):
    monkeypatch.setitem(morphing._STRIP_PIXELS, "cpu", 30)
    pages = torch.from_numpy(np.random.default_rng(0).random((2, 2, 13, 6)))

    assert torch.autograd.gradcheck(lambda pages: morph(pages, 1.5, 4), pages.requires_grad_(), fast_mode=True)


def test_morph_takes_one_page_without_batch_axis(rectangle_mask):
    assert torch.equal(morph(rectangle_mask[0], seed=1), morph(rectangle_mask, seed=1)[0])


def test_morph_with_nearest_interpolation_creates_no_new_labels(rectangle_mask):
    labels = rectangle_mask.byte() * 7

    assert morph(labels, interpolation="nearest").unique().tolist() == [0, 7]
