"""Training or fine-tuning the binarizer on pages with ground-truth ink masks."""

import logging
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple, override

import torch
import torch.nn.functional as F
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from mdating.config.settings import Settings
from mdating.ink.binet.unet import STRIDE, UNet
from mdating.ink.binet.weights import BINET_WEIGHTS_PATH, load_binet, save_binet
from mdating.layers.initialization import initialize_parameters, skip_initialization
from mdating.runtime.devices import supports_bfloat16
from mdating.training.networks.binarizer.dataset import BinarizerDataset, load_binarizer_dataset
from mdating.training.networks.binarizer.metrics import BinarizationScores, score_binarizer
from mdating.training.networks.checkpoint import CheckpointFile, compute_run_key
from mdating.training.networks.loop import ProgressCallback, TrainingTask, run_training_loop
from mdating.training.networks.optimizers import OptimizerConfig

logger = logging.getLogger(__name__)

WEIGHTS_FILE_NAME = "binet.safetensors"

#: After this fraction of the steps, batch norm statistics are frozen and the best checkpoint is selected by score.
_FREEZE_FRACTION = 0.7
_BATCH_NORM_MOMENTUM = 0.02
_DICE_WEIGHT = 0.5
_DICE_SMOOTHING_FRACTION = 0.03  # Of a crop's pixels. It keeps the Dice loss of a blank crop finite and small.


class BinarizerTrainingConfig(Settings):
    """The `binet` settings: how the binarizer is trained. The shipped weights were trained with the defaults.

    Attributes:
        steps: The number of training steps.
        batch: The number of crops per step.
        crop: The width and height of a crop, in pixels.
        learning_rate: The peak learning rate, of both Muon and AdamW.
        weight_decay: Muon's weight decay. AdamW has none.
        damaged_share: The fraction of the crops that get synthetic degradation. The others are only rescaled
            and gamma-corrected.
        held_out_share: The fraction of the pages that are held out, to select the best checkpoint.
        checkpoint_every: The number of steps between scoring the held-out pages and saving a checkpoint.
        bfloat16: Whether to train in bfloat16, on a device that supports it natively.
        initial_weights: The network to fine-tune: "shipped" or a weights file. None trains a new network.
        credit: The credit for the training data, which is stored in the weights file.
    """

    steps: PositiveInt = 15000
    batch: PositiveInt = 8
    crop: int = Field(default=192, ge=2 * STRIDE, multiple_of=STRIDE)
    learning_rate: PositiveFloat = 0.004
    weight_decay: float = Field(default=0.03, ge=0)
    damaged_share: float = Field(default=0.75, ge=0, le=1)
    held_out_share: float = Field(default=0.1, gt=0, lt=1)
    checkpoint_every: PositiveInt = 1000
    bfloat16: bool = True
    initial_weights: str | None = None
    credit: str = ""


@dataclass(frozen=True)
class BinarizerTrainingResult:
    """The outcome of a training run. The field names are the keys of its metrics.json.

    Attributes:
        training_pages: The number of pages that crops were sampled from.
        resumed_at: The number of steps that were restored from a checkpoint.
        best_step: The step whose weights were saved.
        held_out: The scores of the saved weights on the held-out pages.
        test: Their scores on the test pages, or None if there are none.
    """

    training_pages: int
    resumed_at: int
    best_step: int
    held_out: BinarizationScores
    test: BinarizationScores | None

    def to_dict(self) -> dict[str, Any]:
        """Convert the result to plain values.

        Returns:
            The fields, as nested dictionaries. The PSNR of a perfect page is infinite.
        """
        return asdict(self)


class _InitialNetwork(NamedTuple):
    network: UNet
    header: dict[str, Any] | None  # The header of the weights file that it was loaded from.


def train_binarizer(
    data_directory: Path,
    output_directory: Path,
    config: BinarizerTrainingConfig,
    *,
    device: torch.device,
    seed: int,
    checkpoint_directory: Path | None = None,
    on_progress: ProgressCallback | None = None,
) -> BinarizerTrainingResult:
    """Train the binarizer, and write the best weights to `output_directory / WEIGHTS_FILE_NAME`.

    An interrupted run resumes if it is started again with the same pages, settings and seed. A finished run deletes its
    checkpoint.

    Args:
        data_directory: Contains `images/` and `masks/` (the same file stems, ink black), directly or within `train/`
            and an optional `test/`. Test pages are scored once, after training.
        output_directory: The directory of the weights file.
        config: The training settings.
        device: The device to train on.
        seed: Seed of the initial parameters and of the crops.
        checkpoint_directory: The directory of the checkpoint. None means `output_directory`.
        on_progress: Receives the numbers of completed and of all steps, at the start and after every step.

    Returns:
        The scores of the weights file.

    Raises:
        MdatingError: If the data or the initial weights are unusable, training diverges, or the weights file cannot be
            written.
    """
    dataset = load_binarizer_dataset(data_directory, held_out_fraction=config.held_out_share)
    network, parent_header = _create_initial_network(config.initial_weights, device=device, seed=seed)
    checkpoint = CheckpointFile(
        checkpoint_directory or output_directory,
        network_name="binet",
        run_key=_compute_binarizer_run_key(dataset, network, config, seed=seed),
    )
    task = _BinarizerTask(network, dataset, config, device=device, seed=seed)
    resumed_step_count = run_training_loop(
        task,
        _make_optimizer_config(config),
        step_count=config.steps,
        checkpoint_interval=config.checkpoint_every,
        checkpoint=checkpoint,
        on_progress=on_progress,
    )

    settings = config.model_dump()
    if config.initial_weights:
        settings["initial_weights"] = Path(config.initial_weights).name  # The file must not record local directories.
    provenance = {
        "command": "python -m mdating.train +experiment=binet data.root=DIR",
        "settings": settings,
        "seed": seed,
        "step": task.best_step,
        "credit": config.credit,
        "fine_tuned_from": parent_header,
    }
    weights_path = output_directory / WEIGHTS_FILE_NAME
    network.load_state_dict(task.best_weights)
    save_binet(network, weights_path, provenance=provenance)
    checkpoint.delete_file()

    # Scoring the reloaded file includes the effect of its rounding to float16.
    saved_network = load_binet(weights_path, device=device).network
    return BinarizerTrainingResult(
        training_pages=len(dataset.training),
        resumed_at=resumed_step_count,
        best_step=task.best_step,
        held_out=score_binarizer(saved_network, dataset.held_out, device=device),
        test=None if dataset.test is None else score_binarizer(saved_network, dataset.test, device=device),
    )


