"""Protection against overwriting the user's files.

A command may replace unmodified mdating outputs. It replaces any other file only with `--force`, and never replaces
an input. An output is recognized by its checksum. A PNG file embeds its checksum, so that a directory of masks
contains only images. Other files have theirs in a hidden manifest in their directory.
"""

import json
import os
import stat
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import xxhash

from mdating.errors import MdatingError
from mdating.io.atomic_write import write_bytes, write_text
from mdating.io.paths import check_writable, compute_file_sha256

_DEFAULT_MANIFEST_NAME = ".mdating-outputs"

# A PNG chunk consists of a length (4 bytes), a type (4 bytes), its data and a CRC (4 bytes).
_PNG_CHUNK_OVERHEAD_BYTES = 12
_PNG_END_CHUNK_BYTES = _PNG_CHUNK_OVERHEAD_BYTES  # IEND has no data
# The checksum is 32 hexadecimal digits, in a tEXt chunk directly before IEND.
_PNG_CHECKSUM_KEYWORD = b"mdating\0"
_PNG_CHECKSUM_CHUNK_BYTES = _PNG_CHUNK_OVERHEAD_BYTES + len(_PNG_CHECKSUM_KEYWORD) + 32


@dataclass(frozen=True)
class OutputManifest:
    """The files that mdating wrote in one directory, stored as one JSON array `[name, checksum]` per line.

    Attributes:
        path: The manifest file. The names in it are relative to its directory.
    """

    path: Path

    def read_entries(self) -> list[tuple[str, str]]:
        """Read the manifest, and skip corrupt lines.

        Returns:
            The pairs `(name, checksum)`, in which a name can repeat. A missing or unreadable manifest has none.
        """
        if not (os.access(self.path, os.R_OK) and self.path.is_file()):
            return []
        entries = []
        for line in self.path.read_bytes().splitlines():
            with suppress(ValueError, TypeError):
                name, checksum = json.loads(line)
                entries.append((str(name), str(checksum)))
        return entries

    def is_unmodified(self, path: Path) -> bool:
        """Check whether a file still has content that mdating wrote.

        Args:
            path: An existing file in the manifest's directory, or below it.

        Returns:
            True if the manifest lists `path` with its current checksum.
        """
        directory = self.path.parent
        checksums = {checksum for name, checksum in self.read_entries() if directory / name == path}
        return bool(checksums) and compute_file_sha256(path) in checksums

    def append_entry(self, name: str, checksum: str) -> None:
        """Record one file. Several processes may append concurrently.

        A failure is ignored: its only effect is that the next run asks for `--force`.

        Args:
            name: The path of the file, relative to the manifest's directory.
            checksum: Its SHA-256.
        """
        with suppress(OSError), self.path.open("a") as file:
            file.write(json.dumps([name, checksum]) + "\n")

    def replace_entries(self, entries: Iterable[tuple[str, str]]) -> None:
        """Rewrite the manifest atomically.

        Args:
            entries: The pairs `(name, checksum)` that it is to contain.

        Raises:
            MdatingError: If the manifest cannot be written.
        """
        write_text(self.path, "".join(json.dumps(entry) + "\n" for entry in entries))


