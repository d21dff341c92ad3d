"""The state that all threads share for each HTTP host: its request rate, and its persistent failures."""

import math
import threading
import time

#: The longest wait for a host, in seconds. A request that would have to wait longer fails immediately.
MAX_WAIT_SECONDS = 120.0

_MAX_CONNECTION_COUNT = 2
# The interval between requests is 0 until the host first returns status 429, and is then adapted within these limits.
_INITIAL_INTERVAL_SECONDS = 0.25
_MAX_INTERVAL_SECONDS = 8.0
_INTERVAL_DECAY = 0.9
# After this many consecutive denials, a URL that the host has served is requested again, to detect a ban.
_DENIAL_COUNT_BEFORE_PROBE = 3
# For this long after a ban is detected, no request is sent to the host.
_BAN_SECONDS = 30.0


class HostAccessState:
    """Distinguishes a host that has banned this client from one that restricts only some pages or sizes.

    Attributes:
        denial_count: The number of consecutive responses with status 401 or 403.
    """

    def __init__(self) -> None:
        self.denial_count = 0
        self._served_url = ""
        self._ban_description = ""
        self._banned_until = -math.inf

    @property
    def ban_description(self) -> str:
        """The response by which the host has recently banned this client, or an empty string."""
        return self._ban_description if time.monotonic() < self._banned_until else ""

    def record_success(self, url: str) -> None:
        """Record that the host has served a URL.

        Args:
            url: The complete URL.
        """
        self.denial_count = 0
        self._served_url = url

    def record_denial(self) -> str:
        """Record a response with status 401 or 403.

        Returns:
            A URL that the host has served, if it is time to check whether it still does. Otherwise an empty string.
        """
        self.denial_count += 1
        return self._served_url if self.denial_count == _DENIAL_COUNT_BEFORE_PROBE else ""

    def record_ban(self, description: str) -> None:
        """Record that the host denies a URL that it has served.

        Args:
            description: The response, for the error messages of the requests that are not sent.
        """
        self.denial_count = 0
        self._ban_description = description
        self._banned_until = time.monotonic() + _BAN_SECONDS


class HostRateLimiter:
    """Limits the requests that all threads make to one host.

    Hold `connection_semaphore` for the duration of a request, and call `wait_for_slot` before sending it.

    Attributes:
        connection_semaphore: Limits the number of concurrent downloads from the host.
        exhausted_failure_types: The failure types for which a download from this host has used all its retries.
        access_state: The host's recent responses with status 401 or 403.
        next_revalidation_time: Until this `time.monotonic()`, cached downloads from the host are not revalidated.
    """

    def __init__(self) -> None:
        self.connection_semaphore = threading.Semaphore(_MAX_CONNECTION_COUNT)
        self.exhausted_failure_types: set[str] = set()
        self.access_state = HostAccessState()
        self.next_revalidation_time = -math.inf
        self._slot_lock = threading.Lock()
        self._interval_seconds = 0.0
        self._last_request_time = -math.inf
        self._blocked_until = -math.inf

    def wait_for_slot(self) -> bool:
        """Sleep until the next request to the host is allowed.

        Returns:
            True if the request may be sent now. False, without sleeping, if the wait exceeds `MAX_WAIT_SECONDS`.
        """
        with self._slot_lock:
            while True:  # Another thread may extend the block while this one sleeps.
                next_slot_time = max(self._blocked_until, self._last_request_time + self._interval_seconds)
                delay_seconds = next_slot_time - time.monotonic()
                if delay_seconds <= 0:
                    self._last_request_time = time.monotonic()
                    return True
                if delay_seconds > MAX_WAIT_SECONDS:
                    return False
                time.sleep(delay_seconds)

    def block_requests(self, duration_seconds: float) -> None:
        """Delay all requests to the host.

        Args:
            duration_seconds: The delay from now. A longer block that is already in effect is kept.
        """
        self._blocked_until = max(self._blocked_until, time.monotonic() + duration_seconds)

    def increase_interval(self) -> None:
        """Double the interval between requests, after a 429 response."""
        doubled_interval = max(2 * self._interval_seconds, _INITIAL_INTERVAL_SECONDS)
        self._interval_seconds = min(doubled_interval, _MAX_INTERVAL_SECONDS)

    def decrease_interval(self) -> None:
        """Shorten the interval between requests slightly, after a successful response."""
        self._interval_seconds *= _INTERVAL_DECAY


_rate_limiter_by_netloc: dict[bytes, HostRateLimiter] = {}


def get_rate_limiter(netloc: bytes) -> HostRateLimiter:
    """Return the process-wide rate limiter of a host, creating it on first use.

    Args:
        netloc: The host name and port, as in `httpx.URL.netloc`.

    Returns:
        The same object for every call with this `netloc`.
    """
    return _rate_limiter_by_netloc.setdefault(netloc, HostRateLimiter())
