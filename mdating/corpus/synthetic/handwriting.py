"""Render pages of synthetic broad-nib handwriting.

A page is determined by the order in which random numbers are drawn. After any change to the pixels, increase
`GENERATOR_VERSION` in `mdating.corpus.synthetic.sample`.
"""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from mdating.corpus.synthetic.alphabet import CONSONANTS, VOWELS
from mdating.corpus.synthetic.writer_style import Glyph, WriterStyle, sample_writer_style

_SUPERSAMPLING_FACTOR = 3  # Text is drawn at this multiple of the resolution, and reduced for anti-aliasing.
_PEN_PATH_WIDTH = 2  # In supersampled pixels.
_NIB_SAMPLE_SPACING = 0.7  # In supersampled pixels.
_BASELINE_SLOPE_STD = 0.003
_LETTER_OFFSET_STD = 0.35  # In pixels, vertically.
_LETTER_DISTORTION_STD = 0.03  # Of each element of a letter's linear transform.

_BLACK_INK = (30, 25, 25)
_BROWN_INK_OFFSET = (60, 32, 8)  # Added to `_BLACK_INK` for the brownest ink.
_STAIN_GRID_SHAPE = (9, 7)
_STAIN_STRENGTH = 0.025
_GRAIN_STRENGTH = 0.03
_BORDER_PROBABILITY = 0.3
_BORDER_COLOUR = (28, 28, 32)  # The dark surface on which a page is photographed.

_INITIAL_LINE_COUNTS = (2, 3, 5)  # The possible heights of a decorated initial.
_INITIAL_TEXT_GAP = 8  # In pixels.
_INITIAL_PALETTE = ((165, 45, 38), (42, 66, 140), (58, 112, 72))  # Red, blue and green.
_GOLD = (200, 160, 70)
_FLOWER_COUNT = 5


class _TextArea(NamedTuple):
    """The edges of the written area, in pixels."""

    left: float
    top: float
    right: float
    bottom: float


