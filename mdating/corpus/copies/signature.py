"""The signature of a page: keypoints of its reduced image, which a copy of the page shares."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from mdating.corpus.copies.keypoints import KEYPOINT_DTYPE, detect_keypoints, rotate_keypoints

#: The number of keypoints of a page that an index, and so a model file, keeps.
INDEXED_KEYPOINT_COUNT = 128

# Every image is resampled to this area, at which a blob is a word or a gap between words.
_PIXEL_COUNT = 400 * 400
_MAX_ZOOM = 2  # Enlarging a thumbnail further adds no blobs.
_MAX_EDGE_LENGTH = 2048  # Up to here, float16 positions are accurate to half a pixel.
# Keypoints of these scales are still detected in a crop of the page, and in an image of which the page is a crop.
_INDEXED_SCALE_RANGE = (2.0, 5.0)
_CELL_SIZE = 40  # In pixels. The indexed keypoints are spread evenly over the cells of a grid.
_SIZE_DTYPE = np.dtype("<u2")


@dataclass(frozen=True, eq=False)
class PageSignature:
    """The keypoints of a page. It has no grey levels, and each bit covers about a letter, so it holds no legible text.

    Attributes:
        size: The width and height of the resampled image, in whose pixels the keypoints are.
        keypoints: `(K,)` of `KEYPOINT_DTYPE`, with those for an index first. A blank page has none.
    """

    size: tuple[int, int]
    keypoints: np.ndarray

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Parse the result of `to_bytes`.

        Args:
            content: The serialized signature.

        Returns:
            The signature.

        Raises:
            ValueError: If `content` has an invalid length.
        """
        size = np.frombuffer(content, _SIZE_DTYPE, count=2)
        width, height = size.tolist()
        return cls((width, height), np.frombuffer(content, KEYPOINT_DTYPE, offset=size.nbytes))

    def to_bytes(self) -> bytes:
        """Serialize the signature.

        Returns:
            4 bytes for the size, and 14 for each keypoint.
        """
        return np.array(self.size, _SIZE_DTYPE).tobytes() + self.keypoints.tobytes()

    def truncate_for_index(self) -> PageSignature:
        """Drop the keypoints that only a query needs.

        Returns:
            A signature of at most `INDEXED_KEYPOINT_COUNT` keypoints.
        """
        return PageSignature(self.size, self.keypoints[:INDEXED_KEYPOINT_COUNT])

    def rotate_counterclockwise(self) -> PageSignature:
        """Rotate the page by 90 degrees.

        Returns:
            The signature of the rotated image.
        """
        width, height = self.size
        return PageSignature((height, width), rotate_keypoints(self.keypoints, width=width))

    @property
    def positions(self) -> np.ndarray:
        """The x and y of each keypoint, float64 `(K, 2)`."""
        return np.column_stack([self.keypoints["x"], self.keypoints["y"]]).astype(float)

    @property
    def scales(self) -> np.ndarray:
        """The scale of each keypoint, float64 `(K,)`."""
        return self.keypoints["scale"].astype(float)

    @property
    def descriptors(self) -> np.ndarray:
        """The descriptor of each keypoint, contiguous uint64 `(K,)`."""
        return self.keypoints["descriptor"].copy()


def compute_signature(grey: np.ndarray) -> PageSignature:
    """Compute the signature of an image. It depends on no setting and no network, so all models share it.

    Args:
        grey: The whole page, uint8 `(H, W)`.

    Returns:
        All keypoints: about 1,000 to 2,000 for a written page.
    """
    height, width = grey.shape
    zoom = min(math.sqrt(_PIXEL_COUNT / grey.size), _MAX_ZOOM, _MAX_EDGE_LENGTH / max(width, height))
    size = (math.ceil(width * zoom), math.ceil(height * zoom))
    image = Image.fromarray(grey).resize(size, Image.Resampling.BICUBIC, reducing_gap=1.5)
    keypoints, contrasts = detect_keypoints(np.asarray(image, np.float32))
    return PageSignature(size, _move_indexed_first(keypoints[np.argsort(-contrasts, kind="stable")]))


def _move_indexed_first(keypoints: np.ndarray) -> np.ndarray:
    """Reorder keypoints that are sorted by decreasing contrast, so that the strongest of each cell come first."""
    min_scale, max_scale = _INDEXED_SCALE_RANGE
    candidates = np.flatnonzero((keypoints["scale"] >= min_scale) & (keypoints["scale"] <= max_scale))
    columns = keypoints["x"][candidates].astype(int) // _CELL_SIZE
    rows = keypoints["y"][candidates].astype(int) // _CELL_SIZE
    ranks = _rank_within_groups(rows * _MAX_EDGE_LENGTH + columns)
    indexed = candidates[np.argsort(ranks, kind="stable")[:INDEXED_KEYPOINT_COUNT]]
    return np.concatenate([keypoints[indexed], np.delete(keypoints, indexed)])


def _rank_within_groups(group_ids: np.ndarray) -> np.ndarray:
    """Count, for each element, the earlier elements of its group."""
    order = np.argsort(group_ids, kind="stable")
    sorted_ids = group_ids[order]
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(sorted_ids, sorted_ids)
    return ranks
