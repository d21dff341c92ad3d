"""The geometric transform between an upright page and its image.

Points are (x, y) pairs in normalized coordinates: (0, 0) is the top left corner and (1, 1) the bottom right one, of the
image ("image coordinates") or of the upright page ("page coordinates").
"""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mdating.ink.resampling import resize_image

#: Left, top, right and bottom, in page coordinates.
Box = tuple[float, float, float, float]
FULL_PAGE_BOX: Box = (0.0, 0.0, 1.0, 1.0)

# `grid_sample` does not antialias. Below this zoom, the image is first resized to a little over the target resolution.
_MIN_UNFILTERED_ZOOM = 0.8
_PREFILTER_OVERSAMPLING = 1.25
#: The homography from normalized coordinates to those of `grid_sample`, which span [-1, 1].
_UNIT_SQUARE_TO_GRID = np.array([[2, 0, -1], [0, 2, -1], [0, 0, 1]])


class _Projection(NamedTuple):
    homography: np.ndarray  # (3, 3), from page coordinates to image coordinates.
    page_size: np.ndarray  # Width and height of the upright page, in units of the image's diagonal.


@dataclass(frozen=True)
class PageTransform:
    """The homography from an upright page to its image: mirroring, then rotation, then perspective projection.

    The upright page is the bounding box of the whole image, once the transform is undone.

    Attributes:
        rotation: Clockwise rotation in degrees: 0, 90, 180 or 270.
        mirrored: Whether the page is mirrored left to right.
        tilt: Further clockwise rotation, in degrees.
        keystone: Fractions by which the page's distance from the camera grows, rightward and downward, over the
            length of the image's diagonal.
        aspect_ratio: The image's width over its height.
    """

    rotation: int = 0
    mirrored: bool = False
    _: KW_ONLY
    tilt: float = 0.0
    keystone: tuple[float, float] = (0.0, 0.0)
    aspect_ratio: float = 1.0

    def rectify_image(self, image: Tensor, *, box: Box = FULL_PAGE_BOX, zoom: float = 1) -> Tensor:
        """Undo the transform, and crop a box of the upright page.

        Args:
            image: uint8 tensor of shape (B, C, H, W), at any resolution. Without tilt, keystone and zoom, it may
                have any dtype.
            box: The part of the upright page to return. Beyond the image, its border pixels are repeated.
            zoom: Output pixels per pixel of `image`.

        Returns:
            A tensor of shape (B, C, h, w), with the dtype of `image`.
        """
        corners = np.reshape(box, (2, 2))
        if self._is_axis_aligned:
            return self._crop_and_rotate(image, corners, zoom)
        return self._warp_perspective(image, corners, zoom)

    def rectify_labels(self, labels: Tensor, *, box: Box, size: tuple[int, int]) -> Tensor:
        """Move labels as `rectify_image` moves their image, by nearest-neighbour sampling.

        Args:
            labels: Tensor of shape (B, C, H, W) and any dtype, which spans the image.
            box: The `box` argument of `rectify_image`.
            size: The height and width of the result of `rectify_image`.

        Returns:
            A tensor of shape (B, C, *size), with the dtype of `labels`.
        """
        corners = np.reshape(box, (2, 2))
        if self._is_axis_aligned:
            labels = self._crop_and_rotate(labels, corners, zoom=1)
            grid = _make_sampling_grid(_UNIT_SQUARE_TO_GRID, size=size, device=labels.device)
        else:
            grid = _make_sampling_grid(self._compute_box_to_grid(corners), size=size, device=labels.device)
        # Indexing keeps every dtype exact, whereas `grid_sample` needs floats.
        height, width = labels.shape[-2:]
        columns = ((grid[..., 0] + 1) * (width / 2)).long().clamp_(0, width - 1)
        rows = ((grid[..., 1] + 1) * (height / 2)).long().clamp_(0, height - 1)
        return labels[..., rows, columns]

    def compose_transform(self, inner: PageTransform) -> PageTransform:
        """Combine this transform's rotation and mirroring with a tilt and keystone that are applied before them.

        Args:
            inner: The transform that was measured after this one's rotation and mirroring were undone.

        Returns:
            The transform from the upright page of `inner` to this transform's image.
        """
        x_sign = -1 if self.mirrored else 1
        mirrored_keystone = complex(x_sign * inner.keystone[0], inner.keystone[1])
        keystone = mirrored_keystone * 1j ** (self.rotation // 90)  # Each factor of 1j rotates by 90 degrees.
        return replace(self, tilt=x_sign * inner.tilt, keystone=(keystone.real, keystone.imag))

    def compute_page_size(self, image: Tensor) -> np.ndarray:
        """Compute the size of the upright page.

        Args:
            image: Tensor of shape (..., H, W). Only its shape is used.

        Returns:
            A float64 array of shape (2,): width and height, in pixels of `image`.
        """
        height, width = image.shape[-2:]
        if not self._is_axis_aligned:
            return self._compute_projection().page_size * math.hypot(height, width)
        if self.rotation % 180:
            return np.array([height, width], float)
        return np.array([width, height], float)

    def to_image_coordinates(self, points: np.ndarray) -> np.ndarray:
        """Map points from the upright page to the image.

        Args:
            points: Array of shape (..., 2), in page coordinates.

        Returns:
            A float64 array of the same shape, in image coordinates.
        """
        return _apply_homography(self._compute_projection().homography, points)

    def to_page_coordinates(self, points: np.ndarray) -> np.ndarray:
        """Map points from the image to the upright page.

        Args:
            points: Array of shape (..., 2), in image coordinates.

        Returns:
            A float64 array of the same shape, in page coordinates.
        """
        return _apply_homography(np.linalg.inv(self._compute_projection().homography), points)

    @property
    def _is_axis_aligned(self) -> bool:
        return not self.tilt and not any(self.keystone)

    def _crop_and_rotate(self, image: Tensor, corners: np.ndarray, zoom: float) -> Tensor:
        """Rectify by slicing, rotating and flipping, which interpolates only for the zoom."""
        height, width = image.shape[-2:]
        pixel_corners = np.sort(self.to_image_coordinates(corners), axis=0) * (width, height)
        (left, top), (right, bottom) = pixel_corners.round().astype(int).tolist()
        image = image[..., min(top, bottom - 1) : bottom, min(left, right - 1) : right]
        image = _zoom_image(image, zoom)
        if self.rotation:
            image = image.rot90(self.rotation // 90, (-2, -1))
        if self.mirrored:
            image = image.flip(-1)
        return image.contiguous()

    def _warp_perspective(self, image: Tensor, corners: np.ndarray, zoom: float) -> Tensor:
        """Rectify by bicubic sampling along the homography."""
        top_left, bottom_right = corners
        box_size = bottom_right - top_left
        output_size = np.maximum(1, box_size * self.compute_page_size(image) * zoom)
        width, height = output_size.round().astype(int).tolist()
        if zoom < _MIN_UNFILTERED_ZOOM:
            image = _zoom_image(image, _PREFILTER_OVERSAMPLING * zoom)

        grid = _make_sampling_grid(self._compute_box_to_grid(corners), size=(height, width), device=image.device)
        grid = grid.expand(len(image), -1, -1, -1)
        warped = F.grid_sample(image.float(), grid, mode="bicubic", padding_mode="border", align_corners=False)
        return warped.clamp_(0, 255).round_().to(torch.uint8)

    def _compute_box_to_grid(self, corners: np.ndarray) -> np.ndarray:
        """Compute the homography from a box's normalized coordinates to `grid_sample`'s coordinates in the image."""
        top_left, bottom_right = corners
        box_to_page = _make_rectangle_matrix(top_left, bottom_right - top_left)
        return _UNIT_SQUARE_TO_GRID @ self._compute_projection().homography @ box_to_page

    def _compute_projection(self) -> _Projection:
        # Rotation and perspective act on centered coordinates, whose unit is the image's diagonal.
        angle = math.radians(self.rotation + self.tilt)
        cos = math.cos(angle)
        sin = math.sin(angle)
        x_sign = -1 if self.mirrored else 1
        rotation = np.array([[x_sign * cos, -sin, 0], [x_sign * sin, cos, 0], [0, 0, 1]])
        perspective = np.array([[1, 0, 0], [0, 1, 0], [*self.keystone, 1]])
        centered_homography = perspective @ rotation

        image_size = np.array([self.aspect_ratio, 1]) / math.hypot(self.aspect_ratio, 1)
        image_corners = image_size / 2 * np.array([[-1, -1], [1, -1], [-1, 1], [1, 1]])
        page_corners = _apply_homography(np.linalg.inv(centered_homography), image_corners)
        page_size = np.ptp(page_corners, axis=0)

        page_to_centered = _make_rectangle_matrix(page_corners.min(0), page_size)
        centered_to_image = np.linalg.inv(_make_rectangle_matrix(-image_size / 2, image_size))
        return _Projection(centered_to_image @ centered_homography @ page_to_centered, page_size)


def _make_sampling_grid(homography: np.ndarray, *, size: tuple[int, int], device: torch.device) -> Tensor:
    """Apply `homography` to the normalized pixel centers of an image of `size`, giving float32 (h, w, 2)."""
    height, width = size
    x = (torch.arange(width, dtype=torch.float32, device=device) + 0.5) / width
    y = (torch.arange(height, dtype=torch.float32, device=device) + 0.5) / height
    grid_x, grid_y, depth = (
        x_weight * x + (y_weight * y + offset)[:, None] for x_weight, y_weight, offset in homography.tolist()
    )
    grid_x.div_(depth)
    grid_y.div_(depth)
    return torch.stack([grid_x, grid_y], -1)


def _zoom_image(image: Tensor, zoom: float) -> Tensor:
    height = max(1, round(image.shape[-2] * zoom))
    width = max(1, round(image.shape[-1] * zoom))
    return resize_image(image, (height, width))


def _make_rectangle_matrix(top_left: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Make the homography that maps the unit square onto a rectangle."""
    return np.array([[size[0], 0, top_left[0]], [0, size[1], top_left[1]], [0, 0, 1]])


def _apply_homography(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    homogeneous = np.asarray(points) @ homography[:, :2].T + homography[:, 2]
    return homogeneous[..., :2] / homogeneous[..., 2:]
