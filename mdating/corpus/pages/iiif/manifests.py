"""Parsing of IIIF Presentation API manifests, versions 2 and 3, into one `Canvas` for each page."""

import json
import math
import re
from dataclasses import replace

from mdating.corpus.pages.formats.signatures import WEB_PAGE_FORMAT, detect_format
from mdating.corpus.pages.geometry import Size
from mdating.corpus.pages.http.download import is_url
from mdating.corpus.pages.iiif.canvas import Canvas
from mdating.corpus.pages.iiif.image_api import (
    FULL_REGION,
    NO_ROTATION,
    ImageRequest,
    detect_api_version,
    parse_image_request,
)
from mdating.corpus.pages.iiif.json_ld import Node, get_first_node, get_nodes, get_size, get_text
from mdating.corpus.pages.iiif.selectors import XYWH_PATTERN, parse_selection
from mdating.corpus.pages.iiif.service_info import is_image_info
from mdating.errors import UnreadablePageError

_IMAGE_FILE_NAME = r"[^?#]*\.(jpe?g|png|tiff?|jp2|webp|bmp|gif)"
_END_OF_PATH = "([?#]|$)"
_IMAGE_URL_PATTERN = re.compile(rf"\w+://[^?#]*/({_IMAGE_FILE_NAME}|info\.json){_END_OF_PATH}", re.IGNORECASE)
_INFO_URL_PATTERN = re.compile(rf"[^?#]*/info\.json{_END_OF_PATH}")
# The properties by which a choice of images, or a part of an image, refers to the resource that it wraps.
_WRAPPED_RESOURCE_PROPERTIES = ("default", "item", "items", "full", "source")
_NON_IMAGE_TYPE_PATTERN = re.compile("Text|Sound|Audio|Video|Dataset|Model")
_NON_IMAGE_SERVICE_PATTERN = re.compile("auth|physdim|physical|search", re.IGNORECASE)


def is_image_url(url: str) -> bool:
    """Return whether a URL has the form of a single image's, as opposed to a manifest's.

    Args:
        url: Any URL. It is not requested.

    Returns:
        Whether it is an Image API request, or its path ends in an image extension or "info.json".
    """
    return bool(_IMAGE_URL_PATTERN.match(url) or parse_image_request(url))


def make_image_canvas(url: str) -> Canvas:
    """Make the canvas for a single image that has no manifest.

    Args:
        url: The URL of the image or of its `info.json`.

    Returns:
        The canvas, with any region and rotation that `url` specifies.
    """
    if _INFO_URL_PATTERN.match(url):
        return Canvas(service_url=url)
    return _parse_canvas({"images": {"resource": url}})


def parse_manifest(content: bytes) -> list[Canvas]:
    """Parse the canvases of a manifest.

    Args:
        content: The JSON of a manifest, or of one image's `info.json`.

    Returns:
        At least one canvas, in order. A canvas with no usable image has an `error_message`.

    Raises:
        UnreadablePageError: If `content` is not JSON, is a collection, or has no canvases.
    """
    if detect_format(content) == WEB_PAGE_FORMAT:
        raise UnreadablePageError(
            "not a IIIF manifest, but a web page, which may be a viewer, a login or a robot check: "
            "open the manifest's URL in a browser, save the JSON, and pass that file"
        )
    try:
        manifest = get_first_node(json.loads(content))
    except (ValueError, RecursionError) as error:
        raise UnreadablePageError(f"not a IIIF manifest: it is not JSON ({error})") from error
    if is_image_info(manifest) and is_url(get_text(manifest, "id")):
        return [Canvas(service_url=get_text(manifest, "id"))]
    if "Collection" in get_text(manifest, "type"):
        raise UnreadablePageError("expected a IIIF manifest, got a collection: pass each of its manifests separately")
    # Version 2 lists the canvases in its first sequence, and version 3 under "items".
    canvas_values = get_first_node(manifest.get("sequences")).get("canvases") or manifest.get("items")
    if not canvas_values or not isinstance(canvas_values, list):
        raise UnreadablePageError("not a IIIF manifest of version 2 or 3, or it has no canvases")

    canvases = []
    for canvas_value in canvas_values:
        canvas_node = get_first_node(canvas_value)
        canvases.append(replace(_parse_canvas(canvas_node), label=_parse_label(canvas_node)))
    return canvases


def _parse_label(canvas_node: Node) -> str:
    """Return the first label. Version 2 has strings or "@value" objects, and version 3 lists by language."""
    label = canvas_node.get("label")
    while label:
        if isinstance(label, str):
            return label
        if isinstance(label, dict):
            label = label.get("@value") or list(label.values())
        elif isinstance(label, list):
            label = label[0]
        else:
            break
    return ""


