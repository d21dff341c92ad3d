"""Results depend neither on the precision settings of the host program nor on the capabilities of the hardware."""

from contextlib import contextmanager

import numpy as np
import pytest
import torch

import mdating
from mdating.sklearn import FusionDater, OrdinalDater, SvmDater
from tests.helpers.paths import STORED_MODELS_DIRECTORY
from tests.helpers.precision import use_autocast, use_float64_default
from tests.helpers.tensor_calls import simulate_gpu_code_paths
from tests.helpers.training import run_training

pytestmark = pytest.mark.slow

PAGE_PATH = STORED_MODELS_DIRECTORY / "generated-page.jpg"
MODEL_PATHS = [
    pytest.param(None, id="shipped"),
    pytest.param(STORED_MODELS_DIRECTORY / "format1-fusion.safetensors", id="fusion", marks=pytest.mark.network),
    pytest.param(STORED_MODELS_DIRECTORY / "format1-svm.safetensors", id="svm"),
]


@contextmanager
def use_other_precision():
    with use_float64_default(), use_autocast():
        yield


def predict_page(model_path):
    (dating,) = mdating.load(model_path, device="cpu").predict(PAGE_PATH)
    return dating


@pytest.fixture(scope="module", params=MODEL_PATHS)
def model_path(request):
    return request.param


@pytest.fixture(scope="module")
def expected_dating(model_path):
    return predict_page(model_path)


def test_predict_ignores_autocast_and_the_default_dtype(model_path, expected_dating):
    with use_other_precision():
        dating = predict_page(model_path)

    np.testing.assert_array_equal(dating.distribution.probabilities, expected_dating.distribution.probabilities)


def test_predict_gives_the_same_dates_on_other_hardware(model_path, expected_dating, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})

    with simulate_gpu_code_paths():
        dating = predict_page(model_path)

    for attribute in ("year", "earliest", "latest"):
        assert abs(getattr(dating, attribute) - getattr(expected_dating, attribute)) <= 2


@pytest.mark.parametrize("dater_class", [OrdinalDater, SvmDater, FusionDater])
def test_fit_ignores_autocast_and_the_default_dtype(dater_class):
    years = 1150 + np.arange(24) % 3 * 100
    features = np.random.default_rng(0).normal(years[:, None] / 100, 1, (24, 8))
    expected = dater_class().fit(features, years).predict(features)

    with use_other_precision():
        predictions = dater_class().fit(features, years).predict(features)

    np.testing.assert_array_equal(predictions, expected)


def test_train_ignores_autocast_and_the_default_dtype(tmp_path):
    def train_model(name):
        overrides = [
            "data.sample.manuscripts=8",
            "data.sample.pages=1",
            "views=[hinge]",
            "ink.binarizer=sauvola",
            "ink.survey=false",
            "augmentation.copies=1",
            "compare.enabled=false",
            "split.holdout=true",
            f"cache_dir={tmp_path / name / 'cache'}",
        ]
        return run_training(tmp_path / name / "run", *overrides)["results"]

    expected = train_model("default")

    with use_other_precision():
        assert train_model("other") == expected
