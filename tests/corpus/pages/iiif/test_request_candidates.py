import math
from itertools import product

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.helpers.iiif_server import (
    CONTEXT_BY_API_VERSION,
    DISCONNECT,
    SERVED_PIXELS,
    list_manifest_pages,
    make_image_resource,
    make_image_service,
    make_jpeg,
    make_specific_resource,
    read_image_resource,
)


def make_static_tile_service(api_version, *, tile_length, scale_factors):
    """Return a level 0 service that has only a thumbnail and its tiles, under their canonical URLs."""
    image_height, image_width = SERVED_PIXELS.shape

    def format_canonical_size(width, height):
        return f"{width},{height}" if api_version == 3 else f"{width},"

    allowed_requests = {("full", format_canonical_size(4, 6))}
    for scale_factor in scale_factors:
        extent = tile_length * scale_factor
        for x, y in product(range(0, image_width, extent), range(0, image_height, extent)):
            width = min(extent, image_width - x)
            height = min(extent, image_height - y)
            region = "full" if (width, height) == (image_width, image_height) else f"{x},{y},{width},{height}"
            size = format_canonical_size(math.ceil(width / scale_factor), math.ceil(height / scale_factor))
            allowed_requests.add((region, size))

    if api_version == 1:
        info = {"tile_width": tile_length, "tile_height": tile_length, "scale_factors": scale_factors}
    else:
        info = {"tiles": [{"width": tile_length, "scaleFactors": scale_factors}], "sizes": [{"width": 4, "height": 6}]}
    return make_image_service(
        api_version, is_allowed=lambda region, size: (region, size) in allowed_requests, profile="level0", **info
    )


@pytest.mark.parametrize("has_info", [True, False])
@pytest.mark.parametrize("declaration", [{}, {"profile": "http://library.stanford.edu/iiif/image-api/1.1/x#level2"}])
def test_read_supports_image_api_version_1(server, tmp_path, declaration, has_info):
    server.default_handler = make_image_service(1)
    if not has_info:
        server.responses["/a/info.json"] = [404]
    resource = {"@id": f"{server.url}/x", "service": {"@id": f"{server.url}/a", **declaration}}

    assert np.array_equal(read_image_resource(server, tmp_path, resource, version=2).grey, SERVED_PIXELS)


@pytest.mark.parametrize(
    ("version", "info", "size_parameter"),
    [
        (3, {"maxWidth": 30}, "30,20"),
        (2, {"profile": ["level1", {"maxArea": 600}]}, "30,"),
        (2, {"profile": ["level0"], "sizes": [{"width": 15, "height": 10}, {"width": "30", "height": 20.0}]}, "30,"),
        (3, {"profile": "level0", "sizes": [{"width": 30, "height": 20}]}, "30,20"),
        (2, {"@context": CONTEXT_BY_API_VERSION[3]}, "max"),
        (2, {}, "!30,30"),
    ],
)
def test_read_requests_largest_supported_size(server, tmp_path, version, info, size_parameter):
    server.responses["/a/info.json"] = [{"width": 60, "height": 40, **info}]
    server.responses[f"/a/full/{size_parameter}/0/default.jpg"] = [make_jpeg(30, 20)]
    server.responses["/a/full/15,/0/default.jpg"] = [make_jpeg(15, 10)]
    server.responses["/a/thumbnail.jpg"] = [make_jpeg(15, 10)]
    resource = make_image_resource(version, f"{server.url}/a")

    assert read_image_resource(server, tmp_path, resource, version=version).original_size == (30, 20)


@pytest.mark.parametrize("response", [500, 429, DISCONNECT, b"<html>"], ids=["500", "429", "disconnect", "html"])
def test_read_succeeds_if_info_json_fails(server, tmp_path, response):
    server.default_handler = make_image_service(2)
    server.responses["/a/info.json"] = [response]
    resource = make_image_resource(2, f"{server.url}/a")
    assert np.array_equal(read_image_resource(server, tmp_path, resource, version=2).grey, SERVED_PIXELS)


def test_read_inserts_parameters_into_query_of_script_url(server, tmp_path):
    server.responses["/iipsrv.fcgi?IIIF=f3.jp2/full/full/0/default.jpg&token=abc"] = [make_jpeg(7, 9)]
    resource = {"service": {"@id": f"{server.url}/iipsrv.fcgi?IIIF=f3.jp2&token=abc"}}
    assert read_image_resource(server, tmp_path, resource, version=2).original_size == (7, 9)


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    api_version=st.integers(1, 3),
    tile_length=st.integers(17, 70),
    x=st.integers(0, 39),
    y=st.integers(0, 59),
    region_length=st.integers(1, 60),
)
def test_read_assembles_tiles_to_exact_pixels(server, tmp_path_factory, api_version, tile_length, x, y, region_length):
    server.default_handler = make_static_tile_service(api_version, tile_length=tile_length, scale_factors=[4, 2, 1])
    resource = make_image_resource(2, f"{server.url}/a")
    cropped_resource = make_specific_resource(resource, region=f"{x},{y},{region_length},{region_length}")

    full_page, cropped_page = list_manifest_pages(
        server, tmp_path_factory.mktemp("cache"), [resource, cropped_resource]
    )

    assert np.array_equal(full_page.read().grey, SERVED_PIXELS)
    assert np.array_equal(cropped_page.read().grey, SERVED_PIXELS[y : y + region_length, x : x + region_length])


def test_read_uses_next_scale_factor_if_tile_is_missing(server, tmp_path):
    server.default_handler = make_static_tile_service(3, tile_length=16, scale_factors=[1, 2])
    server.responses["/a/16,16,16,16/16,16/0/default.jpg"] = [404]
    resource = make_image_resource(3, f"{server.url}/a")
    assert read_image_resource(server, tmp_path, resource).original_size == (20, 30)
