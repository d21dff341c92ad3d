"""The serialized form of a trained script network.

It is a safetensors file with the network's state dict. The metadata entry `script` holds a JSON header with the keys
`widths`, `pitch`, `manuscripts`, `pages` and `training`. A model file embeds those bytes as the uint8 tensor
`weights/script`.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from mdating.corpus.copies.serialization import read_signatures
from mdating.corpus.copies.signature import PageSignature
from mdating.errors import MdatingError
from mdating.features.script.network import ScriptBackbone
from mdating.features.view import TrainingProvenance
from mdating.io.safetensors_reader import parse_safetensors, read_safetensors
from mdating.layers.blocks import fold_batch_norms
from mdating.layers.initialization import skip_initialization

_HEADER_METADATA_KEY = "script"
_MODEL_TENSOR_KEY = "weights/script"
#: The size of the LRU caches of parsed weights and of inference networks.
_MAX_CACHED_NETWORKS = 8


class _ParsedWeights(NamedTuple):
    header: dict[str, Any]
    state_dict: dict[str, Tensor]


@dataclass(frozen=True)
class ScriptWeights:
    """A trained script network, with a record of its training data. Instances compare by content.

    Attributes:
        content: The safetensors file. It is parsed on first use.
        signatures: The page signatures of the model file that `content` was read from, by pixel hash.
    """

    content: bytes = field(repr=False)
    signatures: Mapping[str, PageSignature] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def from_network(
        cls, network: ScriptBackbone, *, provenance: TrainingProvenance, training_settings: Mapping[str, Any]
    ) -> Self:
        """Serialize a network.

        Args:
            network: The trained network, whose batch norms are not folded.
            provenance: The manuscripts and pages that it was trained on.
            training_settings: The settings of the training run, as plain JSON values.

        Returns:
            The serialized weights.
        """
        state_dict = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
        header = {
            "widths": network.widths,
            "pitch": network.line_pitch,
            "manuscripts": list(provenance.manuscripts),
            "pages": list(provenance.pixel_hashes),
            "training": dict(training_settings),
        }
        metadata = {_HEADER_METADATA_KEY: json.dumps(header)}
        content = safetensors.torch.save(state_dict, metadata)
        return cls(content)

    @property
    def widths(self) -> tuple[int, int, int]:
        """The channels of the network's three stages."""
        return tuple(self._header["widths"])

    @property
    def line_pitch(self) -> int:
        """The distance between text lines, in pixels, that the network expects in its input."""
        return self._header["pitch"]

    @property
    def provenance(self) -> TrainingProvenance:
        """The manuscripts and pages that the network was trained on."""
        pixel_hashes = self._header["pages"]
        signatures = {key: self.signatures[key] for key in pixel_hashes if key in self.signatures}
        return TrainingProvenance(self._header["manuscripts"], pixel_hashes, signatures)

    @property
    def training_settings(self) -> dict[str, Any]:
        """The settings of the training run, as plain JSON values."""
        return self._header["training"]

    def build_network(self, device: torch.device) -> ScriptBackbone:
        """Build a new, trainable network with a copy of the weights.

        Args:
            device: The device of the network.

        Returns:
            The network, in training mode.
        """
        with skip_initialization():
            network = ScriptBackbone(self.widths, self.line_pitch)
        # The parsed tensors are cached, so the network must not share their storage.
        cached_state_dict = _parse_weights(self.content).state_dict
        state_dict = {name: tensor.to(device, copy=True) for name, tensor in cached_state_dict.items()}
        network.load_state_dict(state_dict, assign=True)
        return network

    def get_inference_network(self, device: torch.device) -> ScriptBackbone:
        """Return the network for `compute_page_embeddings`.

        Args:
            device: The device of the network.

        Returns:
            The network in evaluation mode, with its batch norms folded. It is cached, and must not be modified.
        """
        return _get_folded_network(self, device)

    @property
    def _header(self) -> dict[str, Any]:
        return _parse_weights(self.content).header


def read_script_weights(path: Path) -> ScriptWeights:
    """Read the script network that a model file embeds.

    Args:
        path: A model file, or a run directory that holds `model.safetensors`.

    Returns:
        The weights of the network.

    Raises:
        MdatingError: If the file cannot be read, is corrupt, or has no script network.
    """
    if path.is_dir():
        path = path / "model.safetensors"
    try:
        model_file = read_safetensors(path)
        content_tensor = model_file.tensors[_MODEL_TENSOR_KEY]
        weights = ScriptWeights(content_tensor.numpy().tobytes(), read_signatures(model_file.tensors))
        # Build the network now, so that corrupt weights are reported with their path.
        weights.get_inference_network(torch.device("cpu"))
    except OSError as error:
        raise MdatingError(f"Cannot read {path}: {error.strerror}.") from error
    except (KeyError, ValueError, RuntimeError, SafetensorError) as error:
        raise MdatingError(f"{path} is corrupt, or is not a model file with a script network.") from error
    return weights


@lru_cache(maxsize=_MAX_CACHED_NETWORKS)
def _parse_weights(content: bytes) -> _ParsedWeights:
    metadata, state_dict = parse_safetensors(content)
    header = json.loads(metadata[_HEADER_METADATA_KEY])
    return _ParsedWeights(header=header, state_dict=state_dict)


@lru_cache(maxsize=_MAX_CACHED_NETWORKS)
def _get_folded_network(weights: ScriptWeights, device: torch.device) -> ScriptBackbone:
    network = weights.build_network(device).eval()
    fold_batch_norms(network)
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
