import hashlib
import json
import re

import numpy as np
import pytest

from mdating.corpus.pages import list_pages
from mdating.corpus.pages.iiif import image_download
from mdating.errors import UnreadablePageError
from tests.helpers.iiif_server import (
    DISCONNECT,
    SERVED_PIXELS,
    Response,
    list_files,
    list_manifest_pages,
    make_image_resource,
    make_image_service,
    make_jpeg,
    make_manifest,
    read_image_resource,
)

FULL_SIZE_FAILURES = {
    "403": 403,
    "500": 500,
    "503": 503,
    "429": 429,
    "disconnect": DISCONNECT,
    "html": b"<html>Error</html>",
    "truncated": make_jpeg(40, 60)[:-300],
    "thumbnail": make_jpeg(4, 6),
}
# Each response to an image request, and the expected part of the error message.
IMAGE_FAILURES = {
    "500": (500, "500 Internal Server Error"),
    "404": (404, "404 Not Found"),
    "429": (429, "try again later"),
    "html": (b"<html>Log in</html>", "not an image"),
    "truncated": (make_jpeg(60, 40)[:-300], "truncated or corrupt"),
    "oversized Content-Length": (Response(200, {"Content-Length": 10**10}), "exceeds the limit"),
    "oversized body": (bytes(20_000), "exceeds the limit"),
}


@pytest.fixture(params=FULL_SIZE_FAILURES.values(), ids=FULL_SIZE_FAILURES.keys())
def degraded_resource(request, server):
    """A resource for `SERVED_PIXELS` whose service fails every request for the full size."""
    working_handler = make_image_service(2)

    def handle_request(path):
        if re.match("/a/full/(full|max|40,)", path):
            return request.param
        return working_handler(path)

    server.default_handler = handle_request
    return make_image_resource(2, f"{server.url}/a", image_path="full/4,/0/default.jpg")


def test_read_falls_back_to_smaller_size(server, tmp_path, degraded_resource):
    assert read_image_resource(server, tmp_path, degraded_resource, version=2).original_size == (30, 45)


def test_read_reuses_cached_provisional_image(server, tmp_path, degraded_resource):
    read_image_resource(server, tmp_path, degraded_resource, version=2)
    server.request_paths.clear()

    assert read_image_resource(server, tmp_path, degraded_resource, version=2).original_size == (30, 45)

    assert "/a/full/30,/0/default.jpg" not in server.request_paths


def test_read_replaces_provisional_image_only_in_next_listing(server, tmp_path, degraded_resource):
    (page,) = list_manifest_pages(server, tmp_path, [degraded_resource], version=2)
    page.read()

    server.default_handler = make_image_service(2)

    assert page.read().original_size == (30, 45)
    assert np.array_equal(read_image_resource(server, tmp_path, degraded_resource, version=2).grey, SERVED_PIXELS)
    assert len(list_files(tmp_path)) == 2  # the manifest and one image


@pytest.mark.parametrize("thumbnail_source", ["manifest URL", "full-size request", "declared limit", "placeholder"])
def test_read_treats_thumbnail_as_provisional(server, tmp_path, thumbnail_source):
    thumbnail = make_jpeg(4, 6)
    server.responses["/a/thumbnail.jpg"] = [thumbnail]
    resource = make_image_resource(2, f"{server.url}/a") | {"width": 4, "height": 6}
    match thumbnail_source:
        case "full-size request":
            server.responses["/a/full/full/0/default.jpg"] = [thumbnail]
        case "declared limit":
            server.responses["/a/info.json"] = [{"width": 40, "height": 60, "maxWidth": 6}]
            server.responses["/a/full/max/0/default.jpg"] = [thumbnail]
        case "placeholder":
            resource = {"@id": f"{server.url}/a/thumbnail.jpg", "width": 40, "height": 60}
    manifest = make_manifest(2, [resource])
    manifest["sequences"][0]["canvases"][0] |= {"width": 40, "height": 60}
    manifest_path = tmp_path / "book.json"
    manifest_path.write_text(json.dumps(manifest))
    assert list_pages(manifest_path, cache_dir=tmp_path)[0].read().original_size == (4, 6)

    server.responses = {"/a/thumbnail.jpg": [make_jpeg(40, 60)]}
    server.default_handler = make_image_service(2)

    assert list_pages(manifest_path, cache_dir=tmp_path)[0].read().original_size == (40, 60)


