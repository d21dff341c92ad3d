"""Recognition of HTTP URLs, and the handling of the credentials in them."""

import re

from mdating.io.redaction import redact_urls

_MAX_DISPLAY_URL_LENGTH = 300
_URL_WITH_CREDENTIALS_PATTERN = re.compile(r"(?P<scheme>\w+://)[^/?#]*@(?P<host>[^/?#]*)")


def format_display_url(url: str) -> str:
    """Format a URL for an error message.

    Args:
        url: Any URL.

    Returns:
        The URL without secrets, truncated if it is very long.
    """
    return redact_urls(url)[:_MAX_DISPLAY_URL_LENGTH]


def inherit_credentials(url: str, *, source_url: str) -> str:
    """Insert the user info of `source_url` into `url` if both have the same origin, as a browser does.

    Args:
        url: A URL that was found in a response.
        source_url: The URL that was requested.

    Returns:
        `url`, with the user name and password if the scheme, host and port are equal.
    """
    match = _URL_WITH_CREDENTIALS_PATTERN.match(source_url)
    if match is None:
        return url
    origin = f"{match['scheme']}{match['host']}/"
    if not url.startswith(origin):
        return url
    origin_with_credentials = f"{match[0]}/"
    return origin_with_credentials + url.removeprefix(origin)
