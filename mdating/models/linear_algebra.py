"""Matrix operations that several estimators and solvers share."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

_GRAM_BLOCK_ROW_COUNT = 256

# An eigenvalue counts as 0 below this fraction of the largest one, or below the dtype's epsilon if that is more.
_MIN_RELATIVE_EIGENVALUE = 1e-12
# A floor for the largest eigenvalue, so that a matrix of pure rounding noise has rank 0.
_MIN_LARGEST_EIGENVALUE = 1e-20


class Eigendecomposition(NamedTuple):
    """The r nonzero eigenpairs of a symmetric N x N matrix.

    Attributes:
        eigenvalues: Shape (r,), in descending order.
        eigenvectors: Shape (N, r), one in each column.
    """

    eigenvalues: Tensor
    eigenvectors: Tensor


def compute_eigendecomposition(matrix: Tensor) -> Eigendecomposition:
    """Decompose a positive semidefinite matrix, and drop the eigenvalues that are rounding noise.

    Args:
        matrix: A symmetric matrix of shape (N, N).

    Returns:
        As many eigenpairs as the numerical rank of `matrix`.
    """
    eigenvalues, eigenvectors = torch.linalg.eigh(matrix)
    relative_threshold = max(_MIN_RELATIVE_EIGENVALUE, torch.finfo(matrix.dtype).eps)
    threshold = eigenvalues[-1].clamp(min=_MIN_LARGEST_EIGENVALUE) * relative_threshold
    rank = int((eigenvalues > threshold).sum())
    return Eigendecomposition(eigenvalues.flip(0)[:rank], eigenvectors.flip(1)[:, :rank])


def compute_squared_distances(first: Tensor, second: Tensor) -> Tensor:
    """Compute pairwise squared Euclidean distances, as ‖x‖² − 2 xᵀy + ‖y‖².

    Args:
        first: Row vectors x, of shape (N, D).
        second: Row vectors y, of shape (M, D).

    Returns:
        Nonnegative distances of shape (N, M).
    """
    # One fused call computes xᵀy − ‖y‖²/2. The rest is done in place, so only one (N, M) matrix is allocated.
    distances = F.linear(first, second, second.square().sum(1) / -2)
    distances.mul_(-2).add_(first.square().sum(1, keepdim=True))
    return distances.clamp_(min=0)


def compute_gram_matrix(features: Tensor) -> Tensor:
    """Compute the inner products XXᵀ between samples.

    Args:
        features: The samples X, of shape (N, D).

    Returns:
        A symmetric matrix of shape (N, N).
    """
    return add_gram_matrix(features.new_zeros(len(features), len(features)), features)


def add_gram_matrix(matrix: Tensor, features: Tensor) -> Tensor:
    """Add XXᵀ to a symmetric matrix, in place.

    Only the blocks of the upper triangle are multiplied, and then mirrored, which saves nearly half of the work.

    Args:
        matrix: A symmetric matrix of shape (N, N).
        features: The samples X, of shape (N, D).

    Returns:
        `matrix`.
    """
    for start in range(0, len(features), _GRAM_BLOCK_ROW_COUNT):
        stop = start + _GRAM_BLOCK_ROW_COUNT
        matrix[start:stop, start:].addmm_(features[start:stop], features[start:].T)
        matrix[stop:, start:stop] = matrix[start:stop, stop:].T
    return matrix
