"""The rate at which intervals contain the catalogue's date."""

from collections.abc import Sequence

from benchmarks.accuracy import compute_dating_errors
from benchmarks.reliability.rate import Rate
from mdating.corpus.corpus import CorpusEntry
from mdating.inference.results import Dating


def measure_coverage(name: str, datings: Sequence[Dating], entries: Sequence[CorpusEntry]) -> Rate:
    """Measure the coverage of the predictions that have a year.

    Args:
        name: The pages or the model.
        datings: The predictions.
        entries: The page and the catalogue date of each.

    Returns:
        The coverage, with the MAE and the mean width as its detail.
    """
    errors = compute_dating_errors(datings, [entry.dates for entry in entries])
    dated_count = sum(dating.year is not None for dating in datings)
    detail = f"MAE {errors.mae:.1f}, width {errors.width:.0f}"
    return Rate(f"{name}: coverage", errors.coverage * dated_count, dated_count, target="80%", detail=detail)
