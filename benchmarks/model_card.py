"""Test a stored model on a corpus that it has not seen, and write the result into its card. Its dates do not change."""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mdating.corpus.calendars import compute_century
from mdating.corpus.corpus import Corpus, load_corpus
from mdating.evaluation.data_label import get_data_label
from mdating.evaluation.model_evaluation import evaluate_model
from mdating.inference.model import Model
from mdating.inference.model_card import ReliabilityTest
from mdating.inference.model_file import load_model, save_model
from mdating.report.console import exit_on_user_error, make_console, print_tables
from mdating.report.predictions.model_summary import build_reliability_table
from mdating.training.reliability import measure_reliability

# If a corpus has fewer manuscripts of a century, its pages that are dated to that century are mostly errors from other
# centuries. They say nothing about the pages that users bring.
_MIN_CENTURY_MANUSCRIPT_COUNT = 10


def measure_on_corpus(model: Model, corpus: Corpus, *, min_manuscript_count: int) -> ReliabilityTest:
    """Measure a model's reliability on the pages of a corpus that it has not seen, and dates with the status `ok`.

    Args:
        model: The stored model.
        corpus: Dated pages.
        min_manuscript_count: A century gets a row only if the catalogue dates this many tested manuscripts to it.

    Returns:
        The figures for the model's card.

    Raises:
        MdatingError: If no page can be scored.
    """
    datings = model.predict([entry.page for entry in corpus.entries])
    displayed_datings = [dating if dating.status == "ok" else replace(dating, year=None) for dating in datings]
    scored_pages = evaluate_model(model, corpus, displayed_datings).scored_pages
    reliability = measure_reliability(scored_pages, data_label=get_data_label(corpus), is_calibration_data=False)

    centuries = [compute_century(entry.dates.midpoint) for entry in scored_pages.entries]
    manuscript_counts = Counter(dict(zip(scored_pages.manuscript_names, centuries, strict=True)).values())
    covered_rows = [
        row
        for row in reliability.by_predicted_century
        if manuscript_counts[compute_century(row.label[0])] >= min_manuscript_count
    ]
    return replace(reliability, by_predicted_century=tuple(covered_rows))


def main(arguments: Sequence[str] | None = None) -> None:
    """Rewrite the card of a model file, and print its new figures.

    Args:
        arguments: Command-line arguments. Defaults to those of the process.

    Raises:
        MdatingError: If the model or the corpus cannot be read, no page can be scored, or the file cannot be written.
    """
    parser = argparse.ArgumentParser("python -m benchmarks.model_card", description=__doc__)
    parser.add_argument("corpus", type=Path, help="a directory of dated pages that the model has not seen")
    parser.add_argument("model", type=Path, help="the model file, which is rewritten")
    options = parser.parse_args(arguments)

    model = load_model(options.model)
    corpus = load_corpus(options.corpus)
    reliability = measure_on_corpus(model, corpus, min_manuscript_count=_MIN_CENTURY_MANUSCRIPT_COUNT)
    model = replace(model, card=model.card.with_reliability(reliability))
    save_model(model, options.model)
    print_tables(make_console(), [build_reliability_table(model)])


if __name__ == "__main__":
    with exit_on_user_error():
        main()
