import numpy as np
import pytest
import tifffile
from PIL import Image

from mdating.corpus.pages.formats import bit_depth as bit_depth_module
from mdating.errors import UnreadablePageError
from tests.helpers.page_files import (
    compute_mean_difference,
    encode_pixels,
    read_encoded_page,
    read_single_page,
    scale_to_bit_depth,
)


@pytest.mark.parametrize("bit_depth", [10, 12, 14, 16])
@pytest.mark.parametrize("extension", ["png", "pgm", "jp2", "tif"])
def test_read_infers_bit_depth_of_16_bit_grey(tmp_path, page_pixels, bit_depth, extension):
    path = tmp_path / f"page.{extension}"
    Image.fromarray(scale_to_bit_depth(page_pixels, bit_depth)).save(path)
    assert compute_mean_difference(read_single_page(path).grey, page_pixels) <= 1


@pytest.mark.parametrize("bit_depth", [10, 12, 14, 16])
@pytest.mark.parametrize("variant", ["big-endian", "inverted", "rgb", "rgb-deflate"])
def test_read_infers_bit_depth_of_16_bit_tiff(tmp_path, page_pixels, bit_depth, variant):
    samples = scale_to_bit_depth(page_pixels, bit_depth)
    path = tmp_path / "page.tif"
    match variant:
        case "big-endian":
            tifffile.imwrite(path, samples, byteorder=">")
        case "inverted":
            tifffile.imwrite(path, 2**bit_depth - 1 - samples, photometric="miniswhite")
        case "rgb":
            tifffile.imwrite(path, np.dstack([samples] * 3))
        case "rgb-deflate":
            tifffile.imwrite(path, np.dstack([samples] * 3), compression="zlib")

    assert compute_mean_difference(read_single_page(path).grey, page_pixels) <= 1


@pytest.mark.parametrize("mode", ["RGBA", "I;16"])
def test_read_returns_same_pixels_in_several_strips(tmp_path, page_pixels, monkeypatch, mode):
    monkeypatch.setattr(bit_depth_module, "_MAX_STRIP_PIXELS", 96 * 5)
    samples = scale_to_bit_depth(page_pixels, 16) if mode == "I;16" else page_pixels
    content = encode_pixels(samples, "PNG", mode=mode)
    assert np.array_equal(read_encoded_page(tmp_path, content).grey, page_pixels)


@pytest.mark.parametrize("value", [230.0, np.nan])
def test_read_rejects_float_array_outside_unit_range(value):
    with pytest.raises(UnreadablePageError, match="floats from 0 to 1"):
        read_single_page(np.full((9, 9), value))
