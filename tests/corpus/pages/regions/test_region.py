from dataclasses import replace

import numpy as np
import pytest

from mdating.corpus.pages import compute_pixel_hash
from mdating.corpus.pages.regions.region import Region
from mdating.errors import MdatingError, UnreadablePageError


@pytest.mark.parametrize("box", ["10,20,30,40", " 10 20  30 40 ", (10, 20, 30.4, 39.6)])
def test_from_box_accepts_each_input_form(box):
    assert Region.from_box(box).box == (10, 20, 30, 40)


@pytest.mark.parametrize("box", ["1,2,3", "a,b,c,d", "0,0,inf,9", None])
def test_from_box_rejects_malformed_box(box):
    with pytest.raises(MdatingError, match="region must be X,Y,W,H"):
        Region.from_box(box)


@pytest.mark.parametrize("box", ["-1,0,9,9", "0,0,9,1"])
def test_from_box_rejects_negative_origin_or_degenerate_size(box):
    with pytest.raises(MdatingError, match="region must have X and Y of at least 0"):
        Region.from_box(box)


def test_compute_bounds_scales_from_reference_size():
    region = Region((10, 20, 30, 40), reference_size=(100, 100))
    assert region.compute_bounds((200, 50)) == (20, 10, 80, 30)


def test_compute_bounds_rejects_box_outside_image():
    with pytest.raises(UnreadablePageError, match="outside the page's 96 x 64 pixels"):
        Region((96, 0, 9, 9)).compute_bounds((96, 64))


def test_read_crops_to_region_clipped_at_page_edge(page, page_pixels):
    image = replace(page, region=Region((8, 24, 500, 16))).read()
    assert np.array_equal(image.grey, page_pixels[24:40, 8:])


@pytest.mark.parametrize("max_pixels", [None, 24 * 16])
def test_compute_pixel_hash_of_region_equals_that_of_page(page, max_pixels):
    cropped_image = replace(page, region=Region((8, 8, 40, 40))).read(max_pixels)
    assert compute_pixel_hash(cropped_image) == compute_pixel_hash(page.read(max_pixels))
