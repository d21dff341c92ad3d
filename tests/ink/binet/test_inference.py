import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from mdating.errors import MdatingError
from mdating.ink.binet import binet, binet_logits, inference
from mdating.ink.binet.inference import HALO, binarize_pages_with_binet
from mdating.ink.binet.unet import UNet
from mdating.ink.binet.weights import BINET_WEIGHTS_PATH, load_binet, save_binet
from mdating.training.networks.binarizer.metrics import compute_f_measure
from tests.helpers.tensor_calls import simulate_gpu_code_paths
from tests.helpers.text_images import render_ink_coverage, render_on_parchment, to_page_tensor

MIN_F_MEASURE = 88


def score_mask(mask, ink_coverage):
    return compute_f_measure(mask, to_page_tensor(ink_coverage > 0.5, mask.device))


@pytest.fixture
def page_batch(device):
    ink_coverage = render_ink_coverage(90, 130)
    pages = [render_on_parchment(ink_coverage, background_level=level) for level in (120, 180, 240)]
    return torch.cat([to_page_tensor(page, device) for page in pages])


@pytest.mark.parametrize("shape", [(1, 1, 1, 1), (2, 1, 1, 37), (1, 1, 1400, 3)])
def test_binet_accepts_any_page_size(device, shape):
    masks = binet(torch.full(shape, 200, dtype=torch.uint8, device=device))

    assert (masks.shape, masks.dtype, masks.device.type) == (shape, torch.bool, device.type)
    assert not masks.any()


def test_binet_logits_of_floats_match_those_of_uint8(page_batch):
    torch.testing.assert_close(binet_logits(page_batch / 255), binet_logits(page_batch))


def test_binet_logits_passes_gradcheck_after_a_call_in_inference_mode():
    page = torch.rand(1, 1, 9, 11, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    with torch.inference_mode():
        binet_logits(page)

    assert torch.autograd.gradcheck(binet_logits, page.requires_grad_(), fast_mode=True)


def test_binet_logits_are_independent_of_tiling(device, monkeypatch):
    page = to_page_tensor(render_on_parchment(render_ink_coverage(603, 650)), device)
    untiled_logits = binet_logits(page)

    monkeypatch.setattr(inference, "TILE_SIZE", 224)

    torch.testing.assert_close(binet_logits(page), untiled_logits, atol=1e-3, rtol=0)


def test_halo_covers_receptive_field():
    network = load_binet(BINET_WEIGHTS_PATH, device=torch.device("cpu")).network.copy_for_inference()
    page = torch.rand(1, 1, 32, 2 * HALO + 80, generator=torch.Generator().manual_seed(0))
    perturbed_page = page.clone()
    perturbed_page[..., :32] = 50
    perturbed_page[..., -32:] = -50

    center = slice(HALO + 32, HALO + 48)
    assert torch.equal(network(page)[..., center], network(perturbed_page)[..., center])


def test_binet_on_batch_matches_single_pages(page_batch):
    single_page_masks = [binet(page) for page in page_batch.split(1)]

    assert torch.equal(binet(page_batch), torch.cat(single_page_masks))


def test_binet_is_thread_safe(page_batch):
    with ThreadPoolExecutor(3) as executor:
        concurrent_masks = list(executor.map(binet, page_batch.split(1)))

    assert torch.equal(binet(page_batch), torch.cat(concurrent_masks))


def test_binet_marks_positive_logits(page_batch):
    assert torch.equal(binet(page_batch), binet_logits(page_batch) > 0)


def test_binarize_pages_with_binet_in_padded_batch_matches_single_pages(mixed_size_pages):
    with simulate_gpu_code_paths():
        masks = binarize_pages_with_binet(mixed_size_pages)

    for grey, mask in zip(mixed_size_pages, masks, strict=True):
        assert (mask != binet(grey)).sum() <= 1  # A logit may be within rounding error of 0.


@pytest.mark.parametrize(
    ("ink_level", "font_size", "stroke_width"),
    [(60, 36, 0), (165, 36, 0), (30, 90, 4)],
    ids=["plain", "faint", "thick"],
)
def test_binet_detects_text(device, ink_level, font_size, stroke_width):
    ink_coverage = render_ink_coverage(font_size=font_size, stroke_width=stroke_width)

    mask = binet(to_page_tensor(render_on_parchment(ink_coverage, ink_level=ink_level), device))

    assert score_mask(mask, ink_coverage) > MIN_F_MEASURE


@pytest.mark.parametrize("background_level", [0, 20, 128, 200, 255])
def test_binet_finds_no_ink_on_blank_page(device, background_level):
    page = render_on_parchment(np.zeros((200, 300)), background_level=background_level)

    assert not binet(to_page_tensor(page, device)).any()


def test_binet_ignores_black_border(device):
    ink_coverage = render_ink_coverage()
    page = np.pad(render_on_parchment(ink_coverage), 100, constant_values=8)

    mask = binet(to_page_tensor(page, device))

    assert score_mask(mask[..., 100:-100, 100:-100], ink_coverage) > MIN_F_MEASURE
    assert mask.sum() - mask[..., 98:-98, 98:-98].sum() < 20


def test_binet_ignores_bleed_through(device):
    recto = render_ink_coverage()
    verso = np.roll(recto[:, ::-1], 17, axis=0)
    blurred_verso = sum(np.roll(verso, shift, (0, 1)) for shift in itertools.product((-1, 0, 1), repeat=2)) / 9

    mask = binet(to_page_tensor(render_on_parchment(np.maximum(recto, 0.4 * blurred_verso)), device))

    assert score_mask(mask, recto) > MIN_F_MEASURE


def test_binet_reports_missing_weights_file(tmp_path):
    with pytest.raises(MdatingError, match="Cannot read the binarizer weights"):
        binet(torch.zeros(1, 1, 8, 8, dtype=torch.uint8), str(tmp_path / "missing.safetensors"))


def test_binet_logits_reloads_replaced_weights_file(tmp_path):
    page = to_page_tensor(render_on_parchment(render_ink_coverage(40, 40)))
    weights_path = tmp_path / "weights.safetensors"
    save_binet(UNet(), weights_path, provenance={})
    first_logits = binet_logits(page, str(weights_path))

    save_binet(UNet(), weights_path, provenance={})

    assert not torch.equal(binet_logits(page, str(weights_path)), first_logits)
