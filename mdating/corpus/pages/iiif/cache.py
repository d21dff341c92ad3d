"""The disk cache of IIIF manifests and images. It never stores a password or token.

The layout below is on users' disks, and must stay readable. Each key is a SHA-256 of redacted URLs.

    iiif/<key>.canvases                             a manifest's canvases, as JSON
    iiif/<key>/final-<long edge>-<SHA-256>          a page's final image
    iiif/<key>/interim-<long edge>-<SHA-256>        a page's provisional image
    iiif/<key>/validators.json                      the ETag and Last-Modified headers of a static image

A final image of a service is never downloaded again, and that of a static URL only if it has changed. A provisional one
is smaller than the server should provide, so the next run requests a larger one.
The long edge is the larger of an image's width and height in pixels.
"""

import hashlib
import json
import re
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from weakref import WeakKeyDictionary

from mdating.corpus.pages.formats.signatures import IMAGE_SIGNATURES, detect_format
from mdating.corpus.pages.http.download import MAX_JSON_BYTES, download_json, may_have_changed
from mdating.corpus.pages.http.errors import NotFoundError, RequestRefusedError, UnexpectedJsonError
from mdating.corpus.pages.http.urls import inherit_credentials
from mdating.corpus.pages.iiif.canvas import Canvas
from mdating.corpus.pages.iiif.image_download import DownloadedImage, download_best_image
from mdating.corpus.pages.iiif.manifests import is_image_url, make_image_canvas, parse_manifest
from mdating.corpus.pages.iiif.request_candidates import iter_request_candidates
from mdating.corpus.pages.iiif.service_info import discover_service_url, find_service_url
from mdating.errors import MdatingError, UnreadablePageError
from mdating.io.atomic_write import write_text
from mdating.io.paths import compute_file_sha256, resolve_writable_cache
from mdating.io.redaction import redact_urls

_CACHE_SUBDIRECTORY = "iiif"
_FINAL_PREFIX = "final"
_PROVISIONAL_PREFIX = "interim"
_IMAGE_NAME_PATTERN = re.compile(
    rf"(?P<prefix>{_FINAL_PREFIX}|{_PROVISIONAL_PREFIX})-(?P<long_edge>\d+)-(?P<checksum>\w+)"
)
_VALIDATORS_FILE_NAME = "validators.json"

# A canvas keeps the image that it first fetched, so that its page's digest and pixels always agree.
_image_by_canvas: WeakKeyDictionary[Canvas, DownloadedImage] = WeakKeyDictionary()


def read_manifest(source: str | Path, cache_dir: Path) -> list[Canvas]:
    """Read the canvases of a manifest. If its server is unavailable, the cached list from the last download is used.

    Args:
        source: A `Path` to a local manifest, or the URL of a manifest, an image or an image service.
            Credentials in a manifest's URL are applied to the images that have the same scheme, host and port.
        cache_dir: The root of mdating's cache.

    Returns:
        At least one canvas, in order.

    Raises:
        UnreadablePageError: If the manifest is invalid or too large, or can be neither downloaded nor found in the
            cache.
        OSError: If a local manifest cannot be read.
    """
    if isinstance(source, Path):
        byte_count = source.stat().st_size
        if byte_count > MAX_JSON_BYTES:
            raise UnreadablePageError(
                f"the manifest has {byte_count:,} bytes, which exceeds the limit of {MAX_JSON_BYTES // 10**6} MB"
            )
        return parse_manifest(source.read_bytes())
    if is_image_url(source):
        return [make_image_canvas(source)]
    return [
        replace(
            canvas,
            service_url=inherit_credentials(canvas.service_url, source_url=source),
            image_url=inherit_credentials(canvas.image_url, source_url=source),
        )
        for canvas in _fetch_canvases(source, cache_dir)
    ]


def fetch_image(canvas: Canvas, cache_dir: Path) -> Path:
    """Return a canvas's cropped and rotated image file, and download it unless the cache has a final one.

    A provisional image is used for as long as this `canvas` object exists. The next listing of the manifest creates
    a new object, which requests a better image.

    Args:
        canvas: An element of the result of `read_manifest`.
        cache_dir: The root of mdating's cache. If it is not writable, downloads go to a temporary directory.

    Returns:
        The path of the image file.

    Raises:
        UnreadablePageError: If the canvas has no usable image, or every download fails and none is cached.
    """
    if canvas.error_message:
        raise UnreadablePageError(canvas.error_message)
    image = _image_by_canvas.get(canvas)
    if image is None or not image.path.is_file():
        image = _load_or_download_image(canvas, cache_dir / _CACHE_SUBDIRECTORY)
        _image_by_canvas[canvas] = image
    return image.path


def has_provisional_image(canvas: Canvas) -> bool:
    """Return whether the image that was fetched for a canvas is smaller than the server should provide.

    Args:
        canvas: The object that was passed to `fetch_image`. Canvases compare by identity.

    Returns:
        False if the image is final, or if `fetch_image` has not yet returned one for this object.
    """
    image = _image_by_canvas.get(canvas)
    return image is not None and not image.is_final


