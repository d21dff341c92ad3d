"""Random distortions of RGB page images. They share no code with the training of the page analysis networks."""

import io
import random
from collections.abc import Callable

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont, ImageOps

from mdating.ink.layout import find_layout
from tests.helpers.page_distortions import add_printed_banner, apply_perspective, crop_text_lines

_MIN_BANNER_FONT_SIZE = 14
_BANNER_COLOURS = (("white", "black"), ("lightgrey", "black"), ("black", "white"))  # Pairs of background and text.
_BORDER_WIDTH = 250
_CHART_COLOURS = ("red", "green", "blue", "yellow", "white", "grey")


def crop_strip(page: Image.Image, *, line_count: int) -> Image.Image:
    """Crop whole lines from the middle of a page's text.

    Args:
        page: The page.
        line_count: Number of lines.

    Returns:
        A strip as wide as the page, or the whole page if it has no evenly spaced lines.
    """
    grey = torch.from_numpy(np.array(page.convert("L")))
    if find_layout(grey[None, None]) is None:
        return page
    return crop_text_lines(page, line_count=line_count)


def _apply_random_tilt(page: Image.Image, generator: random.Random) -> Image.Image:
    angle = generator.choice([-1, 1]) * generator.uniform(5, 20)
    fill_colour = generator.choice(["black", "white"])
    return page.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor=fill_colour)


def _apply_random_perspective(page: Image.Image, generator: random.Random) -> Image.Image:
    inclination = np.radians(generator.uniform(10, 25))
    azimuth = generator.uniform(0, 2 * np.pi)
    return apply_perspective(page, inclination=inclination, azimuth=azimuth)


def _add_random_banner(page: Image.Image, generator: random.Random) -> Image.Image:
    font_size = max(_MIN_BANNER_FONT_SIZE, round(page.width * generator.uniform(0.018, 0.035)))
    background_colour, text_colour = generator.choice(_BANNER_COLOURS)
    extended = add_printed_banner(page, font_size=font_size)
    # The banner is black on white, so its inverse is the mask with which to repaint the text.
    banner_box = (0, page.height, extended.width, extended.height)
    text_mask = ImageOps.invert(extended.crop(banner_box).convert("L"))
    extended.paste(background_colour, banner_box)
    extended.paste(text_colour, banner_box, text_mask)
    return extended


def _add_stamp_and_caption(page: Image.Image, generator: random.Random) -> Image.Image:
    """Draw a round library stamp at a random position, and a typed caption in the top left corner."""
    stamped = page.copy()
    radius = min(page.size) // 10
    center = (generator.uniform(radius, page.width - radius), generator.uniform(radius, page.height - radius))
    draw = ImageDraw.Draw(stamped)
    draw.circle(center, radius, outline="darkred", width=4)
    stamp_font = ImageFont.load_default(radius / 3)
    draw.text(center, "CITY\nLIBRARY\n1884", fill="darkred", font=stamp_font, anchor="mm", align="center")
    draw.rectangle((0, 0, 7 * radius, 0.7 * radius), fill="white")
    caption_font = ImageFont.load_default(radius / 2.7)
    draw.text((9, 9), "Plate XIV. Reduced from the original", fill="black", font=caption_font)
    return stamped


def _add_studio_background(page: Image.Image) -> Image.Image:
    """Add a black border, with a ruler on the left and a colour chart at the top."""
    framed = ImageOps.expand(page, _BORDER_WIDTH, "black")
    draw = ImageDraw.Draw(framed)
    draw.rectangle((40, 250, 160, 1270), fill="white")
    for tick_index in range(100):
        y = 260 + 10 * tick_index
        tick_length = 65 if tick_index % 10 == 0 else 35
        draw.line((40, y, 40 + tick_length, y), fill="black", width=2)
    for patch_index, colour in enumerate(_CHART_COLOURS):
        left = _BORDER_WIDTH + 130 * patch_index
        draw.rectangle((left, 60, left + 120, 180), fill=colour)
    return framed


def _apply_random_scale(page: Image.Image, generator: random.Random) -> Image.Image:
    scale_factor = generator.choice([0.7, 1.5, 3])
    return page.resize((round(page.width * scale_factor), round(page.height * scale_factor)), Image.Resampling.LANCZOS)


def _compress_as_jpeg(page: Image.Image) -> Image.Image:
    buffer = io.BytesIO()
    page.save(buffer, "JPEG", quality=40)
    return Image.open(buffer)


def _duplicate_into_spread(page: Image.Image) -> Image.Image:
    spread = Image.new("RGB", (2 * page.width, page.height))
    spread.paste(page, (0, 0))
    spread.paste(page, (page.width, 0))
    return spread


#: The distortions that should not change a page's date, by the name of their table row.
DISTORTIONS: dict[str, Callable[[Image.Image, random.Random], Image.Image]] = {
    "tilted by 5 to 20°": _apply_random_tilt,
    "in perspective of 10 to 25°": _apply_random_perspective,
    "printed banner": _add_random_banner,
    "stamp and caption": _add_stamp_and_caption,
    "black background, ruler and colour chart": lambda page, _generator: _add_studio_background(page),
    "rescaled by 0.7 to 3": _apply_random_scale,
    "JPEG quality 40": lambda page, _generator: _compress_as_jpeg(page),
    "negative": lambda page, _generator: ImageOps.invert(page),
    "duplicated into a spread": lambda page, _generator: _duplicate_into_spread(page),
}
