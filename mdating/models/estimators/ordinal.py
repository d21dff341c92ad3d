"""Ordinal kernel ridge regression: for each year, predict the probability that a page was written by then.

The regression target of a page is the cumulative distribution function (CDF) of a uniform distribution over its date
range, so exact years and whole centuries can be mixed. Views are reduced by PCA and compared with a Gaussian kernel.

The state holds these tensors for each kernel, besides one PCA projection for each view. The keys are stored in model
files. For L landmarks, D principal components in all, and B basis functions:

    landmarks  (L, D)          The training samples that the model keeps, in float16.
    prior      (bins,)         The mean target CDF.
    curves     (B, bins)       An orthonormal basis for the deviations of the targets from `prior`.
    weights    (ridges, L, B)  The dual coefficients, for each candidate of `ridge`.

The predicted CDF of a page x is `prior + kernel(x, landmarks) @ weights @ curves`.
"""

from collections.abc import Iterable, Sequence
from typing import ClassVar, NamedTuple, Self, override

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from mdating.models.estimator import (
    Estimate,
    Estimator,
    RegularizationSetting,
    State,
    add_key_prefix,
    get_candidate_values,
    select_by_prefix,
)
from mdating.models.feature_dataset import FeatureDataset, Fold, Views
from mdating.models.linear_algebra import add_gram_matrix, compute_squared_distances
from mdating.models.memoization import call_memoized
from mdating.models.pca import (
    MAX_PROJECTION_SAMPLES,
    apply_projection,
    compose_projection,
    fit_projection,
    fit_within_page_whitening,
)
from mdating.models.sampling import sample_indices
from mdating.models.year_grid import YearGrid

# The targets are combinations of a few smooth curves, so only this many coefficients are regressed, not every bin.
_BASIS_FUNCTION_COUNT = 48

_CHUNK_ROW_COUNT = 4096  # Bounds the size of the kernel between samples and landmarks.

# Added to the diagonal of the kernel, so that it is positive definite despite float32 distances.
_KERNEL_JITTER = 5e-5
# The relative increase of the diagonal of the normal equations. It exceeds their rounding error for any ridge.
_NORMAL_EQUATIONS_JITTER = 1e-11

# The eigenvalues of the kernel are at most the sample count. A ridge above this multiple of the sample count is 8 times
# their rounding error in float32, so the system can be solved in float32.
_MIN_FLOAT32_RIDGE_PER_SAMPLE = 1e-6

# The landmarks of a validation fold are never saved. Up to this multiple of `landmarks`, a fold keeps all its samples,
# because the exact fit is then faster than the approximate one.
_FOLD_LANDMARK_FACTOR = 1.4

_PROBABILITY_EPSILON = 1e-6  # Keeps the logarithm of an empty bin finite.


class KernelGroup(NamedTuple):
    """The views that share one kernel and one regression.

    Attributes:
        key_prefix: The prefix of the group's keys in the estimator's state. It is stored in model files.
        view_names: The names of the group's views, in the order in which their components are concatenated.
    """

    key_prefix: str
    view_names: list[str]

    def select_views(self, views: Views) -> Views:
        """Select the group's views.

        Args:
            views: All views.

        Returns:
            The views named in `view_names`.
        """
        return {view_name: views[view_name] for view_name in self.view_names}

    def extract_state(self, state: State) -> State:
        """Extract the group's tensors from the estimator's state.

        Args:
            state: The estimator's state.

        Returns:
            The tensors whose key starts with `key_prefix`, with that prefix removed.
        """
        return {
            key.removeprefix(self.key_prefix): tensor
            for key, tensor in state.items()
            if key.startswith(self.key_prefix)
        }

    def prefix_keys(self, group_state: State) -> State:
        """Rename the group's tensors for the estimator's state.

        Args:
            group_state: The group's tensors.

        Returns:
            The same tensors, with `key_prefix` added to each key.
        """
        return {self.key_prefix + key: tensor for key, tensor in group_state.items()}


class _LinearSystems(NamedTuple):
    matrices: Iterable[Tensor]  # One for each ridge. They are built lazily, to limit memory.
    right_hand_side: Tensor


