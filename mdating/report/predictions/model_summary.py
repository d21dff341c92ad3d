"""What a model learned from and how far it can be trusted, in sentences for a reader who is not a statistician.

Every figure on intervals comes from `ModelCard.reliability`. The other metrics of an older card describe the intervals
of its cross-validation's fold models, which are not the intervals that users see.
"""

import math
from collections import Counter
from collections.abc import Sequence
from operator import attrgetter

import numpy as np

from mdating.inference.model import Model
from mdating.inference.model_card import BreakdownRow, ModelCard, Period, ReliabilityTest
from mdating.ink.page_analysis.network import OTHER_SCRIPT
from mdating.ink.page_analysis.script_classifier import PRINT_LABEL
from mdating.report.formatting import format_year_range
from mdating.report.plurals import format_count
from mdating.report.table import Table

_MIN_RELIABLE_MANUSCRIPT_COUNT = 10
_MIN_REPORTED_BIAS = 20  # In years.
_MAX_LISTED_NAME_COUNT = 4
# A period is a weakness if its error is at least this multiple of the overall error.
_WEAK_PERIOD_ERROR_RATIO = 1.5
# The quantiles of the training dates beyond which a model has seen little writing.
_TRAINING_DATE_QUANTILES = (0.03, 0.97)

_SCRIPT_PHRASES = {PRINT_LABEL: "print", OTHER_SCRIPT: "a script that mdating cannot name"}


def format_model_summary(model: Model) -> list[str]:
    """Describe a model's training pages, its accuracy and its weaknesses.

    Args:
        model: The model.

    Returns:
        One paragraph on each of the three.
    """
    return [
        _join_sentences([_describe_training_pages(model.card), _describe_holders(model)]),
        _join_sentences([_describe_error(model.card), _describe_coverage(model)]),
        _join_sentences(_describe_weaknesses(model)),
    ]


def format_century_accuracy(model: Model, year: int) -> str:
    """Describe how right a model was about the held-out pages that it dated to the same century as a user's page.

    Args:
        model: The model.
        year: The predicted calendar year, negative for BCE.

    Returns:
        A few sentences. If the card has no figures for that century, they say so, and give the overall error.
    """
    reliability = model.card.reliability
    rows = reliability.by_predicted_century if reliability else ()
    row = next((row for row in rows if row.label[0] <= year <= row.label[1]), None)
    if reliability is None or row is None:
        return f"The model has no test figures for its dates in this century. {_describe_error(model.card)}"

    sentences = [
        f"In a test on manuscripts that the model had not seen, {row.manuscript_count} got a date of "
        f"{_format_period(model, row.label)}. Its year was off by {row.metrics.mae:.0f} years on average, and "
        f"{_format_miss_rate(row)} of the catalogue dates fell outside the range shown."
    ]
    bias = round(row.metrics.bias or 0)
    if abs(bias) >= _MIN_REPORTED_BIAS:
        sentences.append(f"Its dates tended to be too {'late' if bias > 0 else 'early'}, by {abs(bias)} years.")
    if row.manuscript_count < _MIN_RELIABLE_MANUSCRIPT_COUNT:
        sentences.append("That is too few manuscripts to judge by.")
    sentences.append(_describe_test_pages(model, reliability))
    return " ".join(sentences)


def build_reliability_table(model: Model) -> Table:
    """Tabulate a model's errors and intervals by the century of its prediction.

    Args:
        model: The model.

    Returns:
        The table, which has no rows if the card has no such figures.
    """
    title = "By the century of the model's date"
    headers = ("Dated to", "Manuscripts", "Years off", "Outside", "Width")
    reliability = model.card.reliability
    if reliability is None:
        return Table(title, headers, [])
    rows = [
        (
            _format_period(model, row.label),
            row.manuscript_count,
            f"{row.metrics.mae:.0f}",
            _format_miss_rate(row),
            f"{row.metrics.width80:.0f}",
        )
        for row in reliability.by_predicted_century
    ]
    caption = (
        "On pages that the model had not seen: the average distance from its year to the middle of the catalogue's "
        "date, the catalogue dates that fell outside the range shown, and the average width of that range in years. "
        "A century without a row has no figures. "
        f"{_describe_test_pages(model, reliability)}"
    )
    return Table(title, headers, rows, caption=caption)


