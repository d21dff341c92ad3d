import torch

from mdating.training.model_selection import select_by_standard_error

DEFAULT_ERRORS = [50.0, 50, 50, 50]
NOISY_GAIN_ERRORS = [10.0, 80, 20, 70]
CONSISTENT_GAIN_ERRORS = [48.0, 47, 49, 48]


def test_select_by_standard_error_prefers_consistent_gain_to_larger_noisy_gain():
    assert select_by_standard_error(torch.tensor([DEFAULT_ERRORS, NOISY_GAIN_ERRORS, CONSISTENT_GAIN_ERRORS])) == 2


def test_select_by_standard_error_ignores_gain_within_standard_error():
    assert select_by_standard_error(torch.tensor([DEFAULT_ERRORS, NOISY_GAIN_ERRORS])) == 0


def test_select_by_standard_error_keeps_first_candidate_for_single_split():
    assert select_by_standard_error(torch.tensor([[50.0], [10], [48]])) == 0
