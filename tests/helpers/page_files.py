"""Writing, reading and comparing the small images that the page reader's tests use."""

import io
import itertools

import numpy as np
from PIL import Image

from mdating.corpus.pages import list_pages

#: Random uint8 RGB pixels. The size, 70 x 45, is not a multiple of any block or tile size.
RGB_NOISE = np.random.default_rng(0).integers(0, 256, (45, 70, 3), np.uint8)
ORIENTATION_TAG = 274


def make_image_factory(directory):
    """Return a function that writes a distinct PNG under `directory` for each name, and returns their paths.

    The first image is 8 x 8 pixels, and each later one is 1 pixel wider.
    """
    image_indices = itertools.count()

    def write_images(*names):
        paths = [directory / name for name in names]
        for path in paths:
            image_index = next(image_indices)
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.new("L", (8 + image_index, 8), image_index).save(path, "PNG")
        return paths

    return write_images


def encode_pixels(pixels, file_format, *, mode=None, **save_options):
    """Encode an array with Pillow, after converting it to `mode`."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(buffer, file_format, **save_options)
    return buffer.getvalue()


def read_single_page(source, **read_options):
    """Decode the only page of `source`."""
    (page,) = list_pages(source)
    return page.read(**read_options)


def read_encoded_page(directory, content, **read_options):
    """Write `content` to a file with no extension in `directory`, and decode it."""
    path = directory / "page"
    path.write_bytes(content)
    return read_single_page(path, **read_options)


def scale_to_bit_depth(pixels, bit_depth):
    """Scale 8-bit pixels to the full range of `bit_depth` bits."""
    dtype = np.uint8 if bit_depth <= 8 else np.uint16
    return np.rint(pixels / 255 * (2**bit_depth - 1)).astype(dtype)


def compute_mean_difference(actual, expected):
    """Return the mean absolute difference of two images of the same shape."""
    return _compute_absolute_difference(actual, expected).mean()


def compute_max_difference(actual, expected):
    """Return the largest absolute difference of two images of the same shape."""
    return _compute_absolute_difference(actual, expected).max()


def _compute_absolute_difference(actual, expected):
    assert actual.shape == np.shape(expected)
    return np.abs(actual.astype(int) - expected)
