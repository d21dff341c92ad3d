"""Detection of a page with two hands of different dates, side by side or one above the other.

Preprocessing keeps text of one size, and the features average over it. Such a page would therefore get the date of one
hand, or a date between the two. Detection has two stages, so that an ordinary page costs little:

1. `find_hand_boundary` finds the *gutters*, which are the wide gaps in the text. It compares the text on the two sides
   of each, by its size and by the writer embedding of a small sample of the existing ink mask.
2. Only if they differ, each side is preprocessed at its own scale and dated. `have_different_dates` decides.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdating.corpus.pages import DecodedImage
from mdating.corpus.pages.regions.region import Region
from mdating.errors import UnreadablePageError
from mdating.inference.results import Dating, stack_years
from mdating.ink.page_analysis.network import CELL_SIZE
from mdating.ink.page_analysis.result import TextSamples
from mdating.ink.page_transform import PageTransform
from mdating.ink.preprocessing import PreprocessedPage, preprocess_pages

#: Computes the writer embeddings `(N, D)` of `N` crops.
type EmbeddingFunction = Callable[[list[PreprocessedPage]], np.ndarray]
type _PixelBox = tuple[int, int, int, int]

# The names of the parts before and after a gutter, by its axis.
_PART_NAMES = (("left", "right"), ("top", "bottom"))

# A gutter is a band that holds 2% of the text, such as stray marks, but spans at least 6% of the text's extent.
_QUANTILE_LEVELS = np.linspace(0, 1, 201)
_GUTTER_QUANTILE_COUNT = 4
_MIN_GUTTER_WIDTH = 0.06
_MAX_GUTTER_COUNT = 2
# Each side of a gutter needs this fraction of the text, and this area in square line pitches: about three lines.
_MIN_SIDE_FRACTION = 0.08
_MIN_SIDE_AREA = 60

# Text whose log size differs by more than this from the main text is not, or not wholly, in the ink mask.
_MIN_LOG_SIZE_DIFFERENCE = 0.4
# The coarse pass understates differences of size, so this suffices for a side that the ink mask omits. An omitted side
# of the main text's size is show-through, print or decoration.
_MIN_OMITTED_LOG_SIZE_DIFFERENCE = 0.15
# The width and height of the sample of each side, in line pitches.
_SAMPLE_LENGTH = 14
_MIN_LETTER_COUNT = 25
# Two samples of one hand have a squared distance of about 1, plus this number over the letter count of each.
_SAMPLING_NOISE_LETTER_COUNT = 80
_MIN_SAMPLE_SQUARED_DISTANCE = 3.0

# The differences between the two parts, once each is preprocessed at its own scale.
_MIN_WRITER_SQUARED_DISTANCE = 2.5
_MIN_YEAR_DIFFERENCE = 120


class Gutter(NamedTuple):
    """A straight gap in the text of an upright page.

    Attributes:
        axis: 0 if it separates left from right, and 1 if it separates top from bottom.
        position: Its center along that axis, from 0 to 1.
        width: Its width, as a fraction of the extent of the text.
    """

    axis: int
    position: float
    width: float


class PagePart(NamedTuple):
    """The part of a page on one side of a gutter.

    Attributes:
        name: Its position on the upright page: `left`, `right`, `top` or `bottom`.
        box: Its left, top, width and height in pixels of the whole page's image.
        page: Its preprocessed text.
    """

    name: str
    box: _PixelBox
    page: PreprocessedPage


def find_gutters(samples: TextSamples) -> list[Gutter]:
    """Find the widest gaps that have a substantial amount of text on both sides.

    Args:
        samples: The text of a page.

    Returns:
        Up to two gutters, the widest first.
    """
    areas = samples.weights * CELL_SIZE**2 / np.exp(2 * samples.log_text_sizes)
    gutters = []
    for gutter in (*_find_gaps(samples, axis=0), *_find_gaps(samples, axis=1)):
        is_before = samples.points[:, gutter.axis] < gutter.position
        if min(areas[is_before].sum(), areas[~is_before].sum()) >= _MIN_SIDE_AREA:
            gutters.append(gutter)
    return sorted(gutters, key=lambda gutter: -gutter.width)[:_MAX_GUTTER_COUNT]


def find_hand_boundary(page: PreprocessedPage, embed: EmbeddingFunction) -> Gutter | None:
    """Find a gutter whose two sides may be in different hands.

    Args:
        page: The preprocessed page.
        embed: Computes the writer embeddings of crops of `page`.

    Returns:
        The widest such gutter. None if there is none, or the page has no `text_samples`.
    """
    samples = page.text_samples
    if samples is None:
        return None
    for gutter in find_gutters(samples):
        is_before = samples.points[:, gutter.axis] < gutter.position
        sides = [TextSamples(*(values[is_on_side] for values in samples)) for is_on_side in (is_before, ~is_before)]
        if _may_differ_in_hand(page, sides, embed):
            return gutter
    return None


def preprocess_parts(page: PreprocessedPage, gutter: Gutter) -> list[PagePart]:
    """Decode a page again, cut it along a gutter, and preprocess each part as a page of its own.

    Args:
        page: The preprocessed page or region.
        gutter: The line to cut along.

    Returns:
        The two parts. The list is empty if one has no text, or if the page has become unreadable.
    """
    source_page = page.page
    try:
        image = source_page.read(page.config.max_decoded_pixels)
    except UnreadablePageError:
        return []
    images_by_region = split_image(image, gutter, page.transform)
    part_pages = preprocess_pages(
        [source_page] * len(images_by_region), list(images_by_region.values()), page.config, device=page.grey.device
    )
    parts = []
    for region, part_page in zip(images_by_region, part_pages, strict=True):
        if part_page is None:
            return []
        parts.append(PagePart(region.name, _locate_box(region.box, source_page.region, image), part_page))
    return parts


def split_image(image: DecodedImage, gutter: Gutter, transform: PageTransform) -> dict[Region, DecodedImage]:
    """Cut an image in two along a gutter.

    Args:
        image: The decoded page.
        gutter: The line to cut along, on the upright page.
        transform: The transform from the upright page to `image`.

    Returns:
        The pixels of each part, by its region in `image`. The regions are named `left` and `right`, or `top` and
        `bottom`. A part's text mask excludes the other part, and whatever the text mask of `image` excludes.
    """
    parts = {}
    for name, (start, end) in zip(_PART_NAMES[gutter.axis], [(0, gutter.position), (gutter.position, 1)], strict=True):
        corners = np.array([[start, 0], [end, 0], [end, 1], [start, 1]])
        if gutter.axis == 1:
            corners = corners[:, ::-1]
        polygon = transform.to_image_coordinates(corners) * image.original_size
        region = Region.from_polygons([polygon], image.original_size, name=name)
        part = region.crop_image(image, max_pixels=None)
        if image.text_mask is not None and part.text_mask is not None:
            cropped_mask = region.crop_image(replace(image, grey=image.text_mask), max_pixels=None).grey
            part = replace(part, text_mask=part.text_mask & cropped_mask)
        parts[region] = part
    return parts


def have_different_dates(parts: Sequence[Dating]) -> bool:
    """Test whether the two parts of a page are in different hands, and too far apart in time to share one date.

    Args:
        parts: The results of the two parts, each with a date and a `writer_embedding`.

    Returns:
        Whether both are `ok`, their writers differ, and their years are at least 120 apart and each outside the other's
        80% interval.
    """
    first, second = parts
    if first.status != "ok" or second.status != "ok":
        return False
    embeddings = np.array([part.writer_embedding for part in parts])
    squared_distance = np.square(embeddings[0] - embeddings[1]).sum()
    return bool(
        squared_distance > _MIN_WRITER_SQUARED_DISTANCE
        and np.ptp(stack_years(parts)) >= _MIN_YEAR_DIFFERENCE
        and first.excludes_year(second.year)
        and second.excludes_year(first.year)
    )


def _locate_box(box: _PixelBox, region: Region | None, image: DecodedImage) -> _PixelBox:
    """Convert a box in `image`, which shows `region` or else the whole page, to the coordinates of `region.box`."""
    if region is None:
        return box
    scale = np.divide(region.box[2:], image.original_size) if region.reference_size else 1
    origin, size = np.reshape(box, (2, 2)) * scale
    left, top, width, height = np.append(origin + region.box[:2], size).round().astype(int).tolist()
    return left, top, width, height


def _compute_quantiles(values: np.ndarray, weights: np.ndarray, levels: np.ndarray | float) -> np.ndarray:
    return np.quantile(values, levels, axis=0, weights=weights, method="inverted_cdf")


def _find_gaps(samples: TextSamples, *, axis: int) -> Iterator[Gutter]:
    """Yield the wide bands between nearby quantiles of the text's position along `axis`, the widest first."""
    quantiles = _compute_quantiles(samples.points[:, axis], samples.weights, _QUANTILE_LEVELS)
    band_starts = quantiles[:-_GUTTER_QUANTILE_COUNT]
    band_ends = quantiles[_GUTTER_QUANTILE_COUNT:]
    band_levels = (_QUANTILE_LEVELS[:-_GUTTER_QUANTILE_COUNT] + _QUANTILE_LEVELS[_GUTTER_QUANTILE_COUNT:]) / 2
    extent = band_starts[-1] - band_ends[0]
    if extent <= 0:
        return
    widths = (band_ends - band_starts) / extent
    is_candidate = (widths > _MIN_GUTTER_WIDTH) & (np.minimum(band_levels, 1 - band_levels) >= _MIN_SIDE_FRACTION)
    while is_candidate.any():
        index = np.argmax(widths * is_candidate)
        yield Gutter(axis, float(band_starts[index] + band_ends[index]) / 2, float(widths[index]))
        is_candidate &= np.abs(band_levels - band_levels[index]) >= _MIN_SIDE_FRACTION


