"""Packing a backbone into one ZIP archive, which a model file can embed.

The archive holds JSON configuration files and weights in the safetensors format. It holds no code, no pickle and no
local path. The same backbone always produces the same bytes, so their hash can be part of a cache key.
"""

import io
import json
import pickle
import zipfile
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from mdating.errors import MdatingError
from mdating.features.backbone.files import BackboneFiles

CONFIG_FILE_NAME = "config.json"
_PROCESSOR_FILE_NAMES = ("preprocessor_config.json", "processor_config.json")
_WEIGHTS_FILE_NAME = "model.safetensors"
_SHARD_INDEX_FILE_NAME = "model.safetensors.index.json"
_PICKLED_WEIGHTS_FILE_NAME = "pytorch_model.bin"
#: The only files that an archive may hold.
ARCHIVE_MEMBER_NAMES = (CONFIG_FILE_NAME, *_PROCESSOR_FILE_NAMES, _WEIGHTS_FILE_NAME)

#: The errors that reading missing or malformed files can raise.
_INVALID_FILE_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    KeyError,
    TypeError,
    AttributeError,
    SafetensorError,
)


def create_archive(name: str, *, revision: str | None = None) -> bytes:
    """Create the archive of a backbone, and download its files if necessary.

    Args:
        name: A local directory, a Hugging Face repository such as `facebook/dinov2-small`, or a timm model name.
        revision: The commit hash, tag or branch of the repository. None selects the default branch.

    Returns:
        The content of the ZIP archive.

    Raises:
        MdatingError: If `name` is none of these, or if a file is missing, malformed or cannot be downloaded.
    """
    files = BackboneFiles(name, revision=revision)
    try:
        members = _read_config_files(files)
        members[_WEIGHTS_FILE_NAME] = _read_weights(files)
    except pickle.UnpicklingError as error:
        raise MdatingError(
            f"Cannot use the backbone {name}: its weights file holds objects other than tensors."
        ) from error
    except _INVALID_FILE_ERRORS as error:
        raise MdatingError(f"Cannot use the backbone {name}: {error}.") from error

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for member_name, content in members.items():
            # A `ZipInfo` has a constant timestamp. A plain name would get the current time.
            archive.writestr(zipfile.ZipInfo(member_name), content)
    return buffer.getvalue()


def is_timm_config(config: dict[str, Any]) -> bool:
    """Return whether a `config.json` was written by timm, and not by transformers.

    Args:
        config: The parsed file.

    Returns:
        True for timm, whose file also holds the preprocessing settings.
    """
    return "architecture" in config


def _read_config_files(files: BackboneFiles) -> dict[str, bytes]:
    """Read the configuration of the model and, for transformers, that of its image processor."""
    config_path = files.find_first_file(CONFIG_FILE_NAME)
    if config_path is None:
        raise ValueError(f"{CONFIG_FILE_NAME} is missing; save the model with save_pretrained or timm's save_for_hf")
    config = json.loads(config_path.read_bytes(), object_hook=_remove_source_path)
    members = {CONFIG_FILE_NAME: json.dumps(config).encode()}
    if is_timm_config(config):
        return members

    processor_path = files.find_first_file(*_PROCESSOR_FILE_NAMES)
    if processor_path is None:
        raise ValueError(
            f"{_PROCESSOR_FILE_NAMES[0]} is missing: the model is not an image model, or its processor was not saved"
        )
    return members | {processor_path.name: processor_path.read_bytes()}


def _remove_source_path(config: dict[str, Any]) -> dict[str, Any]:
    """Remove the directory that older releases of transformers record, which a model file must not disclose."""
    return {key: value for key, value in config.items() if key != "_name_or_path"}


def _read_weights(files: BackboneFiles) -> bytes:
    """Read the weights as one safetensors file, and convert them if they are sharded or pickled."""
    path = files.find_first_file(_WEIGHTS_FILE_NAME, _SHARD_INDEX_FILE_NAME, _PICKLED_WEIGHTS_FILE_NAME)
    if path is None:
        raise ValueError(f"the weights file, {_WEIGHTS_FILE_NAME} or {_PICKLED_WEIGHTS_FILE_NAME}, is missing")
    if path.name == _SHARD_INDEX_FILE_NAME:
        return _serialize_tensors(_load_shards(path, files))
    if path.name == _PICKLED_WEIGHTS_FILE_NAME:
        return _serialize_tensors(torch.load(path, map_location="cpu", weights_only=True))
    return path.read_bytes()


def _load_shards(index_path: Path, files: BackboneFiles) -> dict[str, Tensor]:
    shard_by_tensor_name = json.loads(index_path.read_bytes())["weight_map"]
    tensors: dict[str, Tensor] = {}
    for shard_name in sorted(set(shard_by_tensor_name.values())):
        # Only the last component is used, so that the index cannot name a file outside the backbone's directory.
        shard_path = files.find_first_file(Path(shard_name).name)
        if shard_path is None:
            raise ValueError(f"the shard {shard_name} is missing")
        tensors |= safetensors.torch.load(shard_path.read_bytes())
    return tensors


def _serialize_tensors(tensors: dict[str, Tensor]) -> bytes:
    # safetensors rejects tensors that share storage, as tied weights do, or that are not contiguous.
    copies = {name: tensor.clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()}
    return safetensors.torch.save(copies, {"format": "pt"})
