"""The stages that process grey images: thresholding, elastic morphing, Gabor filters and HOG."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor

from benchmarks.page_sample import PageSample
from benchmarks.stages.comparison import PeerComparison, check_agreement, check_mask_agreement
from benchmarks.stages.peers import gabor as peer_gabor
from benchmarks.stages.peers import morphing as peer_morphing
from benchmarks.stages.peers.thresholds import apply_opencv_otsu, apply_opencv_sauvola, load_doxapy_sauvola
from benchmarks.stages.scheduling import time_mdating, time_opencv_peer
from mdating.features.gabor import gabor
from mdating.features.hog import hog
from mdating.ink.morphing import compute_displacement_field, morph
from mdating.ink.thresholds import otsu, sauvola

_AUTOCORRELATION_LAG = 8  # In pixels: the default smoothing radius of `morph`.
_HOG_CELL_SIZE = 8
_HOG_ORIENTATION_COUNT = 9


def benchmark_otsu(sample: PageSample) -> Iterator[PeerComparison]:
    """Time Otsu's threshold, whose masks must be identical.

    Args:
        sample: The input pages.

    Yields:
        The comparison with OpenCV.
    """
    yield from _compare_binarizers(sample, otsu, {"OpenCV": apply_opencv_otsu}, tolerance=0)


def benchmark_sauvola(sample: PageSample) -> Iterator[PeerComparison]:
    """Time Sauvola's threshold.

    The masks differ slightly, because doxapy truncates its window at the page's edges, where the others reflect it.

    Args:
        sample: The input pages.

    Yields:
        The comparisons with doxapy and OpenCV.
    """
    peers = {"doxapy": load_doxapy_sauvola(), "OpenCV": apply_opencv_sauvola}
    yield from _compare_binarizers(sample, sauvola, peers, tolerance=0.01)


def _compare_binarizers(
    sample: PageSample,
    binarize: Callable[[Tensor], Tensor],
    peers: Mapping[str, Callable[[np.ndarray], np.ndarray]],
    *,
    tolerance: float,
) -> Iterator[PeerComparison]:
    seconds, masks = time_mdating(binarize, sample.grey_images, sample=sample)
    for peer_name, peer_binarize in peers.items():
        peer_seconds, peer_masks = time_opencv_peer(peer_binarize, sample.grey_images)
        yield PeerComparison(
            peer_name=peer_name,
            workload=sample.description,
            seconds=seconds,
            peer_seconds=peer_seconds,
            agreement=check_mask_agreement(masks, peer_masks, tolerance=tolerance),
        )


def benchmark_morphing(sample: PageSample) -> Iterator[PeerComparison]:
    """Time elastic morphing. Both implementations smooth noise on a grid with a node every 4 pixels.

    Their random fields differ, so the agreement is checked in two parts: the statistics of the fields, and the
    warped image under one common field.

    Args:
        sample: The input pages.

    Yields:
        The comparison with OpenCV.
    """
    seconds, morphed_images = time_mdating(morph, sample.grey_images, sample=sample)
    peer_seconds = time_opencv_peer(peer_morphing.morph_image, sample.grey_images).seconds
    _check_field_statistics(sample)
    grey = sample.grey_images[0]
    field = compute_displacement_field(sample.to_tensor(grey))[0].contiguous()
    peer_image = peer_morphing.warp_image(grey, list(field.cpu().numpy()))
    morphed_image = morphed_images[0][0, 0].cpu().numpy()
    grey_difference = np.abs(morphed_image.astype(int) - peer_image).mean()
    yield PeerComparison(
        peer_name="OpenCV",
        workload=sample.description,
        seconds=seconds,
        peer_seconds=peer_seconds,
        agreement=check_agreement("mean grey difference under one field", grey_difference, tolerance=0.3),
    )


def _check_field_statistics(sample: PageSample) -> None:
    """Check that both displacement fields have the same mean length and smoothness."""
    blank_image = np.zeros((1200, 1200), np.uint8)
    field = compute_displacement_field(sample.to_tensor(blank_image))[0].cpu().numpy()
    peer_field = np.array(peer_morphing.generate_displacement_field(blank_image.shape))
    mean_length = np.hypot(*field).mean()
    peer_mean_length = np.hypot(*peer_field).mean()
    length_difference = abs(mean_length - peer_mean_length)
    check_agreement("difference in mean displacement", length_difference, tolerance=0.02)
    autocorrelation_difference = abs(_compute_autocorrelation(field) - _compute_autocorrelation(peer_field))
    check_agreement("difference in autocorrelation", autocorrelation_difference, tolerance=0.05)


def _compute_autocorrelation(field: np.ndarray) -> float:
    """Compute the vertical autocorrelation of a field of shape (2, H, W)."""
    lagged_products = field[:, _AUTOCORRELATION_LAG:] * field[:, :-_AUTOCORRELATION_LAG]
    return float(lagged_products.mean() / (field**2).mean())


def benchmark_gabor(sample: PageSample) -> Iterator[PeerComparison]:
    """Time the statistics of 48 Gabor filters on 4 tiles of each page.

    Args:
        sample: The input pages.

    Yields:
        The comparison with OpenCV.
    """
    tiles_by_page = sample.crop_tiles(tiles_per_page=4)
    compute_peer_features = partial(peer_gabor.compute_gabor_features, filter_bank=peer_gabor.build_filter_bank())
    seconds, features = time_mdating(lambda tiles: gabor(tiles[0].transpose(0, 1)), tiles_by_page, sample=sample)
    peer_seconds, peer_features = time_opencv_peer(compute_peer_features, list(np.concatenate(tiles_by_page)))
    feature_array = torch.cat(features).cpu().numpy()
    mean_difference = np.abs(feature_array - peer_features).mean()
    yield PeerComparison(
        peer_name="OpenCV",
        workload=f"{len(peer_features)} tiles, 48 filters",
        seconds=seconds,
        peer_seconds=peer_seconds,
        agreement=check_agreement("relative difference", mean_difference / np.mean(peer_features), tolerance=0.01),
    )


def benchmark_hog(sample: PageSample) -> Iterator[PeerComparison]:
    """Time the histogram of oriented gradients of whole pages.

    OpenCV interpolates each gradient between bins and cells. mdating follows scikit-image, which does not, so the
    descriptors are only similar.

    Args:
        sample: The input pages.

    Yields:
        The comparison with OpenCV.
    """
    grey_images = [_crop_to_whole_cells(grey) for grey in sample.grey_images]
    seconds, descriptors = time_mdating(hog, grey_images, sample=sample)
    peer_seconds, peer_descriptors = time_opencv_peer(_compute_opencv_hog, grey_images)
    # OpenCV orders blocks, and the cells of a block, by column.
    column_major_blocks = descriptors[0][0].permute(1, 0, 3, 2, 4)
    descriptor = column_major_blocks.flatten().cpu().numpy()
    peer_descriptor = peer_descriptors[0]
    cosine = descriptor @ peer_descriptor / np.linalg.norm(descriptor) / np.linalg.norm(peer_descriptor)
    yield PeerComparison(
        peer_name="OpenCV",
        workload=sample.description,
        seconds=seconds,
        peer_seconds=peer_seconds,
        agreement=check_agreement("cosine distance", 1 - cosine, tolerance=0.25),
    )


def _crop_to_whole_cells(grey: np.ndarray) -> np.ndarray:
    height, width = (length - length % _HOG_CELL_SIZE for length in grey.shape)
    return np.ascontiguousarray(grey[:height, :width])


def _compute_opencv_hog(grey: np.ndarray) -> np.ndarray:
    window_size = grey.shape[::-1]
    cell_size = (_HOG_CELL_SIZE, _HOG_CELL_SIZE)
    block_size = (2 * _HOG_CELL_SIZE, 2 * _HOG_CELL_SIZE)
    block_stride = cell_size
    descriptor = cv2.HOGDescriptor(window_size, block_size, block_stride, cell_size, _HOG_ORIENTATION_COUNT)
    return np.asarray(descriptor.compute(grey))
