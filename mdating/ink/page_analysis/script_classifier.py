"""Classification of a page's script, from tiles of its upright text."""

from collections.abc import Mapping

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from mdating.ink.page_analysis.cell_maps import CellMaps, predict_cell_maps
from mdating.ink.page_analysis.network import (
    CLASSIFIER_TEXT_SIZE,
    FLIP_COUNT,
    OTHER_SCRIPT,
    SCRIPT_CLASSIFIER_KEY,
    SCRIPTS,
)
from mdating.ink.page_transform import FULL_PAGE_BOX, PageTransform
from mdating.ink.resampling import resize_mask
from mdating.ink.tile_sampling import sample_text_tiles
from mdating.ops.batch_scheduler import PageTask

#: The key of the probability of print, which `classify_script` returns next to those of the scripts.
PRINT_LABEL = "print"
_PRINT_PROBABILITY_THRESHOLD = 0.3  # Few handwritten pages exceed this, while some gothic type stays under 0.5.
_TILE_COUNT = 10
_TILE_SIZE = 128  # Pixels of the network's input.
_MIN_TEXT_PROBABILITY = 0.5


def classify_script(grey: Tensor, text_area: Tensor, *, text_size: float) -> PageTask[dict[str, float]]:
    """Estimate the probability of each script, and of print.

    Args:
        grey: The upright text, dark on light: a uint8 tensor of shape (1, 1, H, W).
        text_area: Bool map of shape (1, 1, h, w) that spans `grey`, true on text.
        text_size: The line pitch that is typical for the letters, in pixels of `grey`.

    Returns:
        A task whose result is the probability of each of `SCRIPTS`, which sum to 1, and that of `PRINT_LABEL`.
    """
    maps = yield from _predict_tile_maps(grey, text_area, text_size=text_size)
    text_cells = maps.text_probability > _MIN_TEXT_PROBABILITY
    if not text_cells.any():
        return dict.fromkeys([*SCRIPTS, PRINT_LABEL], 0.0) | {OTHER_SCRIPT: 1.0}

    logits = maps.average_script_logits(text_cells)
    # The network learns flipped Latin handwriting as a stand-in for unknown scripts.
    first_latin_class = FLIP_COUNT * SCRIPTS.index("Latin")
    flipped_latin_classes = slice(first_latin_class + 1, first_latin_class + FLIP_COUNT)
    logits[-1] = np.logaddexp.reduce([logits[-1], *logits[flipped_latin_classes]])
    logits[flipped_latin_classes] = -np.inf

    print_probability = maps.print_probability[text_cells].sum() / maps.text_probability[text_cells].sum()
    return compute_script_probabilities(logits) | {PRINT_LABEL: float(print_probability)}


def is_print(script_probabilities: Mapping[str, float]) -> bool:
    """Return whether a page is classified as print.

    Args:
        script_probabilities: The result of `classify_script`.

    Returns:
        True if the probability of print is over 0.3.
    """
    return script_probabilities.get(PRINT_LABEL, 0) > _PRINT_PROBABILITY_THRESHOLD


def get_most_likely_script(script_probabilities: Mapping[str, float]) -> str:
    """Return the label of a page's most likely script.

    Args:
        script_probabilities: The result of `classify_script`, or an empty mapping.

    Returns:
        `PRINT_LABEL` for print, one of `SCRIPTS` for handwriting, or "" if `script_probabilities` is empty.
    """
    if not script_probabilities:
        return ""
    if is_print(script_probabilities):
        return PRINT_LABEL
    return max(SCRIPTS, key=lambda script: script_probabilities[script])


def compute_script_probabilities(script_logits: np.ndarray) -> dict[str, float]:
    """Apply a softmax, and sum over the flips of each script.

    Args:
        script_logits: Float array of shape (`SCRIPT_CLASS_COUNT`,).

    Returns:
        The probability of each of `SCRIPTS`.
    """
    class_scores = np.exp(script_logits - script_logits.max())
    script_scores = np.add.reduceat(class_scores, range(0, len(script_logits), FLIP_COUNT))
    return dict(zip(SCRIPTS, (script_scores / script_scores.sum()).tolist(), strict=True))


def _predict_tile_maps(grey: Tensor, text_area: Tensor, *, text_size: float) -> PageTask[CellMaps]:
    """Run the classifier on one row of tiles, so that its cost does not depend on the size of the page."""
    zoom = CLASSIFIER_TEXT_SIZE / text_size
    tile_size = round(_TILE_SIZE / zoom)
    height, width = grey.shape[-2:]
    if min(height, width) < tile_size:
        # `sample_text_tiles` would extend the text by reflection, which looks like another script.
        padding = (0, max(0, tile_size - width), 0, max(0, tile_size - height))
        text_area = F.pad(resize_mask(text_area, (height, width)), padding)
        is_image = F.pad(grey.new_ones(height, width, dtype=text_area.dtype), padding)
        grey = F.pad(grey, padding).where(is_image, grey.median())

    tiles = sample_text_tiles(grey, text_area, tile_count=_TILE_COUNT, tile_size=tile_size)
    row = tiles.permute(1, 2, 0, 3).reshape(1, 1, tile_size, -1)
    return predict_cell_maps(
        row,
        network_key=SCRIPT_CLASSIFIER_KEY,
        region_mask=None,
        transform=PageTransform(aspect_ratio=_TILE_COUNT),
        box=FULL_PAGE_BOX,
        zoom=zoom,
    )
