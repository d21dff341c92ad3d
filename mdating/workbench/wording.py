"""Phrases that the workbench's messages share."""

from collections.abc import Sequence

from mdating.report.plurals import format_count

_MAX_LISTED_NAMES = 5


def format_names(names: Sequence[str]) -> str:
    """Join the first names of a list, and count the rest.

    Args:
        names: At least one name.

    Returns:
        A phrase with at most 5 names.

    Examples:
        >>> format_names(list("abcdefg"))
        'a, b, c, d, e and 2 more'
    """
    text = ", ".join(names[:_MAX_LISTED_NAMES])
    if len(names) > _MAX_LISTED_NAMES:
        text += f" and {len(names) - _MAX_LISTED_NAMES:,} more"
    return text


def format_known_pages(known_count: int, *, added_count: int) -> str:
    """Tell the user that an input had pages which the workbench has already.

    Args:
        known_count: The number of those pages, at least 1.
        added_count: The number of the input's other pages.

    Returns:
        One or two sentences.

    Examples:
        >>> format_known_pages(2, added_count=0)
        'Nothing was added. Already in the workbench: 2 pages.'
    """
    outcome = f"{format_count(added_count, 'page')} added" if added_count else "Nothing was added"
    return f"{outcome}. Already in the workbench: {format_count(known_count, 'page')}."
