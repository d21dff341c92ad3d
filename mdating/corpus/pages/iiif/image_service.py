"""`ImageService`: the sizes, tiles and URLs that a IIIF image service supports, according to its `info.json`."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from mdating.corpus.pages.geometry import Size
from mdating.corpus.pages.iiif.image_api import NO_ROTATION, build_request_url, detect_api_version
from mdating.corpus.pages.iiif.json_ld import Node, get_first_node, get_nodes, get_size, get_text, parse_positive_int
from mdating.corpus.pages.limits import MAX_PIXELS

# Long edges in pixels that servers commonly use as undeclared limits.
_COMMON_SIZE_LIMITS = (6000, 4000, 3000, 2000, 1500, 1000)
# The subset that is requested if the image's size is unknown.
_LIMITS_FOR_UNKNOWN_SIZE = (3000, 2000, 1500, 1000)
# Fractions of the largest allowed size that are also tried.
_FALLBACK_SCALES = (0.75, 0.5, 0.25)
_MAX_LISTED_SIZE_COUNT = 6
# Tile lengths for a server that reduces every response to an undeclared limit.
_UNDECLARED_TILE_LENGTHS = (512, 256)
# The qualities that can replace the default one, in order of preference.
_ALTERNATIVE_QUALITIES = ("color", "gray", "grey")
# Keeps floating-point error from rounding an exact length down by a pixel.
_ROUNDING_EPSILON = 1e-6


class SizeOption(NamedTuple):
    """One size at which an image can be requested.

    Attributes:
        size_parameters: Equivalent forms of the size parameter, in the order to try them.
        long_edge: The larger of the response's expected width and height, in pixels, or infinity if it is unknown.
        is_largest_allowed: Whether this is the largest size within the service's declared limits and `MAX_PIXELS`.
    """

    size_parameters: list[str]
    long_edge: float
    is_largest_allowed: bool


class TileLevel(NamedTuple):
    """One resolution level of a service's tiles.

    Attributes:
        scale_factor: The factor by which the tiles are reduced.
        tile_extent: The width and height that one tile covers, in pixels of the full image.
    """

    scale_factor: int
    tile_extent: Size


class ImageService:
    """The capabilities of one image's Image API service.

    Args:
        url: The service's base URL.
        info: Its parsed `info.json`, or an empty object if that is unavailable.
        default_api_version: The API version to assume if `info` declares none, or 0 if it is unknown.

    Attributes:
        api_version: 1 to 3, or 0 if it is unknown.
        is_static: Whether the service has compliance level 0, and so serves only files that were generated beforehand.
        image_size: The width and height of the full image, or None if `info` does not declare them.
    """

    def __init__(self, url: str, info: Node, *, default_api_version: int) -> None:
        self._url = url
        self._info = info
        # Version 2 declares its limits, qualities and formats in its profile.
        self._properties = get_first_node(info.get("profile")) | info
        self.api_version = detect_api_version(info) or default_api_version
        self.is_static = "level0" in get_text(info, "profile")
        self.image_size = get_size(info)

    def build_image_urls(self, region: str, size_parameters: list[str]) -> list[str]:
        """Build the equivalent URLs of one unrotated image request.

        Args:
            region: The region parameter.
            size_parameters: Equivalent forms of the size parameter.

        Returns:
            A URL for each combination of file name and size parameter, in the order to try them.
        """
        qualities = self._list_qualities()
        if not self.api_version and size_parameters[0] == "full":  # The service may implement version 1.
            qualities.append("native")
        file_names = [f"{quality}.jpg" for quality in qualities]
        if self.is_static:
            formats = self._get_listed_words("preferredFormats", "extraFormats", "formats")
            file_names += [f"{qualities[0]}.{extension}" for extension in ("png", "webp") if extension in formats]

        urls = []
        for file_name in file_names:
            for size_parameter in size_parameters:
                urls.append(build_request_url(self._url, f"{region}/{size_parameter}/{NO_ROTATION}/{file_name}"))
        return urls

    def format_size_parameters(self, size: Size) -> list[str]:
        """Format the size parameters that request an exact size.

        Args:
            size: The width and height of the response.

        Returns:
            The two forms, with the API version's canonical one first, because a static service supports only that.
        """
        width, height = size
        if self.api_version == 3:
            return [f"{width},{height}", f"{width},"]
        return [f"{width},", f"{width},{height}"]

    def iter_size_options(self, region_size: Size | None, *, include_listed_sizes: bool) -> Iterator[SizeOption]:
        """Iterate over the sizes at which to request a region, starting with the largest that is allowed.

        Args:
            region_size: The full width and height of the region, or None if they are unknown.
            include_listed_sizes: Whether to include the "sizes" of `info.json`, which apply only to the whole image.

        Yields:
            The declared sizes, and then smaller ones in case the server has a limit that it does not declare.
        """
        full_size_parameters = ["max", "full"] if self.api_version == 3 else ["full", "max"]
        if region_size is None:
            yield SizeOption(full_size_parameters, math.inf, is_largest_allowed=True)
            for limit in _LIMITS_FOR_UNKNOWN_SIZE:
                yield SizeOption([f"!{limit},{limit}", f"{limit},"], limit, is_largest_allowed=False)
            return

        max_scale = self._compute_max_scale(region_size)
        max_long_edge = max_scale * max(region_size)
        if math.prod(region_size) <= MAX_PIXELS:
            size_parameters = full_size_parameters if max_scale == 1 else ["max"]
            yield SizeOption(size_parameters, max_long_edge, is_largest_allowed=True)
        if not self.is_static:
            size_parameters = self.format_size_parameters(_scale_to_long_edge(region_size, max_long_edge))
            yield SizeOption(size_parameters, max_long_edge, is_largest_allowed=True)
        if include_listed_sizes:
            yield from self._iter_listed_size_options(max_long_edge)
        if not self.is_static:
            yield from self._iter_fallback_size_options(region_size, max_long_edge)

    def iter_tile_levels(self) -> Iterator[TileLevel]:
        """Iterate over the declared resolution levels of tiles.

        Yields:
            For each tile size, its levels from the highest resolution to the lowest.
        """
        tile_sets = get_nodes(self._info.get("tiles"))
        if not tile_sets:  # Version 1 declares one tile size at the top level.
            tile_sets = [{"width": self._info.get("tile_width"), "height": self._info.get("tile_height")}]
        for tile_set in tile_sets:
            width = parse_positive_int(tile_set.get("width"))
            height = parse_positive_int(tile_set.get("height") or tile_set.get("width"))
            if not width or not height:
                continue
            for scale_factor in self._parse_scale_factors(tile_set):
                yield TileLevel(scale_factor, tile_extent=(scale_factor * width, scale_factor * height))

    def iter_undeclared_tile_levels(self) -> Iterator[TileLevel]:
        """Iterate over smaller tiles than the declared ones, which only a dynamic service can provide.

        Yields:
            For each declared level, its smaller tile sizes from the largest to the smallest.
        """
        if self.is_static:
            return
        for scale_factor, declared_extent in self.iter_tile_levels():
            for tile_length in _UNDECLARED_TILE_LENGTHS:
                extent = scale_factor * tile_length
                if extent < max(declared_extent):
                    yield TileLevel(scale_factor, tile_extent=(extent, extent))

    def _list_qualities(self) -> list[str]:
        """List the qualities to request. Every service must have the default one, but some have only a listed one."""
        default_quality = "native" if self.api_version == 1 else "default"
        listed_qualities = self._get_listed_words("qualities", "extraQualities")
        if default_quality in listed_qualities:
            return [default_quality]
        if listed_qualities == {"color"}:
            return ["color", default_quality]
        alternatives = [quality for quality in _ALTERNATIVE_QUALITIES if quality in listed_qualities]
        return [default_quality, *alternatives[:1]]

    def _get_listed_words(self, *property_names: str) -> set[str]:
        text = " ".join(get_text(self._properties, name) for name in property_names)
        return set(re.findall("[a-z]+", text))

    def _parse_scale_factors(self, tile_set: Node) -> list[int]:
        """Return the distinct valid scale factors in ascending order."""
        values = tile_set.get("scaleFactors") or self._info.get("scale_factors")
        if not isinstance(values, list):
            return [1]
        scale_factors = set(map(parse_positive_int, values))
        scale_factors.discard(0)  # An invalid value is parsed as 0.
        return sorted(scale_factors)

    def _compute_max_scale(self, region_size: Size) -> float:
        """Compute the largest scale, up to 1, that is within the service's limits and `MAX_PIXELS`."""
        max_width = parse_positive_int(self._properties.get("maxWidth")) or math.inf
        max_height = parse_positive_int(self._properties.get("maxHeight")) or max_width
        max_area = min(parse_positive_int(self._properties.get("maxArea")) or math.inf, MAX_PIXELS)
        width, height = region_size
        return min(1, max_width / width, max_height / height, math.sqrt(max_area / (width * height)))

    def _iter_listed_size_options(self, max_long_edge: float) -> Iterator[SizeOption]:
        sizes = []
        for size_node in get_nodes(self._info.get("sizes")):
            size = get_size(size_node)
            if size and math.prod(size) <= MAX_PIXELS:
                sizes.append(size)
        for size in sorted(sizes, reverse=True)[:_MAX_LISTED_SIZE_COUNT]:
            long_edge = max(size)
            is_largest_allowed = long_edge >= max_long_edge - 1  # The server may round down by 1 pixel.
            yield SizeOption(self.format_size_parameters(size), long_edge, is_largest_allowed=is_largest_allowed)

    def _iter_fallback_size_options(self, region_size: Size, max_long_edge: float) -> Iterator[SizeOption]:
        long_edges = set(_COMMON_SIZE_LIMITS)
        long_edges.update(int(max_long_edge * scale) for scale in _FALLBACK_SCALES)
        for long_edge in sorted(long_edges):
            if 0 < long_edge < max_long_edge:
                scaled_size = _scale_to_long_edge(region_size, long_edge)
                canonical_parameter = self.format_size_parameters(scaled_size)[0]
                best_fit_parameter = f"!{long_edge},{long_edge}"
                yield SizeOption([canonical_parameter, best_fit_parameter], long_edge, is_largest_allowed=False)


def _scale_to_long_edge(size: Size, long_edge: float) -> Size:
    """Scale `size` so that its longer edge is `long_edge`, rounding down to at least 1 pixel."""
    exact_lengths = [length * long_edge / max(size) for length in size]
    width, height = (max(1, math.floor(length + _ROUNDING_EPSILON)) for length in exact_lengths)
    return width, height
