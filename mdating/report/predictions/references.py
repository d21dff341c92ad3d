"""Access to the images of a model's training pages, if its corpus is on this computer."""

import os
from pathlib import Path

from mdating.corpus.pages import list_source_pages
from mdating.corpus.pages.names import unescape_file_name
from mdating.inference.model import Model
from mdating.inference.results import ReferencePage
from mdating.ink.preprocessing import PreprocessedPage


def find_training_directory(model_path: Path | None) -> Path | None:
    """Find the corpus that a model was trained on.

    A model file contains no local paths. A training run records the corpus in `corpus.txt`, next to the model file.

    Args:
        model_path: A model file or a run directory. None selects the bundled model.

    Returns:
        The corpus directory, or None if none is recorded or it does not exist.
    """
    if model_path is None:
        return None
    run_directory = model_path if model_path.is_dir() else model_path.parent
    record_path = run_directory / "corpus.txt"
    if not record_path.is_file():
        return None
    corpus_directory = unescape_file_name(record_path.read_text("utf-8", "replace").rstrip("\n"))
    # The file may hold arbitrary text. `Path("").is_dir()` would be true, because that path is the working directory.
    if not os.path.isdir(corpus_directory):  # noqa: PTH112
        return None
    return Path(corpus_directory)


def load_reference_page(model: Model, corpus_directory: Path, reference: ReferencePage) -> PreprocessedPage | None:
    """Load and preprocess one of a model's training pages.

    Args:
        model: The model, which provides the preprocessing settings.
        corpus_directory: The root directory of the model's training corpus.
        reference: The training page.

    Returns:
        The page, or None if its file is missing, has no text, or no longer has the pixels that the model was trained
        on.
    """
    file_name = unescape_file_name(reference.file)
    source_pages = list_source_pages(corpus_directory / file_name, file_name)
    matching_pages = [page for page in source_pages if page.number == reference.page]
    # With `list` as the function, the outputs are the preprocessed pages themselves.
    for result, preprocessed_page in model.feature_pipeline.map_pages(matching_pages, list):
        if result.pixel_hash == reference.pixel_hash:
            return preprocessed_page
    return None
