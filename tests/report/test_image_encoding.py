import base64
import io

import numpy as np
import pytest
from PIL import Image

from mdating.report.image_encoding import make_jpeg_data_url

NOISE_IMAGE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (200, 300, 3), np.uint8))


def decode_data_url(url):
    return base64.b64decode(url.removeprefix("data:image/jpeg;base64,"))


@pytest.mark.parametrize("max_bytes", [2_000, 10_000])
def test_make_jpeg_data_url_downscales_to_size_limit(max_bytes):
    assert len(decode_data_url(make_jpeg_data_url(NOISE_IMAGE, max_bytes=max_bytes))) <= max_bytes


def test_make_jpeg_data_url_keeps_resolution_within_size_limit():
    content = decode_data_url(make_jpeg_data_url(NOISE_IMAGE, max_bytes=1_000_000))
    assert Image.open(io.BytesIO(content)).size == NOISE_IMAGE.size
