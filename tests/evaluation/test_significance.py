import numpy as np
import pytest
import torch
from scipy import stats

from mdating.evaluation.significance import compare_paired_scores, compute_anova_p_value, compute_bootstrap_interval


@pytest.mark.parametrize("group_count", [6, 10, 20])
def test_compute_bootstrap_interval_matches_student_t_for_few_groups(group_count):
    scores = stats.norm.ppf((np.arange(group_count) + 0.5) / group_count)
    expected = stats.t.interval(0.95, group_count - 1, scale=stats.sem(scores))

    interval = compute_bootstrap_interval(torch.from_numpy(scores), torch.arange(group_count))

    assert interval == pytest.approx(expected, rel=0.15)


def test_compute_bootstrap_interval_resamples_groups_not_pages():
    group_scores = torch.from_numpy(np.random.default_rng(0).normal(size=100))
    standard_error = group_scores.std().item() / 10

    interval = compute_bootstrap_interval(group_scores.repeat_interleave(20), torch.arange(100).repeat_interleave(20))

    assert interval.high - interval.low == pytest.approx(2 * 1.96 * standard_error, rel=0.1)


@pytest.mark.parametrize(("offset", "expected_outcome"), [(-3, "better"), (0, "undecided"), (3, "worse")])
def test_compare_paired_scores_detects_constant_offset(offset, expected_outcome):
    baseline_scores = torch.arange(10.0) * 50

    comparison = compare_paired_scores(baseline_scores + offset, baseline_scores, torch.arange(10))

    assert comparison.to_dict() == {"difference": offset, "interval95": (offset, offset), "outcome": expected_outcome}


def test_compare_paired_scores_draws_no_conclusion_from_few_groups():
    comparison = compare_paired_scores(torch.zeros(4), torch.full((4,), 9.0), torch.arange(4))

    assert comparison.to_dict() == {"difference": -9, "interval95": None, "outcome": "undecided"}
    assert comparison.format_difference() == "difference -9.0"


def test_compute_anova_p_value_matches_f_distribution():
    # F(1, 4) = 13.5
    assert compute_anova_p_value([1, 2, 3], [4, 5, 6]) == pytest.approx(0.02131, abs=1e-5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("first_scores", "second_scores"), [([1, 1], [1, 1]), ([1, 1], [2, 2]), ([1], [2]), ([1, 2], [])]
)
def test_compute_anova_p_value_is_none_for_constant_or_missing_scores(first_scores, second_scores):
    assert compute_anova_p_value(first_scores, second_scores) is None


@pytest.mark.filterwarnings("error")
def test_compute_anova_p_value_accepts_one_constant_condition():
    # F(1, 2) = 1
    assert compute_anova_p_value([1, 1], [1, 3]) == pytest.approx(1 - 3**-0.5)
