"""Downloads over HTTP and HTTPS with limits on size and time, and the revalidation of cached ones."""

import io
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from mdating.corpus.pages.http.errors import RequestRefusedError, ServerUnavailableError
from mdating.corpus.pages.http.rate_limiter import get_rate_limiter
from mdating.corpus.pages.http.request import NOT_MODIFIED, send_request
from mdating.corpus.pages.http.urls import format_display_url, inherit_credentials

if TYPE_CHECKING:
    import httpx

MAX_DOWNLOAD_SECONDS = 600.0
MAX_JSON_BYTES = 50_000_000

# An unavailable host is not asked again for this long, so that its cached pages do not each wait for a timeout.
_REVALIDATION_PAUSE_SECONDS = 300.0
_CONDITION_HEADER_BY_VALIDATOR = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


class ResponseMetadata(NamedTuple):
    """What a download's response states about its body.

    Attributes:
        url: The complete URL, after any redirects.
        validators: The headers "ETag" and "Last-Modified", where the server sent them.
    """

    url: str
    validators: dict[str, str]


class JsonResponse(NamedTuple):
    """The result of `download_json`.

    Attributes:
        content: The unparsed body.
        url: The complete URL, after any redirects.
    """

    content: bytes
    url: str


def is_url(text: str) -> bool:
    """Return whether `text` is an HTTP or HTTPS URL.

    Args:
        text: A URL or a path.

    Returns:
        Whether it starts with one of the two schemes, in any case.
    """
    return text.lower().startswith(("http://", "https://"))


def download_json(url: str) -> JsonResponse:
    """Download a JSON document, such as a manifest or an `info.json`, into memory.

    Args:
        url: An HTTP or HTTPS URL.

    Returns:
        The body, of at most `MAX_JSON_BYTES` bytes, and the URL that served it.

    Raises:
        UnreadablePageError: As for `download_to_stream`.
    """
    buffer = io.BytesIO()
    metadata = download_to_stream(url, buffer, max_bytes=MAX_JSON_BYTES)
    return JsonResponse(buffer.getvalue(), metadata.url)


def download_to_stream(url: str, stream: BinaryIO, *, max_bytes: int) -> ResponseMetadata:
    """Download `url`, and retry while the server is busy or the connection fails.

    Args:
        url: An HTTP or HTTPS URL.
        stream: A seekable stream, whose content is replaced by the response body.
        max_bytes: The largest body to accept.

    Returns:
        The final URL and the validators of the response.

    Raises:
        RequestRefusedError: If `url` is invalid, the server rejects it, or the body exceeds `max_bytes`.
        ServerUnavailableError: If the server stays unreachable or busy, or exceeds `MAX_DOWNLOAD_SECONDS`.
        UnreadablePageError: If another failure, such as status 500, persists through all retries.
    """

    def read_response(response: httpx.Response) -> ResponseMetadata:
        _write_body(url, response, stream, max_bytes)
        final_url = inherit_credentials(str(response.url), source_url=url) if response.history else url
        return ResponseMetadata(final_url, _get_validators(response))

    return send_request(url, read_response)


def may_have_changed(url: str, validators: Mapping[str, str]) -> bool:
    """Revalidate an earlier download by one conditional request, without retries and without reading its body.

    Args:
        url: The URL of the download.
        validators: Its `ResponseMetadata.validators`.

    Returns:
        False if the server confirms the validators, or is unavailable. True if they differ, or if there are none.

    Raises:
        UnreadablePageError: If the server rejects the request.
    """
    import httpx

    def make_headers() -> dict[str, str]:
        return {_CONDITION_HEADER_BY_VALIDATOR[name]: value for name, value in validators.items()}

    def read_response(response: httpx.Response) -> bool:
        if response.status_code == NOT_MODIFIED:
            return False
        # Some servers send validators, but ignore conditions.
        return not validators or _get_validators(response) != validators

    rate_limiter = get_rate_limiter(httpx.URL(url).netloc)
    if time.monotonic() < rate_limiter.next_revalidation_time:
        return False
    try:
        return send_request(url, read_response, make_headers=make_headers, retry=False)
    except ServerUnavailableError:
        rate_limiter.next_revalidation_time = time.monotonic() + _REVALIDATION_PAUSE_SECONDS
        return False


def _get_validators(response: httpx.Response) -> dict[str, str]:
    values = {name: response.headers.get(name, "") for name in _CONDITION_HEADER_BY_VALIDATOR}
    return {name: value for name, value in values.items() if value and value.isascii()}


def _write_body(url: str, response: httpx.Response, stream: BinaryIO, max_bytes: int) -> None:
    """Replace the content of `stream` by the response body, within `max_bytes` and `MAX_DOWNLOAD_SECONDS`."""
    display_url = format_display_url(url)
    size_error = RequestRefusedError(f"{display_url} exceeds the limit of {max_bytes / 10**6:g} MB for a download")
    if int(response.headers.get("Content-Length", 0)) > max_bytes:
        raise size_error
    stream.seek(0)
    stream.truncate()
    deadline = time.monotonic() + MAX_DOWNLOAD_SECONDS
    for chunk in response.iter_bytes():
        if stream.tell() + len(chunk) > max_bytes:
            raise size_error
        if time.monotonic() > deadline:
            raise ServerUnavailableError(f"the download of {display_url} timed out after {MAX_DOWNLOAD_SECONDS:g} s")
        stream.write(chunk)
