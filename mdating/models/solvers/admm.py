"""The solver of the joint sparse coding problem, which `mdating.models.sparse_coding` defines.

It is the over-relaxed alternating direction method of multipliers (ADMM) of Boyd et al., "Distributed
Optimization and Statistical Learning via the Alternating Direction Method of Multipliers" (2011), in scaled form. Z is
the sparse iterate, U the scaled dual variable, and ρ the penalty parameter.

Shapes:
    P: independent problems, such as several values of λ
    S: views
    N: samples
    d: atoms in a dictionary
    m: dimensions of a view. Smaller views are padded with zeros.
"""

import math
import warnings
from typing import NamedTuple

import torch
from torch import Tensor

_RELAXATION = 1.8  # Over-relaxation, in (0, 2). Boyd et al. (section 3.4.3) report 1.5 to 1.8 to speed up convergence.

# A round is the iterations between two convergence tests. There are several, because a test synchronizes the device.
_ITERATIONS_PER_ROUND = 8

# ρ starts at 0.7 √λ, and is adapted before these rounds only: each change costs a matrix inversion.
_INITIAL_RHO_FACTOR = 0.7
_MIN_INITIAL_RHO = 1e-3
_RHO_UPDATE_ROUNDS = (2, 5, 12, 50, 150, 400)
_RHO_CHANGE_LIMITS = (0.1, 10)  # Of the factor by which one update multiplies ρ.
_RHO_LIMITS = (1e-4, 10)

_NORM_EPSILON = 1e-12  # Avoids 0 / 0 when all codes are 0.


class _AffineStep(NamedTuple):
    """The least-squares step of ADMM, as the affine map (Z − U) ↦ offset + (Z − U) · matrix."""

    offset: Tensor  # (P * S, N, d)
    matrix: Tensor  # (P * S, d, d)


