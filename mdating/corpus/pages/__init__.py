"""Listing and decoding of pages from image files, PDFs, IIIF servers and in-memory images."""

from mdating.corpus.pages.decoded_image import DecodedImage, compute_page_signature, compute_pixel_hash
from mdating.corpus.pages.listing import list_pages, list_source_pages
from mdating.corpus.pages.names import make_output_names
from mdating.corpus.pages.page import Page

__all__ = [
    "DecodedImage",
    "Page",
    "compute_page_signature",
    "compute_pixel_hash",
    "list_pages",
    "list_source_pages",
    "make_output_names",
]
