import errno
import json
import os
import re
from dataclasses import replace
from pathlib import Path

import pytest
import safetensors.torch
import torch

from mdating.corpus.synthetic.handwriting import generate_page
from mdating.errors import MdatingError
from mdating.inference import model_file
from mdating.inference.model_file import SHIPPED_MODEL_PATH, load_model, save_model
from mdating.io.safetensors_reader import read_safetensors
from tests.helpers.paths import STORED_MODELS_DIRECTORY

# Earlier releases trained these models on generated pages, and wrote dates.json. The files must never be regenerated:
# a new format version adds its own.
STORED_MODEL_PATHS = sorted(STORED_MODELS_DIRECTORY.glob("*.safetensors"))
STORED_PAGE_PATH = STORED_MODELS_DIRECTORY / "generated-page.jpg"
STORED_DATES = json.loads((STORED_MODELS_DIRECTORY / "dates.json").read_text())
SMALL_MODEL_PATH = STORED_MODELS_DIRECTORY / "format1-svm.safetensors"

for_each_stored_model = pytest.mark.parametrize("path", STORED_MODEL_PATHS, ids=lambda path: path.stem)


def truncate_file(content):
    return content[:5000]


def flip_tensor_bit(content):
    return content[:-9] + bytes([content[-9] ^ 1]) + content[-8:]


def replace_with_other_weights(content):
    return safetensors.torch.save({"weight": torch.zeros(1)})


def increase_format_version(content):
    return re.sub(rb'"format_version":"\d"', b'"format_version":"9"', content)


@pytest.mark.slow
@for_each_stored_model
def test_load_model_reproduces_dates_of_earlier_release(path):
    model = load_model(path)
    preprocessing = model.feature_pipeline.preprocessing.clone(survey=False)
    model = replace(model, feature_pipeline=replace(model.feature_pipeline, preprocessing=preprocessing))
    (dating,) = model.predict(STORED_PAGE_PATH)
    assert [dating.year, dating.earliest, dating.latest] == pytest.approx(STORED_DATES[path.stem], abs=3)
    assert dating.nearest


@pytest.mark.slow
@for_each_stored_model
def test_load_model_keeps_median_in_stored_interval_with_page_analysis(path):
    # Page analysis is not part of the file, and shifts the text area slightly. That can move a classifier's year by a
    # century, so the test uses the median.
    _, earliest, latest = STORED_DATES[path.stem]
    (dating,) = load_model(path).predict(STORED_PAGE_PATH)
    assert earliest < dating.distribution.quantile(0.5) < latest


@pytest.mark.slow
def test_load_model_default_returns_pinned_dates():
    pages = [generate_page(age, writer, 0) for writer, age in enumerate((0, 0.5, 1))]
    pinned_dates = [[1315, 1143, 1390], [1467, 1362, 1583], [1599, 1480, 1682]]
    for dating, expected in zip(load_model().predict(pages), pinned_dates, strict=True):
        assert [dating.year, dating.earliest, dating.latest] == pytest.approx(expected, abs=3)


@pytest.mark.slow
@pytest.mark.real_data
def test_load_model_default_marks_arabic_pages_as_unfamiliar(real_data_directory):
    statuses = [dating.status for dating in load_model().predict(real_data_directory / "arabic" / "pages")]
    assert statuses.count("unfamiliar") >= 8


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (truncate_file, "is corrupt"),
        (flip_tensor_bit, "checksum .* does not match"),
        (replace_with_other_weights, "not a dating model"),
        (increase_format_version, "upgrade mdating"),
    ],
)
def test_load_model_rejects_invalid_file_in_one_line(corrupt, message, tmp_path):
    (tmp_path / "model").write_bytes(corrupt(SMALL_MODEL_PATH.read_bytes()))
    with pytest.raises(MdatingError, match=message) as error_info:
        load_model(tmp_path / "model")
    assert "\n" not in str(error_info.value)


def test_load_model_rejects_missing_file(tmp_path):
    with pytest.raises(MdatingError, match="There is no model file"):
        load_model(tmp_path / "missing.safetensors")


def test_load_model_rejects_vectors_for_model_without_vectors_view():
    with pytest.raises(MdatingError, match="not trained on precomputed vectors"):
        load_model(SMALL_MODEL_PATH, vectors=Path("vectors.npz"))


def test_load_model_does_not_import_kind_as_class_path(tmp_path, monkeypatch):
    model = load_model(SMALL_MODEL_PATH)
    estimator_class = type(model.calibrated_pipeline.pipeline.estimator)
    monkeypatch.setattr(estimator_class, "to_dict", lambda _: {"kind": "pathlib.Path"})
    save_model(model, tmp_path / "model")
    with pytest.raises(MdatingError, match="Unknown estimator"):
        load_model(tmp_path / "model")


@pytest.mark.slow
def test_load_model_uses_embedded_binarizer_if_shipped_weights_change(
    trained_model, recommended_run_directory, page_of_1520, tmp_path, monkeypatch
):
    (tmp_path / "binet.safetensors").write_bytes(b"other weights")
    monkeypatch.setattr(model_file, "BINET_WEIGHTS_PATH", tmp_path / "binet.safetensors")
    reloaded_model = load_model(recommended_run_directory)
    assert reloaded_model.feature_pipeline.preprocessing.binet_weights is not None
    assert reloaded_model.predict(page_of_1520) == trained_model.predict(page_of_1520)


def test_save_model_writes_same_content_as_earlier_release(tmp_path):
    save_model(load_model(), tmp_path / "model")
    expected = read_safetensors(SHIPPED_MODEL_PATH)
    saved = read_safetensors(tmp_path / "model")
    expected_description = json.loads(expected.metadata["mdating"])
    saved_description = json.loads(saved.metadata["mdating"])
    assert saved_description.keys() >= expected_description.keys()
    for key in ("timeline", "calibration", "neighbour_view", "limit", "references", "card"):
        assert saved_description[key] == expected_description[key], key
    assert saved.tensors.keys() == expected.tensors.keys()
    for name, expected_tensor in expected.tensors.items():
        assert torch.equal(saved.tensors[name], expected_tensor), name


def test_save_model_keeps_previous_file_if_disk_is_full(tmp_path, monkeypatch):
    def write_until_full(path, content):
        with path.open("wb") as file:
            file.write(content[:10])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    model = load_model(SMALL_MODEL_PATH)
    (tmp_path / "model").write_bytes(b"old")
    monkeypatch.setattr(Path, "write_bytes", write_until_full)
    with pytest.raises(MdatingError, match="No space left"):
        save_model(model, tmp_path / "model")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"model": b"old"}
