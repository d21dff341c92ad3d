"""Model selection chooses the codebook size on the original pages, and only then adds the augmented copies."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from mdating.models.estimators.svm import SvmEstimator
from mdating.models.pipeline import Pipeline
from mdating.models.sotm import SotmConfig
from mdating.training.model_selection import ValidationConfig, search_hyperparameters
from tests.helpers.feature_datasets import make_feature_dataset

pytestmark = pytest.mark.slow


def run_search(*, use_augmentation):
    bags = torch.from_numpy(np.random.default_rng(0).integers(1, 9, (24, 3, 30, 8))).byte()
    samples = replace(make_feature_dataset(page_count=24), features={"bag": bags})
    pipeline = Pipeline(
        ("bag",),
        SvmEstimator(C=(0.1, 10.0)),
        codebook_config=SotmConfig(size=(4, 9), epochs=2),
        use_augmentation=use_augmentation,
    )
    return search_hyperparameters(pipeline, samples, ValidationConfig(), seed=0)


@pytest.fixture(scope="module")
def plain_search():
    return run_search(use_augmentation=False)


@pytest.fixture(scope="module")
def augmented_search():
    return run_search(use_augmentation=True)


def test_search_hyperparameters_scores_codebook_sizes_without_augmentation(plain_search, augmented_search):
    assert torch.equal(augmented_search.codebook_size_search.scores["mae"], plain_search.scores["mae"])


def test_search_hyperparameters_tunes_augmented_estimator_at_selected_size(plain_search, augmented_search):
    settings = [(candidate.codebook_config, candidate.use_augmentation) for candidate in augmented_search.candidates]
    assert settings == [(plain_search.best_pipeline.codebook_config, True)] * 2
