"""Extract the references to images and to IIIF manifests from TEI elements. Nothing is downloaded."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urljoin
from xml.etree.ElementTree import Element

from mdating.corpus.labels.tei.elements import XML_BASE, XML_ID, get_text
from mdating.corpus.pages.http.download import is_url
from mdating.corpus.pages.iiif.manifests import is_image_url


class _Viewer(NamedTuple):
    """The pattern of a URL in a library's viewer, and the template of the corresponding manifest URL."""

    page_url: re.Pattern[str]
    manifest_template: str


# Catalogues usually link to a viewer, and not to the manifest.
_VIEWERS = (
    # Digital Bodleian: "/objects/<UUID>/"
    _Viewer(
        re.compile(r"https?://digital\.bodleian\.ox\.ac\.uk/(?:objects|inquire/p)/(?P<uuid>[\w-]{36})"),
        r"https://iiif.bodleian.ox.ac.uk/iiif/manifest/\g<uuid>.json",
    ),
    # Cambridge and Manchester: "/view/MS-OR-00001/1"
    _Viewer(
        re.compile(
            r"https?://(?P<host>cudl\.lib\.cam\.ac\.uk|www\.digitalcollections\.manchester\.ac\.uk)"
            r"/view/(?P<item>[\w-]+)"
        ),
        r"https://\g<host>/iiif/\g<item>",
    ),
    # Gallica: "/ark:/12148/btv1b8427295k"
    _Viewer(
        re.compile(r"https?://gallica\.bnf\.fr/ark:/12148/(?P<item>\w+)"),
        r"https://gallica.bnf.fr/iiif/ark:/12148/\g<item>/manifest.json",
    ),
    # e-codices: "/de/list/one/csg/0001"
    _Viewer(
        re.compile(
            r"https?://(?:www\.)?e-codices\.(?:unifr\.)?ch/\w\w/(?:(?:[\w/]+/one|description|thumbs)/)?"
            r"(?P<collection>[a-z]+)/(?P<item>[\w-]+)"
        ),
        r"https://www.e-codices.unifr.ch/metadata/iiif/\g<collection>-\g<item>/manifest.json",
    ),
)
_PDF_URL = re.compile(r"\.pdf\b", re.IGNORECASE)
_PIXEL_WIDTH = re.compile(r"(?P<width>\d{1,9})(?:px)?")
_MANIFEST_URL_HINT = re.compile(r"/iiif\b|/manifests?\b|\.json\b", re.IGNORECASE)
# e-codices identifies a description by its manuscript and its author: "eCod_csg-0390_Scherrer".
_E_CODICES_DOCUMENT_ID = re.compile(r"eCod_(?P<collection>[a-z]+)-(?P<item>[^_]+).*")
_E_CODICES_VIEWER_TEMPLATE = r"https://www.e-codices.unifr.ch/en/list/one/\g<collection>/\g<item>"
_E_CODICES_MANIFEST_URL = re.compile(r"e-codices.*/iiif/(?P<code>[\w-]+)/manifest")


@dataclass(frozen=True)
class ImageReference:
    """A page image that a TEI record names.

    Attributes:
        locations: The paths or URLs of the image in its available sizes and formats, the most suitable first.
        labels: The texts that may name its folio, such as "12v", the most reliable first.
    """

    locations: tuple[str, ...]
    labels: tuple[str, ...] = ()


class DocumentImages:
    """The page images of a TEI document, by element.

    The graphics of one `surface` are one page in several sizes or formats. Each other `graphic` is a page.

    Args:
        document: A `TEI` element, or the root of a file that has none.
    """

    def __init__(self, document: Element) -> None:
        self._document = document
        self._elements_by_id = {element.attrib[XML_ID]: element for element in document.iter() if element.get(XML_ID)}
        page_breaks = document.iterfind("text//pb[@facs]")
        self._page_break_labels = {element.attrib["facs"]: element.get("n", "") for element in page_breaks}
        self._image_by_element: dict[Element, ImageReference] = {}
        for child in document:
            self._index_images(child, base_url="")

    def find_images(self, element: Element) -> list[ImageReference]:
        """Find the images in an element.

        Args:
            element: An element of the document, such as `facsimile`, `surface`, `zone` or `graphic`.

        Returns:
            The distinct images in document order. A `zone` has the image of its `surface`.
        """
        images = (self._image_by_element.get(descendant) for descendant in element.iter())
        return list(dict.fromkeys(filter(None, images)))

    def resolve_facs_attribute(self, element: Element) -> Iterator[ImageReference]:
        """Find the images that an element's `facs` attribute points to.

        Args:
            element: An element of the document.

        Yields:
            For a pointer such as "#f1r", the images in that element. For any other pointer, the path or URL itself.
        """
        for pointer in element.get("facs", "").split():
            if not pointer.startswith("#"):
                yield ImageReference((pointer,))
                continue
            target = self._elements_by_id.get(pointer.removeprefix("#"))
            if target is not None:
                yield from self.find_images(target)

    def find_page_images(self) -> list[ImageReference]:
        """Find the images that the document lists outside its manuscript description.

        Returns:
            The images in `facsimile` and `sourceDoc`, or else those of the page breaks in the transcription.
        """
        images: list[ImageReference] = []
        for child in self._document:
            if child.tag in ("facsimile", "sourceDoc"):
                images.extend(self.find_images(child))
        if images:
            return images
        return [ImageReference((pointer,), (label,)) for pointer, label in self._page_break_labels.items()]

    def _index_images(self, element: Element, *, base_url: str) -> None:
        base_url = urljoin(base_url, element.get(XML_BASE, ""))
        locations = [
            urljoin(urljoin(base_url, graphic.get(XML_BASE, "")), graphic.attrib["url"].strip())
            for graphic in _list_graphics(element)
        ]
        if not locations:
            for child in element:
                self._index_images(child, base_url=base_url)
            return
        # The document's own base is often its address in a catalogue, so a local copy of an image comes first.
        document_base_url = self._document.get(XML_BASE, "")
        if document_base_url.endswith("/"):
            locations += [urljoin(document_base_url, location) for location in locations]
        image = ImageReference(tuple(locations), self._list_labels(element))
        self._image_by_element.update(dict.fromkeys(element.iter(), image))

    def _list_labels(self, element: Element) -> tuple[str, ...]:
        labels = (
            get_text(element.find("label")),
            get_text(element.find("desc")),
            self._page_break_labels.get(f"#{element.get(XML_ID)}", ""),
            element.get("n", ""),
        )
        return tuple(filter(None, labels))


