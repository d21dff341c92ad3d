"""All measurements on volumes and spliced pages, as table rows."""

from collections.abc import Sequence

import numpy as np

from benchmarks.accuracy import ResultRow
from benchmarks.volumes.manuscripts import predict_manuscripts
from benchmarks.volumes.pooling import measure_pooled_dates, measure_unit_boundaries
from benchmarks.volumes.spliced_pages import measure_outlier_parts
from mdating.corpus.corpus import CorpusEntry
from mdating.inference.model import Model


def measure_volumes(model: Model, entries: Sequence[CorpusEntry]) -> list[ResultRow]:
    """Measure pooled dates, unit boundaries and outlier parts.

    Args:
        model: The model.
        entries: Pages of manuscripts that the model was not trained on.

    Returns:
        The mean of each measurement that has at least one trial.
    """
    whole_page_manuscripts = predict_manuscripts(model, entries)
    half_page_manuscripts = predict_manuscripts(model, entries, split_pages=True)
    trials = {
        **measure_pooled_dates(whole_page_manuscripts),
        **measure_unit_boundaries(whole_page_manuscripts, label="whole pages"),
        **measure_unit_boundaries(half_page_manuscripts, label="half pages"),
        **measure_outlier_parts(model, entries),
    }
    rows = []
    for name, values in trials.items():
        if values:
            format_spec = ".0f" if "years" in name else ".0%"
            formatted_mean = format(np.mean(values), format_spec)
            rows.append(ResultRow(name, len(values), formatted_mean))
    return rows
