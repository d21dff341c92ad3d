"""How far a date moves when its page is photographed at half the resolution, or stored in black and white."""

from collections.abc import Callable, Iterator
from itertools import batched

import numpy as np
import torch
from PIL import Image

from benchmarks.reliability.coverage import measure_coverage
from benchmarks.reliability.inputs import BenchmarkInputs
from benchmarks.reliability.rate import Rate
from mdating.inference.results import Dating
from mdating.ink.thresholds import otsu

_MAX_STABLE_SHIFT = 30  # Years.
_BATCH_PAGE_COUNT = 16  # Bounds the number of decoded images in memory.

type _Degradation = Callable[[np.ndarray], Image.Image]


def _halve_resolution(grey: np.ndarray) -> Image.Image:
    image = Image.fromarray(grey)
    return image.resize((image.width // 2, image.height // 2), Image.Resampling.LANCZOS)


def _convert_to_bitonal(grey: np.ndarray) -> Image.Image:
    ink_mask = otsu(torch.from_numpy(grey)[None, None])
    return Image.fromarray(~ink_mask[0, 0].numpy())


_DEGRADATIONS: dict[str, _Degradation] = {"Half resolution": _halve_resolution, "Bitonal": _convert_to_bitonal}


def measure_stability(inputs: BenchmarkInputs) -> Iterator[Rate]:
    """Date degraded copies of the held-out pages.

    Args:
        inputs: The model and the pages.

    Yields:
        The coverage of the original pages. Then, for each degradation, the rate of dates that move by over 30 years,
        that rate among the pages that stay `ok`, and the coverage.
    """
    originals = inputs.held_out_datings
    yield measure_coverage("Original", originals, inputs.held_out_entries)
    for name, degrade in _DEGRADATIONS.items():
        copies = _predict_degraded_pages(inputs, degrade)
        pairs = [pair for pair in zip(originals, copies, strict=True) if pair[0].year is not None]
        ok_pairs = [(original, copy) for original, copy in pairs if original.status == copy.status == "ok"]
        event = f"{name}: moved by over {_MAX_STABLE_SHIFT} years"
        yield Rate.from_outcomes(f"{event}, or undated", (_has_moved(*pair) for pair in pairs))
        yield Rate.from_outcomes(f"{event}, both `ok`", (_has_moved(*pair) for pair in ok_pairs), target="at most 3%")
        yield measure_coverage(name, copies, inputs.held_out_entries)


def _predict_degraded_pages(inputs: BenchmarkInputs, degrade: _Degradation) -> list[Dating]:
    datings = []
    for entries in batched(inputs.held_out_entries, _BATCH_PAGE_COUNT, strict=False):
        datings += inputs.model.predict([degrade(entry.page.read().grey) for entry in entries])
    return datings


def _has_moved(original: Dating, copy: Dating) -> bool:
    if original.year is None or copy.year is None:
        return True
    return abs(copy.year - original.year) > _MAX_STABLE_SHIFT
