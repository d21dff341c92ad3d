import json

import numpy as np
import pytest

from mdating.corpus.pages import list_pages, make_output_names
from mdating.errors import UnreadablePageError
from tests.helpers.iiif_server import (
    SERVED_PIXELS,
    list_manifest_pages,
    make_image_resource,
    make_image_service,
    make_jpeg,
    make_manifest,
    make_redirect,
    read_image_resource,
)


@pytest.fixture(params=[2, 3], ids=["version 2", "version 3"])
def book_pages(request, server, tmp_path):
    """The two pages of a manifest whose images have thumbnails. The second is the default of a choice."""
    version = request.param
    max_size = "full" if version == 2 else "max"
    for name, width in (("a", 60), ("b", 70)):
        server.responses[f"/{name}/info.json"] = [{"width": width, "height": 40}]
        server.responses[f"/{name}/full/{max_size}/0/default.jpg"] = [make_jpeg(width, 40)]
        server.responses[f"/{name}/thumbnail.jpg"] = [make_jpeg(6, 4)]
    first_resource = make_image_resource(version, f"{server.url}/a")
    second_resource = make_image_resource(version, f"{server.url}/b")
    if version == 2:
        choice = {"@type": "oa:Choice", "default": second_resource}
    else:
        choice = {"type": "Choice", "items": [second_resource]}
    return list_manifest_pages(server, tmp_path, [first_resource, choice], version=version)


def test_list_pages_returns_one_page_per_canvas(server, book_pages):
    manifest_url = f"{server.url}/manifest"
    locations = [(page.file, page.number, page.path) for page in book_pages]
    assert locations == [(manifest_url, 1, None), (manifest_url, 2, None)]
    assert make_output_names(book_pages) == ["manifest-p0001", "manifest-p0002"]


@pytest.mark.usefixtures("book_pages")
def test_list_pages_downloads_only_manifest(server):
    assert server.request_paths == ["/manifest"]


def test_read_downloads_full_size_instead_of_thumbnail(book_pages):
    assert [page.read().original_size for page in book_pages] == [(60, 40), (70, 40)]


def test_list_pages_reuses_images_of_previous_listing(server, tmp_path, book_pages):
    for page in book_pages:
        page.read()
    expected_digests = [page.compute_digest() for page in book_pages]
    assert len(set(expected_digests)) == 2

    relisted_pages = list_pages(book_pages[0].file, cache_dir=tmp_path)

    assert [page.compute_digest() for page in relisted_pages] == expected_digests
    assert len(server.request_paths) == 6  # the manifest twice, and each page's info.json and image once


@pytest.mark.parametrize("has_service", [True, False])
@pytest.mark.parametrize(
    ("image_path", "expected"),
    [
        ("10,10,20,30/full/0/default.jpg", SERVED_PIXELS[10:40, 10:30]),
        ("10%2C10%2C20%2C30/5,/90/default.jpg", np.rot90(SERVED_PIXELS[10:40, 10:30], -1)),
        ("full/full/0/default.jpg#xywh=1,2,30,40", SERVED_PIXELS[2:42, 1:31]),
        ("full/4,/0/default.jpg#xywh=2,0,2,3", SERVED_PIXELS[:30, 20:]),
        ("full/4,/0/default.jpg", SERVED_PIXELS),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_read_applies_url_transform_at_full_resolution(server, tmp_path, image_path, expected, has_service):
    server.default_handler = make_image_service(2)
    resource = make_image_resource(2, f"{server.url}/a", image_path=image_path)
    if not has_service:
        resource["service"] = []
    if image_path.startswith("full/4,/"):
        resource |= {"width": 4, "height": 6}

    assert np.array_equal(read_image_resource(server, tmp_path, resource, version=2).grey, expected)


def read_canvas_of_annotations(server, cache_dir, annotations):
    annotation_pages = [{"items": [annotation]} for annotation in annotations]
    server.responses["/manifest"] = [{"items": [{"items": annotation_pages}]}]
    (page,) = list_pages(f"{server.url}/manifest", cache_dir=cache_dir)
    return page.read()


def test_read_ignores_non_image_service(server, tmp_path):
    server.default_handler = make_image_service(3)
    resource = make_image_resource(3, f"{server.url}/a")
    dimensions_service = {"@id": f"{server.url}/size", "profile": "http://iiif.io/api/annex/services/physdim"}
    resource["service"].insert(0, dimensions_service)

    assert np.array_equal(read_image_resource(server, tmp_path, resource).grey, SERVED_PIXELS)


def test_read_selects_main_painting_annotation(server, tmp_path):
    server.default_handler = make_image_service(3)
    annotations = [
        {"motivation": "painting", "body": {"type": "TextualBody", "id": f"{server.url}/text"}},
        {"motivation": "supplementing", "body": {"id": f"{server.url}/drawing.jpg"}},
        {"motivation": "painting", "body": {"id": f"{server.url}/miniature.jpg"}, "target": "c#xywh=1,1,9,9"},
        {"motivation": "painting", "body": make_image_resource(3, f"{server.url}/a")},
    ]

    assert np.array_equal(read_canvas_of_annotations(server, tmp_path, annotations).grey, SERVED_PIXELS)


def test_read_applies_css_rotation_of_style_class(server, tmp_path):
    server.default_handler = make_image_service(3)
    annotation = {
        "motivation": "painting",
        "stylesheet": {"value": ".a { transform: rotate(9deg) } .rotated { transform: rotate(-90deg); }"},
        "body": {"styleClass": "rotated", "source": make_image_resource(3, f"{server.url}/a")},
    }

    assert np.array_equal(read_canvas_of_annotations(server, tmp_path, [annotation]).grey, np.rot90(SERVED_PIXELS))


def test_read_rejects_local_file_in_manifest(server, tmp_path, image_factory):
    (local_path,) = image_factory("local.png")
    server.responses["/redirect"] = [make_redirect(local_path.as_uri())]
    resources = [
        {"id": local_path.as_uri()},
        {"id": str(local_path)},
        {"id": local_path.name},
        {"id": f"{server.url}/redirect"},
        make_image_resource(3, tmp_path.as_uri()),
        {},
    ]
    (tmp_path / "book.json").write_text(json.dumps(make_manifest(3, resources)))

    pages = list_pages(tmp_path / "book.json", cache_dir=tmp_path / "cache")

    assert len(pages) == len(resources)
    for page in pages:
        with pytest.raises(UnreadablePageError, match=r"not an http|cannot download|no image"):
            page.read()


@pytest.mark.parametrize(
    ("response", "expected_message"),
    [
        (404, "404 Not Found"),
        (b"<html>", "a web page"),
        (b"pages", "not JSON"),
        ({"type": "Collection"}, "collection"),
        ({"items": 3}, "no canvases"),
    ],
)
def test_list_pages_returns_one_unreadable_page_for_invalid_manifest(server, tmp_path, response, expected_message):
    server.responses["/manifest"] = [response]
    (page,) = list_pages(f"{server.url}/manifest", cache_dir=tmp_path)
    with pytest.raises(UnreadablePageError, match=expected_message):
        page.compute_digest()
