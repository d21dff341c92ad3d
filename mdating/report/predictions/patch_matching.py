"""Template matching of letter groups between two pages, by normalized cross-correlation of grey levels.

The matches are a visual aid for comparing a page with a training page. The predicted date does not depend on them.
"""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageOps
from torch import Tensor

from mdating.ink.preprocessing import PreprocessedPage
from mdating.ink.resampling import resize_image

# Both pages are rescaled to this line pitch (the distance between lines), and cropped to a central square of at most
# this length. In pixels.
_LINE_PITCH = 40
_MAX_CROP_LENGTH = 900

# Matching runs on images that are downsampled by this factor. The sizes below it are in downsampled pixels.
_DOWNSAMPLING_FACTOR = 3
_PATCH_HEIGHT = 12  # About one line.
_PATCH_WIDTH = 18  # About four letters.
_PATCH_ROW_STRIDE = _PATCH_HEIGHT // 3
_PATCH_MARGIN_ROWS = 3  # The rows above and below the letters, in a patch that is centered on a line.
_ROW_MEAN_RADIUS = 7

# The templates are an evenly spaced subset of the sixth of the patches that look most like text.
_TEXT_PATCH_DIVISOR = 6
_MAX_TEMPLATE_COUNT = 192

# The correlation is divided by the local standard deviation, but at least by this quantile of it. That keeps blank and
# faint areas from matching.
_MIN_STD_QUANTILE = 0.85
_STD_EPSILON = 1e-6

_MAX_MATCH_COUNT = 2

# The layout of the rendered image, in pixels.
_DISPLAY_HEIGHT = 48
_DISPLAY_WIDTH = 72
_GAP_WITHIN_PAIR = 4
_GAP_BETWEEN_PAIRS = 20
_AUTOCONTRAST_CUTOFF_PERCENT = 1


class PatchMatch(NamedTuple):
    """The centers of two similar patches, each as (row, column) in pixels.

    Attributes:
        query_center: The center in the query image.
        reference_center: The center in the reference image.
    """

    query_center: tuple[int, int]
    reference_center: tuple[int, int]


def render_matching_patches(query_page: PreprocessedPage, reference_page: PreprocessedPage) -> Image.Image | None:
    """Render the best matches between two pages in one row.

    Args:
        query_page: The page that was dated.
        reference_page: The page to compare it with.

    Returns:
        A greyscale image of up to two pairs of patches, each with the query's patch on the left. None if the text area
        of either page is too small.
    """
    query_image = _crop_page_center(query_page)
    reference_image = _crop_page_center(reference_page)
    if min(*query_image.shape, *reference_image.shape) < 2 * _DISPLAY_WIDTH:
        return None

    pair_stride = 2 * _DISPLAY_WIDTH + _GAP_WITHIN_PAIR + _GAP_BETWEEN_PAIRS
    canvas = Image.new("L", (_MAX_MATCH_COUNT * pair_stride - _GAP_BETWEEN_PAIRS, _DISPLAY_HEIGHT), "white")
    for match_index, match in enumerate(find_matching_patches(query_image, reference_image)):
        query_left = match_index * pair_stride
        reference_left = query_left + _DISPLAY_WIDTH + _GAP_WITHIN_PAIR
        canvas.paste(_render_patch(query_image, match.query_center), (query_left, 0))
        canvas.paste(_render_patch(reference_image, match.reference_center), (reference_left, 0))
    return canvas


def find_matching_patches(query_image: Tensor, reference_image: Tensor) -> list[PatchMatch]:
    """Find the most similar patches of text in two images.

    Args:
        query_image: A uint8 CPU image of shape (H, W), with about 40 pixels between lines.
        reference_image: Another such image, of any size.

    Returns:
        Up to two matches, best first. They are more than one line pitch apart in both images.
    """
    query_strokes = _extract_strokes(query_image)
    row_bands = query_strokes.unfold(0, _PATCH_HEIGHT, _PATCH_ROW_STRIDE)
    patch_grid = row_bands.unfold(1, _PATCH_WIDTH, _PATCH_WIDTH)
    patches = patch_grid.flatten(0, 1)
    patches = patches - patches.mean((1, 2), keepdim=True)
    patch_indices = _select_text_patches(patches)

    correlations = _correlate_patches(patches[patch_indices], _extract_strokes(reference_image))
    best_correlations, best_flat_indices = correlations.flatten(1).max(1)

    matches: list[PatchMatch] = []
    for template_index in best_correlations.argsort(descending=True).tolist():
        grid_row, grid_column = divmod(int(patch_indices[template_index]), patch_grid.shape[1])
        reference_top, reference_left = divmod(int(best_flat_indices[template_index]), correlations.shape[2])
        match = PatchMatch(
            query_center=_compute_patch_center(grid_row * _PATCH_ROW_STRIDE, grid_column * _PATCH_WIDTH),
            reference_center=_compute_patch_center(reference_top, reference_left),
        )
        if all(_are_separate(match, better_match) for better_match in matches):
            matches.append(match)
        if len(matches) == _MAX_MATCH_COUNT:
            break
    return matches


