"""A batched active-set method for the dual problem of a support vector machine.

The problem, for a kernel matrix K, labels y in {−1, 1} and a penalty C, is

    minimize ½ βᵀKβ − yᵀβ   subject to   Σβ = 0   and   0 ≤ yβ ≤ C.

A coefficient is *free* if it is not fixed at one of its bounds. Each step solves for the free coefficients with a
damped Newton step, fixes those that cross a bound, and frees those that violate the Karush-Kuhn-Tucker (KKT) conditions
most.

Exchanging many coefficients per step (block pivoting) takes few steps, but can cycle. So a machine that is slow to
converge falls back gradually to the classical step, which stops at the first bound and never increases the objective.
See Nocedal and Wright, "Numerical Optimization" (2006), section 16.5.

Shapes:
    M: machines (binary problems) that are solved together
    n: samples of one machine
"""

from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import torch
from torch import Tensor

from mdating.models.solvers.gram import GramMatrices

# For this many steps at one value of C, pivoting is unrestricted. At step t after that, a machine takes the classical
# step if at most t − 10 coefficients would cross a bound, and it frees fewer coefficients in proportion to 10 / t.
_MAX_BLOCK_PIVOT_STEPS = 10
# After this many steps, a free set whose coefficients are all at their bounds is assumed to cycle, and is restarted.
_MAX_STEPS_BEFORE_RESTART = 3 * _MAX_BLOCK_PIVOT_STEPS

# One step frees at most 48 coefficients plus half of the free set, which keeps the Newton systems small.
_BASE_ENTERING_LIMIT = 48
_MIN_ENTERING_LIMIT = 8
_MIN_ENTERING_VIOLATION = 0.25  # As a fraction of the tolerance.

# Levenberg-Marquardt damping adds factor * violation / C to the diagonal of K. Where K is singular, that limits a step
# to the order of C, and it vanishes with the violation. The factor grows with the number of steps taken.
_INITIAL_DAMPING_FACTOR = 0.15
_DAMPING_FACTOR_PER_STEP = 0.06
_MAX_DAMPING_FACTOR = 2
_MIN_RELATIVE_DAMPING = 1e-12  # As a fraction of the mean diagonal of K. It keeps the Cholesky factorization stable.

_ROUNDING_TOLERANCE = 1e-9  # Relative to C for a coefficient, and to the Newton step for a step length.
_PADDING_DIAGONAL = 1e30  # Decouples the padding rows of a Newton system from the others.
_MAX_NEWTON_BATCH_ELEMENTS = {"cpu": 1 << 16, "cuda": 1 << 27}  # Of the systems factorized in one call, by device type.


@dataclass(kw_only=True)
class ActiveSetState:
    """The mutable state of M machines. Real values are float64.

    Attributes:
        machine_ids: Shape (M,). The original row of each machine, since finished machines are dropped.
        sample_indices: Shape (M, n). The flat indices of each machine's samples in its `GramMatrices`.
        labels: Shape (M, n). The labels y, padded with 0 for a machine with fewer samples.
        path_indices: Shape (M, 1). The index of the current value of C in the increasing sequence of values.
        step_counts: Shape (M, 1). The number of steps taken at the current value of C.
        coefficients: Shape (M, n). The coefficients β, which are always within their bounds.
        residuals: Shape (M, n). The negative gradient y − Kβ. At the optimum, it equals the bias wherever β is free.
        is_free: Shape (M, n), bool. The free set.
        max_violations: Shape (M, 1). The largest KKT violation after the last step, in units of the margin.
    """

    machine_ids: Tensor
    sample_indices: Tensor
    labels: Tensor
    path_indices: Tensor
    step_counts: Tensor
    coefficients: Tensor
    residuals: Tensor
    is_free: Tensor
    max_violations: Tensor

    def select_machines(self, rows: Tensor) -> Self:
        """Copy the state of a subset of the machines.

        Args:
            rows: Indices into the first axis of every field.

        Returns:
            The state of the selected machines.
        """
        return type(self)(**{field.name: getattr(self, field.name)[rows] for field in fields(self)})


