"""The checkpoint format of all networks: a checksum, followed by the training state as `torch.save` writes it."""

import io
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import xxhash

from mdating.errors import MdatingError
from mdating.io.atomic_write import write_bytes

_FORMAT_VERSION = 1
_CHECKSUM_BYTES = 16


class TrainingState(NamedTuple):
    """Everything that a run needs to resume.

    Attributes:
        completed_step_count: The number of completed optimizer steps.
        network: The network's `state_dict`.
        optimizer: The optimizer's `state_dict`.
        task: The training task's `state_dict`.
    """

    completed_step_count: int
    network: dict[str, Any]
    optimizer: dict[str, Any]
    task: dict[str, Any]


class CheckpointFile:
    """The checkpoint of one training run.

    A checkpoint only saves time. One that is corrupt or belongs to another run is ignored, and a failure to write
    one does not stop training.

    Args:
        directory: The directory of the file. It is created when the first checkpoint is saved.
        network_name: The first part of the file's name.
        run_key: A hash of everything that determines the run's result: its data, settings and seed.

    Attributes:
        path: The path of the file.
    """

    def __init__(self, directory: Path, *, network_name: str, run_key: str) -> None:
        self.path = directory / f"{network_name}-{run_key}.checkpoint"

    def save_state(self, state: TrainingState) -> None:
        """Replace the checkpoint atomically. A write error is suppressed.

        Args:
            state: The state to save. It may hold tensors, and Python's basic types and containers.
        """
        buffer = io.BytesIO()
        torch.save(state._asdict(), buffer)
        content = buffer.getvalue()
        with suppress(MdatingError):
            write_bytes(self.path, self._compute_checksum(content) + content)

    def load_state(self, *, device: torch.device) -> TrainingState | None:
        """Read the checkpoint.

        Args:
            device: Device of the loaded tensors.

        Returns:
            The saved state, or None if the file is missing, unreadable, corrupt or another run's.
        """
        try:
            file_content = self.path.read_bytes()
        except OSError:
            return None
        checksum = file_content[:_CHECKSUM_BYTES]
        content = file_content[_CHECKSUM_BYTES:]
        if checksum != self._compute_checksum(content):
            return None
        return TrainingState(**torch.load(io.BytesIO(content), map_location=device, weights_only=True))

    def delete_file(self) -> None:
        """Delete the checkpoint, if it exists and can be deleted."""
        with suppress(OSError):
            self.path.unlink()

    def _compute_checksum(self, content: bytes) -> bytes:
        """Hash the format version and the file's name too, so that another run's file is rejected if it is renamed."""
        digest = xxhash.xxh3_128(f"{_FORMAT_VERSION}/{self.path.name}".encode())
        digest.update(content)
        return digest.digest()


def compute_run_key(settings: object, arrays: Iterable[np.ndarray]) -> str:
    """Hash the inputs of a training run.

    Args:
        settings: JSON values, including the seed.
        arrays: The training data and initial weights.

    Returns:
        32 hexadecimal digits.
    """
    digest = xxhash.xxh3_128(json.dumps(settings, sort_keys=True).encode())
    for array in arrays:
        digest.update(repr(array.shape).encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
