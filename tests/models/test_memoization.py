import pytest
import torch

from mdating.models.memoization import call_memoized, enable_memoization

VALUES = torch.arange(6.0).view(2, 3)


def test_call_memoized_reuses_result_for_equal_content():
    column_major_values = VALUES.T.contiguous().T
    with enable_memoization():
        assert call_memoized(torch.mul, VALUES, 2) is call_memoized(torch.mul, column_major_values, 2)


@pytest.mark.parametrize(
    "other_values", [VALUES + 1, VALUES.view(3, 2), VALUES.view(torch.int32)], ids=["content", "shape", "dtype"]
)
def test_call_memoized_distinguishes_tensors(other_values):
    with enable_memoization():
        call_memoized(torch.mul, VALUES, 2)
        assert torch.equal(call_memoized(torch.mul, other_values, 2), other_values * 2)


def test_call_memoized_distinguishes_positional_arguments():
    with enable_memoization():
        call_memoized(torch.mul, VALUES, 2)
        assert torch.equal(call_memoized(torch.mul, VALUES, 3), VALUES * 3)


def test_call_memoized_distinguishes_keyword_arguments():
    with enable_memoization():
        call_memoized(torch.mul, VALUES, other=2)
        assert torch.equal(call_memoized(torch.mul, VALUES, other=3), VALUES * 3)


def test_enable_memoization_releases_results_on_exit():
    with enable_memoization():
        cached_result = call_memoized(torch.mul, VALUES, 2)
    assert call_memoized(torch.mul, VALUES, 2) is not cached_result