def find_facsimile_urls(unit_element: Element) -> list[str]:
    """Find the online facsimiles that a manuscript or a part links to.

    Args:
        unit_element: An `msDesc`, `msPart` or `msFrag` element.

    Returns:
        The URLs of the manifests or images of its complete facsimiles, or else of its partial ones.
    """
    link_elements: list[Element] = []
    partial_elements: set[Element] = set()
    for surrogates in unit_element.iterfind("additional/surrogates"):
        link_elements.extend(surrogates.iter())
        for partial_facsimile in surrogates.iterfind(".//*[@subtype='partial']"):
            partial_elements.update(partial_facsimile.iter())
    identifiers = unit_element.findall("msIdentifier//idno")
    link_elements.extend(identifiers)

    complete_elements = [element for element in link_elements if element not in partial_elements]
    facsimile_urls = _extract_facsimile_urls(complete_elements) or _extract_facsimile_urls(link_elements)
    # `facs` denotes a facsimile, whatever the form of its URL.
    pointers = [pointer for identifier in identifiers for pointer in identifier.get("facs", "").split()]
    return facsimile_urls or list(filter(is_url, pointers))


def find_document_facsimile_url(document: Element) -> str | None:
    """Find an online facsimile in the attributes of a document and of its `facsimile` elements.

    Args:
        document: A `TEI` element.

    Returns:
        The URL of a manifest or image, or None.
    """
    candidates = []
    for facsimile in document.iterfind("facsimile"):
        candidates.extend([facsimile.get(attribute, "") for attribute in ("facs", "source", "sameAs", "corresp")])
    candidates.append(document.get(XML_BASE, ""))
    match = _E_CODICES_DOCUMENT_ID.fullmatch(document.get(XML_ID, ""))
    if match:
        candidates.append(match.expand(_E_CODICES_VIEWER_TEMPLATE))
    return next(iter(_select_facsimile_urls(candidates)), None)


def parse_e_codices_code(manifest_url: str) -> str | None:
    """Extract the manuscript code of the e-codices library, which also names its downloaded scans.

    Args:
        manifest_url: The URL of any manifest.

    Returns:
        A code such as "csg-0390", or None if the manifest is not from e-codices.
    """
    match = _E_CODICES_MANIFEST_URL.search(manifest_url)
    if not match:
        return None
    return match["code"]


def _list_graphics(element: Element) -> list[Element]:
    """List a `graphic` itself, or those of a `surface`: images by decreasing width, then thumbnails, then PDFs."""
    if element.tag == "graphic":
        graphics = [element]
    elif element.tag == "surface":
        graphics = element.findall("graphic") or element.findall("zone/graphic")
    else:
        return []
    graphics = [graphic for graphic in graphics if graphic.get("url", "").strip()]
    return sorted(graphics, key=lambda graphic: (_is_pdf(graphic), _is_thumbnail(graphic), -_get_width(graphic)))


def _is_pdf(graphic: Element) -> bool:
    return "pdf" in graphic.get("mimeType", "").lower() or _PDF_URL.search(graphic.attrib["url"]) is not None


def _get_width(graphic: Element) -> float:
    """Return the width in pixels. A graphic that states none is assumed to be the full image."""
    match = _PIXEL_WIDTH.fullmatch(graphic.get("width", ""))
    return int(match["width"]) if match else math.inf


def _is_thumbnail(graphic: Element) -> bool:
    return any("thumb" in value.lower() for value in graphic.attrib.values())


def _extract_facsimile_urls(link_elements: Iterable[Element]) -> list[str]:
    candidates = []
    for element in link_elements:
        candidates.extend(element.get("target", element.get("facs", "")).split())
        if element.tag == "idno":
            candidates.extend(get_text(element).split())
    return _select_facsimile_urls(candidates)


def _select_facsimile_urls(candidates: Iterable[str]) -> list[str]:
    """Keep the distinct URLs of manifests and images, and replace a viewer's URL with that of its manifest."""
    facsimile_urls = []
    for url in filter(is_url, candidates):
        manifest_url = _convert_viewer_url(url)
        if manifest_url:
            facsimile_urls.append(manifest_url)
        elif is_image_url(url) or _MANIFEST_URL_HINT.search(url):
            facsimile_urls.append(url)
    return list(dict.fromkeys(facsimile_urls))


def _convert_viewer_url(url: str) -> str | None:
    for viewer in _VIEWERS:
        match = viewer.page_url.match(url)
        if match:
            return match.expand(viewer.manifest_template)
    return None
