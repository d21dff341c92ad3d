"""Imitation of handwriting in any script: the letters of a font are varied, joined, and redrawn with a pen.

A network that sees foreign scripts only as type learns that whatever is handwritten is Latin. These pages have the
stroke shapes, spacing and irregularity of handwriting in every script, so that only the letter forms differ.
"""

import math
import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from torch import Tensor

from mdating.features.thinning import thin
from mdating.ink.morphing import morph
from mdating.training.networks.binarizer.noise_fields import FieldSampler
from mdating.training.networks.page_analysis.fonts import FontFace

_BODY_HEIGHT = 15  # Of a letter without ascender or descender, in pixels.
_MEASURING_FONT_SIZE = 40
_NIB_RADIUS = 3  # Pixels.
#: Other forms that the letters have in Byzantine minuscule, some of which resemble Latin letters.
_GREEK_VARIANTS = {
    "β": "uϐ",
    "γ": "Γ",
    "ε": "ϵб",
    "η": "hн",
    "θ": "ϑ",
    "κ": "ϰh",
    "ν": "vμ",
    "π": "ϖ",
    "ς": "σϲ",
    "σ": "ϲϛ",
    "υ": "u",
    "φ": "ϕ",
}
#: Latin letters whose uncial form is the minuscule one.
_UNCIAL_LETTERS = "adehmqu"
#: The largest number of accents, breathings or abbreviation marks per letter. Other scripts have the default.
_MAX_MARK_RATES = {"Greek": 0.35, "Latin": 0.08}
_DEFAULT_MAX_MARK_RATE = 0.15
#: The vertices of each mark, in units of the body height.
_MARKS = (
    ((-0.15, 0.2), (0.25, -0.35)),
    ((-0.25, -0.35), (0.2, 0.2)),
    ((-0.4, 0.15), (-0.15, -0.15), (0.2, -0.15), (0.4, 0.15)),
    ((0, -0.2), (0.2, -0.05), (0, 0.2)),
    ((-0.5, 0), (0.5, -0.05)),
)
_SCRAMBLING_TRANSPOSES = (
    Image.Transpose.FLIP_LEFT_RIGHT,
    Image.Transpose.FLIP_TOP_BOTTOM,
    Image.Transpose.ROTATE_180,
    Image.Transpose.ROTATE_90,
    Image.Transpose.ROTATE_270,
)


@dataclass(frozen=True, kw_only=True)
class _WritingStyle:
    """The habits of one generated hand. Lengths are in units of the body height."""

    is_majuscule: bool
    line_pitch: float
    letter_gap: float
    word_gap: float
    letter_width: float  # Relative to the font's.
    slant: float
    irregularity: float  # The standard deviation of each letter's relative size, position and slant.
    ligature_probability: float
    ligature_height: float  # Above the baseline.
    mark_probability: float
    variant_probability: float

    @classmethod
    def from_sampler(cls, sampler: FieldSampler, *, script: str) -> Self:
        is_majuscule = sampler.sample_bernoulli(0.15)
        is_cursive = not is_majuscule and sampler.sample_bernoulli(0.7)
        return cls(
            is_majuscule=is_majuscule,
            line_pitch=sampler.uniform(1.6, 2.4) if is_majuscule else sampler.uniform(2.2, 3.4),
            letter_gap=sampler.uniform(-0.22, 0.05) if is_cursive else sampler.uniform(0, 0.25),
            word_gap=sampler.uniform(0, 1),
            letter_width=sampler.sample_log_uniform(0.8, 1.3),
            slant=sampler.gauss(0.1, 0.17),
            irregularity=sampler.uniform(0.04, 0.14),
            ligature_probability=is_cursive * sampler.uniform(0, 0.7),
            ligature_height=sampler.choice([0.1, 0.5, 0.9, 0.9]),
            mark_probability=sampler.triangular(0, 1, 0.8) * _MAX_MARK_RATES.get(script, _DEFAULT_MAX_MARK_RATE),
            variant_probability=(script == "Greek") * sampler.uniform(0, 0.8),
        )


