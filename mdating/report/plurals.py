"""Formatting of counts with English nouns."""


def format_count(count: int, noun: str) -> str:
    """Format a count with a noun in the singular or plural.

    Args:
        count: The number of items.
        noun: The singular of a noun with a regular plural.

    Returns:
        The count with thousands separators, and the noun.

    Examples:
        >>> format_count(1, "page"), format_count(2000, "page"), format_count(2, "box")
        ('1 page', '2,000 pages', '2 boxes')
    """
    if count == 1:
        return f"1 {noun}"
    suffix = "es" if noun.endswith("x") else "s"
    return f"{count:,} {noun}{suffix}"
