"""Access control: only the user who started the workbench may use it.

The access token is the first segment of every URL path. It is not a cookie, because browsers send cookies to every
port of a host, and so to the servers of the machine's other users.
"""

import re
import secrets
from http import HTTPStatus

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

# Any port is allowed, since the local end of an SSH tunnel may use another one.
_LOOPBACK_HOST_PATTERN = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_FORBIDDEN_MESSAGE = "Access denied. Open the URL that `mdating serve` printed: its access token changes at each start."
_CONTENT_SECURITY_DIRECTIVES = (
    "default-src 'self'",
    # NiceGUI starts from inline scripts, and Vue compiles its templates in the browser.
    "script-src 'self' 'unsafe-inline' 'unsafe-eval'",
    "style-src 'self' 'unsafe-inline'",
    "img-src 'self' data: blob:",
    "font-src 'self' data:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
)
_SECURITY_HEADERS = {
    "Content-Security-Policy": "; ".join(_CONTENT_SECURITY_DIRECTIVES),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class TokenAuthMiddleware:
    """ASGI middleware that authorizes HTTP requests and websockets, and adds security headers to each response.

    The token excludes other users. The checks of host and origin exclude other websites and DNS rebinding, even if
    they have the token.

    Args:
        app: The application to protect.
        token: The required first segment of the URL path.
    """

    def __init__(self, app: ASGIApp, *, token: str) -> None:
        self._app = app
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass a connection to the application if it is authorized, and else reject it with status 403.

        Args:
            scope: The ASGI connection scope.
            receive: The ASGI callable that receives messages.
            send: The ASGI callable that sends messages.
        """

        async def send_with_security_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        handler: ASGIApp
        if scope["type"] == "lifespan" or self._is_authorized(scope):
            handler = self._app
        elif scope["type"] == "http":
            handler = PlainTextResponse(_FORBIDDEN_MESSAGE, HTTPStatus.FORBIDDEN)
        else:
            handler = WebSocketClose()
        await handler(scope, receive, send_with_security_headers)

    def _is_authorized(self, scope: Scope) -> bool:
        headers = Headers(scope=scope)
        return self._has_valid_token(scope) and _has_loopback_origin(headers) and _has_allowed_initiator(scope, headers)

    def _has_valid_token(self, scope: Scope) -> bool:
        relative_path = scope["path"].removeprefix("/")
        first_segment, _, _ = relative_path.partition("/")
        return secrets.compare_digest(first_segment.encode(errors="replace"), self._token)


def _has_loopback_origin(headers: Headers) -> bool:
    """Check that `Host` is a loopback name, and that `Origin`, if present, is that host."""
    host = headers.get("host", "")
    if not _LOOPBACK_HOST_PATTERN.fullmatch(host):
        return False
    expected_origin = f"http://{host}"
    return headers.get("origin", expected_origin) == expected_origin


def _has_allowed_initiator(scope: Scope, headers: Headers) -> bool:
    """Reject the images and frames of other sites, which send no `Origin`, by their `Sec-Fetch-*` headers."""
    if scope["type"] == "websocket":  # A browser always sends `Origin` for a websocket.
        return True
    is_same_origin = headers.get("sec-fetch-site", "none") in ("same-origin", "none")
    is_top_level_navigation = scope.get("method") == "GET" and headers.get("sec-fetch-dest") == "document"
    return is_same_origin or is_top_level_navigation