class OrdinalEstimator(Estimator):
    """Kernel ridge regression on cumulative date distributions. The predicted year is the median.

    Attributes:
        ridge: The L2 penalty. Among several candidates, validation keeps the first unless another is better by more
            than a standard error, because selection on a few manuscripts is unreliable.
        gamma: The kernel is exp(-gamma * d²), where the squared distance d² between two pages is about 1 on average.
        components: The number of principal components of each view.
        invariance: The `strength` of `fit_within_page_whitening`, which attenuates the directions in which a page
            differs from its augmented copies. It has no effect if it is 0, or without copies.
        landmarks: The maximum number of training samples that the model stores. With more samples, all still
            contribute to the fit, through the Nyström approximation.
        apart: Views that get a separate kernel and regression. The remaining views share one kernel with equal
            weights, and the CDFs of all regressions are averaged. In a shared kernel, a network's embeddings of its
            training pages could fit so well that the other views would be ignored.
    """

    kind: ClassVar[str] = "ordinal"
    classifies: ClassVar[bool] = False

    ridge: RegularizationSetting = (0.3, 0.1, 0.03, 0.01)
    gamma: PositiveFloat = 0.25
    components: PositiveInt = 768
    invariance: NonNegativeFloat = 0
    landmarks: PositiveInt = 3000
    apart: tuple[str, ...] = ("script",)

    @override
    def list_candidates(self, view_names: Sequence[str]) -> list[Self]:
        return [self.clone(ridge=ridge) for ridge in get_candidate_values(self.ridge)]

    @override
    def predict_candidates(self, samples: FeatureDataset, views: Views) -> list[Estimate]:
        return self._estimate_each_ridge(self._learn(samples), views, samples.timeline)

    @override
    def predict_folds(self, samples: FeatureDataset, folds: Sequence[Fold]) -> list[list[Estimate]] | None:
        """Cross-validate every ridge, with PCA projections that are fitted once, on all pages and without dates.

        Args:
            samples: All pages.
            folds: Row indices into `samples`.

        Returns:
            For each fold, one estimate for each ridge. None for a single fold, or for at most `MAX_PROJECTION_SAMPLES`
            samples: with so few, shared projections would bias the scores in favour of the held-out pages.
        """
        flat_samples = samples.flatten_augmentations()
        if len(folds) < 2 or len(flat_samples) <= MAX_PROJECTION_SAMPLES:
            return None

        inputs_by_group = []
        for group in self._group_views(flat_samples.views):
            projections = self._fit_projections(flat_samples, group)
            inputs = self._project_views(projections, group.select_views(flat_samples.views))
            inputs_by_group.append(inputs.unflatten(0, (len(samples), samples.samples_per_page)))

        fold_estimator = self
        max_training_sample_count = max(len(train) for train, _ in folds) * samples.samples_per_page
        fold_landmark_count = round(_FOLD_LANDMARK_FACTOR * self.landmarks)
        if max_training_sample_count <= fold_landmark_count:
            fold_estimator = self.clone(landmarks=fold_landmark_count)
        return [fold_estimator._predict_fold(samples, inputs_by_group, fold) for fold in folds]

    @override
    def _learn(self, samples: FeatureDataset) -> State:
        state: State = {}
        for group in self._group_views(samples.views):
            projections = self._fit_projections(samples, group, page_indices=samples.page_indices)
            inputs = self._project_views(projections, group.select_views(samples.views))
            regression = self._fit_regression(inputs, samples.ranges, samples.timeline)
            state |= group.prefix_keys(projections | regression)
        return state

    @override
    def _estimate(self, state: State, views: Views, year_grid: YearGrid) -> Estimate:
        return self._estimate_each_ridge(state, views, year_grid)[0]

    def _estimate_each_ridge(self, state: State, views: Views, year_grid: YearGrid) -> list[Estimate]:
        cdfs_by_group = []
        for group in self._group_views(views):
            group_state = group.extract_state(state)
            inputs = self._project_views(group_state, group.select_views(views))
            cdfs_by_group.append(self._predict_cdfs(group_state, inputs))
        return _combine_cdfs(cdfs_by_group, year_grid)

    def _predict_fold(self, samples: FeatureDataset, inputs_by_group: Sequence[Tensor], fold: Fold) -> list[Estimate]:
        """Fit and predict one fold, from each group's projected inputs of shape (pages, 1 + copies, D)."""
        train, held_out = fold
        ranges = samples.ranges[train].repeat_interleave(samples.samples_per_page, 0)
        cdfs_by_group = []
        for shared_inputs in inputs_by_group:
            inputs = self._whiten_inputs(shared_inputs, train)
            regression = self._fit_regression(inputs[train].flatten(0, 1), ranges, samples.timeline, allow_float32=True)
            cdfs_by_group.append(self._predict_cdfs(regression, inputs[held_out, 0]))
        return _combine_cdfs(cdfs_by_group, samples.timeline)

    def _whiten_inputs(self, inputs: Tensor, train: Tensor) -> Tensor:
        """Whiten each view's columns of the inputs (pages, 1 + copies, D), by the copies of the pages `train` alone."""
        if not self.invariance or inputs.shape[1] == 1:
            return inputs
        page_indices = train.repeat_interleave(inputs.shape[1])
        whitened_views = []
        for components in inputs.split(self.components, -1):
            training_components = components[train].flatten(0, 1)
            whitening = fit_within_page_whitening(training_components, page_indices, strength=self.invariance)
            whitened_views.append(components @ whitening)
        return torch.cat(whitened_views, -1)

    def _group_views(self, view_names: Iterable[str]) -> list[KernelGroup]:
        shared_view_names = []
        separate_groups = []
        for view_name in view_names:
            if view_name in self.apart:
                separate_groups.append(KernelGroup(f"apart {view_name}/", [view_name]))
            else:
                shared_view_names.append(view_name)
        if not shared_view_names:
            return separate_groups
        return [KernelGroup("", shared_view_names), *separate_groups]

    def _fit_projections(
        self, samples: FeatureDataset, group: KernelGroup, *, page_indices: Tensor | None = None
    ) -> State:
        """Fit each view's PCA. With the source page of each sample, also whiten it by `invariance`."""
        projections: State = {}
        for view_name, features in group.select_views(samples.views).items():
            is_histogram = view_name in samples.histogram_views
            projection = call_memoized(
                fit_projection, features, is_histogram=is_histogram, component_count=self.components
            )
            if page_indices is not None and self.invariance:
                components = apply_projection(projection, features)
                whitening = fit_within_page_whitening(components, page_indices, strength=self.invariance)
                projection = compose_projection(projection, whitening)
            projections |= add_key_prefix(view_name, projection)
        return projections

    def _project_views(self, projections: State, views: Views) -> Tensor:
        """Concatenate the views' principal components, scaled to a mean squared distance of about 1 between pages."""
        components = [
            apply_projection(select_by_prefix(view_name, projections), features)
            for view_name, features in views.items()
        ]
        # Each view has a total variance of 1, and so adds 2 to the mean squared distance.
        return torch.cat(components, 1) / (2 * len(views)) ** 0.5

    def _compute_kernel(self, inputs: Tensor, landmarks: Tensor, *, dtype: torch.dtype = torch.float64) -> Tensor:
        """Return the Gaussian kernel of shape (N, L). The distances are computed in float32."""
        squared_distances = compute_squared_distances(inputs.float(), landmarks.float()).to(dtype)
        return squared_distances.mul_(-self.gamma).exp_()

    def _fit_regression(
        self, inputs: Tensor, ranges: Tensor, year_grid: YearGrid, *, allow_float32: bool = False
    ) -> State:
        """Fit one kernel's regression for every ridge. Where float32 is allowed and safe, it takes 40% of the time."""
        landmark_indices = sample_indices(len(inputs), self.landmarks, seed=0, device=inputs.device)
        landmarks = inputs[landmark_indices].half()
        targets = compute_target_cdfs(ranges, year_grid)
        mean_cdf = targets.mean(0)
        targets = targets - mean_cdf
        basis = compute_cdf_basis(targets)
        targets = targets @ basis.T

        if len(landmarks) == len(inputs):
            systems = self._build_exact_systems(landmarks, targets[landmark_indices], allow_float32=allow_float32)
        else:
            systems = self._build_nystrom_systems(landmarks, inputs, targets)
        weights = []
        for matrix in systems.matrices:
            # The transpose of the symmetric matrix is column-major, so LAPACK factorizes it without a copy.
            cholesky_factor = torch.linalg.cholesky(matrix.T, out=matrix.T)
            weights.append(systems.right_hand_side.cholesky_solve(cholesky_factor))
        return {"landmarks": landmarks, "prior": mean_cdf, "curves": basis, "weights": torch.stack(weights).float()}

    def _build_exact_systems(self, landmarks: Tensor, targets: Tensor, *, allow_float32: bool) -> _LinearSystems:
        """Build (K + ridge I) w = targets, for the case that every sample is a landmark."""
        ridges = get_candidate_values(self.ridge)
        dtype = torch.float64
        if allow_float32 and min(ridges) > _MIN_FLOAT32_RIDGE_PER_SAMPLE * len(landmarks):
            dtype = torch.float32
        kernel = self._compute_kernel(landmarks, landmarks, dtype=dtype)
        kernel.diagonal().add_(_KERNEL_JITTER)
        matrices = (kernel.diagonal_scatter(kernel.diagonal() + ridge) for ridge in ridges)
        return _LinearSystems(matrices, targets.to(dtype))

    def _build_nystrom_systems(self, landmarks: Tensor, inputs: Tensor, targets: Tensor) -> _LinearSystems:
        """Build (CᵀC + ridge K) w = Cᵀ targets, where C is the kernel between samples and landmarks.

        K is the kernel among the landmarks. This is the subset of regressors method in Rasmussen and Williams,
        "Gaussian Processes for Machine Learning" (2006), section 8.3.1.
        """
        landmark_kernel = self._compute_kernel(landmarks, landmarks)
        landmark_kernel.diagonal().add_(_KERNEL_JITTER)
        normal_matrix = torch.zeros_like(landmark_kernel)
        right_hand_side = targets.new_zeros(len(landmarks), targets.shape[1])
        chunks = zip(inputs.split(_CHUNK_ROW_COUNT), targets.split(_CHUNK_ROW_COUNT), strict=True)
        for input_chunk, target_chunk in chunks:
            cross_kernel = self._compute_kernel(input_chunk, landmarks)
            add_gram_matrix(normal_matrix, cross_kernel.T)
            right_hand_side.addmm_(cross_kernel.T, target_chunk)
        normal_matrix.diagonal().mul_(1 + _NORMAL_EQUATIONS_JITTER)
        matrices = (normal_matrix.add(landmark_kernel, alpha=ridge) for ridge in get_candidate_values(self.ridge))
        return _LinearSystems(matrices, right_hand_side)

    def _predict_cdfs(self, regression: State, inputs: Tensor) -> Tensor:
        """Return one kernel's raw CDFs of shape (ridges, N, bins), which may be neither monotonic nor in [0, 1]."""
        basis_coefficients = self._compute_kernel(inputs, regression["landmarks"]) @ regression["weights"].double()
        return regression["prior"] + basis_coefficients @ regression["curves"]


