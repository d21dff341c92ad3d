"""Joint sparse coding as a module with learnable dictionaries."""

from collections.abc import Sequence
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.modules.lazy import LazyModuleMixin
from torch.nn.parameter import UninitializedParameter

from mdating.layers.buffers import resize_buffers
from mdating.models.solvers.dictionary_learning import learn_dictionaries
from mdating.models.sparse_coding import DEFAULT_MAX_ITERATIONS, joint_sparse_codes
from mdating.ops.image_dtypes import get_compute_dtype
from mdating.ops.validation import FLOAT_DTYPES, check_dtype, check_finite, check_integer, check_number, check_sequence
from mdating.runtime.default_precision import use_default_precision
from mdating.runtime.devices import check_device


class JointSparseCoder(LazyModuleMixin, nn.Module):
    """Codes all views of a sample with the same few atoms, by `joint_sparse_codes`.

    Gradients reach the samples and the dictionaries by implicit differentiation, so a loss on the codes trains the
    dictionaries for its task, as in Bahrampour et al. (2016). The atoms start as random unit vectors. `torch.compile`
    leaves the solver uncompiled, because its number of iterations depends on the data.

    Args:
        in_features: The width of each view, or an integer for a single view. With None, the first input or
            `load_state_dict` determines it, as for `nn.LazyLinear`.
        atom_count: The number of atoms d in each dictionary.
        lam: The sparsity weight λ. The default suits views of unit L2 norm.
        tolerance: See `joint_sparse_codes`.
        max_iterations: See `joint_sparse_codes`.

    Attributes:
        dictionaries: A parameter of shape (S, d, m), for S views of which the widest has m columns. A narrower view
            uses the first columns of its dictionary.
        view_widths: An int64 buffer of shape (S,), with the width of each view.

    Raises:
        TypeError: If an argument has another type.
        ValueError: If an argument is out of range.

    Examples:
        >>> coder = JointSparseCoder(atom_count=8)
        >>> codes = coder([torch.randn(5, 30), torch.randn(5, 20)])
        >>> codes.shape, coder.dictionaries.shape
        (torch.Size([5, 2, 8]), torch.Size([2, 8, 30]))
    """

    view_widths: Tensor

    def __init__(
        self,
        in_features: int | Sequence[int] | None = None,
        atom_count: int = 64,
        *,
        lam: float = 0.015,
        tolerance: float | None = None,
        max_iterations: int = DEFAULT_MAX_ITERATIONS,
    ) -> None:
        check_integer(atom_count, name="atom_count")
        check_number(lam, name="lam", include_minimum=False)
        if tolerance is not None:
            check_number(tolerance, name="tolerance", include_minimum=False)
        check_integer(max_iterations, name="max_iterations")
        super().__init__()
        self.atom_count = atom_count
        self.lam = lam
        self.tolerance = tolerance
        self.max_iterations = max_iterations
        self.dictionaries = UninitializedParameter()
        self.register_buffer("view_widths", torch.empty(0, dtype=torch.int64))
        self.register_load_state_dict_pre_hook(resize_buffers)
        if in_features is not None:
            self._initialize_dictionaries(_check_widths(in_features))

    def initialize_parameters(self, samples: Tensor | Sequence[Tensor]) -> None:  # type: ignore[override]
        """Create the dictionaries, unless they exist. torch calls this before the first `forward`.

        Args:
            samples: An input, of which only the shape is used.
        """
        if self.has_uninitialized_params():
            self._initialize_dictionaries([view.shape[1] for view in _split_views(samples)])

    def fit(self, samples: Tensor | Sequence[Tensor], *, epochs: int = 20) -> Self:
        """Learn the dictionaries without labels, from their current values, to minimize the coding objective.

        Args:
            samples: The training samples, in any form that `forward` takes.
            epochs: The number of updates of every atom.

        Returns:
            This module.

        Raises:
            TypeError: If an argument has another type or dtype.
            ValueError: If an argument is empty, not finite or out of range, or has another shape.
        """
        check_integer(epochs, name="epochs")
        self.initialize_parameters(samples)
        with torch.no_grad(), use_default_precision():
            stacked_views, dictionaries = self._build_problem(samples)
            check_finite(stacked_views, name="samples")
            lam = stacked_views.new_tensor([self.lam])
            (dictionaries,) = learn_dictionaries(stacked_views[None], dictionaries[None], lam, epoch_count=epochs)
            self.dictionaries.copy_(dictionaries)
        return self

    @torch.compiler.disable
    def forward(self, samples: Tensor | Sequence[Tensor]) -> Tensor:
        """Compute the optimal codes.

        Args:
            samples: Floats of shape (B, S, m), a list of S views of shape (B, m_s), or a single view of shape (B, m).

        Returns:
            Codes of shape (B, S, d), or (B, d) for a single tensor of shape (B, m), in the dtype of the module. For
            each sample, an unused atom has the coefficient 0 in all views.

        Raises:
            TypeError: If `samples` has another type or dtype.
            ValueError: If it is empty or not finite, or has another shape or device.
        """
        stacked_views, dictionaries = self._build_problem(samples)
        codes = joint_sparse_codes(
            stacked_views, dictionaries, self.lam, tolerance=self.tolerance, max_iterations=self.max_iterations
        )
        codes = codes.transpose(0, 1).contiguous().to(self.dictionaries.dtype)
        is_single_view = isinstance(samples, Tensor) and samples.ndim == 2
        return codes[:, 0] if is_single_view else codes

    def extra_repr(self) -> str:
        """List the main settings."""
        return f"atom_count={self.atom_count}, lam={self.lam}"

    @torch.no_grad()
    def _initialize_dictionaries(self, widths: Sequence[int]) -> None:
        self.view_widths = self.view_widths.new_tensor(widths)
        self.dictionaries.materialize((len(widths), self.atom_count, max(widths)))
        atoms = _zero_unused_columns(self.dictionaries.normal_(), widths)
        self.dictionaries.copy_(F.normalize(atoms, dim=2))

    def _build_problem(self, samples: Tensor | Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Return the views (S, B, m) and the dictionaries (S, d, m), padded with zeros and in at least float32."""
        views = _split_views(samples)
        widths = [view.shape[1] for view in views]
        expected_widths = self.view_widths.tolist()
        if widths != expected_widths:
            raise ValueError(f"samples must have views of the widths {expected_widths}, got the widths {widths}.")
        max_width = max(widths)
        dtype = get_compute_dtype(self.dictionaries)
        stacked_views = torch.stack([F.pad(view.to(dtype), (0, max_width - view.shape[1])) for view in views])
        return stacked_views, _zero_unused_columns(self.dictionaries.to(dtype), widths)


def _check_widths(in_features: Any) -> list[int]:
    widths = list(in_features) if isinstance(in_features, list | tuple) else [in_features]
    check_sequence(widths, name="in_features")
    for width in widths:
        check_integer(width, name="in_features")
    return widths


def _split_views(samples: Tensor | Sequence[Tensor]) -> Sequence[Tensor]:
    """Check an input of `forward`, and return its views, each of shape (B, m_s)."""
    if isinstance(samples, Tensor):
        if samples.ndim not in (2, 3) or samples.numel() == 0:
            raise ValueError(f"samples must have a non-empty shape (B, m) or (B, S, m), got {tuple(samples.shape)}.")
        samples = [samples] if samples.ndim == 2 else samples.unbind(1)
    check_sequence(samples, name="samples")
    for view in samples:
        check_dtype(view, FLOAT_DTYPES, name="samples")
        check_device(view, name="samples")
        if view.ndim != 2 or view.numel() == 0 or len(view) != len(samples[0]):
            raise ValueError(f"Each view of samples must have a non-empty shape (B, m_s), got {tuple(view.shape)}.")
    return samples


def _zero_unused_columns(dictionaries: Tensor, widths: Sequence[int]) -> Tensor:
    columns = torch.arange(dictionaries.shape[2], device=dictionaries.device)
    return dictionaries * (columns < columns.new_tensor(widths)[:, None, None])
