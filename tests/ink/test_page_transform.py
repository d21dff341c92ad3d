import numpy as np
import pytest
from PIL import Image

from mdating.ink.page_transform import PageTransform
from tests.helpers.page_distortions import rotate_page
from tests.helpers.text_images import to_page_tensor

all_rotations = pytest.mark.parametrize("rotation", [0, 90, 180, 270])
both_mirrorings = pytest.mark.parametrize("mirrored", [False, True])


@pytest.fixture
def random_generator(rotation, mirrored):
    return np.random.default_rng(rotation // 90 + 4 * mirrored)


@pytest.fixture
def perspective_transform(rotation, mirrored, random_generator):
    tilt = random_generator.uniform(-20, 20)
    keystone = tuple(random_generator.uniform(-0.3, 0.3, 2))
    return PageTransform(rotation, mirrored, tilt=tilt, keystone=keystone, aspect_ratio=1.5)


@all_rotations
@both_mirrorings
@pytest.mark.parametrize("tilt", [0, 1e-9], ids=["by slicing", "by warping"])
def test_rectify_image_inverts_pillow_rotation(rotation, mirrored, tilt, device):
    page = np.random.default_rng(0).integers(0, 256, (30, 20), np.uint8)
    image = rotate_page(Image.fromarray(page), rotation=rotation, mirrored=mirrored)
    transform = PageTransform(rotation, mirrored, tilt=tilt, aspect_ratio=image.width / image.height)

    rectified = transform.rectify_image(to_page_tensor(image, device))

    assert np.array_equal(rectified[0, 0].cpu(), page)


@all_rotations
@both_mirrorings
def test_to_image_coordinates_maps_rectified_dot_to_its_source(perspective_transform, random_generator):
    x, y = random_generator.integers(20, 180, 2)
    image = np.zeros((200, 300), np.uint8)
    image[y - 2 : y + 2, x - 2 : x + 2] = 255
    rectified = perspective_transform.rectify_image(to_page_tensor(image))[0, 0].numpy()
    page_y, page_x = (np.argwhere(rectified > 127).mean(0) + 0.5) / rectified.shape

    image_point = perspective_transform.to_image_coordinates(np.array([page_x, page_y]))

    assert image_point * (300, 200) == pytest.approx((x, y), abs=0.7)


@all_rotations
@both_mirrorings
def test_to_page_coordinates_inverts_to_image_coordinates(perspective_transform, random_generator):
    page_points = random_generator.random((5, 2))

    image_points = perspective_transform.to_image_coordinates(page_points)

    assert perspective_transform.to_page_coordinates(image_points) == pytest.approx(page_points)


@all_rotations
@both_mirrorings
def test_compose_transform_equals_applying_both_transforms(rotation, mirrored, random_generator):
    outer = PageTransform(rotation, mirrored, aspect_ratio=1.5)
    inner = PageTransform(tilt=7, keystone=(0.2, -0.3), aspect_ratio=1 / 1.5 if rotation % 180 else 1.5)
    points = random_generator.random((5, 2))

    expected = outer.to_image_coordinates(inner.to_image_coordinates(points))

    assert outer.compose_transform(inner).to_image_coordinates(points) == pytest.approx(expected)