class CoefficientBounds(NamedTuple):
    """The box constraints on β: [0, C] for the label 1, [−C, 0] for −1, and [0, 0] for padding.

    Attributes:
        lower: Shape (M, n).
        upper: Shape (M, n).
    """

    lower: Tensor
    upper: Tensor


class Optimality(NamedTuple):
    """The result of `check_optimality`.

    Attributes:
        gaps: Shape (M, 1). libsvm's stopping criterion, or infinity if Σβ is not 0.
        biases: Shape (M, 1). The bias of the decision function.
    """

    gaps: Tensor
    biases: Tensor


class _NewtonStep(NamedTuple):
    direction: Tensor  # (M, n), the change δ of β. It is 0 outside the free set.
    biases: Tensor  # (M, 1), the Lagrange multiplier of Σβ = 0.


class _BoundedStep(NamedTuple):
    feasible_coefficients: Tensor  # (M, n), the new β.
    trial_coefficients: Tensor  # (M, n), the point at which KKT violations are measured. It may be out of bounds.
    is_leaving: Tensor  # (M, n), the coefficients that reached a bound and leave the free set.
    is_classical: Tensor  # (M, 1), the machines that stopped at the first bound.


def compute_coefficient_bounds(labels: Tensor, penalties: Tensor) -> CoefficientBounds:
    """Compute the box constraints on the coefficients.

    Args:
        labels: Shape (M, n), with values in {-1, 0, 1}.
        penalties: The value of C, a scalar or of shape (M, 1).

    Returns:
        The lower and upper bound of each coefficient, of shape (M, n).
    """
    lower_bounds = labels.clamp(max=0).mul_(penalties)
    upper_bounds = labels.clamp(min=0).mul_(penalties)
    return CoefficientBounds(lower_bounds, upper_bounds)


def check_optimality(state: ActiveSetState, penalties: Tensor) -> Optimality:
    """Evaluate libsvm's stopping criterion, and restart every empty free set from the maximal violating pair.

    The gap is the largest residual of a coefficient that can increase, minus the smallest residual of a coefficient
    that can decrease. These two coefficients are the maximal violating pair. At the optimum, the gap is at most 0.

    Args:
        state: The machines. `state.is_free` is updated.
        penalties: The value of C for each machine, of shape (M, 1).

    Returns:
        The gap and the bias of each machine.
    """
    bounds = compute_coefficient_bounds(state.labels, penalties)
    epsilon = _ROUNDING_TOLERANCE * penalties
    is_at_upper_bound = state.coefficients >= bounds.upper - epsilon
    is_at_lower_bound = state.coefficients <= bounds.lower + epsilon
    coefficient_sums = state.coefficients.sum(1, keepdim=True)
    max_residuals, increase_indices = state.residuals.masked_fill(is_at_upper_bound, -torch.inf).max(1, keepdim=True)
    min_residuals, decrease_indices = state.residuals.masked_fill(is_at_lower_bound, torch.inf).min(1, keepdim=True)

    is_stalled = (is_at_upper_bound | is_at_lower_bound) & (state.step_counts > _MAX_STEPS_BEFORE_RESTART)
    needs_restart = ~(state.is_free & ~is_stalled).any(1, keepdim=True)
    if needs_restart.any():
        # If Σβ is not 0, both indices are the member of the pair that moves it toward 0.
        first_indices = torch.where(coefficient_sums <= epsilon, increase_indices, decrease_indices)
        second_indices = torch.where(coefficient_sums >= -epsilon, decrease_indices, increase_indices)
        pair_indices = torch.cat([first_indices, second_indices], 1)
        is_in_pair = torch.zeros_like(state.is_free).scatter_(1, pair_indices, True)
        state.is_free = torch.where(needs_restart, is_in_pair, state.is_free)

    gaps = torch.where(coefficient_sums.abs() <= epsilon, max_residuals - min_residuals, torch.inf)
    # For a machine with a single class the midpoint is infinite, and the bias is that class's label.
    biases = ((max_residuals + min_residuals) / 2).nan_to_num(posinf=1, neginf=-1)
    return Optimality(gaps, biases)


