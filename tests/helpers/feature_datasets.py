"""Synthetic features and datasets for tests of estimators and solvers."""

from dataclasses import replace

import numpy as np
import torch

from mdating.corpus.calendars import DateRange
from mdating.models.feature_dataset import FeatureDataset, Fold
from mdating.models.year_grid import YearGrid

_CENTURY_COUNT = 4
_PAGES_PER_MANUSCRIPT = 3


def make_feature_dataset(device="cpu", *, page_count=96, dimension_count=12, noise=0.4, view_names="abcd", seed=0):
    """Generate pages of the four centuries from 1201, with three pages in each manuscript.

    In each view, a page is its century's centroid plus Gaussian noise. `seed` changes the noise, not the centroids.
    """
    classes = np.arange(page_count) // _PAGES_PER_MANUSCRIPT % _CENTURY_COUNT
    dates = [DateRange(1201 + 100 * class_index, 1300 + 100 * class_index) for class_index in classes.tolist()]
    centroids = np.random.default_rng(0).normal(size=(len(view_names), _CENTURY_COUNT, dimension_count))
    offsets = noise * np.random.default_rng(seed).normal(size=(len(view_names), page_count, dimension_count))
    features = torch.from_numpy(centroids[:, classes] + offsets).float().to(device)[:, :, None]
    return FeatureDataset(
        features=dict(zip(view_names, features, strict=True)),
        ranges=torch.tensor([[date.not_before, date.not_after] for date in dates], device=device).float(),
        groups=torch.arange(page_count, device=device) // _PAGES_PER_MANUSCRIPT,
        timeline=YearGrid.from_dates(dates),
    )


def add_augmented_copy(samples, augment):
    """Return `samples` with one augmented copy of each page. `augment` maps a view's tensor to that of its copies."""
    features = {
        view_name: torch.cat([originals, augment(originals)], 1) for view_name, originals in samples.features.items()
    }
    return replace(samples, features=features)


def make_folds(held_out_masks):
    """Make one fold for each bool mask of held-out pages."""
    return [Fold((~mask).nonzero()[:, 0], mask.nonzero()[:, 0]) for mask in held_out_masks]


def predict_fold_separately(estimator, samples, fold):
    """Compute one element of `estimator.predict_folds`, without sharing computation between folds."""
    training_set = samples.select_rows(fold.train).flatten_augmentations()
    return estimator.predict_candidates(training_set, samples.select_rows(fold.held_out).views)


def make_unit_vectors(*shape, seed, device="cpu"):
    """Draw a random float64 tensor whose vectors along the last axis have unit norm."""
    values = np.random.default_rng(seed).normal(size=shape)
    return torch.from_numpy(values / np.linalg.norm(values, axis=-1, keepdims=True)).to(device)
