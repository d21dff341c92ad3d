"""Validation of the bounds that the user types, with messages in the terms of the two fields."""

import torch

from mdating.corpus.calendars import to_historical_year
from mdating.corpus.dates import parse_year_bounds
from mdating.errors import DateError, MdatingError
from mdating.inference.model import Model
from mdating.report.formatting import format_year_range


def parse_bound(text: str, *, is_upper: bool) -> int | None:
    """Parse one bound.

    Args:
        text: A date in any notation, or "".
        is_upper: Whether it is "Not after" instead of "Not before".

    Returns:
        The last year of an upper bound, or the first year of a lower one. None if `text` is empty.

    Raises:
        MdatingError: If `text` is not a date.
    """
    if not text:
        return None
    try:
        first_year, last_year = parse_year_bounds(text, text)
    except DateError as error:
        raise MdatingError(f"“{text}” is not a date. Write it like 1350, s. XIV or 700 AH.") from error
    if first_year == 0:
        raise MdatingError("There is no year 0.")
    return last_year if is_upper else first_year


def validate_bounds(model: Model, *, earliest: str, latest: str) -> None:
    """Check that a model's dates can be truncated to two bounds.

    Args:
        model: The active model.
        earliest: The lower bound in any date notation, or "".
        latest: The upper bound in any date notation, or "".

    Raises:
        MdatingError: If a bound is not a date, if they are reversed, or if they exclude every year of `model`.
    """
    earliest_year = parse_bound(earliest, is_upper=False)
    latest_year = parse_bound(latest, is_upper=True)
    if earliest_year is not None and latest_year is not None and earliest_year > latest_year:
        raise MdatingError(f"“Not before” ({earliest}) is later than “Not after” ({latest}).")
    try:
        model.check_bounds(earliest_year, latest_year)
    except MdatingError as error:
        edges = model.calibrated_pipeline.year_grid.edges(torch.device("cpu")).tolist()
        model_range = format_year_range(to_historical_year(edges[0]), to_historical_year(edges[-1] - 1))
        raise MdatingError(
            f"This model gives dates from {model_range} only. Write a Hijri year like 700 AH."
        ) from error
