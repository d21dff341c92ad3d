"""Reading and validating an `.npz` file of precomputed vectors.

The file has one of two layouts:

- One array for each file, whose name is the file's path. Each array is the vector of page 1.
- A matrix with one row for each page, an array `files` with the path of each row, and optionally an array `pages` with
  the page number of each row.
"""

import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mdating.errors import MdatingError
from mdating.io.git_lfs import check_not_lfs_pointer

MAX_UNCOMPRESSED_BYTES = 4_000_000_000
#: The squares of smaller values fit float32.
_MAX_ABSOLUTE_VALUE = 1e18
#: NumPy's `dtype.kind` for bool, unsigned integers, signed integers and floats.
_NUMERIC_DTYPE_KINDS = "buif"


class VectorFileContent(NamedTuple):
    """The N rows of a vector file.

    Attributes:
        file_names: The path of the file that each row belongs to, as stored.
        page_numbers: The number of each row's page in that file, from 1.
        vectors: float32 array of shape (N, D).
    """

    file_names: list[str]
    page_numbers: list[int]
    vectors: np.ndarray


def read_vector_file(path: Path, *, array_name: str | None = None) -> VectorFileContent:
    """Read a vector file in either layout. Pickled objects are never loaded.

    Args:
        path: The `.npz` file.
        array_name: The name of the matrix to use. It is required if the file has several.

    Returns:
        At least one row. All vectors are finite and have the same length.

    Raises:
        MdatingError: If the file cannot be read, is too large, or has neither layout.
    """
    try:
        arrays = _load_arrays(path)
        if "files" in arrays:
            return _parse_matrix_layout(arrays, array_name)
        return _parse_per_file_layout(arrays)
    except OSError as error:
        raise MdatingError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise MdatingError(f"Cannot use the vectors in {path}: {error}.") from error


def _load_arrays(path: Path) -> dict[str, np.ndarray]:
    check_not_lfs_pointer(path)
    with zipfile.ZipFile(path) as archive:
        uncompressed_bytes = sum(member.file_size for member in archive.infolist())
    if uncompressed_bytes > MAX_UNCOMPRESSED_BYTES:
        raise ValueError(
            f"the uncompressed size of {uncompressed_bytes:,} bytes exceeds the limit of "
            f"{MAX_UNCOMPRESSED_BYTES // 10**9} GB"
        )
    with np.load(path, allow_pickle=False) as npz_file:
        return {name: _load_array(npz_file, name) for name in npz_file}


def _load_array(npz_file: np.lib.npyio.NpzFile, name: str) -> np.ndarray:
    try:
        return np.asarray(npz_file[name])
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        raise ValueError(
            f"the array {name!r} holds Python objects, which are not loaded; save it with dtype str or float"
        ) from error


def _parse_per_file_layout(arrays: dict[str, np.ndarray]) -> VectorFileContent:
    file_names = list(arrays)
    vectors = [array.squeeze() for array in arrays.values()]
    return VectorFileContent(file_names, [1] * len(file_names), _stack_vectors(vectors, file_names))


def _parse_matrix_layout(arrays: dict[str, np.ndarray], array_name: str | None) -> VectorFileContent:
    file_names = [_decode_file_name(name) for name in arrays["files"].ravel()]
    page_numbers = [1] * len(file_names)
    if "pages" in arrays:
        page_array = arrays["pages"].astype(int)
        page_numbers = page_array.ravel().tolist()
    if min(page_numbers, default=1) < 1:
        raise ValueError(f"the page numbers in the array 'pages' must start at 1, got {min(page_numbers)}")

    vectors = [row.squeeze() for row in _select_matrix(arrays, array_name)]
    if not len(file_names) == len(page_numbers) == len(vectors):
        raise ValueError(
            "the arrays 'files' and 'pages' must have one entry for each vector, "
            f"got {len(file_names)} files, {len(page_numbers)} page numbers and {len(vectors)} vectors"
        )
    return VectorFileContent(file_names, page_numbers, _stack_vectors(vectors, file_names))


def _decode_file_name(name: object) -> str:
    return name.decode() if isinstance(name, bytes) else str(name)


def _select_matrix(arrays: dict[str, np.ndarray], array_name: str | None) -> np.ndarray:
    """Select the matrix called `array_name`, or without a name, the only matrix."""
    matrix_names = [name for name, array in arrays.items() if array.ndim > 1 and name not in ("files", "pages")]
    if not array_name and len(matrix_names) == 1:
        return arrays[matrix_names[0]]
    if array_name is None or array_name not in matrix_names:
        choices = ", ".join(matrix_names) or "none"
        raise ValueError(f"features.vectors.array must name a matrix in the file ({choices}), got {array_name!r}")
    return arrays[array_name]


def _stack_vectors(vectors: list[np.ndarray], file_names: list[str]) -> np.ndarray:
    """Validate the vectors, and stack them into a float32 matrix."""
    if not vectors:
        raise ValueError("the file must contain at least 1 vector, got 0")
    expected_length = vectors[0].size
    for file_name, vector in zip(file_names, vectors, strict=True):
        if vector.ndim > 1 or vector.dtype.kind not in _NUMERIC_DTYPE_KINDS or vector.size == 0:
            raise ValueError(
                f"{file_name} must be a non-empty numeric vector, got shape {vector.shape} and dtype {vector.dtype}; "
                "a matrix of vectors requires an array 'files' with the file name of each row"
            )
        if vector.size != expected_length:
            raise ValueError(
                f"the vector of {file_name} has length {vector.size}, but that of {file_names[0]} has length "
                f"{expected_length}"
            )
        is_in_range = np.abs(vector.astype(float)) < _MAX_ABSOLUTE_VALUE  # The comparison is false for NaN too.
        if not is_in_range.all():
            raise ValueError(
                f"the vector of {file_name} holds NaN, infinity or a magnitude of {_MAX_ABSOLUTE_VALUE:g} or more"
            )
    return np.stack(vectors, dtype=np.float32).reshape(len(vectors), -1)
