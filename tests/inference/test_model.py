"""Tests of `Model` on generated pages."""

from dataclasses import replace
from pathlib import Path

import matplotlib
import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageOps

import mdating
from mdating.corpus.pages import list_pages
from mdating.corpus.synthetic.handwriting import generate_page
from mdating.errors import MdatingError
from mdating.inference.remarks import Remark, RemarkKind
from mdating.training.networks.page_analysis.fonts import list_font_faces
from mdating.training.networks.page_analysis.typeset_pages import render_typeset_page
from tests.helpers.glossed_page import GLOSS_BOX, MAIN_TEXT_BOX, compute_iou, make_glossed_page
from tests.helpers.page_distortions import crop_text_lines, rotate_page
from tests.helpers.training import run_training

pytestmark = pytest.mark.slow

FONT_DIRECTORY = Path(matplotlib.get_data_path()) / "fonts" / "ttf"


@pytest.fixture(scope="module")
def dating_of_1400(trained_model, page_of_1400):
    return trained_model.predict(page_of_1400)[0]


@pytest.fixture(scope="module")
def dating_of_1520(trained_model, page_of_1520):
    return trained_model.predict(page_of_1520)[0]


@pytest.fixture(scope="module")
def glossed_page():
    return make_glossed_page()


@pytest.fixture(scope="module")
def region_datings(trained_model, glossed_page):
    return trained_model.predict(glossed_page, each_region=True)


@pytest.fixture(scope="module")
def reoriented_dating_of_1400(trained_model, page_of_1400):
    return trained_model.predict(rotate_page(page_of_1400, rotation=270, mirrored=True))[0]


@pytest.fixture
def mixed_length_directory(tmp_path):
    """A directory with a TIFF of three blank pages, and a PNG of one."""
    blank_page = Image.new("L", (40, 40), 200)
    blank_page.save(tmp_path / "long.tif", save_all=True, append_images=[blank_page] * 2)
    blank_page.save(tmp_path / "short.png")
    return tmp_path


def convert_to_grey(page):
    return page.convert("L")


def enlarge_page(page):
    return page.resize((5 * page.width, 5 * page.height), Image.Resampling.BICUBIC)


def make_double_page(page):
    double_page = Image.new("RGB", (2 * page.width, page.height))
    for left in (0, page.width):
        double_page.paste(page, (left, 0))
    return double_page


def add_ruler_and_colour_chart(page):
    photograph = ImageOps.expand(page, 200, "black")
    draw = ImageDraw.Draw(photograph)
    for tick_index in range(40):
        y = 30 + 25 * tick_index
        tick_end = 90 if tick_index % 5 == 0 else 60
        draw.line((20, y, tick_end, y), "white", 3)
    for patch_index, colour in enumerate(["red", "green", "blue", "yellow", "white", "grey"]):
        left = 200 + 100 * patch_index
        draw.rectangle((left, 40, left + 90, 130), colour)
    return photograph


def test_predict_dates_page_of_unseen_writer(dating_of_1520):
    assert dating_of_1520.year == pytest.approx(1520, abs=60)
    assert dating_of_1520.earliest < dating_of_1520.year < dating_of_1520.latest
    assert dating_of_1520.distribution.probabilities.sum() == pytest.approx(1)
    assert not dating_of_1520.is_training_page


def test_predict_returns_same_year_for_every_input_type(trained_model, page_of_1520, dating_of_1520, tmp_path):
    page_of_1520.save(tmp_path / "page.png")
    array = np.array(page_of_1520)
    tensor = torch.from_numpy(array).permute(2, 0, 1) / 255
    datings = trained_model.predict([tmp_path / "page.png", array, tensor])
    assert [dating.year for dating in datings] == [dating_of_1520.year] * 3


def test_predict_parses_bounds_in_catalogue_notation(trained_model, page_of_1520):
    (dating,) = trained_model.predict(page_of_1520, earliest="950 AH", latest="s. XVI")
    assert [dating] == trained_model.predict(page_of_1520, earliest=1543, latest=1600)
    assert 1543 <= dating.earliest < dating.latest <= 1600


