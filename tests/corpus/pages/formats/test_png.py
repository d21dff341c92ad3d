import imagecodecs
import numpy as np
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from tests.helpers.page_files import ORIENTATION_TAG, encode_pixels, read_encoded_page, scale_to_bit_depth

pytestmark = pytest.mark.filterwarnings("error")

OVERSIZED_CHUNK_BYTES = 2**21
XMP_KEYWORD = "XML:com.adobe.xmp"


@pytest.mark.parametrize("mode", ["LA", "RGB", "RGBA"])
def test_read_png_infers_12_bits_in_16_bit_samples(tmp_path, page_pixels, mode):
    samples = np.dstack([scale_to_bit_depth(page_pixels, 12)] * len(mode))
    if mode.endswith("A"):
        samples[..., -1] = 65535
    assert np.array_equal(read_encoded_page(tmp_path, imagecodecs.png_encode(samples)).grey, page_pixels)


@pytest.mark.parametrize("defect", ["oversized xmp", "oversized text", "oversized profile", "wrong checksum"])
def test_read_png_applies_orientation_despite_invalid_metadata(tmp_path, page_pixels, defect):
    text_chunks = PngInfo()
    icc_profile = None
    match defect:
        case "oversized xmp":
            text_chunks.add_itxt(XMP_KEYWORD, " " * OVERSIZED_CHUNK_BYTES, zip=True)
        case "oversized text":
            text_chunks.add_text(XMP_KEYWORD, " " * OVERSIZED_CHUNK_BYTES, zip=True)
        case "oversized profile":
            text_chunks.add_text(XMP_KEYWORD, "original", zip=True)
            icc_profile = bytes(OVERSIZED_CHUNK_BYTES)
        case "wrong checksum":
            text_chunks.add_text(XMP_KEYWORD, "original")
    exif = Image.Exif()
    exif[ORIENTATION_TAG] = 3
    content = encode_pixels(page_pixels, "PNG", pnginfo=text_chunks, exif=exif, icc_profile=icc_profile)
    if defect == "wrong checksum":
        content = content.replace(b"original", b"modified")

    assert np.array_equal(read_encoded_page(tmp_path, content).grey, page_pixels[::-1, ::-1])
