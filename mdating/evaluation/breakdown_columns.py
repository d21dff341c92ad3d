"""Selecting the catalogue columns by which metrics are broken down."""

from collections.abc import Sequence

from mdating.corpus.labels.catalogue.columns import parse_header
from mdating.corpus.labels.entries import CorpusEntry
from mdating.errors import MdatingError
from mdating.evaluation.scored_pages import ScoredPages

#: The columns whose breakdowns are always computed, and are stored in the model card.
MODEL_CARD_COLUMNS = ("kind", "collection")

_ATTRIBUTION_COLUMNS = ("credit", "licence", "link")

#: A column with more distinct values is broken down only on request.
_MAX_CATEGORY_COUNT = 20


def resolve_breakdown_columns(names: Sequence[str], entries: Sequence[CorpusEntry]) -> list[str]:
    """Match the column names that a user gave with the catalogue's headers.

    Args:
        names: Column names. Case and surrounding whitespace are ignored.
        entries: The pages of the corpus.

    Returns:
        The headers, in lower case.

    Raises:
        MdatingError: If no page has a value in one of the columns.
    """
    available_columns = _list_columns(entries)
    requested_columns = [name.strip().lower() for name in names]
    for column in requested_columns:
        if column in available_columns:
            continue
        remedy = "the corpus has no catalogue"
        if available_columns:
            remedy = f"use one of {', '.join(available_columns)}"
        raise MdatingError(f"There is no catalogue column {column!r} to break the scores down by: {remedy}.")
    return requested_columns


def find_categorical_columns(scored_pages: ScoredPages) -> list[str]:
    """Find the user-defined categorical columns, which get a breakdown by default.

    Such a column is not one that mdating parses. It has 2 to 20 distinct values, and at most one per two manuscripts.

    Args:
        scored_pages: The predictions and their catalogue dates.

    Returns:
        The headers, in lower case.
    """
    manuscript_count = len(set(scored_pages.manuscript_names))
    max_category_count = min(_MAX_CATEGORY_COUNT, manuscript_count / 2)
    categorical_columns = []
    for column in _list_columns(scored_pages.entries):
        is_builtin_column = column in _ATTRIBUTION_COLUMNS or bool(parse_header([column]))
        if is_builtin_column:
            continue
        category_count = len(set(scored_pages.get_column_values(column)))
        if 1 < category_count <= max_category_count:
            categorical_columns.append(column)
    return categorical_columns


def _list_columns(entries: Sequence[CorpusEntry]) -> list[str]:
    """List the headers of the columns in which some page has a value, in order of first occurrence."""
    return list(dict.fromkeys(column for entry in entries for column in entry.columns))
