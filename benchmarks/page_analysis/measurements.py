"""A Latin model's predictions for distorted Latin pages."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from benchmarks.accuracy import ResultRow, compute_dating_errors
from benchmarks.page_analysis.distortions import DISTORTIONS, crop_strip
from mdating.corpus.calendars import DateRange
from mdating.corpus.corpus import CorpusEntry
from mdating.inference.model import Model
from mdating.inference.results import Dating
from tests.helpers.page_distortions import rotate_page

_MAX_STABLE_CHANGE_YEARS = 30
_STRIP_LINE_COUNTS = (4, 2)
#: Every (degrees clockwise, mirrored) but the upright one.
_ORIENTATIONS = ((90, False), (180, False), (270, False), (0, True), (90, True), (180, True), (270, True))


def measure_latin_pages(model: Model, entries: Sequence[CorpusEntry]) -> Iterator[ResultRow]:
    """Predict the dates of pages without distortion, and under each distortion.

    Args:
        model: A Latin model.
        entries: Dated pages that neither the model nor the page analysis networks were trained on.

    Yields:
        One row for each distortion.
    """
    pages = [_read_rgb_image(entry) for entry in entries]
    true_ranges = [entry.dates for entry in entries]
    page_count = len(pages)

    baseline = model.predict(pages)
    yield ResultRow("undistorted", page_count, f"{_format_errors(baseline, true_ranges)}; {_format_upright(baseline)}")

    datings = _disable_page_analysis(model).predict(pages)
    result = f"{_format_errors(datings, true_ranges)}; {_format_changes(datings, baseline)}"
    yield ResultRow("undistorted, without page analysis", page_count, result)

    yield _measure_orientations(model, pages, baseline)

    for distortion_name, distort in DISTORTIONS.items():
        # Pages are predicted one by one, because all enlarged pages together would need too much memory.
        datings = [model.predict(distort(page, random.Random(seed)))[0] for seed, page in enumerate(pages)]
        yield ResultRow(distortion_name, page_count, _format_changes(datings, baseline))

    for line_count in _STRIP_LINE_COUNTS:
        datings = model.predict([crop_strip(page, line_count=line_count) for page in pages])
        yield ResultRow(f"a strip of {line_count} lines", page_count, _format_errors(datings, true_ranges))


def _read_rgb_image(entry: CorpusEntry) -> Image.Image:
    pixels = entry.page.read(colour=True).colour
    assert pixels is not None
    return Image.fromarray(pixels)


def _disable_page_analysis(model: Model) -> Model:
    preprocessing = model.feature_pipeline.preprocessing.clone(survey=False)
    return replace(model, feature_pipeline=replace(model.feature_pipeline, preprocessing=preprocessing))


def _measure_orientations(model: Model, pages: Sequence[Image.Image], baseline: Sequence[Dating]) -> ResultRow:
    orientations = [_ORIENTATIONS[index % len(_ORIENTATIONS)] for index in range(len(pages))]
    rotated_pages = [
        rotate_page(page, rotation=rotation, mirrored=mirrored)
        for page, (rotation, mirrored) in zip(pages, orientations, strict=True)
    ]
    datings = model.predict(rotated_pages)
    is_corrected = [
        (dating.rotation, dating.mirrored) == orientation
        for dating, orientation in zip(datings, orientations, strict=True)
    ]
    result = f"{np.mean(is_corrected):.0%} corrected; {_format_changes(datings, baseline)}"
    return ResultRow("rotated or mirrored", len(pages), result)


def _format_ok_fraction(datings: Sequence[Dating]) -> str:
    return f"{np.mean([dating.status == 'ok' for dating in datings]):.0%} ok"


def _format_upright(datings: Sequence[Dating]) -> str:
    is_upright = [not dating.rotation and not dating.mirrored for dating in datings]
    return f"{np.mean(is_upright):.0%} not reoriented"


def _format_errors(datings: Sequence[Dating], true_ranges: Sequence[DateRange]) -> str:
    mae, coverage, width = compute_dating_errors(datings, true_ranges)
    return f"{_format_ok_fraction(datings)}; MAE {mae:.1f}, coverage {coverage:.2f}, width {width:.0f}"


def _format_changes(datings: Sequence[Dating], baseline: Sequence[Dating]) -> str:
    """Summarize how far the years are from those of the undistorted pages. A missing year is an infinite change."""
    changes = np.full(len(datings), np.inf)
    for index, (dating, baseline_dating) in enumerate(zip(datings, baseline, strict=True)):
        if dating.year is not None and baseline_dating.year is not None:
            changes[index] = abs(dating.year - baseline_dating.year)
    stable_fraction = np.mean(changes <= _MAX_STABLE_CHANGE_YEARS)
    return f"{stable_fraction:.0%} within {_MAX_STABLE_CHANGE_YEARS} years, median change {np.median(changes):.0f}"
