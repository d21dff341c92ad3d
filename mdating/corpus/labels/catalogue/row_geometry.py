"""Parse the region and the orientation that a catalogue row assigns to its pages."""

import re
from collections.abc import Collection
from dataclasses import replace

from mdating.corpus.labels.catalogue.columns import Column
from mdating.corpus.orientation import Orientation
from mdating.corpus.pages.regions.region import Region
from mdating.corpus.tables.cells import normalize_integer
from mdating.errors import MdatingError

# Three or more numbers. A box with a missing number must be reported, and not mistaken for the name of a place.
_NUMBER_LIST = re.compile(r"-?[\d.]+ (?: [\s,;]+ -?[\d.]+ ){2,}", re.VERBOSE)
# "2400,3600", "2400 x 3600"
_IMAGE_SIZE = re.compile(r"(?P<width>[1-9]\d{0,6}) [\s,x×]+ (?P<height>[1-9]\d{0,6})", re.VERBOSE)
_ROTATIONS = {"0": 0, "90": 90, "180": 180, "270": 270}
# Spreadsheet programs translate booleans when they save a CSV file.
_TRUE_VALUES = frozenset({"true", "yes", "1", "wahr", "vrai", "vero", "verdadero"})
_FALSE_VALUES = frozenset({"false", "no", "0", "falsch", "faux", "falso"})


def is_region_column(column: Column, rows: Collection[list[str]]) -> bool:
    """Check whether a column contains coordinates. "region" may also name places, and "box" the boxes of an archive.

    Args:
        column: A column with the role "region".
        rows: The cells of every data row.

    Returns:
        True if any cell is a list of numbers.
    """
    return any(_NUMBER_LIST.search(column.get_cell(cells)) for cells in rows)


def parse_region_cells(region_cell: str, image_size_cell: str) -> Region | None:
    """Parse the region of a row.

    Args:
        region_cell: "X,Y,W,H" in pixels, or the empty string for the whole page.
        image_size_cell: "W,H" of the image on which the region was drawn, or the empty string for the page's own size.

    Returns:
        The region, or None for the whole page.

    Raises:
        MdatingError: If the row has a region, and either cell is invalid.
    """
    if not region_cell:
        return None
    region = Region.from_box(region_cell)
    if not image_size_cell:
        return region
    match = _IMAGE_SIZE.fullmatch(image_size_cell)
    if not match:
        raise MdatingError(f'image_size must be W,H in pixels, such as 2400,3600, got "{image_size_cell}".')
    return replace(region, reference_size=(int(match["width"]), int(match["height"])))


def parse_orientation_cells(rotation_cell: str, mirrored_cell: str) -> Orientation | None:
    """Parse the orientation of a row.

    Args:
        rotation_cell: The clockwise rotation of the scan from upright in degrees, or the empty string.
        mirrored_cell: A boolean, or the empty string for false.

    Returns:
        The orientation, or None if the row states no rotation and no mirroring, so that both are detected.

    Raises:
        MdatingError: If either cell is invalid.

    Examples:
        >>> parse_orientation_cells("90", "")
        Orientation(rotation=90, mirrored=False)
    """
    mirrored_text = mirrored_cell.lower()
    is_mirrored = mirrored_text in _TRUE_VALUES
    if mirrored_text and not is_mirrored and mirrored_text not in _FALSE_VALUES:
        raise MdatingError(f'mirrored must be true or false, got "{mirrored_cell}".')
    if not rotation_cell and not is_mirrored:
        return None
    rotation_text = normalize_integer(rotation_cell.removesuffix("°") or "0")
    if rotation_text not in _ROTATIONS:
        raise MdatingError(f'rotation must be 0, 90, 180 or 270, got "{rotation_cell}".')
    return Orientation(_ROTATIONS[rotation_text], is_mirrored)
