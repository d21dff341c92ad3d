"""The region and rotation that a manifest applies to an image, by selectors, URL fragments or CSS."""

import re
from typing import NamedTuple

from mdating.corpus.pages.geometry import Size
from mdating.corpus.pages.iiif.image_api import REGION_PATTERN, ROTATION_PATTERN
from mdating.corpus.pages.iiif.json_ld import Node, get_first_node, get_nodes, get_text
from mdating.errors import UnreadablePageError

#: A spatial media fragment, such as "xywh=percent:10,10,50,50".
XYWH_PATTERN = re.compile(r"xywh=(?P<unit>pixel:|percent:)?(?P<coordinates>(?:\d+(?:\.\d+)?,){3}\d+(?:\.\d+)?)")

# The number of characters of a manifest's value that an error message quotes.
_MAX_QUOTED_LENGTH = 60


class ImageSelection(NamedTuple):
    """A region and a rotation in the Image API's syntax.

    Attributes:
        region: The region parameter, or an empty string if the manifest selects none.
        rotation: The rotation parameter, or an empty string if the manifest selects none.
    """

    region: str
    rotation: str


def parse_selection(
    annotation: Node, wrappers: list[Node], *, url_fragment: str, reduced_size: Size | None
) -> ImageSelection:
    """Parse the region and rotation that an annotation applies to its image.

    Args:
        annotation: The annotation that paints the image on the canvas. It may have a stylesheet.
        wrappers: The resources that enclose the image, outermost first. Each may have selectors and a style class.
            An inner one overrides an outer one, and all override `url_fragment`.
        url_fragment: The part of the image's URL after "#".
        reduced_size: The size of the image at that URL, if it is a reduced copy.

    Returns:
        The region and the rotation.

    Raises:
        UnreadablePageError: If a selector has an unsupported type, or a region or rotation is invalid.
    """
    region = _parse_fragment_region(url_fragment, reduced_size)
    rotation = ""
    for wrapper in wrappers:
        selector = _find_supported_selector(wrapper)
        fragment_region = _parse_fragment_region(get_text(selector, "value"), reduced_size)
        region = get_text(selector, "region") or fragment_region or region
        rotation = get_text(selector, "rotation") or _parse_css_rotation(annotation, wrapper) or rotation
    _check_parameter("region", region, REGION_PATTERN)
    _check_parameter("rotation", rotation, ROTATION_PATTERN)
    return ImageSelection(region, rotation)


def _find_supported_selector(wrapper: Node) -> Node:
    """Return the wrapper's Image API selector, or else its fragment selector, or an empty object if it has none."""
    selectors = get_nodes(wrapper.get("selector"))
    if not selectors:
        return {}
    for selector in selectors:
        if "region" in selector or "rotation" in selector or "ImageApi" in get_text(selector, "type"):
            return selector
    for selector in selectors:
        if XYWH_PATTERN.search(get_text(selector, "value")):
            return selector
    selector_type = get_text(selectors[0], "type")[:_MAX_QUOTED_LENGTH]
    raise UnreadablePageError(
        f"the canvas's selector must be an ImageApiSelector or an xywh fragment, got type {selector_type!r}"
    )


def _parse_fragment_region(fragment: str, reduced_size: Size | None) -> str:
    """Convert an "xywh=" fragment to a region parameter. Return an empty string if there is none."""
    match = XYWH_PATTERN.search(fragment)
    if match is None:
        return ""
    coordinates = match["coordinates"]
    if match["unit"] == "percent:":
        return f"pct:{coordinates}"
    if reduced_size is None:
        return coordinates
    # The fragment counts pixels of the reduced copy, whereas a region counts those of the full image.
    reduced_width, reduced_height = reduced_size
    x, y, width, height = map(float, coordinates.split(","))
    fractions = (x / reduced_width, y / reduced_height, width / reduced_width, height / reduced_height)
    return "pct:" + ",".join(f"{100 * fraction:.6f}" for fraction in fractions)


def _parse_css_rotation(annotation: Node, wrapper: Node) -> str:
    """Return the degrees in the `rotate()` of the wrapper's CSS class, or an empty string if there is none."""
    class_name = get_text(wrapper, "styleClass") or get_text(wrapper, "style")
    if not class_name:
        return ""
    stylesheet = get_first_node(annotation.get("stylesheet"))
    css = get_text(stylesheet, "value") or get_text(stylesheet, "chars")
    match = re.search(rf"\.{re.escape(class_name)}\s*{{[^}}]*rotate\(\s*(?P<degrees>-?[\d.]+)deg", css)
    if match is None:
        return ""
    return match["degrees"]


def _check_parameter(name: str, value: str, pattern: re.Pattern[str]) -> None:
    if value and not pattern.fullmatch(value):
        quoted_value = repr(value[:_MAX_QUOTED_LENGTH])
        raise UnreadablePageError(f"the canvas's {name} {quoted_value} is not valid in the IIIF Image API")
