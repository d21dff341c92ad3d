"""The page analysis network: its layers, its outputs and its weights file."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mdating.ink.resampling import upsample_bilinear
from mdating.ink.weights_file import write_weights_file
from mdating.io.paths import WEIGHTS_DIRECTORY
from mdating.io.safetensors_reader import read_safetensors
from mdating.layers.blocks import ConvBlock, ResidualBlock, fold_batch_norms
from mdating.layers.initialization import skip_initialization

PAGE_ANALYSIS_WEIGHTS_PATH = WEIGHTS_DIRECTORY / "page_analysis.safetensors"
# The names of the three networks and of the metadata entry, as they are stored in weights files.
COARSE_NETWORK_KEY = "far"
FINE_NETWORK_KEY = "close"
SCRIPT_CLASSIFIER_KEY = "script"
_METADATA_KEY = "survey"

#: Width and height, in input pixels, of the cell that one output describes.
CELL_SIZE = 8
#: The input's height and width must be multiples of this.
INPUT_SIZE_MULTIPLE = 2 * CELL_SIZE
#: The text size (the line pitch that is typical for the letter height) of the fine pass, in pixels.
REFERENCE_TEXT_SIZE = 21
#: The text size that the script classifier reads, in pixels.
CLASSIFIER_TEXT_SIZE = 28
#: Cells from one line to the next at `REFERENCE_TEXT_SIZE`.
CELLS_PER_PITCH = REFERENCE_TEXT_SIZE / CELL_SIZE
# The range of text sizes that the network can measure, in pixels.
MIN_TEXT_SIZE = 5
MAX_TEXT_SIZE = 64

OTHER_SCRIPT = "other"
SCRIPTS = ("Latin", "Greek", "Hebrew", "Arabic", OTHER_SCRIPT)
#: Each named script has one class for each flip: none, mirrored, upside down, and both.
FLIP_COUNT = 4
#: The last class stands for all other scripts, in any flip.
SCRIPT_CLASS_COUNT = FLIP_COUNT * (len(SCRIPTS) - 1) + 1

# The channels of `CellPredictions.content`.
BACKGROUND_CLASS = 0
HANDWRITING_CLASS = 1
PRINT_CLASS = 2

_OUTPUT_CHANNELS = (3, 1, 2, 1, SCRIPT_CLASS_COUNT)  # In the order of the fields of `CellPredictions`.
_MIN_LOCAL_STD = 0.03  # Keeps blank paper and show-through faint after contrast normalization.


class CellPredictions(NamedTuple):
    """The network's outputs, each a float32 tensor of shape (B, C, H / 8, W / 8).

    Attributes:
        content: 3 logits: background, handwriting and print.
        log_size: The logarithm of the text size over `REFERENCE_TEXT_SIZE`.
        direction: The cosine and sine of twice the clockwise angle of the lines.
        negative: The logit of light text on a dark background.
        script: `SCRIPT_CLASS_COUNT` logits, at index `FLIP_COUNT * script_index + flip_index`. They are valid for
            horizontal lines at about the text size that the network was trained for.
    """

    content: Tensor
    log_size: Tensor
    direction: Tensor
    negative: Tensor
    script: Tensor


class PageAnalysisNetwork(nn.Module):
    """A fully convolutional network that describes the text in each cell of 8 × 8 pixels."""

    def __init__(self) -> None:
        super().__init__()
        # These attribute names are the keys of weights files. `fine` ends at 1/8 resolution, and `coarse` at 1/16.
        self.fine = nn.Sequential(
            ConvBlock(1, 16, kernel_size=6, stride=2),
            ConvBlock(16, 32, stride=2),
            ResidualBlock(32, 32),
            ConvBlock(32, 64, stride=2),
            ResidualBlock(64, 64),
        )
        self.coarse = nn.Sequential(
            ConvBlock(64, 128, stride=2),
            ResidualBlock(128, 128),
            ConvBlock(128, 64, kernel_size=1),
        )
        self.merge = nn.Sequential(ResidualBlock(64, 64), ConvBlock(64, 160, kernel_size=1))
        self.head = nn.Linear(160, sum(_OUTPUT_CHANNELS))

    def forward(self, grey: Tensor) -> CellPredictions:
        """Describe each cell of a batch of images.

        Args:
            grey: Float tensor in [0, 1] of shape (B, 1, H, W), with H and W multiples of `INPUT_SIZE_MULTIPLE`.

        Returns:
            The predictions for each cell.
        """
        features = _normalize_contrast(grey).contiguous(memory_format=torch.channels_last)
        features = self.fine(features)
        features = features + F.interpolate(self.coarse(features), scale_factor=2)
        features = self.merge(features)
        outputs = self.head(features.movedim(1, 3))
        outputs = outputs.movedim(3, 1).float()
        return CellPredictions(*outputs.split(_OUTPUT_CHANNELS, 1))


def _normalize_contrast(grey: Tensor) -> Tensor:
    """Subtract the local mean, and divide by the local standard deviation."""
    difference = grey - upsample_bilinear(_compute_local_mean(grey, window=5), CELL_SIZE)
    local_std = _compute_local_mean(difference.square(), window=7).sqrt()
    gain = 1 / (local_std + _MIN_LOCAL_STD)
    return difference * upsample_bilinear(gain, CELL_SIZE)


def _compute_local_mean(values: Tensor, *, window: int) -> Tensor:
    """Compute, for each cell, the mean over the `window` × `window` cells around it."""
    cell_means = F.avg_pool2d(values, CELL_SIZE)
    return F.avg_pool2d(cell_means, window, 1, window // 2, count_include_pad=False)


def save_networks(networks: Mapping[str, PageAnalysisNetwork], path: Path, *, provenance: Mapping[str, object]) -> None:
    """Write the three networks to a weights file.

    Args:
        networks: The networks under `COARSE_NETWORK_KEY`, `FINE_NETWORK_KEY` and `SCRIPT_CLASSIFIER_KEY`.
        path: The file to write.
        provenance: JSON values that record how the networks were trained.

    Raises:
        MdatingError: If the file cannot be written.
    """
    write_weights_file(path, nn.ModuleDict(networks), metadata={_METADATA_KEY: json.dumps(provenance)})


def read_network(path: Path, network_key: str) -> PageAnalysisNetwork:
    """Read one network of a weights file.

    Args:
        path: A file that `save_networks` wrote.
        network_key: `COARSE_NETWORK_KEY`, `FINE_NETWORK_KEY` or `SCRIPT_CLASSIFIER_KEY`.

    Returns:
        The network in float32 on the CPU, in training mode.

    Raises:
        OSError: If the file cannot be read.
        ValueError: If it has no safetensors header.
        safetensors.SafetensorError: If it is corrupt.
        RuntimeError: If its tensors are those of another architecture.
    """
    with skip_initialization():
        network = PageAnalysisNetwork()
    prefix = f"{network_key}."
    tensors = read_safetensors(path).tensors
    state = {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
    network.load_state_dict(state, assign=True)
    return network.float()


@cache
def load_shipped_network(network_key: str, device: torch.device) -> PageAnalysisNetwork:
    """Load a network that ships with mdating for inference, once for each device.

    Args:
        network_key: `COARSE_NETWORK_KEY`, `FINE_NETWORK_KEY` or `SCRIPT_CLASSIFIER_KEY`.
        device: Device of the network.

    Returns:
        The network with its batch norms folded, shared by all callers.
    """
    network = read_network(PAGE_ANALYSIS_WEIGHTS_PATH, network_key).to(device).eval()
    fold_batch_norms(network)
    return network.requires_grad_(False).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
