"""Transfer learning: update a fitted ordinal estimator with new pages, without its original training data.

Kernel ridge regression is the posterior mean of a Gaussian process, and a fitted estimator keeps its training samples
as landmarks. The posterior can therefore be conditioned on new pages, as if all pages had been fitted together.

The *base* is the pretrained estimator. The regression function of the new pages is modelled as κ times the base's, plus
an independent function with variance 1 − κ². κ is the *base fit weight*, which model files store as "keep". With κ = 1,
the base's training pages and the new pages have equal weight. With κ = 0, the base's training pages have no effect.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, override

import torch
import torch.nn.functional as F
from pydantic import PrivateAttr
from torch import Tensor

from mdating.models.estimator import Estimate, State, get_candidate_values
from mdating.models.estimators.ordinal import KernelGroup, OrdinalEstimator, compute_cdf_basis, compute_target_cdfs
from mdating.models.feature_dataset import FeatureDataset, Fold, Views
from mdating.models.pipeline import Pipeline
from mdating.models.sampling import sample_indices
from mdating.models.year_grid import YearGrid


class UpdatableOrdinalEstimator(OrdinalEstimator):
    """A pretrained ordinal estimator, which can be conditioned on new pages.

    Each update is a plain `OrdinalEstimator`, with the usual state and model file.
    """

    # The Cholesky factor of each kernel's system over the base landmarks, by key prefix. All folds reuse it.
    _cholesky_factors: dict[str, Tensor] = PrivateAttr(default_factory=dict)

    def extend_year_grid(self, year_grid: YearGrid) -> YearGrid:
        """Extend this estimator's bins to cover another grid.

        Args:
            year_grid: The grid of the new pages.

        Returns:
            A grid with the periods of `year_grid`. Its bins are the base's, with more added at either end as needed.
        """
        base_grid = self._year_grid
        step = base_grid.step
        start_offset_in_bins = min(0, (year_grid.start - base_grid.start) // step)
        start = base_grid.start + start_offset_in_bins * step
        end = max(grid.start + grid.step * grid.bins for grid in (base_grid, year_grid))
        return year_grid.clone(start=start, step=step, bins=math.ceil((end - start) / step))

    def fit_updates(self, samples: FeatureDataset, base_fit_weights: Sequence[float]) -> list[OrdinalEstimator]:
        """Condition the base on new pages and their augmented copies.

        At most `landmarks` new samples are used. Augmented copies are dropped first, and then random pages.

        Args:
            samples: The new pages, with the views that the base was fitted on.
            base_fit_weights: Values of κ in [0, 1].

        Returns:
            A fitted estimator for each value of κ, on the grid `extend_year_grid(samples.timeline)`.
        """
        year_grid = self.extend_year_grid(samples.timeline)
        # Enumerate all originals in random order, then all first copies, and so on.
        page_order = sample_indices(len(samples), len(samples), seed=0, device=samples.device)
        sample_count = min(self.landmarks, len(samples) * samples.samples_per_page)
        sample_numbers = torch.arange(sample_count, device=samples.device)
        page_indices = page_order[sample_numbers % len(samples)]
        copy_indices = sample_numbers // len(samples)
        views = {view_name: features[page_indices, copy_indices] for view_name, features in samples.features.items()}
        targets = compute_target_cdfs(samples.ranges[page_indices], year_grid)

        states = [dict(self.state) for _ in base_fit_weights]
        for group in self._group_views(views):
            regressions = self._update_regression(
                group, views, targets, year_grid=year_grid, base_fit_weights=base_fit_weights
            )
            for state, regression in zip(states, regressions, strict=True):
                state |= group.prefix_keys(regression)
        return [OrdinalEstimator.from_mapping(dict(self)).load_state(state, year_grid) for state in states]

    def _update_regression(
        self,
        group: KernelGroup,
        views: Views,
        targets: Tensor,
        *,
        year_grid: YearGrid,
        base_fit_weights: Sequence[float],
    ) -> list[State]:
        """Return one kernel's updated regression for each value of κ.

        Let A = K + ridge I be the system over the base landmarks, and C the kernel between new samples and base
        landmarks. The weights of the new samples solve the Schur complement system

            (K_new − κ² C A⁻¹ Cᵀ + ridge I) w_new = residuals of the base's predictions,

        and the base weights are corrected by −κ² A⁻¹ Cᵀ w_new.
        """
        base = self._pad_regression(group.extract_state(self.state), year_grid)
        base_weights = base["weights"][0].double()
        new_landmarks = self._project_views(base, group.select_views(views)).half()
        cross_kernel = self._compute_kernel(new_landmarks, base["landmarks"])
        new_kernel = self._compute_kernel(new_landmarks, new_landmarks)

        cholesky_factor = self._get_cholesky_factor(group, base["landmarks"])
        whitened_cross_kernel = torch.linalg.solve_triangular(cholesky_factor, cross_kernel.T, upper=False)
        explained_covariance = whitened_cross_kernel.T @ whitened_cross_kernel
        base_deviations = cross_kernel @ base_weights @ base["curves"]

        regressions = []
        for base_fit_weight in base_fit_weights:
            mean_cdf = base_fit_weight * base["prior"] + (1 - base_fit_weight) * targets.mean(0)
            residuals = targets - mean_cdf - base_fit_weight * base_deviations
            new_basis = compute_cdf_basis(residuals)
            schur_complement = self._add_ridge(new_kernel - base_fit_weight**2 * explained_covariance)
            new_weights = torch.linalg.solve(schur_complement, residuals @ new_basis.T)
            del schur_complement  # Release it before the next one is allocated.
            whitened_corrections = whitened_cross_kernel @ new_weights
            base_corrections = torch.linalg.solve_triangular(cholesky_factor.T, whitened_corrections, upper=True)
            base_corrections = -(base_fit_weight**2) * base_corrections
            # Rows are base and new landmarks. Columns are base and new basis functions.
            base_rows = torch.cat([base_fit_weight * base_weights, base_corrections], 1)
            new_rows = F.pad(new_weights, (len(base["curves"]), 0))
            regressions.append(
                {
                    "landmarks": torch.cat([base["landmarks"], new_landmarks]),
                    "prior": mean_cdf,
                    "curves": torch.cat([base["curves"], new_basis]),
                    "weights": torch.cat([base_rows, new_rows])[None].float(),
                }
            )
        return regressions

    def _pad_regression(self, group_state: State, year_grid: YearGrid) -> State:
        """Pad the base's CDFs to the extended `year_grid`: they are 0 before the base's bins, and 1 after them."""
        leading_bin_count = (self._year_grid.start - year_grid.start) // year_grid.step
        trailing_bin_count = year_grid.bins - self._year_grid.bins - leading_bin_count
        mean_cdf = F.pad(group_state["prior"], (leading_bin_count, 0))
        mean_cdf = F.pad(mean_cdf, (0, trailing_bin_count), value=1)
        basis = F.pad(group_state["curves"], (leading_bin_count, trailing_bin_count))
        return group_state | {"prior": mean_cdf, "curves": basis}

    def _get_cholesky_factor(self, group: KernelGroup, landmarks: Tensor) -> Tensor:
        """Return the lower Cholesky factor of K + ridge I over the base landmarks, computing it on first use."""
        if group.key_prefix not in self._cholesky_factors:
            system = self._add_ridge(self._compute_kernel(landmarks, landmarks))
            self._cholesky_factors[group.key_prefix] = torch.linalg.cholesky(system)
        return self._cholesky_factors[group.key_prefix]

    def _add_ridge(self, kernel: Tensor) -> Tensor:
        """Add the ridge to the diagonal, in place."""
        kernel.diagonal().add_(get_candidate_values(self.ridge)[0])
        return kernel


@dataclass(frozen=True)
class TransferPipeline(Pipeline):
    """A pipeline that updates a fitted base estimator, and reuses its views, codebooks and projections.

    Attributes:
        base_estimator: The estimator to update.
        base_fit_weights: The candidate values of κ, in [0, 1].
    """

    base_estimator: UpdatableOrdinalEstimator = field(kw_only=True)
    base_fit_weights: tuple[float, ...] = field(kw_only=True)

    @classmethod
    def from_pipeline(
        cls, pipeline: Pipeline, year_grid: YearGrid, *, use_augmentation: bool, base_fit_weights: tuple[float, ...]
    ) -> Self:
        """Build a pipeline that updates a fitted one.

        Args:
            pipeline: A fitted pipeline with an `OrdinalEstimator`.
            year_grid: The grid that `pipeline` was fitted on.
            use_augmentation: Whether updates also use the augmented copies of the new pages.
            base_fit_weights: The candidate values of κ, in [0, 1].

        Returns:
            A pipeline that predicts like `pipeline` until it is fitted.
        """
        base_estimator = UpdatableOrdinalEstimator.from_mapping(dict(pipeline.estimator))
        base_estimator.load_state(pipeline.estimator.state, year_grid)
        return cls(
            pipeline.view_names,
            pipeline.estimator,
            codebook_config=pipeline.codebook_config,
            use_augmentation=use_augmentation,
            codebooks=pipeline.codebooks,
            base_estimator=base_estimator,
            base_fit_weights=base_fit_weights,
        )

    @override
    def list_candidates(self) -> list[Self]:
        return [replace(self, base_fit_weights=(base_fit_weight,)) for base_fit_weight in self.base_fit_weights]

    @override
    def fit(self, samples: FeatureDataset) -> Self:
        """Condition `base_estimator` on new pages. The codebooks and projections are not refitted.

        Args:
            samples: The new training pages.

        Returns:
            A copy of this pipeline whose `estimator` is the updated one.

        Raises:
            ValueError: If `base_fit_weights` has several values.
        """
        (estimator,) = self._fit_updates(samples)
        return replace(self, estimator=estimator)

    @override
    def predict_candidates(self, samples: FeatureDataset, views: Views) -> list[Estimate]:
        return [estimator.predict(self.encode_views(views)) for estimator in self._fit_updates(samples)]

    @override
    def predict_folds(self, samples: FeatureDataset, folds: Sequence[Fold]) -> Iterable[list[Estimate]]:
        # `OrdinalEstimator.predict_folds` would fit from scratch, and ignore the base.
        return self._predict_folds_separately(samples, folds)

    @override
    def to_dict(self) -> dict[str, Any]:
        """Serialize the settings.

        Returns:
            The result of `Pipeline.to_dict`, plus κ under the key "keep": a number, or a list of several candidates.
        """
        if len(self.base_fit_weights) == 1:
            return super().to_dict() | {"keep": self.base_fit_weights[0]}
        return super().to_dict() | {"keep": list(self.base_fit_weights)}

    def _fit_updates(self, samples: FeatureDataset) -> list[OrdinalEstimator]:
        encoded_features = self.encode_views(self._select_features(samples).features)
        return self.base_estimator.fit_updates(replace(samples, features=encoded_features), self.base_fit_weights)
