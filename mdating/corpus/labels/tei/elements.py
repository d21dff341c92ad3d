"""Helpers for TEI elements, whose tags have had their namespace removed."""

import unicodedata
from collections.abc import Iterable
from xml.etree.ElementTree import Element

from mdating.corpus.dates.text import collapse_whitespace

#: The attributes `xml:id` and `xml:base`, as ElementTree names them.
XML_ID = "{http://www.w3.org/XML/1998/namespace}id"
XML_BASE = "{http://www.w3.org/XML/1998/namespace}base"


def get_text(element: Element | None) -> str:
    """Return the text of an element and its descendants.

    Args:
        element: An element, or None.

    Returns:
        The text on one line and in NFC form, or the empty string for None.
    """
    if element is None:
        return ""
    text = "".join(element.itertext())
    return collapse_whitespace(unicodedata.normalize("NFC", text))


def find_first_matches(element: Element, paths: Iterable[str]) -> list[Element]:
    """Find the elements at the first path that has at least one match.

    Args:
        element: The element to which the paths are relative.
        paths: ElementTree paths, in order of preference.

    Returns:
        All matches of that path, or an empty list.
    """
    for path in paths:
        matches = element.findall(path)
        if matches:
            return matches
    return []