class JointSparseSolver:
    """An ADMM solver for fixed samples. Each call is warm-started from the previous one, even with new dictionaries.

    The iteration is stored in the single variable V = Z + U, in units of λ/ρ. In these units, U is V with each group
    Vⱼ (atom j over all views) projected onto the unit ball, and Z = V − U is the group soft threshold of V.

    Args:
        samples: Shape (P, S, N, m).
        lam: The sparsity weight λ of each problem, of shape (P,).
        atom_count: The number of atoms d in each dictionary.

    Examples:
        >>> solver = JointSparseSolver(torch.tensor([[[[1.0, 0.05]]]]), torch.tensor([0.1]), atom_count=2)
        >>> codes = solver.solve_codes(torch.eye(2).expand(1, 1, 2, 2), tolerance=1e-4, max_iterations=100)
        >>> codes.round(decimals=2)
        tensor([[[[0.9000, 0.0000]]]])
    """

    def __init__(self, samples: Tensor, lam: Tensor, *, atom_count: int) -> None:
        self._samples = samples
        self._lam = lam.view(-1, 1, 1, 1)
        self._rho = (self._lam.sqrt() * _INITIAL_RHO_FACTOR).clamp(min=_MIN_INITIAL_RHO)
        self._iterate = samples.new_zeros(*samples.shape[:3], atom_count)

    def refine_codes(self, dictionaries: Tensor) -> Tensor:
        """Run a single round of iterations, which is accurate enough for the next step of dictionary learning.

        Args:
            dictionaries: Shape (P, S, d, m), with one atom in each row.

        Returns:
            Approximate codes of shape (P, S, N, d).
        """
        self._run_iterations(self._build_affine_step(dictionaries), _ITERATIONS_PER_ROUND)
        return self._compute_codes()

    def solve_codes(self, dictionaries: Tensor, *, tolerance: float, max_iterations: int) -> Tensor:
        """Iterate until convergence.

        Args:
            dictionaries: Shape (P, S, d, m), with one atom in each row.
            tolerance: The bound on the norms of every sample's primal and dual residuals.
            max_iterations: The limit on the iterations. It is rounded up to whole rounds.

        Returns:
            Codes of shape (P, S, N, d).

        Warns:
            RuntimeWarning: If a residual exceeds `tolerance` after `max_iterations`.
        """
        affine_step = self._build_affine_step(dictionaries)
        residual_scale = self._compute_residual_scale()
        for round_index in range(math.ceil(max_iterations / _ITERATIONS_PER_ROUND)):
            if round_index in _RHO_UPDATE_ROUNDS:
                self._update_rho()
                affine_step = self._build_affine_step(dictionaries)
                residual_scale = self._compute_residual_scale()

            # The change of V in the last iteration of the round bounds both residuals.
            self._run_iterations(affine_step, _ITERATIONS_PER_ROUND - 1)
            previous_iterate = self._iterate.clone()
            self._run_iterations(affine_step, 1)
            previous_iterate.sub_(self._iterate).square_()  # The buffer now holds the squared change.
            change_norms = previous_iterate.sum((1, 3), keepdim=True).sqrt_()
            residual = float((change_norms * residual_scale).max())
            if residual < tolerance:
                break
        else:
            warnings.warn(
                f"Joint sparse coding did not converge in max_iterations={max_iterations}: the residual is "
                f"{residual:.2g}, and tolerance is {tolerance:g}. Increase one of them or lam, or use float64.",
                RuntimeWarning,
                stacklevel=2,
            )
        return self._compute_codes()

    def _build_affine_step(self, dictionaries: Tensor) -> _AffineStep:
        identity = torch.eye(dictionaries.shape[2], dtype=dictionaries.dtype, device=dictionaries.device)
        regularized_gram = dictionaries @ dictionaries.mT / self._rho + identity
        # `inv_ex` skips the singularity check, which would synchronize. The matrix is positive definite.
        relaxed_inverse = _RELAXATION * torch.linalg.inv_ex(regularized_gram).inverse
        offset = self._samples @ (dictionaries.mT @ relaxed_inverse / self._lam)
        matrix = relaxed_inverse.sub_(identity, alpha=_RELAXATION / 2)
        return _AffineStep(offset.flatten(0, 1), matrix.flatten(0, 1))

    def _run_iterations(self, affine_step: _AffineStep, iteration_count: int) -> None:
        """Apply V ← (1 − relaxation / 2) V + affine_step(Z − U), in place."""
        iterate = self._iterate
        reflection = torch.empty_like(iterate)
        flat_iterate = iterate.flatten(0, 1)
        flat_reflection = reflection.flatten(0, 1)
        for _ in range(iteration_count):
            # Z − U = V − 2U
            torch.addcmul(iterate, iterate, _compute_projection_factors(iterate), value=-2, out=reflection)
            torch.add(affine_step.offset, flat_iterate, alpha=1 - _RELAXATION / 2, out=flat_iterate)
            flat_iterate.baddbmm_(flat_reflection, affine_step.matrix)

    def _compute_residual_scale(self) -> Tensor:
        """Return the factor from a change of V to the larger of the bounds on the primal and dual residuals."""
        return self._lam * (1 / (_RELAXATION * self._rho)).clamp(min=1)

    def _compute_scaled_codes(self) -> Tensor:
        """Return Z, in units of λ/ρ."""
        return self._iterate * (1 - _compute_projection_factors(self._iterate))

    def _compute_codes(self) -> Tensor:
        return self._compute_scaled_codes() * (self._lam / self._rho)

    def _update_rho(self) -> None:
        """Move ρ toward the ratio of the norms of the dual variable and the codes, which is near its best value."""
        scaled_codes = self._compute_scaled_codes()
        scaled_dual = self._iterate - scaled_codes
        norm_ratio = _compute_problem_norms(scaled_dual) / _compute_problem_norms(scaled_codes)
        change_factor = norm_ratio.clamp(*_RHO_CHANGE_LIMITS)
        new_rho = (self._rho * change_factor).clamp(*_RHO_LIMITS)
        # In units of λ/ρ, the dual part of V is independent of ρ, and the codes are proportional to it.
        self._iterate = scaled_dual.addcmul_(scaled_codes, new_rho / self._rho)
        self._rho = new_rho


def _compute_projection_factors(iterate: Tensor) -> Tensor:
    """Return 1 / max(1, ‖Vⱼ‖) of shape (P, 1, N, d), which projects each group onto the unit ball."""
    squared_group_norms = (iterate * iterate).sum(1, keepdim=True)
    return squared_group_norms.clamp_(min=1).rsqrt_()


def _compute_problem_norms(values: Tensor) -> Tensor:
    """Return the Frobenius norm of each problem, of shape (P, 1, 1, 1)."""
    return torch.linalg.vector_norm(values, dim=(1, 2, 3), keepdim=True) + _NORM_EPSILON
