"""A hash of an image's appearance, which identifies a page after it has been resized or compressed."""

import numpy as np
from PIL import Image
from scipy.fft import dctn

_THUMBNAIL_SIZE = (64, 64)
_FREQUENCY_COUNT = 16
#: The limit on differing bits between copies of one page. In `latin-wide`, reduced and recompressed copies of 99 pages
#: differ from their source in at most 8 bits, and any two pages in at least 26.
MAX_HASH_DISTANCE = 24


def compute_perceptual_hash(image: Image.Image) -> int:
    """Compute the DCT hash (pHash) of an image: which of its lowest spatial frequencies exceed their median.

    Args:
        image: An image in mode "L" or "RGB".

    Returns:
        An integer of 256 bits. Compare two with `(first ^ second).bit_count()`.
    """
    thumbnail = image.convert("L").resize(_THUMBNAIL_SIZE, Image.Resampling.LANCZOS)
    coefficients = dctn(np.asarray(thumbnail, float))[:_FREQUENCY_COUNT, :_FREQUENCY_COUNT]
    bits = coefficients > np.median(coefficients)
    return int.from_bytes(np.packbits(bits).tobytes())