class OverwriteGuard:
    """Checks and records the files that one command writes.

    Args:
        input_paths: The files that the command reads. None, URLs and missing files are ignored.
        force: Whether files other than unmodified outputs may be replaced. Inputs never may.
    """

    def __init__(self, input_paths: Iterable[str | Path | None], *, force: bool) -> None:
        self.force = force
        self._input_ids = set()
        for path in filter(None, input_paths):
            with suppress(OSError, ValueError):
                self._input_ids.add(_get_file_id(Path(path).stat()))

    def check_paths(self, paths: Iterable[Path | None], *, manifest: OutputManifest | None = None) -> None:
        """Check that outputs can be written. Call this before the work that produces them.

        Args:
            paths: The output files. None is ignored.
            manifest: The record of earlier outputs. The default is the one in each file's directory.

        Raises:
            MdatingError: If a path is repeated, is not writable, or holds a file that must not be replaced.
        """
        resolved_paths = set()
        writable_directories = set()
        for path in filter(None, paths):
            resolved_path = os.path.realpath(path)
            if resolved_path in resolved_paths:
                raise MdatingError(f"Two outputs would be written to {path}: use another path for one of them.")
            resolved_paths.add(resolved_path)
            if path.parent not in writable_directories:
                check_writable(path)
                writable_directories.add(path.parent)
            self._check_replaceable(path, manifest or _get_default_manifest(path))

    @contextmanager
    def track_write(self, path: Path, *, manifest: OutputManifest | None = None) -> Iterator[None]:
        """Check `path` on entry, and record its checksum on exit.

        The check is repeated here because a file may have been created at `path` since `check_paths`.

        Args:
            path: The file that the context writes.
            manifest: The record of outputs. The default is the one in the directory of `path`.

        Yields:
            Nothing.

        Raises:
            MdatingError: If `path` cannot be written or must not be replaced.
        """
        manifest = manifest or _get_default_manifest(path)
        self.check_paths([path], manifest=manifest)
        yield
        if path.exists():
            manifest.append_entry(path.name, compute_file_sha256(path))

    def write_png(self, path: Path, content: bytes) -> None:
        """Write a PNG file atomically, with its checksum embedded.

        Args:
            path: The destination.
            content: The encoded image.

        Raises:
            MdatingError: If `path` cannot be written or must not be replaced.
        """
        self.check_paths([path])
        body = content[:-_PNG_END_CHUNK_BYTES]
        end_chunk = content[-_PNG_END_CHUNK_BYTES:]
        write_bytes(path, body + _make_checksum_chunk(body) + end_chunk)

    def _check_replaceable(self, path: Path, manifest: OutputManifest) -> None:
        try:
            status = path.stat()
        except FileNotFoundError:
            # A broken symbolic link still belongs to the user.
            if not path.is_symlink():
                return
        except OSError as error:
            raise MdatingError(f"Cannot write {path}: {error.strerror}.") from error
        else:
            if not stat.S_ISREG(status.st_mode):
                raise MdatingError(f"Cannot write {path}: it is a directory or a device, not a file.")
            if _get_file_id(status) in self._input_ids:
                raise MdatingError(f"Writing {path} would replace an input: use another path.")

        if not (self.force or _is_unmodified_output(path, manifest)):
            raise MdatingError(
                f"{path} exists, and is not an unmodified output of mdating: "
                "use another path, or add --force to replace it."
            )


def is_unmodified_output_png(path: Path) -> bool:
    """Check whether a file is a PNG that `OverwriteGuard.write_png` wrote, and that has not changed since.

    Args:
        path: Any path.

    Returns:
        True if the embedded checksum matches the content.
    """
    try:
        if path.suffix != ".png" or not path.is_file():
            return False
        content = path.read_bytes()[:-_PNG_END_CHUNK_BYTES]
    except OSError:
        return False
    body = content[:-_PNG_CHECKSUM_CHUNK_BYTES]
    return content[-_PNG_CHECKSUM_CHUNK_BYTES:] == _make_checksum_chunk(body)


def _is_unmodified_output(path: Path, manifest: OutputManifest) -> bool:
    # mdating creates neither symbolic links nor read-only files, so these are the user's changes.
    if path.is_symlink() or not os.access(path, os.R_OK | os.W_OK):
        return False
    return is_unmodified_output_png(path) or manifest.is_unmodified(path)


def _make_checksum_chunk(body: bytes) -> bytes:
    """Build the PNG tEXt chunk that holds the checksum of `body`."""
    chunk_type = b"tEXt"
    chunk_data = _PNG_CHECKSUM_KEYWORD + xxhash.xxh3_128_hexdigest(body).encode()
    crc = zlib.crc32(chunk_type + chunk_data)
    return struct.pack(">I", len(chunk_data)) + chunk_type + chunk_data + struct.pack(">I", crc)


def _get_default_manifest(path: Path) -> OutputManifest:
    return OutputManifest(path.parent / _DEFAULT_MANIFEST_NAME)


def _get_file_id(status: os.stat_result) -> tuple[int, int]:
    """Identify a file by device and inode, which links and case-insensitive names share."""
    return status.st_dev, status.st_ino
