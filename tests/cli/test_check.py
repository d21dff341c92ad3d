import pytest

from tests.helpers.cli import run_cli


@pytest.mark.slow
def test_check_prints_counts_of_valid_corpus(corpus_directory, capsys):
    assert run_cli("check", corpus_directory) == 0
    assert "24 readable pages of 12 manuscripts" in capsys.readouterr().out
