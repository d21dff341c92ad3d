"""Training or fine-tuning the script network on dated pages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, override

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from mdating.config.settings import Settings, UserPath
from mdating.features.script.network import DEFAULT_NETWORK_PITCH, DEFAULT_WIDTHS
from mdating.features.script.view import SHIPPED_MODEL_PATH
from mdating.features.script.weights import ScriptWeights, read_script_weights
from mdating.features.view import TrainingProvenance
from mdating.training.networks.checkpoint import CheckpointFile
from mdating.training.networks.loop import ProgressCallback, TrainingTask, run_training_loop
from mdating.training.networks.optimizers import OptimizerConfig
from mdating.training.networks.script.objective import ScriptNetworkWithHeads, make_date_targets
from mdating.training.networks.script.patches import sample_distorted_patches

#: A page's sampling weight is its manuscript's page count to this power, so a long manuscript barely dominates.
_MANUSCRIPT_SIZE_EXPONENT = -0.7
_SEED_STRIDE = 1_000_003  # Separates the per-step seeds of runs with different seeds.


class ScriptTrainingConfig(Settings):
    """The `network` settings: how each script network of a run is trained.

    Attributes:
        steps: The number of steps of each fold's network.
        last_factor: The final network, which the model keeps, is trained for this multiple of `steps`.
        batch: The number of patches per step.
        learning_rate: Muon's peak learning rate. AdamW's is a tenth of it.
        weight_decay: Muon's weight decay.
        widths: The numbers of channels at 1/2, 1/4 and 1/8 of the input's resolution.
        pitch: The line pitch of the network's input, in pixels.
        checkpoint_every: The number of steps between checkpoints.
        initial_weights: The pretrained network to fine-tune: "shipped", a model file or a run directory. If it is
            set, `widths` and `pitch` are ignored. None trains a new network.
    """

    steps: PositiveInt = 4000
    last_factor: float = Field(default=3.5, ge=1)
    batch: int = Field(default=32, ge=2)
    learning_rate: PositiveFloat = 0.02
    weight_decay: float = Field(default=0.02, ge=0)
    widths: tuple[PositiveInt, PositiveInt, PositiveInt] = DEFAULT_WIDTHS
    pitch: int = Field(default=DEFAULT_NETWORK_PITCH, ge=8, le=40)
    checkpoint_every: PositiveInt = 250
    initial_weights: Literal["shipped"] | UserPath | None = None

    @property
    def final_step_count(self) -> int:
        """The number of steps of the final network."""
        return round(self.steps * self.last_factor)

    def load_initial_weights(self) -> ScriptWeights | None:
        """Read the network that `initial_weights` names.

        Returns:
            Its weights, or None if a new network is trained.

        Raises:
            MdatingError: If the file is unreadable or holds no script network.
        """
        if self.initial_weights is None:
            return None
        if self.initial_weights == "shipped":
            return read_script_weights(SHIPPED_MODEL_PATH)
        return read_script_weights(self.initial_weights)


@dataclass(frozen=True)
class TileDataset:
    """The ink tiles and labels of a corpus of N pages.

    Attributes:
        tiles: uint8 tensor of shape (N, 1 + copies, tiles per page, h, w), on the training device.
        date_ranges: Float tensor of shape (N, 2): each page's first and last year.
        manuscripts: Each page's manuscript, or "" if it has none.
        pixel_hashes: Each page's pixel hash.
    """

    tiles: Tensor
    date_ranges: Tensor
    manuscripts: Sequence[str]
    pixel_hashes: Sequence[str]


def train_script_network(
    dataset: TileDataset,
    page_indices: Sequence[int],
    config: ScriptTrainingConfig,
    *,
    seed: int,
    checkpoint_directory: Path | None = None,
    run_key: str = "",
    on_steps: Callable[[int], None] | None = None,
) -> ScriptWeights:
    """Train a script network for `config.steps` steps.

    The final checkpoint is kept, so a repeated call with the same `run_key` trains nothing.

    Args:
        dataset: The tiles of all pages.
        page_indices: The pages to train on. No other page affects the result.
        config: The training settings.
        seed: Seed of the initial parameters and of the batches.
        checkpoint_directory: The directory of the checkpoint. None disables checkpoints.
        run_key: A hash of the training pages, settings and seed, which identifies the checkpoint.
        on_steps: Receives the number of steps completed since its last call, starting with those of the checkpoint.

    Returns:
        The trained network, with the manuscripts and pages that it was trained on.

    Raises:
        MdatingError: If the initial weights cannot be read, or if training diverges.
    """
    initial_weights = config.load_initial_weights()
    task = _ScriptTask(dataset, page_indices, config, initial_weights=initial_weights, seed=seed)
    checkpoint = None
    if checkpoint_directory is not None:
        checkpoint = CheckpointFile(checkpoint_directory, network_name="script", run_key=run_key)
    run_training_loop(
        task,
        OptimizerConfig(learning_rate=config.learning_rate, weight_decay=config.weight_decay),
        step_count=config.steps,
        checkpoint_interval=config.checkpoint_every,
        checkpoint=checkpoint,
        on_progress=None if on_steps is None else _make_increment_reporter(on_steps),
    )

    training_settings = config.model_dump(mode="json", exclude={"initial_weights", "last_factor", "checkpoint_every"})
    training_settings["fine_tuned"] = initial_weights is not None
    return ScriptWeights.from_network(
        task.network.backbone,
        provenance=_collect_provenance(dataset, page_indices, initial_weights),
        training_settings=training_settings,
    )


class _ScriptTask(TrainingTask):
    """Samples pages, then one tile of each page or of one of its copies, and then a patch of each tile."""

    config_section = "network"
    network: ScriptNetworkWithHeads

    def __init__(
        self,
        dataset: TileDataset,
        page_indices: Sequence[int],
        config: ScriptTrainingConfig,
        *,
        initial_weights: ScriptWeights | None,
        seed: int,
    ) -> None:
        device = dataset.tiles.device
        self._batch_size = config.batch
        self._seed = seed
        self._tiles_by_page = dataset.tiles.flatten(1, 2)
        self._page_indices = torch.tensor(page_indices, device=device)
        self._date_targets = make_date_targets(dataset.date_ranges[self._page_indices])

        # A page without a manuscript is a separate class.
        manuscripts = [dataset.manuscripts[index] or dataset.pixel_hashes[index] for index in page_indices]
        _, manuscript_indices, page_counts = np.unique(manuscripts, return_inverse=True, return_counts=True)
        self._manuscript_indices = torch.from_numpy(manuscript_indices).to(device)
        self._sampling_weights = torch.from_numpy(page_counts[manuscript_indices] ** _MANUSCRIPT_SIZE_EXPONENT)

        self.network = ScriptNetworkWithHeads(
            widths=config.widths,
            line_pitch=config.pitch,
            manuscript_count=len(page_counts),
            initial_weights=initial_weights,
            seed=seed,
        )
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @override
    def compute_loss(self, step: int) -> Tensor:
        device = self._tiles_by_page.device
        tiles_per_page = self._tiles_by_page.shape[1]
        generator = torch.Generator().manual_seed(self._seed * _SEED_STRIDE + step)
        # `rows` index the training pages, and `_page_indices` maps them to the pages of the data set.
        rows = self._sampling_weights.multinomial(self._batch_size, replacement=True, generator=generator).to(device)
        tile_indices = torch.randint(tiles_per_page, rows.shape, generator=generator, device="cpu").to(device)
        flat_indices = self._page_indices[rows] * tiles_per_page + tile_indices
        tiles = self._tiles_by_page.flatten(0, 1).index_select(0, flat_indices)
        patches = sample_distorted_patches(tiles, line_pitch=self.network.backbone.line_pitch, generator=generator)
        return self.network.compute_loss(
            patches,
            date_targets=self._date_targets[rows],
            manuscript_indices=self._manuscript_indices[rows],
            generator=generator,
        )


def _make_increment_reporter(on_steps: Callable[[int], None]) -> ProgressCallback:
    """Convert the loop's running totals to increments, which a caller can sum over several networks."""
    reported_step_count = 0

    def report_increment(completed_step_count: int, _total_step_count: int) -> None:
        nonlocal reported_step_count
        on_steps(completed_step_count - reported_step_count)
        reported_step_count = completed_step_count

    return report_increment


def _collect_provenance(
    dataset: TileDataset, page_indices: Sequence[int], initial_weights: ScriptWeights | None
) -> TrainingProvenance:
    """List the manuscripts and pages of this run, and those that the initial weights were trained on."""
    manuscripts = {dataset.manuscripts[index] for index in page_indices}
    pixel_hashes = {dataset.pixel_hashes[index] for index in page_indices}
    if initial_weights is not None:
        manuscripts.update(initial_weights.provenance.manuscripts)
        pixel_hashes.update(initial_weights.provenance.pixel_hashes)
    manuscripts.discard("")
    return TrainingProvenance(sorted(manuscripts), sorted(pixel_hashes))
