"""GET requests that are retried while the server is busy or the connection fails."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING

from mdating.corpus.pages.http.client import open_response
from mdating.corpus.pages.http.errors import (
    AccessDeniedError,
    NotFoundError,
    RequestRefusedError,
    ServerUnavailableError,
)
from mdating.corpus.pages.http.rate_limiter import MAX_WAIT_SECONDS, HostRateLimiter, get_rate_limiter
from mdating.corpus.pages.http.urls import format_display_url
from mdating.errors import UnreadablePageError

if TYPE_CHECKING:
    import httpx

#: The delay before each retry, in seconds.
RETRY_DELAYS = (1.0, 2.0, 4.0, 8.0)
NOT_MODIFIED = 304

_TOO_MANY_REQUESTS = 429
_SERVICE_UNAVAILABLE = 503
_RETRYABLE_STATUS_CODES = (408, 425, _TOO_MANY_REQUESTS, 500, 502, _SERVICE_UNAVAILABLE, 504)
_DENIAL_STATUS_CODES = (401, 403)
_NOT_FOUND_STATUS_CODES = (400, 404)

# The failure types that have no status code.
_NO_RESPONSE = "no response"
_INVALID_RESPONSE = "invalid response"


@dataclass(frozen=True, kw_only=True)
class _RetryableFailure:
    """A failed attempt that may succeed if it is repeated.

    Attributes:
        failure_type: A key that is the same for failures with the same cause.
        description: The cause, for the error message.
        is_server_busy: Whether the status is 429 or 503, or there is a Retry-After header. The host's rate limiter
            then enforces the delay.
        retry_after_seconds: The delay in the response's Retry-After header, or 0.
    """

    failure_type: str
    description: str
    is_server_busy: bool = False
    retry_after_seconds: float = 0.0


def send_request[Result](
    url: str,
    read_response: Callable[[httpx.Response], Result],
    *,
    make_headers: Callable[[], Mapping[str, str]] = dict,
    retry: bool = True,
) -> Result:
    """Send a GET request, and read its response. No error message contains the credentials or tokens in `url`.

    Args:
        url: An HTTP or HTTPS URL.
        read_response: Is called with each successful streaming response. If the connection fails while it reads the
            body, the request is retried.
        make_headers: Returns the additional headers of each attempt. If there are any, status 304 is a success.
        retry: Whether to retry after a temporary failure.

    Returns:
        The result of `read_response`.

    Raises:
        RequestRefusedError: If `url` is invalid, or the server rejects it.
        ServerUnavailableError: If the server stays unreachable or busy.
        UnreadablePageError: If another failure, such as status 500, persists through all retries.
    """
    import httpx

    display_url = format_display_url(url)
    try:
        if httpx.URL(url).scheme not in ("http", "https"):
            raise RequestRefusedError(f"{display_url} is not an http or https URL")
        return _send_with_retries(url, read_response, make_headers, retry=retry)
    except httpx.InvalidURL, UnicodeError:
        # httpx's message is dropped, because it quotes parts of the URL that may belong to a password.
        raise RequestRefusedError(
            f"{display_url} is not a valid URL; in a password, percent-encode / ? # as %2F %3F %23"
        ) from None
    except httpx.HTTPError as error:
        raise RequestRefusedError(f"cannot download {display_url}: {error}") from None


def get_denial_count(url: str) -> int:
    """Return the number of consecutive responses with status 401 or 403 from the host of a URL.

    Args:
        url: A URL that has been requested.

    Returns:
        0 if the last response was a success.
    """
    import httpx

    return get_rate_limiter(httpx.URL(url).netloc).access_state.denial_count


def _send_with_retries[Result](
    url: str,
    read_response: Callable[[httpx.Response], Result],
    make_headers: Callable[[], Mapping[str, str]],
    *,
    retry: bool,
) -> Result:
    import httpx

    rate_limiter = get_rate_limiter(httpx.URL(url).netloc)
    retried_failure_types: list[str] = []
    while True:
        retry_count = len(retried_failure_types)
        retry_delay = RETRY_DELAYS[min(retry_count, len(RETRY_DELAYS) - 1)]
        outcome = _attempt_request(url, read_response, make_headers(), rate_limiter, retry_delay)
        if not isinstance(outcome, _RetryableFailure):
            rate_limiter.exhausted_failure_types.difference_update(retried_failure_types)
            return outcome

        max_retry_count = _get_max_retry_count(outcome.failure_type, rate_limiter) if retry else 0
        if retry_count >= max_retry_count or outcome.retry_after_seconds > MAX_WAIT_SECONDS:
            if retry:
                rate_limiter.exhausted_failure_types.add(outcome.failure_type)
            message = f"{outcome.description} for {format_display_url(url)}; try again later"
            if outcome.is_server_busy or outcome.failure_type == _NO_RESPONSE:
                raise ServerUnavailableError(message)
            raise UnreadablePageError(message)

        if not outcome.is_server_busy:
            time.sleep(retry_delay)
        retried_failure_types.append(outcome.failure_type)


def _get_max_retry_count(failure_type: str, rate_limiter: HostRateLimiter) -> int:
    if failure_type not in rate_limiter.exhausted_failure_types:
        return len(RETRY_DELAYS)
    # After a failure type has exhausted `RETRY_DELAYS` on this host, allow at most 1 retry, so that a long manifest
    # fails quickly.
    if failure_type == _NO_RESPONSE:
        return 0
    return 1


def _attempt_request[Result](
    url: str,
    read_response: Callable[[httpx.Response], Result],
    headers: Mapping[str, str],
    rate_limiter: HostRateLimiter,
    retry_delay: float,
) -> Result | _RetryableFailure:
    """Send one request, and raise if its failure is permanent."""
    import httpx

    access_state = rate_limiter.access_state
    try:
        with rate_limiter.connection_semaphore:
            if access_state.ban_description:
                raise _make_denial_error(url, access_state.ban_description)
            with open_response(url, headers=headers) as response:
                rate_limiter.exhausted_failure_types.discard(_NO_RESPONSE)
                # After a redirect, the responding host may differ from the one in `url`.
                responder_rate_limiter = get_rate_limiter(response.url.netloc)
                if response.is_success or (headers and response.status_code == NOT_MODIFIED):
                    result = read_response(response)
                    responder_rate_limiter.decrease_interval()
                    access_state.record_success(url)
                    return result
            if response.status_code in _DENIAL_STATUS_CODES:
                _detect_ban(response, rate_limiter)
                raise _make_denial_error(url, _describe_status(response))
            return _handle_error_response(url, response, responder_rate_limiter, retry_delay)
    except (httpx.ConnectError, httpx.TimeoutException) as error:
        return _RetryableFailure(failure_type=_NO_RESPONSE, description=f"the connection failed ({error})")
    except httpx.NetworkError, httpx.RemoteProtocolError:
        return _RetryableFailure(
            failure_type=_INVALID_RESPONSE,
            description="the connection failed: the server disconnected, or its response is invalid",
        )


def _detect_ban(denial: httpx.Response, rate_limiter: HostRateLimiter) -> None:
    """After several denials, check whether the host also denies a URL that it has served."""
    import httpx

    served_url = rate_limiter.access_state.record_denial()
    if not served_url:
        return
    with suppress(httpx.HTTPError), open_response(served_url) as response:
        if response.status_code in _DENIAL_STATUS_CODES:
            rate_limiter.access_state.record_ban(_describe_status(denial))


def _make_denial_error(url: str, description: str) -> AccessDeniedError:
    return AccessDeniedError(f"{description} for {format_display_url(url)}")


def _describe_status(response: httpx.Response) -> str:
    import httpx

    description = f"the server returned {response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}"
    if response.status_code in _DENIAL_STATUS_CODES and "html" in response.headers.get("Content-Type", ""):
        description += " with a web page, which may be a login or a robot check,"
    return description


def _handle_error_response(
    url: str, response: httpx.Response, rate_limiter: HostRateLimiter, retry_delay: float
) -> _RetryableFailure:
    """Classify an error status, and block a busy host for at least `retry_delay` seconds."""
    status_code = response.status_code
    description = _describe_status(response)
    if status_code not in _RETRYABLE_STATUS_CODES:
        error_type = NotFoundError if status_code in _NOT_FOUND_STATUS_CODES else RequestRefusedError
        raise error_type(f"{description} for {format_display_url(url)}")

    if status_code == _TOO_MANY_REQUESTS:
        rate_limiter.increase_interval()
    is_server_busy = status_code in (_TOO_MANY_REQUESTS, _SERVICE_UNAVAILABLE) or "Retry-After" in response.headers
    retry_after_seconds = _parse_retry_after(response.headers.get("Retry-After", "0"))
    if is_server_busy:
        rate_limiter.block_requests(max(retry_after_seconds, retry_delay))
    return _RetryableFailure(
        failure_type=f"status {status_code}",
        description=description,
        is_server_busy=is_server_busy,
        retry_after_seconds=retry_after_seconds,
    )


def _parse_retry_after(header_value: str) -> float:
    """Convert a Retry-After header, a number of seconds or an HTTP date, to seconds. Return 0 if it is invalid."""
    try:
        is_number = header_value[:1].isdigit()  # A date starts with the name of a weekday.
        if is_number:
            return float(header_value)
        retry_time = parsedate_to_datetime(header_value)
    except ValueError:
        return 0.0
    # An HTTP date is in UTC, even in the asctime format, which names no time zone.
    return retry_time.replace(tzinfo=retry_time.tzinfo or UTC).timestamp() - time.time()
