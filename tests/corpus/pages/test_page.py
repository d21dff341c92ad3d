import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mdating.corpus.pages import list_pages
from mdating.corpus.pages.regions.region import Region
from mdating.errors import UnreadablePageError
from tests.helpers.page_files import read_single_page


def test_read_copies_input_array(page_pixels):
    assert not np.shares_memory(read_single_page(page_pixels).grey, page_pixels)


def test_compute_digest_depends_on_content_not_name(image_factory):
    first_path, second_path = image_factory("a.png", "b.png")
    first_page, second_page = list_pages([first_path, second_path])
    assert first_page.compute_digest() != second_page.compute_digest()

    second_path.write_bytes(first_path.read_bytes())

    assert first_page.compute_digest() == second_page.compute_digest()


def test_compute_digest_reports_deleted_file(image_factory):
    (path,) = image_factory("a.png")
    (page,) = list_pages(path)
    page.compute_digest()

    path.unlink()

    with pytest.raises(UnreadablePageError, match="missing"):
        page.compute_digest()


def test_compute_digest_hashes_multi_page_file_once(tmp_path, page_pixels, monkeypatch):
    image = Image.fromarray(page_pixels)
    image.save(tmp_path / "book.pdf", save_all=True, append_images=[image] * 9)
    pages = list_pages(tmp_path)
    opened_paths = []
    original_open = Path.open

    def record_open(path, *arguments):
        opened_paths.append(path)
        return original_open(path, *arguments)

    monkeypatch.setattr(Path, "open", record_open)

    assert len({page.compute_digest() for page in pages}) == 10
    assert len(opened_paths) == 1


def test_compute_digest_keeps_stored_format(image_factory):
    (path,) = image_factory("a.png")
    (page,) = list_pages(path)
    region = Region((1, 2, 3, 4), name="r1", polygons=((1.0, 2.0, 4.0, 2.0, 4.0, 6.0),), reference_size=(8, 8))
    expected_key = (
        f"{hashlib.sha256(path.read_bytes()).hexdigest()} 1 90 True "
        "Region(box=(1, 2, 3, 4), name='r1', outlines=((1.0, 2.0, 4.0, 2.0, 4.0, 6.0),), drawn_on=(8, 8))"
    )

    digest = replace(page, region=region, orientation=(90, True)).compute_digest()

    assert digest == hashlib.sha256(expected_key.encode()).hexdigest()