class _Glyph(NamedTuple):
    image: Image.Image  # White on black, cropped to the ink.
    top: float  # Relative to the baseline, in pixels.
    advance: float  # Pixels.


def write_with_pen(face: FontFace, sampler: FieldSampler) -> Tensor:
    """Fill a square with random words that look handwritten.

    Args:
        face: The font and script.
        sampler: The source of random numbers, whose `size` is the square's width and height.

    Returns:
        The ink coverage, a float32 tensor in [0, 1] of shape (1, 1, size, size).
    """
    style = _WritingStyle.from_sampler(sampler, script=face.script)
    image = _PageWriter(face, style, sampler).write_lines()
    ink = torch.from_numpy(np.array(image))[None, None] / 255
    ink = morph(ink, displacement=sampler.uniform(0.5, 1.3), radius=6, seed=sampler.getrandbits(31))
    ink = morph(ink, displacement=sampler.uniform(0.5, 2), radius=20, seed=sampler.getrandbits(31))
    if sampler.sample_bernoulli(0.25):
        return ink
    return _trace_with_nib(thin(ink > 0.3), sampler)


class _PageWriter:
    """Draws the letters of one page, in white on black."""

    def __init__(self, face: FontFace, style: _WritingStyle, sampler: FieldSampler) -> None:
        self._face = face
        self._style = style
        self._sampler = sampler
        self._font = _load_font(face, is_majuscule=style.is_majuscule)
        self._image = Image.new("L", (sampler.size, sampler.size))
        self._draw = ImageDraw.Draw(self._image)
        self._get_glyph = cache(self._render_glyph)

    def write_lines(self) -> Image.Image:
        size = self._sampler.size
        line_pitch = self._style.line_pitch * _BODY_HEIGHT
        for baseline in np.arange(_BODY_HEIGHT / 2, size + _BODY_HEIGHT, line_pitch).tolist():
            x = -self._sampler.uniform(0, 2 * _BODY_HEIGHT)
            while x < size:
                x = self._write_word(x, baseline) + self._style.word_gap * _BODY_HEIGHT
        return self._image

    def _write_word(self, x: float, baseline: float) -> float:
        """Write a random word from `x`, and return the position after it."""
        sampler = self._sampler
        style = self._style
        letters = sampler.choices(self._face.letters, k=sampler.randint(2, 9))
        if unicodedata.bidirectional(letters[0]) == "AL":
            # The letters of Arabic and Syriac change their form when they are joined.
            letters = ["".join(letters)]
        for index, letter in enumerate(letters):
            if index > 0 and sampler.sample_bernoulli(style.ligature_probability):
                self._draw_ligature(x, baseline)
            width = self._draw_glyph(self._get_glyph(self._select_form(letter)), x, baseline)
            if sampler.sample_bernoulli(style.mark_probability):
                self._draw_mark(x + width * sampler.uniform(0.4, 1.1), baseline)
            x += max(2, width + style.letter_gap * _BODY_HEIGHT)
        return x

    def _select_form(self, letter: str) -> str:
        form = letter
        if self._style.is_majuscule and letter not in _UNCIAL_LETTERS:
            form = letter.upper()
        elif self._sampler.sample_bernoulli(self._style.variant_probability):
            form = self._sampler.choice(_GREEK_VARIANTS.get(letter, letter))
        return form if form in self._face.characters else letter

    def _render_glyph(self, text: str) -> _Glyph:
        left, top, right, bottom = self._font.getbbox(text, anchor="ls")
        image = Image.new("L", (max(1, round(right - left)), max(1, round(bottom - top))))
        ImageDraw.Draw(image).text((-left, -top), text, 255, self._font, anchor="ls")
        advance = max(self._font.getlength(text), image.width / 2)
        if self._style.is_majuscule and text in _UNCIAL_LETTERS:
            zoom = _BODY_HEIGHT / max(1, -self._font.getbbox("x", anchor="ls")[1])
            image = image.resize((round(image.width * zoom), round(image.height * zoom)))
            return _Glyph(image, top * zoom, advance * zoom)
        if self._face.is_scrambled:
            image = image.transpose(self._sampler.choice(_SCRAMBLING_TRANSPOSES))
            return _Glyph(image, self._sampler.choice([top, bottom - image.height]), image.width)
        return _Glyph(image, top, advance)

    def _draw_glyph(self, glyph: _Glyph, x: float, baseline: float) -> float:
        """Draw a glyph with a random size, slant and vertical offset, and return its width."""
        sampler = self._sampler
        style = self._style
        y_zoom = math.exp(sampler.gauss(0, style.irregularity))
        x_zoom = y_zoom * style.letter_width * math.exp(sampler.gauss(0, style.irregularity))
        slant = sampler.gauss(style.slant, style.irregularity)
        height = math.ceil(glyph.image.height * y_zoom)
        margin = math.ceil(abs(slant) * height)
        width = math.ceil(glyph.image.width * x_zoom) + margin
        x_offset = -margin if slant > 0 else 0
        matrix = (1 / x_zoom, slant / x_zoom, x_offset / x_zoom, 0, 1 / y_zoom, 0)
        mask = glyph.image.transform((width, height), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)

        top = glyph.top * y_zoom
        y = baseline + top + sampler.gauss(0, style.irregularity) * _BODY_HEIGHT
        self._image.paste(255, (round(x + x_offset - slant * top), round(y)), mask)
        return glyph.advance * x_zoom

    def _draw_ligature(self, x: float, baseline: float) -> None:
        points = []
        for x_offset in (-0.3, 0.35):
            height = self._sampler.gauss(self._style.ligature_height, 0.15)
            points.append(
                (x + (x_offset + self._style.slant * height) * _BODY_HEIGHT, baseline - height * _BODY_HEIGHT)
            )
        self._draw.line(points, 255, width=2)

    def _draw_mark(self, x: float, baseline: float) -> None:
        center = np.array([x, baseline - self._sampler.uniform(1.35, 1.9) * _BODY_HEIGHT])
        vertices = np.array(self._sampler.choice(_MARKS)) * self._sampler.uniform(0.7, 1.5) * _BODY_HEIGHT
        self._draw.line((center + vertices).ravel().tolist(), 255, width=2)


