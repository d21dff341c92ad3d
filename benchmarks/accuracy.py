"""Helpers of the benchmarks that measure a model's accuracy on held-out manuscripts."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from mdating.corpus.calendars import DateRange
from mdating.corpus.corpus import CorpusEntry
from mdating.inference.model import Model
from mdating.inference.results import Dating
from mdating.ops.distributions import compute_coverage


class ResultRow(NamedTuple):
    """One row of an accuracy table.

    Attributes:
        name: The input or the measurement.
        trial_count: Number of pages or trials.
        result: The formatted result.
    """

    name: str
    trial_count: int
    result: str


class DatingErrors(NamedTuple):
    """Means over some predictions.

    Attributes:
        mae: Absolute error in years, from the midpoint of the true range.
        coverage: Fraction of the true range that lies inside the predicted interval.
        width: Width of the predicted interval in years.
    """

    mae: float
    coverage: float
    width: float


def compute_dating_errors(datings: Sequence[Dating], true_ranges: Sequence[DateRange]) -> DatingErrors:
    """Score the predictions that have a year.

    Args:
        datings: The predictions.
        true_ranges: The catalogue's date of each.

    Returns:
        The mean errors, which are NaN if no prediction has a year.
    """
    dated_indices = [index for index, dating in enumerate(datings) if dating.year is not None]
    dated = [datings[index] for index in dated_indices]
    years = torch.tensor([dating.year for dating in dated]).float()
    intervals = torch.tensor([[dating.earliest, dating.latest] for dating in dated]).float().view(-1, 2)
    all_ranges = torch.tensor([[date_range.not_before, date_range.not_after] for date_range in true_ranges]).float()
    ranges = all_ranges[dated_indices]
    return DatingErrors(
        mae=float((years - ranges.mean(1)).abs().mean()),
        coverage=float(compute_coverage(intervals, ranges).mean()),
        width=float(intervals.diff().mean()),
    )


def exclude_training_manuscripts(entries: Sequence[CorpusEntry], model: Model) -> list[CorpusEntry]:
    """Remove the pages of the manuscripts that a model was trained on.

    Args:
        entries: Pages of a corpus.
        model: The model.

    Returns:
        The other entries, in order.
    """
    training_manuscripts = {reference.manuscript for reference in model.calibrated_pipeline.references}
    return [entry for entry in entries if entry.manuscript not in training_manuscripts]
