"""The convolutions of third-party backbones, which run under `DisableTF32`."""

import pytest
import torch
from torch import nn

from mdating.layers.precision import DisableTF32


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("padding", ["valid", "same"])
@pytest.mark.parametrize(("kernel_size", "dilation"), [(3, 1), ((2, 5), 1), ((4, 3), (3, 2))])
def test_disable_tf32_supports_named_padding(padding, kernel_size, dilation):
    conv = nn.Conv2d(2, 3, kernel_size, padding=padding, dilation=dilation)
    images = torch.rand(2, 2, 12, 11, generator=torch.Generator().manual_seed(0))
    expected = conv(images)
    with DisableTF32():
        torch.testing.assert_close(conv(images), expected)
