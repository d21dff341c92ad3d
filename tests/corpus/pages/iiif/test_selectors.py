import numpy as np
import pytest
from PIL import Image

from mdating.errors import UnreadablePageError
from tests.helpers.iiif_server import (
    SERVED_PIXELS,
    encode_image,
    list_manifest_pages,
    make_image_resource,
    make_image_service,
    make_specific_resource,
    read_image_resource,
)


@pytest.fixture(params=["level 1", "no info.json", "level 0", "fixed URL"])
def image_resource(request, server):
    """A resource for `SERVED_PIXELS`, on servers of decreasing capability."""
    if request.param == "fixed URL":
        server.responses["/a.png"] = [encode_image(Image.fromarray(SERVED_PIXELS))]
        return f"{server.url}/a.png"
    if request.param == "level 0":
        server.default_handler = make_image_service(
            3, is_allowed=lambda region, size: (region, size) == ("full", "max"), profile="level0"
        )
    else:
        server.default_handler = make_image_service(3)
    if request.param == "no info.json":
        server.responses["/a/info.json"] = [404]
    return make_image_resource(3, f"{server.url}/a")


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ({"rotation": "90"}, np.rot90(SERVED_PIXELS, -1)),
        ({"rotation": 180}, SERVED_PIXELS[::-1, ::-1]),
        ({"rotation": "!90"}, np.rot90(SERVED_PIXELS[:, ::-1], -1)),
        ({"region": "20,0,20,60"}, SERVED_PIXELS[:, 20:]),
        ({"region": "30,50,99,99"}, SERVED_PIXELS[50:, 30:]),
        ({"region": "pct:25,10,50,50", "rotation": "270"}, np.rot90(SERVED_PIXELS[6:36, 10:30])),
        ({"region": "square"}, SERVED_PIXELS[10:50]),
        ({"type": "FragmentSelector", "value": "xywh=pixel:5,6,7,8"}, SERVED_PIXELS[6:14, 5:12]),
    ],
    ids=lambda value: " ".join(map(str, value.values())) if isinstance(value, dict) else "",
)
def test_read_applies_selector_on_any_server(server, tmp_path, image_resource, selector, expected):
    image = read_image_resource(server, tmp_path, make_specific_resource(image_resource, **selector))
    assert np.array_equal(image.grey, expected)


def test_read_returns_separate_pages_for_regions_of_one_image(server, tmp_path):
    server.default_handler = make_image_service(2)
    resources = [
        {
            "@id": f"{server.url}/a/{region}/full/0/default.jpg",
            "full": make_image_resource(2, f"{server.url}/a"),
            "selector": {"@type": "iiif:ImageApiSelector", "region": region},
        }
        for region in ("0,0,20,60", "20,0,20,60")
    ]

    left_page, right_page = list_manifest_pages(server, tmp_path, resources, version=2)

    assert np.array_equal(left_page.read().grey, SERVED_PIXELS[:, :20])
    assert np.array_equal(right_page.read().grey, SERVED_PIXELS[:, 20:])


@pytest.mark.parametrize(
    ("selector", "expected_message"),
    [
        ({"region": "left"}, "region 'left' is not valid"),
        ({"rotation": "../90"}, "rotation '../90' is not valid"),
        ({"region": "50,0,10,10"}, "outside its image of 40 x 60"),
        ({"type": "SvgSelector", "value": "<svg/>"}, "SvgSelector"),
    ],
)
def test_read_fails_only_for_page_with_invalid_selector(server, tmp_path, selector, expected_message):
    server.default_handler = make_image_service(3)
    resource = make_image_resource(3, f"{server.url}/a")

    invalid_page, valid_page = list_manifest_pages(
        server, tmp_path, [make_specific_resource(resource, **selector), resource]
    )

    with pytest.raises(UnreadablePageError, match=expected_message):
        invalid_page.read()
    assert valid_page.read().original_size == (40, 60)
