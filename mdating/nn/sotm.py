"""The self-organizing time map as a module."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mdating.errors import MdatingError
from mdating.layers.buffers import resize_buffers
from mdating.models.som import check_training_settings
from mdating.models.sotm import SotmConfig, check_bags, check_periods, encode_bags
from mdating.ops.validation import check_instance, check_integer, check_sequence
from mdating.runtime.default_precision import use_default_precision

_DEFAULT_CONFIG = SotmConfig()


class SelfOrganizingTimeMap(nn.Module):
    """A codebook with one self-organizing map for each period, which encodes bags of descriptors as histograms.

    A *bag* holds the local descriptors of one page, such as its `junclets`. Each descriptor is scaled to unit L1 norm,
    and rows of zeros are padding. The codebook is learned by `fit`, not by gradients. `torch.compile` leaves the search
    uncompiled, because the number of descriptors depends on the data.

    Args:
        size: The number of nodes in the map of one period, a perfect square.
        epochs: The number of batches for each map.
        samples_per_node: The number of descriptors that an epoch draws for each node.
        rate: The initial learning rate, in (0, 1].
        seed: The seed for the initial nodes and for the sample of descriptors.

    Attributes:
        codebook: A buffer of shape (period_count * size, D), with the maps in chronological order. It is empty until
            `fit` or `load_state_dict` sets it.

    Raises:
        TypeError: If an argument has another type.
        ValueError: If an argument is out of range, or `size` is not a square.

    Examples:
        >>> bags = torch.rand(6, 50, 120)
        >>> sotm = SelfOrganizingTimeMap(size=9).fit(bags, [1300, 1300, 1325, 1325, 1350, 1350])
        >>> sotm(bags).shape
        torch.Size([6, 27])
    """

    codebook: Tensor

    def __init__(
        self,
        size: int = 225,
        *,
        epochs: int = _DEFAULT_CONFIG.epochs,
        samples_per_node: int = _DEFAULT_CONFIG.samples_per_node,
        rate: float = _DEFAULT_CONFIG.rate,
        seed: int = _DEFAULT_CONFIG.seed,
    ) -> None:
        check_integer(size, name="size")
        if math.isqrt(size) ** 2 != size:
            raise ValueError(f"size must be a square number, got {size}.")
        check_training_settings(epochs=epochs, samples_per_node=samples_per_node, rate=rate, seed=seed)
        super().__init__()
        self.config = SotmConfig(size=size, epochs=epochs, samples_per_node=samples_per_node, rate=rate, seed=seed)
        self.register_buffer("codebook", torch.empty(0, 0))
        self.register_load_state_dict_pre_hook(resize_buffers)

    @classmethod
    def from_pretrained(cls, weights: str | Path, *, view: str = "junclets") -> Self:
        """Load the codebook of a dating model. The shipped model has none.

        Args:
            weights: A model file, or a run directory.
            view: The name of the view that the codebook encodes.

        Returns:
            The fitted module, in float32 on the CPU.

        Raises:
            MdatingError: If the file cannot be read, or has no codebook for `view`.
        """
        from mdating.inference.api import load

        pipeline = load(weights, device="cpu").calibrated_pipeline.pipeline
        if pipeline.codebook_config is None or view not in pipeline.codebooks:
            raise MdatingError(f"{weights or 'The shipped model'} has no codebook for view={view!r}.")
        module = cls(**pipeline.codebook_config.model_dump())
        module.codebook = pipeline.codebooks[view]
        return module.eval()

    def fit(self, bags: Tensor | Sequence[Tensor], periods: Tensor | np.ndarray | Sequence[float]) -> Self:
        """Learn a new codebook: one map for each distinct period, initialized from the map of the previous one.

        Args:
            bags: Integers or floats of shape (N, K, D), or a list of N bags of shape (K_i, D).
            periods: The period of each bag as any number that increases with time, such as a key year. Shape (N,).

        Returns:
            This module. The codebook keeps its dtype and device.

        Raises:
            TypeError: If an argument has another type or dtype.
            ValueError: If an argument is empty or not finite, `bags` is only padding, or the shapes do not match.
        """
        bags = _stack_bags(bags)
        if not bags.any():
            raise ValueError(f"bags must contain a descriptor, got only zeros of shape {tuple(bags.shape)}.")
        if isinstance(periods, np.ndarray):
            periods = periods.tolist()
        if not isinstance(periods, Tensor):
            check_sequence(periods, name="periods")
            periods = torch.tensor(periods, device=bags.device)
        check_periods(periods, bags, name="periods")
        self.codebook = self.config.learn_codebook(bags, periods).to(self.codebook)
        return self

    @torch.compiler.disable
    def forward(self, bags: Tensor | Sequence[Tensor]) -> Tensor:
        """Count the nearest nodes of each bag's descriptors.

        Args:
            bags: Integers or floats of shape (N, K, D), or a list of N bags of shape (K_i, D).

        Returns:
            Relative frequencies of shape (N, len(codebook)), in the dtype of the module. An empty bag gives zeros.

        Raises:
            RuntimeError: If the module has no codebook yet.
            TypeError: If `bags` has another type or dtype.
            ValueError: If it is empty or not finite, or its D or device is not that of the codebook.
        """
        if len(self.codebook) == 0:
            raise RuntimeError("SelfOrganizingTimeMap has no codebook yet: call fit or load_state_dict first.")
        bags = _stack_bags(bags)
        if bags.shape[-1] != self.codebook.shape[1] or bags.device != self.codebook.device:
            raise ValueError(
                f"bags must have shape (N, K, {self.codebook.shape[1]}) on {self.codebook.device}, "
                f"got {tuple(bags.shape)} on {bags.device}."
            )
        with use_default_precision():
            return encode_bags(bags, self.codebook.float()).to(self.codebook.dtype)

    def extra_repr(self) -> str:
        """List the settings."""
        return ", ".join(f"{name}={value}" for name, value in self.config)


def _stack_bags(bags: Any) -> Tensor:
    """Check bags, and pad a list of them with rows of zeros to one detached tensor."""
    if not isinstance(bags, Tensor):
        check_sequence(bags, name="bags")
        for index, bag in enumerate(bags):
            check_instance(bag, Tensor, name=f"bags[{index}]")
            if bag.ndim != 2 or bag.shape[1] != bags[0].shape[1]:
                raise ValueError(f"bags[{index}] must have shape (K, D) with one D for all, got {tuple(bag.shape)}.")
        # An added row of padding keeps the tensor from being empty if no page has a descriptor.
        bags = F.pad(nn.utils.rnn.pad_sequence(list(bags), batch_first=True), (0, 0, 0, 1))
    check_bags(bags)
    return bags.detach()
