"""Download of the largest obtainable image of a page, by trying request candidates in turn."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from PIL import Image

from mdating.corpus.pages.formats.reader import read_image
from mdating.corpus.pages.formats.signatures import JSON_FORMAT, WEB_PAGE_FORMAT, detect_file_format
from mdating.corpus.pages.geometry import Size
from mdating.corpus.pages.http.download import ResponseMetadata, download_to_stream
from mdating.corpus.pages.http.errors import RequestRefusedError, ServerUnavailableError, UnexpectedJsonError
from mdating.corpus.pages.iiif.image_api import FULL_REGION, NO_ROTATION, apply_rotation, compute_region_bounds
from mdating.corpus.pages.iiif.request_candidates import SIZE_MATCH_FRACTION, SUFFICIENT_LONG_EDGE, RequestCandidate
from mdating.corpus.pages.limits import limit_decoding_memory
from mdating.corpus.pages.read_errors import translate_read_errors
from mdating.errors import UnreadablePageError

MAX_IMAGE_BYTES = 500_000_000

# No further candidate is tried after this many have failed with `ServerUnavailableError`.
_MAX_UNAVAILABLE_COUNT = 5
# A download that needs no transform is decoded only to validate it, and at this pixel count for speed.
_VALIDATION_PIXELS = 4096
# The number of pixels by which a tile's width may differ from the declared width, through rounding.
_TILE_WIDTH_TOLERANCE = 2


@dataclass(frozen=True, kw_only=True)
class DownloadedImage:
    """An image file of a page, already cropped and rotated.

    Attributes:
        path: The file.
        long_edge: The larger of its width and height before rotation, in pixels.
        is_final: Whether the server has no better image. Otherwise the image is provisional, and a later run tries
            again.
        validators: The ETag and Last-Modified headers of a single image's response.
    """

    path: Path
    long_edge: int
    is_final: bool
    validators: dict[str, str] = field(default_factory=dict)


class _TileSizeError(UnreadablePageError):
    """A tile does not have the requested size."""


def download_best_image(
    candidates: Iterable[RequestCandidate], output_directory: Path, *, cached_image: DownloadedImage | None
) -> DownloadedImage:
    """Try each candidate that may improve on the best image so far, until one returns a final image.

    Args:
        candidates: At least one candidate, most preferred first.
        output_directory: An existing temporary directory for the downloads.
        cached_image: The provisional image from an earlier run, if there is one.

    Returns:
        The largest image. It is `cached_image` itself if no download is larger or final.

    Raises:
        UnreadablePageError: The first candidate's error, if all fail and there is no `cached_image`.
    """
    best_image = cached_image
    errors: list[UnreadablePageError] = []
    tried_urls: set[str] = set()
    for candidate_index, candidate in enumerate(candidates):
        if best_image is not None and not _may_improve(candidate, best_image):
            continue
        if candidate.has_undeclared_tiles and not any(isinstance(error, _TileSizeError) for error in errors):
            continue
        if not candidate.is_tiled and tried_urls.issuperset(candidate.first_tile_urls):
            continue
        tried_urls.update(candidate.first_tile_urls)

        try:
            with translate_read_errors():
                image = _download_candidate(candidate, output_directory / str(candidate_index))
        except UnreadablePageError as error:
            errors.append(error)
            unavailable_count = sum(isinstance(previous, ServerUnavailableError) for previous in errors)
            if unavailable_count >= _MAX_UNAVAILABLE_COUNT:
                break
            continue

        if best_image is None or image.long_edge > best_image.long_edge:
            best_image = image
        if image.is_final:
            return replace(best_image, is_final=True)
        if _is_max_size_of_unknown_image(candidate):
            break  # The remaining sizes are guesses, and a larger one could only be an upscaled copy.
    if best_image is None:
        raise errors[0]
    return best_image


def _is_max_size_of_unknown_image(candidate: RequestCandidate) -> bool:
    """Return whether `candidate` requests the maximum size of an image whose size the service does not declare."""
    # If the size is unknown, only a request for the maximum size has a finite threshold.
    return candidate.expected_long_edge == math.inf and candidate.acceptance_threshold < math.inf


def _may_improve(candidate: RequestCandidate, best_image: DownloadedImage) -> bool:
    """Return whether `candidate` should be larger than `best_image`. Tiles may replace only a thumbnail."""
    if candidate.is_tiled and best_image.long_edge >= SUFFICIENT_LONG_EDGE:
        return False
    return best_image.long_edge < SIZE_MATCH_FRACTION * candidate.expected_long_edge


def _download_candidate(candidate: RequestCandidate, path: Path) -> DownloadedImage:
    """Download, crop and rotate a candidate into `path`. If it needs no transform, the server's bytes are kept."""
    validators = {}
    if candidate.mosaic_size is not None:
        mosaic = _download_mosaic(candidate, candidate.mosaic_size, path)
        long_edge = _write_transformed_image(mosaic, candidate, path)
    else:
        validators = _download_first_accepted_url(candidate.first_tile_urls, path).validators
        if candidate.region == FULL_REGION and candidate.rotation == NO_ROTATION:
            # Decoding rejects a truncated image.
            long_edge = max(read_image(path, max_pixels=_VALIDATION_PIXELS, colour=False).original_size)
        else:
            long_edge = _write_transformed_image(_read_rgb_image(path), candidate, path)
    is_final = long_edge >= candidate.acceptance_threshold
    return DownloadedImage(path=path, long_edge=long_edge, is_final=is_final, validators=validators)


