"""Assembly of an image from Zoomify tiles.

A Zoomify directory has `ImageProperties.xml`, and the tiles `TileGroup<group>/<level>-<column>-<row>.jpg`. Each level
has half the size of the next, and level 0 is one tile. A group holds 256 tiles, counted row by row from level 0.
"""

import math
from collections.abc import Callable
from itertools import product

from defusedxml import ElementTree
from PIL import Image

from mdating.corpus.pages.geometry import Size
from mdating.corpus.pages.limits import check_image_size
from mdating.errors import UnreadablePageError

PROPERTIES_FILE_NAME = "ImageProperties.xml"

_TILES_PER_GROUP = 256


def assemble_zoomify_image(properties: bytes, *, level: int, read_tile: Callable[[str], Image.Image]) -> Image.Image:
    """Assemble one level of a Zoomify pyramid.

    Args:
        properties: The content of `ImageProperties.xml`.
        level: The level, from 0.
        read_tile: Returns the tile at a path that is relative to the Zoomify directory.

    Returns:
        The RGB image.

    Raises:
        UnreadablePageError: If the image is too large, or has no such level.
    """
    attributes = ElementTree.fromstring(properties).attrib
    full_size = (int(attributes["WIDTH"]), int(attributes["HEIGHT"]))
    tile_length = int(attributes["TILESIZE"])
    check_image_size(full_size)
    level_sizes = _compute_level_sizes(full_size, tile_length)
    if level >= len(level_sizes):
        raise UnreadablePageError(f"the Zoomify level must be below {len(level_sizes)}, got {level}")

    grid_sizes = [(math.ceil(width / tile_length), math.ceil(height / tile_length)) for width, height in level_sizes]
    first_tile_index = sum(map(math.prod, grid_sizes[:level]))
    column_count, row_count = grid_sizes[level]
    image = Image.new("RGB", level_sizes[level], "white")
    for tile_index, (row, column) in enumerate(product(range(row_count), range(column_count)), first_tile_index):
        tile = read_tile(f"TileGroup{tile_index // _TILES_PER_GROUP}/{level}-{column}-{row}.jpg")
        image.paste(tile, (column * tile_length, row * tile_length))
    return image


def _compute_level_sizes(full_size: Size, tile_length: int) -> list[Size]:
    sizes = [full_size]
    while max(sizes[0]) > tile_length:
        width, height = sizes[0]
        sizes.insert(0, (width // 2, height // 2))
    return sizes
