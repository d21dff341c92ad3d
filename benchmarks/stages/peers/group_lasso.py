"""Joint sparse coding as a group lasso, with the FISTA solver of SPAMS."""

import numpy as np
import spams
import torch
from scipy.linalg import block_diag

_CHOLESKY_JITTER = 1e-12
_UNREACHABLE_TOLERANCE = 1e-12  # With this, only the iteration count stops the solver.


class GroupLassoProblem:
    """A joint sparse coding problem in the smallest equivalent form: each dictionary becomes its Cholesky factor.

    Args:
        signals: float64 array of shape (V, N, D), for V views and N pages.
        dictionaries: float64 array of shape (V, K, D), for K atoms.
        penalty: Weight of the group sparsity term.
    """

    def __init__(self, signals: np.ndarray, dictionaries: np.ndarray, *, penalty: float) -> None:
        view_count, atom_count, _ = dictionaries.shape
        cholesky_factors = np.linalg.cholesky(dictionaries @ dictionaries.mT + _CHOLESKY_JITTER * np.eye(atom_count))
        targets_by_view = np.linalg.solve(cholesky_factors, dictionaries @ signals.mT)
        self._design_matrix = np.asfortranarray(block_diag(*cholesky_factors.mT))
        self._targets = np.asfortranarray(np.concatenate(targets_by_view))
        self._group_ids = np.tile(np.arange(1, atom_count + 1, dtype=np.int32), view_count)
        self._penalty = penalty

    def compute_codes(self, iteration_count: int) -> np.ndarray:
        """Run FISTA from zero codes.

        Args:
            iteration_count: Number of iterations. Convergence is not checked between them.

        Returns:
            The codes, as a float64 array of shape (V * K, N).
        """
        return spams.fistaFlat(
            self._targets,
            self._design_matrix,
            np.zeros_like(self._targets),
            max_it=iteration_count,
            it0=iteration_count,
            tol=_UNREACHABLE_TOLERANCE,
            loss="square",
            regul="group-lasso-l2",
            lambda1=self._penalty,
            numThreads=torch.get_num_threads(),
            groups=self._group_ids,
            compute_gram=True,
        )
