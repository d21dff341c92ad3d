from typing import NamedTuple

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import truncnorm

from mdating.corpus.calendars import DateRange
from mdating.inference.calibration import Calibration, HeldOutPredictions, LogLinearCalibration, SmoothingCalibration
from mdating.models.year_grid import YearGrid
from mdating.ops.distributions import compute_central_interval, compute_coverage, compute_quantile

YEAR_GRID = YearGrid.from_dates([DateRange(900, 900), DateRange(1900, 1900)])
CPU_EDGES = YEAR_GRID.edges(torch.device("cpu"))
ASCENDING_LETTER_COUNT_PAIRS = st.lists(st.floats(0, 5000), min_size=2, max_size=2).map(sorted)


class IntervalScores(NamedTuple):
    widths: np.ndarray
    coverages: np.ndarray


def calibrate_and_score(calibration_class, *, true_years, predicted_years, predicted_stds, device):
    """Calibrate Gaussian predictions on the first half of the pages, and score the intervals of the second half."""

    def to_column(values):
        return torch.from_numpy(np.broadcast_to(values, true_years.shape).copy()).float().to(device)[:, None]

    z_scores = (YEAR_GRID.edges(device)[1:] - to_column(predicted_years)) / to_column(predicted_stds)
    logits = -0.5 * z_scores**2
    date_ranges = to_column(true_years).expand(-1, 2)
    fit_count = len(true_years) // 2

    prior = YEAR_GRID.mass(date_ranges[:fit_count]).mean(0)
    held_out = HeldOutPredictions(logits[:fit_count], prior.expand(fit_count, -1), date_ranges[:fit_count], fit_count)
    calibration = calibration_class.fit(held_out, prior, YEAR_GRID)

    pmfs = calibration.compute_pmf(logits[fit_count:], YEAR_GRID)
    intervals = compute_central_interval(YEAR_GRID.edges(device), pmfs)
    coverages = compute_coverage(intervals, date_ranges[fit_count:])
    return IntervalScores(intervals.diff()[:, 0].cpu().numpy(), coverages.cpu().numpy())


# LogLinearCalibration uses the range of the training dates, so its optimum is the posterior within that range.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("calibration_class", "predicted_std", "prior_range"),
    [
        (SmoothingCalibration, 10, (0, 3000)),
        (SmoothingCalibration, 150, (0, 3000)),
        (LogLinearCalibration, 25, (1200, 1600)),
        (LogLinearCalibration, 150, (1200, 1600)),
    ],
)
def test_fit_corrects_wrong_confidence_to_bayesian_interval(calibration_class, predicted_std, prior_range, device):
    error_std = 50
    generator = np.random.default_rng(0)
    true_years = generator.integers(1200, 1600, 6000)
    predicted_years = true_years + generator.normal(0, error_std, 6000)

    scores = calibrate_and_score(
        calibration_class,
        true_years=true_years,
        predicted_years=predicted_years,
        predicted_stds=predicted_std,
        device=device,
    )

    lower_z_scores, upper_z_scores = ((year - predicted_years[:300]) / error_std for year in prior_range)
    interval_starts, interval_ends = truncnorm.interval(0.8, lower_z_scores, upper_z_scores, scale=error_std)
    assert scores.coverages.mean() == pytest.approx(0.8, abs=0.025)
    assert scores.widths.mean() == pytest.approx(np.mean(interval_ends - interval_starts), rel=0.1)


@pytest.mark.slow
def test_log_linear_calibration_adapts_interval_to_uncertainty_of_each_page(device):
    generator = np.random.default_rng(0)
    true_years = generator.integers(1000, 1800, 3000)
    error_stds = np.tile([25, 80], 1500)

    scores = calibrate_and_score(
        LogLinearCalibration,
        true_years=true_years,
        predicted_years=true_years + generator.normal(0, error_stds),
        predicted_stds=2 * error_stds,
        device=device,
    )

    assert scores.widths[1::2].mean() > 2 * scores.widths[::2].mean()
    assert [scores.coverages[::2].mean(), scores.coverages[1::2].mean()] == pytest.approx([0.8, 0.8], abs=0.08)


