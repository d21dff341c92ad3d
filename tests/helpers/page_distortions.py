"""Distortions of page images, made with Pillow and independent of the code that trains the page analysis networks."""

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont, ImageOps

from mdating.ink.layout import find_layout

#: The factor by which `apply_perspective` zooms out, so that the page stays inside the image.
PERSPECTIVE_ZOOM_OUT = 1.15
_BANNER_TEXT = (
    "University Library, Department of Manuscripts\nMS Add. 4721, folio 12 recto\nhttps://example.org/ms/4721"
)


def rotate_page(page, *, rotation, mirrored=False):
    """Mirror a page left to right if `mirrored`, and then rotate it clockwise by `rotation` degrees."""
    if mirrored:
        page = ImageOps.mirror(page)
    return page.rotate(-rotation, expand=True)


def apply_perspective(page, *, inclination, azimuth):
    """Photograph a page from `inclination` radians off its normal, with its side at `azimuth` radians receding.

    The focal length is the page's diagonal.
    """
    direction = np.array([np.cos(azimuth), np.sin(azimuth)])
    camera = np.eye(3)
    camera[:2, :2] -= (1 - np.cos(inclination)) * np.outer(direction, direction)
    camera[2, :2] = direction * np.sin(inclination) / np.hypot(*page.size)
    centering = np.array([[1, 0, page.width / 2], [0, 1, page.height / 2], [0, 0, 1]])
    zoom_out = np.diag([PERSPECTIVE_ZOOM_OUT, PERSPECTIVE_ZOOM_OUT, 1])
    output_to_input = centering @ np.linalg.inv(camera) @ zoom_out @ np.linalg.inv(centering)
    coefficients = (output_to_input / output_to_input[2, 2]).ravel()[:8].tolist()
    return page.transform(page.size, Image.Transform.PERSPECTIVE, coefficients, Image.Resampling.BICUBIC)


def add_printed_banner(page, *, font_size):
    """Extend a page downward by three printed lines in black on white, as libraries do."""
    extended = ImageOps.expand(page, (0, 0, 0, 5 * font_size), "white")
    position = (font_size, page.height + font_size / 2)
    ImageDraw.Draw(extended).text(position, _BANNER_TEXT, "black", ImageFont.load_default(font_size))
    return extended


def crop_text_lines(page, *, line_count):
    """Crop `line_count` whole lines from the middle of a page's text."""
    grey = torch.from_numpy(np.array(page.convert("L")))
    layout = find_layout(grey[None, None])
    text_widths = layout.area.sum(1).numpy()
    row_positions = np.linspace(0, page.height, len(text_widths))
    center = np.quantile(row_positions, 0.5, weights=text_widths**2, method="inverted_cdf")
    pitch = round(layout.pitch)
    top = max(0, round(center - (line_count + 1) / 2 * layout.pitch))
    # Move down to the row with the fewest edges, which lies between two lines.
    top += int(grey[top : top + pitch].float().diff().abs().sum(1).argmin())
    return page.crop((0, top, page.width, min(page.height, top + line_count * pitch)))
