"""The alternative ways to request a canvas's image, in order of preference.

Servers often reject requests that they declare they support, or return a smaller image, so there are several.
`image_download` tries them in order until it has a final image. Terms:

- The *page* is the canvas's region of the full image. Regions and rotations are in the Image API's syntax.
- A *long edge* is the larger of the page's width and height in pixels, after cropping and before rotation.
  The *native* long edge is that at full resolution. The *expected* one is what a particular request should return.
- A *final* image is cached permanently. Any other is *provisional*: the next run requests a larger one.
- A candidate is *best available* if the server declares no higher resolution of the page for that kind of request
  (a single image, or tiles). It has a lower threshold for being final: see `_compute_acceptance_threshold`.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, product

from mdating.corpus.pages.geometry import Bounds, Size
from mdating.corpus.pages.http.errors import AccessDeniedError, ServerUnavailableError
from mdating.corpus.pages.http.request import get_denial_count
from mdating.corpus.pages.iiif.canvas import Canvas
from mdating.corpus.pages.iiif.image_api import (
    FULL_REGION,
    NO_ROTATION,
    ImageRequest,
    compute_region_bounds,
    format_region,
    is_pixel_region,
    parse_image_request,
)
from mdating.corpus.pages.iiif.image_service import ImageService, TileLevel
from mdating.corpus.pages.iiif.json_ld import Node, parse_positive_int
from mdating.corpus.pages.iiif.service_info import ServiceInfo, download_service_info

#: An image with at least this long edge is not a thumbnail.
SUFFICIENT_LONG_EDGE = 2000
#: An image with this fraction of an expected length counts as having that length, since servers round differently.
SIZE_MATCH_FRACTION = 0.98
#: The limits on a mosaic, which is an image assembled from tiles. A larger one is not requested.
MAX_TILE_COUNT = 1000
MAX_MOSAIC_PIXELS = 100_000_000
# After this many consecutive denials, about all the requests for one page, each page gets one image request.
_MAX_DENIAL_COUNT = 10

#: The x and y of a tile's top left corner in the mosaic.
type TilePosition = tuple[int, int]
_ORIGIN = (0, 0)


@dataclass(frozen=True, kw_only=True)
class RequestCandidate:
    """One way to obtain a page: a single image or a mosaic of tiles, and the transform to apply after the download.

    Attributes:
        urls_by_position: For each tile, its equivalent URLs in the order to try them. A single image is one tile
            at (0, 0).
        expected_long_edge: The long edge that the download should have, or infinity if it is unknown.
        acceptance_threshold: The smallest long edge at which the download is final, or infinity if it never is.
        region: The region to crop from the download, in the Image API's syntax.
        rotation: The rotation to apply after cropping, in the Image API's syntax.
        reference_size: The size to which the pixel coordinates in `region` refer, or None for the download's size.
        mosaic_size: The width and height of the assembled tiles, or None for a single image.
        has_undeclared_tiles: Whether the tiles are smaller than the service declares. Such a mosaic is tried only if
            the server reduces the declared tiles.
    """

    urls_by_position: dict[TilePosition, list[str]]
    expected_long_edge: float
    acceptance_threshold: float
    region: str
    rotation: str
    reference_size: Size | None
    mosaic_size: Size | None = None
    has_undeclared_tiles: bool = False

    @property
    def is_tiled(self) -> bool:
        """Whether the download is a mosaic of tiles."""
        return self.mosaic_size is not None

    @property
    def first_tile_urls(self) -> list[str]:
        """The equivalent URLs of the single image, or of the top left tile."""
        return self.urls_by_position[_ORIGIN]


def iter_request_candidates(canvas: Canvas) -> Iterator[RequestCandidate]:
    """Iterate over the ways to request a canvas's image, most preferred first.

    The service's `info.json` is downloaded only when the iteration reaches a candidate that depends on it.

    Args:
        canvas: A canvas with a service URL, an image URL or both.

    Yields:
        The candidates. The same URL may occur in several.

    Raises:
        UnreadablePageError: If `info.json` shows that the canvas's region is outside its image.
    """
    builder_without_info = _CandidateBuilder(canvas, info={})
    if not canvas.service_url:
        yield from builder_without_info.iter_manifest_url_candidates()
        return
    request = parse_image_request(canvas.image_url)
    # If no Image API version is declared, the URL may be that of a static file and only resemble an image request.
    may_be_static_file = request is not None and request.is_max_size and not canvas.api_version
    if may_be_static_file:
        yield from builder_without_info.iter_manifest_url_candidates()

    try:
        service_info = download_service_info(canvas.service_url)
    except ServerUnavailableError:
        # Further requests will probably fail too, so only the two most likely to succeed are tried.
        yield next(builder_without_info.iter_single_image_candidates())
        yield from builder_without_info.iter_manifest_url_candidates()
        return
    except AccessDeniedError:
        if get_denial_count(canvas.service_url) > _MAX_DENIAL_COUNT:
            manifest_url_candidates = builder_without_info.iter_manifest_url_candidates()
            yield from islice(chain(manifest_url_candidates, builder_without_info.iter_single_image_candidates()), 1)
            return
        service_info = ServiceInfo({}, [canvas.service_url])

    for base_url in service_info.base_urls:
        builder = _CandidateBuilder(replace(canvas, service_url=base_url), info=service_info.info)
        candidates = [
            *builder.iter_single_image_candidates(),
            *builder.iter_manifest_url_candidates(),
            *builder.iter_tiled_candidates(),
        ]
        yield from sorted(candidates, key=_make_preference_key)


def _make_preference_key(candidate: RequestCandidate) -> tuple[bool, float]:
    """Sort by descending size, but put sufficiently large single images first, because tiles cost many requests."""
    is_low_priority = candidate.is_tiled or candidate.expected_long_edge < SUFFICIENT_LONG_EDGE
    return is_low_priority, -candidate.expected_long_edge


class _CandidateBuilder:
    """Builds the request candidates of one canvas.

    Args:
        canvas: The URLs of the full image, and the region and rotation that define the page.
        info: The service's `info.json`. If it is empty, the image's size is unknown and request sizes are guessed.
    """

    def __init__(self, canvas: Canvas, *, info: Node) -> None:
        self._canvas = canvas
        self._service = ImageService(canvas.service_url, info, default_api_version=canvas.api_version)
        # The page's rectangle in the full image, and its long edge. Both are unknown unless `info` has a size.
        self._page_bounds: Bounds | None = None
        self._native_long_edge = math.inf
        if self._service.image_size:
            self._page_bounds = compute_region_bounds(canvas.region, self._service.image_size)
            self._native_long_edge = max(self._page_bounds.size)
        self._reference_size = self._service.image_size or canvas.image_size
        # A region in pixels can be cropped from a reduced image only if the full size is known.
        self._can_crop_reduced_image = self._reference_size is not None or not is_pixel_region(canvas.region)

    def iter_manifest_url_candidates(self) -> Iterator[RequestCandidate]:
        """Yield the image URL in the manifest, if the page can be derived from it."""
        canvas = self._canvas
        if not canvas.image_url:
            return
        request = parse_image_request(canvas.image_url)
        expected_long_edge = self._native_long_edge
        if request is None:
            is_best_available = not canvas.service_url  # If there is a service, a fixed URL may be a thumbnail.
            url_transform = (FULL_REGION, NO_ROTATION)
        else:
            is_best_available = request.is_max_size
            url_transform = (request.region, request.rotation)
            if not request.is_max_size:
                expected_long_edge = min(expected_long_edge, _estimate_response_long_edge(request))

        candidate = self._make_candidate(
            {_ORIGIN: [canvas.image_url]}, expected_long_edge, region=canvas.region, is_best_available=is_best_available
        )
        is_url_of_page = url_transform == (canvas.region, canvas.rotation)
        is_url_of_whole_image = url_transform == (FULL_REGION, NO_ROTATION)
        can_crop_locally = is_best_available or self._can_crop_reduced_image
        if is_url_of_page:  # The server applies the region and rotation.
            yield replace(candidate, region=FULL_REGION, rotation=NO_ROTATION)
        elif is_url_of_whole_image and can_crop_locally:
            if not canvas.service_url:  # The file is the full image, so its size overrides the manifest's.
                candidate = replace(candidate, reference_size=None)
            yield candidate

    def iter_single_image_candidates(self) -> Iterator[RequestCandidate]:
        """Yield requests for the region as the server crops it, and then for the whole image, to crop locally."""
        service = self._service
        can_server_crop = self._canvas.region != FULL_REGION and not service.is_static
        if can_server_crop:
            yield from self._iter_server_cropped_candidates()

        page_to_image_ratio = 1.0
        if service.image_size:
            page_to_image_ratio = self._native_long_edge / max(service.image_size)
        # A server's size limit applies to the response, so a request for the region returns the page at a higher
        # resolution than one for the whole image. Without `image_size`, no limit is known.
        is_server_crop_better = can_server_crop and service.image_size is not None
        for option in service.iter_size_options(service.image_size, include_listed_sizes=True):
            if option.is_largest_allowed or self._can_crop_reduced_image:
                yield self._make_candidate(
                    {_ORIGIN: service.build_image_urls(FULL_REGION, option.size_parameters)},
                    option.long_edge * page_to_image_ratio,
                    region=self._canvas.region,
                    is_best_available=option.is_largest_allowed and not is_server_crop_better,
                )

    def iter_tiled_candidates(self) -> Iterator[RequestCandidate]:
        """Yield a mosaic for each tile level that is within `MAX_TILE_COUNT` and `MAX_MOSAIC_PIXELS`."""
        image_size = self._service.image_size
        if image_size is None or self._page_bounds is None:
            return
        is_first_mosaic = True  # The levels start at the highest resolution.
        for level in self._service.iter_tile_levels():
            candidate = self._make_tiled_candidate(
                level, image_size, self._page_bounds, is_best_available=is_first_mosaic
            )
            if candidate is not None:
                yield candidate
                is_first_mosaic = False
        for level in self._service.iter_undeclared_tile_levels():
            candidate = self._make_tiled_candidate(level, image_size, self._page_bounds, is_best_available=False)
            if candidate is not None:
                yield replace(candidate, has_undeclared_tiles=True)

    def _iter_server_cropped_candidates(self) -> Iterator[RequestCandidate]:
        """Yield a request for the canvas's region at each size. The response needs only rotation."""
        region = self._canvas.region
        region_size = None
        if self._page_bounds is not None:
            region = format_region(self._page_bounds)
            region_size = self._page_bounds.size
        for option in self._service.iter_size_options(region_size, include_listed_sizes=False):
            urls = self._service.build_image_urls(region, option.size_parameters)
            yield self._make_candidate(
                {_ORIGIN: urls}, option.long_edge, region=FULL_REGION, is_best_available=option.is_largest_allowed
            )

    def _make_tiled_candidate(
        self, level: TileLevel, image_size: Size, page_bounds: Bounds, *, is_best_available: bool
    ) -> RequestCandidate | None:
        """Make the mosaic of the tiles that overlap `page_bounds`. Return None if it exceeds the limits."""
        scale_factor = level.scale_factor
        tile_width, tile_height = level.tile_extent
        image_width, image_height = image_size
        # The tile grid starts at the image's origin. All coordinates are pixels of the full image.
        first_tile_left = page_bounds.left - page_bounds.left % tile_width
        first_tile_top = page_bounds.top - page_bounds.top % tile_height
        tile_lefts = range(first_tile_left, page_bounds.right, tile_width)
        tile_tops = range(first_tile_top, page_bounds.bottom, tile_height)
        mosaic_bounds = Bounds(
            left=tile_lefts[0],
            top=tile_tops[0],
            right=min(tile_lefts[-1] + tile_width, image_width),
            bottom=min(tile_tops[-1] + tile_height, image_height),
        )
        if len(tile_lefts) * len(tile_tops) > MAX_TILE_COUNT:
            return None
        if math.prod(mosaic_bounds.size) > MAX_MOSAIC_PIXELS * scale_factor**2:
            return None

        urls_by_position = {}
        for top, left in product(tile_tops, tile_lefts):
            right = min(left + tile_width, image_width)
            bottom = min(top + tile_height, image_height)
            mosaic_x = (left - mosaic_bounds.left) // scale_factor
            mosaic_y = (top - mosaic_bounds.top) // scale_factor
            urls_by_position[mosaic_x, mosaic_y] = self._build_tile_urls(Bounds(left, top, right, bottom), scale_factor)

        region_in_mosaic = format_region(page_bounds.translate(-mosaic_bounds.left, -mosaic_bounds.top))
        candidate = self._make_candidate(
            urls_by_position,
            self._native_long_edge / scale_factor,
            region=region_in_mosaic,
            is_best_available=is_best_available,
        )
        mosaic_size = _divide_size(mosaic_bounds.size, scale_factor)
        return replace(candidate, reference_size=mosaic_bounds.size, mosaic_size=mosaic_size)

    def _build_tile_urls(self, tile_bounds: Bounds, scale_factor: int) -> list[str]:
        size_parameters = self._service.format_size_parameters(_divide_size(tile_bounds.size, scale_factor))
        urls = []
        if tile_bounds.size == self._service.image_size:  # The canonical region of such a tile is "full".
            urls += self._service.build_image_urls(FULL_REGION, size_parameters)
        urls += self._service.build_image_urls(format_region(tile_bounds), size_parameters)
        return urls

    def _make_candidate(
        self,
        urls_by_position: dict[TilePosition, list[str]],
        expected_long_edge: float,
        *,
        region: str,
        is_best_available: bool,
    ) -> RequestCandidate:
        return RequestCandidate(
            urls_by_position=urls_by_position,
            expected_long_edge=expected_long_edge,
            acceptance_threshold=self._compute_acceptance_threshold(is_best_available=is_best_available),
            region=region,
            rotation=self._canvas.rotation,
            reference_size=self._reference_size,
        )

    def _compute_acceptance_threshold(self, *, is_best_available: bool) -> float:
        """Compute the smallest long edge at which a download is final.

        A download is final if it has the native resolution. For a best available candidate, `SUFFICIENT_LONG_EDGE` is
        also enough. A smaller response may be a placeholder, or a reduced copy for users who are not logged in.
        """
        native_long_edge = self._native_long_edge
        if not is_best_available:
            return SIZE_MATCH_FRACTION * native_long_edge
        if self._service.image_size is None:
            native_long_edge = self._estimate_native_long_edge()
        return min(SIZE_MATCH_FRACTION * native_long_edge, SUFFICIENT_LONG_EDGE)

    def _estimate_native_long_edge(self) -> int:
        """Estimate a lower bound on the native long edge from the manifest. Return 0 if it declares no size."""
        canvas = self._canvas
        if canvas.image_size is None or canvas.region != FULL_REGION:
            return canvas.min_long_edge
        if not canvas.service_url:
            return max(canvas.image_size)
        # If there is a service, the declared size may be that of a thumbnail.
        return max(*canvas.image_size, canvas.min_long_edge)


def _estimate_response_long_edge(request: ImageRequest) -> int:
    """Return the largest length in a request's size parameter, such as 800 for "!800,600"."""
    lengths = map(parse_positive_int, request.size.lstrip("!").split(","))
    # A parameter without lengths, such as "pct:50", ranks just below the sufficiently large images.
    return max(lengths) or SUFFICIENT_LONG_EDGE - 1


def _divide_size(size: Size, scale_factor: int) -> Size:
    """Reduce `size` by `scale_factor`, rounding up as the Image API does for tiles."""
    width, height = size
    return math.ceil(width / scale_factor), math.ceil(height / scale_factor)
