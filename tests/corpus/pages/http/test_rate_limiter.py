import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mdating.corpus.pages.http import rate_limiter, request
from mdating.errors import UnreadablePageError
from tests.helpers.iiif_server import Response, list_manifest_pages, make_image_resource, make_jpeg, make_redirect


def serve_random_jpeg(path):
    return make_jpeg(60, 40)


def test_status_429_slows_requests_to_responding_host_only(server, other_server, tmp_path):
    server.default_handler = serve_random_jpeg
    server.responses["/a.jpg"] = [make_redirect(f"{other_server.url}/a.jpg")]
    other_server.default_handler = serve_random_jpeg
    other_server.responses["/a.jpg"] = [429, 429, make_jpeg(60, 40)]
    urls = [f"{server.url}/{name}.jpg" for name in "abc"] + [f"{other_server.url}/{name}.jpg" for name in "de"]

    for page in list_manifest_pages(server, tmp_path, [{"id": url} for url in urls]):
        page.read()

    assert server.request_times[-2] == server.request_times[-1]
    # Two retry delays, and then an interval of 0.5 s that each success shortens by 10%.
    assert np.diff(other_server.request_times) == pytest.approx([1, 2, 0.45, 0.405])


def test_retry_after_blocks_all_threads_for_host(server, tmp_path, monkeypatch):
    monkeypatch.setattr(rate_limiter, "time", time)
    monkeypatch.setattr(rate_limiter, "_INITIAL_INTERVAL_SECONDS", 0.01)
    monkeypatch.setattr(request, "RETRY_DELAYS", (0.0,))
    server.default_handler = serve_random_jpeg
    server.responses["/0.jpg"] = [Response(429, {"Retry-After": "0.2"})]
    resources = [{"id": f"{server.url}/{index}.jpg"} for index in range(5)]
    rejected_page, *other_pages = list_manifest_pages(server, tmp_path, resources)
    with pytest.raises(UnreadablePageError, match="429 Too Many Requests"):
        rejected_page.read()

    with ThreadPoolExecutor(4) as executor:
        digests = set(executor.map(lambda page: page.compute_digest(), other_pages))

    assert len(digests) == 4
    _, _, last_rejection_time, *later_request_times = server.request_times
    assert min(later_request_times) - last_rejection_time >= 0.2


def test_retry_after_beyond_max_wait_stops_requests_to_host(server, clock, tmp_path):
    server.default_handler = lambda path: Response(429, {"Retry-After": "86400"})
    resources = [make_image_resource(3, f"{server.url}/{name}") for name in "ab"]

    for page in list_manifest_pages(server, tmp_path, resources):
        with pytest.raises(UnreadablePageError, match="try again later"):
            page.read()

    assert server.request_paths == ["/manifest", "/a/info.json"]
    assert clock.sleep_durations == []