def _describe_training_pages(card: ModelCard) -> str:
    pages = format_count(card.page_count, "generated page" if card.is_generated else "dated page")
    if card.manuscript_count:
        pages += f" of {format_count(card.manuscript_count, 'manuscript')}"
    if card.is_generated:
        return f"The model learned from {pages}."

    if card.known_scripts:
        scripts = [_SCRIPT_PHRASES.get(script, f"{script} script") for script in card.known_scripts]
        pages += f" in {' and '.join(scripts)}"
    sentences = [f"The model learned from {pages} (the corpus “{card.data_label}”)."]
    kind_rows = sorted(card.breakdowns.by_column.get("kind", ()), key=attrgetter("page_count"), reverse=True)
    kinds = [row.label for row in kind_rows if row.label]
    if kinds:
        sentences.append(f"Kinds of document, the commonest first: {', '.join(kinds[:_MAX_LISTED_NAME_COUNT])}.")
    if card.base and card.base.keep:
        sentences.append(f"It builds on the model “{card.base.name}”, which learned from {card.base.page_count} pages.")
    return " ".join(sentences)


def _describe_holders(model: Model) -> str:
    """Name the libraries of most training pages, or else the sources that the card credits."""
    page_counts = Counter(reference.holder for reference in model.calibrated_pipeline.references if reference.holder)
    if not page_counts:
        page_counts = Counter({source.credit: source.page_count for source in model.card.sources if source.credit})
    if not page_counts:
        return ""
    names = [
        f"{name} ({format_count(count, 'page')})" for name, count in page_counts.most_common(_MAX_LISTED_NAME_COUNT)
    ]
    other_count = len(page_counts) - len(names)
    if other_count:
        names.append(f"and {format_count(other_count, 'other collection')}")
    return f"The pages come from {'; '.join(names)}."


def _describe_error(card: ModelCard) -> str:
    return (
        f"Tested on pages that it had not seen, its year was {card.metrics.mae:.0f} years from the middle of the "
        "catalogue's date, on average over all periods."
    )


def _describe_coverage(model: Model) -> str:
    sentence = (
        "Its 80% interval was set on held-out pages, so that about one date in five falls outside the range shown."
    )
    reliability = model.card.reliability
    if reliability is None:
        return f"{sentence} This model file holds no test of that. On other collections, more may fall outside."
    overall = reliability.overall
    return (
        f"{sentence} In a test on {format_count(overall.manuscript_count, 'manuscript')}, "
        f"{_format_miss_rate(overall)} did. {_describe_test_pages(model, reliability)}"
    )


def _describe_test_pages(model: Model, reliability: ReliabilityTest) -> str:
    if reliability.is_calibration_data:
        return "The ranges were set on these same held-out pages, so on other collections more dates may fall outside."
    return (
        f"The test pages are from the corpus “{reliability.data_label}”, mostly of "
        f"{_format_period(model, reliability.overall.label)}, and were not used to set the ranges. "
        "Other collections may fare worse."
    )


def _describe_weaknesses(model: Model) -> list[str]:
    card = model.card
    sentences = []
    weak_periods = [
        _format_period(model, row.label)
        for row in card.breakdowns.by_period
        if row.manuscript_count >= _MIN_RELIABLE_MANUSCRIPT_COUNT
        and row.metrics.mae >= _WEAK_PERIOD_ERROR_RATIO * card.metrics.mae > 0
    ]
    if weak_periods:
        sentences.append(f"It is weakest on writing of {' and of '.join(weak_periods)}.")

    references = model.calibrated_pipeline.references
    if references:
        first_years = [reference.not_before for reference in references]
        last_years = [reference.not_after for reference in references]
        first_year = int(np.quantile(first_years, _TRAINING_DATE_QUANTILES[0], method="lower"))
        last_year = int(np.quantile(last_years, _TRAINING_DATE_QUANTILES[1], method="higher"))
        # Round outward to decades. There is no year 0.
        first_year = 10 * math.floor(first_year / 10) or 1
        last_year = 10 * math.ceil(last_year / 10) or -1
        sentences.append(
            f"It has seen little or no writing from before {_format_period(model, (first_year, first_year))} or after "
            f"{_format_period(model, (last_year, last_year))}, and can be far off there."
        )
    sentences.append("A hand that imitates an older script is likely to get the date of that script.")
    return sentences


def _format_miss_rate(row: BreakdownRow[Period]) -> str:
    """Format the fraction of catalogue dates outside the interval. A range of years that it cuts counts in part."""
    return f"{1 - (row.metrics.coverage80 or 0):.0%}"


def _format_period(model: Model, period: Period) -> str:
    return format_year_range(*period, hijri=model.shows_hijri_years)


def _join_sentences(sentences: Sequence[str]) -> str:
    return " ".join(sentence for sentence in sentences if sentence)
