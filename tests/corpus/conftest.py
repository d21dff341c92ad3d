import numpy as np
import pytest

from tests.helpers.page_files import make_image_factory


@pytest.fixture
def page_pixels():
    """A grey page of 96 x 64 pixels with dark bars, which every rotation and flip changes."""
    pixels = np.full((64, 96), 230, np.uint8)
    pixels[8:16, 8:80] = 20
    pixels[24:32, 8:48] = 20
    pixels[40:56, 8:24] = 120
    return pixels


@pytest.fixture
def image_factory(tmp_path):
    """A function that writes a small, distinct PNG under `tmp_path` for each name, and returns their paths."""
    return make_image_factory(tmp_path)
