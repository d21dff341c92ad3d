"""Device selection, and queries of what a device supports."""

import platform
import re

import torch

from mdating.errors import MdatingError
from mdating.runtime.cpus import count_threads

#: Which code path each device type takes. Tests set the entry for "cpu" to run the GPU path without a GPU.
IS_GPU_BY_DEVICE_TYPE = {"cpu": False, "cuda": True}
_MIN_BFLOAT16_COMPUTE_CAPABILITY = (8, 0)


def check_device(tensor: torch.Tensor, *, name: str) -> None:
    """Check that a tensor is on a device type for which mdating has a code path.

    Args:
        tensor: The argument.
        name: The name of the parameter.

    Raises:
        ValueError: If `tensor` is neither on the CPU nor on a CUDA device.
    """
    if tensor.device.type not in IS_GPU_BY_DEVICE_TYPE:
        raise ValueError(f"{name} must be on the CPU or on a CUDA device, got the device {tensor.device}.")


def is_on_gpu(tensor: torch.Tensor) -> bool:
    """Check whether operations on `tensor` should take the GPU code path.

    The GPU path makes few, large calls and avoids host synchronization. The CPU path minimizes arithmetic.

    Args:
        tensor: A tensor on the CPU or on a CUDA device.

    Returns:
        True for the GPU path.

    Raises:
        ValueError: If `tensor` is on another type of device.
    """
    check_device(tensor, name="tensor")
    return IS_GPU_BY_DEVICE_TYPE[tensor.device.type]


def resolve_device(name: str | torch.device = "auto") -> torch.device:
    """Convert a device name to a device that exists.

    Args:
        name: `cpu`, `cuda`, `cuda:N`, or `auto` for CUDA when it is available and the CPU otherwise. A
            `torch.device` stands for its name.

    Returns:
        The device.

    Raises:
        MdatingError: If `name` has another form, or names a GPU that torch does not find.
    """
    name = str(name)
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise MdatingError(f"Unknown device {name!r}: use auto, cpu, cuda or cuda:N.")
    device = torch.device(name)
    if device.type == "cuda":
        gpu_count = torch.cuda.device_count()
        gpu_index = device.index or 0
        if gpu_index >= gpu_count:
            raise MdatingError(f"Device {name} is not available: the CUDA device count is {gpu_count}.")
    return device


def describe_device(device: torch.device) -> str:
    """Describe the hardware, for reports and model cards.

    Args:
        device: The device that ran the computation.

    Returns:
        The GPU's name, or the CPU's architecture and thread count.
    """
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU ({platform.machine()}), threads: {count_threads()}"


def supports_bfloat16(device: torch.device) -> bool:
    """Check whether a device has native bfloat16 arithmetic. Emulated bfloat16 is slower than float32.

    Args:
        device: The device to query.

    Returns:
        True for a CPU with AVX-512 BF16, or a GPU of compute capability 8.0 or higher.
    """
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= _MIN_BFLOAT16_COMPUTE_CAPABILITY
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def supports_onednn(device: torch.device) -> bool:
    """Check whether oneDNN's fused and 8-bit convolutions are faster than plain ones on a device.

    Args:
        device: The device to query.

    Returns:
        True for an x86 CPU with AVX2 or AVX-512.
    """
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
