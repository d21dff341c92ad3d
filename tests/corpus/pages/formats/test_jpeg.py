import io

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from mdating.errors import UnreadablePageError
from tests.helpers.page_files import (
    RGB_NOISE,
    compute_max_difference,
    compute_mean_difference,
    encode_pixels,
    read_encoded_page,
    scale_to_bit_depth,
)

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def colour_jpeg():
    noise = np.random.default_rng(0).integers(0, 256, (16, 24, 3), np.uint8)
    smooth_image = Image.fromarray(noise).resize((192, 128))
    return encode_pixels(np.array(smooth_image), "JPEG")


@pytest.fixture(params=["baseline", "optimized", "progressive", "restart markers"])
def noise_jpeg(request):
    save_options = {
        "baseline": {},
        "optimized": {"optimize": True},
        "progressive": {"progressive": True},
        "restart markers": {"restart_marker_rows": 1},
    }
    return encode_pixels(RGB_NOISE, "JPEG", **save_options[request.param])


@pytest.mark.parametrize("reduction_factor", [1, 2, 4, 8])
@pytest.mark.parametrize(
    ("mode", "save_options"), [("L", {}), ("RGB", {}), ("RGB", {"progressive": True}), ("CMYK", {})]
)
def test_read_jpeg_matches_pillow_at_each_scale(tmp_path, mode, save_options, reduction_factor):
    content = encode_pixels(RGB_NOISE[:40, :64], "JPEG", mode=mode, **save_options)
    width = 64 // reduction_factor
    height = 40 // reduction_factor
    expected = Image.open(io.BytesIO(content))
    expected.draft("L", (width, height))

    image = read_encoded_page(tmp_path, content, max_pixels=width * height)

    assert np.array_equal(image.grey, expected.convert("L"))


@pytest.mark.parametrize("max_pixels", [None, 1000])
def test_read_jpeg_grey_is_independent_of_colour_option(tmp_path, colour_jpeg, max_pixels):
    colour_image = read_encoded_page(tmp_path, colour_jpeg, max_pixels=max_pixels, colour=True)
    grey_image = read_encoded_page(tmp_path, colour_jpeg, max_pixels=max_pixels)
    assert np.array_equal(colour_image.grey, grey_image.grey)


def test_read_jpeg_colour_matches_pillow(tmp_path, colour_jpeg):
    expected = np.array(Image.open(io.BytesIO(colour_jpeg)))
    assert compute_mean_difference(read_encoded_page(tmp_path, colour_jpeg, colour=True).colour, expected) < 1.5


@pytest.mark.parametrize("max_pixels", [None, 40])
@pytest.mark.parametrize("missing_byte_count", [1, 2])
def test_read_jpeg_accepts_missing_end_marker(tmp_path, noise_jpeg, max_pixels, missing_byte_count):
    expected = read_encoded_page(tmp_path, noise_jpeg, max_pixels=max_pixels).grey
    image = read_encoded_page(tmp_path, noise_jpeg[:-missing_byte_count], max_pixels=max_pixels)
    assert np.array_equal(image.grey, expected)


def test_read_jpeg_rejects_missing_pixels(tmp_path, noise_jpeg):
    for length in range(3, len(noise_jpeg) - 16, 7):
        with pytest.raises(UnreadablePageError, match="truncated or corrupt"):
            read_encoded_page(tmp_path, noise_jpeg[:length], max_pixels=40)


@pytest.mark.parametrize(("bit_depth", "encoder_options"), [(12, {"level": 100}), (8, {"lossless": True})])
def test_read_jpeg_decodes_variant_that_pillow_does_not_support(tmp_path, page_pixels, bit_depth, encoder_options):
    samples = scale_to_bit_depth(page_pixels, bit_depth)
    content = imagecodecs.jpeg8_encode(samples, bitspersample=bit_depth, **encoder_options)
    assert compute_max_difference(read_encoded_page(tmp_path, content).grey, page_pixels) <= 1
