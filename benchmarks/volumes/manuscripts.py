"""Held-out manuscripts with a prediction for each page, from which test volumes are assembled."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from mdating.corpus.calendars import DateRange
from mdating.corpus.corpus import CorpusEntry
from mdating.corpus.pages import Page
from mdating.corpus.pages.regions.region import Region
from mdating.inference.model import Model
from mdating.inference.results import Dating

#: The value of each trial, by the name of its table row. A row whose name contains "years" is not a fraction.
type Trials = dict[str, list[float]]

_THUMBNAIL_PIXEL_COUNT = 10_000  # Only the original size is needed, so the decoded image can be tiny.


class PredictedManuscript(NamedTuple):
    """A manuscript with at least 2 dated pages.

    Attributes:
        true_range: The catalogue's date.
        datings: The prediction for each page that has a year.
    """

    true_range: DateRange
    datings: list[Dating]


def group_by_manuscript(entries: Sequence[CorpusEntry]) -> list[list[CorpusEntry]]:
    """Group the pages that share a manuscript and a date.

    Args:
        entries: Pages of a corpus. Those without a manuscript are grouped by file.

    Returns:
        The groups, in the order of their first pages.
    """
    entries_by_key = defaultdict(list)
    for entry in entries:
        entries_by_key[entry.manuscript or entry.page.file, entry.dates].append(entry)
    return list(entries_by_key.values())


def predict_manuscripts(
    model: Model, entries: Sequence[CorpusEntry], *, split_pages: bool = False
) -> list[PredictedManuscript]:
    """Date each page of the manuscripts that have several.

    Args:
        model: The model.
        entries: Held-out pages.
        split_pages: Whether to treat the upper and lower half of each page as two pages, to simulate longer books.

    Returns:
        The manuscripts for which at least 2 predictions have a year.
    """
    manuscripts = []
    for manuscript_entries in group_by_manuscript(entries):
        if len(manuscript_entries) < 2:
            continue
        pages = [entry.page for entry in manuscript_entries]
        if split_pages:
            pages = [half for page in pages for half in _split_page(page)]
        # Without its region, each half counts as a whole page when it is pooled.
        datings = [replace(dating, region="", box=None) for dating in model.predict(pages) if dating.year is not None]
        if len(datings) >= 2:
            manuscripts.append(PredictedManuscript(manuscript_entries[0].dates, datings))
    return manuscripts


def _split_page(page: Page) -> list[Page]:
    width, height = page.read(_THUMBNAIL_PIXEL_COUNT).original_size
    half_height = height // 2
    return [replace(page, region=Region((0, top, width, half_height))) for top in (0, half_height)]
