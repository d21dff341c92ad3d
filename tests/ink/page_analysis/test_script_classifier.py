from statistics import mode

import numpy as np
import pytest
import torch
from scipy.special import softmax

from mdating.corpus.synthetic.handwriting import generate_page
from mdating.ink.page_analysis.network import SCRIPT_CLASS_COUNT, SCRIPTS
from mdating.ink.page_analysis.script_classifier import (
    classify_script,
    compute_script_probabilities,
    get_most_likely_script,
)
from mdating.ops.batch_scheduler import run_tasks
from mdating.training.networks.page_analysis.fonts import list_font_faces
from mdating.training.networks.page_analysis.typeset_pages import render_typeset_page
from tests.helpers.text_images import get_multiscript_font_path


def classify_image(image):
    grey = torch.tensor(np.array(image.convert("L")), device="cpu")[None, None]
    text_area = torch.ones(1, 1, 8, 8, dtype=torch.bool, device="cpu")
    (probabilities,) = run_tasks([classify_script(grey, text_area, text_size=40)])
    return probabilities


@pytest.fixture(scope="module")
def faces_by_script():
    return {face.script: face for face in list_font_faces([get_multiscript_font_path()])}


@pytest.fixture(scope="module")
def latin_page():
    return generate_page(0.5, 1, 0).crop((150, 150, 650, 650))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "expected"), [("Latin", "Latin"), ("Greek", "Greek"), ("Hebrew", "Hebrew"), ("Armenian", "other")]
)
def test_classify_script_recognizes_generated_handwriting(faces_by_script, script, expected):
    pages = [render_typeset_page(faces_by_script[script], seed=seed, handwritten=True).aged for seed in range(3)]

    assert mode(get_most_likely_script(classify_image(page)) for page in pages) == expected


def test_classify_script_recognizes_print(faces_by_script):
    page = render_typeset_page(faces_by_script["Latin"], seed=1).aged

    assert get_most_likely_script(classify_image(page)) == "print"


def test_classify_script_counts_upside_down_latin_as_other_script(latin_page):
    assert get_most_likely_script(classify_image(latin_page.rotate(180))) == "other"


def test_classify_script_recognizes_strip_lower_than_tile(latin_page):
    assert classify_image(latin_page.crop((0, 100, 500, 170)))["Latin"] > 0.8


def test_classify_script_confirms_no_script_on_blank_image(latin_page):
    assert classify_image(latin_page.point(lambda _: 200))["other"] == 1


def test_compute_script_probabilities_sums_softmax_over_flips():
    logits = np.random.default_rng(0).normal(size=SCRIPT_CLASS_COUNT)
    expected = [part.sum() for part in np.split(softmax(logits), [4, 8, 12, 16])]

    assert compute_script_probabilities(logits) == pytest.approx(dict(zip(SCRIPTS, expected, strict=True)))
