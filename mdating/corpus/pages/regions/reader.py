"""Parsing of the text regions in ALTO and PAGE XML files."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from mdating.corpus.pages.geometry import Size
from mdating.corpus.pages.names import escape_file_name
from mdating.corpus.pages.regions.region import Region
from mdating.corpus.pages.xml_reader import read_xml
from mdating.errors import UnreadablePageError

_LINE_AND_WORD_TAGS = {"TextLine", "String", "Word"}
_TEXT_TAGS = {"TextBlock", "TextRegion", "TableCell", *_LINE_AND_WORD_TAGS}
# The containers whose text, such as a caption or a legend, is part of an illustration.
_ILLUSTRATION_TAGS = {"ImageRegion", "LineDrawingRegion", "ChartRegion", "MapRegion"}
_LABELLED_CONTAINER_TAGS = {"ComposedBlock", "GraphicRegion"}
# eScriptorium writes every zone as a text block, and PAGE writes a drop capital as a text region.
# Only their labels show that they are not running text.
_IMAGE_LABELS = "graphic|illustration|image|picture|figure|photo(graph)?|miniature|drawing|map|chart|logo"
_DECORATION_LABELS = "decoration|ornament|dropcap(ital)?|initial"
_OTHER_NON_TEXT_LABELS = "stamp|seal|music|digiti[sz]ationart[ei]fact|separator|noise"
_NON_TEXT_LABEL_PATTERN = re.compile(
    f"({_IMAGE_LABELS}|{_DECORATION_LABELS}|{_OTHER_NON_TEXT_LABELS})(zone|region|line)?"
)
# The label in PAGE's `custom` attribute, as in "structure {type:GraphicZone;}".
_CUSTOM_LABEL_PATTERN = re.compile(r"structure\s*\{[^}]*?type:([^;}]*)")

# The accepted range of the declared page's aspect ratio divided by the image's.
_MIN_RELATIVE_ASPECT_RATIO = 0.8
_MAX_RELATIVE_ASPECT_RATIO = 1.25
# Coordinates are clipped to this multiple of the page size, so that rasterization cannot overflow.
_COORDINATE_CLIP = 10
# If the file declares no page size, a coordinate beyond this multiple of the image size implies another image.
_MAX_UNSCALED_COORDINATE = 1.5
# Three vertices.
_MIN_POLYGON_COORDINATE_COUNT = 6


class _TextPolygon(NamedTuple):
    """The vertices `(N, 2)` of a piece of text, in the file's units, and the element of the region that has it."""

    region_element: Element
    vertices: np.ndarray


def read_regions(path: Path, *, page_number: int, image_size: Size) -> list[Region] | None:
    """Read the text regions of one page from an ALTO or PAGE file.

    Args:
        path: The XML file.
        page_number: The index of the `Page` element in the file, from 1.
        image_size: The full width and height of the page's image. The regions are scaled to it.

    Returns:
        The regions in document order, possibly an empty list, or None if the file has no such page.

    Raises:
        UnreadablePageError: If the file is malformed, does not match the image, or has text with no usable polygon.
        OSError: If the file cannot be read.
    """
    try:
        root = read_xml(path)
        page_elements = root.findall(".//Page")
        if page_number > len(page_elements):
            return None
        polygons_by_region = _read_page_polygons(root, page_elements[page_number - 1], image_size)
    except ValueError as error:
        raise UnreadablePageError(f"cannot use the regions in {escape_file_name(path.name)}: {error}") from error

    regions = []
    for element, polygons in polygons_by_region.items():
        region_id = element.get("ID") or element.get("id", "")
        regions.append(Region.from_polygons(polygons, image_size, name=region_id))
    return regions


def _read_page_polygons(root: Element, page_element: Element, image_size: Size) -> dict[Element, list[np.ndarray]]:
    """Read the text polygons that overlap the page, in pixels of the image, grouped by their region's element."""
    image_width, image_height = image_size
    declared_size = _read_declared_size(root, page_element)
    page_width, page_height = declared_size or image_size
    relative_aspect_ratio = page_width / page_height * image_height / image_width
    if not _MIN_RELATIVE_ASPECT_RATIO < relative_aspect_ratio < _MAX_RELATIVE_ASPECT_RATIO:
        raise ValueError(
            f"the page size {page_width:g} x {page_height:g} must have the aspect ratio of the image, "
            f"{image_width} x {image_height}"
        )

    label_by_tag_id = {tag.get("ID", ""): tag.get("LABEL", "") for tag in root.iterfind(".//Tags/*")}
    text_polygons = list(_iter_text_polygons(page_element, label_by_tag_id, enclosing_region=None))
    polygons_by_region = defaultdict(list)
    for region_element, vertices in text_polygons:
        relative_vertices = np.clip(vertices / (page_width, page_height), -_COORDINATE_CLIP, _COORDINATE_CLIP)
        if declared_size is None and relative_vertices.max(initial=0) > _MAX_UNSCALED_COORDINATE:
            raise ValueError(
                f"the file declares no page size, and its coordinates exceed the image size "
                f"{image_width} x {image_height}"
            )
        if _overlaps_page(relative_vertices):
            polygons_by_region[region_element].append(relative_vertices * image_size)
    if text_polygons and not polygons_by_region:
        raise ValueError("no text element has a polygon or box inside the page")
    return polygons_by_region


def _overlaps_page(relative_vertices: np.ndarray) -> bool:
    """Return whether a polygon's bounding box has an area inside the unit square."""
    if len(relative_vertices) == 0:
        return False
    clipped_vertices = relative_vertices.clip(0, 1)
    width, height = np.ptp(clipped_vertices, axis=0)
    return bool(width and height)


