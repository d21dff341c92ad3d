"""Conversion of every supported input (paths, URLs, images, arrays, tensors) to a list of `Page` objects."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mdating.corpus.pages.directories import is_page_file, select_page_files, walk_files
from mdating.corpus.pages.formats.bit_depth import MAX_CHANNEL_COUNT
from mdating.corpus.pages.formats.pdf import count_pdf_pages
from mdating.corpus.pages.formats.signatures import JSON_FORMAT, PDF_FORMAT, detect_file_format
from mdating.corpus.pages.formats.tiff_frames import list_page_frames
from mdating.corpus.pages.http.download import is_url
from mdating.corpus.pages.iiif import read_manifest
from mdating.corpus.pages.limits import limit_decoding_memory
from mdating.corpus.pages.names import escape_file_name
from mdating.corpus.pages.page import IiifPage, ImagePage, MemoryPage, Page, PdfPage, UnreadablePage
from mdating.corpus.pages.read_errors import translate_read_errors
from mdating.errors import MdatingError, UnreadablePageError
from mdating.io.paths import get_default_cache_directory

# Values of `numpy.dtype.kind`.
_NUMERIC_DTYPE_KINDS = "buif"
_OBJECT_AND_STRING_DTYPE_KINDS = "OUT"


def list_pages(inputs: Any, *, cache_dir: Path | None = None) -> list[Page]:
    """List the pages of one input or of many, without decoding them.

    A file or URL that cannot be read still produces one page, whose `read` raises an error that states the cause.

    Args:
        inputs: One of the following, or an iterable of them: the path of an image, PDF, IIIF manifest or directory;
            the URL of a IIIF manifest or image; a `Page`; a PIL image; an array or tensor `(H, W)`, `(H, W, C)`,
            `(C, H, W)` or `(B, C, H, W)`. Directories are searched recursively.
        cache_dir: The cache directory for IIIF downloads. By default it is the user's cache directory.

    Returns:
        The pages in input order. An in-memory image is named by its index in the result, from 1,
        such as "image 3".

    Raises:
        MdatingError: If an input has an unsupported type or shape, or a directory cannot be listed or has no pages.
    """
    if _is_single_input(inputs):
        inputs = [inputs]
    pages: list[Page] = []
    visited_directories: set[Path] = set()
    for source in inputs:
        if isinstance(source, Page):
            pages.append(source)
        elif isinstance(source, str | os.PathLike):
            pages += _list_location_pages(os.fsdecode(source), cache_dir, visited_directories)
        elif isinstance(source, Image.Image):
            pages.append(_make_pil_page(source, f"image {len(pages) + 1}"))
        elif _is_pixel_array(source):
            for array in _split_into_page_arrays(source):
                pages.append(MemoryPage(f"image {len(pages) + 1}", number=1, path=None, pixels=array))
        else:
            raise MdatingError(
                f"A page must be a path, a URL, a PIL image, an array or a tensor, got {type(source).__name__}."
            )
    return pages


def list_source_pages(source: Path | str, display_name: str, *, cache_dir: Path | None = None) -> list[Page]:
    """List the pages of one local file or one URL.

    Args:
        source: A `Path` to an image, PDF or IIIF manifest, or the URL of a IIIF manifest or image as a string.
        display_name: The name to show to users. It is escaped and stored as each page's `file`.
        cache_dir: The cache directory for IIIF downloads. By default it is the user's cache directory.

    Returns:
        At least one page. If `source` cannot be listed, that is a single `UnreadablePage`.
    """
    display_name = escape_file_name(display_name)
    path = source.absolute() if isinstance(source, Path) else None
    try:
        with translate_read_errors():
            if path is None:
                return _list_manifest_pages(source, display_name, cache_dir)
            return _list_file_pages(path, display_name, cache_dir)
    except UnreadablePageError as error:
        return [UnreadablePage(display_name, number=1, path=path, reason=str(error))]


def _list_file_pages(path: Path, display_name: str, cache_dir: Path | None) -> list[Page]:
    if path.exists() and not path.is_file():
        raise UnreadablePageError("the path is not a regular file")
    file_format = detect_file_format(path)
    if file_format == JSON_FORMAT:
        return _list_manifest_pages(path, display_name, cache_dir)
    if file_format == PDF_FORMAT:
        page_count = max(1, count_pdf_pages(path))
        return [PdfPage(display_name, page_number, path) for page_number in range(1, page_count + 1)]
    frame_indices = list_page_frames(path) if file_format == "TIFF" else [0]
    return [
        ImagePage(display_name, page_number, path, frame_index=frame_index)
        for page_number, frame_index in enumerate(frame_indices, start=1)
    ]


def _list_manifest_pages(source: Path | str, display_name: str, cache_dir: Path | None) -> list[Page]:
    cache_dir = Path(cache_dir or get_default_cache_directory())
    canvases = read_manifest(source, cache_dir)
    return [
        IiifPage(display_name, page_number, path=None, canvas=canvas, cache_dir=cache_dir)
        for page_number, canvas in enumerate(canvases, start=1)
    ]


def _list_location_pages(location: str, cache_dir: Path | None, visited_directories: set[Path]) -> list[Page]:
    """List the pages at a URL, or at the path of a file or directory, as the user typed it."""
    if is_url(location):
        return list_source_pages(location, location, cache_dir=cache_dir)
    path = Path(os.path.expanduser(location))  # noqa: PTH111 (Path.expanduser raises on a name such as "~1.jpg")
    if not location or not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        return list_source_pages(path, location, cache_dir=cache_dir)

    pages: list[Page] = []
    files = list(walk_files(path, visited_directories=visited_directories))
    for file_path in select_page_files(files):
        pages += list_source_pages(file_path, str(file_path), cache_dir=cache_dir)
    # A directory that an earlier input has covered adds no pages, which is not an error.
    if not pages and not any(map(is_page_file, walk_files(path))):
        raise MdatingError(f"There are no images or PDFs in the directory {location}.")
    return pages


def _make_pil_page(image: Image.Image, display_name: str) -> Page:
    """Load `image` now, because the caller may close its file or seek to another frame before the page is read."""
    try:
        with translate_read_errors(), limit_decoding_memory(image.size):
            image.load()
            if getattr(image, "is_animated", False):
                image = image.copy()
            return MemoryPage(display_name, number=1, path=None, pixels=image)
    except UnreadablePageError as error:
        return UnreadablePage(display_name, number=1, path=None, reason=str(error))


def _is_single_input(inputs: object) -> bool:
    if isinstance(inputs, str | bytes | Image.Image) or _is_pixel_array(inputs):
        return True
    return not isinstance(inputs, Iterable)


def _is_pixel_array(value: object) -> bool:
    """Return whether `value` is a tensor or an array, other than an array of file names."""
    dtype = getattr(value, "dtype", None)
    if dtype is None:
        return False
    dtype_kind = getattr(dtype, "kind", "f")  # A torch dtype has no `kind`, and is always numeric.
    return dtype_kind not in _OBJECT_AND_STRING_DTYPE_KINDS


def _split_into_page_arrays(pixels: Any) -> list[np.ndarray]:
    """Validate an array or tensor, and return one NumPy array for each page in it."""
    if hasattr(pixels, "detach"):  # Detects a tensor without importing torch.
        pixels = pixels.detach().cpu()
        if pixels.is_floating_point():
            pixels = pixels.float()  # NumPy has no bfloat16.
        pixels = pixels.numpy()
    array = np.asarray(pixels)
    is_batch = array.ndim == 4
    page_shape = array.shape[1:] if is_batch else array.shape
    if not _is_page_shape(page_shape) or array.dtype.kind not in _NUMERIC_DTYPE_KINDS:
        raise MdatingError(
            "A page array must be numeric with shape (H, W), (H, W, C) or (C, H, W), or (B, C, H, W) for a batch, "
            f"got {array.dtype} of shape {array.shape}."
        )
    return list(array) if is_batch else [array]


def _is_page_shape(shape: tuple[int, ...]) -> bool:
    if 0 in shape:
        return False
    if len(shape) == 3:
        return min(shape[0], shape[2]) <= MAX_CHANNEL_COUNT
    return len(shape) == 2