def _write_transformed_image(image: Image.Image, candidate: RequestCandidate, path: Path) -> int:
    """Write the cropped and rotated page to `path` as PNG, and return its long edge before rotation."""
    with limit_decoding_memory(image.size):
        image = _crop_to_region(image, candidate.region, candidate.reference_size)
        apply_rotation(image, candidate.rotation).save(path, "PNG", compress_level=1)
    return max(image.size)


def _crop_to_region(image: Image.Image, region: str, reference_size: Size | None) -> Image.Image:
    """Crop `image`, which may be a reduced copy, to a region that refers to `reference_size`."""
    reference_width, reference_height = reference_size or image.size
    if image.width > reference_width or image.height > reference_height:
        # The download is not a reduced copy, so the declared size is not the full size.
        reference_width, reference_height = image.size
    bounds = compute_region_bounds(region, (reference_width, reference_height))
    left = math.floor(bounds.left * image.width / reference_width)
    top = math.floor(bounds.top * image.height / reference_height)
    right = math.ceil(bounds.right * image.width / reference_width)
    bottom = math.ceil(bounds.bottom * image.height / reference_height)
    return image.crop((left, top, right, bottom))


def _download_mosaic(candidate: RequestCandidate, mosaic_size: Size, temporary_path: Path) -> Image.Image:
    """Download the tiles of `candidate` one at a time to `temporary_path`, and assemble them."""
    mosaic = Image.new("RGB", mosaic_size, "white")
    column_edges = sorted({x for x, _ in candidate.urls_by_position} | {mosaic.width})
    for (x, y), urls in candidate.urls_by_position.items():
        _download_first_accepted_url(urls, temporary_path)
        tile = _read_rgb_image(temporary_path)
        next_column_edge = column_edges[column_edges.index(x) + 1]
        expected_width = next_column_edge - x
        if abs(tile.width - expected_width) > _TILE_WIDTH_TOLERANCE:
            raise _TileSizeError(f"the server returned a tile of width {tile.width}, but declares {expected_width}")
        mosaic.paste(tile, (x, y))
    return mosaic


def _read_rgb_image(path: Path) -> Image.Image:
    image = read_image(path, max_pixels=None, colour=True)
    assert image.colour is not None
    return Image.fromarray(image.colour)


def _download_first_accepted_url(urls: list[str], path: Path) -> ResponseMetadata:
    """Download to `path` the first of `urls` that the server accepts."""
    errors = []
    for url in urls:
        try:
            with path.open("wb") as stream:
                metadata = download_to_stream(url, stream, max_bytes=MAX_IMAGE_BYTES)
        except RequestRefusedError as error:
            errors.append(error)
            continue
        file_format = detect_file_format(path)
        if file_format == JSON_FORMAT:
            raise UnexpectedJsonError("not an image, but JSON")
        if file_format == WEB_PAGE_FORMAT:
            raise UnreadablePageError("not an image, but a web page, which may be a login or a robot check")
        return metadata
    raise errors[0]
