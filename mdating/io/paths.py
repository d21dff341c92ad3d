"""Locations of the cache and the shipped weights, and checks on paths."""

import hashlib
import os
import tempfile
from functools import cache
from pathlib import Path

import platformdirs

from mdating.errors import MdatingError

#: The directory of the shipped model and network weights.
WEIGHTS_DIRECTORY = Path(__file__).parents[1] / "weights"


def find_project_directory(name: str) -> Path:
    """Locate a data directory, which is inside the package in a wheel, and in its parent directory in a checkout.

    Args:
        name: "conf" or "catalogues".

    Returns:
        The directory.
    """
    package_directory = Path(__file__).resolve().parents[1]
    if (package_directory / name).is_dir():
        return package_directory / name
    return package_directory.parent / name


def get_default_cache_directory() -> Path:
    """Return the user's cache directory for features, downloads and the generated sample."""
    return platformdirs.user_cache_path("mdating")


def get_temporary_cache_directory() -> Path:
    """Return a substitute for the cache directory, which is deleted when the process exits."""
    return Path(_create_temporary_directory().name)


def resolve_writable_cache(directory: Path) -> Path:
    """Select a writable location for one subdirectory of the cache.

    Args:
        directory: The preferred location. It does not have to exist.

    Returns:
        `directory` if it is writable, and otherwise a temporary directory of the same name.
    """
    try:
        check_writable(directory / "entry")
    except MdatingError:
        return get_temporary_cache_directory() / directory.name
    return directory


def check_writable(path: Path) -> None:
    """Check that a file can be created, by writing a temporary file in its nearest existing ancestor.

    Args:
        path: The file to be written later. Neither it nor its parent directories are created.

    Raises:
        MdatingError: If the temporary file cannot be written.
    """
    directory = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
    try:
        with tempfile.TemporaryFile(dir=directory, prefix=".", buffering=0) as probe_file:
            probe_file.write(b"\0")
    except NotADirectoryError as error:
        raise MdatingError(f"Cannot write {path}: {directory} is a file, not a directory.") from error
    except OSError as error:
        raise MdatingError(f"Cannot write {path}: {error.strerror}.") from error


def compute_file_sha256(path: Path) -> str:
    """Hash the content of a file.

    Args:
        path: The file to read.

    Returns:
        Its SHA-256, in hexadecimal.

    Raises:
        OSError: If the file cannot be read.
    """
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def get_file_version(path: Path) -> tuple[int, ...]:
    """Return a memoization key that changes when a file is modified or replaced.

    Args:
        path: An existing file.

    Returns:
        Its inode, size, modification time and status change time.

    Raises:
        OSError: If the file does not exist.
    """
    file_stat = path.stat()
    return file_stat.st_ino, file_stat.st_size, file_stat.st_mtime_ns, file_stat.st_ctime_ns


def resolve_weights_file(path: Path) -> Path:
    """Locate a model or weights file, which the user may name by its directory.

    Args:
        path: A file or a directory.

    Returns:
        `path / "model.safetensors"` for a directory, and otherwise `path`.
    """
    if os.path.isdir(path):  # noqa: PTH112 (this never raises)
        return path / "model.safetensors"
    return path


@cache
def _create_temporary_directory() -> tempfile.TemporaryDirectory[str]:
    """Create the directory once; the cached object keeps it from being deleted early."""
    return tempfile.TemporaryDirectory(prefix="mdating-")
