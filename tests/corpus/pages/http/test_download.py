import pytest

from mdating.corpus.pages.http.request import RETRY_DELAYS
from mdating.errors import UnreadablePageError
from tests.helpers.iiif_server import (
    Response,
    list_manifest_pages,
    make_image_resource,
    make_jpeg,
    read_image_resource,
)


def test_download_retries_transient_failures_with_backoff(server, clock, tmp_path):
    content = make_jpeg(60, 40)
    truncated_response = Response(200, {"Content-Length": len(content)}, content[:300])
    server.responses["/a.jpg"] = [Response(429, {"Retry-After": "30"}), 503, truncated_response, content]

    image = read_image_resource(server, tmp_path, {"id": f"{server.url}/a.jpg"})

    assert image.original_size == (60, 40)
    assert clock.sleep_durations == pytest.approx([30, 2, 4])


def test_download_retries_unreachable_host_for_first_page_only(server, clock, tmp_path):
    resources = [make_image_resource(3, f"{server.url}/{name}") for name in "abc"]
    pages = list_manifest_pages(server, tmp_path, resources)
    server.stop()

    for page in pages:
        with pytest.raises(UnreadablePageError, match="connection failed"):
            page.read()

    assert clock.sleep_durations == list(RETRY_DELAYS)
