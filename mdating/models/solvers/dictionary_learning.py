"""Multimodal dictionary learning, unsupervised and task-driven.

The method is that of Bahrampour et al., "Multimodal Task-Driven Dictionary Learning for Image Classification" (IEEE
Transactions on Image Processing, 2016), with full-batch steps instead of online learning.

Shapes:
    P: independent problems, such as several values of λ
    S: views
    N: samples
    d: atoms in a dictionary
    m: dimensions of a view
    K: classes

A sample, label or atom that is all zeros has no effect, so problems of different sizes can be padded into one batch.
"""

import torch
from torch import Tensor

from mdating.models.solvers.admm import JointSparseSolver
from mdating.models.solvers.implicit_gradient import backpropagate_to_dictionaries, solve_adjoint_system

_MOMENTUM = 0.5

# Each of these keeps a denominator positive for padding and for unused atoms.
_ATOM_USAGE_EPSILON = 1e-8
_GRADIENT_NORM_EPSILON = 1e-12


def learn_dictionaries(samples: Tensor, initial_dictionaries: Tensor, lam: Tensor, *, epoch_count: int) -> Tensor:
    """Learn dictionaries that minimize the joint sparse coding objective, without labels.

    Each epoch refines the codes, and then updates one atom at a time by block coordinate descent, as in Algorithm 2 of
    Mairal et al., "Online Dictionary Learning for Sparse Coding" (ICML 2009).

    Args:
        samples: Shape (P, S, N, m).
        initial_dictionaries: Shape (P, S, d, m). It is not modified.
        lam: The sparsity weight λ of each problem, of shape (P,).
        epoch_count: The number of updates of every atom.

    Returns:
        Dictionaries of shape (P, S, d, m). Every updated atom has a norm of at most 1.
    """
    dictionaries = initial_dictionaries.contiguous().clone()
    solver = JointSparseSolver(samples, lam, atom_count=dictionaries.shape[2])
    # These share memory with `dictionaries`, so each atom's update sees those before it.
    flat_dictionaries = dictionaries.flatten(0, 1)
    atoms = flat_dictionaries.split(1, dim=1)
    for _ in range(epoch_count):
        codes = solver.refine_codes(dictionaries).flatten(0, 1)
        code_gram = codes.mT @ codes
        code_sample_products = codes.mT @ samples.flatten(0, 1)
        atom_usage = code_gram.diagonal(dim1=1, dim2=2)[..., None] + _ATOM_USAGE_EPSILON
        # With the other atoms fixed, the optimal atom j is offsets[j] + mixing_weights[j] · D. The diagonal of
        # `mixing_weights` is about 0 for a used atom and 1 for an unused one, which therefore keeps its value.
        mixing_weights = (torch.diag_embed(atom_usage[..., 0]) - code_gram) / atom_usage
        offsets = code_sample_products / atom_usage
        for atom, atom_weights, offset in zip(atoms, mixing_weights.split(1, 1), offsets.split(1, 1), strict=True):
            optimal_atom = torch.baddbmm(offset, atom_weights, flat_dictionaries)
            torch.renorm(optimal_atom, p=2, dim=0, maxnorm=1, out=atom)
    return dictionaries


def fit_classifiers(codes: Tensor, labels: Tensor, *, ridge: float) -> Tensor:
    """Fit a linear classifier on the codes of each view, by ridge regression.

    Args:
        codes: Shape (P, S, N, d).
        labels: One-hot labels of shape (N, K) or (P, 1, N, K).
        ridge: The L2 penalty per labelled sample.

    Returns:
        Weights W of shape (P, S, d, K).
    """
    identity = torch.eye(codes.shape[-1], dtype=codes.dtype, device=codes.device)
    sample_counts = labels.sum((-2, -1), keepdim=True)
    regularized_gram = codes.mT @ codes + ridge * sample_counts * identity
    return torch.linalg.solve_ex(regularized_gram, codes.mT @ labels).result


def fine_tune_dictionaries(
    samples: Tensor,
    labels: Tensor,
    dictionaries: Tensor,
    lam: Tensor,
    *,
    ridge: float,
    step_count: int,
    learning_rate: float,
) -> Tensor:
    """Adapt dictionaries to a classification task, by projected gradient descent with momentum.

    Each step refines the codes, refits the classifiers, and moves the atoms against the gradient of their loss.

    Args:
        samples: Shape (P, S, N, m).
        labels: One-hot labels of shape (N, K) or (P, 1, N, K).
        dictionaries: The initial dictionaries, of shape (P, S, d, m). They are not modified.
        lam: The sparsity weight λ of each problem, of shape (P,).
        ridge: The L2 penalty of the classifiers.
        step_count: The number of gradient steps.
        learning_rate: The root mean square distance that the atoms move in the first step, independent of the scale of
            the gradient. It decays linearly to 0.

    Returns:
        Dictionaries of shape (P, S, d, m). After one step or more, every atom has a norm of at most 1.
    """
    solver = JointSparseSolver(samples, lam, atom_count=dictionaries.shape[2])
    velocity = torch.zeros_like(dictionaries)
    is_nonzero_atom = dictionaries.any((1, 3), keepdim=True)
    nonzero_atom_counts = is_nonzero_atom.sum(2, keepdim=True).clamp(min=1)
    for step_index in range(step_count):
        codes = solver.refine_codes(dictionaries)
        classifiers = fit_classifiers(codes, labels, ridge=ridge)
        gradient = compute_dictionary_gradient(samples, labels, dictionaries, lam, classifiers=classifiers, codes=codes)
        rms_atom_gradient = torch.linalg.vector_norm(gradient, dim=(2, 3), keepdim=True) / nonzero_atom_counts.sqrt()
        velocity = _MOMENTUM * velocity + gradient / (rms_atom_gradient + _GRADIENT_NORM_EPSILON)
        step_size = learning_rate * (1 - step_index / step_count)
        dictionaries = dictionaries.sub(velocity, alpha=step_size)
        dictionaries /= torch.linalg.vector_norm(dictionaries, dim=-1, keepdim=True).clamp_(min=1)
    return dictionaries


def compute_dictionary_gradient(
    samples: Tensor,
    labels: Tensor,
    dictionaries: Tensor,
    lam: Tensor,
    *,
    classifiers: Tensor,
    codes: Tensor,
    iteration_count: int = 6,
) -> Tensor:
    """Differentiate the classification loss ½ Σ ‖Wˢᵀαˢ − y‖² with respect to the dictionaries.

    The loss depends on the dictionaries through the optimal codes α. The gradient follows from implicit differentiation
    of their optimality conditions, which takes one linear system for each sample.

    Args:
        samples: Shape (P, S, N, m).
        labels: One-hot labels y of shape (N, K) or (P, 1, N, K).
        dictionaries: Shape (P, S, d, m).
        lam: The sparsity weight λ of each problem, of shape (P,).
        classifiers: The weights W, of shape (P, S, d, K).
        codes: The optimal codes for `samples` and `dictionaries`, of shape (P, S, N, d).
        iteration_count: The number of conjugate gradient iterations for the linear systems. More iterations do
            not improve the descent direction.

    Returns:
        The gradient, of shape (P, S, d, m).
    """
    code_gradient = (codes @ classifiers - labels) @ classifiers.mT
    adjoint = solve_adjoint_system(dictionaries, lam, codes, code_gradient, max_iterations=iteration_count)
    return backpropagate_to_dictionaries(adjoint, samples, dictionaries, codes)
