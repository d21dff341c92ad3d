"""The optimizer of all networks: Muon (Jordan et al., 2024) for convolution kernels, and AdamW for the rest.

`torch.optim.Muon` is not used, because it takes only matrices, and computes in bfloat16, which is slow on most CPUs.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

#: How Muon scales the orthogonalized update of an m × n matrix. The names are those of `torch.optim.Muon`.
#: "original" multiplies it by `sqrt(max(1, m / n))`. "match_rms_adamw" multiplies it by `0.2 * sqrt(max(m, n))`, which
#: gives it about the root mean square of an AdamW update, so that both can share a learning rate.
type UpdateScaling = Literal["original", "match_rms_adamw"]

_WARMUP_STEP_COUNT = 50
# Jordan et al.'s coefficients of the polynomial `a x + b x³ + c x⁵`, which maximize its slope at 0.
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)


@dataclass(frozen=True, kw_only=True)
class OptimizerConfig:
    """The hyperparameters of a `NetworkOptimizer`.

    Attributes:
        learning_rate: Muon's peak learning rate.
        weight_decay: Muon's decoupled weight decay.
        momentum: Muon's Nesterov momentum.
        newton_schulz_step_count: Muon's number of orthogonalization steps.
        update_scaling: How Muon scales its updates.
        adamw_rate_divisor: AdamW's learning rate is Muon's divided by this.
        adamw_weight_decay: AdamW's decoupled weight decay.
        adamw_betas: The decay rates of AdamW's two moments.
        adamw_name_prefixes: Kernels whose parameter names start with one of these are trained by AdamW, not by Muon.
        decay_fraction: The final fraction of the steps over which the learning rates fall linearly to 0.
        max_gradient_norm: The norm to which the gradient of all parameters is clipped. None disables clipping.
    """

    learning_rate: float
    weight_decay: float
    momentum: float = 0.9
    newton_schulz_step_count: int = 4
    update_scaling: UpdateScaling = "original"
    adamw_rate_divisor: float = 10
    adamw_weight_decay: float = 0.1
    adamw_betas: tuple[float, float] = (0.9, 0.999)
    adamw_name_prefixes: tuple[str, ...] = ()
    decay_fraction: float = 0.6
    max_gradient_norm: float | None = None


class NetworkOptimizer:
    """Muon and AdamW under one learning rate schedule: a linear warm-up over 50 steps, a plateau, and a linear decay.

    Args:
        network: The network to train.
        config: The hyperparameters.
        step_count: The number of steps of the whole run.
    """

    def __init__(self, network: nn.Module, config: OptimizerConfig, *, step_count: int) -> None:
        self._network = network
        self._config = config
        self._step_count = step_count
        kernels = []
        other_parameters = []
        for name, parameter in network.named_parameters():
            if parameter.ndim == 4 and not name.startswith(config.adamw_name_prefixes):
                kernels.append(parameter)
            else:
                other_parameters.append(parameter)
        muon = Muon(
            kernels,
            lr=config.learning_rate,
            weight_decay=config.weight_decay,
            momentum=config.momentum,
            newton_schulz_step_count=config.newton_schulz_step_count,
            update_scaling=config.update_scaling,
        )
        adamw = torch.optim.AdamW(
            other_parameters,
            lr=config.learning_rate / config.adamw_rate_divisor,
            betas=config.adamw_betas,
            weight_decay=config.adamw_weight_decay,
            fused=True,
        )
        self._optimizers: dict[str, torch.optim.Optimizer] = {"muon": muon, "adamw": adamw}

    def apply_gradients(self, step: int) -> None:
        """Update the parameters from their gradients, and clear the gradients.

        Args:
            step: Index of the step, from 0. It sets the learning rates.

        Raises:
            FloatingPointError: If gradients are clipped and their norm is not finite.
        """
        if self._config.max_gradient_norm is not None:
            gradient_norm = nn.utils.clip_grad_norm_(self._network.parameters(), self._config.max_gradient_norm)
            if not gradient_norm.isfinite():
                raise FloatingPointError(f"The gradient norm must be finite, got {float(gradient_norm)}.")
        warmup_factor = (step + 1) / _WARMUP_STEP_COUNT
        decay_factor = (1 - step / self._step_count) / self._config.decay_fraction
        schedule_factor = min(warmup_factor, 1, decay_factor)
        for optimizer in self._optimizers.values():
            optimizer.param_groups[0]["lr"] = schedule_factor * optimizer.defaults["lr"]
            optimizer.step()
            optimizer.zero_grad()

    def state_dict(self) -> dict[str, Any]:
        """Return the state of both optimizers, for a checkpoint.

        Returns:
            Each optimizer's `state_dict`, by name.
        """
        return {name: optimizer.state_dict() for name, optimizer in self._optimizers.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the state of both optimizers.

        Args:
            state: The result of `state_dict`.
        """
        for name, optimizer in self._optimizers.items():
            optimizer.load_state_dict(state[name])


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, with each kernel's update replaced by the nearest orthogonal matrix.

    A kernel is flattened to a matrix with one row for each output channel.

    Args:
        kernels: The parameters to train, each with at least 2 dimensions.
        lr: The learning rate.
        weight_decay: The decoupled weight decay.
        momentum: The decay rate of the gradient's moving average.
        newton_schulz_step_count: The number of orthogonalization steps.
        update_scaling: How the orthogonalized update is scaled.
    """

    def __init__(
        self,
        kernels: Iterable[Tensor],
        *,
        lr: float,
        weight_decay: float,
        momentum: float,
        newton_schulz_step_count: int,
        update_scaling: UpdateScaling,
    ) -> None:
        defaults = {
            "lr": lr,
            "weight_decay": weight_decay,
            "momentum": momentum,
            "newton_schulz_step_count": newton_schulz_step_count,
            "update_scaling": update_scaling,
        }
        super().__init__(kernels, defaults)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Update each kernel from its gradient."""
        for group in self.param_groups:
            for kernel in group["params"]:
                state = self.state[kernel]
                if not state:
                    state["momentum_buffer"] = torch.zeros_like(kernel)
                state["momentum_buffer"].lerp_(kernel.grad, 1 - group["momentum"])
                nesterov_gradient = kernel.grad.lerp(state["momentum_buffer"], group["momentum"])

                update = orthogonalize_matrix(
                    nesterov_gradient.flatten(1), step_count=group["newton_schulz_step_count"]
                )
                update *= _compute_update_scale(update, group["update_scaling"])
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                kernel.sub_(update.view(kernel.shape), alpha=group["lr"])


def _compute_update_scale(update: Tensor, scaling: UpdateScaling) -> float:
    row_count, column_count = update.shape
    if scaling == "match_rms_adamw":
        return 0.2 * max(row_count, column_count) ** 0.5
    return max(1, row_count / column_count) ** 0.5


def orthogonalize_matrix(matrix: Tensor, *, step_count: int = 4) -> Tensor:
    """Move a matrix's singular values to about 1, by Newton-Schulz iteration.

    Args:
        matrix: Float tensor of shape (m, n).
        step_count: The number of iterations.

    Returns:
        A tensor of the same shape and dtype, with the same singular vectors.
    """
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize_matrix(matrix.T, step_count=step_count).T
    # The iteration needs singular values of at most 1, which the Frobenius norm ensures.
    matrix = matrix / (matrix.norm() + 1e-7)
    # The momentum of a unit that is never active decays to denormal numbers, which would slow training by a third.
    matrix = F.hardshrink(matrix, 1e-9)
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(step_count):
        gram = matrix @ matrix.T
        gram_polynomial = gram.addmm(gram, gram, beta=cubic, alpha=quintic)
        matrix = matrix.addmm(gram_polynomial, matrix, beta=linear)
    return matrix