def compute_target_cdfs(ranges: Tensor, year_grid: YearGrid) -> Tensor:
    """Convert date ranges to regression targets.

    Args:
        ranges: First and last astronomical years, of shape (N, 2).
        year_grid: The grid whose bins the CDFs are evaluated on.

    Returns:
        The CDF of the uniform distribution over each range, float64 of shape (N, bins).
    """
    return year_grid.mass(ranges).cumsum(1).double()


def compute_cdf_basis(residuals: Tensor) -> Tensor:
    """Compute the orthonormal basis that best represents a set of residual CDFs.

    Args:
        residuals: Target CDFs minus their mean or prediction, of shape (N, bins).

    Returns:
        The leading right singular vectors, at most 48, of shape (basis_functions, bins).
    """
    _, eigenvectors = torch.linalg.eigh(residuals.T @ residuals)  # In ascending order of eigenvalue.
    return eigenvectors[:, -_BASIS_FUNCTION_COUNT:].T


def _combine_cdfs(cdfs_by_group: list[Tensor], year_grid: YearGrid) -> list[Estimate]:
    """Average the groups' raw CDFs, each of shape (ridges, N, bins), and return one estimate for each ridge."""
    cdfs = torch.stack(cdfs_by_group).mean(0)
    cdfs = cdfs.clamp(0, 1)
    # Sorting is the monotone rearrangement, which never increases the error against a monotonic target (Chernozhukov,
    # Fernández-Val and Galichon, Biometrika, 2009).
    cdfs = cdfs.sort(-1).values.float()
    pmfs = cdfs.diff(dim=-1, prepend=torch.zeros_like(cdfs[..., :1]))
    estimates = []
    for pmf in pmfs:
        median_years = year_grid.quantile(pmf, 0.5)
        logits = (pmf + _PROBABILITY_EPSILON).log()
        estimates.append(Estimate(year=median_years, logits=logits))
    return estimates
