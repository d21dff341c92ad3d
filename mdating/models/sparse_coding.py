"""Joint sparse coding: all views of a sample are reconstructed from the same few atoms.

For a sample with views xˢ and dictionaries Dˢ, the codes αˢ minimize

    ½ Σₛ ‖xˢ − Dˢαˢ‖² + λ Σⱼ ‖Aⱼ‖,

where Aⱼ is the vector of atom j's coefficients in all views. This is Equation 1 of Adam et al., "Hierarchical Fusion
Using Subsets of Multi-Features for Historical Arabic Manuscript Dating" (J. Imaging 8(3), 2022).

Shapes:
    P: independent problems, such as several values of λ
    S: views
    N: samples
    d: atoms in a dictionary
    m: dimensions of a view. Smaller views are padded with zeros.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from mdating.models.solvers.admm import JointSparseSolver
from mdating.models.solvers.implicit_gradient import backpropagate_to_dictionaries, solve_adjoint_system
from mdating.ops.validation import FLOAT_DTYPES, check_dtype, check_finite, check_integer, check_number
from mdating.runtime.default_precision import with_default_precision
from mdating.runtime.devices import check_device

DEFAULT_MAX_ITERATIONS = 10_000
# That of float64 is small enough for the finite differences of `gradcheck`.
_DEFAULT_TOLERANCES = {torch.float32: 1e-4, torch.float64: 1e-11}
_PROBLEM_NDIM = 4


@with_default_precision
def joint_sparse_codes(
    samples: Tensor,
    dictionaries: Tensor,
    lam: float | Tensor,
    *,
    tolerance: float | None = None,
    max_iterations: int = DEFAULT_MAX_ITERATIONS,
) -> Tensor:
    """Compute the joint sparse codes of samples.

    The codes are differentiable with respect to `samples`, `dictionaries` and a tensor `lam`. The gradient is implicit,
    so its memory does not grow with the iterations.

    Args:
        samples: Floats of shape (N, m) for one view, (S, N, m) for S views, or (P, S, N, m) for P independent problems.
        dictionaries: Floats of shape (d, m), (S, d, m) or (P, S, d, m) respectively, with an atom in each row.
        lam: The positive sparsity weight λ: a number, or a tensor of shape () or (P,).
        tolerance: The bound on the norms of every sample's primal and dual residuals, relative to the longest sample
            and atom. The default is 1e-4, or 1e-11 in float64.
        max_iterations: The limit on the iterations of the solver.

    Returns:
        Codes of shape (..., N, d), with the leading axes of `samples`. For each sample, an unused atom has the
        coefficient 0 in all views. They are float64 if `samples` or `dictionaries` is, and otherwise float32.

    Raises:
        TypeError: If an argument has another type or dtype.
        ValueError: If an argument is empty, not finite or out of range, or the shapes or devices do not match.

    Warns:
        RuntimeWarning: If the solver does not reach `tolerance` in `max_iterations`.

    Examples:
        >>> joint_sparse_codes(torch.tensor([[1.0, 0.05]]), torch.eye(2), 0.1).round(decimals=2)
        tensor([[0.9000, 0.0000]])
    """
    _check_problem(samples, dictionaries)
    dtype = torch.float64 if torch.float64 in (samples.dtype, dictionaries.dtype) else torch.float32
    if tolerance is None:
        tolerance = _DEFAULT_TOLERANCES[dtype]
    check_number(tolerance, name="tolerance", include_minimum=False)
    check_integer(max_iterations, name="max_iterations")

    code_shape = (*samples.shape[:-1], dictionaries.shape[-2])
    new_axes = (None,) * (_PROBLEM_NDIM - samples.ndim)
    samples = samples[new_axes].to(dtype)
    dictionaries = dictionaries[new_axes].to(dtype)
    lam = _expand_lam(lam, samples)

    # The solver's constants suit vectors of about unit length, so it gets an equivalent problem of that scale.
    sample_scales = _compute_scales(samples)
    atom_scales = _compute_scales(dictionaries)
    scaled_lam = lam / (sample_scales * atom_scales).flatten()
    scaled_codes = _ImplicitCodes.apply(
        samples / sample_scales, dictionaries / atom_scales, scaled_lam, tolerance, max_iterations
    )
    return (scaled_codes * (sample_scales / atom_scales)).view(code_shape)


def compute_objective(samples: Tensor, dictionaries: Tensor, lam: Tensor, codes: Tensor) -> Tensor:
    """Evaluate the function that `joint_sparse_codes` minimizes.

    Args:
        samples: Shape (P, S, N, m).
        dictionaries: Shape (P, S, d, m).
        lam: The sparsity weight λ of each problem, of shape (P,).
        codes: Shape (P, S, N, d).

    Returns:
        The value for each problem and sample, of shape (P, N).
    """
    squared_errors = (samples - codes @ dictionaries).square().sum((1, 3))
    group_norms = codes.square().sum(1).sqrt()
    return squared_errors / 2 + lam[:, None] * group_norms.sum(-1)


class _ImplicitCodes(torch.autograd.Function):
    """Solves by ADMM, and differentiates the optimality conditions instead of the iterations."""

    @staticmethod
    def forward(
        context: Any, samples: Tensor, dictionaries: Tensor, lam: Tensor, tolerance: float, max_iterations: int
    ) -> Tensor:
        solver = JointSparseSolver(samples, lam, atom_count=dictionaries.shape[2])
        codes = solver.solve_codes(dictionaries, tolerance=tolerance, max_iterations=max_iterations)
        context.save_for_backward(samples, dictionaries, lam, codes)
        context.options = {"tolerance": tolerance, "max_iterations": max_iterations}
        return codes

    @staticmethod
    @once_differentiable
    @with_default_precision
    def backward(context: Any, code_gradient: Tensor) -> tuple[Tensor | None, ...]:
        samples, dictionaries, lam, codes = context.saved_tensors
        # With a unit gradient for each sample, the tolerance is relative, and a tiny loss does not underflow.
        active_gradient = code_gradient * codes.any(1, keepdim=True)
        gradient_scales = active_gradient.abs().amax((1, 3), keepdim=True).clamp(min=torch.finfo(codes.dtype).tiny)
        unit_gradient = active_gradient / gradient_scales
        adjoint = gradient_scales * solve_adjoint_system(dictionaries, lam, codes, unit_gradient, **context.options)

        sample_gradient = adjoint @ dictionaries
        dictionary_gradient = backpropagate_to_dictionaries(adjoint, samples, dictionaries, codes)
        lam_gradient = -(adjoint * F.normalize(codes, dim=1)).sum((1, 2, 3))
        return sample_gradient, dictionary_gradient, lam_gradient, None, None


def _check_problem(samples: Tensor, dictionaries: Tensor) -> None:
    for name, tensor in {"samples": samples, "dictionaries": dictionaries}.items():
        check_dtype(tensor, FLOAT_DTYPES, name=name)
        check_device(tensor, name=name)
        if not 2 <= tensor.ndim <= _PROBLEM_NDIM or tensor.numel() == 0:
            raise ValueError(f"{name} must have 2 to 4 axes, and must not be empty, got shape {tuple(tensor.shape)}.")
        check_finite(tensor, name=name)
    if samples.shape[:-2] != dictionaries.shape[:-2] or samples.shape[-1] != dictionaries.shape[-1]:
        raise ValueError(
            "samples (..., N, m) and dictionaries (..., d, m) may differ only in their number of rows, "
            f"got the shapes {tuple(samples.shape)} and {tuple(dictionaries.shape)}."
        )
    if samples.device != dictionaries.device:
        raise ValueError(f"dictionaries must be on the device of samples, {samples.device}, got {dictionaries.device}.")


def _expand_lam(lam: float | Tensor, samples: Tensor) -> Tensor:
    """Check `lam`, and convert it to shape (P,), with the dtype and device of `samples`."""
    problem_count = len(samples)
    if not isinstance(lam, Tensor):
        check_number(lam, name="lam", include_minimum=False)
        return samples.new_full((problem_count,), lam)
    check_dtype(lam, FLOAT_DTYPES, name="lam")
    if lam.shape not in ((), (1,), (problem_count,)):
        raise ValueError(f"lam must have shape () or ({problem_count},), got {tuple(lam.shape)}.")
    for value in lam.flatten().tolist():
        check_number(value, name="lam", include_minimum=False)
    return lam.to(samples).expand(problem_count)


def _compute_scales(rows: Tensor) -> Tensor:
    """Round each problem's largest row norm to a power of two, by which division is exact."""
    max_norms = torch.linalg.vector_norm(rows.detach(), dim=3, keepdim=True).amax((1, 2), keepdim=True)
    return torch.where(max_norms > 0, max_norms.log2().round().exp2(), 1)
