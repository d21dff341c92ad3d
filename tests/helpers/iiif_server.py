"""A mock IIIF server on the loopback interface, a fake clock for its clients, and builders of manifests."""

import io
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import numpy as np
from PIL import Image

from mdating.corpus.pages import list_pages
from mdating.corpus.pages.http import download, rate_limiter, request

#: The grey pixels, 40 x 60, that `make_image_service` serves by default.
SERVED_PIXELS = np.random.default_rng(0).integers(0, 256, (60, 40), np.uint8)
CONTEXT_BY_API_VERSION = {
    1: "http://library.stanford.edu/iiif/image-api/1.1/context.json",
    2: "http://iiif.io/api/image/2/context.json",
    3: "http://iiif.io/api/image/3/context.json",
}
#: A password or token that must never appear in any output.
SECRET = "Zq7hunter2Xv"
#: A response that closes the connection without sending anything.
DISCONNECT = object()


class Response(NamedTuple):
    status: int
    headers: dict
    body: bytes = b""


class FakeClock:
    """A replacement for the `time` module that advances only when `sleep` is called."""

    def __init__(self):
        self.sleep_durations = []

    def sleep(self, seconds):
        self.sleep_durations.append(seconds)

    def monotonic(self):
        # Each sleep overshoots slightly, so that a rounding error cannot leave a remainder to wait for.
        return sum(self.sleep_durations) + 1e-9 * len(self.sleep_durations)

    def time(self):
        return 0


def install_fake_clock(monkeypatch):
    """Give the HTTP client a fake clock, new rate limiters and no proxy, and return the clock."""
    clock = FakeClock()
    monkeypatch.setattr(download, "time", clock)
    monkeypatch.setattr(request, "time", clock)
    monkeypatch.setattr(rate_limiter, "time", clock)
    monkeypatch.setattr(rate_limiter, "_rate_limiter_by_netloc", {})
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return clock


class MockServer(ThreadingHTTPServer):
    """An HTTP server that runs in a thread for the duration of a `with` block.

    A response is a `Response`, a status code, a body as bytes, a JSON object as a dict, or `DISCONNECT`.

    Attributes:
        url: The server's base URL.
        responses: The responses for each path. They are sent in order, and the last one is repeated.
        default_handler: Returns the response for any other path.
        request_paths: The path of each request so far.
        request_times: The time of each request, on the rate limiter's clock.
        authorization_headers: The Authorization header of each request, or None.
        request_headers: The headers of each request.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.responses = {}
        self.default_handler = lambda path: 403
        self.request_paths = []
        self.request_times = []
        self.authorization_headers = []
        self.request_headers = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.005}, daemon=True).start()
        return self

    def __exit__(self, *exception_info):
        self.stop()

    def stop(self):
        self.shutdown()
        self.server_close()

    def pop_response(self, path):
        responses = self.responses.get(path)
        if not responses:
            return self.default_handler(path)
        if len(responses) == 1:
            return responses[0]
        return responses.pop(0)


class _RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.request_paths.append(self.path)
        self.server.request_times.append(rate_limiter.time.monotonic())
        self.server.authorization_headers.append(self.headers["Authorization"])
        self.server.request_headers.append(self.headers)
        response = self.server.pop_response(self.path)
        if response is DISCONNECT:
            return
        status, headers, body = _to_response(response)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def _to_response(value):
    if isinstance(value, int):
        return Response(value, {})
    if isinstance(value, dict):
        return Response(200, {}, json.dumps(value).encode())
    if isinstance(value, bytes):
        return Response(200, {}, value)
    return value


def make_redirect(location):
    return Response(302, {"Location": location})


def encode_image(image, file_format="PNG"):
    buffer = io.BytesIO()
    image.save(buffer, file_format)
    return buffer.getvalue()


def make_jpeg(width, height):
    """Return a JPEG of random noise."""
    return encode_image(Image.effect_noise((width, height), 40), "JPEG")


def make_image_service(api_version, *, is_allowed=lambda region, size: True, pixels=SERVED_PIXELS, **info):
    """Return a `default_handler` for a level 1 image service at /a, with `info` added to its info.json.

    It does not rotate, and it sends PNG so that pixels can be compared exactly.
    """
    image_height, image_width = pixels.shape
    quality = "native" if api_version == 1 else "default"
    max_size = "max" if api_version == 3 else "full"
    request_pattern = re.compile(
        rf"/a/(?P<region>full|[\d,]+)/(?P<size>{max_size}|(?P<width>\d+),(?P<height>\d*))/0/{quality}\.jpg"
    )

    def handle_request(path):
        if path == "/a/info.json":
            context = CONTEXT_BY_API_VERSION[api_version]
            return {"@context": context, "width": image_width, "height": image_height, **info}
        match = request_pattern.fullmatch(path)
        if not match or not is_allowed(match["region"], match["size"]):
            return 404
        region_pixels = pixels
        if match["region"] != "full":
            x, y, width, height = map(int, match["region"].split(","))
            region_pixels = pixels[y : y + height, x : x + width]
        image = Image.fromarray(region_pixels)
        if match["width"]:
            width = int(match["width"])
            height = int(match["height"] or round(image.height * width / image.width))
            image = image.resize((width, height))
        return encode_image(image)

    return handle_request


def make_manifest(version, image_resources):
    """Return a Presentation API manifest of `version` 2 or 3, with one canvas for each image resource."""
    if version == 2:
        canvases = [{"images": [{"resource": resource}]} for resource in image_resources]
        return {"@type": "sc:Manifest", "sequences": [{"canvases": canvases}]}
    canvases = [{"items": [{"items": [{"body": resource}]}]} for resource in image_resources]
    return {"type": "Manifest", "items": canvases}


def make_image_resource(version, service_url, *, image_path="thumbnail.jpg"):
    """Return an image resource that has a service, and whose own URL is `image_path` under that service."""
    image_url = f"{service_url}/{image_path}"
    if version == 2:
        return {"@id": image_url, "service": {"@id": service_url}}
    return {"id": image_url, "service": [{"id": service_url, "type": "ImageService3"}]}


def make_specific_resource(image_resource, **selector):
    """Wrap an image resource in a selector, by default an `ImageApiSelector`."""
    return {"type": "SpecificResource", "source": image_resource, "selector": {"type": "ImageApiSelector", **selector}}


def list_manifest_pages(server, cache_dir, image_resources, *, version=3):
    """Serve a manifest of `image_resources` at /manifest, and list its pages."""
    server.responses["/manifest"] = [make_manifest(version, image_resources)]
    return list_pages(f"{server.url}/manifest", cache_dir=cache_dir)


def read_image_resource(server, cache_dir, image_resource, *, version=3):
    """Serve a manifest of one image resource, list it anew, and decode its page."""
    (page,) = list_manifest_pages(server, cache_dir, [image_resource], version=version)
    return page.read()


def add_credentials(url, *, user_name="ann"):
    return url.replace("//", f"//{user_name}:{SECRET}@")


def list_files(directory):
    return [path for path in directory.rglob("*") if path.is_file()]
