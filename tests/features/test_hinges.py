import math
import tracemalloc

import numpy as np
import pytest
import torch

from mdating.features.contours import Contours
from mdating.features.hinges import cohinge, deltahinge, hinge, quadhinge, triple_chain_code
from tests.helpers.ink_masks import find_opencv_contours, make_blob_mask, stack_images

HISTOGRAM_FUNCTIONS = [hinge, cohinge, quadhinge, deltahinge, triple_chain_code]

# The reference implementations follow the definitions, one contour point at a time.


def compute_legs(contour, *legs):
    """Return the angles and the chords of legs given as (start index, signed length)."""
    angles = []
    chords = []
    for start, length in legs:
        dx, dy = (contour[(start + length) % len(contour)] - contour[start % len(contour)]).tolist()
        angles.append(math.atan2(-dy, dx))
        chords.append(math.hypot(dx, dy))
    return angles, chords


def compute_arc_length(contour, start, length):
    points = contour.take(range(start, start + length + 1), 0, mode="wrap")
    return np.linalg.norm(np.diff(points, axis=0), axis=1).sum()


def quantize_angles(angles, bin_count):
    return tuple(math.floor(angle / math.tau * bin_count + 1e-9) % bin_count for angle in angles)


def iterate_contour_points(mask):
    for contour in find_opencv_contours(mask):
        for index in range(len(contour)):
            yield contour, index


def count_hinges(mask, leg=7):
    counts = np.zeros((23, 23))
    for contour, index in iterate_contour_points(mask):
        angles, chords = compute_legs(contour, (index, -leg), (index, leg))
        if min(chords) > 0:
            counts[tuple(sorted(quantize_angles(angles, 23)))] += 1
    return counts[np.triu_indices(23, 1)]


def count_cohinges(mask, leg=7):
    counts = np.zeros((10, 10, 10, 10))
    for contour, index in iterate_contour_points(mask):
        angles, chords = compute_legs(contour, (index, -leg), (index, leg), (index + 7, -leg), (index + 7, leg))
        if min(chords) > 0:
            counts[quantize_angles(angles, 10)] += 1
    return counts.ravel()


def count_quadhinges(mask):
    counts = np.zeros((12, 12, 6, 6))
    for contour, index in iterate_contour_points(mask):
        for length in (5, 10, 15):
            angles, chords = compute_legs(contour, (index, -length), (index, length))
            if min(chords) > 0:
                arc_lengths = [compute_arc_length(contour, start, length) for start in (index - length, index)]
                curvature_bins = np.minimum(5, 6 * np.divide(chords, arc_lengths) + 1e-9).astype(int)
                counts[*quantize_angles(angles, 12), *curvature_bins] += 1
    return counts.ravel()


def count_deltahinges(mask, leg=7):
    counts = np.zeros((40, 40))
    for contour, index in iterate_contour_points(mask):
        angles, chords = compute_legs(contour, (index, -leg), (index, leg), (index + 7, -leg), (index + 7, leg))
        if min(chords) > 0:
            differences = [angles[0] - angles[2], angles[1] - angles[3]]
            counts[tuple(sorted(quantize_angles(differences, 40)))] += 1
    return counts[np.triu_indices(40, 1)]


def count_chain_code_triples(mask):
    counts = np.zeros((8, 8, 8))
    for contour, index in iterate_contour_points(mask):
        angles, _ = compute_legs(contour, (index, 1), (index + 7, 1), (index + 14, 1))
        counts[quantize_angles(angles, 8)] += 1
    return counts.ravel()


def compute_curvature_histogram(mask, leg_length, **options):
    """Return the fraction of legs in each twelfth of the ratio of chord to arc length."""
    histogram = quadhinge(Contours(stack_images(mask)), legs=(leg_length,), bends=12, **options)
    return histogram.view(12, 12, 12, 12).sum((0, 1, 2)).numpy()


def make_square(*, is_rotated):
    """Draw a square whose edges are 30 contour steps long, optionally rotated by 45 degrees."""
    y, x = np.abs(np.mgrid[-30:31, -30:31])
    if is_rotated:
        return x + y <= 30
    return np.maximum(x, y) <= 15


@pytest.mark.usefixtures("cpu_and_gpu_code_paths")
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("compute_histogram", "count_by_definition", "bin_count"),
    [
        (hinge, count_hinges, 253),
        (cohinge, count_cohinges, 10_000),
        (quadhinge, count_quadhinges, 5184),
        (deltahinge, count_deltahinges, 780),
        (triple_chain_code, count_chain_code_triples, 512),
    ],
)
def test_histogram_matches_definition(compute_histogram, count_by_definition, bin_count, seed, device):
    mask = make_blob_mask(seed)
    expected_counts = count_by_definition(mask)

    histogram = compute_histogram(Contours(stack_images(mask, device=device)))

    assert histogram.shape == (1, bin_count)
    np.testing.assert_allclose(histogram[0].cpu(), expected_counts / expected_counts.sum(), atol=1e-7)


