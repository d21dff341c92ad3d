"""Grouping of pages into volumes, by the document or directory that contains them."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mdating.corpus.pages import Page
from mdating.corpus.pages.page import MemoryPage
from mdating.inference.results import Dating
from mdating.inference.volumes.pooling import Volume, pool_pages

_SINGLE_VOLUME_NAME = "manuscript"


class VolumeSource(NamedTuple):
    """The document or directory that contains a page.

    Attributes:
        real_path: Its absolute path with directory links resolved, which is equal for all aliases of the path.
        name: Its path or URL as it was given in the inputs.
    """

    real_path: Path
    name: str


def find_volume_sources(pages: Sequence[Page]) -> list[VolumeSource]:
    """Find the volume of each page: its PDF, multi-page TIFF or manifest, or else the directory of its image.

    Args:
        pages: The pages of all inputs.

    Returns:
        One source for each page.
    """
    document_names = {page.file for page in pages if _is_in_document(page)}
    sources = []
    for page in pages:
        real_path = _resolve_real_path(page)
        if page.file in document_names:
            sources.append(VolumeSource(real_path, page.file))
        else:
            sources.append(VolumeSource(real_path.parent, str(Path(page.file).parent)))
    return sources


def pool_volumes(pages: Sequence[Page], datings: Sequence[Dating], *, per_source: bool) -> list[Volume]:
    """Group pages into volumes, and pool each volume.

    A page that occurs several times counts once toward the dates. All its occurrences are in `Volume.pages`, and in
    the unit of the first.

    Args:
        pages: The pages of all inputs, in reading order.
        datings: The result for each of `pages`.
        per_source: Whether each document or directory is one volume. If false, all pages form one volume.

    Returns:
        The volumes, in the order of their first pages. Their `input_indices` refer to `datings`.
    """
    name_by_real_path: dict[Path, str] = {}
    input_indices_by_name = defaultdict(list)
    for input_index, source in enumerate(find_volume_sources(pages)):
        volume_name = _SINGLE_VOLUME_NAME
        if per_source:
            volume_name = name_by_real_path.setdefault(source.real_path, source.name)
        input_indices_by_name[volume_name].append(input_index)
    return [
        _pool_with_duplicates(pages, datings, input_indices, name=volume_name)
        for volume_name, input_indices in input_indices_by_name.items()
    ]


def _is_in_document(page: Page) -> bool:
    """Test whether a page belongs to a multi-page file, a manifest (which has no `path`) or a PDF."""
    return page.number > 1 or page.path is None or page.path.suffix.lower() == ".pdf"


def _resolve_real_path(page: Page) -> Path:
    """Resolve links in the page's directory. A link to a file stays a page of the directory that holds the link."""
    if page.path:
        return Path(os.path.realpath(page.path.parent), page.path.name)
    return Path(os.path.realpath(page.file))


def _make_duplicate_key(page: Page) -> str:
    """Make a key that is equal for all path aliases of one page or region."""
    key = repr(replace(page, file="", path=_resolve_real_path(page)))
    if isinstance(page, MemoryPage):  # Different in-memory images can have the same name.
        key += page.compute_digest()
    return key


def _pool_with_duplicates(
    pages: Sequence[Page], datings: Sequence[Dating], input_indices: Sequence[int], *, name: str
) -> Volume:
    """Pool the distinct pages among `input_indices`, and then reinsert the duplicates."""
    volume_pages = [datings[input_index] for input_index in input_indices]

    occurrences_by_key = defaultdict(list)
    for page_index, input_index in enumerate(input_indices):
        occurrences_by_key[_make_duplicate_key(pages[input_index])].append(page_index)
    occurrences = list(occurrences_by_key.values())
    distinct_pages = [volume_pages[page_indices[0]] for page_indices in occurrences]

    def find_occurrences(distinct_indices: Sequence[int]) -> tuple[int, ...]:
        """Convert indices in `distinct_pages` to the indices of all their occurrences in `volume_pages`."""
        return tuple(sorted(index for distinct_index in distinct_indices for index in occurrences[distinct_index]))

    volume = pool_pages(distinct_pages, name=name)
    units = []
    for unit in volume.units:
        page_indices = find_occurrences(unit.page_indices)
        unit_with_duplicates = replace(
            unit,
            pages=[volume_pages[index] for index in page_indices],
            page_indices=page_indices,
            disagreeing_indices=find_occurrences(unit.disagreeing_indices),
        )
        units.append(unit_with_duplicates)
    return replace(
        volume,
        pages=volume_pages,
        input_indices=tuple(input_indices),
        disagreeing_indices=find_occurrences(volume.disagreeing_indices),
        units=units,
    )
