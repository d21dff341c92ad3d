import numpy as np
import pytest
import torch

from mdating.evaluation.baseline_comparison import compare_with_baselines
from mdating.evaluation.method_names import MEDIAN_BASELINE, THUMBNAIL_BASELINE

MANUSCRIPT_COUNT = 40
GROUPS = torch.arange(MANUSCRIPT_COUNT).repeat_interleave(5)


@pytest.fixture
def generator():
    return np.random.default_rng(0)


def sample_errors(generator, *, mean):
    """Sample one error for each manuscript, which all of its pages repeat."""
    return torch.from_numpy(generator.exponential(mean, MANUSCRIPT_COUNT))[GROUPS]


def test_compare_with_baselines_rarely_prefers_equally_good_model(generator):
    false_positive_count = 0
    for _ in range(30):
        errors = sample_errors(generator, mean=50)
        baseline_errors = {MEDIAN_BASELINE: sample_errors(generator, mean=50)}
        false_positive_count += compare_with_baselines(errors, baseline_errors, GROUPS).beats_controls

    assert false_positive_count <= 3


def test_compare_with_baselines_reports_beating_both_controls(generator):
    baseline_errors = {name: sample_errors(generator, mean=90) for name in (MEDIAN_BASELINE, THUMBNAIL_BASELINE)}

    comparison = compare_with_baselines(sample_errors(generator, mean=10), baseline_errors, GROUPS)

    assert comparison.beats_controls
    assert "beats both" in comparison.headline


def test_compare_with_baselines_warns_if_thumbnail_is_as_good(generator):
    errors = sample_errors(generator, mean=10)
    baseline_errors = {MEDIAN_BASELINE: sample_errors(generator, mean=90), THUMBNAIL_BASELINE: errors}

    comparison = compare_with_baselines(errors, baseline_errors, GROUPS)

    assert not comparison.beats_controls
    assert "photographs" in comparison.headline


def test_compare_with_baselines_detects_worse_model(generator):
    baseline_errors = {MEDIAN_BASELINE: sample_errors(generator, mean=10)}

    comparison = compare_with_baselines(sample_errors(generator, mean=90), baseline_errors, GROUPS)

    assert comparison.by_baseline[MEDIAN_BASELINE].outcome == "worse"


def test_compare_with_baselines_draws_no_conclusion_from_four_manuscripts(generator):
    errors = sample_errors(generator, mean=10)[:20]

    comparison = compare_with_baselines(errors, {MEDIAN_BASELINE: errors + 99}, GROUPS[:20])

    assert "too few" in comparison.headline
