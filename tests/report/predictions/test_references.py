import pytest

from mdating.report.predictions.references import find_training_directory


@pytest.mark.parametrize("relative_model_path", [".", "model.safetensors"])
def test_find_training_directory_reads_corpus_file_of_run(tmp_path, relative_model_path):
    corpus_directory = tmp_path / "corpus"
    corpus_directory.mkdir()
    (tmp_path / "corpus.txt").write_text(f"{corpus_directory}\n", "utf-8")
    assert find_training_directory(tmp_path / relative_model_path) == corpus_directory


@pytest.mark.parametrize("content", ["", "missing directory", "null\0byte"])
def test_find_training_directory_returns_none_for_invalid_path(tmp_path, content):
    (tmp_path / "corpus.txt").write_text(content, "utf-8")
    assert find_training_directory(tmp_path) is None
