"""The reliability of the dates that users see, by the century of the prediction, for a model's card."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mdating.corpus.calendars import compute_century, compute_century_bounds, to_historical_year
from mdating.evaluation.scored_pages import ScoredPages, group_indices_by_label
from mdating.inference.model_card import BreakdownRow, Period, ReliabilityTest
from mdating.inference.results import DateDistribution, Dating
from mdating.models.year_grid import YearGrid
from mdating.training.dataset import TrainingDataset
from mdating.training.experiment import Experiment
from mdating.training.fitting import FitResult

# The quantiles of the catalogue dates between which most of the tested pages were written.
_TYPICAL_DATE_QUANTILES = (0.1, 0.9)


def measure_reliability(scored_pages: ScoredPages, *, data_label: str, is_calibration_data: bool) -> ReliabilityTest:
    """Summarize a model's errors and intervals, overall and by predicted century.

    A user knows the prediction and not the true date, so figures by the true century would not apply to their page.

    Args:
        scored_pages: Held-out pages, whose intervals come from the model's final calibration.
        data_label: The name of the pages' corpus.
        is_calibration_data: Whether that calibration was fitted to these pages.

    Returns:
        The figures for the model's card.
    """

    def make_row(period: Period, page_indices: Sequence[int]) -> BreakdownRow[Period]:
        manuscripts = {scored_pages.manuscript_names[index] for index in page_indices}
        metrics = scored_pages.compute_subset_metrics(page_indices)
        return BreakdownRow(period, len(page_indices), len(manuscripts), metrics)

    centuries = [compute_century(dating.year) for dating in scored_pages.datings if dating.year is not None]
    century_rows = [
        make_row(_compute_century_period(century), page_indices)
        for century, page_indices in sorted(group_indices_by_label(centuries).items())
    ]
    catalogue_years = [entry.dates.midpoint for entry in scored_pages.entries]
    first_year, last_year = np.quantile(catalogue_years, _TYPICAL_DATE_QUANTILES, method="nearest")
    return ReliabilityTest(
        data_label=data_label,
        is_calibration_data=is_calibration_data,
        overall=make_row((int(first_year), int(last_year)), range(len(centuries))),
        by_predicted_century=tuple(century_rows),
    )


def date_validation_pages(experiment: Experiment, dataset: TrainingDataset, fit: FitResult) -> ScoredPages:
    """Date the validation pages of a fit as the stored model would: with its final calibration.

    Args:
        experiment: The run's specification.
        dataset: The pages that `fit` was trained on.
        fit: The final fit, whose search predicted each validation page without having seen it.

    Returns:
        The validation pages, except those that a pretrained network has seen. There may be none.
    """
    search = fit.search
    year_grid = fit.calibrated_pipeline.year_grid
    page_indices = torch.cat([fold.held_out for fold in search.folds])
    labels = dataset.samples.select_features([], include_augmented=False).select_rows(page_indices)
    pmfs = fit.held_out_pmfs
    # A run that trains networks validates each page with a fold's network, which has not seen it.
    is_unseen = dataset.samples.unseen_mask[page_indices] | (experiment.script_training is not None)

    classifier_years = _compute_classifier_years(search.logits[is_unseen], year_grid)
    edges = year_grid.edges(pmfs.device).double().cpu().numpy()
    entries = [dataset.entries[index] for index in page_indices[is_unseen].tolist()]
    datings = []
    for entry, pmf, classifier_year in zip(
        entries, pmfs[is_unseen].double().cpu().numpy(), classifier_years, strict=True
    ):
        year = classifier_year if search.best_pipeline.estimator.classifies else None
        dating = Dating(entry.page.file, entry.page.number, "ok")
        datings.append(dating.with_distribution(DateDistribution(edges, pmf / pmf.sum()), year=year))
    return ScoredPages(entries, datings, labels.groups[is_unseen], year_grid)


def _compute_century_period(century: int) -> Period:
    """Compute the first and last calendar year of a century, which is negative for BCE."""
    first_year, last_year = compute_century_bounds(abs(century))
    return (first_year, last_year) if century > 0 else (-last_year, -first_year)


def _compute_classifier_years(logits: Tensor, year_grid: YearGrid) -> list[int]:
    """Compute the calendar year at the middle of the period with the highest of `(N, bins)` logits."""
    bin_centers = year_grid.edges(logits.device)[1:] - year_grid.step / 2
    period_indices = year_grid.classify(bin_centers[logits.argmax(1)])
    midpoints = year_grid.bounds(logits.device).mean(1)[period_indices]
    return [to_historical_year(midpoint) for midpoint in midpoints.tolist()]
