"""Calibration of an estimator's logits to distributions whose 80% intervals have 80% coverage.

A calibration has two stages. The first is specific to the kind of estimator, and determines the distribution's shape.
The second is shared, and scales the distribution around its median until its interval has the target coverage.
`pmf` stands for a probability mass function over the bins of a `YearGrid`. *Sampling noise* is the extra variance of
features that come from less than a full page of writing, in units of the variance for a full page.
"""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import product
from typing import ClassVar, NamedTuple, Self, override

import torch
from pydantic import ConfigDict, Field
from torch import Tensor

from mdating.config.registry import Component
from mdating.corpus.validation import RELIABLE_GROUP_COUNT
from mdating.inference.novelty_detection import compute_sampling_noise
from mdating.models.year_grid import YearGrid
from mdating.ops.distributions import INTERVAL_LEVEL, compute_central_interval, compute_coverage, smooth_pmf

# The probability that is distributed evenly over all bins, so that no year is ruled out.
_UNIFORM_PROBABILITY = 0.002
# The fraction by which the variance of a date grows with each unit of sampling noise.
_VARIANCE_GROWTH_PER_NOISE = 0.1
# Below this text size, in pixels of the source image, the variance of a date grows by the given fraction for each unit
# of `(_FULL_RESOLUTION_TEXT_SIZE / text_size) ** 2 - 1`. Smaller text than the minimum was not measured.
_FULL_RESOLUTION_TEXT_SIZE = 20
_MIN_TEXT_SIZE = 6
_VARIANCE_GROWTH_PER_BLUR = 0.2
# Logits are clamped to this distance below their maximum, which avoids zeros and slow denormal numbers.
_MIN_RELATIVE_LOGIT = -30
_LOG_ODDS_EPSILON = 1e-12

# The bisection for `Calibration.tightness`.
_MIN_TIGHTNESS = 0.1
_MAX_TIGHTNESS = 4.0
_BISECTION_STEP_COUNT = 14
_MAX_TARGET_COVERAGE = 0.95

# The grid search of `SmoothingCalibration`. The first two values, in years, make their steps negligible.
_NO_BLUR_STD = 0.1
_NO_WINDOW_STD = 1e5
_GAIN_CANDIDATES = (0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0)
_SHARPNESS_CANDIDATES = (1, 1.4, 2, 2.8)
# A candidate standard deviation is `2 ** exponent` bins.
_BLUR_STD_EXPONENTS = (1.0, 2.0, 3.0, 3.5, 4.0, 4.5)
_WINDOW_STD_EXPONENTS = (3.5, 4.0, 4.5, 5.0, 5.5)
_MAX_SEARCH_PAGE_COUNT = 2000

# The fit of `LogLinearCalibration`.
_NEWTON_STEP_COUNT = 30
# An exponent of 0 weights all pages equally, and one of 1 weights all periods equally.
_PERIOD_BALANCE_EXPONENT = 0.25
# The penalty toward the default weights has the weight of this many manuscripts, because weights fitted to a few
# collections generalize badly to others.
_DEFAULT_WEIGHTS_GROUP_COUNT = 300


class HeldOutPredictions(NamedTuple):
    """An estimator's output for `N` validation pages, each from a fit that excluded the page.

    Attributes:
        logits: The logits over the year grid, of shape `(N, bins)`.
        priors: For each page, the pmf of the dates that its fit was trained on, of shape `(N, bins)`.
        date_ranges: The first and last astronomical year of each page's true date, of shape `(N, 2)`.
        group_count: The number of independent manuscripts, or collections, among the pages.
        letter_counts: The estimated number of letters on each page, of shape `(N,)`, or None for full pages.
        text_sizes: The text size of each page in its image's pixels, of shape `(N,)`, or None for full resolution.
    """

    logits: Tensor
    priors: Tensor
    date_ranges: Tensor
    group_count: int
    letter_counts: Tensor | None = None
    text_sizes: Tensor | None = None


