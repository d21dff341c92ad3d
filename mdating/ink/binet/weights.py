"""The binarizer's weights file: safetensors, with a JSON header in its metadata."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError

from mdating.errors import MdatingError
from mdating.ink.binet.unet import UNet
from mdating.ink.weights_file import write_weights_file
from mdating.io.paths import WEIGHTS_DIRECTORY
from mdating.io.safetensors_reader import read_safetensors
from mdating.layers.initialization import skip_initialization

BINET_WEIGHTS_PATH = WEIGHTS_DIRECTORY / "binet.safetensors"
FORMAT_VERSION = 1
_METADATA_KEY = "binet"


class LoadedBinet(NamedTuple):
    """The content of a weights file.

    Attributes:
        network: The network in float32, in training mode.
        header: The file's JSON header: its format version, its architecture, and how it was trained.
    """

    network: UNet
    header: dict[str, Any]


def save_binet(network: UNet, path: Path, *, provenance: Mapping[str, object]) -> None:
    """Write a weights file.

    Args:
        network: The network, with its batch norms not folded.
        path: The file to write.
        provenance: JSON values that record how the network was trained. They are added to the header.

    Raises:
        MdatingError: If the file cannot be written.
    """
    header = {"format_version": FORMAT_VERSION, "architecture": {"widths": network.widths}, **provenance}
    write_weights_file(path, network, metadata={_METADATA_KEY: json.dumps(header)})


def load_binet(path: Path, *, device: torch.device) -> LoadedBinet:
    """Read a weights file.

    Args:
        path: A file that `save_binet` wrote.
        device: Device of the network.

    Returns:
        The network and the file's header.

    Raises:
        MdatingError: If the file is unreadable, corrupt, or of another format version.
    """
    try:
        network, header = _parse_weights_file(path)
    except OSError as error:
        raise MdatingError(f"Cannot read the binarizer weights {path}: {error.strerror or error}.") from error
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise MdatingError(f"{path} is corrupt, or is not a binarizer weights file.") from error
    return LoadedBinet(network.to(device, torch.float32), header)


def _parse_weights_file(path: Path) -> LoadedBinet:
    metadata, tensors = read_safetensors(path)
    header = json.loads(metadata[_METADATA_KEY])
    if header["format_version"] != FORMAT_VERSION:
        raise MdatingError(
            f"The binarizer weights {path} have format_version={header['format_version']!r}, "
            f"but this version of mdating requires format_version={FORMAT_VERSION}."
        )
    for name, tensor in tensors.items():
        if not tensor.isfinite().all():
            raise ValueError(f"The tensor {name!r} must be finite, but contains NaN or infinity.")
    with skip_initialization():
        network = UNet(widths=header["architecture"]["widths"])
    network.load_state_dict(tensors, assign=True)
    return LoadedBinet(network, header)
