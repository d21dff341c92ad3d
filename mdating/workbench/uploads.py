"""Storage of the files that the browser uploads."""

import asyncio
import hashlib
import os
import re
import shutil
import uuid
from http import HTTPStatus
from pathlib import Path, PurePosixPath

from fastapi import HTTPException, Request

from mdating.io.atomic_write import write_atomically

MAX_UPLOAD_GIGABYTES = 1
MAX_UPLOAD_BYTES = MAX_UPLOAD_GIGABYTES * 10**9
UPLOAD_TOO_LARGE_MESSAGE = (
    f"the file exceeds the upload limit of {MAX_UPLOAD_GIGABYTES} GB. Add it by its path instead."
)
_SAFE_SUFFIX_PATTERN = re.compile(r"\.[a-z0-9]{1,12}")
_FILE_NAME_HASH_LENGTH = 32
_SHARD_NAME_LENGTH = 2
_STAGING_DIRECTORY_PREFIX = ".drop-"
# A staging directory, or a temporary file. A file manager's own hidden files do not match.
_PARTIAL_NAME_PATTERN = re.compile(r"\.drop-.*|\.[0-9a-f]{32}(\.part)?")


class UploadStore:
    """The directory of uploaded files. The name of everything that is incomplete in it starts with a dot.

    A file is named by a hash of its name and content, so the client cannot choose its location.

    Args:
        workbench_directory: The directory of the workbench.

    Attributes:
        directory: The directory of the files that are kept. It is created by the first upload.
    """

    def __init__(self, workbench_directory: Path) -> None:
        self.directory = workbench_directory / "uploads"

    async def stage_upload(self, request: Request, upload_name: str, *, drop_id: str) -> Path:
        """Stream the body of a request to a file in the staging directory of its drop.

        Args:
            request: The request, whose body is the content of the file.
            upload_name: The file name that the client sent.
            drop_id: The ID of the drop, which consists of letters, digits and hyphens.

        Returns:
            The path of the file, which has been flushed to disk.

        Raises:
            HTTPException: With status 413, if the body exceeds `MAX_UPLOAD_BYTES`. No file is left behind.
            ClientDisconnect: If the client disconnects before the end of the body. No file is left behind.
            MdatingError: If the file cannot be written.
        """
        _check_upload_size(int(request.headers.get("content-length", 0)))
        digest = hashlib.sha256(upload_name.encode())
        unnamed_path = self._get_staging_directory(drop_id) / uuid.uuid4().hex
        with write_atomically(unnamed_path) as temporary_path, temporary_path.open("wb") as file:
            async for chunk in request.stream():
                _check_upload_size(file.tell() + len(chunk))
                digest.update(chunk)
                file.write(chunk)
            file.flush()
            await asyncio.to_thread(os.fsync, file.fileno())
        stem = digest.hexdigest()[:_FILE_NAME_HASH_LENGTH]
        return unnamed_path.replace(unnamed_path.with_name(stem + _get_safe_suffix(upload_name)))

    def get_kept_path(self, staged_path: Path) -> Path:
        """Get the path that `keep_upload` gives a file.

        Args:
            staged_path: The result of `stage_upload`.

        Returns:
            A path below `directory`. It exists if an equal file of the same name has been kept.
        """
        # The search for an image's ALTO or PAGE file reads its whole directory, so the directories are kept small.
        return self.directory / staged_path.name[:_SHARD_NAME_LENGTH] / staged_path.name

    def keep_upload(self, staged_path: Path) -> Path:
        """Move a file out of its staging directory.

        Args:
            staged_path: The result of `stage_upload`.

        Returns:
            Its permanent path.
        """
        path = self.get_kept_path(staged_path)
        if path.exists():  # Replacing it would change its modification time, so that it would be hashed again.
            staged_path.unlink()
        else:
            path.parent.mkdir(exist_ok=True)
            staged_path.replace(path)
        return path

    def discard_drop(self, drop_id: str) -> None:
        """Delete the staging directory of a drop, if it exists.

        Args:
            drop_id: The ID of the drop.
        """
        shutil.rmtree(self._get_staging_directory(drop_id), ignore_errors=True)

    def discard_partial_uploads(self) -> bool:
        """Delete all that a stopped or killed server has left incomplete. No upload may be in progress.

        Returns:
            Whether there was anything to delete.
        """
        partial_paths = [path for path in self.directory.glob(".*") if _PARTIAL_NAME_PATTERN.fullmatch(path.name)]
        for path in partial_paths:
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink()
        return bool(partial_paths)

    def _get_staging_directory(self, drop_id: str) -> Path:
        return self.directory / f"{_STAGING_DIRECTORY_PREFIX}{drop_id}"


def _check_upload_size(byte_count: int) -> None:
    if byte_count > MAX_UPLOAD_BYTES:
        raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, UPLOAD_TOO_LARGE_MESSAGE)


def _get_safe_suffix(upload_name: str) -> str:
    """Return the lower-case suffix if it is short and alphanumeric, and else ""."""
    suffix = PurePosixPath(upload_name).suffix.lower()
    if _SAFE_SUFFIX_PATTERN.fullmatch(suffix):
        return suffix
    return ""
