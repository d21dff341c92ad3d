"""Selection of the frames of a TIFF file that are pages, and not thumbnails, pyramid levels or masks.

A frame is one image file directory, which tifffile calls a `TiffPage`.
"""

import io
import struct
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mdating.corpus.pages.formats.tiff import decode_frame, open_tiff
from mdating.corpus.pages.geometry import Size

# A reduced copy is smaller by at least this factor, and its height is within this many pixels of the same scale.
_MIN_REDUCTION_FACTOR = 1.5
_HEIGHT_TOLERANCE = 2
# Frames are compared at a quarter of the smaller one's width and height, up to this length in pixels.
_COMPARISON_DIVISOR = 4
_MAX_COMPARISON_LENGTH = 256
# They match if their RMS difference is at most this fraction of the standard deviation, plus this many grey levels.
_RELATIVE_TOLERANCE = 0.1
_ABSOLUTE_TOLERANCE = 1


def list_page_frames(path: Path) -> list[int]:
    """List the frames of a TIFF file that are pages.

    Args:
        path: The TIFF file.

    Returns:
        At least one frame index, in ascending order. The list ends with the first corrupt or truncated frame, if
        there is one, so that reading that page reports the error and no page is lost silently.
    """
    page_frame_indices = []
    frame_index = 0
    try:
        with open_tiff(path) as tiff_file:
            previous_frame = None
            visited_offsets = set()
            while True:
                frame = tiff_file.pages[frame_index]
                is_marked_auxiliary = frame.is_reduced or frame.is_mask
                if not is_marked_auxiliary:
                    if previous_frame is None or not _is_reduced_copy(frame, previous_frame):
                        page_frame_indices.append(frame_index)
                    previous_frame = frame
                visited_offsets.add(frame.offset)
                frame_index += 1
                next_offset = _read_next_frame_offset(frame)
                if next_offset == 0 or next_offset in visited_offsets:
                    return page_frame_indices or [0]
    except Exception:  # Reading the page at `frame_index` reports the cause.
        return sorted({*page_frame_indices, frame_index})


def _read_next_frame_offset(frame: Any) -> int:
    """Read the offset that `frame` declares for the next frame, which is 0 for the last.

    tifffile's own frame count is not used, because it silently omits the frames that a truncation has removed.
    """
    file_handle = frame.parent.filehandle
    tiff_format = frame.parent.tiff
    file_handle.seek(frame.offset)
    (tag_count,) = struct.unpack(tiff_format.tagnoformat, file_handle.read(tiff_format.tagnosize))
    file_handle.seek(tag_count * tiff_format.tagsize, io.SEEK_CUR)
    (next_offset,) = struct.unpack(tiff_format.offsetformat, file_handle.read(tiff_format.offsetsize))
    return next_offset


def _is_reduced_copy(frame: Any, previous_frame: Any) -> bool:
    """Return whether `frame` is a thumbnail or pyramid level of `previous_frame` that is not tagged as one."""
    reduction_factor = previous_frame.imagewidth / max(1, frame.imagewidth)
    if reduction_factor < _MIN_REDUCTION_FACTOR:
        return False
    if abs(previous_frame.imagelength / reduction_factor - frame.imagelength) > _HEIGHT_TOLERANCE:
        return False
    try:
        small_grey = decode_frame(frame, max_pixels=None, colour=False).grey
        large_grey = decode_frame(previous_frame, max_pixels=None, colour=False).grey
    except Exception:  # The frame is listed as a page, and reading it reports the cause.
        return False
    return _has_same_content(small_grey, large_grey, round(reduction_factor))


def _has_same_content(small_grey: np.ndarray, large_grey: np.ndarray, reduction_factor: int) -> bool:
    """Return whether `small_grey` matches `large_grey` reduced by `reduction_factor`. Both are uint8 `(H, W)`."""
    height, width = (max(1, min(length // _COMPARISON_DIVISOR, _MAX_COMPARISON_LENGTH)) for length in small_grey.shape)
    small_thumbnail = _make_thumbnail(small_grey, (width, height))
    tolerance = _RELATIVE_TOLERANCE * small_thumbnail.std() + _ABSOLUTE_TOLERANCE

    # A writer reduces an image by averaging each block, or by keeping the block's first or center pixel.
    center = reduction_factor // 2
    first_pixels = large_grey[::reduction_factor, ::reduction_factor]
    center_pixels = large_grey[center::reduction_factor, center::reduction_factor]
    large_thumbnails = [_make_thumbnail(grey, (width, height)) for grey in (large_grey, first_pixels, center_pixels)]
    mean_squared_errors = [np.mean((small_thumbnail - thumbnail) ** 2) for thumbnail in large_thumbnails]
    min_rms_difference = np.sqrt(min(mean_squared_errors))
    return bool(min_rms_difference <= tolerance)


def _make_thumbnail(grey: np.ndarray, size: Size) -> np.ndarray:
    """Resize uint8 `(H, W)` to `size`, as float64."""
    return np.asarray(Image.fromarray(grey).resize(size), float)
