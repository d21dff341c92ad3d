"""`Page`, a lightweight reference to one page that decodes its pixels on demand, and its subclasses."""

import hashlib
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import override

import numpy as np
from PIL import Image

from mdating.corpus.pages.decoded_image import (
    DecodedImage,
    compute_page_signature,
    compute_pixel_hash,
    make_decoded_image,
)
from mdating.corpus.pages.formats.bit_depth import convert_array
from mdating.corpus.pages.formats.exif import get_image_orientation
from mdating.corpus.pages.formats.pdf import read_pdf_page
from mdating.corpus.pages.formats.reader import read_image
from mdating.corpus.pages.geometry import Size, rasterize_polygons
from mdating.corpus.pages.iiif import Canvas, fetch_image, has_provisional_image
from mdating.corpus.pages.limits import limit_decoding_memory
from mdating.corpus.pages.read_errors import translate_read_errors
from mdating.corpus.pages.regions.file_lookup import find_regions_file
from mdating.corpus.pages.regions.reader import read_regions
from mdating.corpus.pages.regions.region import Region
from mdating.errors import UnreadablePageError
from mdating.io.paths import get_file_version
from mdating.io.redaction import RedactedFieldsMixin


@dataclass(frozen=True)
class Page(RedactedFieldsMixin, ABC):
    """A reference to one page. It caches no decoded pixels, and any thread may read it.

    Attributes:
        file: The file name or URL that is shown to users, without credentials.
        number: The page number within the file, from 1.
        path: The local file, or None for a URL or an in-memory image.
        region: The part of the page that `read` returns, or None for the whole page.
        orientation: The clockwise rotation of the scan in degrees (a multiple of 90) and whether it is mirrored,
            or None if they are unknown. `read` does not apply it; preprocessing does.
    """

    file: str
    number: int
    path: Path | None
    region: Region | None = field(default=None, kw_only=True)
    orientation: tuple[int, bool] | None = field(default=None, kw_only=True)

    @property
    def note(self) -> str:
        """A remark for the user about the pixels that `read` returned, or an empty string."""
        return ""

    def read(self, max_pixels: int | None = None, *, colour: bool = False) -> DecodedImage:
        """Decode the page, or its `region`.

        Args:
            max_pixels: The result is reduced to at most this many pixels. None keeps the full size.
            colour: Whether to return RGB pixels as well as grey.

        Returns:
            The pixels, with a text mask if the page has an ALTO or PAGE file or `region` has polygons.

        Raises:
            UnreadablePageError: If the page or its regions file cannot be read. The message states the cause.
        """
        with translate_read_errors():
            if self.region:
                return self._read_region(self.region, max_pixels=max_pixels, colour=colour)
            image = self._decode_image(max_pixels=max_pixels, colour=colour)
            text_regions = self.read_text_regions(image.original_size)
            if text_regions is None:
                return image
            return replace(image, text_mask=_make_text_mask(text_regions, image))

    def read_text_regions(self, original_size: Size) -> list[Region] | None:
        """Read the text regions from the page's ALTO or PAGE file.

        Args:
            original_size: The full width and height of the page's image, to which the regions are scaled.

        Returns:
            The regions, possibly an empty list, or None if no file describes this page.

        Raises:
            UnreadablePageError: If there is a regions file but it cannot be used.
        """
        with translate_read_errors():
            regions_path = self._find_regions_file()
            if regions_path is None:
                return None
            return read_regions(regions_path, page_number=self.number, image_size=original_size)

    def compute_digest(self) -> str:
        """Compute the page's key in the feature cache and the resume journal, without decoding it.

        The digest covers the file's content, `number`, `orientation`, and `region` or else the regions file.
        It does not depend on the file's name.

        Returns:
            A SHA-256 digest in hexadecimal.

        Raises:
            UnreadablePageError: If the content cannot be read or downloaded.
        """
        with translate_read_errors():
            key_parts = [self._compute_content_hash(), str(self.number)]
            if self.orientation:
                key_parts.extend(map(str, self.orientation))
            if self.region:
                key_parts.append(self.region.digest_key)
            else:
                regions_path = self._find_regions_file()
                if regions_path is not None:
                    key_parts.append(_compute_file_hash(regions_path))
        return hashlib.sha256(" ".join(key_parts).encode()).hexdigest()

    def _read_region(self, region: Region, *, max_pixels: int | None, colour: bool) -> DecodedImage:
        # The hash is taken at `max_pixels`, so that it equals the hash of the page when it is read whole.
        image = self._decode_image(max_pixels=max_pixels, colour=colour)
        page_hash = compute_pixel_hash(image)
        page_signature = compute_page_signature(image)
        is_reduced = image.grey.size < math.prod(image.original_size)
        if max_pixels and is_reduced:
            page_pixel_count = region.compute_page_pixel_count(image.original_size, max_pixels)
            image = self._decode_image(max_pixels=page_pixel_count, colour=colour)
        cropped_image = region.crop_image(image, max_pixels=max_pixels)
        return replace(cropped_image, source_pixel_hash=page_hash, source_signature=page_signature)

    def _find_regions_file(self) -> Path | None:
        if self.path is None:
            return None
        return find_regions_file(self.path)

    @abstractmethod
    def _compute_content_hash(self) -> str:
        """Hash the encoded content that `_decode_image` reads."""

    @abstractmethod
    def _decode_image(self, *, max_pixels: int | None, colour: bool) -> DecodedImage:
        """Decode the whole page. `read` translates any exception."""


