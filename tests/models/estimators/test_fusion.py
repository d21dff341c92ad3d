import pytest
import torch

from mdating.models.estimators.fusion import FusionEstimator
from mdating.models.estimators.fusion_hierarchy import format_hierarchy
from tests.helpers.feature_datasets import make_feature_dataset

SEARCH_ESTIMATOR = FusionEstimator(hierarchy="search", lam=0.01, epochs=1, steps=0)


def test_list_candidates_expands_search_to_hierarchies():
    hierarchies = [format_hierarchy(candidate.hierarchy) for candidate in SEARCH_ESTIMATOR.list_candidates("abc")]
    assert hierarchies == [
        "[a,b,c]",
        "[[a,b],c]",
        "[[a,c],b]",
        "[[b,c],a]",
        "[[a,b],[a,c]]",
        "[[a,b],[b,c]]",
        "[[a,c],[b,c]]",
    ]


@pytest.mark.slow
def test_predict_candidates_matches_separate_fit_of_each_hierarchy():
    training_set = make_feature_dataset(page_count=24, noise=2, view_names="abc")
    test_set = make_feature_dataset(page_count=24, noise=2, view_names="abc", seed=1)
    candidates = SEARCH_ESTIMATOR.list_candidates("abc")
    expected = torch.stack([candidate.fit(training_set).predict(test_set.views).logits for candidate in candidates])
    assert torch.pdist(expected.flatten(1), torch.inf).min() > 0.05, "the hierarchies must be distinguishable"

    estimates = SEARCH_ESTIMATOR.predict_candidates(training_set, test_set.views)

    torch.testing.assert_close(torch.stack([estimate.logits for estimate in estimates]), expected, atol=1e-3, rtol=0)


def test_compute_embedding_concatenates_root_codes_of_all_views():
    samples = make_feature_dataset(page_count=24, view_names="abc")
    estimator = FusionEstimator(hierarchy="a1", lam=0.01, atoms_per_class=2, epochs=1, steps=0).fit(samples)
    atom_count = 2 * len(samples.timeline.periods)
    assert estimator.compute_embedding(samples.views).shape == (24, 3 * atom_count)
