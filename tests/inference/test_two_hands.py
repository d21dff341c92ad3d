from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mdating.corpus.pages import DecodedImage
from mdating.corpus.synthetic.handwriting import generate_page
from mdating.inference import model as model_module
from mdating.inference.two_hands import Gutter, find_gutters, have_different_dates, split_image
from mdating.ink.page_analysis.result import TextSamples
from mdating.ink.page_transform import PageTransform
from tests.helpers.page_distortions import rotate_page
from tests.helpers.synthetic_datings import EMBEDDING_BY_WRITER, make_dating

PAGE_WIDTH = 640
PAGE_HEIGHT = 800


def make_text_samples(*boxes):
    """Fill boxes of left, top, right and bottom with evenly spaced samples, 4 to a square line pitch."""
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 101)] * 2), -1).reshape(-1, 2)
    points = np.concatenate([grid[((grid >= box[:2]) & (grid <= box[2:])).all(1)] for box in boxes])
    return TextSamples(points, np.ones(len(points)), np.full(len(points), np.log(16)))


def join_pages(first_page, second_page, *, axis=0):
    """Paste two pages side by side (`axis` 0), or one above the other."""
    return Image.fromarray(np.concatenate([np.asarray(first_page), np.asarray(second_page)], 1 - axis))


@pytest.fixture(scope="module")
def early_page():
    return generate_page(0.1, 77, 0)


@pytest.fixture(scope="module")
def late_page():
    return generate_page(0.9, 78, 0)


@given(position=st.floats(0.25, 0.75), axis=st.sampled_from([0, 1]))
def test_find_gutters_locates_gap_on_either_axis(position, axis):
    samples = make_text_samples((0.05, 0.1, position - 0.05, 0.9), (position + 0.05, 0.1, 0.95, 0.9))
    if axis == 1:
        samples = samples._replace(points=samples.points[:, ::-1])

    (gutter,) = find_gutters(samples)

    assert gutter.axis == axis
    assert abs(gutter.position - position) < 0.03


@pytest.mark.parametrize(
    "boxes",
    [[(0.1, 0.1, 0.9, 0.9)], [(0.1, 0.3, 0.9, 0.9), (0.4, 0.05, 0.6, 0.07)], [(0.495, 0.495, 0.505, 0.505)]],
    ids=["one block", "running title", "one sample"],
)
def test_find_gutters_ignores_page_without_two_substantial_blocks(boxes):
    assert find_gutters(make_text_samples(*boxes)) == []


def test_split_image_names_parts_on_upright_page():
    image = DecodedImage(np.zeros((100, 200), np.uint8), None, None, (200, 100))

    parts = split_image(image, Gutter(0, 0.25, 0.1), PageTransform(180, aspect_ratio=2))

    assert {region.name: region.box for region in parts} == {"left": (150, 0, 50, 100), "right": (0, 0, 150, 100)}


def test_split_image_keeps_text_mask_of_page():
    text_mask = np.zeros((100, 200), bool)
    text_mask[10:20, 90:130] = True
    image = DecodedImage(np.zeros((100, 200), np.uint8), None, text_mask, (200, 100))

    parts = split_image(image, Gutter(0, 0.5, 0.1), PageTransform(aspect_ratio=2))

    assert [part.text_mask.sum() for part in parts.values()] == [100, 300]


@pytest.mark.parametrize(
    ("second_part", "second_writer", "expected"),
    [
        (make_dating(1400), "B", True),
        (make_dating(1400), "A", False),
        (make_dating(1300), "B", False),
        (make_dating(1400, std=200), "B", False),
        (make_dating(1400, status="unfamiliar"), "B", False),
    ],
    ids=["different", "same writer", "close years", "wide interval", "unfamiliar"],
)
def test_have_different_dates_requires_every_condition(second_part, second_writer, expected):
    first_part = make_dating(1200, writer_embedding=EMBEDDING_BY_WRITER["A"])
    second_part = replace(second_part, writer_embedding=EMBEDDING_BY_WRITER[second_writer])
    assert have_different_dates([first_part, second_part]) == expected


@pytest.mark.slow
@pytest.mark.parametrize(("axis", "expected_names"), [(0, ["left", "right"]), (1, ["top", "bottom"])])
def test_predict_dates_each_hand_as_it_dates_its_page(trained_model, early_page, late_page, axis, expected_names):
    *page_datings, dating = trained_model.predict([early_page, late_page, join_pages(early_page, late_page, axis=axis)])

    assert dating.status == "unfamiliar"
    assert [part.region for part in dating.parts] == expected_names
    assert [part.year for part in dating.parts] == pytest.approx([page.year for page in page_datings], abs=20)
    assert (dating.earliest, dating.latest) == (dating.parts[0].earliest, dating.parts[1].latest)


@pytest.mark.slow
def test_predict_detects_hands_of_different_sizes_on_rotated_scan(trained_model, early_page, late_page):
    enlarged_page = late_page.resize((2 * PAGE_WIDTH, 2 * PAGE_HEIGHT))
    padded_page = Image.new("RGB", (PAGE_WIDTH, 2 * PAGE_HEIGHT), early_page.getpixel((0, 0)))
    padded_page.paste(early_page, (0, PAGE_HEIGHT // 2))

    (dating,) = trained_model.predict(rotate_page(join_pages(padded_page, enlarged_page), rotation=90, mirrored=False))

    left_part, right_part = dating.parts
    assert left_part.latest < right_part.earliest


@pytest.mark.slow
def test_predict_gives_parts_of_region_in_pixels_of_page(trained_model, early_page, late_page):
    box = (20, 10, 2 * PAGE_WIDTH - 40, PAGE_HEIGHT - 20)

    (dating,) = trained_model.predict(join_pages(early_page, late_page), region=box)

    left_box, right_box = (part.box for part in dating.parts)
    assert left_box[:2] == (20, 10)
    assert right_box[0] == pytest.approx(PAGE_WIDTH, abs=40)
    assert right_box[0] + right_box[2] == 2 * PAGE_WIDTH - 20


@pytest.mark.slow
def test_predict_preprocesses_spread_of_one_hand_only_once(trained_model, early_page, monkeypatch):
    monkeypatch.setattr(model_module, "preprocess_parts", lambda *_: pytest.fail("The spread was split."))

    (dating,) = trained_model.predict(join_pages(early_page, generate_page(0.1, 77, 1)))

    assert (dating.status, dating.parts) == ("ok", ())
