import torch

from mdating.models.estimators.median import MedianEstimator
from tests.helpers.feature_datasets import make_feature_dataset


def test_predict_returns_median_training_date_for_every_page():
    samples = make_feature_dataset(page_count=12)
    training_set = samples.select_rows(torch.tensor([0, 3, 9]))
    assert MedianEstimator().fit(training_set).predict(samples.views).year.tolist() == [1350.5] * 12
