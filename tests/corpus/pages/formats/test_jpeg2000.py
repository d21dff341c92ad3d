import imagecodecs
import numpy as np
import pytest

from mdating.corpus.pages.formats import jpeg2000
from tests.helpers.page_files import RGB_NOISE, compute_max_difference, read_encoded_page, scale_to_bit_depth

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("container", ["jp2", "j2k"])
@pytest.mark.parametrize(("used_depth", "declared_depth"), [(1, 1), (4, 4), (8, 8), (12, 12), (12, 16), (16, 16)])
@pytest.mark.parametrize("colour_channel_count", [1, 3])
@pytest.mark.parametrize("has_alpha", [False, True])
def test_read_jpeg2000_decodes_any_bit_depth(
    tmp_path, container, used_depth, declared_depth, colour_channel_count, has_alpha
):
    samples = scale_to_bit_depth(RGB_NOISE[..., :colour_channel_count], used_depth)
    expected = np.broadcast_to(np.rint(samples / (2**used_depth - 1) * 255), RGB_NOISE.shape).copy()
    if has_alpha:
        alpha = np.full_like(samples[..., :1], 2**declared_depth - 1)
        samples = np.dstack([samples, alpha])
        samples[:9] = 0
        expected[:9] = 255
    content = imagecodecs.jpeg2k_encode(samples, codecformat=container, bitspersample=declared_depth, reversible=True)

    assert np.array_equal(read_encoded_page(tmp_path, content, colour=True).colour, expected)


@pytest.mark.parametrize("bit_depth", [12, 16])
def test_read_jpeg2000_decodes_large_high_depth_image(tmp_path, page_pixels, monkeypatch, bit_depth):
    monkeypatch.setattr(jpeg2000, "LARGE_IMAGE_PIXELS", 100)
    samples = scale_to_bit_depth(np.dstack([page_pixels] * 3), bit_depth)
    content = imagecodecs.jpeg2k_encode(samples, reversible=True)
    assert compute_max_difference(read_encoded_page(tmp_path, content).grey, page_pixels) <= 1
