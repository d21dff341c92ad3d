"""Distractors: objects on or around a page that the networks must not classify as its main text.

Each function modifies a `Composition` in place. Sizes are sampled relative to its text size, the line pitch that is
typical for its letter height.
"""

import math

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from mdating.training.networks.page_analysis.composition import (
    INK_AND_BACKGROUND_QUANTILES,
    Composition,
    TextureSampler,
    crop_labelled_page,
)
from mdating.training.networks.page_analysis.labelled_pages import (
    BLANK_LABEL,
    INSERTED_TEXT_LABEL,
    TEXT_LABEL,
    UNKNOWN_LABEL,
    LabelledPage,
)

_INSERTED_LABELS = {BLANK_LABEL: BLANK_LABEL, TEXT_LABEL: INSERTED_TEXT_LABEL}
_INSERTED_LABEL_TABLE = [_INSERTED_LABELS.get(label, UNKNOWN_LABEL) for label in range(256)]
_MAX_OVERHANG = 20  # Pixels by which an object may start beyond the top or left edge.


def add_show_through(composition: Composition, sampler: TextureSampler, *, verso_page: LabelledPage) -> None:
    """Add the text of the page's other side, mirrored, blurred and faint.

    Args:
        composition: The sample to modify.
        sampler: The source of random numbers.
        verso_page: The page to take that text from.
    """
    text_size = composition.text_size
    verso = crop_labelled_page(verso_page, sampler, size=composition.size, text_size=text_size).grey
    verso = verso.filter(ImageFilter.GaussianBlur(text_size * sampler.uniform(0.01, 0.05)))
    mirrored_verso = np.asarray(verso)[:, ::-1]
    transmission = (mirrored_verso / max(1, composition.background_level)).clip(max=1)
    transmission = transmission ** sampler.uniform(0.15, 0.55)
    pixels = np.asarray(composition.grey) * transmission
    composition.grey = Image.fromarray(pixels.astype(np.uint8))


