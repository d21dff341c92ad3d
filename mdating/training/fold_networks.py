"""Training a script network for each outer fold, so that no network has seen the manuscripts that it is scored on.

The script network maps tiles, which are small crops of a page's writing, to one embedding for the page.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import torch
import xxhash
from torch import Tensor

from mdating.config.settings import compute_fingerprint
from mdating.errors import MdatingError
from mdating.evaluation.splits import make_validation_folds
from mdating.features.extraction.cache import FeatureCache
from mdating.features.script.network import compute_page_embeddings
from mdating.features.script.tiles import TILE_SHAPE
from mdating.features.script.view import ScriptTileView
from mdating.features.script.weights import ScriptWeights
from mdating.io.paths import resolve_writable_cache
from mdating.models.feature_dataset import FeatureDataset, Fold
from mdating.training.dataset import TrainingDataset
from mdating.training.experiment import Experiment
from mdating.training.networks.script.training import ScriptTrainingConfig, TileDataset, train_script_network

SCRIPT_VIEW_NAME = "script"

#: Part of every cache key. Increment it when the same tiles and settings would train a different network.
_CACHE_VERSION = 1

#: The settings that the key of a checkpoint omits. They change no weights, or enter the key in another form.
_UNKEYED_SETTINGS = {"checkpoint_every", "initial_weights", "last_factor"}

_BYTES_PER_GIGABYTE = 1e9
_MAX_TILE_GIGABYTES = 8

#: Pages in one forward pass on a GPU. A CPU takes one page at a time.
_GPU_BATCH_SIZE = 64


class TrainedNetwork(NamedTuple):
    """A script network and the features that it computes.

    Attributes:
        weights: The network's weights.
        samples: All pages, with the network's embeddings as the `script` view, and its training pages marked as seen.
    """

    weights: ScriptWeights
    samples: FeatureDataset


def check_tile_memory(experiment: Experiment, page_count: int) -> None:
    """Check that the tiles of a corpus, which network training holds on the device, stay within the memory limit.

    Args:
        experiment: An experiment that trains the script network.
        page_count: Number of pages in the corpus.

    Raises:
        MdatingError: If the tiles would take more than 8 GB.
    """
    feature_pipeline = experiment.feature_pipeline
    tile_view = cast(ScriptTileView, feature_pipeline.views[SCRIPT_VIEW_NAME])
    samples_per_page = 1 + feature_pipeline.augmentation.copies
    tile_count = page_count * samples_per_page * tile_view.tiles
    gigabytes = tile_count * math.prod(TILE_SHAPE) / _BYTES_PER_GIGABYTE
    if gigabytes > _MAX_TILE_GIGABYTES:
        raise MdatingError(
            f"The tiles of {page_count} pages require {gigabytes:.0f} GB, which exceeds the limit of "
            f"{_MAX_TILE_GIGABYTES} GB: lower features.script.tiles or augmentation.copies."
        )


@dataclass(frozen=True)
class FoldNetworkTrainer:
    """Trains script networks on a dataset whose `script` view holds tiles, and replaces the tiles with embeddings.

    Attributes:
        dataset: The pages, with tiles as their `script` view.
        config: The training settings.
        seed: The seed of the networks and of the validation folds.
        cache: Stores the embeddings. Checkpoints go to its sibling directory `checkpoints`. If None, nothing is stored.
        on_steps: Called with the number of training steps that were completed since its last call.
    """

    dataset: TrainingDataset
    config: ScriptTrainingConfig
    seed: int
    cache: FeatureCache | None = None
    on_steps: Callable[[int], None] | None = None

    def compute_fold_features(self, fold: Fold, *, validation_fold_count: int) -> FeatureDataset:
        """Compute all pages' features with the network of one outer fold.

        Args:
            fold: The outer fold.
            validation_fold_count: See `train_fold_network`.

        Returns:
            All pages, with the network's embeddings as the `script` view.
        """
        return self.train_fold_network(fold, validation_fold_count=validation_fold_count).samples

    def train_fold_network(self, fold: Fold, *, validation_fold_count: int) -> TrainedNetwork:
        """Train the network of one outer fold, and compute all pages' features with it.

        One validation fold is also withheld from the network. A network overfits its training pages,
        so only the withheld pages can select the estimator's hyperparameters and calibrate it.

        Args:
            fold: The outer fold.
            validation_fold_count: The withheld pages are one of this many folds of `fold.train`.

        Returns:
            The network, and all pages' features.
        """
        samples = self.dataset.samples
        labels = samples.select_features([], include_augmented=False)
        labels = replace(labels, seen_by_network=samples.seen_by_network)
        train_labels = labels.select_training_set(fold.train)
        validation_fold = make_validation_folds(train_labels, validation_fold_count, seed=self.seed)[0]
        network = self._train_network(fold.train[validation_fold.train], self.config)
        return TrainedNetwork(network.weights, replace(network.samples, has_reserved_fold=True))

    def train_final_network(self) -> TrainedNetwork:
        """Train the network that the model keeps, on all pages and for `config.final_step_count` steps.

        Returns:
            The network, and all pages' features.
        """
        samples = self.dataset.samples
        all_indices = torch.arange(len(samples), device=samples.device)
        return self._train_network(all_indices, self.config.clone(steps=self.config.final_step_count))

    def _train_network(self, train_indices: Tensor, config: ScriptTrainingConfig) -> TrainedNetwork:
        samples = self.dataset.samples
        manuscripts = [entry.manuscript or "" for entry in self.dataset.entries]
        tile_dataset = TileDataset(
            samples.features[SCRIPT_VIEW_NAME], samples.ranges, manuscripts, self.dataset.pixel_hashes
        )
        checkpoint_directory = None
        if self.cache:
            checkpoint_directory = resolve_writable_cache(self.cache.directory.parent / "checkpoints")
        page_indices = train_indices.tolist()
        weights = train_script_network(
            tile_dataset,
            page_indices,
            config,
            seed=self.seed,
            checkpoint_directory=checkpoint_directory,
            run_key=self._compute_run_key(tile_dataset, page_indices, config),
            on_steps=self.on_steps,
        )

        empty_mask = torch.zeros(len(samples), dtype=torch.bool, device=samples.device)
        pretraining_mask = samples.seen_by_network.get(SCRIPT_VIEW_NAME, empty_mask)
        seen_mask = pretraining_mask.index_fill(0, train_indices, True)
        network_samples = replace(
            samples,
            features=samples.features | {SCRIPT_VIEW_NAME: self._compute_embeddings(weights, tile_dataset)},
            seen_by_network=samples.seen_by_network | {SCRIPT_VIEW_NAME: seen_mask},
        )
        return TrainedNetwork(weights, network_samples)

    def _compute_embeddings(self, weights: ScriptWeights, tile_dataset: TileDataset) -> Tensor:
        """Compute the embeddings `(N, 1 + copies, D)` of all pages, or load them from the cache."""
        tiles = tile_dataset.tiles
        cache_key = compute_fingerprint(_CACHE_VERSION, _hash_weights(weights), _hash_page_tiles(tiles))
        if self.cache:
            cached_embeddings = self.cache.load_array(cache_key)
            if cached_embeddings is not None:
                return torch.from_numpy(cached_embeddings).to(tiles.device)

        network = weights.get_inference_network(tiles.device)
        batch_size = 1 if tiles.device.type == "cpu" else _GPU_BATCH_SIZE
        batches = tiles.flatten(0, 1).split(batch_size)
        embeddings = torch.cat([compute_page_embeddings(network, batch) for batch in batches])
        embeddings = embeddings.unflatten(0, tiles.shape[:2])
        if self.cache:
            self.cache.save_array(cache_key, embeddings.cpu().numpy())
        return embeddings

    def _compute_run_key(self, tile_dataset: TileDataset, page_indices: list[int], config: ScriptTrainingConfig) -> str:
        """Hash everything that determines a network's weights."""
        initial_weights = config.load_initial_weights()
        initial_weights_hash = _hash_weights(initial_weights) if initial_weights else None
        return compute_fingerprint(
            _CACHE_VERSION,
            config.model_dump(mode="json", exclude=_UNKEYED_SETTINGS),
            initial_weights_hash,
            self.seed,
            tile_dataset.tiles.device.type,
            _hash_page_tiles(tile_dataset.tiles[index] for index in page_indices),
            [(tile_dataset.manuscripts[index], tile_dataset.pixel_hashes[index]) for index in page_indices],
            tile_dataset.date_ranges[page_indices].tolist(),
        )


def _hash_weights(weights: ScriptWeights) -> str:
    return xxhash.xxh3_128_hexdigest(weights.content)


def _hash_page_tiles(tiles_by_page: Iterable[Tensor]) -> list[str]:
    return [xxhash.xxh3_128_hexdigest(tiles.cpu().numpy().data) for tiles in tiles_by_page]
