"""`mdating check`: validate a corpus before training on it."""

from pathlib import Path

from mdating.corpus.corpus import load_corpus
from mdating.corpus.validation import validate_corpus
from mdating.report.console import make_console
from mdating.report.corpus_validation import print_validation


def run_command(*, corpus_directory: Path, catalogue_path: Path | None, hijri_folders: bool) -> bool:
    """Print the pages, dates and problems that are found in a corpus.

    Args:
        corpus_directory: The root of the corpus.
        catalogue_path: A table, a TEI file or a directory of them, or None to search `corpus_directory`.
        hijri_folders: Whether directories named 1 to 14 are Hijri centuries.

    Returns:
        Whether the corpus is large enough to train on, and has no unreadable or missing page.

    Raises:
        MdatingError: If the corpus or its catalogue cannot be loaded.
    """
    corpus = load_corpus(corpus_directory, catalogue=catalogue_path, hijri_folders=hijri_folders)
    validation = validate_corpus(corpus)
    print_validation(validation, make_console())
    return validation.is_sufficient and not validation.unreadable_pages and not validation.missing_pages