def test_read_treats_large_image_at_server_limit_as_final(server, tmp_path):
    server.default_handler = make_image_service(
        3, is_allowed=lambda region, size: size == "20,2000", pixels=np.zeros((4000, 40), np.uint8), maxWidth=2000
    )
    resource = make_image_resource(3, f"{server.url}/a")
    assert read_image_resource(server, tmp_path, resource).original_size == (20, 2000)
    server.request_paths.clear()

    assert read_image_resource(server, tmp_path, resource).original_size == (20, 2000)

    assert server.request_paths == ["/manifest"]


def test_read_downloads_again_if_cached_files_are_corrupt(server, tmp_path):
    server.default_handler = make_image_service(3)
    resource = make_image_resource(3, f"{server.url}/a")
    read_image_resource(server, tmp_path, resource)
    for path in list_files(tmp_path):
        path.write_bytes(make_jpeg(40, 60))

    assert np.array_equal(read_image_resource(server, tmp_path, resource).grey, SERVED_PIXELS)


def test_read_succeeds_if_cache_is_not_writable(server, tmp_path):
    server.default_handler = make_image_service(3)
    invalid_cache_dir = tmp_path / "file"
    invalid_cache_dir.touch()

    image = read_image_resource(server, invalid_cache_dir, make_image_resource(3, f"{server.url}/a"))

    assert np.array_equal(image.grey, SERVED_PIXELS)


@pytest.fixture(params=IMAGE_FAILURES.values(), ids=IMAGE_FAILURES.keys())
def partially_downloaded_manifest_url(request, server, tmp_path, monkeypatch):
    """The URL of a manifest after a run in which the first page was downloaded and the second failed."""
    response, expected_message = request.param
    monkeypatch.setattr(image_download, "MAX_IMAGE_BYTES", 10_000)
    server.responses |= {"/a.jpg": [make_jpeg(60, 40)], "/b.jpg": [response]}
    resources = [{"id": f"{server.url}/{name}.jpg"} for name in "ab"]
    valid_page, failing_page = list_manifest_pages(server, tmp_path, resources)
    with pytest.raises(UnreadablePageError, match=expected_message):
        failing_page.read()
    assert valid_page.read().original_size == (60, 40)
    return valid_page.file


@pytest.mark.usefixtures("partially_downloaded_manifest_url")
def test_read_does_not_cache_failed_download(tmp_path):
    assert len(list_files(tmp_path)) == 2  # the manifest and the valid page


def test_read_resumes_partial_download_from_cache(server, tmp_path, partially_downloaded_manifest_url):
    server.responses |= {"/manifest": [503], "/a.jpg": [503], "/b.jpg": [make_jpeg(70, 40)]}
    relisted_pages = list_pages(partially_downloaded_manifest_url, cache_dir=tmp_path)

    assert [page.read().original_size for page in relisted_pages] == [(60, 40), (70, 40)]


@pytest.mark.parametrize("parameter_name", ["id", "key"])
def test_read_distinguishes_urls_that_differ_only_in_query(server, tmp_path, parameter_name):
    server.responses = {f"/image?{parameter_name}=number-{width}": [make_jpeg(width, 9)] for width in (7, 8)}
    resources = [{"id": f"{server.url}{path}"} for path in server.responses]
    pages = list_manifest_pages(server, tmp_path, resources)
    assert [page.read().original_size for page in pages] == [(7, 9), (8, 9)]


def test_read_keeps_stored_cache_layout(server, tmp_path):
    content = make_jpeg(60, 40)
    server.responses["/a.jpg"] = [content]
    manifest_key = hashlib.sha256(f"{server.url}/manifest".encode()).hexdigest()
    image_key = hashlib.sha256(f" {server.url}/a.jpg full 0".encode()).hexdigest()

    read_image_resource(server, tmp_path, {"id": f"{server.url}/a.jpg"})

    assert set(list_files(tmp_path)) == {
        tmp_path / "iiif" / f"{manifest_key}.canvases",
        tmp_path / "iiif" / image_key / f"final-60-{hashlib.sha256(content).hexdigest()}",
    }
