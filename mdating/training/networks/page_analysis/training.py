"""Training the three page analysis networks. Each is fine-tuned from the one before: coarse, fine, then script."""

import copy
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple, override

import numpy as np
import torch
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from mdating.config.settings import Settings, UserPath
from mdating.ink.page_analysis.network import (
    COARSE_NETWORK_KEY,
    FINE_NETWORK_KEY,
    PAGE_ANALYSIS_WEIGHTS_PATH,
    SCRIPT_CLASSIFIER_KEY,
    PageAnalysisNetwork,
    read_network,
    save_networks,
)
from mdating.layers.initialization import initialize_parameters, skip_initialization
from mdating.runtime.devices import supports_bfloat16
from mdating.training.networks.checkpoint import CheckpointFile, compute_run_key
from mdating.training.networks.loop import ProgressCallback, TrainingTask, run_training_loop
from mdating.training.networks.optimizers import OptimizerConfig
from mdating.training.networks.page_analysis.dataset import PageAnalysisDataset, load_page_analysis_dataset
from mdating.training.networks.page_analysis.losses import compute_losses
from mdating.training.networks.page_analysis.sample_generator import ScriptSampleGenerator, TrainingSampleGenerator

WEIGHTS_FILE_NAME = "page_analysis.safetensors"


def _wrap_single_path(paths: object) -> object:
    return [paths] if isinstance(paths, str | Path) else paths


class PageAnalysisTrainingConfig(Settings):
    """The `page_analysis` settings: how the page analysis networks are trained.

    Attributes:
        page_list: A CSV file of upright pages, in the format of catalogues/page-analysis.csv.
        fonts: Font files, or directories to search for them. Together they must cover all of `SCRIPTS`.
        generated_pages: The number of pages of generated handwriting.
        typeset_pages: The approximate number of pages to render from `fonts`.
        coarse_steps: The number of steps of the coarse network.
        fine_steps: The number of further steps of the fine network.
        script_steps: The number of further steps of the script classifier.
        script_only: Whether to keep the shipped coarse and fine networks, so that no date changes.
        batch: The number of samples per step.
        learning_rate: Muon's peak learning rate. AdamW's is a tenth of it.
        weight_decay: Muon's weight decay.
        checkpoint_every: The number of steps between checkpoints.
    """

    page_list: UserPath
    fonts: Annotated[tuple[UserPath, ...], BeforeValidator(_wrap_single_path)] = ()
    generated_pages: NonNegativeInt = 40
    typeset_pages: NonNegativeInt = 1800
    coarse_steps: PositiveInt = 9000
    fine_steps: PositiveInt = 10000
    script_steps: PositiveInt = 4000
    script_only: bool = False
    batch: PositiveInt = 16
    learning_rate: PositiveFloat = 0.02
    weight_decay: float = Field(default=0.02, ge=0)
    checkpoint_every: PositiveInt = 1000

    @property
    def total_step_count(self) -> int:
        """The number of steps of all networks that are trained."""
        if self.script_only:
            return self.script_steps
        return self.coarse_steps + self.fine_steps + self.script_steps


@dataclass(frozen=True)
class PageAnalysisTrainingResult:
    """The outcome of a training run. The field names are the keys of its metrics.json.

    Attributes:
        page_counts: The number of labelled pages of each source.
        resumed_at: The number of steps that were restored from checkpoints.
    """

    page_counts: dict[str, int]
    resumed_at: int

    def to_dict(self) -> dict[str, Any]:
        """Convert the result to JSON values.

        Returns:
            The fields, by name.
        """
        return asdict(self)


class _Stage(NamedTuple):
    """How one of the networks is trained."""

    step_count: int
    fine_pass_fraction: float  # Of the samples.
    script_loss_weight: float
    generator_type: type[TrainingSampleGenerator] = TrainingSampleGenerator


