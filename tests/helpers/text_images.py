"""Small synthetic images of text, for the tests of preprocessing and of its networks."""

from pathlib import Path

import numpy as np
import torch
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

from mdating.corpus.synthetic.handwriting import generate_page

# Lengths that round up to the same power of two, so that the pages share a batch. The short ones are within a filter.
_LENGTH_RANGES = st.sampled_from([st.integers(65, 128), st.integers(5, 8)])
#: A Hypothesis strategy for 2 to 4 different (height, width) pairs of one size bucket.
BUCKET_PAGE_SIZES = st.tuples(_LENGTH_RANGES, _LENGTH_RANGES).flatmap(
    lambda ranges: st.lists(st.tuples(*ranges), min_size=2, max_size=4, unique=True)
)
#: Hypothesis settings for a test that uses the `device` fixture.
DEVICE_TEST_SETTINGS = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=10)


def to_page_tensor(pixels, device="cpu"):
    """Convert an (H, W) array, or a PIL image in any mode, to a tensor of shape (1, 1, H, W)."""
    if isinstance(pixels, Image.Image):
        pixels = pixels.convert("L")
    return torch.from_numpy(np.array(pixels)).to(device)[None, None]


def make_noise_pages(sizes, device):
    """Make a uint8 page of uniform noise for each (height, width)."""
    generator = np.random.default_rng(np.ravel(sizes))
    return [to_page_tensor(generator.integers(0, 256, size, np.uint8), device) for size in sizes]


def make_mixed_size_pages():
    """Make 5 uint8 arrays: 3 with text up to their edges (where padding would show), a negative, and a blank page."""
    pages = []
    for index, (height, width) in enumerate([(300, 480), (410, 270), (500, 390), (350, 333)]):
        pixels = np.array(generate_page(index / 4, index, 0, size=(700, 700)).convert("L"))
        pages.append(pixels[150 : 150 + height, 150 : 150 + width].copy())
    pages[-1] = 255 - pages[-1]
    pages.append(np.full((290, 310), 200, np.uint8))
    return pages


def render_ink_coverage(height=240, width=400, *, font_size=36, stroke_width=0):
    """Render lines of type, as the fraction of each pixel that is ink."""
    image = Image.new("L", (width, height))
    text = "\n".join(["in principio erat verbum et verbum erat"] * (height // font_size))
    ImageDraw.Draw(image).text((8, 8), text, 255, ImageFont.load_default(font_size), stroke_width=stroke_width)
    return np.array(image) / 255


def render_on_parchment(ink_coverage, *, background_level=200, ink_level=60):
    """Convert ink coverage to a grainy uint8 page."""
    grain = np.random.default_rng(0).normal(0, 3, ink_coverage.shape)
    return (background_level + (ink_level - background_level) * ink_coverage + grain).clip(0, 255).astype(np.uint8)


def render_stroke_lines():
    """Render a 900 × 900 image of horizontal lines of vertical strokes, 30 pixels apart and 12 high."""
    y, x = np.indices((900, 900))
    has_stroke = np.random.default_rng(0).choice([True, False], 300)[x // 3]
    is_ink = (y % 30 < 12) & has_stroke & (abs(y - 450) < 360)
    return Image.fromarray(np.where(is_ink, 40, 220).astype(np.uint8))


def render_blank_page(*, ruled=False):
    """Render a grainy uint8 page without text."""
    pixels = np.random.default_rng(0).normal(200, 6, (800, 600)).astype(np.uint8)
    if ruled:
        pixels[100:700:30, 60:540] = 120
    return pixels


def get_multiscript_font_path():
    """Return a font that covers Latin, Greek, Hebrew, Arabic and several other scripts."""
    import matplotlib

    return Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf"
