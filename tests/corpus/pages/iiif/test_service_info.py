import json

import numpy as np
import pytest

from mdating.corpus.pages import list_pages
from mdating.errors import UnreadablePageError
from tests.helpers.iiif_server import (
    SERVED_PIXELS,
    Response,
    add_credentials,
    make_image_resource,
    make_image_service,
    make_redirect,
    read_image_resource,
)


@pytest.fixture(params=["redirect", "json", "not found"])
def base_uri(request, server, identifier):
    """The base URI of a service, for each way in which servers answer a request for it."""
    handle_request = make_image_service(2, **{"@id": f"{server.url}/{identifier}"})
    server.default_handler = lambda path: handle_request(path.replace(identifier, "a", 1))
    responses = {"redirect": make_redirect(f"/{identifier}/info.json"), "json": handle_request("/a/info.json")}
    server.responses[f"/{identifier}"] = [responses.get(request.param, 404)]
    return f"{server.url}/{identifier}"


@pytest.mark.parametrize("identifier", ["f1", "f1.tif"])
class TestBaseUri:
    def test_input_is_one_page(self, base_uri, tmp_path):
        (page,) = list_pages(base_uri, cache_dir=tmp_path)
        assert np.array_equal(page.read().grey, SERVED_PIXELS)

    def test_canvas_image_is_read(self, server, base_uri, tmp_path):
        assert np.array_equal(read_image_resource(server, tmp_path, {"id": base_uri}).grey, SERVED_PIXELS)

    def test_credentials_reach_every_request(self, server, base_uri, tmp_path):
        list_pages(add_credentials(base_uri), cache_dir=tmp_path)[0].read()
        assert all(server.authorization_headers)


def test_list_pages_reads_local_info_json(server, tmp_path):
    server.default_handler = make_image_service(3, id=f"{server.url}/a")
    (tmp_path / "info.json").write_text(json.dumps(server.default_handler("/a/info.json")))
    (page,) = list_pages(tmp_path / "info.json", cache_dir=tmp_path)
    assert np.array_equal(page.read().grey, SERVED_PIXELS)


@pytest.mark.parametrize(
    ("info_path", "declared_path"), [("/a/info.json", "/a"), ("/metadata/7.json", "/a"), ("/a/info.json", None)]
)
def test_read_follows_moved_service(server, other_server, tmp_path, info_path, declared_path):
    declaration = {"id": f"{other_server.url}{declared_path}"} if declared_path else {}
    other_server.default_handler = make_image_service(3, **declaration)
    other_server.responses[info_path] = [other_server.default_handler("/a/info.json")]
    server.responses["/old/info.json"] = [make_redirect(f"{other_server.url}{info_path}")]

    image = read_image_resource(server, tmp_path, make_image_resource(3, f"{server.url}/old"))

    assert np.array_equal(image.grey, SERVED_PIXELS)
    assert server.request_paths == ["/manifest", "/old/info.json"]


def test_read_ignores_wrong_id_of_working_service(server, other_server, tmp_path):
    server.default_handler = make_image_service(3, id=f"{other_server.url}/a")
    read_image_resource(server, tmp_path, make_image_resource(3, f"{server.url}/a"))
    assert other_server.request_paths == []


@pytest.mark.parametrize(
    ("version", "quality", "info"),
    [
        (1, "color", {"qualities": ["color"]}),
        (2, "color", {"profile": ["level1", {"qualities": ["color"]}]}),
        (2, "gray", {"profile": ["level1", {"qualities": ["gray", "bitonal"]}]}),
        (3, "color", {"extraQualities": ["color", "gray"]}),
    ],
)
def test_read_requests_listed_quality(server, tmp_path, version, quality, info):
    handle_request = make_image_service(version, **info)
    default_name = "native.jpg" if version == 1 else "default.jpg"
    server.default_handler = lambda path: (
        404 if default_name in path else handle_request(path.replace(f"{quality}.jpg", default_name))
    )
    (page,) = list_pages(f"{server.url}/a/info.json", cache_dir=tmp_path)
    assert np.array_equal(page.read().grey, SERVED_PIXELS)


@pytest.mark.parametrize(
    "response",
    [
        b"<!DOCTYPE html><title>Log in</title>",
        b'<?xml version="1.0"?>\n<!-- gateway --><html></html>',
        b"\n<script>challenge()</script>",
        Response(403, {"Content-Type": "text/html"}, b"<html></html>"),
    ],
)
@pytest.mark.parametrize("path", ["/manifest", "/f1.jpg"])
def test_read_names_web_page(server, tmp_path, response, path):
    server.responses[path] = [response]
    with pytest.raises(UnreadablePageError, match=r"a web page.*a login or a robot check"):
        list_pages(f"{server.url}{path}", cache_dir=tmp_path)[0].read()
