"""The download of a large file of known size and checksum, which continues after an interruption."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from mdating.corpus.pages.http.errors import RequestRefusedError
from mdating.corpus.pages.http.request import send_request
from mdating.corpus.pages.http.urls import format_display_url
from mdating.errors import MdatingError, UnreadablePageError

if TYPE_CHECKING:
    import httpx

_PARTIAL_CONTENT = 206


def download_resumably(url: str, path: Path, *, byte_count: int, md5: str, on_progress: Callable[[int], None]) -> None:
    """Download the part of a file that `path` does not have yet, and verify the whole.

    Args:
        url: An HTTP or HTTPS URL. If its server ignores range requests, the download starts again.
        path: The destination, in an existing directory. After a failure it keeps the bytes that were received.
        byte_count: The expected size.
        md5: The expected MD5 checksum, in hexadecimal.
        on_progress: Is called with the size of `path` as it grows.

    Raises:
        MdatingError: If the download fails or ends early, or if the checksum differs, in which case `path` is deleted.
    """
    path.touch()
    was_resumed = _get_size(path) > 0
    while _get_size(path) < byte_count:
        _download_remainder(url, path, byte_count, on_progress)

    with path.open("rb") as file:
        actual_md5 = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    if actual_md5 == md5:
        return
    path.unlink()
    if not was_resumed:
        raise MdatingError(f"The MD5 checksum of {format_display_url(url)} must be {md5}, got {actual_md5}.")
    # The bytes of the earlier run may have been the cause.
    download_resumably(url, path, byte_count=byte_count, md5=md5, on_progress=on_progress)


def _download_remainder(url: str, path: Path, byte_count: int, on_progress: Callable[[int], None]) -> None:
    """Request the missing bytes. A temporary failure is an error only if `path` has not grown."""

    def make_headers() -> dict[str, str]:
        headers = {"Accept-Encoding": "identity"}
        if _get_size(path):
            headers["Range"] = f"bytes={_get_size(path)}-"
        return headers

    def write_body(response: httpx.Response) -> None:
        with path.open("ab" if response.status_code == _PARTIAL_CONTENT else "wb") as file:
            for chunk in response.iter_raw():
                if file.tell() + len(chunk) > byte_count:
                    file.truncate(0)
                    raise RequestRefusedError(f"{format_display_url(url)} exceeds its size of {byte_count:,} bytes")
                file.write(chunk)
                on_progress(file.tell())

    initial_size = _get_size(path)
    try:
        send_request(url, write_body, make_headers=make_headers)
    except UnreadablePageError as error:
        if isinstance(error, RequestRefusedError) or _get_size(path) <= initial_size:
            raise MdatingError(f"The download stopped: {error}. Running it again continues it.") from error
    if _get_size(path) <= initial_size:
        raise MdatingError(f"{format_display_url(url)} ended after {_get_size(path):,} of {byte_count:,} bytes.")


def _get_size(path: Path) -> int:
    return path.stat().st_size
