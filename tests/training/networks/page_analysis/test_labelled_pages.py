import numpy as np
import pytest
from PIL import Image

from mdating.training.networks.page_analysis.labelled_pages import TEXT_LABEL, label_page
from tests.helpers.text_images import render_blank_page, render_stroke_lines


@pytest.fixture(scope="module")
def tilted_page():
    image = render_stroke_lines().rotate(4, Image.Resampling.BICUBIC, fillcolor=220)
    return label_page(image, script_index=0, is_printed=False)


def test_label_page_derives_text_size_from_letter_height(tilted_page):
    assert tilted_page.text_size == pytest.approx(12 / 0.38, rel=0.1)


def test_label_page_removes_tilt(tilted_page):
    row_means = np.array(tilted_page.grey)[100:800, 200:700].mean(1)

    assert np.ptp(row_means) > 75


@pytest.fixture(scope="module")
def text_mask(tilted_page):
    labels = tilted_page.labels.resize((900, 900), Image.Resampling.NEAREST)
    return np.array(labels) == TEXT_LABEL


def test_label_page_labels_lines_as_text(text_mask):
    assert text_mask[150:750, 150:750].mean() > 0.6


def test_label_page_excludes_margin_from_text(text_mask):
    assert not text_mask[:40].any()


def test_label_page_returns_none_for_blank_page():
    assert label_page(Image.fromarray(render_blank_page()), script_index=0, is_printed=False) is None
