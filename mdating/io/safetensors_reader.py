"""Reading safetensors files from any path. `safetensors.safe_open` rejects paths that are not UTF-8."""

import json
from pathlib import Path
from typing import NamedTuple

import safetensors.torch
import torch

from mdating.io.git_lfs import check_not_lfs_pointer

# A safetensors file starts with the length of its JSON header, as a little-endian 64-bit integer.
_LENGTH_FIELD_BYTES = 8
_MAX_HEADER_BYTES = 100_000_000  # the limit that the format sets


class SafetensorsContent(NamedTuple):
    """The content of a safetensors file.

    Attributes:
        metadata: The strings in the header's `__metadata__`.
        tensors: The tensors by name, on the CPU.
    """

    metadata: dict[str, str]
    tensors: dict[str, torch.Tensor]


def read_safetensors(path: Path) -> SafetensorsContent:
    """Read a safetensors file. A file of another type is rejected before it is loaded into memory.

    Args:
        path: The file to read.

    Returns:
        Its metadata and tensors.

    Raises:
        MdatingError: If the file is a Git LFS pointer.
        OSError: If the file cannot be read.
        ValueError: If the file has no safetensors header.
        safetensors.SafetensorError: If the file is corrupt.
    """
    check_not_lfs_pointer(path)
    with open(path, "rb") as file:  # noqa: PTH123 (users may pass a string)
        header_length = int.from_bytes(file.read(_LENGTH_FIELD_BYTES), "little")
        if not 0 < header_length <= _MAX_HEADER_BYTES:
            raise ValueError(f"the safetensors header length must be in [1, {_MAX_HEADER_BYTES}], got {header_length}")
        file.seek(0)
        return parse_safetensors(file.read())


def parse_safetensors(content: bytes) -> SafetensorsContent:
    """Parse a safetensors file that is in memory.

    Args:
        content: The bytes of the file.

    Returns:
        Its metadata and tensors.

    Raises:
        safetensors.SafetensorError: If `content` is corrupt.
    """
    with torch.device("cpu"):
        tensors = safetensors.torch.load(content)
    header_length = int.from_bytes(content[:_LENGTH_FIELD_BYTES], "little")
    header = json.loads(content[_LENGTH_FIELD_BYTES : _LENGTH_FIELD_BYTES + header_length])
    return SafetensorsContent(header.get("__metadata__") or {}, tensors)