def take_active_set_step(state: ActiveSetState, gram: GramMatrices, penalties: Tensor, *, tolerance: float) -> None:
    """Take one Newton step on the free coefficients, and update the free set.

    Args:
        state: The machines, which are updated in place. No free set may be empty, which `check_optimality` ensures.
        gram: The kernel matrices.
        penalties: The value of C for each machine, of shape (M, 1).
        tolerance: The bound on the optimality gap at which the solver stops.
    """
    bounds = compute_coefficient_bounds(state.labels, penalties)
    damping_factors = _INITIAL_DAMPING_FACTOR + _DAMPING_FACTOR_PER_STEP * state.step_counts
    damping_factors = damping_factors.clamp(max=_MAX_DAMPING_FACTOR)
    adaptive_damping = damping_factors * state.max_violations.clamp(min=tolerance) / penalties
    damping = _MIN_RELATIVE_DAMPING * gram.mean_diagonal + adaptive_damping
    newton_step = _solve_newton_systems(state, gram, damping)
    step = _apply_bounds(state, newton_step.direction, bounds)

    trial_change = step.trial_coefficients - state.coefficients
    trial_residuals = state.residuals - gram.multiply_vectors(trial_change, state.sample_indices)
    margin_errors = trial_residuals - newton_step.biases
    can_increase = step.feasible_coefficients < bounds.upper
    can_decrease = step.feasible_coefficients > bounds.lower
    violations = torch.maximum(margin_errors * can_increase, -margin_errors * can_decrease)
    # After a shortened step, the Newton system's bias does not apply: keep the violation, and free no coefficient.
    state.max_violations = torch.where(step.is_classical, state.max_violations, violations.amax(1, keepdim=True))
    violations.masked_fill_(state.is_free | step.is_classical, 0)
    is_entering = _select_entering_coefficients(state, violations, tolerance=tolerance)

    clipping_change = step.feasible_coefficients - step.trial_coefficients
    state.residuals = trial_residuals - gram.multiply_vectors(clipping_change, state.sample_indices)
    state.coefficients = step.feasible_coefficients
    state.is_free = (state.is_free & ~step.is_leaving) | is_entering
    state.step_counts = state.step_counts + 1


def _apply_bounds(state: ActiveSetState, direction: Tensor, bounds: CoefficientBounds) -> _BoundedStep:
    """Clip the full step to the bounds (block pivoting), or shorten it to the first bound (the classical step)."""
    trial_coefficients = state.coefficients + direction
    feasible_coefficients = trial_coefficients.clamp(*bounds)
    is_leaving = feasible_coefficients != trial_coefficients
    has_few_leaving = is_leaving.sum(1, keepdim=True) <= state.step_counts - _MAX_BLOCK_PIVOT_STEPS
    is_classical = is_leaving.any(1, keepdim=True) & has_few_leaving
    if is_classical.any():
        lengths_to_bound = torch.where(is_leaving, (feasible_coefficients - state.coefficients) / direction, 1)
        step_lengths = torch.where(is_classical, lengths_to_bound.amin(1, keepdim=True), 1)
        is_leaving &= lengths_to_bound <= step_lengths + _ROUNDING_TOLERANCE
        shortened_coefficients = state.coefficients + step_lengths * direction
        shortened_coefficients = shortened_coefficients.clamp(*bounds)
        feasible_coefficients = torch.where(is_leaving, feasible_coefficients, shortened_coefficients)
        trial_coefficients = torch.where(is_classical, feasible_coefficients, trial_coefficients)
    return _BoundedStep(feasible_coefficients, trial_coefficients, is_leaving, is_classical)


