"""Accuracy of the outlier parts that a prediction's explanation marks as earlier or later than their page.

A spliced page is a base image in which one area is replaced by an insert from a page of another date.
"""

import random
from collections.abc import Sequence
from itertools import cycle, permutations
from typing import NamedTuple

import numpy as np

from benchmarks.volumes.manuscripts import Trials, group_by_manuscript
from mdating.corpus.corpus import CorpusEntry
from mdating.inference.explanation import OutlierPart
from mdating.inference.model import Model
from mdating.ink.preprocessing import PreprocessedPage


class _Splice(NamedTuple):
    """Replaces the last `fraction` of a page's rows (`axis` 0) or columns (`axis` 1) with those of another page."""

    axis: int
    fraction: float


class _TextImage(NamedTuple):
    """The preprocessed text area of a page, as a uint8 array of shape (H, W), and the midpoint of its true date."""

    grey: np.ndarray
    year: float


_PAGE_COUNT = 30
_SPLICES = (_Splice(axis=0, fraction=0.5), _Splice(axis=1, fraction=0.5), _Splice(axis=0, fraction=0.3))
_MIN_YEAR_DIFFERENCE = 150  # Between the two pages of a splice.
_MIN_TEXT_SIZE = 500  # In pixels along each axis, which is about 12 lines.


def measure_outlier_parts(model: Model, entries: Sequence[CorpusEntry]) -> Trials:
    """Examine one page each of up to 30 manuscripts, and up to 30 pages that are spliced from two of those.

    Args:
        model: The model.
        entries: Held-out pages.

    Returns:
        Boolean trials, from a fixed seed.
    """
    generator = random.Random(0)
    manuscripts = group_by_manuscript(entries)
    sampled_manuscripts = generator.sample(manuscripts, min(_PAGE_COUNT, len(manuscripts)))
    sampled_entries = [generator.choice(manuscript_entries) for manuscript_entries in sampled_manuscripts]
    predictions = model.examine([entry.page for entry in sampled_entries], evidence=_PAGE_COUNT)
    is_unmarked: list[float] = [not explanation.parts for _, explanation in predictions if explanation is not None]

    image_pairs = [
        (base, insert)
        for base, insert in permutations(_extract_text_images(model, sampled_entries), 2)
        if abs(base.year - insert.year) >= _MIN_YEAR_DIFFERENCE
    ]
    generator.shuffle(image_pairs)
    is_marked: list[float] = []
    has_correct_sign: list[float] = []
    for (base, insert), splice in zip(image_pairs[:_PAGE_COUNT], cycle(_SPLICES)):
        parts = _find_outlier_parts(model, _splice_images(base.grey, insert.grey, splice))
        is_marked.append(len(parts) > 0)
        for part in parts:
            points_toward_insert = part.year_offset * (insert.year - base.year) > 0
            has_correct_sign.append(points_toward_insert == _is_in_insert(part, splice))
    return {
        "Ordinary pages with no marked part": is_unmarked,
        "Spliced pages with a marked part": is_marked,
        "Marked parts with the correct sign": has_correct_sign,
    }


def _extract_text_images(model: Model, entries: Sequence[CorpusEntry]) -> list[_TextImage]:
    """Preprocess the pages, and return the text areas that are large enough to splice."""

    def get_grey_arrays(pages: list[PreprocessedPage]) -> list[np.ndarray]:
        return [page.grey[0, 0].cpu().numpy() for page in pages]

    results = model.feature_pipeline.map_pages([entry.page for entry in entries], get_grey_arrays)
    text_images = []
    for entry, (_, grey) in zip(entries, results, strict=True):
        if grey is not None and min(grey.shape) > _MIN_TEXT_SIZE:
            text_images.append(_TextImage(grey, entry.dates.midpoint))
    return text_images


def _splice_images(base: np.ndarray, insert: np.ndarray, splice: _Splice) -> np.ndarray:
    """Crop both images to their common size, and combine them."""
    common_shape = np.minimum(base.shape, insert.shape)
    height, width = common_shape
    cut_index = round(common_shape[splice.axis] * (1 - splice.fraction))
    base_part, _ = np.split(base[:height, :width], [cut_index], axis=splice.axis)
    _, insert_part = np.split(insert[:height, :width], [cut_index], axis=splice.axis)
    return np.concatenate([base_part, insert_part], axis=splice.axis)


def _find_outlier_parts(model: Model, grey: np.ndarray) -> Sequence[OutlierPart]:
    (prediction,) = model.examine(grey, evidence=1)
    if prediction.explanation is None:
        return ()
    return prediction.explanation.parts


def _is_in_insert(part: OutlierPart, splice: _Splice) -> bool:
    """Tell whether the center of `part`, whose box is in fractions of the page, lies in the replaced area."""
    left, top, right, bottom = part.box
    center = ((top + bottom) / 2, (left + right) / 2)
    return center[splice.axis] > 1 - splice.fraction
