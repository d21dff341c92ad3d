"""The square root of positive semi-definite matrices, with a gradient that is finite for repeated eigenvalues."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

#: An eigenvalue below this fraction of the largest is float64 rounding noise, which the square root would amplify.
_MIN_RELATIVE_EIGENVALUE = 1e-13


def compute_matrix_square_root(matrices: Tensor) -> Tensor:
    """Compute the positive semi-definite square root of each matrix.

    Args:
        matrices: Symmetric positive semi-definite matrices of shape (B, C, C), float32 or float64.

    Returns:
        A tensor of the same shape and dtype. It can be differentiated once.

    Examples:
        >>> compute_matrix_square_root(torch.tensor([[[4.0, 0], [0, 9]]])).tolist()
        [[[2.0, 0.0], [0.0, 3.0]]]
    """
    return _MatrixSquareRoot.apply(matrices)


class _MatrixSquareRoot(torch.autograd.Function):
    """The gradient of `eigh` divides by differences of eigenvalues. That of the square root needs only their sums."""

    @staticmethod
    def forward(context: Any, matrices: Tensor) -> Tensor:
        eigenvalues, eigenvectors = torch.linalg.eigh(matrices)
        is_positive = eigenvalues > _MIN_RELATIVE_EIGENVALUE * eigenvalues[:, -1:]
        roots = torch.where(is_positive, eigenvalues, 0).sqrt()
        context.save_for_backward(roots, eigenvectors)
        return (eigenvectors * roots[:, None]) @ eigenvectors.mT

    @staticmethod
    @once_differentiable
    def backward(context: Any, output_gradient: Tensor) -> Tensor:
        """Solve the Sylvester equation R X + X R = G in the eigenbasis of the root R, outside its null space."""
        roots, eigenvectors = context.saved_tensors
        root_sums = roots[:, :, None] + roots[:, None]
        noise_levels = torch.finfo(roots.dtype).eps ** 0.5 * roots[:, -1:, None]
        inverse_sums = torch.where(root_sums > noise_levels, 1 / root_sums, 0)
        rotated_gradient = eigenvectors.mT @ output_gradient @ eigenvectors
        return eigenvectors @ (rotated_gradient * inverse_sums) @ eigenvectors.mT
