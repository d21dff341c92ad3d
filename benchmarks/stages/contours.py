"""The stages that process ink masks: the five contour histograms and junclets."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from torch import Tensor

from benchmarks.corpus_features import CONTOUR_VIEW_NAMES, build_feature_pipeline
from benchmarks.page_sample import PageSample
from benchmarks.stages.comparison import PeerComparison, check_agreement
from benchmarks.stages.peers.contour_histograms import compute_contour_histograms
from benchmarks.stages.peers.junclets import compute_junclets
from benchmarks.stages.peers.thresholds import apply_opencv_otsu
from benchmarks.stages.scheduling import time_mdating, time_opencv_peer
from benchmarks.timing import time_function
from mdating.corpus.pages import Page
from mdating.features.contours import Contours
from mdating.features.hinges import cohinge, deltahinge, hinge, quadhinge, triple_chain_code
from mdating.features.junclets import junclets

_JUNCLETS_PAGE_STRIDE = 4


def benchmark_contour_histograms(sample: PageSample) -> Iterator[PeerComparison]:
    """Time the tracing of contours and the five histograms of them.

    Args:
        sample: The input pages.

    Yields:
        The comparison with OpenCV and NumPy.
    """
    seconds, histograms = time_mdating(_compute_histograms, sample.ink_masks, sample=sample)
    peer_seconds, peer_histograms = time_opencv_peer(compute_contour_histograms, sample.ink_masks)
    yield PeerComparison(
        peer_name="OpenCV and NumPy",
        workload=sample.description,
        seconds=seconds,
        peer_seconds=peer_seconds,
        agreement=_check_histogram_agreement(histograms, peer_histograms, tolerance=1e-6),
    )


def benchmark_junclets(sample: PageSample) -> Iterator[PeerComparison]:
    """Time the detection and description of junctions, on every fourth page.

    Args:
        sample: The input pages.

    Yields:
        The comparison with scikit-image and NumPy.
    """
    masks = sample.ink_masks[::_JUNCLETS_PAGE_STRIDE]
    seconds, junctions_by_page = time_mdating(junclets, masks, sample=sample)
    peer_seconds, peer_junctions_by_page = time_opencv_peer(compute_junclets, masks)
    max_difference = 0.0
    for junctions, peer_junctions in zip(junctions_by_page, peer_junctions_by_page, strict=True):
        coordinates = junctions.points[:, 1:].cpu()  # Column 0 is the index in the batch.
        has_same_points = np.array_equal(coordinates, peer_junctions.points)
        check_agreement("count of pages with differing junctions", int(not has_same_points), tolerance=0)
        differences = np.abs(junctions.descriptors.cpu().numpy() - peer_junctions.descriptors)
        max_difference = max(max_difference, differences.max())
    junction_count = sum(len(junctions.points) for junctions in junctions_by_page)
    yield PeerComparison(
        peer_name="scikit-image and NumPy",
        workload=f"{len(masks)} pages, {junction_count} junctions",
        seconds=seconds,
        peer_seconds=peer_seconds,
        agreement=check_agreement("maximum difference", max_difference, tolerance=1e-6),
    )


def benchmark_files_to_features(sample: PageSample) -> Iterator[PeerComparison]:
    """Time the path of `mdating features` from image files to the five histograms.

    The tolerance allows for image decoders that differ by one grey level.

    Args:
        sample: The input pages. Only those in single-page image files are used.

    Yields:
        The comparison with OpenCV and NumPy.
    """
    pages = [page for page, _ in sample.decoded_pages if page.path and cv2.imcount(str(page.path)) == 1]
    feature_pipeline = build_feature_pipeline(CONTOUR_VIEW_NAMES, device=sample.device, count_letters=False)

    def extract_histograms() -> list[list[Tensor]]:
        return [list(result.features.values()) for _, result in feature_pipeline.extract_features(pages)]

    seconds, histograms = time_function(extract_histograms)
    peer_seconds, peer_histograms = time_opencv_peer(_extract_peer_histograms, pages)
    yield PeerComparison(
        peer_name="OpenCV and NumPy",
        workload=f"{len(pages)} pages",
        seconds=seconds,
        peer_seconds=peer_seconds,
        agreement=_check_histogram_agreement(histograms, peer_histograms, tolerance=2e-3),
    )


def _compute_histograms(mask: Tensor) -> list[Tensor]:
    contours = Contours(mask)
    return [hinge(contours), cohinge(contours), quadhinge(contours), deltahinge(contours), triple_chain_code(contours)]


def _extract_peer_histograms(page: Page) -> list[np.ndarray]:
    grey = cv2.imread(str(page.path), cv2.IMREAD_GRAYSCALE)
    mask = apply_opencv_otsu(np.asarray(grey))
    del grey  # Not needed for the histograms.
    return compute_contour_histograms(mask)


def _check_histogram_agreement(
    histograms_by_page: Sequence[Sequence[Tensor]],
    peer_histograms_by_page: Sequence[Sequence[np.ndarray]],
    *,
    tolerance: float,
) -> str:
    """Check the largest difference in any bin of any histogram."""
    differences = []
    for histograms, peer_histograms in zip(histograms_by_page, peer_histograms_by_page, strict=True):
        for histogram, peer_histogram in zip(histograms, peer_histograms, strict=True):
            bin_differences = histogram[0].cpu().numpy() - peer_histogram
            differences.append(np.abs(bin_differences).max())
    return check_agreement("maximum difference", max(differences), tolerance=tolerance)