@dataclass(frozen=True)
class ImagePage(Page):
    """An image file, or one frame of a multi-page TIFF.

    Attributes:
        path: The image file.
        frame_index: The index of the TIFF frame, from 0. It counts thumbnails and masks, unlike `number`.
    """

    path: Path
    frame_index: int = field(default=0, kw_only=True)

    @override
    def _compute_content_hash(self) -> str:
        return _compute_file_hash(self.path)

    @override
    def _decode_image(self, *, max_pixels: int | None, colour: bool) -> DecodedImage:
        return read_image(self.path, frame_index=self.frame_index, max_pixels=max_pixels, colour=colour)


@dataclass(frozen=True)
class PdfPage(Page):
    """One page of a PDF.

    Attributes:
        path: The PDF file.
    """

    path: Path

    @override
    def _compute_content_hash(self) -> str:
        return _compute_file_hash(self.path)

    @override
    def _decode_image(self, *, max_pixels: int | None, colour: bool) -> DecodedImage:
        return read_pdf_page(self.path, self.number, max_pixels=max_pixels, colour=colour)


@dataclass(frozen=True)
class IiifPage(Page):
    """One canvas of a IIIF manifest. Its image is downloaded when the page is first hashed or read.

    Attributes:
        canvas: The image's URLs, and the region and rotation to apply to it.
        cache_dir: The cache directory that receives the download.
    """

    canvas: Canvas
    cache_dir: Path

    @property
    @override
    def note(self) -> str:
        """A remark if the downloaded image is smaller than the server should provide, or an empty string."""
        if has_provisional_image(self.canvas):
            return "the server gave only a reduced image"
        return ""

    @override
    def _compute_content_hash(self) -> str:
        return _compute_file_hash(fetch_image(self.canvas, self.cache_dir))

    @override
    def _decode_image(self, *, max_pixels: int | None, colour: bool) -> DecodedImage:
        image_path = fetch_image(self.canvas, self.cache_dir)
        return read_image(image_path, max_pixels=max_pixels, colour=colour)


@dataclass(frozen=True)
class MemoryPage(Page):
    """An image that is already in memory.

    Attributes:
        pixels: A loaded Pillow image, or an array `(H, W)`, `(H, W, C)` or `(C, H, W)` of integers from 0 to 65535,
            booleans, or floats from 0 to 1.
    """

    pixels: Image.Image | np.ndarray = field(compare=False, repr=False)

    @override
    def _compute_content_hash(self) -> str:
        if isinstance(self.pixels, np.ndarray):
            return _compute_array_hash(self.pixels)
        return _compute_pil_image_hash(self.pixels)

    @override
    def _decode_image(self, *, max_pixels: int | None, colour: bool) -> DecodedImage:
        image = convert_array(self.pixels) if isinstance(self.pixels, np.ndarray) else self.pixels
        with limit_decoding_memory(image.size):
            return make_decoded_image(image, max_pixels=max_pixels, colour=colour)


@dataclass(frozen=True)
class UnreadablePage(Page):
    """A placeholder for an input whose pages could not be listed, so that it is reported like any unreadable page.

    Attributes:
        reason: The message of the `UnreadablePageError` that `read` and `compute_digest` raise.
    """

    reason: str

    @override
    def _compute_content_hash(self) -> str:
        raise UnreadablePageError(self.reason)

    @override
    def _decode_image(self, *, max_pixels: int | None, colour: bool) -> DecodedImage:
        raise UnreadablePageError(self.reason)


def _make_text_mask(text_regions: list[Region], image: DecodedImage) -> np.ndarray:
    """Rasterize regions in full-size coordinates at the size of `image`, which may be reduced."""
    relative_polygons = []
    for region in text_regions:
        for polygon in region.polygons:
            vertices = np.reshape(polygon, (-1, 2))
            relative_polygons.append(vertices / image.original_size)
    return rasterize_polygons(relative_polygons, image.grey.shape)


def _compute_array_hash(array: np.ndarray) -> str:
    hasher = hashlib.sha256(f"{array.dtype} {array.shape}".encode())
    hasher.update(np.ascontiguousarray(array).data)
    return hasher.hexdigest()


def _compute_pil_image_hash(image: Image.Image) -> str:
    header = (image.mode, image.size, image.getpalette(), image.info.get("transparency"), get_image_orientation(image))
    hasher = hashlib.sha256(repr(header).encode())
    hasher.update(image.tobytes())
    return hasher.hexdigest()


def _compute_file_hash(path: Path) -> str:
    """Return the SHA-256 of a file. It is memoized until the file changes, so a long PDF is hashed only once."""
    return _compute_file_hash_memoized(path, get_file_version(path))


@lru_cache(maxsize=1024)
def _compute_file_hash_memoized(path: Path, file_version: tuple[int, ...]) -> str:
    """Hash the file at `path`. `file_version` is only part of the memoization key."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
