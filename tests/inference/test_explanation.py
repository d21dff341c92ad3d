"""`make_volume_pages` takes one character per page: a letter identifies a writer, and "." is a page without text."""

from itertools import product

import numpy as np
import pytest

from mdating.corpus.synthetic.handwriting import generate_page
from mdating.inference.explanation import find_outlier_parts
from tests.helpers.synthetic_datings import make_volume_pages


@pytest.mark.parametrize(
    ("writer_rows", "expected_offsets"),
    [
        pytest.param("AAAA AAAA AAAA AAAA", {}, id="one writer"),
        pytest.param("AAAA AAAA AAAA CCCC", dict.fromkeys(range(12, 16), 250), id="later row"),
        pytest.param("ACCC ACCC ACCC ACCC", dict.fromkeys(range(0, 16, 4), -250), id="earlier column"),
        pytest.param("SSAA AAAA AAAA AACC", {0: 500, 1: 500, 14: 250, 15: 250}, id="two additions"),
        pytest.param("AAAA AAAA BBBB BBBB", {}, id="two contemporary writers"),
    ],
)
def test_find_outlier_parts_marks_only_significant_differences_in_date(writer_rows, expected_offsets):
    boxes = [(x, y, x + 1, y + 1) for y, x in product(range(4), repeat=2)]
    parts = find_outlier_parts(boxes, make_volume_pages(writer_rows.replace(" ", "")))
    offset_by_cell_index = {boxes.index(part.box): part.year_offset for part in parts}
    assert offset_by_cell_index == pytest.approx(expected_offsets, abs=30)


def generate_text_area(age):
    return np.array(generate_page(age, 77, 0).convert("L"))[200:900, 140:660]


@pytest.mark.slow
def test_from_page_finds_no_part_on_page_of_one_date(trained_model):
    (prediction,) = trained_model.examine(generate_text_area(0.1), evidence=1)
    assert not prediction.explanation.parts


@pytest.mark.slow
def test_from_page_finds_later_bottom_of_spliced_page(trained_model):
    spliced_page = np.concatenate([generate_text_area(0.1)[:400], generate_text_area(0.9)[400:]])
    (prediction,) = trained_model.examine(spliced_page, evidence=1)
    assert prediction.explanation.parts
    for (_, _, _, bottom), year_offset in prediction.explanation.parts:
        assert bottom > 0.75
        assert year_offset > 50