def _crop_page_center(page: PreprocessedPage) -> Tensor:
    """Rescale the text area to `_LINE_PITCH`, and return its center as a uint8 CPU image of shape (H, W)."""
    zoom = _LINE_PITCH / page.line_pitch
    height, width = (max(1, round(length * zoom)) for length in page.grey.shape[-2:])
    top = max(0, (height - _MAX_CROP_LENGTH) // 2)
    left = max(0, (width - _MAX_CROP_LENGTH) // 2)
    resized = resize_image(page.grey, (height, width))
    return resized[0, 0, top : top + _MAX_CROP_LENGTH, left : left + _MAX_CROP_LENGTH].cpu()


def _extract_strokes(image: Tensor) -> Tensor:
    """Downsample, and subtract each row's local mean, so that two lines do not correlate merely by being dark bands."""
    downsampled = F.avg_pool2d(image[None].float(), _DOWNSAMPLING_FACTOR)
    row_means = F.avg_pool2d(
        downsampled, (1, 2 * _ROW_MEAN_RADIUS + 1), stride=1, padding=(0, _ROW_MEAN_RADIUS), count_include_pad=False
    )
    return (downsampled - row_means)[0]


def _select_text_patches(patches: Tensor) -> Tensor:
    """Return the indices of the patches to use as templates."""
    # Letters vary along the line, unlike ruling and page edges. Using only the middle rows favours centered patches.
    middle_rows = patches[:, _PATCH_MARGIN_ROWS:-_PATCH_MARGIN_ROWS]
    horizontal_variation = middle_rows.diff(dim=2).abs().mean((1, 2))
    text_patch_count = max(1, len(patches) // _TEXT_PATCH_DIVISOR)
    patch_indices = horizontal_variation.topk(text_patch_count).indices
    stride = 1 + text_patch_count // _MAX_TEMPLATE_COUNT
    return patch_indices[::stride]


def _correlate_patches(patches: Tensor, image: Tensor) -> Tensor:
    """Return the normalized cross-correlation of zero-mean patches with an image, of shape (patches, rows, columns)."""
    templates = F.normalize(patches.flatten(1)).view(-1, 1, _PATCH_HEIGHT, _PATCH_WIDTH)
    local_mean, local_mean_square = F.avg_pool2d(
        torch.stack([image, image.square()]), (_PATCH_HEIGHT, _PATCH_WIDTH), stride=1
    )
    local_variance = local_mean_square - local_mean.square()
    local_std = local_variance.clamp(min=0).sqrt()
    min_std = float(local_std.quantile(_MIN_STD_QUANTILE)) + _STD_EPSILON
    return F.conv2d(image[None, None], templates)[0] / local_std.clamp(min=min_std)


def _compute_patch_center(top: int, left: int) -> tuple[int, int]:
    """Convert a patch's corner in downsampled pixels to its center in full-size pixels."""
    return (top + _PATCH_HEIGHT // 2) * _DOWNSAMPLING_FACTOR, (left + _PATCH_WIDTH // 2) * _DOWNSAMPLING_FACTOR


def _are_separate(first: PatchMatch, second: PatchMatch) -> bool:
    """Test whether two matches are more than a line pitch apart in both images, in rows or in columns."""
    distance_by_image = np.abs(np.subtract(first, second)).max(1)
    return bool(distance_by_image.min() > _LINE_PITCH)


def _render_patch(image: Tensor, center: tuple[int, int]) -> Image.Image:
    """Crop the displayed area around `center`, shifted to fit inside the image, and stretch its contrast."""
    row, column = center
    image_height, image_width = image.shape
    top = min(max(row - _DISPLAY_HEIGHT // 2, 0), image_height - _DISPLAY_HEIGHT)
    left = min(max(column - _DISPLAY_WIDTH // 2, 0), image_width - _DISPLAY_WIDTH)
    patch = Image.fromarray(image[top : top + _DISPLAY_HEIGHT, left : left + _DISPLAY_WIDTH].numpy())
    return ImageOps.autocontrast(patch, cutoff=_AUTOCONTRAST_CUTOFF_PERCENT)
