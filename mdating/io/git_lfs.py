"""Detection of the pointer files that a clone without Git LFS has instead of large files."""

import os
from pathlib import Path

from mdating.errors import MdatingError

#: The first bytes of a pointer file.
LFS_POINTER_SIGNATURE = b"version https://git-lfs"


def check_not_lfs_pointer(path: str | os.PathLike[str]) -> None:
    """Check that a file has its real content.

    Args:
        path: A model, weights or data file.

    Raises:
        MdatingError: If it is a Git LFS pointer.
        OSError: If it cannot be read.
    """
    with Path(path).open("rb") as stream:
        header = stream.read(len(LFS_POINTER_SIGNATURE))
    if header == LFS_POINTER_SIGNATURE:
        raise MdatingError(
            f"{path} is a Git LFS pointer, not the file that it refers to. "
            "Run 'git lfs install' and 'git lfs pull' in its repository, or download the file itself."
        )