class Calibration(Component):
    """The base class of calibrations. A subclass defines the shape of the distribution.

    Attributes:
        tightness: Multiplies the log-odds of the cumulative distribution. That preserves the median, and narrows the
            interval if it is above 1.
    """

    tightness: float = 1

    @classmethod
    def fit(cls, held_out: HeldOutPredictions, prior: Tensor, year_grid: YearGrid) -> Self:
        """Fit the shape, and then the largest `tightness` at which the held-out pages have the target coverage.

        Args:
            held_out: The estimator's output for the validation pages.
            prior: The pmf of all training dates, of shape `(bins,)`.
            year_grid: The bins of the logits.

        Returns:
            The fitted calibration.
        """
        calibration, pmfs = cls._fit_shape(held_out, prior, year_grid)
        return calibration.clone(tightness=_fit_tightness(pmfs, held_out, year_grid))

    def compute_pmf(
        self,
        logits: Tensor,
        year_grid: YearGrid,
        *,
        letter_counts: Tensor | None = None,
        text_sizes: Tensor | None = None,
    ) -> Tensor:
        """Convert logits to calibrated probabilities.

        Args:
            logits: The estimator's logits, of shape `(N, bins)`.
            year_grid: The bins of the logits.
            letter_counts: The estimated number of letters on each page, of shape `(N,)`, or None for full pages.
                Fewer letters give a wider distribution with the same median.
            text_sizes: The text size of each page in its image's pixels, of shape `(N,)`, or None for full resolution.
                A size below 20 also gives a wider distribution with the same median.

        Returns:
            Probabilities, float32 of shape `(N, bins)`, on the device of `logits`.
        """
        std_ratios = _compute_std_ratios(letter_counts, text_sizes)
        return _apply_tightness(self._compute_shaped_pmf(logits, year_grid), self.tightness / std_ratios)

    def clone_with_prior(self, prior: Tensor) -> Self:
        """Transfer this calibration to an estimator that was trained on more pages.

        Args:
            prior: The pmf `(bins,)` of that estimator's training dates, on its year grid, which has the same bin width.

        Returns:
            A calibration with the same parameters, for that grid.
        """
        return self

    @classmethod
    @abstractmethod
    def _fit_shape(cls, held_out: HeldOutPredictions, prior: Tensor, year_grid: YearGrid) -> tuple[Self, Tensor]:
        """Fit every field but `tightness`. Return the calibration, and the held-out pages' `(N, bins)` shaped pmfs."""

    @abstractmethod
    def _compute_shaped_pmf(self, logits: Tensor, year_grid: YearGrid) -> Tensor:
        """Convert `(N, bins)` logits to the pmfs to which `tightness` is applied."""


class _Taper(NamedTuple):
    """The parameters of the last two steps of `SmoothingCalibration`, which are evaluated in one batch."""

    sharpness: float
    window_std: float


class _SmoothingCandidate(NamedTuple):
    gain: float
    blur_std: float
    taper: _Taper


