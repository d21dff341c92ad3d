"""Detection of two hands on spreads that are composed of two real pages, and false alarms on the real pages."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from benchmarks.reliability.inputs import BenchmarkInputs
from benchmarks.reliability.rate import Rate
from mdating.corpus.calendars import compute_gap
from mdating.corpus.corpus import CorpusEntry
from mdating.inference.model import Model
from mdating.inference.results import Dating
from mdating.inference.two_hands import find_gutters
from mdating.ink.page_analysis.analysis import analyze_page

_MIN_YEAR_GAP = 200  # Between the catalogue dates of the two pages of a composed spread.


class Layout(NamedTuple):
    """An arrangement of two pages in one image.

    Attributes:
        name: The label of its row.
        axis: 0 for side by side, and 1 for one above the other.
        second_page_scale: The size of the second page, relative to that at which the two pages' edges match.
    """

    name: str
    axis: int
    second_page_scale: float


_LAYOUTS = (
    Layout("side by side", 0, 1),
    Layout("side by side, one at 60% of its size", 0, 0.6),
    Layout("one above the other", 1, 1),
)


def measure_spreads(inputs: BenchmarkInputs) -> Iterator[Rate]:
    """Measure the detection of two hands on the held-out pages.

    Args:
        inputs: The model and its held-out pages.

    Yields:
        The rates of `measure_detection`, and then those of `measure_false_alarms`.
    """
    yield from measure_detection(inputs.model, inputs.held_out_entries)
    yield from measure_false_alarms(inputs.held_out_entries, inputs.held_out_datings)


def measure_detection(model: Model, entries: Sequence[CorpusEntry]) -> Iterator[Rate]:
    """Compose spreads of two pages that are at least 200 years apart, and date them.

    Args:
        model: The model.
        entries: Pages of different manuscripts. Each upright one is used at most once.

    Yields:
        The rate of detection for each layout, the rate of confident wrong dates, and the parts' coverage.
    """
    detections = defaultdict(list)
    misleading_outcomes = []
    part_outcomes = []
    for pair, layout in zip(pair_distant_pages(entries), cycle(_LAYOUTS), strict=False):
        first_image, second_image = (Image.fromarray(entry.page.read().grey) for entry in pair)
        (dating,) = model.predict(compose_spread(first_image, second_image, layout))
        years = [entry.dates.midpoint for entry in pair]
        detections[layout.name].append(bool(dating.parts))
        misleading_outcomes.append(dating.status == "ok" and any(map(dating.excludes_year, years)))
        part_outcomes += [not part.excludes_year(year) for part, year in zip(dating.parts, years, strict=False)]

    for layout_name, outcomes in detections.items():
        yield Rate.from_outcomes(f"Two hands, {layout_name}: each is dated", outcomes)
    yield Rate.from_outcomes("Two hands: ok, with an interval that misses one", misleading_outcomes)
    yield Rate.from_outcomes("Two hands: a part's interval holds the middle of its page's date", part_outcomes)


def measure_false_alarms(entries: Sequence[CorpusEntry], datings: Sequence[Dating]) -> Iterator[Rate]:
    """Count the real pages that are divided into two hands. The catalogue gives each one date.

    Args:
        entries: The pages.
        datings: The prediction for each page.

    Yields:
        The rate on spreads, on pages in columns, and on other pages. The kinds are told apart by image shape and by
        `find_gutters`.
    """
    outcomes_by_kind = defaultdict(list)
    for entry, dating in zip(entries, datings, strict=True):
        outcomes_by_kind[_classify_layout(entry)].append(bool(dating.parts))
    for kind, outcomes in sorted(outcomes_by_kind.items()):
        yield Rate.from_outcomes(f"Real {kind}: taken for two hands", outcomes)


def pair_distant_pages(entries: Sequence[CorpusEntry]) -> list[tuple[CorpusEntry, CorpusEntry]]:
    """Pair each of the earlier half of the upright pages with one of the later half.

    Args:
        entries: Dated pages. Those that are wider than high are not used.

    Returns:
        The pairs that are at least 200 years apart. The earlier page is first in every other one.
    """
    upright_entries = [entry for entry in entries if np.less(*entry.page.read().original_size)]
    upright_entries.sort(key=lambda entry: entry.dates.midpoint)
    half_count = len(upright_entries) // 2
    pairs: list[tuple[CorpusEntry, CorpusEntry]] = []
    for earlier, later in zip(upright_entries[:half_count], upright_entries[half_count:], strict=False):
        if compute_gap(earlier.dates, later.dates) >= _MIN_YEAR_GAP:
            pairs.append((later, earlier) if len(pairs) % 2 else (earlier, later))
    return pairs


def compose_spread(first_image: Image.Image, second_image: Image.Image, layout: Layout) -> Image.Image:
    """Paste two grey pages into one image, with no gap between them.

    Args:
        first_image: The left or upper page.
        second_image: The right or lower page, which is rescaled.
        layout: Their arrangement.

    Returns:
        The grey image.
    """
    if layout.axis == 1:
        transposed_images = [image.transpose(Image.Transpose.TRANSPOSE) for image in (first_image, second_image)]
        transposed_spread = compose_spread(transposed_images[0], transposed_images[1], layout._replace(axis=0))
        return transposed_spread.transpose(Image.Transpose.TRANSPOSE)

    height = round(layout.second_page_scale * first_image.height)
    width = round(second_image.width * height / second_image.height)
    background = int(np.median(np.asarray(second_image)))
    spread = Image.new("L", (first_image.width + width, first_image.height), background)
    spread.paste(first_image)
    spread.paste(second_image.resize((width, height)), (first_image.width, (first_image.height - height) // 2))
    return spread


def _classify_layout(entry: CorpusEntry) -> str:
    grey = entry.page.read().grey
    analysis = analyze_page(torch.from_numpy(grey)[None, None])
    gutters = find_gutters(analysis.text_samples) if analysis and analysis.text_samples else []
    if not any(gutter.axis == 0 for gutter in gutters):
        return "pages without a vertical gutter"
    height, width = grey.shape
    return "spreads" if width > height else "pages in columns"
