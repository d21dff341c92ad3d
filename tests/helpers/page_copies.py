"""Copies of a page that have other pixels."""

import io

from PIL import Image


def copy_page(image, *, box=(0, 0, 1, 1), zoom=1, rotation=0, quality=60):
    """Crop to `box` (left, top, right and bottom, as fractions), rescale, rotate, and save as a grey JPEG."""
    pixel_box = [round(fraction * length) for fraction, length in zip(box, image.size * 2, strict=True)]
    copy = image.convert("L").crop(pixel_box)
    copy = copy.resize((round(zoom * copy.width), round(zoom * copy.height))).rotate(rotation, expand=True)
    buffer = io.BytesIO()
    copy.save(buffer, "JPEG", quality=quality)
    return Image.open(buffer)