def test_predict_rejects_bounds_outside_model_range_before_listing_pages(trained_model):
    with pytest.raises(MdatingError, match="outside this model's range"):
        trained_model.predict([], latest=700)


@pytest.mark.parametrize(
    "transform", [convert_to_grey, ImageOps.invert, enlarge_page, make_double_page, add_ruler_and_colour_chart]
)
def test_predict_is_invariant_to_photography(trained_model, page_of_1520, dating_of_1520, transform):
    (dating,) = trained_model.predict(transform(page_of_1520))
    assert dating.year == pytest.approx(dating_of_1520.year, abs=15)


def test_predict_reports_upright_page_as_unrotated(dating_of_1400):
    assert (dating_of_1400.rotation, dating_of_1400.mirrored) == (0, False)


def test_predict_detects_orientation(reoriented_dating_of_1400):
    assert (reoriented_dating_of_1400.rotation, reoriented_dating_of_1400.mirrored) == (270, True)


def test_predict_is_invariant_to_orientation(reoriented_dating_of_1400, dating_of_1400):
    assert reoriented_dating_of_1400.year == pytest.approx(dating_of_1400.year, abs=2)


def test_predict_corrects_tilt(trained_model, page_of_1400, dating_of_1400):
    (dating,) = trained_model.predict(page_of_1400.rotate(14, Image.Resampling.BICUBIC, expand=True))
    assert (dating.rotation, dating.mirrored) == (0, False)
    assert dating.year == pytest.approx(dating_of_1400.year, abs=30)


def test_predict_retries_without_reorientation_after_false_mirroring(trained_model, monkeypatch):
    slanted_page = generate_page(0.95, 77, 0)
    expected = trained_model.predict(slanted_page)
    monkeypatch.setattr("mdating.ink.page_analysis.analysis._estimate_orientation", lambda *_, **__: (0, True))
    assert trained_model.predict(slanted_page) == expected


def test_predict_analyzes_pages_even_if_training_did_not(corpus_directory, page_of_1400, tmp_path):
    overrides = ["ink.survey=false", "views=[hinge]", "augmentation.copies=0", "compare.enabled=false"]
    run_training(tmp_path, f"data.root={corpus_directory}", *overrides)
    (dating,) = mdating.load(tmp_path / "model.safetensors").predict(rotate_page(page_of_1400, rotation=180))
    assert dating.rotation == 180


def test_predict_widens_interval_for_two_lines(trained_model, page_of_1400, dating_of_1400):
    (dating,) = trained_model.predict(crop_text_lines(page_of_1400, line_count=2))
    assert dating.latest - dating.earliest > dating_of_1400.latest - dating_of_1400.earliest


def test_predict_returns_no_date_for_blank_page(trained_model):
    (dating,) = trained_model.predict(Image.new("L", (600, 800), 200))
    assert (dating.status, dating.year) == ("no_text", None)


def test_predict_marks_grid_of_boxes_as_unfamiliar(trained_model):
    page = Image.new("L", (700, 900), 220)
    draw = ImageDraw.Draw(page)
    for column, row in np.ndindex(24, 20):
        left = 50 + 25 * column
        top = 50 + 40 * row
        draw.rectangle((left, top, left + 15, top + 16), outline=20, width=3)
    assert trained_model.predict(page)[0].status == "unfamiliar"


def test_card_lists_script_of_training_pages(trained_model):
    assert trained_model.card.known_scripts == ("Latin",)


@pytest.mark.parametrize(
    ("font_name", "script", "handwritten", "expected_description"),
    [("STIXGeneral", "Latin", False, "print"), ("DejaVuSans", "Hebrew", True, "Hebrew script")],
)
def test_predict_names_foreign_script(trained_model, font_name, script, handwritten, expected_description):
    faces = list_font_faces([FONT_DIRECTORY / f"{font_name}.ttf"])
    face = next(face for face in faces if face.script == script)
    (dating,) = trained_model.predict(render_typeset_page(face, seed=0, handwritten=handwritten).aged)
    assert dating.status == "unfamiliar"
    assert dating.remarks[0].text == f"it seems to be {expected_description}, which the model cannot date"
    assert dating.has_remark(RemarkKind.NOVEL_WRITING)


