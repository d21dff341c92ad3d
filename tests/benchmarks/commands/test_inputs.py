import pytest

from benchmarks.commands.inputs import write_inputs
from mdating.corpus.corpus import load_corpus
from mdating.evaluation.run_comparison import compare_runs


@pytest.fixture
def input_paths(dated_page_paths, tmp_path):
    return write_inputs(dated_page_paths[0].parent, tmp_path, page_count=2, input_names=["folder", "fragment"])


def test_write_inputs_returns_selected_inputs_in_column_order(input_paths):
    assert list(input_paths) == ["fragment", "folder"]
    assert all(path.exists() for path in input_paths.values())


def test_write_inputs_copies_loadable_corpus(input_paths):
    assert len(load_corpus(input_paths["folder"]).entries) == 2


@pytest.mark.usefixtures("input_paths")
def test_write_inputs_writes_comparable_predictions(tmp_path):
    assert compare_runs([tmp_path / "corpus-0.csv", tmp_path / "corpus-1.csv"]).page_count == 4
