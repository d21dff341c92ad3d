import io
import struct

import numpy as np
import pytest
from PIL import Image

from tests.helpers.page_files import (
    ORIENTATION_TAG,
    compute_max_difference,
    compute_mean_difference,
    encode_pixels,
    read_encoded_page,
)

pytestmark = pytest.mark.filterwarnings("error")

MAKE_TAG = 271
ASCII_TYPE = 2
SHORT_TYPE = 3
ROTATED_180 = 3


@pytest.mark.parametrize("exif", [b"Exif\0\0invalid", b"Exif\0\0II*\0\x08\0\0\0\xff\xff\x12"])
def test_read_ignores_corrupt_exif(tmp_path, page_pixels, exif):
    content = encode_pixels(page_pixels, "JPEG", exif=exif)
    assert compute_mean_difference(read_encoded_page(tmp_path, content).grey, page_pixels) < 1


@pytest.mark.parametrize(("byte_order", "byte_order_mark"), [("<", b"II"), (">", b"MM")])
def test_read_applies_orientation_despite_other_corrupt_tags(tmp_path, page_pixels, byte_order, byte_order_mark):
    tiff_header = byte_order_mark + struct.pack(f"{byte_order}HI", 42, 8)
    overstated_entry_count = struct.pack(f"{byte_order}H", 9)
    out_of_bounds_entry = struct.pack(f"{byte_order}HHII", MAKE_TAG, ASCII_TYPE, 500, 10**6)
    orientation_entry = struct.pack(f"{byte_order}HHIH2x", ORIENTATION_TAG, SHORT_TYPE, 1, ROTATED_180)
    exif = b"Exif\0\0" + tiff_header + overstated_entry_count + out_of_bounds_entry + orientation_entry
    content = encode_pixels(page_pixels, "JPEG", exif=exif, quality=100)

    assert compute_max_difference(read_encoded_page(tmp_path, content).grey, page_pixels[::-1, ::-1]) <= 1


def test_read_applies_xmp_orientation(tmp_path, page_pixels):
    content = encode_pixels(page_pixels, "JPEG", xmp=b'<rdf:Description tiff:Orientation="8"/>')
    expected = np.rot90(Image.open(io.BytesIO(content)))
    assert np.array_equal(read_encoded_page(tmp_path, content).grey, expected)
