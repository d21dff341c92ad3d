import pytest
import torch
import torch.nn.functional as F

from mdating.ink.binet.inference import binarize_pages_with_binet, binet
from mdating.runtime.devices import supports_onednn
from tests.helpers.text_images import render_ink_coverage, render_on_parchment, to_page_tensor


@pytest.mark.skipif(not supports_onednn(torch.device("cpu")), reason="needs an x86 CPU")
@pytest.mark.parametrize(("background_level", "ink_level"), [(200, 60), (255, 0), (230, 180), (90, 30), (200, 200)])
def test_quantized_unet_differs_from_float32_only_at_stroke_edges(background_level, ink_level):
    page = render_on_parchment(render_ink_coverage(243, 401), background_level=background_level, ink_level=ink_level)
    grey = to_page_tensor(page)
    expected = binet(grey)
    dilated = F.max_pool2d(expected.float(), 3, 1, 1)
    eroded = -F.max_pool2d(-expected.float(), 3, 1, 1)

    (mask,) = binarize_pages_with_binet([grey], int8=True)

    is_different = mask != expected
    assert is_different.sum() <= 0.02 * expected.sum()
    assert not (is_different & (dilated == eroded)).any()
