import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.helpers.page_files import ORIENTATION_TAG, compute_mean_difference, read_single_page


@pytest.fixture(params=range(2, 9))
def oriented_image(request, page_pixels):
    """An image with each EXIF orientation other than upright."""
    image = Image.fromarray(page_pixels)
    image.getexif()[ORIENTATION_TAG] = request.param
    return image


@pytest.fixture(params=["page.jpg", "page.png", "page.tif", "page.webp"])
def oriented_image_path(request, tmp_path, oriented_image):
    path = tmp_path / request.param
    quality = None if path.suffix == ".tif" else 95
    oriented_image.save(path, exif=oriented_image.getexif(), quality=quality, lossless=True)
    return path


def test_read_applies_exif_orientation_of_file(oriented_image, oriented_image_path):
    expected = ImageOps.exif_transpose(oriented_image)
    assert compute_mean_difference(read_single_page(oriented_image_path).grey, expected=np.array(expected)) < 1


def test_read_applies_exif_orientation_of_pil_image(oriented_image, oriented_image_path):
    expected = ImageOps.exif_transpose(oriented_image)
    opened_image = Image.open(io.BytesIO(oriented_image_path.read_bytes()))
    assert compute_mean_difference(read_single_page(opened_image).grey, expected=np.array(expected)) < 1


def test_read_applies_exif_orientation_when_reducing(oriented_image, oriented_image_path):
    expected = ImageOps.exif_transpose(oriented_image)

    image = read_single_page(oriented_image_path, max_pixels=48 * 32)

    assert image.original_size == expected.size
    assert compute_mean_difference(image.grey, np.array(expected.reduce(2))) < 5


@pytest.mark.parametrize("name", ["page.png", "page.jpg", "page.jp2"])
def test_read_reduces_to_max_pixels_without_aliasing(tmp_path, name):
    stripes = np.tile(np.uint8([0, 255]), (301, 203))
    Image.fromarray(stripes).save(tmp_path / name)

    grey = read_single_page(tmp_path, max_pixels=5000).grey

    assert 4800 < grey.size <= 5000
    assert np.abs(grey[2:-2, 2:-2] - 127.5).max() < 20


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_read_composites_transparency_on_white(tmp_path, page_pixels, mode):
    ink_mask = page_pixels < 128
    if mode == "P":
        source_image = Image.fromarray(ink_mask.astype(np.uint8)).convert("P")
        source_image.putpalette([0] * 6)
        source_image.info["transparency"] = 0
    else:
        black_channels = [Image.new("L", (96, 64))] * (len(mode) - 1)
        source_image = Image.merge(mode, [*black_channels, Image.fromarray(ink_mask).convert("L")])
    source_image.save(tmp_path / "page.png")

    image = read_single_page(tmp_path, colour=True)

    assert np.array_equal(image.grey, 255 * ~ink_mask)
    assert np.array_equal(image.colour[..., 2], 255 * ~ink_mask)