class SmoothingCalibration(Calibration):
    """Calibrates a classifier's scores in four steps, in the order of the attributes.

    The parameters minimize the ranked probability score of the held-out pages, by a coordinate search on a grid.

    Attributes:
        gain: Multiplies the logits before the softmax.
        blur_std: The standard deviation in years of the Gaussian kernel that smooths the pmf. Stored as `blur`.
        sharpness: The power to which the probabilities are raised.
        window_std: The standard deviation in years of a Gaussian window around the median, which suppresses distant
            modes. Stored as `reach`.
    """

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    kind: ClassVar[str] = "smoothing"
    gain: float = 1
    blur_std: float = Field(default=_NO_BLUR_STD, validation_alias="blur", serialization_alias="blur")
    sharpness: float = 1
    window_std: float = Field(default=_NO_WINDOW_STD, validation_alias="reach", serialization_alias="reach")

    @classmethod
    @override
    def _fit_shape(cls, held_out: HeldOutPredictions, prior: Tensor, year_grid: YearGrid) -> tuple[Self, Tensor]:
        stride = 1 + len(held_out.date_ranges) // _MAX_SEARCH_PAGE_COUNT
        logits = held_out.logits[::stride]
        date_ranges = held_out.date_ranges[::stride]
        true_cdfs = year_grid.mass(date_ranges).cumsum(1)

        blur_stds = [_NO_BLUR_STD, *(year_grid.step * 2**exponent for exponent in _BLUR_STD_EXPONENTS)]
        window_stds = [_NO_WINDOW_STD, *(year_grid.step * 2**exponent for exponent in _WINDOW_STD_EXPONENTS)]
        tapers = [_Taper(*values) for values in product(_SHARPNESS_CANDIDATES, window_stds)]

        def search_grid(
            gains: Sequence[float], blur_stds: Sequence[float], tapers: Sequence[_Taper]
        ) -> _SmoothingCandidate:
            """Return the combination with the lowest ranked probability score. The `T` tapers form one batch."""
            taper_table = logits.new_tensor(tapers)
            sharpness, window_std = taper_table.T[..., None, None]  # Each of shape `(T, 1, 1)`.
            scores = []
            for gain, blur_std in product(gains, blur_stds):
                pmfs = _apply_smoothing(
                    logits, year_grid, gain=gain, blur_std=blur_std, sharpness=sharpness, window_std=window_std
                )
                cdf_errors = _mix_with_uniform(pmfs).cumsum(-1) - true_cdfs
                scores.append(cdf_errors.square().sum((1, 2)))
                del cdf_errors  # Free the `(T, N, bins)` tensor before the next iteration allocates its own.
            best_index = int(torch.cat(scores).argmin())
            combinations = list(product(gains, blur_stds, tapers))
            return _SmoothingCandidate(*combinations[best_index])

        initial_gain = search_grid(_GAIN_CANDIDATES, blur_stds[:1], tapers[:1]).gain
        taper = search_grid([initial_gain], blur_stds, tapers).taper
        best = search_grid(_GAIN_CANDIDATES, blur_stds, [taper])
        calibration = cls(
            gain=best.gain, blur_std=best.blur_std, sharpness=taper.sharpness, window_std=taper.window_std
        )
        return calibration, calibration._compute_shaped_pmf(held_out.logits, year_grid)

    @override
    def _compute_shaped_pmf(self, logits: Tensor, year_grid: YearGrid) -> Tensor:
        return _apply_smoothing(
            logits,
            year_grid,
            gain=self.gain,
            blur_std=self.blur_std,
            sharpness=self.sharpness,
            window_std=self.window_std,
        )


class LogLinearCalibration(Calibration):
    """Calibrates a regressor's distribution: the log-probability of a bin is a weighted sum of four terms.

    The terms are the expected distance between the bin and the date, the log of the bin's smoothed probability, and
    the log of the density of the training dates there, smoothed finely and smoothed broadly. A page whose raw
    distribution is wide gets a wide interval, and the last term offsets the bias toward well-represented centuries.

    Attributes:
        weights: The weight of each term. The fit is regularized toward the defaults, so a corpus of few manuscripts
            changes them little.
        prior: The pmf of the training dates, with one value per bin.
    """

    kind: ClassVar[str] = "log_linear"
    weights: tuple[float, float, float, float] = (-3.0, 1.0, 0.3, -0.8)
    prior: tuple[float, ...] = ()

    @override
    def clone_with_prior(self, prior: Tensor) -> Self:
        return self.clone(prior=prior.tolist())

    @classmethod
    @override
    def _fit_shape(cls, held_out: HeldOutPredictions, prior: Tensor, year_grid: YearGrid) -> tuple[Self, Tensor]:
        prior_std = _compute_std_in_bins(prior)
        terms = _compute_log_linear_terms(held_out.logits, held_out.priors, prior_std)
        true_pmfs = year_grid.mass(held_out.date_ranges)

        # Pages from sparsely covered periods get more weight. Otherwise the fit would sacrifice those periods.
        smoothed_prior = smooth_pmf(prior, prior_std / 3)
        training_densities = (true_pmfs * smoothed_prior).sum(1)
        page_weights = training_densities.pow(-_PERIOD_BALANCE_EXPONENT)
        weights = _minimize_cross_entropy(
            terms,
            true_pmfs,
            page_weights=page_weights / page_weights.sum(),
            default_weights=torch.tensor(cls().weights, device=prior.device),
            penalty=_DEFAULT_WEIGHTS_GROUP_COUNT / held_out.group_count,
        )
        calibration = cls.model_validate({"weights": weights.tolist(), "prior": prior.tolist()})
        return calibration, _compute_clamped_softmax(terms @ weights)

    @override
    def _compute_shaped_pmf(self, logits: Tensor, year_grid: YearGrid) -> Tensor:
        prior = torch.tensor(self.prior, device=logits.device)
        weights = torch.tensor(self.weights, device=logits.device)
        terms = _compute_log_linear_terms(logits, prior.expand_as(logits), _compute_std_in_bins(prior))
        return _compute_clamped_softmax(terms @ weights)


