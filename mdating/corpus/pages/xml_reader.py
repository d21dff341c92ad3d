"""Safe XML parsing for ALTO, PAGE and TEI files. No entity is expanded, and no DTD, schema or XInclude is fetched."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

MAX_XML_BYTES = 20_000_000
#: The limit on nested elements, which keeps recursive traversals within Python's recursion limit.
MAX_XML_DEPTH = 200

_HEADER_BYTES = 16384


def read_xml(path: Path) -> Element:
    """Parse an XML file and remove the namespaces from its tags.

    Args:
        path: An ALTO, PAGE or TEI file, which need not be trusted.

    Returns:
        The root element.

    Raises:
        ValueError: If the file is malformed, declares entities, or exceeds `MAX_XML_BYTES` or `MAX_XML_DEPTH`.
            The message is a clause that the caller appends to the file's name.
        OSError: If the file cannot be read.
    """
    byte_count = path.stat().st_size
    if byte_count > MAX_XML_BYTES:
        raise ValueError(f"the file has {byte_count:,} bytes, which exceeds the limit of {MAX_XML_BYTES // 10**6} MB")
    try:
        root = ElementTree.parse(path).getroot()
    except DefusedXmlException as error:
        raise ValueError("the file declares XML entities, which are not supported") from error
    except (ParseError, LookupError) as error:  # An unknown encoding raises LookupError.
        raise ValueError(f"the file is not well-formed XML ({error})") from error
    _strip_namespaces(root)
    return root


def has_leading_tag(path: Path, *tags: str) -> bool:
    """Return whether one of `tags` opens near the start of a file, without parsing the file.

    Args:
        path: The file, in UTF-16 or in an encoding that is compatible with ASCII.
        *tags: Element names without a namespace prefix.

    Returns:
        Whether the first 16 KiB contain such a start tag, with any prefix.

    Raises:
        OSError: If the file cannot be read.
    """
    with path.open("rb") as stream:
        header = stream.read(_HEADER_BYTES)
    header = header.replace(b"\0", b"")  # Converts the ASCII characters of UTF-16 to single bytes.
    start_tag_pattern = rf"<(\w+:)?({'|'.join(tags)})[\s>/]"
    return re.search(start_tag_pattern.encode(), header) is not None


def _strip_namespaces(root: Element) -> None:
    """Remove the namespaces from all tags in place, breadth first, and enforce `MAX_XML_DEPTH`."""
    elements = [root]
    for _ in range(MAX_XML_DEPTH):
        children: list[Element] = []
        for element in elements:
            element.tag = element.tag.rpartition("}")[2]
            children.extend(element)
        if not children:
            return
        elements = children
    raise ValueError(f"the file exceeds the limit of {MAX_XML_DEPTH} nested elements")