def _load_font(face: FontFace, *, is_majuscule: bool) -> ImageFont.FreeTypeFont:
    """Load the font at the size that gives its shorter letters a height of `_BODY_HEIGHT`."""
    font = ImageFont.truetype(face.path, _MEASURING_FONT_SIZE)
    letters = face.letters.upper() if is_majuscule else face.letters
    boxes = np.array([font.getbbox(letter) for letter in letters])
    body_height = np.quantile(boxes[:, 3] - boxes[:, 1], 0.3)
    return font.font_variant(size=_MEASURING_FONT_SIZE * _BODY_HEIGHT / max(body_height, 5))


def _trace_with_nib(skeleton: Tensor, sampler: FieldSampler) -> Tensor:
    """Sweep an elliptical nib along a skeleton, with a pressure that varies over the page."""
    length = sampler.sample_log_uniform(0.55, 1.6)
    thickness = max(0.45, length * sampler.uniform(0.25, 1))
    angle = sampler.gauss(0.6, 0.45)
    offsets = np.arange(-_NIB_RADIUS, _NIB_RADIUS + 1)
    along = offsets * math.cos(angle) - offsets[:, None] * math.sin(angle)
    normal = offsets * math.sin(angle) + offsets[:, None] * math.cos(angle)
    nib = np.exp(-((along / length) ** 2 + (normal / thickness) ** 2) / 2)
    # SciPy is many times faster than torch on a single channel.
    density = torch.from_numpy(ndimage.convolve(skeleton[0, 0].float().numpy(), nib))
    pressure = (1 + sampler.uniform(0.05, 0.35) * sampler.sample_noise(sampler.uniform(6, 20))).clamp(min=0.4)
    return (density * pressure / (2.3 * thickness)).clamp(max=1)
