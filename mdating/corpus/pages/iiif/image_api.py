"""The syntax of the IIIF Image API, versions 1 to 3: request URLs, regions and rotations.

An image request has the form `{service}/{region}/{size}/{rotation}/{quality}.{format}`.
"""

import re
from typing import NamedTuple
from urllib.parse import unquote

from PIL import Image, ImageOps

from mdating.corpus.pages.geometry import Bounds, Size
from mdating.corpus.pages.iiif.json_ld import Node, get_text
from mdating.errors import UnreadablePageError

FULL_REGION = "full"
NO_ROTATION = "0"

_NUMBER = r"(?:\d{1,9}(?:\.\d*)?|\.\d+)"
REGION_PATTERN = re.compile(rf"full|square|(?:pct:)?{_NUMBER}(?:,{_NUMBER}){{3}}")
ROTATION_PATTERN = re.compile(rf"!?-?{_NUMBER}")
_SIZE = rf"full|max|pct:{_NUMBER}|!?\d{{0,9}},\d{{0,9}}"
_QUALITY = "default|native|color|gr[ae]y|bitonal"
_PARAMETERS_PATTERN = re.compile(
    rf"/(?P<region>{REGION_PATTERN.pattern})"
    rf"/\^?(?P<size>{_SIZE})"
    rf"/(?P<rotation>{ROTATION_PATTERN.pattern})"
    rf"/(?:{_QUALITY})(?:\.\w+)?(?=[?&]|$)"
)
# A service URL up to the end of the image's identifier, which is where the parameters are inserted.
_SERVICE_PREFIX_PATTERN = re.compile(
    r".*[?&]iiif=[^&]*"  # The identifier is the query parameter "IIIF", as in IIPImage.
    r"|[^?]*\.(?:php|f?cgi|aspx?)\?.*"  # It ends the query of a script.
    r"|[^?]*",  # It ends the path, and any query is a token.
    re.IGNORECASE,
)
_DECLARATION_PATTERN_BY_VERSION = {
    3: "ImageService3|/image/3/",
    2: "ImageService2|/image/2/",
    1: "ImageService1|/image/1/|/iiif/image-api/",
}


class ImageRequest(NamedTuple):
    """The components of an image request's URL.

    Attributes:
        service_url: The URL without the Image API's parameters, but with its query.
        region: The region parameter, such as "full" or "10,20,300,400".
        size: The size parameter without a leading "^", such as "max" or "!800,800".
        rotation: The rotation parameter, such as "0" or "!90".
    """

    service_url: str
    region: str
    size: str
    rotation: str

    @property
    def is_max_size(self) -> bool:
        """Whether the size parameter is "max", or "full", its equivalent before version 3."""
        return self.size in ("full", "max")


def parse_image_request(url: str) -> ImageRequest | None:
    """Split an image request's URL into its components.

    Args:
        url: Any URL. Its commas and exclamation marks may be percent-encoded.

    Returns:
        The components, or None if `url` is not an image request.

    Examples:
        >>> parse_image_request("https://example.org/f1/full/800,/90/default.jpg")
        ImageRequest(service_url='https://example.org/f1', region='full', size='800,', rotation='90')
    """
    url = re.sub("(?i)%2C|%21", lambda escape: unquote(escape[0]), url)
    match = _PARAMETERS_PATTERN.search(url)
    if match is None:
        return None
    service_url = url[: match.start()] + url[match.end() :]
    return ImageRequest(service_url, match["region"], match["size"], match["rotation"])


def build_request_url(service_url: str, parameters: str) -> str:
    """Build the URL of a request to an image service.

    Args:
        service_url: The service's base URL, or the URL of its `info.json`.
        parameters: "info.json", or the parameters of an image request.

    Returns:
        The URL, with `parameters` directly after the image's identifier.

    Examples:
        >>> build_request_url("https://example.org/f1?token=abc", "info.json")
        'https://example.org/f1/info.json?token=abc'
    """

    def append_parameters(prefix_match: re.Match[str]) -> str:
        prefix = prefix_match[0].removesuffix("/info.json").rstrip("/")
        return f"{prefix}/{parameters}"

    return _SERVICE_PREFIX_PATTERN.sub(append_parameters, service_url, count=1)


def detect_api_version(service: Node) -> int:
    """Detect the Image API version that a service declares.

    Args:
        service: A service's description in a manifest, or its `info.json`.

    Returns:
        1, 2 or 3, or 0 if it declares none.
    """
    for property_name in ("context", "type", "profile"):
        declaration = get_text(service, property_name)
        for version, pattern in _DECLARATION_PATTERN_BY_VERSION.items():
            if re.search(pattern, declaration):
                return version
    return 0


def format_region(bounds: Bounds) -> str:
    """Format a rectangle as a region parameter.

    Args:
        bounds: The rectangle in pixels.

    Returns:
        The string "x,y,w,h".
    """
    return f"{bounds.left},{bounds.top},{bounds.width},{bounds.height}"


def is_pixel_region(region: str) -> bool:
    """Return whether a region parameter is in pixels, and so depends on the resolution of the image.

    Args:
        region: A valid region parameter.

    Returns:
        True for "x,y,w,h". False for "full", "square" and "pct:x,y,w,h", which all start with a letter.
    """
    return region[0].isdigit()


def compute_region_bounds(region: str, image_size: Size) -> Bounds:
    """Convert a region parameter to pixels.

    Args:
        region: "full", "square", "x,y,w,h" or "pct:x,y,w,h".
        image_size: The full width and height of the image.

    Returns:
        The region, clipped to the image.

    Raises:
        UnreadablePageError: If the region is empty or entirely outside the image.
    """
    image_width, image_height = image_size
    if region == FULL_REGION:
        return Bounds(0, 0, image_width, image_height)
    if region == "square":
        length = min(image_size)
        left = (image_width - length) // 2
        top = (image_height - length) // 2
        return Bounds(left, top, left + length, top + length)

    x, y, width, height = map(float, region.removeprefix("pct:").split(","))
    x_scale = 1.0
    y_scale = 1.0
    if region.startswith("pct:"):
        x_scale = image_width / 100
        y_scale = image_height / 100
    bounds = Bounds(
        left=round(x * x_scale),
        top=round(y * y_scale),
        right=min(image_width, round((x + width) * x_scale)),
        bottom=min(image_height, round((y + height) * y_scale)),
    )
    if bounds.width <= 0 or bounds.height <= 0:
        raise UnreadablePageError(
            f"the canvas's region {region} is empty or outside its image of {image_width} x {image_height}"
        )
    return bounds


def apply_rotation(image: Image.Image, rotation: str) -> Image.Image:
    """Apply a rotation parameter to an image.

    Args:
        image: The image, which is not modified.
        rotation: Degrees clockwise. A leading "!" mirrors the image horizontally before it is rotated.

    Returns:
        The rotated image, enlarged to contain it and filled with white.
    """
    if rotation.startswith("!"):
        image = ImageOps.mirror(image)
    clockwise_degrees = float(rotation.lstrip("!"))
    return image.rotate(-clockwise_degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
