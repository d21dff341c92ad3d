"""Writing the weights files of the binarizer and of the page analysis networks."""

from pathlib import Path

import safetensors.torch
from torch import nn

from mdating.io.atomic_write import write_bytes


def write_weights_file(path: Path, network: nn.Module, *, metadata: dict[str, str]) -> None:
    """Write a network's state as safetensors, with its convolution kernels in float16 to halve the file.

    Args:
        path: The file to write.
        network: The network, on any device.
        metadata: Text to store in the file's header.

    Raises:
        MdatingError: If the file cannot be written.
    """
    tensors = {}
    for name, tensor in network.state_dict().items():
        is_kernel = tensor.ndim == 4
        stored_tensor = tensor.half() if is_kernel else tensor
        tensors[name] = stored_tensor.cpu().contiguous()
    write_bytes(path, safetensors.torch.save(tensors, metadata))
