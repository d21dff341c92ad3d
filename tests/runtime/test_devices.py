import pytest
import torch

from mdating.errors import MdatingError
from mdating.runtime.devices import is_on_gpu, resolve_device


def test_resolve_device_auto_prefers_cuda():
    assert resolve_device("auto").type == ("cuda" if torch.cuda.is_available() else "cpu")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gpu", "Unknown device 'gpu'"),
        (torch.device("meta"), "Unknown device 'meta'"),
        ("cuda:99", "cuda:99 is not available"),
    ],
)
def test_resolve_device_rejects_invalid_name(name, message):
    with pytest.raises(MdatingError, match=message):
        resolve_device(name)


def test_resolve_device_accepts_a_device_object():
    assert resolve_device(torch.device("cpu")) == torch.device("cpu")


def test_is_on_gpu_rejects_another_device_type():
    with pytest.raises(ValueError, match="must be on the CPU or on a CUDA device, got the device meta"):
        is_on_gpu(torch.zeros(1, device="meta"))
