"""The training loop of all networks. A *step* is one batch and one optimizer update."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

from torch import Tensor, nn

from mdating.errors import MdatingError
from mdating.training.networks.checkpoint import CheckpointFile, TrainingState
from mdating.training.networks.optimizers import NetworkOptimizer, OptimizerConfig

logger = logging.getLogger(__name__)

#: Receives the number of completed steps, and the total number of steps.
type ProgressCallback = Callable[[int, int], None]


class TrainingTask(ABC):
    """The part of a training run that is specific to one network: its batches and its loss.

    A resumed run must equal an uninterrupted one. So `compute_loss` must either derive its random numbers from `step`,
    or include the state of its generator in `state_dict`.

    Attributes:
        config_section: The name of the group of settings, for error messages.
        network: The module to train, on its device.
    """

    config_section: ClassVar[str]
    network: nn.Module

    @abstractmethod
    def compute_loss(self, step: int) -> Tensor:
        """Sample a batch, and compute its loss.

        Args:
            step: Index of the step, from 0.

        Returns:
            A scalar tensor.
        """

    def validate_network(self, completed_step_count: int) -> None:  # noqa: B027 (an optional hook)
        """Evaluate the network, before each checkpoint. By default this does nothing.

        Args:
            completed_step_count: The number of completed steps.
        """

    def state_dict(self) -> dict[str, Any]:
        """Return what a checkpoint must hold besides the network and the optimizer.

        Returns:
            Tensors, and Python's basic types and containers. By default it is empty.
        """
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:  # noqa: B027 (an optional hook)
        """Restore the task-specific state.

        Args:
            state: The result of `state_dict`.
        """


def run_training_loop(
    task: TrainingTask,
    optimizer_config: OptimizerConfig,
    *,
    step_count: int,
    checkpoint_interval: int,
    checkpoint: CheckpointFile | None = None,
    on_progress: ProgressCallback | None = None,
) -> int:
    """Train `task.network` in place, resuming from a checkpoint if there is one.

    The last step is checkpointed too, so repeating a finished run trains nothing until its checkpoint is deleted.

    Args:
        task: The network and its loss.
        optimizer_config: The optimizer's hyperparameters.
        step_count: The number of steps of the whole run.
        checkpoint_interval: The number of steps between validations and checkpoints.
        checkpoint: The file to resume from and to save to. None disables checkpoints.
        on_progress: Called before the first step and after every step.

    Returns:
        The number of steps that were restored from the checkpoint.

    Raises:
        MdatingError: If training diverges.
    """
    optimizer = NetworkOptimizer(task.network, optimizer_config, step_count=step_count)
    first_step = 0
    if checkpoint is not None:
        first_step = _restore_checkpoint(checkpoint, task, optimizer)
        if 0 < first_step < step_count:
            logger.info("Resuming at step %d from the checkpoint %s", first_step, checkpoint.path)
    if on_progress is not None:
        on_progress(first_step, step_count)

    for step in range(first_step, step_count):
        loss = task.compute_loss(step)
        loss.backward()
        try:
            optimizer.apply_gradients(step)
        except FloatingPointError as error:
            raise _make_divergence_error(task, optimizer_config, step=step) from error

        completed_step_count = step + 1
        if completed_step_count % checkpoint_interval == 0 or completed_step_count == step_count:
            # This check synchronizes with a GPU, so it does not run at every step.
            if not all(parameter.isfinite().all() for parameter in task.network.parameters()):
                raise _make_divergence_error(task, optimizer_config, step=step)
            task.validate_network(completed_step_count)
            if checkpoint is not None:
                state = TrainingState(
                    completed_step_count, task.network.state_dict(), optimizer.state_dict(), task.state_dict()
                )
                checkpoint.save_state(state)
        if on_progress is not None:
            on_progress(completed_step_count, step_count)
    return first_step


def _restore_checkpoint(checkpoint: CheckpointFile, task: TrainingTask, optimizer: NetworkOptimizer) -> int:
    """Load a valid checkpoint into `task` and `optimizer`, and return its number of completed steps, or else 0."""
    state = checkpoint.load_state(device=next(task.network.parameters()).device)
    if state is None:
        return 0
    task.network.load_state_dict(state.network)
    optimizer.load_state_dict(state.optimizer)
    task.load_state_dict(state.task)
    return state.completed_step_count


def _make_divergence_error(task: TrainingTask, optimizer_config: OptimizerConfig, *, step: int) -> MdatingError:
    return MdatingError(
        f"Training diverged by step {step + 1}: the gradients or parameters are not finite. "
        f"Set {task.config_section}.learning_rate below {optimizer_config.learning_rate:g}."
    )
