import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from mdating.features import soft_hinge as soft_hinge_module
from mdating.features.contours import Contours
from mdating.features.extraction.pipeline import FeaturePipeline
from mdating.features.hinges import HingeView, hinge
from mdating.features.soft_hinge import SoftHingeView, soft_hinge
from mdating.ink.binet import binet_logits
from tests.helpers.ink_masks import stack_images


def draw_probabilities(*shape, seed=0):
    return torch.rand(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed), device="cpu")


@given(
    seed=st.integers(0, 99),
    height=st.integers(1, 30),
    density=st.floats(0.1, 0.9),
    leg=st.integers(1, 8),
    bins=st.integers(2, 30),
)
def test_soft_hinge_of_masks_with_sharp_bins_is_the_exact_hinge(seed, height, density, leg, bins):
    masks = draw_probabilities(2, 1, height, 17, seed=seed) < density

    histograms = soft_hinge(masks.double(), leg=leg, bins=bins, softness=1e-5)

    torch.testing.assert_close(histograms.float(), hinge(Contours(masks), leg=leg, bins=bins))


def test_soft_hinge_of_binet_probabilities_is_close_to_the_exact_hinge(grey_page, device):
    logits = binet_logits(stack_images(grey_page[150:350, 100:400], device=device))

    intersection = torch.minimum(soft_hinge(logits.sigmoid()), hinge(Contours(logits > 0))).sum()

    assert intersection > 0.85


def test_soft_hinge_passes_gradcheck():
    assert torch.autograd.gradcheck(soft_hinge, draw_probabilities(2, 1, 7, 8).requires_grad_(), fast_mode=True)


@pytest.mark.parametrize("density", [0, 0.3, 1])
def test_soft_hinge_has_finite_gradients_on_binary_ink(density):
    ink = (draw_probabilities(1, 1, 20, 20) < density).float().requires_grad_()

    soft_hinge(ink).square().sum().backward()

    assert ink.grad.isfinite().all()


def test_soft_hinge_is_independent_of_its_strips(monkeypatch):
    ink = draw_probabilities(2, 1, 70, 9)
    expected = soft_hinge(ink, leg=3)

    monkeypatch.setitem(soft_hinge_module._STRIP_PIXELS, "cpu", 1)

    torch.testing.assert_close(soft_hinge(ink, leg=3), expected)


def test_soft_hinge_is_independent_of_padding_with_background():
    ink = draw_probabilities(1, 1, 12, 9)

    torch.testing.assert_close(soft_hinge(F.pad(ink, (0, 10, 0, 10))), soft_hinge(ink), atol=1e-3, rtol=0)


def test_soft_hinge_of_a_blank_page_is_zero(device):
    assert not soft_hinge(torch.zeros(1, 1, 5, 5, device=device)).any()


def test_soft_hinge_rejects_a_uint8_mask_of_zeros_and_ones():
    with pytest.raises(ValueError, match="ink must be 255 on ink if its dtype is uint8, got a maximum of 1"):
        soft_hinge(torch.eye(5, dtype=torch.uint8)[None, None])


@pytest.mark.slow
def test_soft_hinge_view_is_close_to_the_hinge_view(pages, preprocessing):
    views = {"hinge": HingeView(), "soft_hinge": SoftHingeView()}
    pipeline = FeaturePipeline(preprocessing.clone(survey=False), views, torch.device("cpu"))

    ((_, result),) = pipeline.extract_features(pages[:1])

    assert torch.minimum(result.features["hinge"], result.features["soft_hinge"]).sum() > 0.85
