import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, map_coordinates

from mdating.corpus.copies.keypoints import detect_keypoints, rotate_keypoints


@pytest.fixture(scope="module")
def texture():
    """Smooth noise. Its edge lengths are 4n + 1, so that a rotation keeps the subsampled pixels of each octave."""
    noise = np.random.default_rng(0).normal(128, 200, (121, 161))
    return gaussian_filter(noise, 2).astype(np.float32)


@pytest.mark.parametrize("scale", [2.2, 3.5, 5, 8])
@pytest.mark.parametrize("amplitude", [-100, 100])
def test_detect_keypoints_finds_position_scale_and_contrast_of_gaussian_blob(scale, amplitude):
    rows, columns = np.mgrid[:180, :200]
    image = 128 + amplitude * np.exp(-((columns - 101.3) ** 2 + (rows - 88.6) ** 2) / (2 * scale**2))

    (keypoint,), (contrast,) = detect_keypoints(image.astype(np.float32))

    assert (keypoint["x"], keypoint["y"]) == pytest.approx((101.3, 88.6), abs=0.2)
    assert keypoint["scale"] == pytest.approx(scale, rel=0.08)
    assert contrast == pytest.approx(abs(amplitude) / 4, rel=0.1)


def test_detect_keypoints_ignores_ruling():
    image = np.full((100, 100), 220, np.float32)
    image[::9] = 40

    keypoints, _ = detect_keypoints(image)

    assert len(keypoints) == 0


def test_detect_keypoints_descriptors_agree_with_scipy(texture):
    keypoints, _ = detect_keypoints(texture)

    agreements = []
    for x, y, scale, descriptor in keypoints.tolist():
        row_offsets, column_offsets = scale * np.mgrid[-8:9:2, -8:9:2]
        samples = map_coordinates(gaussian_filter(texture, scale), [y + row_offsets, x + column_offsets], order=1)
        expected_bits = samples[1:, 1:] + samples[:-1, :-1] > samples[1:, :-1] + samples[:-1, 1:]
        bits = np.unpackbits(np.frombuffer(descriptor.to_bytes(8, "little"), np.uint8))
        agreements.append(np.mean(bits == expected_bits.ravel()))
    assert len(agreements) > 50
    assert np.mean(agreements) > 0.97


def test_rotate_keypoints_equals_detection_in_rotated_image(texture):
    expected, _ = detect_keypoints(np.rot90(texture))

    rotated = rotate_keypoints(detect_keypoints(texture)[0], width=texture.shape[1])

    expected = np.sort(expected, order="descriptor")
    rotated = np.sort(rotated, order="descriptor")
    np.testing.assert_array_equal(rotated["descriptor"], expected["descriptor"])
    for name in ("x", "y", "scale"):
        np.testing.assert_allclose(rotated[name], expected[name], atol=0.2)
