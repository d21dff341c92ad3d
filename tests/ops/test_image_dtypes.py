import pytest
import torch

from mdating.ops.image_dtypes import convert_to_grey_levels, convert_to_uint8, convert_to_unit_range


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32, torch.float64])
def test_convert_to_uint8_recovers_every_grey_level(dtype):
    grey_levels = torch.arange(256, dtype=torch.uint8)
    assert torch.equal(convert_to_uint8((grey_levels / 255).to(dtype)), grey_levels)


@pytest.mark.parametrize("convert", [convert_to_grey_levels, convert_to_unit_range])
def test_float_conversions_agree_for_uint8_and_floats(convert):
    grey_levels = torch.arange(256, dtype=torch.uint8)
    torch.testing.assert_close(convert(grey_levels / 255), convert(grey_levels))


@pytest.mark.parametrize("convert", [convert_to_grey_levels, convert_to_unit_range])
def test_float_conversions_preserve_gradients(convert):
    images = torch.linspace(0, 1, 5, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(convert, images)