def train_page_analysis(
    data_directory: Path,
    output_directory: Path,
    config: PageAnalysisTrainingConfig,
    *,
    device: torch.device,
    seed: int,
    checkpoint_directory: Path | None = None,
    on_progress: ProgressCallback | None = None,
) -> PageAnalysisTrainingResult:
    """Train the networks, and write them to `output_directory / WEIGHTS_FILE_NAME`.

    An interrupted run resumes if it is started again with the same pages, settings and seed. A finished run deletes its
    checkpoints.

    Args:
        data_directory: The directory that the paths in `config.page_list` are relative to.
        output_directory: The directory of the weights file.
        config: The training settings.
        device: The device to train on.
        seed: Seed of the initial parameters and of the samples.
        checkpoint_directory: The directory of the checkpoints. None means `output_directory`.
        on_progress: Receives the numbers of completed and of all steps, counted over all networks.

    Returns:
        A summary of the run.

    Raises:
        MdatingError: If the pages or fonts are unusable, training diverges, or the weights file cannot be written.
    """
    dataset = load_page_analysis_dataset(
        data_directory,
        page_list=config.page_list,
        font_paths=config.fonts,
        generated_page_count=config.generated_pages,
        typeset_page_count=config.typeset_pages,
    )
    # Paths are excluded: the run key hashes the pages themselves, and the weights file must not record local paths.
    settings = config.model_dump(mode="json", exclude={"page_list", "fonts", "checkpoint_every"})
    page_metadata = [(page.script_index, page.is_printed) for page in dataset.pages]
    run_key = compute_run_key([settings, seed, dataset.sources, page_metadata], _iterate_page_arrays(dataset))
    stages = {
        COARSE_NETWORK_KEY: _Stage(config.coarse_steps, fine_pass_fraction=0.58, script_loss_weight=1),
        FINE_NETWORK_KEY: _Stage(config.fine_steps, fine_pass_fraction=0.95, script_loss_weight=3),
        SCRIPT_CLASSIFIER_KEY: _Stage(
            config.script_steps, fine_pass_fraction=1, script_loss_weight=6, generator_type=ScriptSampleGenerator
        ),
    }

    network = _create_initial_network(seed=seed)
    trained_networks = {}
    if config.script_only:
        for network_key in (COARSE_NETWORK_KEY, FINE_NETWORK_KEY):
            trained_networks[network_key] = read_network(PAGE_ANALYSIS_WEIGHTS_PATH, network_key)
            del stages[network_key]
        network = copy.deepcopy(trained_networks[FINE_NETWORK_KEY])
    network.to(device, torch.float32, memory_format=torch.channels_last)  # type: ignore[call-overload]
    checkpoints = []
    previous_step_count = 0
    resumed_step_count = 0
    for network_key, stage in stages.items():
        checkpoint = CheckpointFile(
            checkpoint_directory or output_directory, network_name=f"page_analysis-{network_key}", run_key=run_key
        )
        checkpoints.append(checkpoint)
        resumed_step_count += run_training_loop(
            _PageAnalysisTask(network, dataset, stage, batch_size=config.batch, seed=seed),
            OptimizerConfig(learning_rate=config.learning_rate, weight_decay=config.weight_decay),
            step_count=stage.step_count,
            checkpoint_interval=config.checkpoint_every,
            checkpoint=checkpoint,
            on_progress=_offset_progress(on_progress, offset=previous_step_count, total=config.total_step_count),
        )
        trained_networks[network_key] = copy.deepcopy(network)
        previous_step_count += stage.step_count

    provenance = {"page_counts": dataset.page_counts, "settings": settings, "seed": seed}
    save_networks(trained_networks, output_directory / WEIGHTS_FILE_NAME, provenance=provenance)
    for checkpoint in checkpoints:
        checkpoint.delete_file()
    return PageAnalysisTrainingResult(page_counts=dataset.page_counts, resumed_at=resumed_step_count)


class _PageAnalysisTask(TrainingTask):
    """Trains one network on a stream of generated samples."""

    config_section = "page_analysis"
    network: PageAnalysisNetwork

    def __init__(
        self, network: PageAnalysisNetwork, dataset: PageAnalysisDataset, stage: _Stage, *, batch_size: int, seed: int
    ) -> None:
        self.network = network
        self._stage = stage
        self._batch_size = batch_size
        # Adding the step count gives the stages different streams.
        self._generator = stage.generator_type(dataset.pages, dataset.sampling_weights, seed=seed + stage.step_count)

    @override
    def compute_loss(self, step: int) -> Tensor:
        device = self.network.head.weight.device
        samples = self._generator.generate_batch(self._batch_size, fine_pass_fraction=self._stage.fine_pass_fraction)
        grey = torch.from_numpy(np.stack([sample.grey for sample in samples])).to(device)[:, None]
        with torch.autocast(device.type, torch.bfloat16, enabled=supports_bfloat16(device)):
            predictions = self.network(grey)
        losses = compute_losses(predictions, samples)
        return losses.layout + self._stage.script_loss_weight * losses.script

    @override
    def state_dict(self) -> dict[str, Any]:
        return self._generator.state_dict()

    @override
    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._generator.load_state_dict(state)


def _create_initial_network(*, seed: int) -> PageAnalysisNetwork:
    with skip_initialization():
        network = PageAnalysisNetwork()
    initialize_parameters(network, seed=seed)
    return network


def _iterate_page_arrays(dataset: PageAnalysisDataset) -> Iterator[np.ndarray]:
    for page in dataset.pages:
        yield np.asarray(page.grey)
        yield np.asarray(page.labels)


def _offset_progress(on_progress: ProgressCallback | None, *, offset: int, total: int) -> ProgressCallback:
    """Make a callback that reports the progress of one stage as that of the whole run."""

    def report_progress(completed_step_count: int, _stage_step_count: int) -> None:
        if on_progress is not None:
            on_progress(offset + completed_step_count, total)

    return report_progress