def _select_entering_coefficients(state: ActiveSetState, violations: Tensor, *, tolerance: float) -> Tensor:
    """Return a mask of shape (M, n) of the largest `violations`, which join the free set."""
    limits = _BASE_ENTERING_LIMIT + state.is_free.sum(1, keepdim=True) // 2
    limits = limits * _MAX_BLOCK_PIVOT_STEPS // state.step_counts.clamp(min=_MAX_BLOCK_PIVOT_STEPS)
    limits = limits.clamp(min=_MIN_ENTERING_LIMIT).clamp(max=violations.shape[1])
    largest_violations = violations.topk(int(limits.max())).values
    thresholds = largest_violations.gather(1, limits - 1).clamp(min=_MIN_ENTERING_VIOLATION * tolerance)
    return violations >= thresholds


def _solve_newton_systems(state: ActiveSetState, gram: GramMatrices, damping: Tensor) -> _NewtonStep:
    """Solve (K + damping I) δ + bias = residuals on each free set, subject to Σ(β + δ) = 0.

    With A = K + damping I, the solution is δ = A⁻¹ residuals − bias A⁻¹ 1, and the constraint determines the bias.
    """
    # Pack the indices of each machine's free coefficients to the left. The remaining slots are padding.
    free_ranks = state.is_free.cumsum(1)
    machine_count, sample_count = free_ranks.shape
    sorted_free_counts, machine_order = free_ranks[:, -1].sort(descending=True)
    system_sizes: list[int] = sorted_free_counts.tolist()
    slots = torch.arange(system_sizes[0], device=free_ranks.device).repeat(machine_count, 1)
    free_indices = torch.searchsorted(free_ranks, slots, right=True).clamp_(max=sample_count - 1)

    # The systems are sorted by size, so that those in one batch need little padding.
    slot_mask = (slots < sorted_free_counts[:, None]).double()
    free_residuals = state.residuals.gather(1, free_indices)[machine_order] * slot_mask
    sorted_solutions = _solve_padded_systems(
        gram,
        sample_indices=state.sample_indices.gather(1, free_indices)[machine_order],
        diagonals=damping[machine_order] + _PADDING_DIAGONAL * (1 - slot_mask),
        right_hand_sides=torch.stack([free_residuals, slot_mask], 2),
        system_sizes=system_sizes,
    )
    solutions = (sorted_solutions * slot_mask[..., None])[machine_order.argsort()]
    residual_solutions, ones_solutions = solutions.unbind(2)

    unconstrained_sums = residual_solutions.sum(1, keepdim=True) + state.coefficients.sum(1, keepdim=True)
    biases = unconstrained_sums / ones_solutions.sum(1, keepdim=True)
    direction = torch.zeros_like(state.residuals)
    direction.scatter_add_(1, free_indices, residual_solutions - biases * ones_solutions)
    return _NewtonStep(direction, biases)


def _solve_padded_systems(
    gram: GramMatrices, *, sample_indices: Tensor, diagonals: Tensor, right_hand_sides: Tensor, system_sizes: list[int]
) -> Tensor:
    """Solve (K[indices, indices] + diag(diagonals)) x = b by Cholesky factorization. `system_sizes` is descending."""
    max_batch_elements = _MAX_NEWTON_BATCH_ELEMENTS[right_hand_sides.device.type]
    solutions = torch.zeros_like(right_hand_sides)
    start = 0
    while start < len(system_sizes):
        size = system_sizes[start]
        stop = start + max(1, max_batch_elements // size**2)
        matrices = gram.gather_submatrices(sample_indices[start:stop, :size])
        matrices.diagonal(dim1=1, dim2=2).add_(diagonals[start:stop, :size])
        cholesky_factors = torch.linalg.cholesky(matrices)
        intermediate = torch.linalg.solve_triangular(cholesky_factors, right_hand_sides[start:stop, :size], upper=False)
        solutions[start:stop, :size] = torch.linalg.solve_triangular(cholesky_factors.mT, intermediate, upper=True)
        start = stop
    return solutions
