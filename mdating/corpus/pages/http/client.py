"""The shared HTTP client, which applies rate limits and keeps credentials out of the logs of httpx and httpcore."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import cache
from typing import TYPE_CHECKING, Any

from mdating.corpus.pages.http.errors import ServerUnavailableError
from mdating.corpus.pages.http.rate_limiter import MAX_WAIT_SECONDS, get_rate_limiter
from mdating.io.redaction import redact_urls

if TYPE_CHECKING:
    import httpx

_CONNECT_TIMEOUT_SECONDS = 10
_IDLE_TIMEOUT_SECONDS = 60


def open_response(url: str, *, headers: Mapping[str, str] | None = None) -> AbstractContextManager[httpx.Response]:
    """Prepare a streaming GET request that follows redirects and waits for each host's rate limiter.

    Args:
        url: An HTTP or HTTPS URL. A user name and password in it are sent by basic authentication.
        headers: Additional request headers.

    Returns:
        A context manager that sends the request and yields the response, with its body still unread. Entering it
        raises httpx's exceptions, or `ServerUnavailableError` if the host is blocked for over `MAX_WAIT_SECONDS`.
    """
    return _get_client().stream("GET", url, headers=headers, extensions={"trace": _remove_headers_from_trace})


@cache
def _get_client() -> httpx.Client:
    import httpx

    class RedactedURL(httpx.URL):
        """A URL that is logged without secrets: httpx sends a URL's components, but logs its string form."""

        def __str__(self) -> str:
            return redact_urls(super().__str__())

    def prepare_request(request: httpx.Request) -> None:
        """Redact, authenticate and rate limit a request. httpx also calls this for each redirect."""
        url = RedactedURL(request.url)
        request.url = url
        if url.userinfo:
            # The first step of the flow sets the request's Authorization header.
            next(httpx.BasicAuth(url.username, url.password).auth_flow(request))
        if not get_rate_limiter(url.netloc).wait_for_slot():
            raise ServerUnavailableError(
                f"{url.host} requires a retry delay above the limit of {MAX_WAIT_SECONDS:g} s; try again later"
            )

    def restore_request_url(response: httpx.Response) -> None:
        """Undo the redaction, so that a relative redirect is resolved against the real URL."""
        response.request.url = httpx.URL(response.url)

    return httpx.Client(
        follow_redirects=True,
        timeout=httpx.Timeout(_IDLE_TIMEOUT_SECONDS, connect=_CONNECT_TIMEOUT_SECONDS),
        headers={"User-Agent": "mdating"},
        event_hooks={"request": [prepare_request], "response": [restore_request_url]},
    )


def _remove_headers_from_trace(event_name: str, event_info: dict[str, Any]) -> None:
    """Remove the response headers, from which httpcore's debug log would show cookies and redirect URLs."""
    event_info.pop("return_value", None)
