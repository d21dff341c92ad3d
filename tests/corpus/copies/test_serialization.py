import struct

import numpy as np
import pytest

from mdating.corpus.copies.serialization import parse_signatures, serialize_signatures
from mdating.corpus.copies.signature import compute_signature


def test_parse_signatures_restores_indexed_keypoints(signatures):
    signatures = signatures | {"blank": compute_signature(np.zeros((20, 30), np.uint8))}

    restored = parse_signatures(serialize_signatures(signatures))

    assert restored.keys() == signatures.keys()
    for name, signature in signatures.items():
        assert restored[name].size == signature.size
        np.testing.assert_array_equal(restored[name].keypoints, signature.keypoints[:128])


def test_serialize_signatures_limits_size_of_page(signatures):
    assert len(serialize_signatures(signatures)) == 1830 * len(signatures)


def test_parse_signatures_reads_stored_layout():
    content = struct.pack("<32sH2H3eQ", b"f" * 32, 18, 300, 500, 10.5, 20.25, 3, 2**63 + 1)

    signature = parse_signatures(content)["f" * 32]

    assert signature.size == (300, 500)
    assert signature.keypoints.tolist() == [(10.5, 20.25, 3, 2**63 + 1)]


@pytest.mark.parametrize("byte_count", [10, 36, 45])
def test_parse_signatures_rejects_truncated_content(signatures, byte_count):
    with pytest.raises(ValueError, match="buffer"):
        parse_signatures(serialize_signatures(signatures)[:byte_count])
