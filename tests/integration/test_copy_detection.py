"""Copies of training pages, with other pixels and names, in training, `predict` and `evaluate`."""

import json
from dataclasses import replace

import pytest
from PIL import Image

import mdating
from mdating.corpus.synthetic.handwriting import generate_page
from mdating.features.script.view import ScriptView
from mdating.inference.model_file import save_model
from tests.helpers.cli import read_csv_rows, run_cli
from tests.helpers.page_copies import copy_page
from tests.helpers.training import run_training

pytestmark = pytest.mark.slow

FAST_OVERRIDES = (
    "ink.binarizer=otsu",
    "ink.survey=false",
    "augmentation.copies=0",
    "split.folds=2",
    "compare.enabled=false",
)
YEARS = range(1250, 1550, 50)


def generate_year_page(year, *, seed=0):
    return generate_page((year - 1201) / 400, writer=year, seed=seed)


def write_corpus(directory, images_by_row):
    """Save each image under the name in its row of the catalogue, which is `file,date,manuscript,fold`."""
    for row, image in images_by_row.items():
        image.save(directory / row.split(",")[0])
    (directory / "catalogue.csv").write_text("\n".join(["file,date,manuscript,fold", *images_by_row]))
    return directory


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    """A run whose catalogue puts a crop of 1250.jpg into another manuscript and fold."""
    images = {f"{year}.jpg,{year},ms{year},{index % 2}": generate_year_page(year) for index, year in enumerate(YEARS)}
    images["crop.jpg,1250,renamed,1"] = copy_page(generate_year_page(1250), box=(0, 0.3, 1, 1), zoom=0.8)
    corpus_directory = write_corpus(tmp_path_factory.mktemp("corpus"), images)
    directory = tmp_path_factory.mktemp("run")
    run_training(directory, f"data.root={corpus_directory}", "views=[hinge]", *FAST_OVERRIDES)
    return directory


@pytest.fixture(scope="module")
def model(run_directory):
    return mdating.load(run_directory)


@pytest.fixture(scope="module")
def copied_page():
    return copy_page(generate_year_page(1300), box=(0.1, 0, 1, 0.6), zoom=1.2)


@pytest.fixture(scope="module")
def new_corpus_directory(copied_page, tmp_path_factory):
    """Six new manuscripts, and a copy of a training page."""
    images = {f"{year}.jpg,{year},new{year},": generate_year_page(year + 1) for year in YEARS}
    images["copy.jpg,1300,other,"] = copied_page
    return write_corpus(tmp_path_factory.mktemp("new_corpus"), images)


def test_training_keeps_crop_in_fold_of_its_source(run_directory):
    folds = {row["file"]: row["fold"] for row in read_csv_rows(run_directory / "predictions.csv")}

    assert folds["crop.jpg"] == folds["1250.jpg"] != folds["1300.jpg"]


def test_predict_remarks_on_copy_but_not_on_other_page_of_manuscript(model, copied_page):
    datings = model.predict([copied_page, generate_year_page(1300, seed=1)])

    assert [dating.is_training_page for dating in datings] == [True, False]


def test_predict_remarks_on_small_region_of_copy(model, copied_page):
    (dating,) = model.predict(copied_page, region=(100, 200, 250, 100))

    assert dating.is_training_page


def test_model_file_without_signatures_gives_same_date(model, copied_page, tmp_path):
    save_model(replace(model, training_signatures={}), tmp_path / "model.safetensors")

    (dating,) = mdating.load(tmp_path).predict(copied_page)

    assert not dating.is_training_page
    assert dating.year == model.predict(copied_page)[0].year


def test_evaluate_does_not_score_copy(run_directory, new_corpus_directory, tmp_path):
    run_cli("evaluate", new_corpus_directory, "--model", run_directory, "--out", tmp_path / "scores.json")

    scores = json.loads((tmp_path / "scores.json").read_text())
    assert [page["file"] for page in scores["learned_pages"]] == ["copy.jpg"]
    assert scores["tested"] == 6


def test_base_run_does_not_score_copy_and_inherits_signatures(run_directory, new_corpus_directory, model, tmp_path):
    overrides = [f"data.root={new_corpus_directory}", f"base={run_directory}", *FAST_OVERRIDES]

    metrics = run_training(tmp_path, *overrides)

    new_model = mdating.load(tmp_path)
    assert (metrics["pages"], metrics["tested"]) == (7, 6)
    assert new_model.training_signatures.keys() == new_model.training_pixel_hashes
    assert new_model.training_pixel_hashes > model.training_pixel_hashes


def test_shipped_model_and_its_network_have_signature_of_every_training_page():
    model = mdating.load()

    assert model.training_signatures.keys() == model.training_pixel_hashes
    assert ScriptView().get_training_provenance().signatures.keys() == model.training_pixel_hashes


@pytest.mark.real_data
def test_shipped_model_recognizes_crop_of_training_page(real_data_directory):
    image = Image.open(real_data_directory / "latin/pages/bnf-lat-17226/f157-72v.jpg")

    (dating,) = mdating.load().predict(copy_page(image, box=(0, 0, 1, 0.5), zoom=0.6))

    assert dating.is_training_page
