import zlib

import numpy as np
import pypdfium2
import pytest
from PIL import Image

from mdating.errors import UnreadablePageError
from tests.helpers.page_files import compute_mean_difference, encode_pixels, read_single_page
from tests.helpers.pdf_objects import (
    FIRST_LAYER_OBJECT_NUMBER,
    GREY_IMAGE_ENTRIES,
    make_flate_image,
    make_image_object,
    read_pdf_of_layers,
)

SCAN_SIZE = (96, 64)
DEFLATED_NOISE = zlib.compress(np.random.default_rng(0).bytes(96 * 64))


@pytest.fixture
def jpeg_content(page_pixels):
    return encode_pixels(page_pixels, "JPEG", quality=95)


def read_jpeg_scan(directory, content):
    return read_pdf_of_layers(directory, [make_image_object(content, SCAN_SIZE, filter_name="DCTDecode")])


def make_mask_object(mask_key, ink_mask):
    if mask_key == "SMask":
        return make_flate_image(np.uint8(255) * ink_mask)
    stencil_bits = zlib.compress(np.packbits(~ink_mask).tobytes())
    return make_image_object(stencil_bits, SCAN_SIZE, entries="/ImageMask true/BitsPerComponent 1")


@pytest.mark.parametrize("mask_key", ["Mask", "SMask"])
@pytest.mark.parametrize("has_background", [True, False])
def test_read_renders_mixed_raster_content_at_mask_resolution(tmp_path, page_pixels, mask_key, has_background):
    # The shift puts the ink's edges between the pixels of the layers, which have a quarter of the resolution.
    ink_mask = np.roll(page_pixels < 128, shift=(1, 1), axis=(0, 1))
    layers = []
    background_level = 255
    if has_background:
        background_level = 220
        layers.append(make_flate_image(np.full((16, 24), background_level, np.uint8)))
    mask_object_number = FIRST_LAYER_OBJECT_NUMBER + len(layers) + 1
    foreground_entries = f"{GREY_IMAGE_ENTRIES}/{mask_key} {mask_object_number} 0 R"
    layers.append(make_flate_image(np.full((16, 24), 30, np.uint8), entries=foreground_entries))

    image = read_pdf_of_layers(tmp_path, layers, extra_objects=[make_mask_object(mask_key, ink_mask)])

    assert image.original_size == SCAN_SIZE
    assert np.array_equal(image.grey, np.where(ink_mask, 30, background_level))


def test_read_keeps_resolution_of_scan_in_form_object(tmp_path, page_pixels):
    Image.fromarray(page_pixels).save(tmp_path / "inner.pdf")
    with pypdfium2.PdfDocument(tmp_path / "inner.pdf") as inner_document, pypdfium2.PdfDocument.new() as document:
        xobject = inner_document.page_as_xobject(0, document)
        form = xobject.as_pageobject()
        form.transform(pypdfium2.PdfMatrix().scale(0.25, 0.25))
        pdf_page = document.new_page(24, 16)
        pdf_page.insert_obj(form)
        pdf_page.gen_content()
        document.save(tmp_path / "outer.pdf")
        xobject.close()

    assert compute_mean_difference(read_single_page(tmp_path / "outer.pdf").grey, page_pixels) < 1


@pytest.mark.parametrize("filter_name", ["DCTDecode", "JPXDecode", "FlateDecode"])
@pytest.mark.parametrize("has_background", [True, False])
def test_read_rejects_corrupt_layer(tmp_path, page_pixels, filter_name, has_background):
    layers = [make_image_object(b"invalid " * 20, SCAN_SIZE, filter_name=filter_name)]
    if has_background:
        layers.insert(0, make_flate_image(page_pixels))
    with pytest.raises(UnreadablePageError, match="the scan on this page"):
        read_pdf_of_layers(tmp_path, layers)


def test_read_accepts_jpeg_layer_without_end_marker(tmp_path, jpeg_content):
    expected = read_jpeg_scan(tmp_path, jpeg_content).grey
    grey = read_jpeg_scan(tmp_path, jpeg_content[:-2]).grey
    assert np.array_equal(grey[:-8], expected[:-8])


def test_read_rejects_truncated_jpeg_layer(tmp_path, jpeg_content):
    with pytest.raises(UnreadablePageError, match="truncated or corrupt"):
        read_jpeg_scan(tmp_path, jpeg_content[:-40])


def test_read_accepts_flate_layer_without_checksum(tmp_path):
    image = read_pdf_of_layers(tmp_path, [make_image_object(DEFLATED_NOISE[:-4], SCAN_SIZE)])
    assert image.original_size == SCAN_SIZE


def test_read_rejects_truncated_flate_layer(tmp_path):
    with pytest.raises(UnreadablePageError, match="truncated or corrupt"):
        read_pdf_of_layers(tmp_path, [make_image_object(DEFLATED_NOISE[:5000], SCAN_SIZE)])


def test_read_accepts_blank_layer(tmp_path):
    white_pixels = np.full((64, 96), 255, np.uint8)
    assert np.array_equal(read_pdf_of_layers(tmp_path, [make_flate_image(white_pixels)]).grey, white_pixels)
