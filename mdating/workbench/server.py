"""The web server of the workbench, on the loopback interface."""

import asyncio
import html
import logging
import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from nicegui import ui

from mdating.errors import MdatingError
from mdating.io.atomic_write import write_text
from mdating.workbench.application import Application
from mdating.workbench.auth_middleware import TokenAuthMiddleware
from mdating.workbench.routes import create_router
from mdating.workbench.ui.main_window import MainWindow

_LOOPBACK_ADDRESS = "127.0.0.1"
_TOKEN_BYTE_COUNT = 24
_RECONNECT_TIMEOUT_SECONDS = 30
_SHUTDOWN_TIMEOUT_SECONDS = 2
_STARTUP_POLL_INTERVAL_SECONDS = 0.01
_FAVICON_SVG = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><rect width="16" height="16" rx="3" fill="#27496d"/>'
    '<path d="M2 12.5C6 12.5 6 3.5 8 3.5s2 9 6 9" fill="none" stroke="#fff" stroke-width="1.5"/></svg>'
)


def create_listener(port: int) -> socket.socket:
    """Create a socket that listens on the loopback interface only.

    Args:
        port: The TCP port, or 0 for a free one.

    Returns:
        The listening socket.

    Raises:
        MdatingError: If the port is in use, privileged or out of range.
    """
    try:
        return socket.create_server((_LOOPBACK_ADDRESS, port))
    except (OSError, OverflowError) as error:
        raise MdatingError(
            f"--port {port} is in use, privileged or out of range. Omit --port to use a free port."
        ) from error


def run_server(
    application: Application,
    listener: socket.socket,
    *,
    on_listening: Callable[[str], None],
    background_task: Callable[[], None],
) -> None:
    """Serve a workbench under a new access token, until Ctrl+C.

    Args:
        application: The workbench to serve.
        listener: A socket from `create_listener`.
        on_listening: Called with the URL, which contains the token, once the server accepts requests.
        background_task: Run in a thread after `on_listening`, while requests are served. If it raises, the server
            shuts down and the exception propagates.
    """
    token = secrets.token_urlsafe(_TOKEN_BYTE_COUNT)
    web_app = _create_web_app(application, mount_path=f"/{token}")
    # The token is in every URL, so neither NiceGUI's warnings nor an access log may be printed.
    logging.getLogger("nicegui").setLevel(logging.ERROR)
    config = uvicorn.Config(
        TokenAuthMiddleware(web_app, token=token),
        log_level="error",
        access_log=False,
        proxy_headers=False,
        timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
    )
    server = uvicorn.Server(config)
    port = listener.getsockname()[1]

    async def serve_with_background_task() -> None:
        server_task = asyncio.create_task(server.serve([listener]))
        while not server.started and not server_task.done():
            await asyncio.sleep(_STARTUP_POLL_INTERVAL_SECONDS)
        on_listening(f"http://{_LOOPBACK_ADDRESS}:{port}/{token}/")
        try:
            await asyncio.to_thread(background_task)
        except Exception:
            server.should_exit = True
            raise
        finally:
            await server_task

    with suppress(KeyboardInterrupt):
        asyncio.run(serve_with_background_task())


def open_browser(url: str, private_directory: Path) -> None:
    """Open a URL in the default browser, without blocking.

    Every user of the machine can read the browser's command line, so it gets the path of a redirect file, not `url`.

    Args:
        url: The URL, with its access token.
        private_directory: A directory that only the current user can read, for the redirect file.

    Raises:
        MdatingError: If the redirect file cannot be written.
    """
    escaped_url = html.escape(url)
    redirect_path = private_directory / "open.html"
    write_text(
        redirect_path,
        f'<meta http-equiv="refresh" content="0;url={escaped_url}"><a href="{escaped_url}">Open mdating</a>',
    )
    redirect_path.chmod(0o600)
    threading.Thread(target=webbrowser.open, args=[redirect_path.as_uri()], daemon=True).start()


def _create_web_app(application: Application, *, mount_path: str) -> FastAPI:
    """Mount the HTTP endpoints and the NiceGUI page under `mount_path`."""
    web_app = FastAPI(openapi_url=None)
    web_app.include_router(create_router(application), prefix=mount_path)

    @ui.page("/")
    def build_page() -> None:
        MainWindow(application)

    ui.run_with(
        web_app,
        mount_path=mount_path,
        title="mdating",
        favicon=_FAVICON_SVG,
        language="en-US",
        tailwind=False,
        binding_refresh_interval=None,
        reconnect_timeout=_RECONNECT_TIMEOUT_SECONDS,
        gzip_middleware_factory=None,
        show_welcome_message=False,
    )
    return web_app
