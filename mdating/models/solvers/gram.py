"""Gram matrices behind the two operations that the SVM solver needs, so that a large one need not be stored.

A `GramMatrices` object holds G matrices over N samples each. Both operations address sample n of matrix g by the flat
index g * N + n, and work on a batch of M index sets of n samples.
"""

from abc import ABC, abstractmethod
from typing import override

import torch
import torch.nn.functional as F
from torch import Tensor

from mdating.models.linear_algebra import compute_gram_matrix

#: The largest number of samples whose Gram matrix is stored. It then takes 2 GB in float64.
MAX_STORED_SAMPLES = 16_000

_DIAGONAL_EPSILON = 1e-12  # Keeps `mean_diagonal` positive when all features are 0.


class GramMatrices(ABC):
    """A batch of Gram matrices K, in float64.

    Attributes:
        mean_diagonal: The mean squared norm of the samples, which is the scale of K. It is always positive.
    """

    mean_diagonal: float

    @staticmethod
    def from_features(features: Tensor) -> GramMatrices:
        """Build the single Gram matrix XXᵀ.

        Args:
            features: The samples X, float64 of shape (N, D).

        Returns:
            A stored matrix, or above `MAX_STORED_SAMPLES` one that computes its entries on demand.
        """
        if len(features) > MAX_STORED_SAMPLES:
            return ImplicitGramMatrix(features)
        return StoredGramMatrices(compute_gram_matrix(features)[None])

    @abstractmethod
    def gather_submatrices(self, sample_indices: Tensor) -> Tensor:
        """Gather the entries of K between the samples of each index set.

        Args:
            sample_indices: Flat sample indices of shape (M, n). Those in one row must belong to the same matrix.

        Returns:
            A new tensor of shape (M, n, n).
        """

    @abstractmethod
    def multiply_vectors(self, vectors: Tensor, sample_indices: Tensor) -> Tensor:
        """Multiply each submatrix of `gather_submatrices` by a vector, without building it.

        Args:
            vectors: Shape (M, n). Zeros are skipped, so sparse vectors are cheap.
            sample_indices: Flat sample indices of shape (M, n). Those in one row must belong to the same matrix.

        Returns:
            The products, of shape (M, n).
        """


class StoredGramMatrices(GramMatrices):
    """Gram matrices that are held in memory.

    Args:
        matrices: Shape (G, N, N), float64.
    """

    def __init__(self, matrices: Tensor) -> None:
        self._rows = matrices.flatten(0, 1)
        self._sample_count = matrices.shape[2]
        self.mean_diagonal = float(matrices.diagonal(dim1=1, dim2=2).mean()) + _DIAGONAL_EPSILON

    @override
    def gather_submatrices(self, sample_indices: Tensor) -> Tensor:
        row_offsets = sample_indices * self._sample_count
        column_indices = sample_indices % self._sample_count
        element_indices = row_offsets[:, :, None] + column_indices[:, None]
        elements = self._rows.view(-1).index_select(0, element_indices.view(-1))
        return elements.view(element_indices.shape)

    @override
    def multiply_vectors(self, vectors: Tensor, sample_indices: Tensor) -> Tensor:
        products = _sum_weighted_rows(self._rows, sample_indices, vectors)
        column_indices = sample_indices.remainder(self._sample_count).long()
        return products.gather(1, column_indices)


class ImplicitGramMatrix(GramMatrices):
    """The single Gram matrix XXᵀ, whose entries are computed on demand.

    Args:
        features: The samples X, float64 of shape (N, D).
    """

    def __init__(self, features: Tensor) -> None:
        self._features = features
        self.mean_diagonal = float(features.norm()) ** 2 / len(features) + _DIAGONAL_EPSILON

    @override
    def gather_submatrices(self, sample_indices: Tensor) -> Tensor:
        selected_features = self._features[sample_indices]
        return selected_features @ selected_features.mT

    @override
    def multiply_vectors(self, vectors: Tensor, sample_indices: Tensor) -> Tensor:
        products = _sum_weighted_rows(self._features, sample_indices, vectors) @ self._features.T
        return products.gather(1, sample_indices.long())


def _sum_weighted_rows(table: Tensor, row_indices: Tensor, weights: Tensor) -> Tensor:
    """Return Σⱼ weights[i, j] · table[row_indices[i, j]] for each i, reading only the rows with a nonzero weight."""
    set_indices, positions = weights.nonzero().T.contiguous()
    set_offsets = torch.searchsorted(set_indices, torch.arange(len(weights), device=weights.device), out_int32=True)
    return F.embedding_bag(
        row_indices[set_indices, positions],
        table,
        set_offsets,
        mode="sum",
        per_sample_weights=weights[set_indices, positions],
    )
