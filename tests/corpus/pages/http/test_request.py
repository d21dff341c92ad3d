import time

import pytest

from mdating.corpus.pages.http.download import download_json
from mdating.errors import UnreadablePageError
from tests.helpers.iiif_server import Response, list_manifest_pages, make_image_resource, make_image_service

PAGE_COUNT = 12


@pytest.fixture
def pacific_time_zone():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("TZ", "PST8")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("pacific_time_zone")
@pytest.mark.parametrize(
    "date", ["Thu Jan  1 00:00:30 1970", "Thu, 01 Jan 1970 00:00:30 GMT", "Thursday, 01-Jan-70 00:00:30 GMT"]
)
def test_retry_after_date_is_utc(server, clock, date):
    server.responses["/a"] = [Response(429, {"Retry-After": date}), b"{}"]
    download_json(f"{server.url}/a")
    assert sum(clock.sleep_durations) == pytest.approx(30)


@pytest.fixture
def pages(server, tmp_path):
    """The pages of a manifest, whose services are at /0, /1 and so on."""
    handle_request = make_image_service(2)
    server.default_handler = lambda path: handle_request("/a/" + path.split("/", 2)[-1])
    resources = [make_image_resource(2, f"{server.url}/{index}") for index in range(PAGE_COUNT)]
    return list_manifest_pages(server, tmp_path, resources, version=2)


def assert_forbidden(pages):
    for page in pages:
        with pytest.raises(UnreadablePageError, match="the server returned 403 Forbidden"):
            page.read()


def test_ban_fails_remaining_pages_after_few_requests(server, pages):
    pages[0].read()
    server.default_handler = lambda path: 403
    server.request_paths.clear()
    assert_forbidden(pages[1:])
    assert len(server.request_paths) == 4


def test_ban_expires(server, clock, pages):
    pages[0].read()
    working_handler = server.default_handler
    server.default_handler = lambda path: 403
    assert_forbidden(pages[1:2])
    server.default_handler = working_handler
    clock.sleep(60)
    assert pages[1].read().original_size == (40, 60)


def test_restricted_pages_are_cheap_and_do_not_affect_others(server, pages):
    working_handler = server.default_handler
    server.default_handler = lambda path: working_handler(path) if path.startswith(("/0/", "/11/")) else 403
    pages[0].read()
    assert_forbidden(pages[1:2])
    server.request_paths.clear()
    assert_forbidden(pages[2:11])
    assert len(server.request_paths) == 2 * 9
    assert pages[11].read().original_size == (40, 60)
