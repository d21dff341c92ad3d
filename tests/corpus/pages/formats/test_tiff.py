import io
import logging
import struct

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from mdating.corpus.pages.formats import tiff_bands
from mdating.errors import UnreadablePageError
from tests.helpers.page_files import (
    ORIENTATION_TAG,
    RGB_NOISE,
    compute_max_difference,
    encode_pixels,
    read_encoded_page,
    read_single_page,
    scale_to_bit_depth,
)

pytestmark = pytest.mark.filterwarnings("error")

SOFTWARE_TAG = 305
EXTRA_SAMPLES_TAG = 338
PRIVATE_TAG = 65000
ASCII_TYPE = 2
SHORT_TYPE = 3


def pack_entry_header(tag, field_type, value_count):
    return struct.pack("<HHI", tag, field_type, value_count)


def make_samples_and_expected_pixels(channel_count, bit_depth, extra_sample):
    """Return noise `(H, W, samples)` whose extra sample is 0 in the first 9 rows, and its expected RGB pixels."""
    pixels = RGB_NOISE[..., :channel_count]
    expected = np.broadcast_to(pixels, RGB_NOISE.shape).copy()
    if bit_depth == "float":
        samples = pixels / np.float32(255)
        opaque_level = 1
    else:
        samples = scale_to_bit_depth(pixels, bit_depth)
        opaque_level = np.iinfo(samples.dtype).max
    if extra_sample:
        samples = np.dstack([samples, np.full_like(samples[..., :1], opaque_level)])
        samples[:9, :, -1] = 0
    if extra_sample in ("unassalpha", "assocalpha"):
        samples[:9] = 0
        expected[:9] = 255
    return samples, expected


def write_preview_with_subifd(path, pixels, *, photometric):
    with tifffile.TiffWriter(path) as writer:
        writer.write(pixels[::8, ::8], subfiletype=1, subifds=1)
        writer.write(pixels, photometric=photometric)


@pytest.mark.slow
@settings(max_examples=150)
@given(
    channel_count=st.sampled_from([1, 3]),
    extra_sample=st.sampled_from([None, "unassalpha", "assocalpha", "unspecified"]),
    bit_depth=st.sampled_from([8, 12, 16, "float"]),
    is_planar=st.booleans(),
    segment_options=st.sampled_from([{}, {"rowsperstrip": 7}, {"tile": (16, 32)}]),
    file_options=st.fixed_dictionaries(
        {
            "byteorder": st.sampled_from("<>"),
            "bigtiff": st.booleans(),
            "compression": st.sampled_from([None, "lzw", "zlib", "packbits", "zstd"]),
        }
    ),
)
def test_read_tiff_returns_same_pixels_for_every_layout(
    tmp_path_factory, channel_count, extra_sample, bit_depth, is_planar, segment_options, file_options
):
    samples, expected = make_samples_and_expected_pixels(channel_count, bit_depth, extra_sample)
    write_options = segment_options | file_options
    write_options["photometric"] = "rgb" if channel_count == 3 else "minisblack"
    if extra_sample:
        write_options["extrasamples"] = [extra_sample]
    if samples.shape[2] > 1:
        write_options["planarconfig"] = "separate" if is_planar else "contig"
    if is_planar:
        samples = np.moveaxis(samples, 2, 0)
    path = tmp_path_factory.getbasetemp() / "layout.tif"
    tifffile.imwrite(path, samples.squeeze(), **write_options)

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(tiff_bands, "_TARGET_BAND_PIXELS", 70 * 20)
        colour_image = read_single_page(path, colour=True)
        grey_image = read_single_page(path)

    tolerance = 1 if bit_depth == 12 else 0
    assert compute_max_difference(colour_image.colour, expected) <= tolerance
    assert np.array_equal(grey_image.grey, colour_image.grey)


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        *[("1", compression) for compression in ("raw", "group3", "group4", "tiff_ccitt", "packbits")],
        *[(mode, "tiff_lzw") for mode in ("P", "LA", "CMYK", "LAB", "YCbCr")],
        *[(mode, "jpeg") for mode in ("L", "RGB", "YCbCr", "CMYK")],
    ],
)
def test_read_tiff_matches_libtiff(tmp_path, mode, compression):
    content = encode_pixels(RGB_NOISE, "TIFF", mode=mode, compression=compression, tiffinfo={ORIENTATION_TAG: 6})
    expected = Image.open(io.BytesIO(content)).convert("RGB")
    assert expected.size == (45, 70)

    image = read_encoded_page(tmp_path, content, colour=True)

    tolerance = 1 if compression == "jpeg" else 0
    assert compute_max_difference(image.colour, expected) <= tolerance


