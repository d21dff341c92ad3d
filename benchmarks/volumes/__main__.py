"""Measure pooled dates, unit boundaries and outlier parts, on volumes and pages made from held-out manuscripts."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import mdating
from benchmarks.accuracy import exclude_training_manuscripts
from benchmarks.volumes.summary import measure_volumes
from mdating.corpus.corpus import load_corpus
from mdating.report.console import exit_on_user_error, make_console, print_tables
from mdating.report.table import Table


def main(arguments: Sequence[str] | None = None) -> None:
    """Run all measurements and print the table.

    Args:
        arguments: Command-line arguments. Defaults to those of the process.
    """
    parser = argparse.ArgumentParser("python -m benchmarks.volumes", description=__doc__)
    parser.add_argument("corpus", type=Path, help="a dated corpus; the model's training manuscripts are excluded")
    parser.add_argument("--catalogue", type=Path, help="a catalogue to use instead of the corpus's own")
    parser.add_argument("--model", type=Path, help="model file; default: the shipped model")
    options = parser.parse_args(arguments)
    model = mdating.load(options.model)
    corpus = load_corpus(options.corpus, catalogue=options.catalogue)
    entries = exclude_training_manuscripts(corpus.entries, model)
    title = f"Volumes and spliced pages from {len(entries)} held-out pages"
    print_tables(make_console(), [Table(title, ("", "Trials", "Result"), measure_volumes(model, entries))])


if __name__ == "__main__":
    with exit_on_user_error():
        main()
