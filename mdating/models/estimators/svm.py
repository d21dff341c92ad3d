"""Min-max scaling followed by a support vector machine (SVM) that classifies pages into periods.

This is the classifier of Koopmans, Dhali and Schomaker, "The Effects of Character-Level Data Augmentation on
Style-Based Dating of Historical Manuscripts" (2023), Equations 7 and 8.

The state holds these tensors, whose keys are stored in model files. For D input columns, K classes, M machines (binary
SVMs), and E kernel features (D for the linear kernel, else one for each landmark):

    low, span  (D,)               The minimum and the range of each column, for min-max scaling.
    classes    (K,)               The period index of each class.
    gamma      ()                 The kernel coefficient. Nonlinear kernels only.
    landmarks  (E, D)             The scaled training samples that the kernel compares with. Nonlinear kernels only.
    mean       (E,)               The mean of the kernel features.
    weights    (penalties, M, E)  The weights of the decision functions.
    biases     (penalties, M)     Their biases.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import batched, chain
from typing import ClassVar, Literal, NamedTuple, Self, override

import torch
import torch.nn.functional as F
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from mdating.models.estimator import Estimate, Estimator, RegularizationSetting, State, get_candidate_values
from mdating.models.estimators.class_scores import convert_class_scores
from mdating.models.feature_dataset import FeatureDataset, Fold, Views
from mdating.models.linear_algebra import compute_eigendecomposition, compute_squared_distances
from mdating.models.sampling import sample_indices
from mdating.models.solvers.fold_kernels import FoldKernelBuilder
from mdating.models.solvers.gram import MAX_STORED_SAMPLES, StoredGramMatrices
from mdating.models.solvers.svm import solve_dual_problems, solve_svms
from mdating.models.year_grid import YearGrid
from mdating.runtime.cpus import count_threads
from mdating.runtime.devices import is_on_gpu
from mdating.runtime.thread_pool import map_in_threads

#: The default candidates for C: the powers of 2 from 2⁻⁷ to 2¹⁰.
DEFAULT_PENALTIES = tuple(2.0**exponent for exponent in range(-7, 11))

# Limits on the float64 elements of the folds' kernels or solutions, whichever are larger.
_MAX_ELEMENTS_PER_BATCH = {"cpu": 1 << 24, "cuda": 1 << 28}  # By device type.
_MAX_CONCURRENT_ELEMENTS = 1 << 27  # Over all CPU threads: 1 GB.
_PREFETCHED_BATCH_COUNT = 2

_WARM_START_TOLERANCE = 0.01  # The solution on all pages is only a starting point, so it can be loose.
_VARIANCE_EPSILON = 1e-12  # Avoids division by 0 for constant input.


class _SharedFoldData(NamedTuple):
    """What all folds of a cross-validation with the linear kernel have in common."""

    kernel_builder: FoldKernelBuilder
    year_grid: YearGrid
    classes: Tensor  # (K,) the period index of each class.
    page_classes: Tensor  # (pages,) indices into `classes`.
    labels: Tensor  # (machines, pages, 1 + copies)
    initial_coefficients: Tensor  # (machines, samples)


class SvmEstimator(Estimator):
    """A multiclass SVM on the concatenated views. The predicted year is the midpoint of the highest-scoring period.

    The coefficient `gamma` of the nonlinear kernels is that of scikit-learn's `gamma="scale"`.

    Attributes:
        C: The penalty for margin violations. Validation selects among several.
        strategy: Whether to train one binary machine for each class, or one for each pair of classes.
        kernel: The kernel function.
        degree: The degree of the polynomial kernel.
        landmarks: With more training samples than this, a nonlinear kernel is approximated by the Nyström method, on a
            random subset of this size.
        tolerance: The bound on the optimality gap, as libsvm's `tol`.
    """

    kind: ClassVar[str] = "svm"

    C: RegularizationSetting = DEFAULT_PENALTIES
    strategy: Literal["one_against_all", "one_against_one"] = "one_against_all"
    kernel: Literal["linear", "rbf", "poly"] = "linear"
    degree: PositiveInt = 3
    landmarks: PositiveInt = 6000
    tolerance: PositiveFloat = 1e-4

    @override
    def list_candidates(self, view_names: Sequence[str]) -> list[Self]:
        return [self.clone(C=penalty) for penalty in get_candidate_values(self.C)]

    @override
    def predict_candidates(self, samples: FeatureDataset, views: Views) -> list[Estimate]:
        state = self._learn(samples)
        return convert_class_scores(self._compute_class_scores(state, views), state["classes"], samples.timeline)

    @override
    def predict_folds(self, samples: FeatureDataset, folds: Sequence[Fold]) -> Iterator[list[Estimate]] | None:
        """Cross-validate every value of `C`, deriving each fold's kernel from one Gram matrix over all pages.

        Args:
            samples: All pages.
            folds: Row indices into `samples`.

        Returns:
            A lazy iterator with, for each fold, one estimate for each value of `C`. None for a nonlinear kernel, a
            single fold, or more than `MAX_STORED_SAMPLES` samples.

        Raises:
            MdatingError: If a machine does not converge. It may be raised during iteration.
        """
        sample_count = len(samples) * samples.samples_per_page
        if self.kernel != "linear" or len(folds) < 2 or sample_count > MAX_STORED_SAMPLES:
            return None

        shared_data = self._prepare_shared_fold_data(samples)
        solution_element_count = len(get_candidate_values(self.C)) * shared_data.labels.numel()
        elements_per_fold = max(sample_count**2, solution_element_count)
        batch_size = max(1, _MAX_ELEMENTS_PER_BATCH[samples.device.type] // elements_per_fold)
        fold_batches = list(batched(folds, batch_size, strict=False))

        # Solving batches concurrently cuts the run time of `mps_augmentation` by a fifth (Latin corpus, two cores).
        worker_count = 1
        if not is_on_gpu(samples.ranges):
            max_concurrent_batches = _MAX_CONCURRENT_ELEMENTS // (batch_size * elements_per_fold)
            worker_count = min(count_threads(), len(fold_batches), max_concurrent_batches)
        batch_estimates = map_in_threads(
            partial(self._predict_fold_batch, shared_data),
            fold_batches,
            worker_count=worker_count,
            prefetch_count=_PREFETCHED_BATCH_COUNT,
        )
        return chain.from_iterable(batch_estimates)

    @override
    def _learn(self, samples: FeatureDataset) -> State:
        features = torch.cat(list(samples.views.values()), 1)
        minima = features.amin(0)
        maxima = features.amax(0)
        classes, page_classes = samples.classes.unique(return_inverse=True)
        column_spans = torch.where(maxima > minima, maxima - minima, 1)
        state = {"low": minima, "span": column_spans, "classes": classes}
        features.sub_(state["low"]).div_(state["span"])

        # A kernel machine is a linear machine on the Nyström features: the kernel values against the landmarks, times
        # the inverse square root of the landmarks' own kernel.
        nystrom_map = None
        if self.kernel != "linear":
            state["gamma"] = 1 / (features.var(correction=0) * features.shape[1] + _VARIANCE_EPSILON)
            landmark_indices = sample_indices(len(features), self.landmarks, seed=0, device=features.device)
            state["landmarks"] = features[landmark_indices]
            nystrom_map = self._compute_nystrom_map(state)
            features = self._compute_kernel(state, features)
        state["mean"] = features.mean(0)
        features.sub_(state["mean"])
        if nystrom_map is not None:
            features = features @ nystrom_map

        labels = self._build_code_matrix(len(classes), features.device)[:, page_classes]
        weights, biases = solve_svms(features, labels, get_candidate_values(self.C), tolerance=self.tolerance)
        if nystrom_map is not None:
            weights = weights @ nystrom_map.T
        return state | {"biases": biases, "weights": weights}

    @override
    def _estimate(self, state: State, views: Views, year_grid: YearGrid) -> Estimate:
        return convert_class_scores(self._compute_class_scores(state, views), state["classes"], year_grid)[0]

    def _compute_class_scores(self, state: State, views: Views) -> Tensor:
        """Return scores of shape (penalties, N, K)."""
        features = torch.cat(list(views.values()), 1)
        features = features - state["low"]
        features = features / state["span"]
        # Without clipping, a histogram bin that was nearly empty in training could outweigh all other columns.
        features.clamp_(0, 1)
        if self.kernel != "linear":
            features = self._compute_kernel(state, features)
        features = features - state["mean"]
        products = state["weights"] @ features.T  # (penalties, M, N)
        margins = products.mT.float() + state["biases"][:, None]
        return self._combine_margins(margins, len(state["classes"]))

    def _compute_kernel(self, state: State, features: Tensor) -> Tensor:
        """Return the nonlinear kernel between scaled features and the landmarks, in float64."""
        features = features.double()
        landmarks = state["landmarks"].double()
        if self.kernel == "rbf":
            squared_distances = compute_squared_distances(features, landmarks)
            return squared_distances.mul_(-state["gamma"]).exp_()
        inner_products = features @ landmarks.T
        return inner_products.mul_(state["gamma"]).pow_(self.degree)

    def _compute_nystrom_map(self, state: State) -> Tensor:
        eigenvalues, eigenvectors = compute_eigendecomposition(self._compute_kernel(state, state["landmarks"]))
        return eigenvectors / eigenvalues.sqrt()

    def _has_machine_per_class(self, class_count: int) -> bool:
        return self.strategy == "one_against_all" or class_count == 1

    def _build_code_matrix(self, class_count: int, device: torch.device) -> Tensor:
        """Return each machine's label for each class, of shape (M, K). The label 0 excludes the class."""
        if self._has_machine_per_class(class_count):
            return 2 * torch.eye(class_count, device=device) - 1
        positive_classes, negative_classes = torch.triu_indices(class_count, class_count, 1, device=device)
        code_matrix = F.one_hot(positive_classes, class_count) - F.one_hot(negative_classes, class_count)
        return code_matrix.float()

    def _combine_margins(self, margins: Tensor, class_count: int) -> Tensor:
        """Convert the machines' margins of shape (..., M) to class scores of shape (..., K)."""
        if self._has_machine_per_class(class_count):
            return margins
        # As in scikit-learn, votes decide. The summed margins are squashed into (−1/3, 1/3), so they only break ties.
        code_matrix = self._build_code_matrix(class_count, margins.device)
        votes = (margins.sign() @ code_matrix) / 2
        summed_margins = margins @ code_matrix
        return votes + summed_margins / (3 * (summed_margins.abs() + 1))

    def _prepare_shared_fold_data(self, samples: FeatureDataset) -> _SharedFoldData:
        kernel_builder = FoldKernelBuilder(torch.cat(list(samples.features.values()), 2))
        classes, page_classes = samples.classes.unique(return_inverse=True)
        page_labels = self._build_code_matrix(len(classes), samples.device)[:, page_classes]
        labels = page_labels[..., None].expand(-1, -1, samples.samples_per_page)

        # Every fold is warm-started from the solution on all pages. That changes its iterations, but not its optimum.
        duals = solve_dual_problems(
            StoredGramMatrices(kernel_builder.global_kernel[None]),
            labels.flatten(1)[None],
            [min(get_candidate_values(self.C))],
            tolerance=_WARM_START_TOLERANCE,
        )
        return _SharedFoldData(
            kernel_builder=kernel_builder,
            year_grid=samples.timeline,
            classes=classes,
            page_classes=page_classes,
            labels=labels,
            initial_coefficients=duals.coefficients[duals.solution_indices[0, 0]],
        )

    def _predict_fold_batch(self, shared_data: _SharedFoldData, folds: Sequence[Fold]) -> list[list[Estimate]]:
        """Solve several folds together, and score their held-out pages through the kernel, without primal weights."""
        kernels = shared_data.kernel_builder.build_kernels(folds)
        duals = solve_dual_problems(
            kernels.training_kernels,
            _mask_labels_by_fold(shared_data.labels, folds),
            get_candidate_values(self.C),
            tolerance=self.tolerance,
            initial_coefficients=shared_data.initial_coefficients,
        )
        fold_estimates = []
        for fold_index, (train, _) in enumerate(folds):
            # Several penalties may share a solution, so compute the margins of each distinct solution once.
            solution_rows, inverse_indices = duals.solution_indices[:, fold_index].unique(return_inverse=True)
            held_out_kernel = kernels.held_out_kernels[fold_index]
            distinct_margins = duals.coefficients[solution_rows] @ held_out_kernel.T + duals.biases[solution_rows, None]
            margins = distinct_margins[inverse_indices].mT.float()

            trained_classes = shared_data.page_classes[train].unique()
            scores = self._combine_margins(margins, len(shared_data.classes))[..., trained_classes]
            estimates = convert_class_scores(scores, shared_data.classes[trained_classes], shared_data.year_grid)
            fold_estimates.append(estimates)
        return fold_estimates


def _mask_labels_by_fold(labels: Tensor, folds: Sequence[Fold]) -> Tensor:
    """Return labels of shape (folds, machines, samples) that are 0 for the samples that a fold does not train on."""
    masked_labels = []
    for train, _ in folds:
        zero_labels = torch.zeros_like(labels)
        masked_labels.append(zero_labels.index_copy(1, train, labels[:, train]))
    fold_labels = torch.stack(masked_labels).flatten(2)
    # A fold may lack a class. Disable each machine that is left without both of the labels 1 and -1.
    has_both_labels = fold_labels.amax(2) - fold_labels.amin(2) == 2
    return fold_labels.mul_(has_both_labels[..., None])
