import struct
import subprocess
import sys
import textwrap
import zlib

import numpy as np
import pytest
from PIL import Image

from mdating.corpus.pages import limits, list_pages
from mdating.errors import UnreadablePageError
from tests.helpers.page_files import RGB_NOISE, encode_pixels, read_encoded_page

pytestmark = pytest.mark.filterwarnings("error")

FILE_FORMATS = ["JPEG", "PNG", "TIFF", "JPEG2000", "WEBP", "PPM", "BMP", "GIF", "PDF"]
# These give the three header layouts of WebP: lossy, lossless and extended.
SAVE_OPTIONS = [{}, {"lossless": True}, {"exif": b"Exif\0\0II*\0\x08\0\0\0\0\0\0\0\0\0"}]


def make_png_chunk(chunk_type, body=b""):
    return struct.pack(">I", len(body)) + chunk_type + body + struct.pack(">I", zlib.crc32(chunk_type + body))


def make_png_without_pixels(width, height):
    header = struct.pack(">2I5B", width, height, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + make_png_chunk(b"IHDR", header) + make_png_chunk(b"IDAT")


@pytest.mark.parametrize(
    ("length", "expected_message"),
    [
        (16000, "16000 x 16000 pixels exceeds the limit of 250 megapixels"),
        (90000, "exceeds the limit of 250 megapixels"),
        (15000, "truncated or corrupt"),
    ],
)
def test_read_checks_declared_size_before_decoding(tmp_path, image_factory, length, expected_message):
    (tmp_path / "large.png").write_bytes(make_png_without_pixels(length, length))

    large_page, valid_page = list_pages([tmp_path / "large.png", *image_factory("valid.png")])

    with pytest.raises(UnreadablePageError, match=expected_message):
        large_page.read()
    assert valid_page.read().original_size == (8, 8)


@pytest.mark.parametrize("file_format", FILE_FORMATS)
@pytest.mark.parametrize("save_options", SAVE_OPTIONS)
def test_read_enforces_max_pixels_for_every_format(tmp_path, monkeypatch, file_format, save_options):
    content = encode_pixels(RGB_NOISE, file_format, **save_options)
    monkeypatch.setattr(limits, "MAX_PIXELS", 70 * 45 - 1)
    with pytest.raises(UnreadablePageError, match="70 x 45 pixels exceeds the limit"):
        read_encoded_page(tmp_path, content)


@pytest.mark.parametrize("file_format", FILE_FORMATS)
@pytest.mark.parametrize("save_options", SAVE_OPTIONS)
def test_read_ignores_pillow_pixel_limit(tmp_path, monkeypatch, file_format, save_options):
    content = encode_pixels(RGB_NOISE, file_format, **save_options)
    expected = read_encoded_page(tmp_path, content).grey
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)

    assert np.array_equal(read_encoded_page(tmp_path, content).grey, expected)
    assert Image.MAX_IMAGE_PIXELS == 100


@pytest.mark.slow
def test_read_leaves_global_settings_unchanged(tmp_path):
    for file_format in ("JPEG", "PNG", "TIFF", "JPEG2000", "WEBP", "PDF"):
        (tmp_path / file_format).write_bytes(encode_pixels(RGB_NOISE, file_format))
    script = textwrap.dedent("""
        import sys, warnings, numpy
        from PIL import Image, ImageFile, PngImagePlugin

        def get_settings():
            pillow_settings = [Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES, PngImagePlugin.MAX_TEXT_CHUNK]
            return [*warnings.filters, *pillow_settings]

        initial_settings = get_settings()
        from mdating.corpus.pages import list_pages
        images = [page.read() for page in list_pages(sys.argv[1])]
        print(len(images), get_settings() == initial_settings)
    """)

    process = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)

    assert process.stdout == "6 True\n"
