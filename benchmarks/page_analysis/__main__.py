"""Measure a Latin model on rotated, tilted and cropped pages."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from rich.progress import track

import mdating
from benchmarks.accuracy import exclude_training_manuscripts
from benchmarks.page_analysis.distortions import DISTORTIONS
from benchmarks.page_analysis.measurements import measure_latin_pages
from benchmarks.page_analysis.page_list import PAGE_LIST_PATH, read_test_pages
from benchmarks.processes import REPOSITORY_ROOT
from benchmarks.volumes.summary import measure_volumes
from mdating.corpus.corpus import CorpusEntry, load_corpus
from mdating.errors import MdatingError
from mdating.io.paths import get_default_cache_directory
from mdating.report.console import exit_on_user_error, make_console, print_tables
from mdating.report.table import Table

_LATIN_CATALOGUE_PATH = REPOSITORY_ROOT / "catalogues" / "latin-wide.csv"
_ROW_COUNT = len(DISTORTIONS) + 5  # For the progress bar.


def _load_latin_entries(data_directory: Path) -> list[CorpusEntry]:
    """Load the pages of `latin-wide` that are test pages of the page analysis networks."""
    test_paths = {page.path.resolve() for page in read_test_pages(data_directory)}
    corpus = load_corpus(
        data_directory / "latin-wide", catalogue=_LATIN_CATALOGUE_PATH, cache_dir=get_default_cache_directory()
    )
    return [entry for entry in corpus.entries if entry.page.path and entry.page.path.resolve() in test_paths]


def _parse_arguments(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.page_analysis", description=__doc__)
    parser.add_argument("data", type=Path, help=f"base directory of the paths in catalogues/{PAGE_LIST_PATH.name}")
    parser.add_argument("--model", type=Path, required=True, help="a model trained without that list's test pages")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="distort every Nth Latin manuscript")
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run all measurements, and those of `benchmarks.volumes` on the same held-out pages, and print the table.

    Args:
        arguments: Command-line arguments. Defaults to those of the process.

    Raises:
        MdatingError: If the model was trained on all Latin test pages.
    """
    options = _parse_arguments(arguments)
    model = mdating.load(options.model)
    entries = exclude_training_manuscripts(_load_latin_entries(options.data), model)
    if not entries:
        raise MdatingError(f"--model {options.model} was trained on every Latin test page of {PAGE_LIST_PATH.name}.")
    last_entry_by_manuscript = {entry.manuscript: entry for entry in entries}
    distorted_entries = list(last_entry_by_manuscript.values())[:: options.every]
    pending_rows = measure_latin_pages(model, distorted_entries)
    rows = list(track(pending_rows, description="Rows", total=_ROW_COUNT))
    rows += measure_volumes(model, entries)
    print_tables(make_console(), [Table("Page analysis", ("Input", "Pages", "Result"), rows)])


if __name__ == "__main__":
    with exit_on_user_error():
        main()
