import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from mdating.corpus.copies.index import SignatureIndex, identify_images
from mdating.corpus.copies.signature import compute_signature
from tests.helpers.page_copies import copy_page


@pytest.fixture(scope="module")
def index(signatures):
    return SignatureIndex({name: signatures[name] for name in "ab"})


def find_copies(index, image):
    return set(index.find_copies(compute_signature(np.asarray(image))))


def join_pages(left_image, right_image):
    return Image.fromarray(np.hstack([left_image, right_image]))


@pytest.mark.parametrize(
    "options",
    [
        {"quality": 15},
        {"zoom": 0.4},
        {"zoom": 2},
        {"box": (0, 0, 1, 0.5)},
        {"box": (0.5, 0, 1, 1), "zoom": 0.6},
        {"rotation": 90},
        {"rotation": 180},
        {"rotation": 270, "box": (0.1, 0.1, 0.9, 0.9)},
    ],
    ids=str,
)
def test_find_copies_recognizes_copy(index, page_images, options):
    assert find_copies(index, copy_page(page_images["b"], **options)) == {"b"}


@settings(max_examples=10)
@given(margins=st.tuples(*[st.floats(0, 0.2)] * 4), zoom=st.floats(0.5, 1.5), name=st.sampled_from("abc"))
def test_find_copies_matches_any_crop_only_with_its_source(index, page_images, margins, zoom, name):
    left, top, right, bottom = margins
    copy = copy_page(page_images[name], box=(left, top, 1 - right, 1 - bottom), zoom=zoom)

    assert find_copies(index, copy) == {name} - {"c"}


def test_find_copies_recognizes_indexed_page_in_spread(index, page_images):
    assert find_copies(index, join_pages(page_images["c"], page_images["a"])) == {"a"}


def test_find_copies_rejects_other_page_in_same_surroundings(index, page_images):
    image = page_images["a"].copy()
    image.paste(page_images["c"].crop((128, 160, 512, 640)), (128, 160))

    assert find_copies(index, image) == set()


def test_find_copies_rejects_facing_page_that_shows_strip_of_indexed_page(index, page_images):
    image = join_pages(page_images["a"].crop((420, 0, 640, 800)), page_images["c"])

    assert find_copies(index, image) == set()


def test_find_copies_ignores_excluded_hash(index, signatures):
    assert list(index.find_copies(signatures["a"], excluded_hash="a")) == []


@pytest.mark.parametrize("shape", [(1, 1), (1, 9000), (9000, 2), (300, 200)])
def test_find_copies_matches_no_blank_image(shape):
    signature = compute_signature(np.full(shape, 200, np.uint8))

    assert list(SignatureIndex({"blank": signature}).find_copies(signature)) == []


def test_find_copies_in_empty_index(signatures):
    assert list(SignatureIndex({}).find_copies(signatures["a"])) == []


def test_identify_images_joins_disjoint_crops_through_their_source(page_images, signatures):
    boxes = {"top": (0, 0, 1, 0.5), "bottom": (0, 0.5, 1, 1)}
    crops = {name: compute_signature(np.asarray(copy_page(page_images["a"], box=box))) for name, box in boxes.items()}

    image_ids = identify_images(["top", "b", "bottom", "c", "a", "b", "unsigned"], signatures | crops)

    assert image_ids == ["top", "b", "top", "c", "top", "b", "unsigned"]


def test_identify_images_without_pages():
    assert identify_images([], {}) == []