@pytest.mark.parametrize("bit_depth", [2, 4, 12])
def test_read_tiff_decodes_packed_samples(tmp_path, bit_depth):
    samples = scale_to_bit_depth(RGB_NOISE[:, :64, 0], bit_depth)
    tifffile.imwrite(tmp_path / "page.tif", samples, bitspersample=bit_depth)
    expected = np.rint(samples / (2**bit_depth - 1) * 255)
    assert np.array_equal(read_single_page(tmp_path).grey, expected)


def test_read_tiff_ignores_undeclared_fourth_sample_of_zeros(tmp_path, page_pixels):
    samples = np.dstack([page_pixels, page_pixels, page_pixels, np.zeros_like(page_pixels)])
    content = encode_pixels(samples, "TIFF")
    extra_samples_entry = pack_entry_header(EXTRA_SAMPLES_TAG, SHORT_TYPE, 1)
    assert extra_samples_entry in content
    content = content.replace(extra_samples_entry, pack_entry_header(PRIVATE_TAG, SHORT_TYPE, 1))

    assert np.array_equal(read_encoded_page(tmp_path, content).grey, page_pixels)


def test_read_tiff_decodes_subifd_instead_of_preview(tmp_path, page_pixels):
    write_preview_with_subifd(tmp_path / "page.tif", page_pixels, photometric="minisblack")
    assert np.array_equal(read_single_page(tmp_path).grey, page_pixels)


def test_read_tiff_rejects_camera_raw_with_preview(tmp_path, page_pixels):
    write_preview_with_subifd(tmp_path / "page.tif", page_pixels, photometric="cfa")
    with pytest.raises(UnreadablePageError, match="camera raw"):
        read_single_page(tmp_path)


@pytest.mark.parametrize(
    ("tag_name", "value", "expected_message"),
    [
        ("Compression", 34661, "compression JBIG is not supported"),
        ("PhotometricInterpretation", 10, "colour space ITULAB is not supported"),
        ("ImageWidth", 2**23, "exceeds the limit of 250 megapixels"),
    ],
)
def test_read_tiff_names_unsupported_tag_value(tmp_path, page_pixels, tag_name, value, expected_message):
    tifffile.imwrite(tmp_path / "page.tif", page_pixels)
    with tifffile.TiffFile(tmp_path / "page.tif", mode="r+") as tiff_file:
        tiff_file.pages[0].tags[tag_name].overwrite(value)
    with pytest.raises(UnreadablePageError, match=expected_message):
        read_single_page(tmp_path)


def test_read_tiff_ignores_corrupt_tag_without_logging(tmp_path, page_pixels, caplog):
    content = encode_pixels(page_pixels, "TIFF", software="a scanner")
    valid_entry = pack_entry_header(SOFTWARE_TAG, ASCII_TYPE, len("a scanner\0"))
    content = content.replace(valid_entry, pack_entry_header(SOFTWARE_TAG, ASCII_TYPE, 10**6))

    assert np.array_equal(read_encoded_page(tmp_path, content).grey, page_pixels)
    assert not caplog.records
    assert not logging.getLogger("tifffile").filters
