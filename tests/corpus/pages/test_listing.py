import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

from mdating.corpus.pages import list_pages
from mdating.errors import MdatingError, UnreadablePageError
from tests.helpers.page_files import compute_mean_difference, read_single_page


def test_list_pages_accepts_each_in_memory_image_type(page_pixels, device):
    rgb_pixels = np.dstack([page_pixels] * 3)
    tensor = torch.tensor(rgb_pixels, device=device).permute(2, 0, 1)
    inputs = [
        page_pixels,
        rgb_pixels,
        rgb_pixels[..., :1],
        rgb_pixels.transpose(2, 0, 1),
        page_pixels / 255,
        page_pixels.astype(np.uint16) * 257,
        page_pixels.astype(int),
        Image.fromarray(rgb_pixels),
        tensor,
        (tensor / 255).requires_grad_(),
        torch.stack([tensor[:1], tensor[:1]]),  # a batch of two pages
        (tensor / 255).bfloat16(),
    ]

    pages = pickle.loads(pickle.dumps(list_pages(iter(inputs))))

    assert [page.file for page in pages] == [f"image {number}" for number in range(1, 14)]
    for page in pages:
        assert compute_mean_difference(page.read().grey, page_pixels) < 1
        assert page.compute_digest()


def test_list_pages_accepts_boolean_array(page_pixels):
    mask = page_pixels > 128
    assert np.array_equal(read_single_page(mask).grey, 255 * mask)


def test_list_pages_returns_page_unchanged(page_pixels):
    (page,) = list_pages(page_pixels)
    assert list_pages(page) == [page]


def test_list_pages_treats_string_array_as_paths(image_factory):
    paths = image_factory("a.png", "b.png")
    pages = list_pages(np.array([str(path) for path in paths]))
    assert [page.path for page in pages] == paths


@pytest.mark.parametrize("shape", [(9,), (9, 9, 9), (0, 9)])
def test_list_pages_rejects_array_of_invalid_shape(shape):
    with pytest.raises(MdatingError, match="A page array must be numeric with shape"):
        list_pages(np.zeros(shape))


@pytest.mark.parametrize("value", [7, None, b"bytes"])
def test_list_pages_rejects_unsupported_type(value):
    with pytest.raises(MdatingError, match=f"A page must be .* got {type(value).__name__}"):
        list_pages(value)


def test_list_pages_rejects_directory_without_pages(tmp_path):
    (tmp_path / "Thumbs.db").touch()
    with pytest.raises(MdatingError, match="no images"):
        list_pages(tmp_path)


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [(None, "missing"), (b"", "empty"), (b"<html>", "not an image"), (b'{"a": 1}', "not a IIIF manifest")],
)
def test_list_pages_defers_error_of_unreadable_file(tmp_path, image_factory, content, expected_message):
    if content is not None:
        (tmp_path / "invalid.png").write_bytes(content)

    invalid_page, valid_page = list_pages([tmp_path / "invalid.png", *image_factory("valid.png")])

    with pytest.raises(UnreadablePageError, match=expected_message):
        invalid_page.read()
    assert valid_page.read().original_size == (8, 8)


@pytest.mark.slow
def test_import_does_not_load_heavy_libraries():
    script = (
        "import sys, mdating.corpus.validation;"
        "print([name for name in ('torch', 'httpx', 'pypdfium2', 'python_calamine') if name in sys.modules])"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.stdout == "[]\n"
