"""Download errors that tell the caller whether another URL on the same server may succeed."""

from mdating.errors import UnreadablePageError


class RequestRefusedError(UnreadablePageError):
    """The URL is invalid, rejected or too large. Retrying it is useless, but another URL may succeed."""


class ServerUnavailableError(UnreadablePageError):
    """The server is unreachable, too slow or rate limiting, so its other URLs will probably fail too."""


class AccessDeniedError(RequestRefusedError):
    """The server returned status 401 or 403."""


class UnexpectedJsonError(UnreadablePageError):
    """The response to an image request is JSON, as it is for the base URI of an image service."""


class NotFoundError(RequestRefusedError):
    """The server returned status 400 or 404, by which servers reject a path that they do not know."""
