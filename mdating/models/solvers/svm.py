"""Batched training of many support vector machines (SVM) on the same samples, for many values of the penalty C.

The problem and the stopping criterion are those of the C-SVC in Chang and Lin, "LIBSVM: A Library for Support Vector
Machines" (2011). With the kernel matrix K, labels y in {−1, 1} and signed dual coefficients β = yα, the dual is

    minimize ½ βᵀKβ − yᵀβ   subject to   Σβ = 0   and   0 ≤ yβ ≤ C.

This module follows each machine along an increasing sequence of values of C, the regularization path. Each value is
warm-started from the solution for the previous one, whose active set is nearly correct. `svm_active_set` solves the
problem for one value.

Shapes:
    G: Gram matrices, such as one for each fold
    M: machines (binary problems) on one Gram matrix
    N: samples
    n: labelled samples of one machine, padded to the maximum over the machines
    D: features
    S: distinct solutions
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from mdating.errors import MdatingError
from mdating.models.solvers.gram import GramMatrices
from mdating.models.solvers.svm_active_set import (
    ActiveSetState,
    check_optimality,
    compute_coefficient_bounds,
    take_active_set_step,
)

_PATH_GROWTH_FACTOR = 2.0  # The largest ratio of consecutive values of C.
_LOGARITHM_TOLERANCE = 1e-9  # Keeps a ratio that is an exact power of the growth factor from being rounded up.

# The assumed margin violation after a warm start. It sets the damping of the first Newton step at a new value of C.
_WARM_START_VIOLATION = 0.1

# The solver fails when a machine takes more than 1000 + 5 N steps for one value of C.
_BASE_STEP_LIMIT = 1000
_STEP_LIMIT_PER_SAMPLE = 5


class PrimalSolutions(NamedTuple):
    """Linear decision functions x ↦ wᵀx + b.

    Attributes:
        weights: Shape (penalties, M, D), in the dtype of the features.
        biases: Shape (penalties, M), float32.
    """

    weights: Tensor
    biases: Tensor


class DualSolutions(NamedTuple):
    """Dual solutions, without duplicates: once no coefficient is at the bound C, a larger C has the same solution.

    Attributes:
        coefficients: The signed coefficients β, float64 of shape (S, N).
        biases: Shape (S,), float64.
        solution_indices: The row of `coefficients` and `biases` for each problem, of shape (penalties, G, M).
    """

    coefficients: Tensor
    biases: Tensor
    solution_indices: Tensor


class _PathSolutions(NamedTuple):
    """Solutions that were found along the path, one in each row."""

    path_indices: Tensor
    machine_ids: Tensor
    coefficients: Tensor  # Over the n labelled samples of the machine.
    biases: Tensor


def solve_svms(features: Tensor, labels: Tensor, penalties: Sequence[float], *, tolerance: float) -> PrimalSolutions:
    """Train a linear SVM for each row of labels and each penalty.

    Args:
        features: Shape (N, D).
        labels: Shape (M, N). A label is 1, -1, or 0 to exclude the sample from that machine.
        penalties: The values of C, in any order.
        tolerance: The bound on the optimality gap, as libsvm's `tol`.

    Returns:
        The decision functions, in the order of `penalties`.

    Raises:
        MdatingError: If a machine does not converge to `tolerance`.

    Examples:
        >>> features = torch.tensor([[1.0], [3.0]])
        >>> weights, biases = solve_svms(features, torch.tensor([[-1.0, 1.0]]), [0.25, 8.0], tolerance=1e-6)
        >>> weights.flatten().round(decimals=4).tolist(), biases.flatten().round(decimals=4).tolist()
        ([0.5, 1.0], [-1.0, -2.0])
    """
    # Many bins of a histogram are always empty.
    nonzero_columns = features.any(0).nonzero()[:, 0]
    nonzero_features = features.index_select(1, nonzero_columns).double()
    duals = solve_dual_problems(
        GramMatrices.from_features(nonzero_features), labels[None], penalties, tolerance=tolerance
    )
    weights = features.new_zeros(len(duals.coefficients), features.shape[1])
    weights.index_copy_(1, nonzero_columns, (duals.coefficients @ nonzero_features).to(features.dtype))
    solution_indices = duals.solution_indices[:, 0]
    return PrimalSolutions(weights[solution_indices], duals.biases.float()[solution_indices])


@torch.inference_mode()
def solve_dual_problems(
    gram: GramMatrices,
    labels: Tensor,
    penalties: Sequence[float],
    *,
    tolerance: float,
    initial_coefficients: Tensor | None = None,
) -> DualSolutions:
    """Solve the dual problems of M machines on each of G Gram matrices, for each penalty.

    Args:
        gram: The G kernel matrices.
        labels: Shape (G, M, N). A label is 1, -1, or 0 to exclude the sample from that machine.
        penalties: The values of C, in any order.
        tolerance: The bound on the optimality gap, as libsvm's `tol`.
        initial_coefficients: An estimate of β for the smallest penalty, of shape (M, N). It replaces the first part of
            the path, which is the most expensive. By default the path starts from β = 0 at a small value of C.

    Returns:
        The solutions, in the order of `penalties`.

    Raises:
        MdatingError: If a machine does not converge to `tolerance`.
    """
    first_penalty = min(penalties)
    if initial_coefficients is None:
        # At this value of C, one sample changes its own margin by about 1 at most.
        first_penalty = min(1 / gram.mean_diagonal, first_penalty)
    path = _build_penalty_path(first_penalty, penalties)

    labelled_indices = _find_labelled_samples(labels)
    state = _initialize_state(gram, labels, labelled_indices, initial_coefficients, penalty=path[0])
    solutions = _follow_path(state, gram, state.labels.new_tensor(path), tolerance=tolerance)

    # Solutions are numbered in the order in which they were found. So a cumulative maximum along the path repeats
    # the last solution of a machine that finished early, for all larger values of C.
    gram_count, machine_count, sample_count = labels.shape
    solution_table = solutions.machine_ids.new_zeros(len(path), gram_count * machine_count)
    solution_numbers = torch.arange(len(solutions.machine_ids), device=labels.device)
    solution_table[solutions.path_indices, solutions.machine_ids] = solution_numbers
    solution_table = solution_table.cummax(0).values

    requested_path_indices = [path.index(penalty) for penalty in penalties]
    used_solutions, solution_indices = solution_table[requested_path_indices].unique(return_inverse=True)
    solution_sample_indices = labelled_indices.flatten(0, 1)[solutions.machine_ids[used_solutions]]
    coefficients = solutions.coefficients.new_zeros(len(used_solutions), sample_count)
    coefficients.scatter_(1, solution_sample_indices, solutions.coefficients[used_solutions])
    return DualSolutions(
        coefficients, solutions.biases[used_solutions], solution_indices.unflatten(1, (gram_count, machine_count))
    )


def _build_penalty_path(first_penalty: float, penalties: Sequence[float]) -> list[float]:
    """Sort the penalties after `first_penalty`, and insert values so that no ratio exceeds the growth factor."""
    path = [first_penalty]
    for penalty in sorted(set(penalties)):
        if penalty == path[-1]:
            continue
        step_count = math.ceil(math.log(penalty / path[-1], _PATH_GROWTH_FACTOR) - _LOGARITHM_TOLERANCE)
        for remaining_step_count in reversed(range(max(step_count, 1))):
            path.append(penalty / _PATH_GROWTH_FACTOR**remaining_step_count)
    return path


def _find_labelled_samples(labels: Tensor) -> Tensor:
    """Return the indices of each machine's labelled samples, of shape (G, M, n), padded with unlabelled ones."""
    max_labelled_count = max(1, int(labels.count_nonzero(2).max()))
    return labels.eq(0).argsort(stable=True)[..., :max_labelled_count]