def _fit_tightness(pmfs: Tensor, held_out: HeldOutPredictions, year_grid: YearGrid) -> float:
    """Find the largest tightness that reaches the target coverage, by bisection on a logarithmic scale."""
    # Few manuscripts need the finite-sample margin of conformal prediction. Many do not: the held-out predictions come
    # from fits to fewer pages than the final fit, so they already overestimate its error.
    target_coverage = INTERVAL_LEVEL
    if held_out.group_count < RELIABLE_GROUP_COUNT:
        conformal_coverage = INTERVAL_LEVEL * (held_out.group_count + 1) / held_out.group_count
        target_coverage = min(_MAX_TARGET_COVERAGE, conformal_coverage)

    edges = year_grid.edges(pmfs.device)
    std_ratios = _compute_std_ratios(held_out.letter_counts, held_out.text_sizes)
    lower_bound = _MIN_TIGHTNESS
    upper_bound = _MAX_TIGHTNESS
    for _ in range(_BISECTION_STEP_COUNT):
        tightness = (lower_bound * upper_bound) ** 0.5
        intervals = compute_central_interval(edges, _apply_tightness(pmfs, tightness / std_ratios))
        coverage = compute_coverage(intervals, held_out.date_ranges).mean()
        if coverage >= target_coverage:
            lower_bound = tightness
        else:
            upper_bound = tightness
    return lower_bound


def _compute_std_ratios(letter_counts: Tensor | None, text_sizes: Tensor | None) -> Tensor | float:
    """Compute each date's standard deviation `(N, 1)`, relative to that of a full page at full resolution."""
    variance_ratios: Tensor | float = 1
    if letter_counts is not None:
        variance_ratios = variance_ratios + _VARIANCE_GROWTH_PER_NOISE * compute_sampling_noise(letter_counts[:, None])
    if text_sizes is not None:
        reductions = _FULL_RESOLUTION_TEXT_SIZE / text_sizes[:, None].clamp(_MIN_TEXT_SIZE, _FULL_RESOLUTION_TEXT_SIZE)
        variance_ratios = variance_ratios + _VARIANCE_GROWTH_PER_BLUR * (reductions.square() - 1)
    return variance_ratios**0.5


def _apply_tightness(pmfs: Tensor, tightness: Tensor | float) -> Tensor:
    """Multiply the log-odds of the cumulative distributions of `(N, bins)` pmfs by a number, or by `(N, 1)` numbers."""
    cdfs = _mix_with_uniform(pmfs.double()).cumsum(1)
    cdfs = cdfs[:, :-1]  # The last value is 1, whose log-odds are infinite.
    cdfs = (tightness * cdfs.logit(_LOG_ODDS_EPSILON)).sigmoid()
    zeros = torch.zeros_like(cdfs[:, :1])
    return cdfs.diff(dim=1, prepend=zeros, append=zeros + 1).float()


def _apply_smoothing(
    logits: Tensor,
    year_grid: YearGrid,
    *,
    gain: float,
    blur_std: float,
    sharpness: float | Tensor,
    window_std: float | Tensor,
) -> Tensor:
    """Apply the steps of `SmoothingCalibration` to `(N, bins)` logits.

    If `sharpness` and `window_std` hold `T` candidates, in shape `(T, 1, 1)`, the result has shape `(T, N, bins)`.
    """
    upper_edges = year_grid.edges(logits.device)[1:]
    pmfs = _compute_clamped_softmax(gain * logits)
    pmfs = smooth_pmf(pmfs, blur_std / year_grid.step)
    bin_centers = upper_edges - year_grid.step / 2
    years_from_median = bin_centers - year_grid.quantile(pmfs, 0.5)[:, None]
    window_penalty = (years_from_median / window_std).square() / 2
    return _compute_clamped_softmax(sharpness * pmfs.log() - window_penalty)


