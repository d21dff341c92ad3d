import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mdating.corpus.pages import list_pages, make_output_names
from mdating.corpus.pages.names import escape_file_name, unescape_file_name

NAME_FRAGMENTS = [b"\\", b"x", b"e9", b"5c", b"\xe9", b"\xc3", b"\xa9", b"\\xe9", b"\\x5c"]


@pytest.fixture
def non_utf8_pages(tmp_path, image_factory):
    """The pages of "café.png" in UTF-8, and of two similar names in Latin-1."""
    image_factory(os.fsdecode(b"caf\xe8.png"), os.fsdecode(b"caf\xe9.png"), "café.png")
    return list_pages(tmp_path)


@given(st.lists(st.sampled_from(NAME_FRAGMENTS)))
def test_escape_file_name_round_trips_through_utf8(fragments):
    name = os.fsdecode(b"".join(fragments))
    encoded_name = escape_file_name(name).encode()
    assert unescape_file_name(encoded_name.decode()) == name


def test_list_pages_escapes_non_utf8_names(tmp_path, non_utf8_pages):
    expected_names = ["café.png", r"caf\xe8.png", r"caf\xe9.png"]
    assert [page.file for page in non_utf8_pages] == [f"{tmp_path}/{name}" for name in expected_names]


def test_read_opens_files_with_non_utf8_names(non_utf8_pages):
    assert [page.read().original_size for page in non_utf8_pages] == [(10, 8), (8, 8), (9, 8)]


def test_make_output_names_percent_encodes_non_utf8_bytes(non_utf8_pages):
    assert make_output_names(non_utf8_pages) == ["café", "caf%E8", "caf%E9"]


def test_make_output_names_resolves_collisions(tmp_path, image_factory, page_pixels):
    paths = image_factory("f.1r.png", "x/p.png", "y/p.png", "a.jpg", "A.png", "book-p0002.png", "é #=,.png")
    image = Image.fromarray(page_pixels)
    image.save(tmp_path / "book.tif", save_all=True, append_images=[image])

    names = make_output_names(list_pages([*paths, tmp_path / "book.tif", paths[0], page_pixels]))

    assert names[:7] == ["f.1r", "x-p", "y-p", "a-jpg", "A-png", "book-p0002", "é #=,"]
    assert names[7:] == ["book-p0001", "book-p0002-2", "f.1r-2", "image 11"]
