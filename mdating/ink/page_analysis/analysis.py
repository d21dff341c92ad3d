"""Page analysis in two passes.

The coarse pass runs on the whole page at a low resolution, and estimates the size and angle of its text. The fine pass
runs on the text alone, rotated to horizontal and scaled to `REFERENCE_TEXT_SIZE`. It selects the main text, refines
its geometry, and classifies its orientation. `script_classifier` then classifies the script of the upright text.

The *text size* is the line pitch that is typical for the observed letter height. A *cell* is a square of `CELL_SIZE`
pixels of a network's input. A *flip* is one of four orientations with horizontal lines: upright, mirrored, upside down,
or both mirrored and upside down.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mdating.ink.page_analysis.cell_maps import CellMaps, predict_cell_maps
from mdating.ink.page_analysis.geometry import TextGeometry, estimate_dominant_angle, estimate_text_geometry
from mdating.ink.page_analysis.network import (
    CELL_SIZE,
    CELLS_PER_PITCH,
    COARSE_NETWORK_KEY,
    FINE_NETWORK_KEY,
    FLIP_COUNT,
    MAX_TEXT_SIZE,
    MIN_TEXT_SIZE,
    OTHER_SCRIPT,
    REFERENCE_TEXT_SIZE,
    SCRIPTS,
)
from mdating.ink.page_analysis.result import PageAnalysis, TextSamples
from mdating.ink.page_analysis.script_classifier import compute_script_probabilities
from mdating.ink.page_analysis.text_selection import MainText, project_text_area, select_main_text
from mdating.ink.page_transform import FULL_PAGE_BOX, Box, PageTransform
from mdating.ops.batch_scheduler import PageTask, run_tasks

_MIN_TEXT_AREA = 5  # Square line pitches, or about three words. A page with less has no text.

_COARSE_PASS_PIXELS = 400_000
_COARSE_TEXT_PROBABILITY = 0.6
_COARSE_AREA_FRACTION = 0.3  # Of `_MIN_TEXT_AREA`, which the coarse pass must detect.
_COARSE_LOG_SIZE_TOLERANCE = 0.5
_PRINT_PENALTY = 0.8  # Keeps a printed banner from outweighing the handwriting.
# The weight of a cell by its text size in the network's input. Sizes in the middle of the range are measured best.
_RELIABILITY_TEXT_SIZES = (MIN_TEXT_SIZE, 9, 36, MAX_TEXT_SIZE)
_RELIABILITY_WEIGHTS = (0.3, 1, 1, 0.1)

_MAX_FINE_PASS_PIXELS = 2_000_000
_MAX_FINE_PASS_COUNT = 3
_FINE_PASS_MARGIN = 2.5  # Line pitches around the text of the coarse pass.
# The fine pass undoes a tilt only within this range, in degrees.
_MIN_FINE_PASS_TILT = 3
_MAX_FINE_PASS_TILT = 50
# The fine pass is repeated until it changes the log text size, and the angle in degrees, by less than these.
_LOG_SIZE_TOLERANCE = 0.22
_ANGLE_TOLERANCE = 7

_PRINT_PROBABILITY = 0.3  # Of the fine network, above which `PageAnalysis.is_print` is true.
_MIN_TILT = 1.0  # Degrees. A smaller tilt is not worth resampling the page for.
#: The log-odds that a flip needs over the current orientation, by script. Some scripts' flips are less reliable.
_FLIP_PENALTIES = {"Latin": 0.8, "Hebrew": 0.8, "Greek": 2.0, "Arabic": 1.6, OTHER_SCRIPT: 2.0}


class _TextCells(NamedTuple):
    """The N cells that the coarse pass classifies as text. See `CellMaps` for the values."""

    weights: np.ndarray  # (N,), proportional to the image area of each cell.
    log_text_sizes: np.ndarray  # (N,)
    directions: np.ndarray  # (N,)
    centers: np.ndarray  # (N, 2)


class _CoarseResult(NamedTuple):
    text_size: float  # Pixels of the image.
    angle: float  # Degrees clockwise.
    text_points: np.ndarray  # (N, 2) in image coordinates: the cells with about that text size.
    cells: _TextCells  # The cells of all sizes.


class _FineResult(NamedTuple):
    maps: CellMaps
    main_text: MainText
    geometry: TextGeometry
    angle: float  # Degrees clockwise, in the image.


def analyze_page(
    grey: Tensor, *, region_mask: np.ndarray | None = None, orientation: tuple[int, bool] | None = None
) -> PageAnalysis | None:
    """Estimate the position, size and orientation of a page's main text.

    Args:
        grey: The image, a uint8 tensor of shape (1, 1, H, W).
        region_mask: Bool array of shape (H, W). Text outside it is ignored.
        orientation: The page's clockwise rotation in degrees and whether it is mirrored, if these are known.

    Returns:
        The analysis, or None if the image shows no text.
    """
    (analysis,) = run_tasks([analyze_page_task(grey, region_mask=region_mask, orientation=orientation)])
    return analysis


def analyze_page_task(
    grey: Tensor, *, region_mask: np.ndarray | None = None, orientation: tuple[int, bool] | None = None
) -> PageTask[PageAnalysis | None]:
    """Run `analyze_page` as a task, so that several pages can share their network calls.

    Args:
        grey: The image, a uint8 tensor of shape (1, 1, H, W).
        region_mask: Bool array of shape (H, W). Text outside it is ignored.
        orientation: The page's clockwise rotation in degrees and whether it is mirrored, if these are known.

    Returns:
        A task whose result is the analysis, or None if the image shows no text.
    """
    if orientation is None:
        analysis = yield from _analyze_image(grey, region_mask, detect_orientation=True)
        if analysis is None:
            return None
        orientation = (analysis.transform.rotation, analysis.transform.mirrored)
        if orientation == (0, False):
            return analysis

    # Analyzing the upright image makes the result, and so the date, independent of the image's orientation.
    rotation, mirrored = orientation
    transform = PageTransform(rotation, mirrored, aspect_ratio=grey.shape[-1] / grey.shape[-2])
    if region_mask is not None:
        mask_tensor = torch.from_numpy(region_mask)[None, None]
        region_mask = transform.rectify_image(mask_tensor)[0, 0].numpy()
    analysis = yield from _analyze_image(transform.rectify_image(grey), region_mask, detect_orientation=False)
    if analysis is None:
        return None
    return replace(analysis, transform=transform.compose_transform(analysis.transform))


def _analyze_image(
    grey: Tensor, region_mask: np.ndarray | None, *, detect_orientation: bool
) -> PageTask[PageAnalysis | None]:
    """Run both passes. Without `detect_orientation`, the result has no rotation or mirroring."""
    coarse = yield from _run_coarse_pass(grey, region_mask)
    if coarse is None:
        return None
    fine = yield from _run_fine_pass(grey, region_mask, coarse, allow_rotation=detect_orientation)
    if fine is None:
        return None
    maps, main_text, geometry, angle = fine

    orientation = (0, False)
    if detect_orientation:
        script_logits = maps.average_script_logits(main_text.cells)
        orientation = _estimate_orientation(script_logits, rotation=maps.transform.rotation)

    tilt = float(angle - maps.transform.rotation)
    if abs(tilt) < _MIN_TILT and not any(geometry.keystone):
        tilt = 0
    aspect_ratio = maps.transform.aspect_ratio
    transform = PageTransform(*orientation, tilt=tilt, keystone=geometry.keystone, aspect_ratio=aspect_ratio)

    page_cells = transform.compute_page_size(grey) / geometry.text_size * CELLS_PER_PITCH
    column_count, row_count = np.maximum(1, page_cells).round().astype(int)
    sample_points = transform.to_page_coordinates(coarse.cells.centers)
    return PageAnalysis(
        transform=transform,
        text_area=project_text_area(maps, main_text.cells, transform=transform, shape=(row_count, column_count)),
        text_size=geometry.text_size,
        is_negative=bool(maps.negative_logit[main_text.cells].mean() > 0),
        is_print=main_text.print_probability > _PRINT_PROBABILITY,
        text_samples=TextSamples(sample_points, coarse.cells.weights, coarse.cells.log_text_sizes),
    )


def _run_coarse_pass(grey: Tensor, region_mask: np.ndarray | None) -> PageTask[_CoarseResult | None]:
    """Estimate the size and angle of the main text from the whole image, or return None if it has too little text."""
    base_zoom = min(1.0, math.sqrt(_COARSE_PASS_PIXELS / grey.numel()))
    default_zooms = (base_zoom, base_zoom / 3)
    small_text_zooms = (min(2.0, 2.2 * base_zoom),)
    for zooms in (default_zooms, small_text_zooms):
        cells = yield from _detect_text_cells(grey, region_mask, zooms)
        if len(cells.weights) == 0:
            continue
        log_text_size = np.quantile(cells.log_text_sizes, 0.5, weights=cells.weights, method="inverted_cdf")
        text_pixels = cells.weights.sum() * CELL_SIZE**2
        min_text_pixels = _COARSE_AREA_FRACTION * _MIN_TEXT_AREA * math.exp(2 * log_text_size)
        if text_pixels > min_text_pixels:
            has_main_size = np.abs(cells.log_text_sizes - log_text_size) < _COARSE_LOG_SIZE_TOLERANCE
            angle = estimate_dominant_angle(cells.directions[has_main_size] * cells.weights[has_main_size])
            return _CoarseResult(math.exp(log_text_size), angle, cells.centers[has_main_size], cells)
    return None


def _detect_text_cells(grey: Tensor, region_mask: np.ndarray | None, zooms: Sequence[float]) -> PageTask[_TextCells]:
    """Run the coarse network at each of `zooms`, and concatenate the cells that hold text."""
    transform = PageTransform(aspect_ratio=grey.shape[-1] / grey.shape[-2])
    cells_by_zoom = []
    for zoom in zooms:
        maps = yield from predict_cell_maps(
            grey,
            network_key=COARSE_NETWORK_KEY,
            region_mask=region_mask,
            transform=transform,
            box=FULL_PAGE_BOX,
            zoom=zoom,
        )
        input_log_size = maps.log_text_size + math.log(zoom)
        reliability = np.interp(input_log_size, np.log(_RELIABILITY_TEXT_SIZES), _RELIABILITY_WEIGHTS)
        text_score = maps.text_probability - _PRINT_PENALTY * maps.print_probability
        weights = text_score * reliability * np.abs(maps.direction) / zoom**2
        is_text = maps.text_probability > _COARSE_TEXT_PROBABILITY
        cells_by_zoom.append(
            _TextCells(weights[is_text], maps.log_text_size[is_text], maps.direction[is_text], maps.centers[is_text])
        )
    return _TextCells(*(np.concatenate(arrays) for arrays in zip(*cells_by_zoom, strict=True)))


def _run_fine_pass(
    grey: Tensor, region_mask: np.ndarray | None, coarse: _CoarseResult, *, allow_rotation: bool
) -> PageTask[_FineResult | None]:
    """Refine the coarse size and angle until they converge, or return None if there is too little main text."""
    text_size = coarse.text_size
    angle = coarse.angle
    for _ in range(_MAX_FINE_PASS_COUNT):
        transform = _make_deskew_transform(grey, angle, allow_rotation=allow_rotation)
        maps = yield from predict_cell_maps(
            grey,
            network_key=FINE_NETWORK_KEY,
            region_mask=region_mask,
            transform=transform,
            box=_compute_text_box(grey, coarse.text_points, transform=transform, text_size=text_size),
            zoom=REFERENCE_TEXT_SIZE / text_size,
        )
        main_text = select_main_text(maps)
        if main_text.cells.sum() < _MIN_TEXT_AREA * CELLS_PER_PITCH**2:
            return None

        geometry = estimate_text_geometry(maps, main_text.cells)
        log_size_change = math.log(geometry.text_size / text_size)
        text_size = geometry.text_size
        angle = transform.rotation + transform.tilt + geometry.residual_angle
        if abs(log_size_change) < _LOG_SIZE_TOLERANCE and abs(geometry.residual_angle) < _ANGLE_TOLERANCE:
            break
    return _FineResult(maps, main_text, geometry, angle)


def _make_deskew_transform(grey: Tensor, angle: float, *, allow_rotation: bool) -> PageTransform:
    """Make the transform whose inverse turns lines at `angle` degrees to horizontal, though perhaps upside down."""
    rotation = 0
    if allow_rotation:
        rotation = 90 * (round(angle / 90) % 2)
    tilt = (angle - rotation + 90) % 180 - 90
    if not _MIN_FINE_PASS_TILT < abs(tilt) < _MAX_FINE_PASS_TILT:
        tilt = 0
    return PageTransform(rotation, tilt=tilt, aspect_ratio=grey.shape[-1] / grey.shape[-2])


def _compute_text_box(grey: Tensor, text_points: np.ndarray, *, transform: PageTransform, text_size: float) -> Box:
    """Compute the box of the upright page around `text_points`. Too large a box shrinks around their median."""
    page_points = transform.to_page_coordinates(text_points)
    page_size_in_pitches = transform.compute_page_size(grey) / text_size
    margin = _FINE_PASS_MARGIN / page_size_in_pitches
    top_left = (page_points.min(0) - margin).clip(0, 1)
    bottom_right = (page_points.max(0) + margin).clip(0, 1)

    pixel_count = math.prod((bottom_right - top_left) * page_size_in_pitches * REFERENCE_TEXT_SIZE)
    reduction = math.sqrt(pixel_count / _MAX_FINE_PASS_PIXELS)
    if reduction > 1:
        half_size = (bottom_right - top_left) / reduction / 2
        center = np.median(page_points, axis=0).clip(top_left + half_size, bottom_right - half_size)
        top_left = center - half_size
        bottom_right = center + half_size
    left, top = top_left.tolist()
    right, bottom = bottom_right.tolist()
    return left, top, right, bottom


def _estimate_orientation(script_logits: np.ndarray, *, rotation: int) -> tuple[int, bool]:
    """Return the rotation and mirroring of a page whose lines are horizontal once `rotation` is undone."""
    # The class of other scripts has no flips. It supports all flips equally, which favours the current orientation.
    named_script_logits = script_logits[:-1].reshape(-1, FLIP_COUNT)
    flip_logits = np.logaddexp(np.logaddexp.reduce(named_script_logits), script_logits[-1])

    # A sideways page is as often rotated left as right, so only its mirroring is penalized.
    is_penalized = [0, 1, 0, 1] if rotation else [0, 1, 1, 1]
    script_probabilities = compute_script_probabilities(script_logits)
    penalty = sum(script_probabilities[script] * _FLIP_PENALTIES[script] for script in SCRIPTS)
    flip_scores = flip_logits - np.multiply(is_penalized, penalty)
    flip_index = int(flip_scores.argmax())
    is_upside_down, is_mirrored = divmod(flip_index, 2)
    return rotation + 180 * is_upside_down, bool(is_mirrored)
