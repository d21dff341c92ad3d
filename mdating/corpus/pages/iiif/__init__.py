"""IIIF support: from a manifest to its canvases, and from a canvas to an image file in the cache."""

from mdating.corpus.pages.iiif.cache import fetch_image, has_provisional_image, read_manifest
from mdating.corpus.pages.iiif.canvas import Canvas

__all__ = ["Canvas", "fetch_image", "has_provisional_image", "read_manifest"]