def _fetch_canvases(url: str, cache_dir: Path) -> list[Canvas]:
    """Download and cache a manifest's canvases. Use the cached ones after any failure but `RequestRefusedError`."""
    cache_path = cache_dir / _CACHE_SUBDIRECTORY / f"{_compute_cache_key(url)}.canvases"
    try:
        response = download_json(url)
    except NotFoundError:
        service_url = discover_service_url(url, is_json=False)
        if not service_url:
            raise
        return [Canvas(service_url=service_url)]
    except RequestRefusedError:
        raise
    except UnreadablePageError:
        cached_canvases = _load_cached_canvases(cache_path)
        if not cached_canvases:
            raise
        return cached_canvases

    if detect_format(response.content) in IMAGE_SIGNATURES:
        canvases = [make_image_canvas(url)]
    else:
        service_url = find_service_url(url, response)
        canvases = [Canvas(service_url=service_url)] if service_url else parse_manifest(response.content)
    with suppress(MdatingError):  # The cached copy is only a fallback, so a failure to write it is ignored.
        write_text(cache_path, json.dumps([canvas.to_stored_dict() for canvas in canvases]))
    return canvases


def _load_cached_canvases(path: Path) -> list[Canvas]:
    """Load a cached list of canvases. Return an empty list if the file is missing or corrupt."""
    try:
        return [Canvas.from_stored_dict(stored_values) for stored_values in json.loads(path.read_bytes())]
    except OSError, ValueError, TypeError, KeyError:
        return []


def _load_or_download_image(canvas: Canvas, iiif_directory: Path) -> DownloadedImage:
    cache_key = _compute_cache_key(canvas.service_url, canvas.image_url, canvas.region, canvas.rotation)
    cached_image = _find_cached_image(iiif_directory / cache_key)
    if cached_image is not None and cached_image.is_final and not _is_stale(canvas, cached_image):
        return cached_image
    page_directory = resolve_writable_cache(iiif_directory) / cache_key
    if cached_image is None:  # `page_directory` differs from the one above if the cache is read-only.
        cached_image = _find_cached_image(page_directory)
    return _download_into_cache(canvas, page_directory, cached_image)


def _is_stale(canvas: Canvas, cached_image: DownloadedImage) -> bool:
    """Return whether the file at a static URL may have changed. If the server fails, the cached image stays valid."""
    if canvas.service_url:
        return False
    try:
        validators = json.loads(cached_image.path.with_name(_VALIDATORS_FILE_NAME).read_bytes())
    except OSError, ValueError:
        validators = {}
    try:
        return may_have_changed(canvas.image_url, validators)
    except UnreadablePageError:
        return False


def _download_into_cache(canvas: Canvas, page_directory: Path, cached_image: DownloadedImage | None) -> DownloadedImage:
    """Try to download a better or newer image than `cached_image`, and replace that file if there is one."""
    page_directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=page_directory.parent) as temporary_directory:
        if canvas.service_url:
            candidates = iter_request_candidates(canvas)
            image = download_best_image(candidates, Path(temporary_directory), cached_image=cached_image)
        else:
            image = _refresh_static_image(canvas, Path(temporary_directory), cached_image=cached_image)
        if image is cached_image:
            return image
        page_directory.mkdir(exist_ok=True)
        cache_path = page_directory / _make_image_name(image)
        image.path.replace(cache_path)
    if cached_image is not None and cached_image.path != cache_path:
        with suppress(OSError):
            cached_image.path.unlink()
    if image.validators and not canvas.service_url:
        write_text(page_directory / _VALIDATORS_FILE_NAME, json.dumps(image.validators))
    return replace(image, path=cache_path)


def _refresh_static_image(
    canvas: Canvas, output_directory: Path, *, cached_image: DownloadedImage | None
) -> DownloadedImage:
    """Download a static image. Return `cached_image` instead if that fails, or gives a smaller provisional image."""
    try:
        image = _download_static_image(canvas, output_directory)
    except UnreadablePageError:
        if cached_image is None:
            raise
        return cached_image
    if cached_image is None or image.is_final or image.long_edge >= cached_image.long_edge:
        return image
    return cached_image


def _download_static_image(canvas: Canvas, output_directory: Path) -> DownloadedImage:
    """Download `canvas.image_url`, which may turn out to be the base URI of a service, such as ".../f1.tif"."""
    try:
        return download_best_image(iter_request_candidates(canvas), output_directory, cached_image=None)
    except (NotFoundError, UnexpectedJsonError) as error:
        service_url = discover_service_url(canvas.image_url, is_json=isinstance(error, UnexpectedJsonError))
        if not service_url:
            raise
    service_canvas = replace(canvas, service_url=service_url, image_url="")
    return download_best_image(iter_request_candidates(service_canvas), output_directory, cached_image=None)


def _make_image_name(image: DownloadedImage) -> str:
    prefix = _FINAL_PREFIX if image.is_final else _PROVISIONAL_PREFIX
    return f"{prefix}-{image.long_edge}-{compute_file_sha256(image.path)}"


def _find_cached_image(page_directory: Path) -> DownloadedImage | None:
    """Find the best image in `page_directory` whose content matches the checksum in its name."""
    valid_images = []
    for path in page_directory.glob("*"):
        match = _IMAGE_NAME_PATTERN.fullmatch(path.name)
        if match is None:
            continue
        with suppress(OSError):  # Another process may have replaced the file.
            if compute_file_sha256(path) == match["checksum"]:
                is_final = match["prefix"] == _FINAL_PREFIX
                valid_images.append(DownloadedImage(path=path, long_edge=int(match["long_edge"]), is_final=is_final))
    return max(valid_images, key=lambda image: (image.is_final, image.long_edge), default=None)


def _compute_cache_key(*key_parts: str) -> str:
    redacted_text = " ".join(map(redact_urls, key_parts))
    return hashlib.sha256(redacted_text.encode(errors="replace")).hexdigest()
