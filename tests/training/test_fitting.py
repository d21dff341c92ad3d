from dataclasses import replace

import numpy as np
import pytest
import torch

from mdating.inference.results import ReferencePage
from mdating.models.estimators.transfer import TransferPipeline
from mdating.ops.distributions import compute_central_interval, compute_coverage
from mdating.training.base_model import PretrainedBase
from mdating.training.fitting import train_calibrated_pipeline
from mdating.training.model_selection import ValidationConfig
from tests.helpers.evaluation_data import (
    LINEAR_PIPELINE,
    make_exact_year_dataset,
    make_linear_dataset,
    make_pretrained_base,
    make_stub_pages,
)


@pytest.fixture(scope="module")
def cpu_base():
    return make_pretrained_base(make_linear_dataset(150, seed=0))


def train_pipeline(samples, *, base):
    result = train_calibrated_pipeline(LINEAR_PIPELINE, samples, ValidationConfig(), seed=0, base=base)
    return result.calibrated_pipeline


def compute_mae(calibrated_pipeline, samples):
    datings = calibrated_pipeline.predict(make_stub_pages(len(samples)), samples.views)
    predicted_years = np.array([dating.year for dating in datings])
    return np.abs(predicted_years - samples.ranges[:, 0].cpu().numpy()).mean()


@pytest.mark.slow
def test_train_calibrated_pipeline_with_base_outperforms_both_baselines(device):
    base = make_pretrained_base(make_linear_dataset(150, seed=0, device=device))
    train_samples = make_linear_dataset(12, seed=1, device=device, year_offset=60)
    test_samples = make_linear_dataset(100, seed=2, device=device, year_offset=60)

    transfer_mae = compute_mae(train_pipeline(train_samples, base=base), test_samples)

    assert transfer_mae < 0.8 * compute_mae(train_pipeline(train_samples, base=None), test_samples)
    assert transfer_mae < 0.8 * compute_mae(base.model.calibrated_pipeline, test_samples)


def test_train_calibrated_pipeline_appends_new_pages_to_base_neighbour_index(cpu_base):
    calibrated_pipeline = train_pipeline(make_linear_dataset(12, seed=1, year_offset=60), base=cpu_base)

    assert len(cpu_base.inherited_references) == 150
    assert len(calibrated_pipeline.neighbour_index["pages"]) == 150 + 12


def test_train_calibrated_pipeline_drops_misleading_base(cpu_base):
    calibrated_pipeline = train_pipeline(make_linear_dataset(30, seed=1, slope=-30), base=cpu_base)

    assert not isinstance(calibrated_pipeline.pipeline, TransferPipeline)


def test_train_calibrated_pipeline_uses_default_base_fit_weight_for_too_few_manuscripts(cpu_base):
    samples = make_linear_dataset(30, seed=1, slope=-30).select_training_set(torch.arange(4))

    assert train_pipeline(samples, base=cpu_base).pipeline.base_fit_weights == (0.95,)


def compute_coverage_and_width(calibrated_pipeline, samples):
    datings = calibrated_pipeline.predict(make_stub_pages(len(samples)), samples.views)
    earliest, latest = np.array([[dating.earliest, dating.latest] for dating in datings]).T
    true_years = samples.ranges[:, 0].numpy()
    return np.mean((earliest <= true_years) & (true_years <= latest)), np.mean(latest - earliest)


def make_narrow_collection(page_count, *, seed):
    """Return a cluster of pages of about 1400, on which the base's intervals are far too wide."""
    rng = np.random.default_rng(seed)
    features = 0.28 + 0.1 * rng.normal(size=(page_count, 1, 12))
    years = rng.integers(1395, 1406, page_count)
    return make_exact_year_dataset(features, years, np.arange(page_count), device="cpu")


@pytest.fixture(scope="module")
def narrow_fit(cpu_base):
    samples = make_narrow_collection(40, seed=1)
    return train_calibrated_pipeline(LINEAR_PIPELINE, samples, ValidationConfig(), seed=0, base=cpu_base)


def test_built_pipeline_keeps_base_coverage_on_other_collections(narrow_fit):
    other_samples = make_linear_dataset(200, seed=2)
    calibrated_pipeline = narrow_fit.calibrated_pipeline

    coverage, _ = compute_coverage_and_width(calibrated_pipeline, other_samples)
    coverage_without_fallback, _ = compute_coverage_and_width(
        replace(calibrated_pipeline, fallback=None), other_samples
    )

    assert coverage_without_fallback < 0.5
    assert 0.72 < coverage < 0.92


def test_built_pipeline_keeps_narrow_intervals_on_own_collection(narrow_fit, cpu_base):
    own_samples = make_narrow_collection(200, seed=3)

    coverage, width = compute_coverage_and_width(narrow_fit.calibrated_pipeline, own_samples)

    _, base_width = compute_coverage_and_width(cpu_base.model.calibrated_pipeline, own_samples)
    assert coverage > 0.75
    assert width < 0.5 * base_width


def test_held_out_pmfs_cover_validation_pages(narrow_fit):
    held_out_indices = torch.cat([fold.held_out for fold in narrow_fit.search.folds])
    ranges = make_narrow_collection(40, seed=1).ranges[held_out_indices]
    edges = narrow_fit.calibrated_pipeline.year_grid.edges(ranges.device)

    intervals = compute_central_interval(edges, narrow_fit.held_out_pmfs)

    assert 0.75 < compute_coverage(intervals, ranges).mean() < 0.95


def test_pipeline_built_on_built_model_keeps_first_base_coverage(narrow_fit, cpu_base):
    new_references = [ReferencePage(f"new {index}", "", 1, 1400, 1400) for index in range(40)]
    first_pipeline = replace(
        narrow_fit.calibrated_pipeline, references=[*cpu_base.inherited_references, *new_references]
    )
    first_model = replace(cpu_base.model, calibrated_pipeline=first_pipeline)
    base = PretrainedBase.for_transfer(first_model, use_augmentation=False)

    second_pipeline = train_pipeline(make_narrow_collection(20, seed=4), base=base)

    coverage, _ = compute_coverage_and_width(second_pipeline, make_linear_dataset(200, seed=2))
    assert 0.72 < coverage < 0.92
