"""Access control and start-up errors of a running `mdating serve`."""

import socket
import stat
import time
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from mdating.cli.main import main
from mdating.workbench.uploads import MAX_UPLOAD_BYTES

pytestmark = pytest.mark.slow

TIMEOUT_SECONDS = 120
WEBSOCKET_PATH = "_nicegui_ws/socket.io/?EIO=4&transport=websocket"


@pytest.fixture(scope="module")
def client():
    with httpx.Client(trust_env=False, timeout=TIMEOUT_SECONDS) as client:
        yield client


@pytest.fixture
def token(server):
    return urlsplit(server.url).path.strip("/")


def connect_websocket(base_url, *, origin):
    url = base_url.replace("http://", "ws://") + WEBSOCKET_PATH
    return connect(url, origin=origin, proxy=None, open_timeout=TIMEOUT_SECONDS)


def wait_for_browser_argument(server):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (server.browser_arguments_path.exists() and server.browser_arguments_path.read_text()):
        assert time.monotonic() < deadline, "The browser was not started."
        time.sleep(0.02)
    return server.browser_arguments_path.read_text().strip()


def test_server_accepts_token(server, client):
    assert client.get(server.url).status_code == HTTPStatus.OK


def test_server_sets_no_cookie(server, client):
    assert "set-cookie" not in client.get(server.url).headers


def test_server_forbids_framing(server, client):
    assert "frame-ancestors 'none'" in client.get(server.url).headers["content-security-policy"]


@pytest.mark.parametrize(
    "path_template", ["/", "/thumbnails/1", "/_nicegui_ws/socket.io/?EIO=4", "/{token_prefix}/", "/x/{token}/", "/é/"]
)
def test_server_rejects_path_that_does_not_start_with_token(path_template, server, client, token):
    response = client.get(server.origin + path_template.format(token=token, token_prefix=token[:-1]))
    assert response.status_code == HTTPStatus.FORBIDDEN
    assert token not in response.text


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ],
    ids=str,
)
def test_server_rejects_cross_site_request_with_token(headers, server, client):
    page_response = client.get(server.url, headers=headers)
    upload_response = client.put(f"{server.url}drops/1?name=a.jpg", headers=headers, content=b"x")
    assert page_response.status_code == HTTPStatus.FORBIDDEN
    assert upload_response.status_code == HTTPStatus.FORBIDDEN


def test_websocket_accepts_token_from_same_origin(server):
    with connect_websocket(server.url, origin=server.origin) as websocket:
        assert "sid" in websocket.recv()


def test_websocket_rejects_other_origin(server):
    with pytest.raises(InvalidStatus, match="HTTP 403"):
        connect_websocket(server.url, origin="https://other.example").close()


def test_websocket_rejects_missing_token(server):
    with pytest.raises(InvalidStatus, match="HTTP 403"):
        connect_websocket(f"{server.origin}/", origin=server.origin).close()


@pytest.mark.parametrize(
    "path", ["thumbnails/999", "thumbnails/..%2Fworkbench.sqlite", f"tiles/{10**30}/0/0/0", "workbench.sqlite"]
)
def test_server_serves_no_file_by_name_or_unknown_id(path, server, client):
    assert client.get(server.url + path).status_code in (HTTPStatus.NOT_FOUND, HTTPStatus.UNPROCESSABLE_CONTENT)


def test_upload_name_does_not_determine_location(server, client):
    response = client.put(f"{server.url}drops/1", params={"name": "../../escaped.jpg"}, content=b"x")
    client.post(f"{server.url}drops/1/finish")
    assert response.status_code == HTTPStatus.OK
    assert list(server.directory.rglob("escaped*")) == []


def test_drop_id_cannot_name_another_directory(server, client):
    response = client.post(f"{server.url}drops/a.b/finish")
    assert response.status_code == HTTPStatus.UNPROCESSABLE_CONTENT


def test_upload_is_rejected_by_content_length_before_its_body(server, token):
    request_head = (
        f"PUT /{token}/drops/1?name=a.tif HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {MAX_UPLOAD_BYTES + 1}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(request_head.encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413 ")


def test_open_browser_passes_token_only_through_private_file(server, token):
    browser_argument = wait_for_browser_argument(server)
    redirect_path = Path(urlsplit(browser_argument).path)
    assert token not in browser_argument
    assert server.url in redirect_path.read_text()
    assert redirect_path.is_relative_to(server.database_path.parent)


def test_workbench_is_accessible_to_owner_only(server):
    assert stat.S_IMODE(server.database_path.parent.stat().st_mode) == 0o700
    assert stat.S_IMODE(server.database_path.stat().st_mode) == 0o600


def test_serve_rejects_port_in_use(server):
    with pytest.raises(SystemExit, match="is in use"):
        main(["serve", "--no-browser", "--port", str(server.port)])


def test_serve_rejects_open_workbench(server):
    with pytest.raises(SystemExit, match="is already open"):
        main(["serve", "--no-browser", "--workbench", str(server.database_path.parent)])


def test_serve_rejects_missing_model_file():
    with pytest.raises(SystemExit, match=r"no model file missing\.safetensors"):
        main(["serve", "--no-browser", "--model", "missing.safetensors"])
