import kornia
import numpy as np
import pytest
import torch

from mdating.ink.filters import gaussian_blur, make_reflection_indices
from mdating.runtime.devices import IS_GPU_BY_DEVICE_TYPE


@pytest.mark.parametrize("uses_gpu_code_path", [False, True])
def test_gaussian_blur_matches_kornia(uses_gpu_code_path, device, monkeypatch):
    monkeypatch.setitem(IS_GPU_BY_DEVICE_TYPE, device.type, uses_gpu_code_path)
    maps = torch.from_numpy(np.random.default_rng(0).random((2, 3, 9, 30), np.float32))
    with torch.device("cpu"):
        expected = kornia.filters.gaussian_blur2d(maps, (25, 7), (4.8, 1.2), "replicate")

    blurred = gaussian_blur(maps.to(device), (4.8, 1.2), truncate=2.5)

    np.testing.assert_allclose(blurred.cpu(), expected, atol=1e-6)


@pytest.mark.parametrize("length", [1, 2, 7])
@pytest.mark.parametrize(("repeat_edge", "numpy_mode"), [(False, "reflect"), (True, "symmetric")])
def test_make_reflection_indices_matches_numpy_pad(length, repeat_edge, numpy_mode, device):
    indices = make_reflection_indices(length, 9, device=device, repeat_edge=repeat_edge)

    assert indices.tolist() == np.pad(np.arange(length), 9, numpy_mode).tolist()