def test_log_linear_calibration_does_not_generalize_bias_of_small_validation_set():
    years = CPU_EDGES[1:]
    prior = (-0.5 * ((years - 1400) / 120) ** 2).softmax(0)
    # The validation pages come from one collection of 1300, which the estimator dates a century late.
    biased_logits = (-0.5 * ((years - 1400) / 60) ** 2).expand(40, -1)
    held_out = HeldOutPredictions(biased_logits, prior.expand(40, -1), torch.full((40, 2), 1300.0), group_count=20)
    calibration = LogLinearCalibration.fit(held_out, prior, YEAR_GRID)

    pmf = calibration.compute_pmf(-0.5 * ((years[None] - 1200) / 60) ** 2, YEAR_GRID)

    assert YEAR_GRID.quantile(pmf, 0.5).item() == pytest.approx(1200, abs=25)


def make_gaussian_logits(page_count):
    z_scores = (CPU_EDGES[1:] - CPU_EDGES.mean()) / 30
    return -z_scores.square().expand(page_count, -1)


def compute_gaussian_pmfs(letter_counts):
    """Calibrate the same Gaussian logits once for each letter count."""
    logits = make_gaussian_logits(len(letter_counts))
    return SmoothingCalibration().compute_pmf(logits, YEAR_GRID, letter_counts=torch.tensor(letter_counts))


@given(letter_counts=ASCENDING_LETTER_COUNT_PAIRS)
def test_compute_pmf_never_narrows_interval_for_fewer_letters(letter_counts):
    pmfs = compute_gaussian_pmfs(letter_counts)
    width_with_fewer_letters, width_with_more_letters = compute_central_interval(CPU_EDGES, pmfs).diff()
    assert width_with_fewer_letters >= width_with_more_letters - 1e-3


@given(letter_counts=ASCENDING_LETTER_COUNT_PAIRS)
def test_compute_pmf_median_is_independent_of_letter_count(letter_counts):
    pmfs = compute_gaussian_pmfs(letter_counts)
    assert compute_quantile(CPU_EDGES, pmfs, 0.5).diff().abs() < 0.5


@given(text_sizes=st.lists(st.floats(1, 100), min_size=2, max_size=2).map(sorted))
def test_compute_pmf_keeps_median_and_never_narrows_interval_for_lower_resolution(text_sizes):
    pmfs = SmoothingCalibration().compute_pmf(make_gaussian_logits(2), YEAR_GRID, text_sizes=torch.tensor(text_sizes))
    width_at_lower_resolution, width_at_higher_resolution = compute_central_interval(CPU_EDGES, pmfs).diff()
    assert width_at_lower_resolution >= width_at_higher_resolution - 1e-3
    assert compute_quantile(CPU_EDGES, pmfs, 0.5).diff().abs() < 0.5


def test_compute_pmf_widens_only_below_full_resolution():
    logits = make_gaussian_logits(3)
    text_sizes = torch.tensor([float("inf"), 20, 10])
    unknown_resolution_pmfs = SmoothingCalibration().compute_pmf(logits, YEAR_GRID)

    pmfs = SmoothingCalibration().compute_pmf(logits, YEAR_GRID, text_sizes=text_sizes)

    torch.testing.assert_close(pmfs[:2], unknown_resolution_pmfs[:2])
    widths = compute_central_interval(CPU_EDGES, pmfs).diff()
    assert widths[2] > 1.05 * widths[0]


def test_smoothing_calibration_round_trips_stored_keys():
    stored = {"kind": "smoothing", "tightness": 0.5, "gain": 2.0, "blur": 10.0, "sharpness": 1.4, "reach": 80.0}
    calibration = Calibration.build(stored)
    assert (calibration.blur_std, calibration.window_std) == (10, 80)
    assert calibration.clone().to_dict() == stored
