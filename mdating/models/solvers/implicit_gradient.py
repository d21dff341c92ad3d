"""Gradients of the optimal joint sparse codes, by implicit differentiation of their optimality conditions.

The method is that of Bahrampour et al., "Multimodal Task-Driven Dictionary Learning for Image Classification" (IEEE
Transactions on Image Processing, 2016). For a loss whose gradient with respect to the codes α is g, the *adjoint* β
solves (G + λΓ) β = g on each sample's active atoms, and is 0 on the others. G is the Gram matrix of the atoms. Γ is the
Hessian of the group penalty: for atom j it is (I − uuᵀ) / ‖Aⱼ‖, where Aⱼ holds the atom's codes in all views, and
u = Aⱼ / ‖Aⱼ‖. Every gradient is then a product with β. The shapes are those of `mdating.models.sparse_coding`.
"""

import torch
from torch import Tensor

# Each of these keeps a denominator or a diagonal positive for padding and for unused atoms.
_GRAM_DIAGONAL_EPSILON = 1e-7
_CONJUGATE_GRADIENT_EPSILON = 1e-30


def solve_adjoint_system(
    dictionaries: Tensor,
    lam: Tensor,
    codes: Tensor,
    code_gradient: Tensor,
    *,
    max_iterations: int,
    tolerance: float | None = None,
) -> Tensor:
    """Compute the adjoint β of every sample, by batched preconditioned conjugate gradients.

    Args:
        dictionaries: Shape (P, S, d, m).
        lam: The sparsity weight λ of each problem, of shape (P,).
        codes: The optimal codes, of shape (P, S, N, d).
        code_gradient: The gradient g, of the shape of `codes`. It is overwritten.
        max_iterations: The limit on the iterations.
        tolerance: Stop when every sample's residual has at most this norm. None runs all iterations, and does not
            synchronize with a GPU.

    Returns:
        The adjoint, of the shape of `codes`.
    """
    group_norms = codes.square().sum(1, keepdim=True).sqrt()
    active_mask = group_norms.sign()
    inverse_group_norms = torch.where(group_norms > 0, 1 / group_norms, 0)
    unit_codes = codes * inverse_group_norms
    curvature = lam.view(-1, 1, 1, 1) * inverse_group_norms
    atom_gram = (dictionaries @ dictionaries.mT).flatten(0, 1)
    atom_gram.diagonal(dim1=1, dim2=2).add_(_GRAM_DIAGONAL_EPSILON)
    # The preconditioner is (I + λΓ)⁻¹ = I − damping (I − uuᵀ). It cancels Γ, which is huge for a barely active atom.
    damping = curvature / (1 + curvature)

    residual = code_gradient.mul_(active_mask)
    solution = torch.zeros_like(codes)
    direction = torch.zeros_like(codes)
    residual_product = _compute_sample_inner_products(residual, residual)
    for _ in range(max_iterations):
        if tolerance is not None and _compute_sample_inner_products(residual, residual).max() <= tolerance**2:
            break
        preconditioned = torch.addcmul(residual, damping, _project_orthogonally(residual, unit_codes), value=-1)
        previous_residual_product = residual_product
        residual_product = _compute_sample_inner_products(residual, preconditioned)
        direction_weight = residual_product / (previous_residual_product + _CONJUGATE_GRADIENT_EPSILON)
        direction = preconditioned.addcmul_(direction, direction_weight)

        # (G + λΓ) · direction
        hessian_product = direction.flatten(0, 1).bmm(atom_gram)
        hessian_product = hessian_product.view_as(codes).mul_(active_mask)
        hessian_product.addcmul_(curvature, _project_orthogonally(direction, unit_codes))

        direction_curvature = _compute_sample_inner_products(direction, hessian_product)
        step_size = residual_product / (direction_curvature + _CONJUGATE_GRADIENT_EPSILON)
        solution.addcmul_(direction, step_size)
        residual.addcmul_(hessian_product, step_size, value=-1)
    return solution


def backpropagate_to_dictionaries(adjoint: Tensor, samples: Tensor, dictionaries: Tensor, codes: Tensor) -> Tensor:
    """Compute the gradient with respect to the dictionaries, β (x − Dα)ᵀ − α (Dβ)ᵀ summed over the samples.

    Args:
        adjoint: The result of `solve_adjoint_system`, of shape (P, S, N, d).
        samples: Shape (P, S, N, m).
        dictionaries: Shape (P, S, d, m).
        codes: The optimal codes, of shape (P, S, N, d).

    Returns:
        The gradient, of shape (P, S, d, m).
    """
    reconstruction_term = adjoint.mT @ (samples - codes @ dictionaries)
    code_term = (codes.mT @ adjoint) @ dictionaries
    return reconstruction_term - code_term


def _project_orthogonally(values: Tensor, unit_codes: Tensor) -> Tensor:
    """Apply I − uuᵀ along the view axis."""
    parallel_components = (unit_codes * values).sum(1, keepdim=True)
    return torch.addcmul(values, unit_codes, parallel_components, value=-1)


def _compute_sample_inner_products(first: Tensor, second: Tensor) -> Tensor:
    """Return the inner product over views and atoms, of shape (P, 1, N, 1)."""
    return (first * second).sum((1, 3), keepdim=True)