class _BinarizerTask(TrainingTask):
    """Trains on degraded crops, and keeps the weights that score best on the held-out pages."""

    config_section = "binet"
    network: UNet

    def __init__(
        self,
        network: UNet,
        dataset: BinarizerDataset,
        config: BinarizerTrainingConfig,
        *,
        device: torch.device,
        seed: int,
    ) -> None:
        self.network = network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.best_step = 0
        self.best_score = -1.0
        self.best_weights: dict[str, Tensor] = {}
        self._dataset = dataset
        self._config = config
        self._device = device
        self._seed = seed
        self._batch_norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm2d)]
        for batch_norm in self._batch_norms:
            batch_norm.momentum = _BATCH_NORM_MOMENTUM

    @override
    def compute_loss(self, step: int) -> Tensor:
        # This module is imported by every experiment, and crop sampling imports kornia, which is slow.
        from mdating.training.networks.binarizer.crop_sampling import sample_crop_batch

        config = self._config
        crops = sample_crop_batch(
            list(self._dataset.training.values()),
            crop_count=config.batch,
            crop_size=config.crop,
            degraded_fraction=config.damaged_share,
            seed=f"{self._seed}/{step}",
        )
        # Small batches have noisy statistics, so the last steps use the running statistics, as inference does.
        for batch_norm in self._batch_norms:
            batch_norm.train(step / config.steps < _FREEZE_FRACTION)
        uses_bfloat16 = config.bfloat16 and supports_bfloat16(self._device)
        with torch.autocast(self._device.type, torch.bfloat16, enabled=uses_bfloat16):
            logits = self.network(crops.grey.to(self._device))
        return _compute_segmentation_loss(logits, crops.ink.to(self._device))

    @override
    def validate_network(self, completed_step_count: int) -> None:
        """Log the held-out F-measure, and update `best_step`, `best_score` and `best_weights`."""
        score = score_binarizer(self.network, self._dataset.held_out, device=self._device).f_measure
        logger.info("Step %d of %d: held-out F-measure %.2f", completed_step_count, self._config.steps, score)
        # A checkpoint from before the batch norms were frozen is replaced regardless of its score.
        is_best_provisional = self.best_step <= _FREEZE_FRACTION * self._config.steps
        if is_best_provisional or score >= self.best_score:
            self.best_step = completed_step_count
            self.best_score = score
            self.best_weights = {name: tensor.clone() for name, tensor in self.network.state_dict().items()}

    @override
    def state_dict(self) -> dict[str, Any]:
        return {"best_step": self.best_step, "best_score": self.best_score, "best_weights": self.best_weights}

    @override
    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.best_step = state["best_step"]
        self.best_score = state["best_score"]
        self.best_weights = state["best_weights"]


def _compute_segmentation_loss(logits: Tensor, ink: Tensor) -> Tensor:
    """Compute cross-entropy, plus each crop's Dice loss so that sparse and faint text counts in full."""
    probabilities = logits.sigmoid()
    expected_error_count = (probabilities + ink - 2 * probabilities * ink).sum((1, 2, 3))
    smoothing = _DICE_SMOOTHING_FRACTION * ink[0].numel()
    total_ink_count = (probabilities + ink).sum((1, 2, 3))
    dice_loss = expected_error_count / (total_ink_count + smoothing)
    return F.binary_cross_entropy_with_logits(logits, ink) + _DICE_WEIGHT * dice_loss.mean()


def _make_optimizer_config(config: BinarizerTrainingConfig) -> OptimizerConfig:
    return OptimizerConfig(
        learning_rate=config.learning_rate,
        weight_decay=config.weight_decay,
        momentum=0.95,
        newton_schulz_step_count=5,
        update_scaling="match_rms_adamw",
        adamw_rate_divisor=1,
        adamw_weight_decay=0,
        adamw_betas=(0.9, 0.99),
        adamw_name_prefixes=("head",),
        decay_fraction=0.8,
        max_gradient_norm=1.0,
    )


def _create_initial_network(initial_weights: str | None, *, device: torch.device, seed: int) -> _InitialNetwork:
    if initial_weights is None:
        with skip_initialization():
            network = UNet()
        initialize_parameters(network, seed=seed)
        return _InitialNetwork(network.to(device), header=None)
    path = BINET_WEIGHTS_PATH if initial_weights == "shipped" else Path(initial_weights)
    return _InitialNetwork(*load_binet(path, device=device))


def _compute_binarizer_run_key(
    dataset: BinarizerDataset, network: UNet, config: BinarizerTrainingConfig, *, seed: int
) -> str:
    """Hash the initial weights by their values, not by the path of their file."""
    tensors = [*dataset.training.values(), *dataset.held_out.values(), *network.state_dict().values()]
    settings = config.model_dump(mode="json", exclude={"initial_weights"})
    return compute_run_key([settings, seed], (tensor.cpu().numpy() for tensor in tensors))
