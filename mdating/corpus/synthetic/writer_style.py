"""Sample the style of one synthetic writer, which changes with time and varies between writers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdating.corpus.synthetic.alphabet import LETTER_OUTLINES, parse_stroke

# The standard deviation of the noise that is added to `age`, independently for each trait of a writer.
_TRAIT_AGE_STD = 0.06
_POINT_JITTER_STD = 0.02  # In x-heights.
_CORNER_CUTTING_PASSES = 2


class Glyph(NamedTuple):
    """A letter in one writer's style.

    Attributes:
        advance: The distance to the next letter, in pixels.
        strokes: Polylines of shape `(N, 2)`, as x and y in pixels from the letter's origin on the baseline,
            with y downwards.
    """

    advance: float
    strokes: list[np.ndarray]


@dataclass(frozen=True, kw_only=True)
class WriterStyle:
    """The letter forms and the pen of one writer.

    Attributes:
        glyphs: The glyph of each letter.
        line_pitch: The distance between baselines, in pixels.
        x_height: The height of a letter without ascender or descender, in pixels.
        nib_angle: The angle of the nib's edge, in radians counter-clockwise from the horizontal.
        nib_width: The width of the nib, in pixels.
        join_probability: The probability that a letter is joined to the previous one.
    """

    glyphs: dict[str, Glyph]
    line_pitch: float
    x_height: float
    nib_angle: float
    nib_width: float
    join_probability: float


def sample_writer_style(age: float, rng: np.random.Generator) -> WriterStyle:
    """Sample the style of a writer.

    Args:
        age: The writer's position in time, from 0 (upright, angular and heavy) to 1 (slanted, round and joined).
        rng: The writer's random generator.

    Returns:
        The glyphs and the pen parameters, with lengths in pixels.
    """

    def sample_trait(*, early: float, late: float) -> float:
        """Interpolate between a trait's values at age 0 and age 1, at an age that is perturbed for this trait."""
        noise = float(np.clip(rng.normal(), -2, 2))
        trait_age = age + _TRAIT_AGE_STD * noise
        return early + (late - early) * trait_age

    line_pitch = rng.uniform(32, 39)
    x_height = line_pitch * rng.uniform(0.33, 0.37)
    slant = sample_trait(early=-0.05, late=0.42)
    roundness = sample_trait(early=0.04, late=0.25)
    extender_scale = sample_trait(early=0.5, late=1)
    width_scale = sample_trait(early=0.9, late=1.1)

    # Scales and shears row vectors (x, y), and turns y downwards.
    pixel_transform = x_height * np.array([[width_scale, 0], [slant, -1]])
    glyphs = {}
    for letter, outline in LETTER_OUTLINES.items():
        strokes = []
        for stroke in outline.strokes:
            points = _scale_extenders(parse_stroke(stroke), extender_scale)
            points += rng.normal(0, _POINT_JITTER_STD, points.shape)
            strokes.append(_round_corners(points, roundness) @ pixel_transform)
        glyphs[letter] = Glyph(outline.advance * width_scale * x_height, strokes)

    nib_angle = np.radians(sample_trait(early=48, late=20))
    nib_width = x_height * sample_trait(early=0.25, late=0.13)
    join_probability = sample_trait(early=0.05, late=0.9)
    return WriterStyle(
        glyphs=glyphs,
        line_pitch=line_pitch,
        x_height=x_height,
        nib_angle=nib_angle,
        nib_width=nib_width,
        join_probability=join_probability,
    )


def _scale_extenders(points: np.ndarray, scale: float) -> np.ndarray:
    """Scale the ascenders and descenders, which are the parts of a stroke with y outside [0, 1]."""
    x, y = points.T
    body_y = y.clip(0, 1)
    return np.stack([x, body_y + scale * (y - body_y)], axis=1)


def _round_corners(points: np.ndarray, cut_fraction: float) -> np.ndarray:
    """Apply Chaikin's corner cutting. A `cut_fraction` of 0 keeps the corners, and 0.25 gives a smooth curve."""
    for _ in range(_CORNER_CUTTING_PASSES):
        offsets = max(cut_fraction, 0) * np.diff(points, axis=0)
        segment_starts = points[:-1] + offsets
        segment_ends = points[1:] - offsets
        cut_points = np.stack([segment_starts, segment_ends], axis=1).reshape(-1, 2)
        points = np.concatenate([points[:1], cut_points[1:-1], points[-1:]])
    return points
