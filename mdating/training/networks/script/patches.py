"""Training patches for the script network: crops of tiles, distorted as by another pen or another photograph.

A *tile* is a fixed-size crop of a page's ink mask, at `TILE_PITCH` pixels from one line to the next.
"""

import torch
from torch import Tensor

from mdating.features.script.tiles import TILE_PITCH
from mdating.ink.morphing import compute_displacement_field

# The size of a patch in line pitches. In pixels, it is rounded to a multiple of the network's stride.
_PATCH_HEIGHT_IN_PITCHES = 2.9
_PATCH_WIDTH_IN_PITCHES = 4.4
_NETWORK_STRIDE = 8

# Each distortion is uniformly distributed between minus and plus its limit.
_MAX_LOG_ZOOM = 0.2
_MAX_LOG_STRETCH = 0.08
_MAX_ROTATION = 3  # Degrees.
_MAX_SHEAR = 0.1  # Radians.
_MAX_THRESHOLD_SHIFT = 0.48

_MORPHING_DISPLACEMENT = 0.5  # Pixels.
_MORPHING_RADIUS = 8  # Pixels.


def sample_distorted_patches(tiles: Tensor, *, line_pitch: int, generator: torch.Generator) -> Tensor:
    """Sample one patch from each tile.

    A patch is translated, zoomed, stretched, rotated and sheared, morphed as in Koopmans et al., and made bolder or
    lighter.

    Args:
        tiles: uint8 tensor of shape (B, H, W), 255 on ink, at `TILE_PITCH` pixels per line.
        line_pitch: The approximate line pitch of the patches, in pixels.
        generator: A CPU generator, the source of all random numbers.

    Returns:
        A float32 tensor in [0, 1] of shape (B, 1, h, w), 1 on ink.
    """
    from kornia.geometry import remap  # kornia is slow to import.

    patch_count = len(tiles)
    device = tiles.device
    height = round(_PATCH_HEIGHT_IN_PITCHES * line_pitch / _NETWORK_STRIDE) * _NETWORK_STRIDE
    width = round(_PATCH_WIDTH_IN_PITCHES * line_pitch / _NETWORK_STRIDE) * _NETWORK_STRIDE

    # Each row is one distortion, as a fraction of its limit in [-1, 1]. The last two are the patch's x and y.
    uniform_noise = torch.rand(7, patch_count, generator=generator, device="cpu")
    distortions = (2 * uniform_noise - 1).to(device)
    zoom, stretch, rotation, shear, thinning = distortions[:5]
    log_scale = _MAX_LOG_ZOOM * zoom[:, None] + _MAX_LOG_STRETCH * torch.stack([stretch, -stretch], 1)
    patch_to_tile = _make_affine_matrices(
        patch_size=(width, height),
        tile_size=(tiles.shape[2], tiles.shape[1]),
        scale=TILE_PITCH / line_pitch * log_scale.exp(),
        rotation=_MAX_ROTATION * rotation,
        shear=_MAX_SHEAR * shear,
        position=distortions[5:].T,
    )

    displacements = compute_displacement_field(
        tiles.new_empty(patch_count, 1, height, width),
        displacement=_MORPHING_DISPLACEMENT,
        radius=_MORPHING_RADIUS,
        seed=int(torch.randint(1 << 31, (), generator=generator, device="cpu")),
    )
    pixel_grid = torch.meshgrid(torch.arange(width, device=device), torch.arange(height, device=device), indexing="xy")
    patch_points = (displacements + torch.stack(pixel_grid)).flatten(2)
    linear = patch_to_tile[:, :2, :2]
    translation = patch_to_tile[:, :2, 2:]
    tile_points = torch.baddbmm(translation, linear, patch_points)
    tile_x, tile_y = tile_points.view(patch_count, 2, height, width).unbind(1)
    ink = remap(tiles[:, None] / 255, tile_x, tile_y, align_corners=True)

    # Stroke edges are grey. Clipping the low end of the range makes strokes thinner, and the high end bolder.
    threshold_shift = _MAX_THRESHOLD_SHIFT * thinning.view(-1, 1, 1, 1)
    lower_limit = threshold_shift.clamp(min=0)
    range_width = 1 - threshold_shift.abs()
    return ((ink - lower_limit) / range_width).clamp_(0, 1)


def _make_affine_matrices(
    *,
    patch_size: tuple[int, int],
    tile_size: tuple[int, int],
    scale: Tensor,
    rotation: Tensor,
    shear: Tensor,
    position: Tensor,
) -> Tensor:
    """Make matrices (B, 3, 3) from patch to tile pixels. `position` (B, 2) is -1 or 1 at the tile's edges."""
    from kornia.geometry import get_affine_matrix2d

    patch_extent, tile_extent = torch.tensor([patch_size, tile_size], device=scale.device) - 1.0
    free_extent = (tile_extent - scale * patch_extent).abs()
    translation = (tile_extent - patch_extent) / 2 + position * free_extent / 2
    center = (patch_extent / 2).expand(len(scale), 2)
    return get_affine_matrix2d(translation, center, scale, rotation, shear, torch.zeros_like(shear))
