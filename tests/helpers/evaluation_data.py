"""Synthetic datasets, predictions and run directories for the tests of evaluation and training."""

from dataclasses import replace
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import torch
from scipy.stats import norm

from mdating.corpus.calendars import DateRange, to_astronomical_year
from mdating.corpus.labels.entries import CorpusEntry
from mdating.evaluation.scored_pages import ScoredPages
from mdating.inference.model import Model
from mdating.inference.results import DateDistribution, Dating, ReferencePage
from mdating.io.atomic_write import write_csv
from mdating.models.estimators.ordinal import OrdinalEstimator
from mdating.models.feature_dataset import FeatureDataset
from mdating.models.pipeline import Pipeline
from mdating.models.year_grid import YearGrid
from mdating.training.base_model import PretrainedBase
from mdating.training.fitting import train_calibrated_pipeline
from mdating.training.model_selection import ValidationConfig
from tests.helpers.model_cards import make_model_card

THREE_CENTURIES = YearGrid.from_dates([DateRange(first, first + 99) for first in (1201, 1301, 1401)] * 2)

#: Fits the datasets of `make_linear_dataset`.
LINEAR_PIPELINE = Pipeline(("a",), OrdinalEstimator(ridge=0.03, components=12))


class PageSpec(NamedTuple):
    """A page with a one-year catalogue date, and a normal distribution as its prediction."""

    manuscript: str
    catalogue_year: int
    predicted_year: int
    std: float = 20
    columns: dict[str, str] | None = None


def make_entry(*, page=None, dates=None, manuscript=None, writer=None, fold=None, columns=None, split=None):
    """Return a corpus entry with only the given labels."""
    return CorpusEntry(page, dates, manuscript, writer, fold, date_text="", columns=columns or {}, split=split)


def make_stub_pages(page_count):
    """Return objects with the two attributes of a page that a prediction copies."""
    return [SimpleNamespace(file="page", number=1)] * page_count


def make_scored_pages(page_specs):
    """Return `ScoredPages` with one page for each `PageSpec`, grouped by manuscript."""
    edges = np.arange(-1000, 2500) + 0.5
    entries = []
    datings = []
    for index, spec in enumerate(page_specs):
        page = SimpleNamespace(file=f"{index}.jpg", number=1)
        dates = DateRange(spec.catalogue_year, spec.catalogue_year)
        entries.append(make_entry(page=page, dates=dates, manuscript=spec.manuscript, columns=spec.columns))
        probabilities = np.diff(norm.cdf(edges, to_astronomical_year(spec.predicted_year), spec.std))
        datings.append(Dating(page.file, 1, "ok").with_distribution(DateDistribution(edges, probabilities)))
    _, group_ids = np.unique([spec.manuscript for spec in page_specs], return_inverse=True)
    year_grid = YearGrid.from_dates([entry.dates for entry in entries])
    return ScoredPages(entries, datings, torch.from_numpy(group_ids), year_grid)


def make_grouped_dataset(group_ids, *, features=None, device="cpu"):
    """Return one page for each group ID, dated to the period of `THREE_CENTURIES` with the index `group_id % 3`."""
    groups = torch.as_tensor(group_ids, device=device)
    ranges = THREE_CENTURIES.bounds(device)[groups % 3]
    return FeatureDataset(features or {}, ranges, groups, THREE_CENTURIES)


def make_exact_year_dataset(features, years, group_ids, *, device):
    """Return a dataset with the array `features` as its view `a`, and a one-year date for each page."""
    ranges = torch.from_numpy(np.stack([years, years], axis=1)).float().to(device)
    year_grid = YearGrid.from_dates([DateRange(year, year) for year in years.tolist()])
    views = {"a": torch.from_numpy(features).float().to(device)}
    return FeatureDataset(views, ranges, torch.from_numpy(group_ids).to(device), year_grid)


def make_linear_dataset(page_count, *, seed, device="cpu", slope=30, year_offset=0, feature_offset=0):
    """Return one-page manuscripts whose date is linear in the sum of 12 features, rounded to 25 years."""
    features = np.random.default_rng(seed).normal(size=(page_count, 1, 12))
    exact_years = 1300 + year_offset + slope * features.sum((1, 2))
    years = (exact_years / 25).round().astype(int) * 25
    return make_exact_year_dataset(features + feature_offset, years, np.arange(page_count), device=device)


def make_pretrained_base(samples):
    """Train `LINEAR_PIPELINE` on `samples`, and return it as a base whose fit can be updated."""
    references = [
        ReferencePage(f"old {index}", "", 1, int(first_year), int(last_year))
        for index, (first_year, last_year) in enumerate(samples.ranges.tolist())
    ]
    fit_result = train_calibrated_pipeline(LINEAR_PIPELINE, samples, ValidationConfig(), seed=0)
    model = Model(None, replace(fit_result.calibrated_pipeline, references=references), make_model_card())
    return PretrainedBase.for_transfer(model, use_augmentation=False)


def write_run_predictions(run_directory, predicted_years, *, catalogue_years=None, manuscript_ids=None):
    """Write a predictions.csv and return `run_directory`. By default, each page is a manuscript of the year 1300."""
    catalogue_years = catalogue_years or [1300] * len(predicted_years)
    manuscript_ids = manuscript_ids or range(len(predicted_years))
    rows = []
    for index, predicted_year in enumerate(predicted_years):
        row = {
            "file": f"{index}.jpg",
            "page": 1,
            "year": predicted_year,
            "earliest": predicted_year - 30,
            "latest": predicted_year + 30,
            "manuscript": f"MS {manuscript_ids[index]}",
            "not_before": catalogue_years[index],
            "not_after": catalogue_years[index],
        }
        rows.append(row)
    write_csv(run_directory / "predictions.csv", list(rows[0]), rows)
    return run_directory
