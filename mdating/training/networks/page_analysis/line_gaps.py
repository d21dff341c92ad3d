"""Widening the gaps between lines of text, so that the networks learn to measure letters and not line spacing."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageDraw

from mdating.training.networks.page_analysis.composition import Composition, TextureSampler
from mdating.training.networks.page_analysis.labelled_pages import BLANK_LABEL

# Values are repeated to weight them. "surface" is the black or white that shows between torn strips of a page.
_GAP_FILLINGS = ("blank", "blank", "ruling", "stave", "stave", "stave", "surface")
_NOTATIONS = ("square", "square", "lozenge", "neume")
_SUPERSAMPLING = 2  # Thin lines are drawn at twice the resolution, which antialiases them.


def widen_line_gaps(composition: Composition, sampler: TextureSampler) -> None:
    """Move the lines apart, and leave the gaps blank, rule them, or fill them with music.

    Args:
        composition: The sample to modify. Lines that move past its bottom are dropped.
        sampler: The source of random numbers.
    """
    size = composition.size
    gap_rows = _find_gap_rows(composition)
    filling = sampler.choice(_GAP_FILLINGS)
    relative_height = sampler.uniform(0.9, 2.5) if filling == "stave" else sampler.sample_log_uniform(0.2, 3)
    gap_height = round(composition.text_size * relative_height)
    gap_level = composition.background_level
    if filling == "surface":
        gap_rows = gap_rows[:: sampler.randint(1, 4)]
        gap_level = sampler.choice([0, 255])

    inserted_rows = np.repeat(gap_rows, gap_height).astype(int)
    grey = _insert_rows(composition.grey, inserted_rows, value=gap_level)
    composition.labels = _insert_rows(composition.labels, inserted_rows, value=BLANK_LABEL)

    width = _SUPERSAMPLING * size
    height = _SUPERSAMPLING * gap_height
    supersampled = grey.resize((width, width), Image.Resampling.NEAREST)
    draw = ImageDraw.Draw(supersampled)
    ink_level = composition.ink_level
    line_level = sampler.randint(ink_level, (ink_level + composition.background_level) // 2)
    for gap_index, gap_row in enumerate(gap_rows):
        top = _SUPERSAMPLING * (gap_row + gap_index * gap_height)
        if filling == "stave":
            _draw_stave(draw, sampler, top=top, height=height, width=width, line_level=line_level, note_level=ink_level)
        elif filling == "ruling":
            _draw_ruling(draw, sampler, top=top, height=height, width=width, line_level=line_level)
    composition.grey = supersampled.reduce(_SUPERSAMPLING)


def _insert_rows(image: Image.Image, row_indices: np.ndarray, *, value: int) -> Image.Image:
    """Insert a row of `value` before each of `row_indices`, and crop the result to the original height."""
    pixels = np.insert(np.asarray(image), row_indices, value, axis=0)
    return Image.fromarray(pixels[: image.height])


def _find_gap_rows(composition: Composition) -> list[int]:
    """Find the rows between lines, as the local minima of the density of vertical edges."""
    radius = max(2, round(0.6 * composition.text_size))
    pixels = np.asarray(composition.grey).astype(int)
    edge_density = np.abs(np.diff(pixels)).mean(1)
    edge_density = np.convolve(edge_density, np.hanning(radius // 2 + 3), "same")
    padded_density = np.pad(edge_density, radius, "edge")
    local_minimum = sliding_window_view(padded_density, 2 * radius + 1).min(1)
    starts_plateau = np.diff(edge_density, prepend=0) != 0
    return np.flatnonzero((edge_density == local_minimum) & starts_plateau).tolist()


def _draw_ruling(
    draw: ImageDraw.ImageDraw, sampler: TextureSampler, *, top: int, height: int, width: int, line_level: int
) -> None:
    """Draw two horizontal lines in a gap, and in a third of cases a vertical line through the whole square image."""
    for y in top + sampler.numpy_generator.uniform(0, height, 2):
        draw.line((0, y, width, y), line_level, sampler.randint(1, 4))
    x = sampler.uniform(0, 3 * width)
    draw.line((x, 0, x, width), line_level, 3)


def _draw_stave(
    draw: ImageDraw.ImageDraw,
    sampler: TextureSampler,
    *,
    top: int,
    height: int,
    width: int,
    line_level: int,
    note_level: int,
) -> None:
    """Draw square notes, lozenges or neumes. Neumes may have one line or none."""
    line_count = sampler.choice([4, 4, 5])
    notation = sampler.choice(_NOTATIONS)
    line_spacing = height / (line_count + 0.6)
    max_note_spacing = sampler.uniform(3, 10)  # In note radii.

    drawn_line_count = sampler.choice([0, 1, line_count]) if notation == "neume" else line_count
    for line_index in range(drawn_line_count):
        left_y = top + (line_index + 0.8) * line_spacing
        right_y = left_y + sampler.uniform(-1, 1)
        thickness = math.ceil(line_spacing * sampler.uniform(0.03, 0.18))
        draw.line((0, left_y, width, right_y), line_level, thickness)

    radius = line_spacing * sampler.uniform(0.25, 0.55)
    relative_stem_width = sampler.uniform(0.3, 1.2) if notation == "lozenge" else 0.25
    stem_width = math.ceil(radius * relative_stem_width)
    position = line_count  # Half-spaces below the top line. The melody is a random walk.
    x = radius * sampler.sample_log_uniform(1.5, max_note_spacing)
    while x < width:
        position = min(max(position + sampler.randint(-2, 2), 0), 2 * line_count - 2)
        y = top + line_spacing * (0.8 + position / 2)
        if notation == "neume":
            segments = sampler.numpy_generator.normal((0.4 * radius, 0), radius, (sampler.randint(2, 4), 2))
            points = segments.cumsum(0) + np.array([x, y])
            draw.line(points.ravel().tolist(), note_level, math.ceil(radius * 0.6))
        elif sampler.sample_bernoulli(0.1):
            ligature_end = x + 5 * radius
            draw.line((x, y, ligature_end, y + line_spacing), note_level, math.ceil(1.6 * radius))
            x = ligature_end
        else:
            is_lozenge = notation == "lozenge" or sampler.sample_bernoulli(0.1)
            draw.regular_polygon((x, y, 1 + 1.2 * radius), 4, 45 if is_lozenge else 0, note_level)
        if sampler.sample_bernoulli(0.4):
            stem_end = y + line_spacing * sampler.uniform(-2, 2.5)
            draw.line((x + radius, y, x + radius, stem_end), note_level, stem_width)
        x += radius * sampler.sample_log_uniform(1.5, max_note_spacing)
