import base64
import logging
import re
from contextlib import suppress

import pytest

from mdating.corpus.pages import list_pages
from mdating.errors import UnreadablePageError
from tests.helpers.iiif_server import (
    SECRET,
    add_credentials,
    list_files,
    make_image_resource,
    make_image_service,
    make_manifest,
    make_redirect,
)

TOKEN_QUERY = f"?token={SECRET}"
READABLE_PAGE_COUNT = 3


def read_all_pages(manifest_url, cache_dir):
    for page in list_pages(manifest_url, cache_dir=cache_dir):
        with suppress(UnreadablePageError):
            page.read()


@pytest.fixture
def protected_manifest_url(server):
    """The URL of a manifest that is served once, whose first three images need a token, and whose others fail."""
    image_service = make_image_service(3)

    def handle_request(path):
        if not path.endswith(TOKEN_QUERY):
            return 401
        return image_service(path.removesuffix(TOKEN_QUERY))

    server.default_handler = handle_request
    server.responses[f"/moved{TOKEN_QUERY}"] = [make_redirect(f"a/full/max/0/default.jpg{TOKEN_QUERY}")]
    server.responses["/removed"] = [make_redirect(add_credentials(f"{server.url}/missing{TOKEN_QUERY}"))]
    resources = [
        {"service": {"id": f"{server.url}/a{TOKEN_QUERY}"}},
        make_image_resource(3, f"{server.url}/a", image_path=f"full/4,/0/default.jpg{TOKEN_QUERY}"),
        {"id": f"{server.url}/moved{TOKEN_QUERY}"},
        {"id": f"{server.url}/removed"},
        {"id": add_credentials(f"{server.url}/b.jpg{TOKEN_QUERY}")},
        {"id": server.url.replace("//", f"//ann:{SECRET}/{SECRET}@")},  # The slash makes the URL invalid.
    ]
    manifest_path = f"/manifest{TOKEN_QUERY}&id=7"
    server.responses[manifest_path] = [make_manifest(3, resources), 503]
    return add_credentials(f"{server.url}{manifest_path}")


def test_manifest_credentials_are_sent_only_to_same_origin(server, other_server, tmp_path):
    server.default_handler = make_image_service(3)
    other_server.default_handler = make_image_service(3)
    server.responses["/redirect.jpg"] = [make_redirect(f"{other_server.url}/a/full/max/0/default.jpg")]
    resources = [
        make_image_resource(3, f"{server.url}/a"),
        make_image_resource(3, f"{other_server.url}/a"),
        {"id": f"{server.url}/redirect.jpg"},
    ]
    server.responses["/manifest"] = [make_manifest(3, resources)]

    pages = list_pages(add_credentials(f"{server.url}/manifest"), cache_dir=tmp_path)

    assert [page.read().original_size for page in pages] == [(40, 60)] * 3
    encoded_credentials = base64.b64encode(f"ann:{SECRET}".encode()).decode()
    assert set(server.authorization_headers) == {f"Basic {encoded_credentials}"}
    assert set(other_server.authorization_headers) == {None}


def test_list_pages_redacts_manifest_url(server, tmp_path, protected_manifest_url):
    pages = list_pages(protected_manifest_url, cache_dir=tmp_path)
    assert re.fullmatch(rf"{server.url}/manifest\?token=~\w+&id=7", pages[0].file)
    assert SECRET not in repr(pages)


def test_read_sends_token_to_server(tmp_path, protected_manifest_url):
    pages = list_pages(protected_manifest_url, cache_dir=tmp_path)
    for page in pages[:READABLE_PAGE_COUNT]:
        assert page.read().original_size == (40, 60)


def test_read_finds_cached_image_by_redacted_url(tmp_path, protected_manifest_url):
    read_all_pages(protected_manifest_url, tmp_path)

    cached_pages = list_pages(protected_manifest_url, cache_dir=tmp_path)  # The server now returns 503.

    for page in cached_pages[:READABLE_PAGE_COUNT]:
        assert page.read().original_size == (40, 60)


def test_read_omits_token_from_errors(tmp_path, protected_manifest_url):
    pages = list_pages(protected_manifest_url, cache_dir=tmp_path)
    for page in pages[READABLE_PAGE_COUNT:]:
        with pytest.raises(UnreadablePageError, match=r"404 Not Found|not a valid URL") as error_info:
            page.read()
        assert SECRET not in str(error_info.getrepr(style="native"))


def test_read_omits_token_from_logs(tmp_path, caplog, protected_manifest_url):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "httpx")

    read_all_pages(protected_manifest_url, tmp_path)
    list_pages(protected_manifest_url, cache_dir=tmp_path)  # The server now returns 503.

    assert "HTTP Request" in caplog.text
    assert SECRET not in caplog.text


def test_read_omits_token_from_cache(tmp_path, protected_manifest_url):
    read_all_pages(protected_manifest_url, tmp_path)

    cached_paths = list_files(tmp_path)

    assert cached_paths
    for path in cached_paths:
        assert SECRET not in str(path)
        assert SECRET.encode() not in path.read_bytes()
