"""Pages rendered from fonts. They supply print of all kinds, and scripts for which there are no manuscripts."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from torch import Tensor

from mdating.ink.morphing import morph
from mdating.ink.page_analysis.network import SCRIPTS
from mdating.training.networks.binarizer.degradation import (
    Appearance,
    InkCrop,
    add_bleed_through,
    add_specks,
    add_stain,
    generate_parchment,
    simulate_camera,
)
from mdating.training.networks.binarizer.noise_fields import FieldSampler
from mdating.training.networks.page_analysis.fonts import FontFace
from mdating.training.networks.page_analysis.labelled_pages import LabelledPage, label_page
from mdating.training.networks.page_analysis.pen_writing import write_with_pen


class TypesetImages(NamedTuple):
    """One rendered page, in mode "L".

    Attributes:
        clean: Black text on white.
        aged: The same text with the degradation of an old page.
    """

    clean: Image.Image
    aged: Image.Image


def render_typeset_page(face: FontFace, *, seed: int, handwritten: bool = False, size: int = 320) -> TypesetImages:
    """Render a square of random words.

    Args:
        face: The font and script.
        seed: Seed of the words and of the degradation.
        handwritten: Whether to redraw the type so that it looks handwritten.
        size: The width and height, in pixels.

    Returns:
        The clean and the aged page. For 30% of printed pages both are clean, like a modern banner or caption.
    """
    sampler = FieldSampler(f"typeset {seed}", size=size)
    ink = write_with_pen(face, sampler) if handwritten else _to_tensor(_render_text(face, sampler))
    clean = _to_image(1 - ink)
    if not handwritten and sampler.sample_bernoulli(0.3):
        return TypesetImages(clean, aged=clean)
    return TypesetImages(clean, aged=_to_image(_age_page(ink, sampler, seed=seed)))


def generate_labelled_typeset_page(face: FontFace, *, seed: int, handwritten: bool) -> LabelledPage | None:
    """Render an aged page, with the labels of its clean version.

    Args:
        face: The font and script.
        seed: Seed of the words and of the degradation.
        handwritten: Whether to redraw the type so that it looks handwritten.

    Returns:
        The labelled page, or None if no lines are found on it.
    """
    images = render_typeset_page(face, seed=seed, handwritten=handwritten)
    page = label_page(images.clean, script_index=SCRIPTS.index(face.script_class), is_printed=not handwritten)
    if page is None:
        return None
    return replace(page, grey=images.aged.resize(page.grey.size))


def _render_text(face: FontFace, sampler: FieldSampler) -> Image.Image:
    """Render lines that overflow the image on all sides, in white on black."""
    font_size = sampler.uniform(22, 34)
    line_pitch = sampler.uniform(1, 1.5) * font_size
    stroke_width = sampler.choice([0, 0, 0, 0.3, 0.7])
    font = ImageFont.truetype(face.path, font_size)
    image = Image.new("L", (sampler.size, sampler.size))
    draw = ImageDraw.Draw(image)
    for top in np.arange(-font_size / 2, sampler.size, line_pitch):
        line = " ".join(_sample_word(face, sampler) for _ in range(sampler.size // 30))
        if sampler.sample_bernoulli(0.06):
            line = line.upper()
        draw.text((-9, top), line, 255, font, stroke_width=stroke_width)
    return image


def _sample_word(face: FontFace, sampler: FieldSampler) -> str:
    """Sample random letters. Latin script also gets the capitals, numbers and punctuation of captions."""
    word = "".join(sampler.choices(face.letters, k=sampler.randint(2, 9)))
    if face.script != "Latin" or sampler.sample_bernoulli(0.7):
        return word
    number = str(sampler.randint(1, 20000))
    return sampler.choice([word.title(), word.title(), f"{word},", f"{word}.", number, f"/{word}:"])


def _age_page(ink: Tensor, sampler: FieldSampler, *, seed: int) -> Tensor:
    """Print `ink` unevenly on parchment, and add some of the binarizer's degradation."""
    # Blurring and thresholding with noise produces the ragged outlines of type that is pressed into paper.
    blur_filter = ImageFilter.GaussianBlur(sampler.uniform(0.3, 1))
    blurred = _to_tensor(_to_image(ink).filter(blur_filter))
    blurred = blurred * (1 + sampler.uniform(0, 0.25) * sampler.sample_fractal_noise(5))
    threshold = sampler.uniform(0.28, 0.55)
    ink = ((blurred - threshold) * 3 + 0.4).clamp(0, 1)
    ink = morph(ink, displacement=sampler.uniform(0.1, 0.5), radius=10, seed=seed)

    parchment = generate_parchment(sampler)
    ink_depth = sampler.uniform(0.4, 0.95)
    variation = 1 + sampler.uniform(0, 0.2) * sampler.sample_fractal_noise(15)
    density = (ink_depth * variation).clamp(0.1, 1)
    grey = parchment * (1 - ink * density)
    if sampler.sample_bernoulli(0.4):
        verso = InkCrop(grey.roll(9, 2), ink.roll(9, 2))
        grey = add_bleed_through(grey, sampler, appearance=Appearance(parchment, 0.6 * ink_depth), verso=verso)
    if sampler.sample_bernoulli(0.3):
        grey = add_stain(grey, sampler)
        grey = add_specks(grey, sampler, ink_depth=ink_depth)
    return simulate_camera(grey, sampler)


def _to_tensor(image: Image.Image) -> Tensor:
    return torch.from_numpy(np.array(image))[None, None] / 255


def _to_image(values: Tensor) -> Image.Image:
    pixels = (values[0, 0] * 255).round().byte()
    return Image.fromarray(pixels.numpy())
