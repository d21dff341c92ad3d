"""Accuracy of a volume's pooled date, and of the boundaries between its units.

Pooling combines the predictions for a volume's pages into one date. A unit is a page range that is dated separately.
"""

import random
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

import mdating
from benchmarks.accuracy import compute_dating_errors
from benchmarks.volumes.manuscripts import PredictedManuscript, Trials
from mdating.inference.results import Dating

_BLANK_PAGE = Dating("blank leaf", 1, "no_text")
_VOLUME_COUNT = 100
_MANUSCRIPTS_PER_VOLUME = 3
_SAME_CENTURY_RADIUS_YEARS = 50
_MAX_BOUNDARY_ERROR_PAGES = 1
_MIN_SPLITTABLE_PAGE_COUNT = 4  # Pooling never divides a shorter volume into units.


def measure_pooled_dates(manuscripts: Sequence[PredictedManuscript]) -> Trials:
    """Score each manuscript's pooled date, and the dates of its individual pages.

    Args:
        manuscripts: The predictions.

    Returns:
        The MAE, coverage and interval width of both, with one trial per manuscript.
    """
    trials: Trials = defaultdict(list)
    for manuscript in manuscripts:
        pooled_dating = mdating.pool(manuscript.datings).date
        datings_by_label = {"Pooled date": [pooled_dating], "Individual pages": manuscript.datings}
        for label, datings in datings_by_label.items():
            errors = compute_dating_errors(datings, [manuscript.true_range] * len(datings))
            trials[f"{label}: MAE in years"].append(errors.mae)
            trials[f"{label}: coverage"].append(errors.coverage)
            trials[f"{label}: width in years"].append(errors.width)
    return trials


def measure_unit_boundaries(manuscripts: Sequence[PredictedManuscript], *, label: str) -> Trials:
    """Measure the detection of joins between concatenated manuscripts, and false splits of single manuscripts.

    Args:
        manuscripts: The predictions.
        label: The end of each row's name, such as "whole pages".

    Returns:
        Boolean trials, from a fixed seed.
    """
    generator = random.Random(0)
    composite_trials = _measure_composite_volumes(manuscripts, generator)
    single_trials = _measure_single_manuscripts(manuscripts, generator)
    return {f"{name}, {label}": values for name, values in (composite_trials | single_trials).items()}


def _measure_composite_volumes(manuscripts: Sequence[PredictedManuscript], generator: random.Random) -> Trials:
    """Concatenate random manuscripts, of any date and of one century, with no blank page between them."""
    trials: Trials = defaultdict(list)
    if len(manuscripts) < _MANUSCRIPTS_PER_VOLUME:
        return trials
    for _ in range(_VOLUME_COUNT):
        center_year = generator.choice(manuscripts).true_range.midpoint
        is_match = _match_boundaries(generator.sample(manuscripts, _MANUSCRIPTS_PER_VOLUME))
        trials["Joins detected to within one page, any date"] += is_match.any(axis=1).tolist()
        trials["Detected joins that are false"] += (~is_match.any(axis=0)).tolist()
        contemporaries = [
            manuscript
            for manuscript in manuscripts
            if abs(manuscript.true_range.midpoint - center_year) <= _SAME_CENTURY_RADIUS_YEARS
        ]
        if len(contemporaries) >= _MANUSCRIPTS_PER_VOLUME:
            is_match = _match_boundaries(generator.sample(contemporaries, _MANUSCRIPTS_PER_VOLUME))
            trials["Joins detected to within one page, one century"] += is_match.any(axis=1).tolist()
    return trials


def _match_boundaries(manuscripts: Sequence[PredictedManuscript]) -> np.ndarray:
    """Pool the concatenation, and return a bool match matrix of shape (true count, detected count)."""
    true_boundaries = np.cumsum([len(manuscript.datings) for manuscript in manuscripts[:-1]])
    detected_boundaries = _detect_boundaries([dating for manuscript in manuscripts for dating in manuscript.datings])
    return np.abs(true_boundaries[:, None] - detected_boundaries) <= _MAX_BOUNDARY_ERROR_PAGES


def _measure_single_manuscripts(manuscripts: Sequence[PredictedManuscript], generator: random.Random) -> Trials:
    """Pool each manuscript alone, and with one page of another manuscript inserted. Neither should be split."""
    trials: Trials = defaultdict(list)
    for manuscript in manuscripts:
        datings = manuscript.datings
        if len(datings) >= _MIN_SPLITTABLE_PAGE_COUNT:
            trials["Single books that are split"].append(_is_split(datings))
        other_manuscript_datings = [
            dating for other in manuscripts if other is not manuscript for dating in other.datings
        ]
        if other_manuscript_datings and len(datings) + 1 >= _MIN_SPLITTABLE_PAGE_COUNT:
            other_manuscript_dating = generator.choice(other_manuscript_datings)
            insertion_index = generator.randint(0, len(datings))
            mixed_datings = [*datings[:insertion_index], other_manuscript_dating, *datings[insertion_index:]]
            trials["Single books with one foreign page that are split"].append(_is_split(mixed_datings))
    return trials


def _is_split(datings: Sequence[Dating]) -> bool:
    return len(_detect_boundaries(datings)) > 0


def _detect_boundaries(datings: Sequence[Dating]) -> np.ndarray:
    """Pool `datings` between blank covers, and return the index at which each unit after the first starts."""
    units = mdating.pool([_BLANK_PAGE, _BLANK_PAGE, *datings, _BLANK_PAGE]).units
    return np.cumsum([len(unit.pages) for unit in units[:-1]])
