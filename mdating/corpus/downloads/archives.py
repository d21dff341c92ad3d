"""Unpacking of ZIP and tar archives, without writing outside the destination or replacing a file."""

import filecmp
import lzma
import os
import shutil
import tarfile
import zipfile
import zlib
from pathlib import Path

from mdating.errors import MdatingError

_ZIP_SUFFIX = ".zip"
_ARCHIVE_SUFFIXES = (_ZIP_SUFFIX, ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_INVALID_ARCHIVE_ERRORS = (
    tarfile.TarError,
    zipfile.BadZipFile,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    NotImplementedError,
)


def unpack_file(path: Path, output_directory: Path, *, nested_level_count: int = 1) -> None:
    """Unpack an archive into a subdirectory that is named after it, or copy any other file into the directory.

    Args:
        path: The file, which is kept.
        output_directory: An existing temporary directory.
        nested_level_count: The number of levels of archives inside the archive that are also unpacked.

    Raises:
        MdatingError: If the archive is corrupt, or has a symbolic link, a device, or a path outside the destination.
    """
    suffix = _find_archive_suffix(path)
    if not suffix:
        shutil.copyfile(path, output_directory / path.name)
        return

    archive_directory = output_directory / path.name[: -len(suffix)]
    try:
        if suffix == _ZIP_SUFFIX:
            _unpack_zip(path, archive_directory)
        else:
            with tarfile.open(path) as archive:
                archive.extractall(archive_directory, filter=_check_tar_member)
    except _INVALID_ARCHIVE_ERRORS as error:
        raise MdatingError(f"Cannot unpack {path.name}: {error}.") from error

    if nested_level_count:
        for nested_path in filter(_find_archive_suffix, _list_files(archive_directory)):
            unpack_file(nested_path, nested_path.parent, nested_level_count=nested_level_count - 1)
            nested_path.unlink()


def move_files(source_directory: Path, output_directory: Path) -> list[str]:
    """Move a tree of files into another one.

    Args:
        source_directory: The tree to move.
        output_directory: The destination, on the same file system. Its other files are kept.

    Returns:
        The relative paths of the files.

    Raises:
        MdatingError: If the destination has one of the paths with different content. Nothing is moved then.
    """
    relative_paths = [path.relative_to(source_directory) for path in _list_files(source_directory)]
    for relative_path in relative_paths:
        output_path = output_directory / relative_path
        if os.path.lexists(output_path) and not filecmp.cmp(
            source_directory / relative_path, output_path, shallow=False
        ):
            raise MdatingError(f"{output_path} differs from the downloaded file. Move or delete it, and try again.")
    for relative_path in relative_paths:
        output_path = output_directory / relative_path
        output_path.parent.mkdir(parents=True, exist_ok=True)
        (source_directory / relative_path).replace(output_path)
    return [path.as_posix() for path in relative_paths]


def _find_archive_suffix(path: Path) -> str:
    if path.name.startswith("."):  # Such as the "._1300.zip" in which macOS stores a file's attributes.
        return ""
    return next((suffix for suffix in _ARCHIVE_SUFFIXES if path.name.lower().endswith(suffix)), "")


def _list_files(directory: Path) -> list[Path]:
    return sorted(filter(Path.is_file, directory.rglob("*")))


def _unpack_zip(path: Path, output_directory: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if not (output_directory / name).resolve().is_relative_to(output_directory.resolve()):
                raise zipfile.BadZipFile(f"{name!r} would be extracted outside the destination")
        archive.extractall(output_directory)


def _check_tar_member(member: tarfile.TarInfo, output_directory: str) -> tarfile.TarInfo | None:
    if member.issym():
        raise tarfile.TarError(f"{member.name!r} is a symbolic link")
    return tarfile.data_filter(member, output_directory)
