"""A generated page with two text regions of different dates."""

import numpy as np
from PIL import Image

from mdating.corpus.synthetic.handwriting import generate_page

# Left, top, width and height in pixels.
MAIN_TEXT_BOX = (40, 60, 520, 560)
GLOSS_BOX = (640, 200, 260, 280)
PAGE_SIZE = (960, 700)


def make_glossed_page():
    """Make a grey page with an early text, and beside it a late gloss in letters of half the size."""
    text_crop = (140, 200, 660, 760)
    main_text = generate_page(0.15, 77, 0).convert("L").crop(text_crop)
    gloss = generate_page(0.85, 77, 0).convert("L").crop(text_crop)
    page = Image.new("L", PAGE_SIZE, int(np.median(main_text)))
    page.paste(main_text, MAIN_TEXT_BOX[:2])
    page.paste(gloss.resize(GLOSS_BOX[2:], Image.Resampling.LANCZOS), GLOSS_BOX[:2])
    return page


def compute_iou(first_box, second_box):
    """Compute the intersection over union of two boxes, each given as left, top, width and height."""
    first_corner, first_size = np.reshape(first_box, (2, 2))
    second_corner, second_size = np.reshape(second_box, (2, 2))
    top_left = np.maximum(first_corner, second_corner)
    bottom_right = np.minimum(first_corner + first_size, second_corner + second_size)
    intersection = (bottom_right - top_left).clip(0).prod()
    return intersection / (first_size.prod() + second_size.prod() - intersection)