def _initialize_state(
    gram: GramMatrices, labels: Tensor, labelled_indices: Tensor, initial_coefficients: Tensor | None, *, penalty: float
) -> ActiveSetState:
    """Build the state of all G * M machines at the first `penalty`, each restricted to its `labelled_indices`."""
    gram_count, machine_count, sample_count = labels.shape
    machine_ids = torch.arange(gram_count * machine_count, device=labels.device)
    gram_offsets = machine_ids[:, None] // machine_count * sample_count
    sample_indices = (labelled_indices.flatten(0, 1) + gram_offsets).int()
    machine_labels = labels.gather(2, labelled_indices).flatten(0, 1).double()

    if initial_coefficients is None:
        coefficients = torch.zeros_like(machine_labels)
    else:
        coefficients = initial_coefficients.expand(labels.shape).gather(2, labelled_indices)
        coefficients = coefficients.flatten(0, 1).double()
    bounds = compute_coefficient_bounds(machine_labels, machine_labels.new_tensor(penalty))
    coefficients = coefficients.clamp(bounds.lower, bounds.upper)

    return ActiveSetState(
        machine_ids=machine_ids,
        sample_indices=sample_indices,
        labels=machine_labels,
        path_indices=machine_ids.new_zeros(len(machine_ids), 1),
        step_counts=machine_ids.new_zeros(len(machine_ids), 1),
        coefficients=coefficients,
        residuals=machine_labels - gram.multiply_vectors(coefficients, sample_indices),
        is_free=(coefficients != 0) & (coefficients.abs() < penalty),
        max_violations=machine_labels.new_ones(len(machine_ids), 1),
    )


