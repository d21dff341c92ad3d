"""Extract from a TEI `msDesc` the descriptive columns that a catalogue table would have."""

from xml.etree.ElementTree import Element

from mdating.corpus.labels.tei.elements import get_text
from mdating.io.redaction import redact_urls


def extract_columns(description: Element, facsimile_urls: list[str]) -> dict[str, str]:
    """Extract the identification and the main features of a manuscript.

    Args:
        description: An `msDesc` element.
        facsimile_urls: The URLs of its online facsimiles. The first becomes the column "link".

    Returns:
        Those of "shelfmark", "holder", "collection", "link", "place", "language", "material" and "script" that
        the description contains, with credentials in URLs redacted.
    """
    settlement = _find_text(description, "msIdentifier/settlement")
    repository = _find_text(description, "msIdentifier/repository", "msIdentifier/institution")
    holder = ", ".join(filter(None, [settlement, repository]))
    columns = {
        "shelfmark": _find_text(
            description, "msIdentifier/idno[@type='shelfmark']", "msIdentifier/idno", "msIdentifier/msName"
        ),
        "holder": holder,
        "collection": _find_text(description, "msIdentifier/collection") or holder,
        "link": facsimile_urls[0] if facsimile_urls else "",
        "place": _find_text(description, ".//origPlace"),
        "language": _find_attribute(description, "textLang", "mainLang"),
        "material": _find_attribute(description, "supportDesc", "material"),
        "script": _find_attribute(description, "handNote", "script"),
    }
    return {name: redact_urls(value) for name, value in columns.items() if value}


def _find_text(description: Element, *paths: str) -> str:
    """Find the first non-empty text at any of `paths`, which are in order of preference."""
    for path in paths:
        for element in description.iterfind(path):
            text = get_text(element)
            if text:
                return text
    return ""


def _find_attribute(description: Element, tag: str, attribute: str) -> str:
    element = description.find(f".//{tag}[@{attribute}]")
    if element is None:
        return ""
    return element.attrib[attribute]
