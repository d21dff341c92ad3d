"""Conversion of samples of any bit depth to opaque 8-bit Pillow images.

A sample is one channel of one pixel, and the white level is the sample value that maps to 255. A band is a range of
rows that a decoder returns. Bands are converted in strips of fewer rows, to bound the size of temporary arrays.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from mdating.corpus.pages.geometry import Size
from mdating.errors import UnreadablePageError

#: Pillow's grey modes of 16 and 32 bits.
HIGH_DEPTH_GREY_MODES = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")
#: An axis of an in-memory image can be its channel axis only if it is at most this long.
MAX_CHANNEL_COUNT = 4

_MAX_STRIP_PIXELS = 4_000_000
_MAX_UINT16 = 65535
_MAX_HIGH_BYTE_OF_14_BITS = 0x3F
# The bit depths that an integer sample may really use. Cameras store 10, 12 or 14 bits in 16.
_EFFECTIVE_BIT_DEPTHS = (8, 10, 12, 14, 16, 31)
# The tolerance for float samples outside [0, 1], since resampling overshoots slightly.
_FLOAT_TOLERANCE = 0.25
_PHOTOMETRIC_INTERPRETATION_TAG = 262
_WHITE_IS_ZERO = 0

#: Returns an image's samples as arrays `(rows, W, samples)` from top to bottom. It may be called twice.
type BandReader = Callable[[], Iterable[np.ndarray]]


@dataclass(frozen=True, kw_only=True)
class SampleFormat:
    """The meaning of the samples of each pixel.

    Attributes:
        mode: The Pillow mode of the leading samples: "L", "RGB", "CMYK" or "LAB".
        bit_depth: The number of bits that the file declares for a sample.
        has_alpha: Whether the sample after those of `mode` is the opacity.
        is_premultiplied: Whether the colour samples are already multiplied by the opacity.
        is_inverted: Whether the colour samples are stored as their complements.
    """

    mode: str
    bit_depth: int
    has_alpha: bool = False
    is_premultiplied: bool = False
    is_inverted: bool = False

    @property
    def colour_channel_count(self) -> int:
        """The number of samples of a pixel, without alpha. Each has one letter in `mode`."""
        return len(self.mode)


class _SampleLevels(NamedTuple):
    """The sample values that map to 255. `opaque` is 0 if there is no alpha, or if it would hide the whole page."""

    white: int
    opaque: int


def convert_bands(read_bands: BandReader, size: Size, sample_format: SampleFormat, *, colour: bool) -> Image.Image:
    """Convert horizontal bands of samples to an 8-bit image, composited on white.

    For grey and RGB samples of 16 bits or more, the white level is inferred from the largest sample.

    Args:
        read_bands: Returns the bands `(rows, W, samples)` from top to bottom. It is called twice if the white level
            or the alpha has to be examined first.
        size: The width and height of the image.
        sample_format: The meaning of the samples.
        colour: Whether to keep colour.

    Returns:
        An "RGB" image if `colour` is true and the samples have colour, and otherwise an "L" image.
    """
    levels = _find_sample_levels(read_bands, sample_format)
    output_mode = "RGB" if colour and sample_format.mode != "L" else "L"
    image = Image.new(output_mode, size, "white")
    top = 0
    for samples in _split_into_strips(read_bands()):
        image.paste(_convert_strip(samples, sample_format, levels), (0, top))
        top += len(samples)
    return image


def convert_samples(
    samples: np.ndarray, *, bit_depth: int, colour: bool, is_cmyk: bool = False, is_inverted: bool = False
) -> Image.Image:
    """Convert a decoder's array of a whole image to an 8-bit image, composited on white.

    Args:
        samples: `(H, W)` or `(H, W, samples)` of grey, RGB or CMYK. One further sample is taken as the opacity.
        bit_depth: The number of bits that the file declares for a sample.
        colour: Whether to keep colour.
        is_cmyk: Whether the samples are CMYK. Four samples are otherwise RGBA.
        is_inverted: Whether the colour samples are stored as their complements.

    Returns:
        The result of `convert_bands`.
    """
    samples = np.atleast_3d(samples)
    height, width, sample_count = samples.shape
    if is_cmyk:
        mode = "CMYK"
    elif sample_count > 2:
        mode = "RGB"
    else:
        mode = "L"
    sample_format = SampleFormat(
        mode=mode, bit_depth=bit_depth, has_alpha=sample_count > len(mode), is_inverted=is_inverted
    )
    return convert_bands(lambda: [samples], (width, height), sample_format, colour=colour)


def convert_high_depth_grey(image: Image.Image) -> Image.Image:
    """Convert a 16-bit or 32-bit grey Pillow image to 8 bits.

    Args:
        image: An image whose mode is in `HIGH_DEPTH_GREY_MODES`.

    Returns:
        An "L" image. Pixels with the image's transparent value are white.
    """
    transparent_value = image.info.get("transparency")

    def read_bands() -> Iterator[np.ndarray]:
        for _, strip in iter_strips(image):
            samples = np.asarray(strip)[..., None]
            if transparent_value is not None:
                alpha = np.uint8(255) * (samples != transparent_value)
                samples = np.dstack([samples, alpha])
            yield samples

    tiff_tags = getattr(image, "tag_v2", {})
    sample_format = SampleFormat(
        mode="L",
        bit_depth=32,
        has_alpha=transparent_value is not None,
        is_inverted=tiff_tags.get(_PHOTOMETRIC_INTERPRETATION_TAG) == _WHITE_IS_ZERO,
    )
    return convert_bands(read_bands, image.size, sample_format, colour=False)


def convert_array(array: np.ndarray) -> Image.Image:
    """Convert a user's array to an 8-bit image.

    Args:
        array: `(H, W)`, `(H, W, C)` or `(C, H, W)` with C from 1 to 4, of integers from 0 to 65535, booleans, or
            floats from 0 to 1. The bit depth of integers is inferred from the largest value.

    Returns:
        An image in mode "L", "LA", "RGB" or "RGBA", according to C.

    Raises:
        UnreadablePageError: If a value is out of range or NaN.
    """
    if array.ndim == 3 and array.shape[2] > MAX_CHANNEL_COUNT:
        array = np.moveaxis(array, 0, 2)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.dtype != np.uint8:
        array = _scale_to_uint8(array, _find_array_white_level(array))
    return Image.fromarray(np.ascontiguousarray(array))


def has_unused_high_bits(image: Image.Image) -> bool:
    """Return whether a 16-bit colour image really has 14 bits or fewer.

    Pillow keeps only the high byte of each such sample, so it would decode that image too dark.

    Args:
        image: The "RGB" or "RGBA" image that Pillow decoded.

    Returns:
        Whether the top two bits of every colour sample are 0.
    """
    for _, strip in iter_strips(image):
        high_bytes = np.asarray(strip)[..., :3]
        if high_bytes.max() > _MAX_HIGH_BYTE_OF_14_BITS:
            return False
    return True


def iter_strips(image: Image.Image) -> Iterator[tuple[int, Image.Image]]:
    """Iterate over horizontal strips of an image that are small enough to copy.

    Args:
        image: A loaded image. If it fits in one strip, it is yielded without a copy.

    Yields:
        The index of the strip's first row, and the strip.
    """
    row_count = max(1, _MAX_STRIP_PIXELS // image.width)
    if row_count >= image.height:
        yield 0, image
        return
    for top in range(0, image.height, row_count):
        bottom = min(top + row_count, image.height)
        yield top, image.crop((0, top, image.width, bottom))


def _split_into_strips(bands: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Split each band into views of at most `_MAX_STRIP_PIXELS` pixels, or of one row."""
    for band in bands:
        row_count = max(1, _MAX_STRIP_PIXELS // band.shape[1])
        for top in range(0, len(band), row_count):
            yield band[top : top + row_count]


def _convert_strip(samples: np.ndarray, sample_format: SampleFormat, levels: _SampleLevels) -> Image.Image:
    """Convert `(rows, W, samples)` to an opaque 8-bit image."""
    mode = sample_format.mode
    channel_count = sample_format.colour_channel_count
    colour_samples = samples[..., :channel_count]
    if levels.white == _MAX_UINT16 and channel_count > 1 and samples.dtype == np.uint16:
        # Truncation produces the same pixels as Pillow does for a 16-bit colour PNG.
        values = (colour_samples >> 8).astype(np.uint8)
    else:
        values = _scale_to_uint8(colour_samples, levels.white)
    if sample_format.is_inverted:
        values = 255 - values

    alpha = None
    if levels.opaque:
        alpha = _scale_to_uint8(samples[..., channel_count : channel_count + 1], levels.opaque)
        if sample_format.is_premultiplied and mode in ("L", "RGB"):
            values = np.minimum(values, alpha) + (255 - alpha)
            alpha = None

    height, width = samples.shape[:2]
    strip = Image.frombytes(mode, (width, height), values.tobytes())
    if mode == "LAB":
        strip = strip.convert("RGB")
    if alpha is None:
        return strip
    # Colour is composited in RGB even for a grey result, so that the grey pixels do not depend on `colour`.
    background = Image.new("L" if mode == "L" else "RGB", strip.size, "white")
    background.paste(strip, mask=Image.fromarray(alpha[..., 0]))
    return background


def _find_sample_levels(read_bands: BandReader, sample_format: SampleFormat) -> _SampleLevels:
    """Find the white and opaque levels, reading no more bands than necessary."""
    declared_max = 2**sample_format.bit_depth - 1
    is_high_depth = sample_format.bit_depth >= 16
    is_white_inferred = is_high_depth and sample_format.mode in ("L", "RGB")
    if not is_white_inferred and not sample_format.has_alpha:
        return _SampleLevels(white=declared_max, opaque=0)

    channel_count = sample_format.colour_channel_count
    white = 0 if is_white_inferred else declared_max
    opaque = 0
    for samples in _split_into_strips(read_bands()):
        if is_white_inferred:
            white = max(white, _infer_white_level(samples[..., :channel_count]))
        if sample_format.has_alpha and samples[..., channel_count].any():
            strip_opaque = _infer_white_level(samples[..., channel_count]) if is_high_depth else declared_max
            opaque = max(opaque, strip_opaque)
        is_opaque_final = opaque == declared_max or not sample_format.has_alpha
        if white == declared_max and is_opaque_final:
            break
    return _SampleLevels(white, opaque)


def _find_array_white_level(array: np.ndarray) -> int:
    """Check the range of a user's array, and return the value that represents white."""
    min_value = float(array.min())
    max_value = float(array.max())
    is_unit_range = array.dtype.kind in "fb"
    max_allowed = 1 + _FLOAT_TOLERANCE if is_unit_range else _MAX_UINT16
    is_in_range = min_value >= -_FLOAT_TOLERANCE and max_value <= max_allowed  # False for NaN.
    if not is_in_range:
        expected_range = "floats from 0 to 1" if is_unit_range else f"integers from 0 to {_MAX_UINT16}"
        raise UnreadablePageError(f"pixels must be {expected_range}, got {min_value:g} to {max_value:g}")
    if is_unit_range:
        return 1
    return _round_up_to_white_level(max_value)


def _infer_white_level(samples: np.ndarray) -> int:
    """Infer the value that represents white from the largest finite sample."""
    if samples.dtype.kind != "f":
        return _round_up_to_white_level(samples.max())
    max_value = float(samples.max(where=np.isfinite(samples), initial=0))
    if max_value <= 1 + _FLOAT_TOLERANCE:
        return 1
    return _round_up_to_white_level(max_value)


def _round_up_to_white_level(max_value: float) -> int:
    """Return the largest value of the smallest bit depth that can represent `max_value`."""
    for bit_depth in _EFFECTIVE_BIT_DEPTHS:
        if max_value < 2**bit_depth:
            return 2**bit_depth - 1
    return 2**32 - 1


def _scale_to_uint8(samples: np.ndarray, white_level: int) -> np.ndarray:
    """Map [0, `white_level`] to [0, 255], with clipping. NaN becomes white."""
    if samples.dtype in (np.uint8, np.bool_) and 255 % white_level == 0:
        return samples * np.uint8(255 // white_level)
    values = np.nan_to_num(samples.astype(np.float32), copy=False, nan=white_level, posinf=white_level, neginf=0)
    values *= 255 / white_level
    np.rint(values, out=values)
    values.clip(0, 255, out=values)
    return values.astype(np.uint8)
