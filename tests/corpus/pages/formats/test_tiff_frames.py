import numpy as np
import pytest
import tifffile
from PIL import Image

from mdating.corpus.pages import list_pages
from mdating.errors import UnreadablePageError
from tests.helpers.page_files import RGB_NOISE, encode_pixels


@pytest.fixture
def book_pages(tmp_path, page_pixels):
    """The pages of a TIFF whose first frame is a thumbnail, and whose third is a pyramid level."""
    with tifffile.TiffWriter(tmp_path / "book.tif") as writer:
        writer.write(page_pixels[::8, ::8], subfiletype=1)
        writer.write(page_pixels, tile=(16, 16))
        writer.write(page_pixels[::2, ::2], tile=(16, 16))
        writer.write(255 - page_pixels)
        writer.write(page_pixels[::2, ::2])
    return list_pages(tmp_path)


def test_list_pages_skips_reduced_resolution_frames(book_pages, page_pixels):
    assert [page.number for page in book_pages] == [1, 2, 3]
    expected_images = [page_pixels, 255 - page_pixels, page_pixels[::2, ::2]]
    for page, expected in zip(book_pages, expected_images, strict=True):
        assert np.array_equal(page.read().grey, expected)


def test_compute_digest_differs_between_frames(book_pages):
    assert len({page.compute_digest() for page in book_pages}) == 3


@pytest.mark.filterwarnings("error")
def test_list_pages_skips_untagged_reduced_copies(tmp_path, page_pixels):
    image = Image.fromarray(page_pixels)
    flipped_image = Image.fromarray(page_pixels[::-1])
    bilevel_noise = np.uint8(255) * (RGB_NOISE[..., 0] > 40)
    frames = [
        image,
        image.reduce(2),
        image.reduce(4),
        flipped_image,
        flipped_image.resize((30, 20)),
        image,
        flipped_image.reduce(2),  # smaller than the previous frame, but not a copy of it
        Image.fromarray(bilevel_noise),
        Image.fromarray(bilevel_noise[::2, ::2]),
    ]
    frames[0].save(tmp_path / "book.tif", save_all=True, append_images=frames[1:])

    assert [page.frame_index for page in list_pages(tmp_path)] == [0, 3, 5, 6, 7]


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
def test_list_pages_never_drops_page_of_truncated_tiff_silently(tmp_path, page_pixels, compression):
    pixels = page_pixels[::4, ::4]
    later_frames = [Image.fromarray(pixels)] * 2
    content = encode_pixels(pixels, "TIFF", save_all=True, append_images=later_frames, compression=compression)
    for length in range(1, len(content), 11):
        (tmp_path / "book.tif").write_bytes(content[:length])
        try:
            decoded_frames = [page.read().grey for page in list_pages(tmp_path)]
        except UnreadablePageError:
            continue
        assert np.array_equal(decoded_frames, [pixels] * 3), length


def test_list_pages_keeps_smaller_tiled_frame_with_other_content(tmp_path, page_pixels):
    with tifffile.TiffWriter(tmp_path / "book.tif") as writer:
        writer.write(page_pixels, tile=(16, 16))
        writer.write(page_pixels[::-2, ::2], tile=(16, 16))
    assert [page.frame_index for page in list_pages(tmp_path)] == [0, 1]
