import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pypdfium2
import pytest
from PIL import Image

from mdating.corpus.pages import list_pages
from mdating.errors import UnreadablePageError
from tests.helpers.page_files import compute_mean_difference, read_single_page
from tests.helpers.pdf_objects import make_flate_image, read_pdf_of_layers


def write_blank_pdf(path, width_points, height_points):
    with pypdfium2.PdfDocument.new() as document:
        document.new_page(width_points, height_points)
        document.save(path)


def read_pickled_page(page):
    return pickle.loads(pickle.dumps(page)).read()


def test_read_pdf_page_applies_page_rotation(tmp_path, page_pixels):
    Image.fromarray(page_pixels).save(tmp_path / "upright.pdf", resolution=211)
    with pypdfium2.PdfDocument(tmp_path / "upright.pdf") as document:
        document[0].set_rotation(90)
        document.save(tmp_path / "rotated.pdf")

    image = read_single_page(tmp_path / "rotated.pdf")

    assert compute_mean_difference(image.grey, np.rot90(page_pixels, -1)) < 1


def test_read_pdf_page_is_thread_safe(tmp_path, page_pixels):
    expected_images = [Image.fromarray(np.roll(page_pixels, 8 * index, axis=0)) for index in range(8)]
    expected_images[0].save(tmp_path / "book.pdf", save_all=True, append_images=expected_images[1:], resolution=211)

    pages = list_pages(tmp_path / "book.pdf")
    with ThreadPoolExecutor(4) as executor:
        images = list(executor.map(read_pickled_page, pages))

    assert [page.number for page in pages] == list(range(1, 9))
    for image, expected in zip(images, expected_images, strict=True):
        assert compute_mean_difference(image.grey, np.array(expected)) < 1


def test_read_pdf_page_renders_page_without_scan_at_300_dpi(tmp_path):
    write_blank_pdf(tmp_path / "blank.pdf", 72, 144)
    assert read_single_page(tmp_path).original_size == (300, 600)


def test_read_pdf_page_rejects_oversized_page(tmp_path):
    write_blank_pdf(tmp_path / "poster.pdf", 14400, 14400)
    with pytest.raises(UnreadablePageError, match="exceeds the limit"):
        read_single_page(tmp_path, max_pixels=100)


def test_read_pdf_page_omits_annotations(tmp_path, page_pixels):
    annotations = "/Annots[<</Type/Annot/Subtype/Ink/Rect[0 0 24 16]/C[0 0 0]/Border[0 0 3]/F 4/InkList[[1 1 23 15]]>>]"
    image = read_pdf_of_layers(tmp_path, [make_flate_image(page_pixels)], page_entries=annotations)
    assert np.array_equal(image.grey, page_pixels)