def insert_text_band(
    composition: Composition, sampler: TextureSampler, *, page: LabelledPage, text_size: float
) -> None:
    """Insert a band of other text, like a banner, a caption or a gloss.

    Args:
        composition: The sample to modify.
        sampler: The source of random numbers.
        page: The page to take the text from.
        text_size: The text size of the band, in pixels.
    """
    size = composition.size
    crop = crop_labelled_page(page, sampler, size=size, text_size=text_size)
    center_y = sampler.randrange(size)
    indent = sampler.randrange(size // 2)
    left = indent if sampler.sample_bernoulli(0.3) else 0
    top = center_y - round(text_size * sampler.uniform(1, 3)) // 2
    bottom = center_y + round(text_size * sampler.uniform(1, 3)) // 2

    if sampler.sample_bernoulli(0.4):
        ink_level = composition.ink_level
        background_level = composition.background_level
    else:
        ink_level = 0
        background_level = sampler.randint(170, 255)
    if page.is_printed and sampler.sample_bernoulli(0.2):
        ink_level = 255
        background_level = sampler.randrange(80)
    margin = round(text_size * sampler.uniform(0, 1.2))
    composition.fill_rectangle((0, top - margin, size, bottom + margin), level=background_level)

    pixels = np.asarray(crop.grey)
    source_levels = np.quantile(pixels, INK_AND_BACKGROUND_QUANTILES)
    pixels = np.interp(pixels, source_levels, (ink_level, background_level))
    box = (left, top, size, bottom)
    composition.grey.paste(Image.fromarray(pixels.astype(np.uint8)).crop(box), box)
    composition.labels.paste(crop.labels.point(_INSERTED_LABEL_TABLE).crop(box), box)


def replace_with_blank_surface(composition: Composition, sampler: TextureSampler) -> None:
    """Replace everything by bare papyrus, a blank page with show-through, or the leather or cloth of a binding.

    Args:
        composition: The sample to modify.
        sampler: The source of random numbers.
    """
    if sampler.sample_bernoulli(0.3):
        pixels = _generate_papyrus(composition, sampler)
    elif sampler.sample_bernoulli(0.5):
        pixels = _fade_to_show_through(composition, sampler)
    else:
        pixels = _generate_binding(composition.size, sampler)
    composition.grey = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    composition.labels = Image.new("L", composition.grey.size, BLANK_LABEL)


def _generate_papyrus(composition: Composition, sampler: TextureSampler) -> np.ndarray:
    mean_level = sampler.uniform(90, 190)
    contrast = sampler.uniform(0.06, 0.2)
    return mean_level * (1 + contrast * sampler.sample_fibres(composition.size, text_size=composition.text_size))


def _fade_to_show_through(composition: Composition, sampler: TextureSampler) -> np.ndarray:
    """Blur the text, and reduce its contrast to between 4 and 18 grey levels."""
    sigma = composition.text_size * sampler.uniform(0.04, 0.1)
    blurred = composition.grey.filter(ImageFilter.GaussianBlur(sigma))
    background_level = composition.background_level
    original_contrast = max(30, background_level - composition.ink_level)
    deviation = np.asarray(blurred) - float(background_level)
    return background_level + deviation * sampler.uniform(4, 18) / original_contrast


def _generate_binding(size: int, sampler: TextureSampler) -> np.ndarray:
    """Generate a grainy texture, which in half of all cases repeats like weave or tooling."""
    period = sampler.choice([size, sampler.randint(8, 60)])
    cell_height = sampler.sample_log_uniform(1.5, 12)
    cell_width = sampler.sample_log_uniform(1.5, 12)
    noise = sampler.sample_noise(period, cell_height=cell_height, cell_width=cell_width)
    pattern = np.sin(noise * sampler.uniform(0.5, 4))
    repeat_count = size // period + 1
    texture = np.tile(pattern, (repeat_count, repeat_count))[:size, :size]
    mean_level = sampler.uniform(50, 190)
    return mean_level + sampler.sample_log_uniform(5, 60) * texture


def add_ruler(composition: Composition, sampler: TextureSampler) -> None:
    """Add a ruler, or if its divisions are wide a colour chart.

    Args:
        composition: The sample to modify.
        sampler: The source of random numbers.
    """
    text_size = composition.text_size
    top = sampler.uniform(-_MAX_OVERHANG, composition.size)
    height = text_size * sampler.uniform(1, 4)
    spacing = text_size * sampler.sample_log_uniform(0.15, 2)
    ruler_level = sampler.choice([255, 230, 10])
    composition.fill_rectangle((0, top, composition.size, top + height), level=ruler_level)

    draw = ImageDraw.Draw(composition.grey)
    is_colour_chart = spacing > 0.8 * text_size
    for division_index, x in enumerate(np.arange(0, composition.size, max(spacing, 2))):
        if is_colour_chart:
            draw.rectangle((x, top + 1, x + 0.9 * spacing, top + 0.8 * height), sampler.randrange(256))
        else:
            relative_length = 0.6 if division_index % 5 == 0 else 0.3
            draw.line((x, top, x, top + height * relative_length), 255 - ruler_level, 1 + int(spacing / 6))


def add_stamp(composition: Composition, sampler: TextureSampler) -> None:
    """Add a stamp or a dark seal: two rings, with scribbles for its legend and its device.

    Args:
        composition: The sample to modify.
        sampler: The source of random numbers.
    """
    text_size = composition.text_size
    center = sampler.numpy_generator.uniform(0, composition.size, 2)
    radius = text_size * sampler.uniform(1, 4)
    radii = radius * np.array([1, sampler.uniform(0.6, 1)])
    is_seal = sampler.sample_bernoulli(0.4)
    line_level = sampler.randint(
        composition.ink_level // 2, (composition.ink_level + composition.background_level) // 2
    )
    fill_level = composition.background_level
    if is_seal:
        fill_level = line_level
        line_level += 40
    composition.fill_ellipse((*(center - radii), *(center + radii)), level=fill_level)

    draw = ImageDraw.Draw(composition.grey)
    for ring_scale in (1, sampler.uniform(0.6, 0.9)):
        ring_radii = ring_scale * radii
        draw.ellipse((*(center - ring_radii), *(center + ring_radii)), None, line_level, 1 + int(text_size / 14))
    for angle in np.arange(0, math.tau, sampler.uniform(0.15, 0.4)):
        offset = sampler.choice([0.8, 0.8, 0.35]) * np.array([math.cos(angle), math.sin(angle)])
        points = center + radii * offset + radii * sampler.numpy_generator.uniform(-0.12, 0.12, (4, 2))
        draw.line(points.ravel().tolist(), line_level, 1 + int(text_size / 20))


def add_painted_initial(composition: Composition, sampler: TextureSampler) -> None:
    """Add a rectangle of winding bands, like the tendrils of a painted initial.

    Args:
        composition: The sample to modify.
        sampler: The source of random numbers.
    """
    generator = sampler.numpy_generator
    top_left = generator.integers(-_MAX_OVERHANG, composition.size, 2)
    bottom_right = top_left + composition.text_size * generator.uniform(1.8, 6, 2)
    box = tuple(np.append(top_left, bottom_right).astype(int).tolist())

    # A random palette turns the contours of smooth noise into bands.
    cell_size = composition.text_size * sampler.sample_log_uniform(0.25, 1.2)
    noise = sampler.sample_noise(composition.size, cell_height=cell_size)
    palette = generator.uniform(composition.ink_level / 2, composition.background_level, 7)
    pixels = np.interp(noise, np.linspace(-1.5, 1.5, len(palette)), palette)
    composition.fill_rectangle(box, level=composition.ink_level)
    composition.grey.paste(Image.fromarray(pixels.astype(np.uint8)).crop(box), box)


def add_holes(composition: Composition, sampler: TextureSampler) -> None:
    """Darken the page, and add wormholes or losses that show a white or black surface.

    Args:
        composition: The sample to modify. Text stays labelled under holes that are smaller than a line.
        sampler: The source of random numbers.
    """
    size = composition.size
    hole_size = composition.text_size * sampler.sample_log_uniform(0.5, 4)
    noise = sampler.sample_noise(size, cell_height=hole_size * sampler.uniform(1, 2), cell_width=hole_size)
    noise = noise + 0.3 * sampler.sample_noise(size, cell_height=hole_size / 5)
    hole_mask = Image.fromarray(noise > sampler.uniform(0.3, 1.5))

    darkening_table = np.linspace(0, 255 * sampler.uniform(0.6, 1), 256).astype(int).tolist()
    composition.grey = composition.grey.point(darkening_table)
    composition.grey.paste(sampler.choice([255, 255, 20]), mask=hole_mask)
    if hole_size > composition.text_size:
        composition.labels.paste(BLANK_LABEL, mask=hole_mask)
