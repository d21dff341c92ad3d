"""The form in which a model file stores the signatures of its training pages. It must never change.

Each page is a header, with its pixel hash and the length of its signature, and then `PageSignature.to_bytes`.
"""

from collections.abc import Mapping

import numpy as np
from torch import Tensor

from mdating.corpus.copies.signature import PageSignature

#: The name of the uint8 tensor in a model file. Files of earlier releases do not have it.
SIGNATURES_TENSOR_KEY = "signatures"

_HEADER_DTYPE = np.dtype([("pixel_hash", "S32"), ("byte_count", "<u2")])


def serialize_signatures(signatures: Mapping[str, PageSignature]) -> bytes:
    """Serialize the part of each signature that an index needs.

    Args:
        signatures: The signatures by pixel hash.

    Returns:
        At most 1,830 bytes for each page, in the order of the hashes.
    """
    chunks = []
    for pixel_hash in sorted(signatures):
        content = signatures[pixel_hash].truncate_for_index().to_bytes()
        chunks.append(np.array((pixel_hash, len(content)), _HEADER_DTYPE).tobytes())
        chunks.append(content)
    return b"".join(chunks)


def read_signatures(tensors: Mapping[str, Tensor]) -> dict[str, PageSignature]:
    """Read the signatures of a model file.

    Args:
        tensors: The file's tensors, on the CPU.

    Returns:
        The signatures by pixel hash. A file of an earlier release has none.

    Raises:
        ValueError: If the tensor is corrupt.
    """
    if SIGNATURES_TENSOR_KEY not in tensors:
        return {}
    return parse_signatures(tensors[SIGNATURES_TENSOR_KEY].numpy().tobytes())


def parse_signatures(content: bytes) -> dict[str, PageSignature]:
    """Parse the result of `serialize_signatures`.

    Args:
        content: The serialized signatures.

    Returns:
        The signatures by pixel hash.

    Raises:
        ValueError: If `content` ends inside a header or a keypoint.
    """
    signatures = {}
    end = 0
    while end < len(content):
        (header,) = np.frombuffer(content, _HEADER_DTYPE, count=1, offset=end)
        start = end + _HEADER_DTYPE.itemsize
        end = start + int(header["byte_count"])
        signatures[header["pixel_hash"].decode()] = PageSignature.from_bytes(content[start:end])
    return signatures
