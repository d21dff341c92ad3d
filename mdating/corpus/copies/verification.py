"""Deciding whether two signatures show the same page, by the geometric consistency of their keypoints."""

from typing import NamedTuple

import numpy as np

from mdating.corpus.copies.keypoints import MAX_SCALE, MIN_SCALE, is_patch_inside
from mdating.corpus.copies.signature import PageSignature

_MAX_HAMMING_DISTANCE = 16  # Of the 64 bits of two descriptors that correspond.
_POSITION_TOLERANCE = 1.5  # In units of a keypoint's scale.
# One pair of keypoints gives the zoom to about this relative error, so its tolerance grows with the distance from them.
_ZOOM_TOLERANCE = 0.1
_REFINEMENT_COUNT = 2
_CENTER_MARGIN = 0.2  # The fraction of the overlap, on each side, that is not its center.

_MIN_INLIER_COUNT = 8
_MIN_INLIER_FRACTION = 0.3
_MIN_OVERLAP_FRACTION = 0.4


class Alignment(NamedTuple):
    """How well the keypoints of an indexed page agree with a query, under the best affine transform.

    Attributes:
        inlier_count: The number of indexed keypoints that the query has too, at the transformed position.
        inlier_fraction: Their fraction of the indexed keypoints that the query could have.
        center_inlier_fraction: The same in the center of the overlap. Two pages of one book can share their binding,
            the edges of other leaves and a colour chart, but not this part.
        overlap_fraction: The area that both images show, as a fraction of the smaller one. The photographs of two
            facing pages each show a strip of the other.
    """

    inlier_count: int = 0
    inlier_fraction: float = 0
    center_inlier_fraction: float = 0
    overlap_fraction: float = 0

    @property
    def is_copy(self) -> bool:
        """Whether the two images show the same page."""
        return (
            self.inlier_count >= _MIN_INLIER_COUNT
            and min(self.inlier_fraction, self.center_inlier_fraction) >= _MIN_INLIER_FRACTION
            and self.overlap_fraction >= _MIN_OVERLAP_FRACTION
        )


def align_signatures(indexed: PageSignature, query: PageSignature) -> Alignment:
    """Fit the transform from an indexed page to a query, and measure how well their keypoints then agree.

    Args:
        indexed: A signature after `truncate_for_index`.
        query: A complete signature. Both must have at least one keypoint.

    Returns:
        The measurements, which are 0 if too few keypoints agree on a transform.
    """
    distances = np.bitwise_count(indexed.descriptors[:, None] ^ query.descriptors)
    is_similar = distances <= _MAX_HAMMING_DISTANCE
    source_indices = np.flatnonzero(is_similar.any(1))
    if len(source_indices) < _MIN_INLIER_COUNT:
        return Alignment()
    target_indices = distances[source_indices].argmin(1)
    transform = _fit_transform(
        indexed.positions[source_indices],
        query.positions[target_indices],
        source_scales=indexed.scales[source_indices],
        target_scales=query.scales[target_indices],
    )
    if transform is None:
        return Alignment()

    zoom = np.sqrt(abs(np.linalg.det(transform[:2])))
    positions = _to_homogeneous(indexed.positions) @ transform
    scales = zoom * indexed.scales
    rows, columns = is_similar.nonzero()
    errors = np.linalg.norm(positions[rows] - query.positions[columns], axis=1)
    is_inlier = np.zeros(len(scales), bool)
    is_inlier[rows[errors <= _POSITION_TOLERANCE * scales[rows]]] = True
    is_visible = is_patch_inside(positions, scales, query.size) & (scales >= MIN_SCALE) & (scales <= MAX_SCALE)

    corners = _to_homogeneous(np.array([(0, 0), indexed.size])) @ transform
    overlap_start, overlap_end = corners.clip(0, query.size)
    overlap_size = (overlap_end - overlap_start).clip(0)
    smaller_area = min(np.prod(query.size), zoom**2 * np.prod(indexed.size))
    margin = _CENTER_MARGIN * overlap_size
    is_central = ((positions >= overlap_start + margin) & (positions <= overlap_end - margin)).all(1)
    return Alignment(
        inlier_count=int(is_inlier.sum()),
        inlier_fraction=_compute_fraction(is_inlier[is_visible]),
        center_inlier_fraction=_compute_fraction(is_inlier[is_visible & is_central]),
        overlap_fraction=float(overlap_size.prod() / smaller_area),
    )


def _fit_transform(
    sources: np.ndarray, targets: np.ndarray, *, source_scales: np.ndarray, target_scales: np.ndarray
) -> np.ndarray | None:
    """Fit an affine transform `(3, 2)` to pairs of positions `(M, 2)`, or return None if too few of them agree.

    Each pair proposes a zoom and an offset. The proposal that most pairs agree with is refined by least squares.
    """
    zooms = target_scales / source_scales
    expected_offsets = zooms[:, None, None] * (sources - sources[:, None])
    errors = np.linalg.norm(targets - targets[:, None] - expected_offsets, axis=2)
    tolerances = _POSITION_TOLERANCE * target_scales
    is_consistent = errors <= tolerances + _ZOOM_TOLERANCE * np.linalg.norm(expected_offsets, axis=2)
    is_inlier = is_consistent[is_consistent.sum(1).argmax()]

    homogeneous_sources = _to_homogeneous(sources)
    for _ in range(_REFINEMENT_COUNT):
        if is_inlier.sum() < _MIN_INLIER_COUNT:
            return None
        transform = np.linalg.lstsq(homogeneous_sources[is_inlier], targets[is_inlier])[0]
        is_inlier = np.linalg.norm(homogeneous_sources @ transform - targets, axis=1) <= tolerances
    return transform


def _to_homogeneous(positions: np.ndarray) -> np.ndarray:
    return np.column_stack([positions, np.ones(len(positions))])


def _compute_fraction(outcomes: np.ndarray) -> float:
    return float(outcomes.sum() / max(1, len(outcomes)))