def _parse_canvas(canvas_node: Node) -> Canvas:
    annotation = _find_main_annotation(canvas_node)
    *wrappers, image_node = _unwrap_body(annotation)
    image_url, _, url_fragment = get_text(image_node, "id").partition("#")
    request = parse_image_request(image_url)
    service_node = _find_image_service([image_node, *wrappers])
    service_url = _select_service_url(service_node, request)
    if not service_url and not image_url:
        return Canvas(error_message="the canvas has no image")

    reduced_size = None
    if request and not request.is_max_size:
        reduced_size = get_size(image_node)
    try:
        region, rotation = parse_selection(annotation, wrappers, url_fragment=url_fragment, reduced_size=reduced_size)
    except UnreadablePageError as error:
        return Canvas(error_message=str(error))
    if request:
        region = region or request.region
        rotation = rotation or request.rotation

    canvas_long_edge = max(get_size(canvas_node) or (0, 0))
    return Canvas(
        service_url=service_url,
        image_url=image_url,
        api_version=detect_api_version(service_node),
        image_size=_find_full_image_size(service_node, image_node, request),
        region=region or FULL_REGION,
        rotation=rotation or NO_ROTATION,
        # The canvas of a small image is declared at twice the image's size.
        min_long_edge=canvas_long_edge // 2,
    )


def _find_main_annotation(canvas_node: Node) -> Node:
    """Find the annotation of the page's main image, as opposed to a miniature or a flap on part of the canvas."""
    annotations = get_nodes(canvas_node.get("images"))
    if not annotations:  # Version 3 groups them in annotation pages.
        for annotation_page in get_nodes(canvas_node.get("items")):
            annotations += get_nodes(annotation_page.get("items"))
    image_annotations = filter(_has_image_body, annotations)
    return max(
        image_annotations,
        key=lambda annotation: (_is_painting(annotation), _compute_target_area(annotation)),
        default={},
    )


def _has_image_body(annotation: Node) -> bool:
    resource = _unwrap_body(annotation)[-1]
    return not _NON_IMAGE_TYPE_PATTERN.search(get_text(resource, "type"))


def _is_painting(annotation: Node) -> bool:
    motivation = get_text(annotation, "motivation")
    return not motivation or "painting" in motivation


def _compute_target_area(annotation: Node) -> float:
    """Compute the area of the canvas that an annotation covers, which is infinite if it covers the whole canvas."""
    target = annotation.get("on") or annotation.get("target")
    match = XYWH_PATTERN.search(str(target))
    if match is None:
        return math.inf
    _, _, width, height = map(float, match["coordinates"].split(","))
    return width * height


def _unwrap_body(annotation: Node) -> list[Node]:
    """List an annotation's body and the resources nested in it, outermost first. The last is the image itself."""
    resources = [_to_resource_node(annotation.get("resource") or annotation.get("body"))]
    while True:
        wrapped_resource = _find_wrapped_resource(resources[-1])
        if wrapped_resource is None:
            return resources
        resources.append(wrapped_resource)


def _find_wrapped_resource(resource: Node) -> Node | None:
    for property_name in _WRAPPED_RESOURCE_PROPERTIES:
        wrapped_resource = _to_resource_node(resource.get(property_name))
        if wrapped_resource:
            return wrapped_resource
    return None


def _to_resource_node(value: object) -> Node:
    """Convert a reference to a resource, which may be only its URL, to an object."""
    if isinstance(value, str) and is_url(value):
        return {"id": value}
    return get_first_node(value)


def _find_image_service(resources: list[Node]) -> Node:
    """Return the first image service of `resources`, or an empty object."""
    for resource in resources:
        for service_node in get_nodes(resource.get("service")):
            if _is_image_service(service_node):
                return service_node
    return {}


def _is_image_service(service_node: Node) -> bool:
    """Accept a service unless it declares another purpose, because some image services declare no specification."""
    if detect_api_version(service_node):
        return True
    declaration = " ".join(get_text(service_node, name) for name in ("type", "context", "profile"))
    return not _NON_IMAGE_SERVICE_PATTERN.search(declaration)


def _select_service_url(service_node: Node, request: ImageRequest | None) -> str:
    """Return the declared service URL, or the one in the image's URL if none is declared or it adds a token."""
    declared_url = get_text(service_node, "id")
    if request and (not declared_url or request.service_url.startswith(f"{declared_url}?")):
        return request.service_url
    return declared_url


def _find_full_image_size(service_node: Node, image_node: Node, request: ImageRequest | None) -> Size | None:
    """Return the size of the whole image. The size in `image_node` counts only if its URL does not transform it."""
    service_size = get_size(service_node)
    if service_size:
        return service_size
    if request is None:
        return get_size(image_node)
    if request.is_max_size and request.region == FULL_REGION and request.rotation == NO_ROTATION:
        return get_size(image_node)
    return None
