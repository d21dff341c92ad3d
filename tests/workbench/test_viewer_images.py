import io
from itertools import product

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

from mdating.corpus.orientation import Orientation
from mdating.inference.explanation import Explanation
from mdating.ink.page_transform import PageTransform
from mdating.workbench.viewer_images import TILE_SIZE, ViewerImageCache, apply_orientation_action

ORIENTATIONS = [Orientation(*values) for values in product((0, 90, 180, 270), (False, True))]
UPRIGHT = Orientation(rotation=0, mirrored=False)
# A white page with one black rectangle, whose top left and bottom right corners are (x, y).
INK_CORNERS = [[20, 40], [100, 70]]
UPRIGHT_PIXELS = np.full((300, 200), 255, np.uint8)
UPRIGHT_PIXELS[40:70, 20:100] = 0


@pytest.fixture(params=ORIENTATIONS, ids=lambda orientation: f"{orientation.rotation}-{orientation.mirrored}")
def orientation(request):
    return request.param


@pytest.fixture
def scan(orientation):
    pixels = np.fliplr(UPRIGHT_PIXELS) if orientation.mirrored else UPRIGHT_PIXELS
    return Image.fromarray(pixels).rotate(-orientation.rotation, expand=True)


@pytest.fixture
def scan_path(tmp_path):
    return tmp_path / "scan.png"


@pytest.fixture
def page_entry(scan, scan_path, entry_repository, importer):
    scan.save(scan_path)
    (entry_id,) = importer.add_input(str(scan_path)).page_ids
    return entry_repository.get_entry(entry_id)


@pytest.fixture
def image_cache(page_repository):
    return ViewerImageCache(page_repository)


@pytest.fixture
def viewer_image(image_cache, page_entry, orientation):
    return image_cache.load_image(page_entry, orientation)


def add_box(entry_repository, page_entry, region):
    reference_size = ",".join(map(str, region.reference_size))
    return entry_repository.add_box(page_entry.id, box=str(region), reference_size=reference_size)


def test_load_image_is_upright(viewer_image):
    np.testing.assert_array_equal(viewer_image.image.convert("L"), UPRIGHT_PIXELS)


def test_render_tile_reduces_image_by_level(viewer_image):
    jpeg = viewer_image.render_tile(level=1, column=0, row=0)
    tile = np.asarray(Image.open(io.BytesIO(jpeg)).convert("L"))
    assert len(tile) >= TILE_SIZE
    assert tile[27, 30] < 30
    assert tile[100, 30] > 225


@pytest.mark.parametrize("orientation", [UPRIGHT])
def test_render_tile_returns_none_outside_image(viewer_image):
    assert viewer_image.render_tile(level=0, column=1, row=0) is None


def test_compute_region_returns_scan_coordinates(viewer_image, scan):
    region = viewer_image.compute_region(INK_CORNERS[::-1])
    assert region.compute_bounds(scan.size) == ImageOps.invert(scan).getbbox()


def test_compute_outline_inverts_compute_region(viewer_image, page_entry, entry_repository):
    box_id = add_box(entry_repository, page_entry, viewer_image.compute_region(INK_CORNERS))
    outline = viewer_image.compute_outline(entry_repository.get_entry(box_id))
    np.testing.assert_allclose([outline.min(axis=0), outline.max(axis=0)], INK_CORNERS)


@pytest.mark.parametrize("orientation", [UPRIGHT])
def test_box_scales_with_larger_copy_of_scan(
    viewer_image, page_entry, scan, scan_path, image_cache, entry_repository, page_repository
):
    box_entry = entry_repository.get_entry(
        add_box(entry_repository, page_entry, viewer_image.compute_region(INK_CORNERS))
    )
    scan.resize((600, 900), Image.Resampling.NEAREST).save(scan_path)
    np.testing.assert_array_equal(page_repository.get_page(box_entry).read().grey, np.zeros((90, 240)))
    outline = image_cache.load_image(page_entry, UPRIGHT).compute_outline(box_entry)
    np.testing.assert_allclose([outline.min(axis=0), outline.max(axis=0)], np.multiply(INK_CORNERS, 3))


def test_render_overlays_aligns_rectified_ink_with_image(viewer_image, page_entry, scan, orientation):
    transform = PageTransform(*orientation, tilt=4, aspect_ratio=scan.width / scan.height)
    scan_mask = torch.from_numpy(np.asarray(scan) == 0)
    rectified_mask = transform.rectify_image(scan_mask[None, None])[0, 0].numpy()
    overlays = viewer_image.render_overlays(page_entry, Explanation(rectified_mask, (0, 0, 1, 1), [], transform))

    ink_image = Image.open(io.BytesIO(overlays.ink_png))
    normalized_corners = np.reshape(ink_image.getbbox(), (2, 2)) / ink_image.size
    top_left, bottom_right = overlays.ink_bounds
    np.testing.assert_allclose(top_left + normalized_corners * (bottom_right - top_left), INK_CORNERS, atol=2)


def test_apply_orientation_action_transforms_displayed_image(image_cache, page_entry, orientation):
    expected_pixels_by_action = {
        "left": np.rot90(UPRIGHT_PIXELS),
        "right": np.rot90(UPRIGHT_PIXELS, -1),
        "mirror": np.fliplr(UPRIGHT_PIXELS),
    }
    for action, expected_pixels in expected_pixels_by_action.items():
        viewer_image = image_cache.load_image(page_entry, apply_orientation_action(orientation, action))
        np.testing.assert_array_equal(viewer_image.image.convert("L"), expected_pixels, err_msg=action)
