from dataclasses import replace

import numpy as np
import pytest
import torch

from mdating.models.estimators.fusion import FusionEstimator
from mdating.models.estimators.median import MedianEstimator
from mdating.models.estimators.ordinal import OrdinalEstimator
from mdating.models.estimators.svm import SvmEstimator
from mdating.models.pipeline import Pipeline
from mdating.models.sotm import SotmConfig
from tests.helpers.feature_datasets import make_feature_dataset


@pytest.mark.parametrize(
    "estimator", [FusionEstimator(hierarchy="a1"), SvmEstimator(), OrdinalEstimator()], ids=["fusion", "svm", "ordinal"]
)
def test_fit_encodes_bag_view_for_every_estimator(estimator, device):
    samples = make_feature_dataset(device, page_count=48)
    bags = np.random.default_rng(0).integers(1, 5, (48, 1, 30, 8))
    bags[np.arange(48), 0, :, samples.classes.cpu().numpy()] += 20
    bags[:, :, 25:] = 0  # Padding rows.
    samples = replace(samples, features={"bag": torch.from_numpy(bags).byte().to(device)}, histogram_views={"bag"})

    pipeline = Pipeline(("bag",), estimator, codebook_config=SotmConfig(size=4)).list_candidates()[-1].fit(samples)

    assert torch.equal(samples.timeline.classify(pipeline.predict(samples.views).year), samples.classes)


def test_fit_leaves_original_pipeline_unfitted():
    pipeline = Pipeline(("a",), MedianEstimator())
    assert pipeline.fit(make_feature_dataset()).estimator.state
    assert not pipeline.estimator.state


def test_list_candidates_varies_codebook_size_slowest():
    pipeline = Pipeline(("bag",), SvmEstimator(C=(1, 2)), codebook_config=SotmConfig(size=(4, 9)))
    settings = [(candidate.codebook_config.size, candidate.estimator.C) for candidate in pipeline.list_candidates()]
    assert settings == [(4, 1), (4, 2), (9, 1), (9, 2)]


def test_to_dict_uses_stored_keys():
    assert Pipeline(("a", "b"), MedianEstimator(), use_augmentation=True).to_dict() == {
        "views": ["a", "b"],
        "estimator": {"kind": "median"},
        "codebook": None,
        "augmented": True,
    }
