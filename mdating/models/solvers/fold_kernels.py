"""The linear kernels of all cross-validation folds, derived from one Gram matrix over all pages.

Each fold applies min-max scaling that is fitted on its own training pages. That scaling differs from the global one
only in the few columns whose minimum or maximum the fold holds out. A fold's kernel is therefore the global kernel plus
a low-rank correction for those columns, and depends on the held-out pages only through rounding.

The columns are also shifted, which does not change the predictions of an SVM with a bias term.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from mdating.models.feature_dataset import Fold
from mdating.models.linear_algebra import add_gram_matrix, compute_gram_matrix
from mdating.models.solvers.gram import StoredGramMatrices


class FoldKernels(NamedTuple):
    """The kernels of several folds over N samples.

    Attributes:
        training_kernels: One (N, N) matrix for each fold. Only the entries between its training samples are valid.
        held_out_kernels: For each fold, the kernel between its held-out original pages and all samples, of shape
            (held_out, N). Only the columns of its training samples are valid.
    """

    training_kernels: StoredGramMatrices
    held_out_kernels: list[Tensor]


class FoldKernelBuilder:
    """Computes the global kernel once, and the kernels of folds from it.

    Args:
        features: Shape (pages, 1 + copies, D). The N samples of a kernel are each page followed by its copies.

    Attributes:
        global_kernel: The linear kernel after min-max scaling over all pages, float64 of shape (N, N).
    """

    def __init__(self, features: Tensor) -> None:
        self._samples_per_page = features.shape[1]
        self._samples = features.flatten(0, 1)
        self._page_minima = features.amin(1)
        self._page_maxima = features.amax(1)
        self._global_minima = self._page_minima.amin(0)
        self._global_maxima = self._page_maxima.amax(0)
        self._global_means = features.mean((0, 1)).double()
        # Many bins of a histogram are always empty.
        varying_columns = (self._global_maxima > self._global_minima).nonzero()[:, 0]
        self.global_kernel = compute_gram_matrix(self._scale_globally(self._samples, varying_columns))

    def build_kernels(self, folds: Sequence[Fold]) -> FoldKernels:
        """Compute the kernels of several folds.

        Args:
            folds: Indices into the first axis of `features`.

        Returns:
            The kernels, in the order of `folds`.
        """
        kernels = self.global_kernel.repeat(len(folds), 1, 1)
        held_out_kernels = []
        for kernel, (train, held_out) in zip(kernels, folds, strict=True):
            held_out_kernels.append(self._rescale_kernel(kernel, train, held_out))
        return FoldKernels(StoredGramMatrices(kernels), held_out_kernels)

    def _rescale_kernel(self, kernel: Tensor, train: Tensor, held_out: Tensor) -> Tensor:
        """Convert a copy of the global kernel to one fold's scaling, in place, and return the held-out kernel."""
        fold_minima = self._page_minima.index_select(0, train).amin(0)
        fold_maxima = self._page_maxima.index_select(0, train).amax(0)
        has_narrower_range = (fold_minima > self._global_minima) | (fold_maxima < self._global_maxima)
        changed_columns = has_narrower_range.nonzero()[:, 0]
        scaled_minima, scaled_maxima = self._scale_globally(torch.stack([fold_minima, fold_maxima]), changed_columns)
        scaled_samples = self._scale_globally(self._samples, changed_columns)

        # Held-out pages are clipped to the training range, which the global kernel does not account for.
        held_out_rows = held_out * self._samples_per_page
        clipped_samples = scaled_samples[held_out_rows].clamp(scaled_minima, scaled_maxima)
        clipping_correction = (clipped_samples - scaled_samples[held_out_rows]) @ scaled_samples.T
        scaled_samples[held_out_rows] = clipped_samples

        # A column has the weight 1 in the global kernel, and needs the weight 1 / range² in the fold's.
        scaled_ranges = scaled_maxima - scaled_minima
        missing_weights = torch.where(scaled_maxima > scaled_minima, scaled_ranges**-2 - 1, 0)
        missing_weights = missing_weights.clamp(min=0)
        scaled_samples.sub_(scaled_minima)
        scaled_samples.mul_(missing_weights.sqrt())
        add_gram_matrix(kernel, scaled_samples)
        return kernel[held_out_rows] + clipping_correction

    def _scale_globally(self, rows: Tensor, column_indices: Tensor) -> Tensor:
        """Select columns, subtract their global mean, and divide by their global range, in float64."""
        global_ranges = self._global_maxima[column_indices].double() - self._global_minima[column_indices]
        columns = rows.index_select(1, column_indices).double()
        return columns.sub_(self._global_means[column_indices]).div_(global_ranges)
