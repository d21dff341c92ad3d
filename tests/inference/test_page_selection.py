import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from mdating.corpus.pages import list_pages
from mdating.errors import MdatingError
from mdating.inference.page_selection import PageSelection, find_regions
from tests.helpers.glossed_page import GLOSS_BOX, PAGE_SIZE, compute_iou, make_glossed_page

NOISE_IMAGE = np.random.default_rng(0).integers(0, 256, (60, 80), np.uint8)


def read_region(source, region, *, max_pixels=None):
    (page,) = PageSelection.from_options(region=region).list_selected_pages(source)
    return page.read(max_pixels).grey


@pytest.mark.parametrize("region", ["1,2,3", "a,b,c,d", "-1,0,50,50", "0,0,0,50", ".1,.1,.5,.5", "0,0,inf,nan", "", 5])
def test_from_options_rejects_invalid_region(region):
    with pytest.raises(MdatingError, match="region must"):
        PageSelection.from_options(region=region)


@pytest.mark.parametrize("page_numbers", ["0", "8-3", "3-x", "", "-3", "1,,2", [], 1.5, "3r"])
def test_from_options_rejects_invalid_page_numbers(page_numbers):
    with pytest.raises(MdatingError, match="Page numbers start at 1"):
        PageSelection.from_options(page_numbers=page_numbers)


def test_from_options_rejects_region_with_each_region():
    with pytest.raises(MdatingError, match="region and each_region are mutually exclusive"):
        PageSelection.from_options(region="0,0,50,50", each_region=True)


@given(left=st.integers(0, 79), top=st.integers(0, 59), width=st.integers(2, 100), height=st.integers(2, 100))
def test_list_selected_pages_crops_to_region(left, top, width, height):
    expected = NOISE_IMAGE[top : top + height, left : left + width]
    assert np.array_equal(read_region(NOISE_IMAGE, (left, top, width, height)), expected)


def test_list_selected_pages_crops_exif_rotated_image_at_full_resolution(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(NOISE_IMAGE).transpose(Image.Transpose.ROTATE_90).save(tmp_path / "rotated.png", exif=exif)
    pixels = read_region(tmp_path / "rotated.png", "10,20,30,15", max_pixels=30 * 15)
    assert np.array_equal(pixels, NOISE_IMAGE[20:35, 10:40])


def test_list_selected_pages_applies_max_pixels_to_region():
    assert read_region(NOISE_IMAGE, "10,20,30,15", max_pixels=120).size <= 120


@pytest.mark.parametrize("suffix", [".pdf", ".tif"])
@pytest.mark.parametrize(
    ("page_numbers", "expected"),
    [("2-4", [2, 3, 4]), (3, [3]), ("5-, 1", [1, 5, 6]), ("4–9", [4, 5, 6]), (range(2, 4), [2, 3]), ("2,2", [2])],
)
def test_list_selected_pages_selects_page_numbers(suffix, page_numbers, expected, tmp_path):
    intensity_step = 30
    images = [Image.new("L", (40, 40), intensity_step * page_number) for page_number in range(1, 7)]
    document_path = tmp_path / f"book{suffix}"
    images[0].save(document_path, save_all=True, append_images=images[1:])

    pages = PageSelection.from_options(page_numbers=page_numbers).list_selected_pages(document_path)

    assert [page.number for page in pages] == expected
    assert [round(page.read().grey.mean() / intensity_step) for page in pages] == expected


@pytest.mark.slow
def test_find_regions_returns_boxes_in_coordinates_of_rotated_image():
    (page,) = list_pages(make_glossed_page().transpose(Image.Transpose.ROTATE_270))
    _, gloss_region = find_regions(page, device=torch.device("cpu"))
    left, top, width, height = GLOSS_BOX
    _, page_height = PAGE_SIZE
    assert compute_iou(gloss_region.box, (page_height - top - height, left, height, width)) > 0.6


def test_find_regions_returns_empty_list_for_unreadable_page(tmp_path):
    (tmp_path / "page.png").write_bytes(b"not an image")
    (page,) = list_pages(tmp_path / "page.png")
    assert find_regions(page, device=torch.device("cpu")) == []
