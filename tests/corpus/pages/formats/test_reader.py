import numpy as np
import pytest
from PIL import Image

from mdating.errors import UnreadablePageError
from tests.helpers.page_files import compute_mean_difference, encode_pixels, read_encoded_page, read_single_page

# The format, the mode, the options of `Image.save`, and the largest mean error in grey levels.
ENCODINGS = [
    ("JPEG", "L", {}, 1),
    ("JPEG", "RGB", {"progressive": True}, 1),
    ("JPEG", "RGB", {"keep_rgb": True}, 1),
    ("JPEG", "CMYK", {}, 1),
    ("JPEG", "RGB", {"dpi": (1, 60000)}, 1),
    ("PNG", "P", {}, 0),
    ("PNG", "LA", {}, 0),
    ("PNG", "RGBA", {}, 0),
    ("TIFF", "RGB", {"compression": "tiff_lzw"}, 0),
    ("TIFF", "CMYK", {}, 0),
    ("TIFF", "F", {}, 0),
    ("JPEG2000", "RGB", {}, 0),
    ("WEBP", "RGB", {"lossless": True}, 0),
    ("PPM", "RGB", {}, 0),
    ("PPM", "L", {}, 0),
    ("BMP", "L", {}, 0),
    ("PDF", "RGB", {"resolution": 437}, 1),
    ("PDF", "L", {"resolution": 0.3}, 1),
]


@pytest.mark.parametrize(("file_format", "mode", "save_options", "tolerance"), ENCODINGS)
def test_read_decodes_by_content_not_extension(tmp_path, page_pixels, file_format, mode, save_options, tolerance):
    path = tmp_path / "page.tif"
    path.write_bytes(encode_pixels(page_pixels, file_format, mode=mode, **save_options))

    image = read_single_page(path, colour=True)

    assert compute_mean_difference(image.grey, page_pixels) <= tolerance
    assert compute_mean_difference(image.colour, np.dstack([page_pixels] * 3)) <= tolerance
    assert image.original_size == (96, 64)
    assert image.text_mask is None


@pytest.mark.parametrize(("file_format", "mode", "save_options"), [encoding[:3] for encoding in ENCODINGS])
def test_read_returns_writeable_contiguous_uint8_array(tmp_path, page_pixels, file_format, mode, save_options):
    content = encode_pixels(page_pixels, file_format, mode=mode, **save_options)

    grey = read_encoded_page(tmp_path, content, colour=True).grey

    assert grey.dtype == np.uint8
    assert grey.flags.writeable
    assert grey.flags.c_contiguous


@pytest.mark.parametrize(("file_format", "mode", "save_options"), [encoding[:3] for encoding in ENCODINGS])
def test_read_reduces_every_format_to_max_pixels(tmp_path, page_pixels, file_format, mode, save_options):
    content = encode_pixels(page_pixels, file_format, mode=mode, **save_options)

    image = read_encoded_page(tmp_path, content, max_pixels=24 * 16)

    assert compute_mean_difference(image.grey, page_pixels[2::4, 2::4]) < 25
    assert image.original_size == (96, 64)
    assert image.colour is None


@pytest.mark.parametrize(
    ("file_format", "save_options"), [("PNG", {}), ("TIFF", {"compression": "group4"}), ("PPM", {})]
)
def test_read_decodes_one_bit_image(tmp_path, page_pixels, file_format, save_options):
    mask = page_pixels > 128
    Image.fromarray(mask).save(tmp_path / "page", file_format, **save_options)
    assert np.array_equal(read_single_page(tmp_path).grey, 255 * mask)


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "TIFF", "JPEG2000", "WEBP", "PPM", "PDF"])
@pytest.mark.parametrize("max_pixels", [None, 100])
def test_read_rejects_truncated_file(tmp_path, file_format, max_pixels):
    noise = np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8)
    content = encode_pixels(noise, file_format)
    (tmp_path / "page.jpg").write_bytes(content[: len(content) // 2])
    with pytest.raises(UnreadablePageError, match="truncated or corrupt"):
        read_single_page(tmp_path, max_pixels=max_pixels)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("header", "expected_message"),
    [
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC files are not supported"),
        (b"\0\0\0\x1cftypmif1\0\0\0\0mif1avifmiaf", "AVIF files are not supported"),
        (b"\xff\x0a", "JPEG XL files are not supported"),
        (b"AT&TFORM", "DjVu files are not supported"),
        (b"II*\0\x10\0\0\0CR\x02\0", "camera raw files are not supported"),
        (b"\xff\xd8\xff\xf7\0\x0b", "JPEG-LS"),
        (b"<!DOCTYPE html>", "not an image, but a web page"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
    ],
)
def test_read_names_unsupported_format(tmp_path, header, expected_message):
    path = tmp_path / "page.jpg"
    path.write_bytes(header + bytes(64))
    with pytest.raises(UnreadablePageError, match=expected_message) as error_info:
        read_single_page(path)
    assert "corrupt" not in str(error_info.value)
