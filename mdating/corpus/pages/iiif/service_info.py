"""The `info.json` of an image service, and the base URLs under which the service may answer."""

import json
from typing import NamedTuple
from urllib.parse import unquote

from mdating.corpus.pages.http.download import JsonResponse, download_json, is_url
from mdating.corpus.pages.http.errors import AccessDeniedError, ServerUnavailableError
from mdating.corpus.pages.http.urls import inherit_credentials
from mdating.corpus.pages.iiif.image_api import build_request_url
from mdating.corpus.pages.iiif.json_ld import Node, get_first_node, get_size, get_text
from mdating.errors import UnreadablePageError

_INFO_FILE_NAME = "info.json"
# The properties of a manifest or canvas, which may also have a width and a height.
_PRESENTATION_PROPERTIES = ("sequences", "items", "images")


class ServiceInfo(NamedTuple):
    """The description of an image service.

    Attributes:
        info: The parsed `info.json`, or an empty object if it is unavailable.
        base_urls: At least one base URL, in the order to try them.
    """

    info: Node
    base_urls: list[str]


def download_service_info(service_url: str) -> ServiceInfo:
    """Download the `info.json` of a service.

    Args:
        service_url: The service's base URL, or the URL of its `info.json`.

    Returns:
        The description. Its `info` is empty if the download fails for a reason other than those below.

    Raises:
        AccessDeniedError: If the server returns status 401 or 403.
        ServerUnavailableError: If the server stays unreachable or busy.
    """
    info_url = build_request_url(service_url, _INFO_FILE_NAME)
    try:
        response = download_json(info_url)
    except AccessDeniedError, ServerUnavailableError:
        raise
    except UnreadablePageError:
        return ServiceInfo({}, [service_url])
    info = _parse_json_object(response.content)
    if not is_image_info(info):  # Such as a login page, whose URL is not a base URL.
        return ServiceInfo(info, [service_url])
    return ServiceInfo(info, _list_base_urls(info, requested_url=info_url, final_url=response.url))


def find_service_url(url: str, response: JsonResponse) -> str:
    """Recognize the response of a service's base URI, which is its `info.json`.

    Args:
        url: The URL that was requested.
        response: Its response.

    Returns:
        The base URL of the service, or an empty string if the response is not an `info.json`.
    """
    info = _parse_json_object(response.content)
    if not is_image_info(info):
        return ""
    if _INFO_FILE_NAME in response.url:
        return response.url
    return _get_declared_url(info, source_url=url) or response.url


def discover_service_url(url: str, *, is_json: bool) -> str:
    """Check whether a URL that serves neither an image nor a manifest is the base URI of an image service.

    Args:
        url: The URL.
        is_json: Whether it responds with JSON. Otherwise "/info.json" is appended to it, since a server need not
            redirect from a base URI.

    Returns:
        The base URL of the service, or an empty string.
    """
    info_url = url if is_json else build_request_url(url, _INFO_FILE_NAME)
    try:
        return find_service_url(info_url, download_json(info_url))
    except UnreadablePageError:
        return ""


def is_image_info(node: Node) -> bool:
    """Return whether a JSON object is the `info.json` of an image service.

    Args:
        node: A parsed JSON object.

    Returns:
        Whether it has a width and a height, and is not a resource of the Presentation API.
    """
    return get_size(node) is not None and not any(name in node for name in _PRESENTATION_PROPERTIES)


def _parse_json_object(content: bytes) -> Node:
    try:
        return get_first_node(json.loads(content))
    except ValueError, RecursionError:
        return {}


def _get_declared_url(info: Node, *, source_url: str) -> str:
    declared_url = get_text(info, "id")
    return inherit_credentials(declared_url, source_url=source_url) if is_url(declared_url) else ""


def _list_base_urls(info: Node, *, requested_url: str, final_url: str) -> list[str]:
    """List the base URLs. The declared one comes first only after a redirect, since a proxy often makes it wrong."""
    declared_url = _get_declared_url(info, source_url=requested_url)
    if final_url == requested_url:
        urls = [requested_url, declared_url]
    elif _normalize_base_url(declared_url) == _normalize_base_url(final_url):
        urls = [final_url, requested_url]  # The final URL has the right scheme, and any token.
    else:
        urls = [declared_url, final_url, requested_url]

    url_by_key: dict[str, str] = {}
    for url in filter(None, urls):
        url_by_key.setdefault(_normalize_base_url(url), url)
    return list(url_by_key.values())


def _normalize_base_url(url: str) -> str:
    """Reduce a base URL to its host and identifier, without its scheme, its escapes or a token in its query."""
    base_url = build_request_url(url, _INFO_FILE_NAME).rpartition(f"/{_INFO_FILE_NAME}")[0]
    return unquote(base_url.partition("://")[2])