def _read_declared_size(root: Element, page_element: Element) -> tuple[float, float] | None:
    """Read the page's width and height in the file's units. Return None if they are absent and the unit is pixels."""
    width = _parse_decimal(page_element.get("WIDTH") or page_element.get("imageWidth") or "0")
    height = _parse_decimal(page_element.get("HEIGHT") or page_element.get("imageHeight") or "0")
    if 0 < width < math.inf and 0 < height < math.inf:
        return width, height
    if root.tag != "alto":  # PAGE coordinates are always pixels.
        return None
    unit = root.findtext(".//MeasurementUnit", "").strip().lower()
    if not unit:
        raise ValueError("the file declares no MeasurementUnit and no page size")
    if unit != "pixel":
        raise ValueError(f"the file declares no page size, so MeasurementUnit must be 'pixel', got {unit!r}")
    return None


def _iter_text_polygons(
    elements: Iterable[Element], label_by_tag_id: dict[str, str], enclosing_region: Element | None
) -> Iterator[_TextPolygon]:
    """Yield the polygon of each text region in `elements`, or those of its lines or words if it has none.

    A text element that has children but no polygon also yields an empty polygon, which lets the caller distinguish
    text without coordinates from a page without text.
    """
    for element in elements:
        if _is_non_text_container(element, label_by_tag_id):
            continue
        children = list(element)
        if not _has_text_tag(element):
            yield from _iter_text_polygons(children, label_by_tag_id, enclosing_region)
            continue

        if not _has_non_text_label(element, label_by_tag_id):
            region_element = element
            if enclosing_region is not None and element.tag in _LINE_AND_WORD_TAGS:
                region_element = enclosing_region
            vertices = _read_vertices(element)
            if len(vertices) > 0 or children:
                yield _TextPolygon(region_element, vertices)
            if len(vertices) == 0:
                yield from _iter_text_polygons(children, label_by_tag_id, region_element)
                continue

        # The element's lines are now covered or excluded, but PAGE allows further regions inside a region.
        nested_regions = [child for child in children if child.tag.endswith("Region")]
        yield from _iter_text_polygons(nested_regions, label_by_tag_id, enclosing_region)


def _has_text_tag(element: Element) -> bool:
    """Return whether `element` is a text element, or a table that is not divided into text elements."""
    if element.tag == "TableRegion":
        return not any(child.tag in _TEXT_TAGS for child in element)
    return element.tag in _TEXT_TAGS


def _is_non_text_container(element: Element, label_by_tag_id: dict[str, str]) -> bool:
    if element.tag in _LABELLED_CONTAINER_TAGS:
        return _has_non_text_label(element, label_by_tag_id)
    return element.tag in _ILLUSTRATION_TAGS


def _has_non_text_label(element: Element, label_by_tag_id: dict[str, str]) -> bool:
    labels = [label_by_tag_id.get(tag_id, "") for tag_id in element.get("TAGREFS", "").split()]
    labels += [element.get("type", ""), element.get("TYPE", "")]
    labels += _CUSTOM_LABEL_PATTERN.findall(element.get("custom", ""))
    return any(_NON_TEXT_LABEL_PATTERN.fullmatch(_normalize_label(label)) for label in labels)


def _normalize_label(label: str) -> str:
    """Reduce `label` to lower-case letters, without the subtype that SegmOnto writes after a colon."""
    main_type = label.lower().partition(":")[0]
    return re.sub("[^a-z]", "", main_type)


def _read_vertices(element: Element) -> np.ndarray:
    """Read the vertices `(N, 2)` of the element's polygon, or else of its box. N is 0 if it has neither."""
    for coordinates in (_read_polygon_coordinates(element), _read_box_coordinates(element)):
        if not coordinates:
            continue
        if len(coordinates) % 2 or not all(map(math.isfinite, coordinates)):
            raise ValueError(f"the coordinates of a {element.tag} must be pairs of finite numbers")
        vertices = np.reshape(coordinates, (-1, 2))
        bounding_box_size = np.ptp(vertices, axis=0)
        is_placeholder = bounding_box_size.min() <= 1  # Some tools write zeros for an unknown shape.
        if not is_placeholder:
            return vertices
    return np.empty((0, 2))


def _read_polygon_coordinates(element: Element) -> list[float]:
    """Read x, y, x, y and so on from ALTO's `Polygon`, PAGE's `Coords`, or the `Point` elements of older PAGE."""
    texts = [polygon.get("POINTS", "") for polygon in element.iterfind("Shape/Polygon")]
    texts += [coords.get("points", "") for coords in element.iterfind("Coords")]
    for point in element.iterfind("Coords/Point"):
        texts += [point.get("x", ""), point.get("y", "")]
    coordinates = [float(token) for token in re.findall(r"[^\s,;()]+", " ".join(texts))]
    if len(coordinates) < _MIN_POLYGON_COORDINATE_COUNT:
        return []
    return coordinates


def _read_box_coordinates(element: Element) -> list[float]:
    """Read the four corners of an ALTO element's box as x, y, x, y and so on."""
    texts = [element.get(name, "") for name in ("HPOS", "VPOS", "WIDTH", "HEIGHT")]
    if not all(texts):
        return []
    left, top, width, height = map(_parse_decimal, texts)
    right = left + width
    bottom = top + height
    return [left, top, right, top, right, bottom, left, bottom]


def _parse_decimal(text: str) -> float:
    """Parse a number with a decimal point or a decimal comma."""
    return float(text.replace(",", "."))
