"""`Canvas`, the description of one page of a IIIF manifest, and its stored JSON form."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from mdating.corpus.pages.geometry import Size
from mdating.corpus.pages.iiif.image_api import FULL_REGION, NO_ROTATION, build_request_url
from mdating.io.redaction import redact_nested, redact_urls

# The keys are stored in users' workbench databases and IIIF caches, and must not change when an attribute is renamed.
_ATTRIBUTE_BY_STORED_KEY = {
    "service": "service_url",
    "url": "image_url",
    "version": "api_version",
    "size": "image_size",
    "region": "region",
    "rotation": "rotation",
    "least_side": "min_long_edge",
    "fault": "error_message",
    "label": "label",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Canvas:
    """One page of a manifest: an image, and the region and rotation to apply to it.

    A canvas has a `service_url`, an `image_url` or both, or else an `error_message`. The URLs may contain credentials,
    so `repr` omits them. Canvases compare by identity, so each listing of a manifest has separate download state.

    Attributes:
        service_url: The base URL of the image's Image API service, or an empty string.
        image_url: The fixed URL of the image in the manifest, or an empty string.
        api_version: The service's Image API version, 1 to 3, or 0 if the manifest does not declare it.
        image_size: The width and height of the whole image, if the manifest declares them. The service's
            `info.json` takes precedence.
        region: The part of the image that is the page, in the Image API's syntax.
        rotation: The mirroring and clockwise rotation of that part, in the Image API's syntax.
        min_long_edge: A download whose longer edge has fewer pixels is much smaller than the canvas, and so is
            probably a thumbnail. 0 if the canvas declares no size.
        error_message: Why the canvas has no usable image, or an empty string.
        label: The canvas's label, such as "fol. 12r".
    """

    service_url: str = field(default="", repr=False)
    image_url: str = field(default="", repr=False)
    api_version: int = 0
    image_size: Size | None = None
    region: str = FULL_REGION
    rotation: str = NO_ROTATION
    min_long_edge: int = 0
    error_message: str = ""
    label: str = ""

    @classmethod
    def from_stored_dict(cls, stored_values: Mapping[str, Any]) -> Self:
        """Create a canvas from its stored form.

        Args:
            stored_values: The result of `to_stored_dict`, as parsed from JSON. Missing keys get their defaults.

        Returns:
            The canvas.

        Raises:
            KeyError: If `stored_values` has an unknown key.
        """
        attributes = {_ATTRIBUTE_BY_STORED_KEY[key]: stored_values[key] for key in stored_values}
        if attributes.get("image_size"):
            attributes["image_size"] = tuple(attributes["image_size"])
        return cls(**attributes)

    def to_stored_dict(self) -> dict[str, Any]:
        """Convert the canvas to the form that the workbench database and the IIIF cache store as JSON.

        Returns:
            The attributes under their stored keys, with credentials and tokens redacted from the URLs.
        """
        stored_values = {key: getattr(self, attribute) for key, attribute in _ATTRIBUTE_BY_STORED_KEY.items()}
        return redact_nested(stored_values) | {"service": _redact_service_url(self.service_url)}


def _redact_service_url(service_url: str) -> str:
    """Redact a base URL as that of its `info.json`, in which the image's identifier is recognizable as public."""
    info_url = build_request_url(service_url, "info.json")
    redacted_url = redact_urls(info_url)
    return service_url if redacted_url == info_url else redact_urls(service_url)
