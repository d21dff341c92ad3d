import pytest

from mdating.corpus.dates.text import is_undated


@pytest.mark.parametrize("text", ["", " ", "?", "–", "n.d.", "[s.d.]", "N/A", "#N/A", "Unknown", "o. J."])
def test_is_undated_accepts_missing_value_markers(text):
    assert is_undated(text)


@pytest.mark.parametrize("text", ["1342", "s. X", "after 1342"])
def test_is_undated_rejects_dates(text):
    assert not is_undated(text)