def generate_page(age: float, writer: int, seed: int, *, size: tuple[int, int] = (640, 800)) -> Image.Image:
    """Render a page of pseudo-words. The same arguments always produce the same pixels.

    Args:
        age: The position of the page in time, from 0 (upright, angular and heavy script) to 1 (slanted, round
            and joined script).
        writer: The non-negative seed of the personal style, the materials and the layout.
        seed: The non-negative seed of the text and the stains.
        size: The width and the height in pixels.

    Returns:
        An RGB image.
    """
    style = sample_writer_style(age, np.random.default_rng([0, writer]))
    materials_rng = np.random.default_rng([1, writer])
    page_rng = np.random.default_rng([2, writer, seed])

    text_area = _sample_text_area(size, materials_rng)
    background_colour = _sample_background_colour(materials_rng)
    ink_colour = _sample_ink_colour(materials_rng)
    has_border = materials_rng.random() < _BORDER_PROBABILITY
    initial_probability = materials_rng.uniform(0, 0.8)

    page = _render_background(size, background_colour, page_rng)
    draw = ImageDraw.Draw(page)
    initial_size = 0.0
    if page_rng.random() < initial_probability:
        line_count = int(page_rng.choice(_INITIAL_LINE_COUNTS))
        initial_size = min(style.line_pitch * line_count, (text_area.right - text_area.left) / 2)
        _draw_initial(draw, text_area, initial_size, page_rng)

    pen_paths = _PenPathRenderer(style, text_area, size, page_rng).render_text(initial_size=initial_size)
    ink_mask = _apply_nib(pen_paths, style)
    page.paste(ink_colour, mask=ink_mask)
    if has_border:
        width, height = size
        draw.rectangle((0, 0, width - 1, height - 1), outline=_BORDER_COLOUR, width=min(size) // 30)
    return page


def _sample_text_area(size: tuple[int, int], rng: np.random.Generator) -> _TextArea:
    width, height = size
    margin_fractions = rng.uniform(0.08, 0.13, 4)
    left_margin, top_margin, right_margin, bottom_margin = margin_fractions * [width, height, width, height]
    return _TextArea(left_margin, top_margin, width - right_margin, height - bottom_margin)


def _sample_background_colour(rng: np.random.Generator) -> np.ndarray:
    """Sample the RGB colour of parchment."""
    brightness = rng.uniform(0.86, 1.0)
    blue = rng.uniform(180, 215)
    return brightness * np.array([245, 231, blue])


def _sample_ink_colour(rng: np.random.Generator) -> tuple[int, ...]:
    """Sample an RGB colour between black and brown."""
    colour = np.array(_BLACK_INK) + rng.random() * np.array(_BROWN_INK_OFFSET)
    return tuple(int(channel) for channel in colour)


def _render_background(size: tuple[int, int], colour: np.ndarray, rng: np.random.Generator) -> Image.Image:
    """Render a blank page with smooth stains and fine grain."""
    width, height = size
    stain_noise = rng.normal(0, 1, _STAIN_GRID_SHAPE).astype(np.float32)
    stain_image = Image.fromarray(stain_noise).resize(size, Image.Resampling.BICUBIC)
    stains = np.asarray(stain_image)
    brightness = 1 - _STAIN_STRENGTH * stains.clip(-1, 2) ** 2
    brightness -= _GRAIN_STRENGTH * rng.random((height, width), dtype=np.float32)
    channels = []
    for intensity in colour:
        channel_pixels = (brightness * float(intensity)).astype(np.uint8)
        channels.append(Image.fromarray(channel_pixels))
    return Image.merge("RGB", channels)


def _draw_initial(
    draw: ImageDraw.ImageDraw, text_area: _TextArea, reserved_size: float, rng: np.random.Generator
) -> None:
    """Draw an initial O with flowers on a gold-edged square, in the top left corner of `text_area`."""
    background_colour, letter_colour, flower_colour = (_INITIAL_PALETTE[index] for index in rng.permutation(3))
    left = text_area.left
    top = text_area.top
    size = 0.93 * reserved_size
    draw.rectangle((left, top, left + size, top + size), fill=background_colour, outline=_GOLD, width=3)

    letter_box = (left + 0.12 * size, top + 0.08 * size, left + 0.88 * size, top + 0.92 * size)
    draw.ellipse(letter_box, fill=_GOLD, outline=letter_colour, width=round(size / 8))
    for x_fraction, y_fraction in rng.uniform(0.36, 0.64, (_FLOWER_COUNT, 2)):
        draw.circle((left + x_fraction * size, top + y_fraction * size), size / 18, fill=flower_colour)


class _PenPathRenderer:
    """Draws the centre lines of the pen strokes of one page, at the supersampled resolution."""

    def __init__(
        self, style: WriterStyle, text_area: _TextArea, page_size: tuple[int, int], rng: np.random.Generator
    ) -> None:
        self._style = style
        self._text_area = text_area
        self._rng = rng
        width, height = page_size
        self._canvas = Image.new("L", (width * _SUPERSAMPLING_FACTOR, height * _SUPERSAMPLING_FACTOR))
        self._draw = ImageDraw.Draw(self._canvas)

    def render_text(self, *, initial_size: float) -> np.ndarray:
        """Fill the text area with lines of pseudo-words.

        Args:
            initial_size: The edge length in page pixels of the square to leave blank in the top left corner, or 0.

        Returns:
            The opacity of the pen paths, as uint8 of shape `(H, W)` at the supersampled resolution.
        """
        left, top, _right, bottom = self._text_area
        line_pitch = self._style.line_pitch
        for baseline in np.arange(top + 0.7 * line_pitch, bottom, line_pitch):
            is_beside_initial = baseline < top + initial_size
            indent = initial_size + _INITIAL_TEXT_GAP if is_beside_initial else 0
            self._draw_line(left + indent, float(baseline))
        return np.asarray(self._canvas)

    def _draw_line(self, x: float, baseline: float) -> None:
        x_height = self._style.x_height
        slope = self._rng.normal(0, _BASELINE_SLOPE_STD)
        while x < self._text_area.right - x_height:
            x = self._draw_word(x, baseline, slope)
            x += x_height * self._rng.uniform(0.55, 0.9)

    def _draw_word(self, x: float, baseline: float, slope: float) -> float:
        """Draw alternating consonants and vowels from `x`, and return the x at which the word ends."""
        rng = self._rng
        opacity = int(rng.integers(205, 256))
        start_index = rng.integers(2)  # A word starts with a vowel if this is 1.
        stop_index = rng.integers(3, 10)
        join_start = None
        for letter_index in range(start_index, stop_index):
            letters = VOWELS if letter_index % 2 else CONSONANTS
            letter = letters[rng.integers(len(letters))]
            glyph = self._style.glyphs[letter]
            y = baseline + slope * (x - self._text_area.left) + rng.normal(0, _LETTER_OFFSET_STD)
            join_start = self._draw_glyph(glyph, np.array([x, y]), join_start=join_start, opacity=opacity)
            x += glyph.advance * rng.uniform(0.95, 1.05)
            if x > self._text_area.right:
                break
        return x

    def _draw_glyph(
        self, glyph: Glyph, origin: np.ndarray, *, join_start: np.ndarray | None, opacity: int
    ) -> np.ndarray:
        """Draw a glyph, possibly joined to the point `join_start`, and return where the next join would start."""
        x_height = self._style.x_height
        distortion = np.eye(2) + self._rng.normal(0, _LETTER_DISTORTION_STD, (2, 2))
        paths = [stroke @ distortion + origin for stroke in glyph.strokes]
        if join_start is not None and self._rng.random() < self._style.join_probability:
            join_end = origin + x_height * np.array([0.2, -0.65])
            paths.append(np.array([join_start, join_end]))
        for path in paths:
            coordinates = (path * _SUPERSAMPLING_FACTOR).ravel().tolist()
            self._draw.line(coordinates, fill=opacity, width=_PEN_PATH_WIDTH)
        return origin + np.array([0.7 * glyph.advance, -0.1 * x_height])


def _apply_nib(pen_paths: np.ndarray, style: WriterStyle) -> Image.Image:
    """Dilate the pen paths along the nib's edge, for thick and thin strokes, and reduce them to the page size."""
    distances = np.arange(0, style.nib_width * _SUPERSAMPLING_FACTOR, _NIB_SAMPLE_SPACING)
    direction = [-np.sin(style.nib_angle), np.cos(style.nib_angle)]  # As (row, column).
    offsets = np.rint(distances[:, None] * direction).astype(int)
    opacity = pen_paths.copy()
    for offset in np.unique(offsets, axis=0):
        shifted_paths = np.roll(pen_paths, tuple(offset), axis=(0, 1))
        np.maximum(opacity, shifted_paths, out=opacity)
    return Image.fromarray(opacity).reduce(_SUPERSAMPLING_FACTOR)
