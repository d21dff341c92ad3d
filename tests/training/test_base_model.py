from dataclasses import replace

import pytest
import torch

from mdating.training.model_selection import ValidationConfig, search_hyperparameters
from tests.helpers.evaluation_data import make_linear_dataset, make_pretrained_base, make_stub_pages
from tests.helpers.model_cards import make_model_card


@pytest.fixture(scope="module")
def base():
    return make_pretrained_base(make_linear_dataset(150, seed=0))


def test_is_in_distribution_accepts_similar_features_regardless_of_dates(base):
    assert base.is_in_distribution(make_stub_pages(30), make_linear_dataset(30, seed=1, slope=-30))


def test_is_in_distribution_rejects_distant_features(base):
    assert not base.is_in_distribution(make_stub_pages(30), make_linear_dataset(30, seed=1, feature_offset=3))


def test_is_in_distribution_rejects_empty_input(base):
    empty_samples = make_linear_dataset(30, seed=1).select_rows(torch.arange(0))

    assert not base.is_in_distribution([], empty_samples)


@pytest.mark.parametrize(("unknown_script_count", "expected"), [(15, True), (16, False)])
def test_is_in_distribution_rejects_majority_of_unknown_script(base, unknown_script_count, expected):
    latin_base = replace(base, model=replace(base.model, card=make_model_card(known_scripts=("Latin",))))
    page_scripts = ["Arabic"] * unknown_script_count + ["Latin"] * (30 - unknown_script_count)
    samples = make_linear_dataset(30, seed=1)

    assert latin_base.is_in_distribution(make_stub_pages(30), samples, page_scripts=page_scripts) == expected


@pytest.mark.slow
def test_transfer_pipeline_validates_large_corpus_on_base_fit(base, monkeypatch):
    samples = make_linear_dataset(30, seed=1, year_offset=60)
    samples = replace(samples, timeline=base.transfer_pipeline.base_estimator.extend_year_grid(samples.timeline))
    expected = search_hyperparameters(base.transfer_pipeline, samples, ValidationConfig(), seed=0)
    # Above this limit, the folds of a plain ordinal estimator share a fit that knows nothing of the base.
    monkeypatch.setattr("mdating.models.estimators.ordinal.MAX_PROJECTION_SAMPLES", 10)

    actual = search_hyperparameters(base.transfer_pipeline, samples, ValidationConfig(), seed=0)

    torch.testing.assert_close(actual.scores, expected.scores)
