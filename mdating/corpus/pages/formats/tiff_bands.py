"""Reading of a TIFF frame in horizontal bands, to bound the memory that its raw samples use.

A frame is one image file directory. As in tifffile, a segment is one strip or one tile. A band is a range of rows that
consists of whole segments.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from mdating.errors import UnreadablePageError

#: The limit on the decoded size of a band, which includes at least one whole strip or one row of tiles.
MAX_BAND_BYTES = 2_000_000_000

_TARGET_BAND_PIXELS = 1_000_000
_NO_COMPRESSION = 1


def iter_bands(frame: Any) -> Iterator[np.ndarray]:
    """Iterate over the samples of a frame from top to bottom, for any layout of strips, tiles and planes.

    Args:
        frame: A `tifffile.TiffPage` of an open file.

    Yields:
        Arrays `(rows, W, samples)` of the frame's dtype.

    Raises:
        UnreadablePageError: If a band would exceed `MAX_BAND_BYTES`.
        ValueError: If the file is truncated.
    """
    plane_count, _, height, width, samples_per_plane = frame.shaped
    segment_height = _get_segment_height(frame)
    band_height = segment_height * max(1, _TARGET_BAND_PIXELS // (segment_height * width))
    row_bytes = width * samples_per_plane * frame.dtype.itemsize
    band_bytes = plane_count * min(band_height, height) * row_bytes
    if band_bytes > MAX_BAND_BYTES:
        raise UnreadablePageError(
            f"one strip of the TIFF has {band_bytes:,} bytes, which exceeds the limit of {MAX_BAND_BYTES // 10**9} GB"
        )

    for top in range(0, height, band_height):
        row_count = min(band_height, height - top)
        band = np.zeros((plane_count, row_count, width, samples_per_plane), frame.dtype)
        for plane_index, plane in enumerate(band):
            if frame.is_final:  # The samples are contiguous in the file and need no decoding.
                _read_raw_rows(frame, plane, byte_offset=(plane_index * height + top) * row_bytes)
            else:
                _decode_segments(frame, plane, plane_index=plane_index, top=top)
        if plane_count == 1:
            yield band[0]
        else:
            yield np.moveaxis(band[..., 0], 0, 2)


def _get_segment_height(frame: Any) -> int:
    """Return the smallest number of rows that can be read independently."""
    if frame.is_final:
        return 1
    return frame.tilelength or frame.rowsperstrip


def _read_raw_rows(frame: Any, output: np.ndarray, *, byte_offset: int) -> None:
    """Fill `output` `(rows, W, samples)` from `byte_offset` within the frame's uncompressed samples."""
    file_handle = frame.parent.filehandle
    file_handle.seek(frame.dataoffsets[0] + byte_offset)
    stored_dtype = frame.dtype.newbyteorder(frame.parent.byteorder)
    content = _read_exactly(file_handle, output.nbytes)
    output[:] = np.frombuffer(content, stored_dtype).reshape(output.shape)


def _decode_segments(frame: Any, output: np.ndarray, *, plane_index: int, top: int) -> None:
    """Fill `output` `(rows, W, samples)` from the segments of one plane, starting at the image row `top`."""
    segment_height = _get_segment_height(frame)
    segment_width = frame.tilewidth or frame.imagewidth
    grid_row_count = math.ceil(frame.imagelength / segment_height)
    grid_column_count = math.ceil(frame.imagewidth / segment_width)
    for y in range(0, len(output), segment_height):
        grid_row = plane_index * grid_row_count + (top + y) // segment_height
        for grid_column in range(grid_column_count):
            segment_index = grid_row * grid_column_count + grid_column
            if frame.databytecounts[segment_index] == 0:  # A sparse file omits segments of zeros.
                continue
            segment = _decode_segment(frame, segment_index)
            x = grid_column * segment_width
            # A tile at the right or bottom edge may extend beyond the image.
            destination = output[y : y + segment.shape[0], x : x + segment.shape[1]]
            destination[:] = segment[: destination.shape[0], : destination.shape[1]]


def _decode_segment(frame: Any, segment_index: int) -> np.ndarray:
    """Read and decompress one segment, to `(rows, columns, samples)`."""
    file_handle = frame.parent.filehandle
    byte_count = frame.databytecounts[segment_index]
    file_handle.seek(frame.dataoffsets[segment_index])
    if frame.compression == _NO_COMPRESSION:
        # The byte count may be overstated. tifffile detects uncompressed data that is really too short.
        content = file_handle.read(byte_count)
    else:
        content = _read_exactly(file_handle, byte_count)
    samples, _, _ = frame.decode(content, segment_index, jpegtables=frame.jpegtables, jpegheader=frame.jpegheader)
    return samples[0]  # The first axis is the depth of a volume, which is 1.


def _read_exactly(file_handle: Any, byte_count: int) -> bytes:
    end_offset = file_handle.tell() + byte_count
    if end_offset > file_handle.size:
        raise ValueError(f"the pixel data requires {end_offset:,} bytes, but the file has {file_handle.size:,}")
    return file_handle.read(byte_count)