def _follow_path(state: ActiveSetState, gram: GramMatrices, path: Tensor, *, tolerance: float) -> _PathSolutions:
    """Solve every machine for every value of C in `path`. Each machine advances as soon as it has converged."""
    step_limit = _BASE_STEP_LIMIT + _STEP_LIMIT_PER_SAMPLE * state.labels.shape[1]
    solution_batches = []
    while True:
        gaps, biases = check_optimality(state, path[state.path_indices])
        has_converged = gaps < tolerance
        converged_rows = has_converged.nonzero()[:, 0]
        if len(converged_rows) > 0:
            solution_batches.append(
                _PathSolutions(
                    path_indices=state.path_indices[converged_rows, 0],
                    machine_ids=state.machine_ids[converged_rows],
                    coefficients=state.coefficients[converged_rows],
                    biases=biases[converged_rows, 0],
                )
            )
            state = _advance_along_path(state, has_converged, path)
            if len(state.machine_ids) == 0:
                batches_by_field = zip(*solution_batches, strict=True)
                return _PathSolutions(*map(torch.cat, batches_by_field))
        elif state.step_counts.max() > step_limit:
            failed_row = state.step_counts.argmax()
            failed_penalty = float(path[state.path_indices[failed_row]])
            raise MdatingError(
                f"The SVM does not converge at C = {failed_penalty:g} with tolerance = {tolerance:g}: "
                "lower svm.C or raise svm.tolerance."
            )
        take_active_set_step(state, gram, path[state.path_indices], tolerance=tolerance)


def _advance_along_path(state: ActiveSetState, has_converged: Tensor, path: Tensor) -> ActiveSetState:
    """Warm-start the converged machines at their next value of C, and drop those that have finished."""
    penalties = path[state.path_indices]
    next_path_indices = (state.path_indices + has_converged).clamp(max=len(path) - 1)
    next_penalties = path[next_path_indices]

    is_at_path_end = next_path_indices == state.path_indices
    # Once no coefficient is at the bound C, a larger C has the same solution.
    is_hard_margin = state.coefficients.abs().amax(1, keepdim=True) < penalties
    has_finished = has_converged & (is_at_path_end | is_hard_margin)

    # Scale β with C, which keeps the active set. Kβ scales likewise, so the residuals y − Kβ need no product with K.
    state.coefficients = torch.where(has_converged, state.coefficients / penalties * next_penalties, state.coefficients)
    state.residuals = state.labels.lerp(state.residuals, next_penalties / penalties)
    state.path_indices = next_path_indices
    state.step_counts = state.step_counts * ~has_converged
    state.max_violations = state.max_violations.masked_fill(has_converged, _WARM_START_VIOLATION)

    if has_finished.any():
        return state.select_machines((~has_finished).nonzero()[:, 0])
    return state