def _compute_log_linear_terms(logits: Tensor, priors: Tensor, prior_std: float) -> Tensor:
    """Compute the `(N, bins, 4)` terms of `LogLinearCalibration`. `prior_std` is that of the training dates in bins."""

    def compute_log_density(pmfs: Tensor, *, kernel_divisor: int, floor: float) -> Tensor:
        """Smooth by a Gaussian of `prior_std / kernel_divisor` bins. `floor` is a probability per `prior_std`."""
        return (smooth_pmf(pmfs, prior_std / kernel_divisor) * prior_std + floor).log()

    pmfs = _compute_clamped_softmax(logits)
    # The derivative of E|x - date| in x is 2 CDF(x) - 1. Its cumulative sum lacks a constant for each page, which the
    # softmax cancels.
    distance_slopes = 2 * pmfs.cumsum(1) - 1
    expected_distances = distance_slopes.cumsum(1) - distance_slopes
    terms = [
        expected_distances / prior_std,
        compute_log_density(pmfs, kernel_divisor=8, floor=0.03),
        compute_log_density(priors, kernel_divisor=12, floor=0.003),
        compute_log_density(priors, kernel_divisor=3, floor=0.003),
    ]
    return torch.stack(terms, -1)


def _minimize_cross_entropy(
    terms: Tensor, true_pmfs: Tensor, *, page_weights: Tensor, default_weights: Tensor, penalty: float
) -> Tensor:
    """Fit the weights `(K,)` of `softmax(terms @ weights)` to `true_pmfs` by the damped Newton method.

    `terms` has shape `(N, bins, K)`. The objective is the cross-entropy, averaged with `page_weights` `(N,)`, plus
    `penalty / 2` times the squared distance from `default_weights`.
    """
    penalty_hessian = penalty * torch.eye(len(default_weights), device=terms.device)
    weights = default_weights
    for _ in range(_NEWTON_STEP_COUNT):
        pmfs = _compute_clamped_softmax(terms @ weights)
        expected_terms = (pmfs[..., None] * terms).sum(1, keepdim=True)
        centered_terms = terms - expected_terms
        likelihood_gradient = torch.einsum("n,nb,nbi->i", page_weights, true_pmfs, centered_terms)
        gradient = penalty * (weights - default_weights) - likelihood_gradient
        bin_weights = (page_weights[:, None] * pmfs)[..., None]
        # The Hessian is the weighted covariance of the terms over all pages and bins, of shape `(K, K)`.
        hessian = (centered_terms * bin_weights).flatten(0, 1).T @ centered_terms.flatten(0, 1)
        step = torch.linalg.solve(hessian + penalty_hessian, gradient)
        newton_decrement = (step @ gradient).clamp(min=0).sqrt()
        weights = weights - step / (1 + 2 * newton_decrement)
    return weights


def _compute_std_in_bins(pmf: Tensor) -> float:
    """Compute the standard deviation of a `(bins,)` pmf. The result is at least one bin."""
    bin_indices = torch.arange(len(pmf), device=pmf.device)
    mean = pmf @ bin_indices.float()
    variance = pmf @ (bin_indices - mean).square()
    return max(1.0, float(variance.sqrt()))


def _mix_with_uniform(pmfs: Tensor) -> Tensor:
    return pmfs * (1 - _UNIFORM_PROBABILITY) + _UNIFORM_PROBABILITY / pmfs.shape[-1]


def _compute_clamped_softmax(logits: Tensor) -> Tensor:
    """Apply a softmax over the last dimension whose results are all positive normal numbers."""
    relative_logits = logits - logits.amax(-1, keepdim=True)
    relative_logits.clamp_(min=_MIN_RELATIVE_LOGIT)
    return relative_logits.softmax(-1)