@pytest.mark.parametrize("leg", [25, 26, 63])
@pytest.mark.parametrize(
    ("compute_histogram", "count_by_definition"),
    [(hinge, count_hinges), (cohinge, count_cohinges), (deltahinge, count_deltahinges)],
)
def test_histogram_with_long_legs_matches_definition(compute_histogram, count_by_definition, leg, device):
    mask = make_blob_mask(0)
    expected_counts = count_by_definition(mask, leg)

    histogram = compute_histogram(Contours(stack_images(mask, device=device)), leg=leg)

    np.testing.assert_allclose(histogram[0].cpu(), expected_counts / expected_counts.sum(), atol=1e-7)


@pytest.mark.parametrize("compute_histogram", [hinge, cohinge, deltahinge])
def test_histogram_with_long_legs_allocates_under_50_megabytes(compute_histogram):
    contours = Contours(stack_images(make_blob_mask(0)))

    tracemalloc.start()
    try:
        compute_histogram(contours, leg=62)
        _, peak_byte_count = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak_byte_count < 50e6


@pytest.mark.usefixtures("cpu_and_gpu_code_paths")
@pytest.mark.parametrize("compute_histogram", HISTOGRAM_FUNCTIONS)
def test_histogram_of_a_page_is_independent_of_its_batch(compute_histogram, device):
    masks = stack_images(make_blob_mask(0), np.zeros((60, 80), bool), ~make_blob_mask(1), device=device)

    expected = torch.cat([compute_histogram(Contours(mask)) for mask in masks.split(1)])

    assert torch.equal(compute_histogram(Contours(masks)), expected)


@pytest.mark.usefixtures("cpu_and_gpu_code_paths")
@pytest.mark.parametrize("compute_histogram", HISTOGRAM_FUNCTIONS)
def test_histogram_of_an_empty_mask_is_zero(compute_histogram, device):
    contours = Contours(stack_images(np.zeros((60, 80), bool), device=device))

    assert not compute_histogram(contours).any()


@pytest.mark.parametrize("is_rotated", [False, True])
def test_quadhinge_curvature_of_a_right_angle_is_rotation_invariant(is_rotated):
    # A leg of 10 steps with a corner after k of them has a chord of hypot(k, 10 - k). The other 20 legs are straight.
    ratios = [math.hypot(step_count, 10 - step_count) / 10 for step_count in range(10)] + [1] * 20
    expected = np.histogram(ratios, 12, (0, 1))[0] / 30

    histogram = compute_curvature_histogram(make_square(is_rotated=is_rotated), 10)

    np.testing.assert_allclose(histogram, expected, atol=1e-6)


def test_quadhinge_with_arc_in_steps_counts_diagonal_corners_as_straight():
    histogram = compute_curvature_histogram(make_square(is_rotated=True), 10, arc="steps")

    assert histogram[-1] == pytest.approx(1)


@pytest.mark.parametrize("circle_fraction", [0.25, 0.5, 0.75])
def test_quadhinge_curvature_matches_circular_arc(circle_fraction):
    disc = np.hypot(*np.mgrid[-16:17, -16:17]) <= 14.3
    leg_length = round(circle_fraction * len(find_opencv_contours(disc)[0]))
    bin_centers = (np.arange(12) + 0.5) / 12

    mean_ratio = compute_curvature_histogram(disc, leg_length) @ bin_centers

    # A chain of pixels is on average 5.5% longer than the curve that it follows.
    assert mean_ratio == pytest.approx(np.sinc(circle_fraction) / 1.055, abs=1 / 24)


def find_manhattan_partner(contour, index):
    """Return the index of the first of the next 21 points at a Manhattan distance of 7 or more, or None."""
    for later_index in range(index + 1, index + 22):
        if np.abs(contour[later_index % len(contour)] - contour[index % len(contour)]).sum() >= 7:
            return later_index
    return None


def count_manhattan_cohinges(mask):
    counts = np.zeros((10, 10, 10, 10))
    for contour, index in iterate_contour_points(mask):
        partner = find_manhattan_partner(contour, index)
        if partner is None:
            continue
        angles, chords = compute_legs(contour, (index, -7), (index, 7), (partner, -7), (partner, 7))
        if min(chords) > 0:
            counts[quantize_angles(angles, 10)] += 1
    return counts.ravel()


def count_manhattan_chain_codes(mask):
    counts = np.zeros((8, 8, 8))
    for contour, index in iterate_contour_points(mask):
        second = find_manhattan_partner(contour, index)
        third = second and find_manhattan_partner(contour, second)
        if third:
            angles, _ = compute_legs(contour, (index, 1), (second, 1), (third, 1))
            counts[quantize_angles(angles, 8)] += 1
    return counts.ravel()


@pytest.mark.parametrize(
    ("function", "count_reference"),
    [(cohinge, count_manhattan_cohinges), (triple_chain_code, count_manhattan_chain_codes)],
)
def test_manhattan_histogram_matches_reference(function, count_reference, device):
    masks = [make_blob_mask(seed) for seed in range(2)]
    expected_counts = np.array([count_reference(mask) for mask in masks])

    histograms = function(Contours(stack_images(*masks, device=device)), metric="manhattan")

    np.testing.assert_allclose(histograms.cpu(), expected_counts / expected_counts.sum(1, keepdims=True), atol=1e-6)
