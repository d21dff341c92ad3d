"""Lenient accessors for JSON-LD as real servers write it, where any value may be missing or of the wrong type."""

from typing import Any

from mdating.corpus.pages.geometry import Size

#: A JSON-LD node object.
type Node = dict[str, Any]

# Longer integers are not exact as floats.
_MAX_DIGIT_COUNT = 15


def get_nodes(value: object) -> list[Node]:
    """Return the objects in a property's value. JSON-LD allows a single object wherever it allows a list.

    Args:
        value: Any JSON value.

    Returns:
        The objects, without any values of other types.
    """
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dict)]


def get_first_node(value: object) -> Node:
    """Return the first object in a property's value.

    Args:
        value: Any JSON value.

    Returns:
        The first result of `get_nodes`, or an empty object.
    """
    return next(iter(get_nodes(value)), {})


def get_text(node: Node, name: str) -> str:
    """Return a property as a string.

    Args:
        node: A parsed JSON object.
        name: The property's name. It is also tried with "@" before it, as version 2 of the APIs writes "@id".

    Returns:
        The value converted by `str`, so that even a list can be searched as text, or "" if it is missing.
    """
    return str(node.get(name) or node.get(f"@{name}") or "")


def parse_positive_int(value: object) -> int:
    """Parse a positive integer, which some servers write as a string or a float.

    Args:
        value: Any JSON value.

    Returns:
        The integer, or 0 if `value` is not one.

    Examples:
        >>> [parse_positive_int(value) for value in (30, "30", 30.0, -30, None)]
        [30, 30, 30, 0, 0]
    """
    digits = str(value).removesuffix(".0")
    if digits.isdecimal() and len(digits) <= _MAX_DIGIT_COUNT:
        return int(digits)
    return 0


def get_size(node: Node) -> Size | None:
    """Return the "width" and "height" of an object.

    Args:
        node: A parsed JSON object, such as a canvas or an `info.json`.

    Returns:
        The width and height, or None unless both are positive integers.
    """
    width = parse_positive_int(node.get("width"))
    height = parse_positive_int(node.get("height"))
    if width and height:
        return width, height
    return None