def _may_differ_in_hand(page: PreprocessedPage, sides: Sequence[TextSamples], embed: EmbeddingFunction) -> bool:
    log_sizes = [_compute_quantiles(side.log_text_sizes, side.weights, 0.5) for side in sides]
    log_size_difference = float(np.ptp(log_sizes))
    if log_size_difference > _MIN_LOG_SIZE_DIFFERENCE:
        return True

    crops = [_crop_sample(page, side) for side in sides]
    if any(crop.mask.numel() == 0 or crop.letter_count < _MIN_LETTER_COUNT for crop in crops):
        return log_size_difference > _MIN_OMITTED_LOG_SIZE_DIFFERENCE
    first_embedding, second_embedding = embed(crops)
    sampling_noise = sum(_SAMPLING_NOISE_LETTER_COUNT / crop.letter_count for crop in crops)
    squared_distance = np.square(first_embedding - second_embedding).sum()
    return bool(squared_distance - sampling_noise > _MIN_SAMPLE_SQUARED_DISTANCE)


def _crop_sample(page: PreprocessedPage, side: TextSamples) -> PreprocessedPage:
    """Crop the center of the text on one side of a gutter. The crop is empty if that text is outside `page.box`."""
    height, width = page.mask.shape[-2:]
    top_left, bottom_right = np.reshape(page.box, (2, 2))
    pixel_points = (side.points - top_left) / (bottom_right - top_left) * (width, height)
    center = _compute_quantiles(pixel_points, side.weights, 0.5)
    half_length = _SAMPLE_LENGTH * page.line_pitch / 2
    left, top = np.maximum(center - half_length, pixel_points.min(0)).clip(0).astype(int).tolist()
    right, bottom = np.minimum(center + half_length, pixel_points.max(0)).clip(0).astype(int).tolist()
    return page.crop_rectangle(slice(top, bottom), slice(left, right))
