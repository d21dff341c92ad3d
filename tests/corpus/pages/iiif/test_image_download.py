import io

import numpy as np
import pytest
from PIL import Image

from mdating.corpus.pages import list_pages
from tests.helpers.iiif_server import (
    SERVED_PIXELS,
    Response,
    encode_image,
    make_image_service,
    make_jpeg,
    make_specific_resource,
    read_image_resource,
)


@pytest.mark.parametrize("size_limit", [576, 300])
def test_read_requests_smaller_tiles_if_server_reduces_them(server, tmp_path, size_limit):
    pixels = np.add.outer(np.arange(1100), np.arange(40)).astype(np.uint8)
    handle_request = make_image_service(2, pixels=pixels, tiles=[{"width": 1024, "scaleFactors": [1, 2]}])

    def reduce_response(path):
        response = handle_request(path)
        if not isinstance(response, bytes):
            return response
        image = Image.open(io.BytesIO(response))
        image.thumbnail((size_limit, size_limit))
        return encode_image(image)

    server.default_handler = reduce_response
    (page,) = list_pages(f"{server.url}/a/info.json", cache_dir=tmp_path)

    assert np.array_equal(page.read().grey, pixels)
    assert page.note == ""


@pytest.mark.parametrize("declared_size", [(50, 30), (30, 70), (20, 30)])
def test_read_crops_in_pixels_of_download_that_exceeds_declared_size(server, tmp_path, declared_size):
    server.responses["/a/thumbnail.jpg"] = [encode_image(Image.fromarray(SERVED_PIXELS))]
    width, height = declared_size
    service = {"id": f"{server.url}/a", "type": "ImageService3", "width": width, "height": height}
    resource = make_specific_resource({"id": f"{server.url}/a/thumbnail.jpg", "service": service}, region="4,6,10,20")
    assert np.array_equal(read_image_resource(server, tmp_path, resource).grey, SERVED_PIXELS[6:26, 4:14])


class TestStaticImage:
    @pytest.fixture
    def read_size(self, server, tmp_path):
        """A function that serves a response at one URL, and returns the size of the page in a new listing."""

        def serve_and_read(response):
            server.responses["/a.jpg"] = [response]
            return list_pages(f"{server.url}/a.jpg", cache_dir=tmp_path)[0].read().original_size

        return serve_and_read

    @pytest.mark.parametrize("header_name", ["ETag", "Last-Modified", "Server"])
    def test_changed_file_is_downloaded_again(self, read_size, header_name):
        assert read_size(Response(200, {header_name: "1"}, make_jpeg(60, 40))) == (60, 40)
        assert read_size(Response(200, {header_name: "2"}, make_jpeg(30, 20))) == (30, 20)
        assert read_size(503) == (30, 20)

    @pytest.mark.parametrize(
        ("validator", "condition"), [("ETag", "If-None-Match"), ("Last-Modified", "If-Modified-Since")]
    )
    def test_unchanged_file_costs_one_conditional_request(self, server, read_size, validator, condition):
        read_size(Response(200, {validator: '"1"'}, make_jpeg(60, 40)))
        assert read_size(304) == (60, 40)
        assert [headers[condition] for headers in server.request_headers] == [None, '"1"']

    @pytest.mark.parametrize("response", [403, 404, 500, b"<html>Log in</html>"])
    def test_cached_file_is_used_at_once_if_server_fails(self, clock, read_size, response):
        read_size(make_jpeg(60, 40))
        assert read_size(response) == (60, 40)
        assert clock.sleep_durations == []

    def test_unavailable_server_is_asked_only_once(self, server, read_size):
        read_size(make_jpeg(60, 40))
        assert [read_size(503) for _ in range(3)] == [(60, 40)] * 3
        assert len(server.request_paths) == 2