def test_predict_classifies_script_of_writing_that_page_analysis_misses(trained_model, page_of_1400, monkeypatch):
    monkeypatch.setattr("mdating.ink.page_analysis.analysis._MIN_TEXT_AREA", 1e9)
    (dating,) = trained_model.predict(page_of_1400)
    assert not dating.has_remark(RemarkKind.FOREIGN_SCRIPT)
    assert not dating.has_remark(RemarkKind.UNRECOGNIZED_SCRIPT)


def test_predict_marks_page_with_few_letters_as_unfamiliar(trained_model, page_of_1400, monkeypatch):
    monkeypatch.setattr("mdating.ink.preprocessing.PreprocessedPage.letter_count", 10.0)
    (dating,) = trained_model.predict(page_of_1400)
    assert (dating.status, dating.remarks) == ("unfamiliar", (Remark(RemarkKind.TOO_FEW_LETTERS),))


def test_predict_flags_training_page(trained_model, corpus_directory):
    (dating,) = trained_model.predict(corpus_directory / trained_model.calibrated_pipeline.references[0].file)
    assert dating.is_training_page
    assert dating.note.endswith("the model learned from this page, so its date is no test of it")


def test_predict_dates_region_like_cropped_image(trained_model, glossed_page):
    (region_dating,) = trained_model.predict(glossed_page, region=GLOSS_BOX)
    (crop_dating,) = trained_model.predict(glossed_page.crop((640, 200, 900, 480)))
    assert region_dating == replace(crop_dating, region="640,200,260,280", box=GLOSS_BOX)
    assert (region_dating.rotation, region_dating.mirrored) == (0, False)


def test_predict_marks_region_outside_page_as_unreadable(trained_model, glossed_page):
    (dating,) = trained_model.predict(glossed_page, region="960,0,50,50")
    assert (dating.status, dating.note) == ("unreadable", "the region is outside the page's 960 x 700 pixels")


def test_predict_each_region_detects_text_blocks(region_datings):
    main_text, gloss = region_datings
    assert compute_iou(main_text.box, MAIN_TEXT_BOX) > 0.6
    assert compute_iou(gloss.box, GLOSS_BOX) > 0.6


def test_predict_each_region_dates_gloss_later_than_main_text(region_datings):
    main_text, gloss = region_datings
    assert main_text.latest < gloss.earliest


def test_predict_each_region_returns_one_result_for_page_without_regions(trained_model):
    (dating,) = trained_model.predict(Image.new("L", (300, 300), 200), each_region=True)
    assert (dating.status, dating.region) == ("no_text", "")


def test_predict_marks_file_without_selected_pages_as_unreadable(trained_model, mixed_length_directory):
    long_file_dating, short_file_dating = trained_model.predict(mixed_length_directory, page_numbers=3)
    assert (long_file_dating.page, long_file_dating.status) == (3, "no_text")
    assert short_file_dating.status == "unreadable"


def test_predict_rejects_page_numbers_that_no_file_has(trained_model, mixed_length_directory):
    with pytest.raises(MdatingError, match=r"long\.tif: .* its last page is 3"):
        trained_model.predict(mixed_length_directory, page_numbers="4-")


def test_examine_selects_explained_pages_by_index_among_equal_names(trained_model, page_of_1400, page_of_1520):
    text_crop = (140, 200, 660, 500)
    pages = [*list_pages(page_of_1400.crop(text_crop)), *list_pages(page_of_1520.crop(text_crop))]
    assert (pages[0].file, pages[0].number) == (pages[1].file, pages[1].number)

    first_prediction, second_prediction = trained_model.examine(pages, evidence=1)

    assert first_prediction.explanation is not None
    assert second_prediction.explanation is None


@pytest.mark.parametrize(("calendar", "expected"), [("auto", False), ("ce", False), ("hijri", True)])
def test_with_calendar_sets_shows_hijri_years(trained_model, calendar, expected):
    assert trained_model.with_calendar(calendar).shows_hijri_years is expected
