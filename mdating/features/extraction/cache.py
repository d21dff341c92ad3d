"""A store of NumPy arrays on disk, which any number of processes can share."""

import io
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import numpy as np
import xxhash

from mdating.errors import MdatingError
from mdating.features.extraction.locking import acquire_file_lock
from mdating.io.atomic_write import write_bytes

_CHECKSUM_BYTE_COUNT = 16


class FeatureCache:
    """Arrays by key. Each entry is a `.npy` file with a checksum appended, and is written atomically.

    The cache never fails a run: an entry that is corrupt, or that could not be written, is a cache miss.

    Args:
        cache_directory: The root of mdating's cache.

    Attributes:
        directory: The subdirectory that holds the entries.
    """

    def __init__(self, cache_directory: Path) -> None:
        self.directory = cache_directory / "features"

    def load_array(self, key: str) -> np.ndarray | None:
        """Load an entry.

        Args:
            key: The key of the entry.

        Returns:
            The array, or None if the entry is missing, unreadable or corrupt.
        """
        try:
            file_content = self._get_path(key, ".npy").read_bytes()
        except OSError:
            return None
        payload = file_content[:-_CHECKSUM_BYTE_COUNT]
        stored_checksum = file_content[-_CHECKSUM_BYTE_COUNT:]
        if stored_checksum != _compute_checksum(key, payload):
            return None
        return np.load(io.BytesIO(payload), allow_pickle=False)

    def save_array(self, key: str, array: np.ndarray) -> None:
        """Save an entry, or do nothing if the cache cannot be written.

        Args:
            key: The key of the entry. It must be a valid file name.
            array: An array of any dtype but `object`.
        """
        buffer = io.BytesIO()
        np.save(buffer, array, allow_pickle=False)
        buffer.write(_compute_checksum(key, buffer.getvalue()))
        with suppress(MdatingError):
            write_bytes(self._get_path(key, ".npy"), buffer.getvalue())

    def acquire_lock(self, key: str, *, blocking: bool) -> AbstractContextManager[bool]:
        """Lock a key against the other jobs that share the cache. Entries can be loaded and saved without a lock.

        Args:
            key: The name of the work to lock. It must be a valid file name.
            blocking: Whether to wait while another job holds the lock.

        Returns:
            A context manager that yields whether the caller should do the work; see `acquire_file_lock`.
        """
        return acquire_file_lock(self._get_path(key, ".lock"), blocking=blocking)

    def _get_path(self, key: str, suffix: str) -> Path:
        return self.directory / key[:2] / f"{key}{suffix}"


def _compute_checksum(key: str, payload: bytes) -> bytes:
    """Hash the key with the payload, so that a valid entry under the name of another key is rejected."""
    hasher = xxhash.xxh3_128(key.encode())
    hasher.update(payload)
    return hasher.digest()
