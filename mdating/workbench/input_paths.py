"""Normalization of the paths and URLs that the user types or pastes.

These functions use `os.path`, because `Path.expanduser` raises for a file name such as "~1.jpg".
"""

import os
import re
import shlex
from pathlib import Path

from mdating.corpus.pages.http.download import is_url
from mdating.errors import MdatingError

_QUOTED_TEXT_PATTERN = re.compile(r"""(["']).*\1""")


def parse_input_text(text: str) -> str:
    """Convert a pasted path or URL to the form that the page readers take.

    Args:
        text: The content of a text field. A path may be quoted, escaped for a shell, or a `file://` URL.

    Returns:
        A URL, or a path that exists. A file that has the literal name is preferred.

    Raises:
        MdatingError: If `text` is empty, or names a path that does not exist.
    """
    unquoted_text = text.strip()
    if _QUOTED_TEXT_PATTERN.fullmatch(unquoted_text):
        unquoted_text = unquoted_text[1:-1]
    if not unquoted_text:
        raise MdatingError(f"Expected a path or a URL, got {text!r}.")
    if unquoted_text.lower().startswith("file:/"):
        unquoted_text = _convert_file_url(unquoted_text)
    elif is_url(unquoted_text):
        return unquoted_text
    for path_text in (text, unquoted_text, *_unescape_shell_word(text)):
        if os.path.lexists(os.path.expanduser(path_text)):  # noqa: PTH111
            return path_text
    raise MdatingError(f"The file or directory {unquoted_text} does not exist.")


def resolve_input_path(path_text: str) -> str:
    """Make a path canonical, so that all its aliases identify the same entries.

    Args:
        path_text: The path of a file or directory. It may be relative, or start with "~".

    Returns:
        The absolute path, with symbolic links to directories resolved. A link to a file keeps its name, as it does
        when its directory is added.
    """
    path = Path(os.path.expanduser(path_text))  # noqa: PTH111
    if os.path.isdir(path):  # noqa: PTH112
        return os.path.realpath(path)
    return str(Path(os.path.realpath(path.parent), path.name))


def _convert_file_url(url: str) -> str:
    # A file manager may leave these characters of a name unescaped, and a file URL has no query or fragment.
    escaped_url = url.replace("?", "%3F").replace("#", "%23")
    try:
        return str(Path.from_uri(escaped_url))
    except ValueError as error:
        raise MdatingError(f"The address {url} is not that of a file on this computer.") from error


def _unescape_shell_word(text: str) -> list[str]:
    """Return the word that a POSIX shell would read, or an empty list unless `text` is exactly one word."""
    try:
        words = shlex.split(text)
    except ValueError:
        return []
    return words if len(words) == 1 else []
