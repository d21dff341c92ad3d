"""Recognizing the pages and manuscripts of a corpus that a stored model or a network was trained on."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from mdating.corpus.calendars import DateRange, intersect_ranges
from mdating.corpus.labels.entries import CorpusEntry
from mdating.corpus.labels.shelfmarks import ends_with_shelfmark, split_shelfmark
from mdating.inference.model import Model
from mdating.inference.results import ReferencePage


def find_seen_pages(
    entries: Sequence[CorpusEntry], *, is_training_image: Sequence[bool], training_manuscripts: Iterable[str]
) -> dict[int, str]:
    """Find the pages that must not be scored, because a model or a network has seen them or their manuscripts.

    Training runs and `mdating evaluate` both decide this here.

    Args:
        entries: The N pages of the corpus.
        is_training_image: For each page, whether its image is one that was trained on.
        training_manuscripts: The manuscripts that were trained on, under the names that `entries` give them.

    Returns:
        The reason for each such page, by its index in `entries`.
    """
    seen_manuscripts = set(training_manuscripts)
    for entry, is_match in zip(entries, is_training_image, strict=True):
        if is_match and entry.manuscript:
            seen_manuscripts.add(entry.manuscript)

    reasons = {}
    for index, entry in enumerate(entries):
        if is_training_image[index]:
            reasons[index] = "the model learned from this page"
        elif entry.manuscript in seen_manuscripts:
            reasons[index] = "the model learned from this manuscript"
    return reasons


def find_training_manuscripts(model: Model, entries: Sequence[CorpusEntry]) -> set[str]:
    """Find the manuscripts of a corpus that a model was trained on, by name or by shelfmark.

    A match must also overlap in date, because unrelated manuscripts can share a name such as "MS 1". Manuscripts that
    only a feature network was trained on are stored without dates, so their names alone decide.

    Args:
        model: A stored model, which lists its training pages.
        entries: The pages of the corpus.

    Returns:
        The matching manuscripts, under the names that `entries` give them.
    """
    index = _TrainingManuscriptIndex(model)
    manuscripts = {(entry.manuscript, entry.dates, _format_citation(entry)) for entry in entries if entry.manuscript}
    return {name for name, dates, citation in manuscripts if index.has_match(name, dates, citation)}


class _TrainingManuscriptIndex:
    """A model's training pages, indexed by manuscript name and by the last token of the shelfmark."""

    def __init__(self, model: Model) -> None:
        self._pages_by_name: dict[str, list[ReferencePage]] = defaultdict(list)
        self._pages_by_last_token: dict[str, list[ReferencePage]] = defaultdict(list)
        for page in model.calibrated_pipeline.references:
            self._pages_by_name[page.manuscript].append(page)
            tokens = split_shelfmark(page.shelfmark)
            if tokens:
                self._pages_by_last_token[tokens[-1]].append(page)

        network_manuscripts: set[str] = set()
        for view in model.feature_pipeline.views.values():
            network_manuscripts.update(view.get_training_provenance().manuscripts)
        self._undated_names = network_manuscripts - self._pages_by_name.keys()

    def has_match(self, name: str, dates: DateRange, citation: str) -> bool:
        """Check whether the model was trained on a manuscript.

        Args:
            name: The manuscript's name in the corpus, which may end with its shelfmark.
            dates: Its catalogue date.
            citation: Its holder and shelfmark, separated by a space.

        Returns:
            True if a training page matches by name or shelfmark, and overlaps `dates` where it has a date.
        """
        if name in self._undated_names:
            return True
        candidates = [
            *self._pages_by_name.get(name, ()),
            *self._find_pages_by_shelfmark(name),
            *self._find_pages_by_shelfmark(citation),
        ]
        return any(intersect_ranges(dates, DateRange(page.not_before, page.not_after)) for page in candidates)

    def _find_pages_by_shelfmark(self, text: str) -> Iterator[ReferencePage]:
        """Yield the training pages whose shelfmark `text` ends with."""
        tokens = split_shelfmark(text)
        if not tokens:
            return
        for page in self._pages_by_last_token.get(tokens[-1], ()):
            if ends_with_shelfmark(text, shelfmark=page.shelfmark, holder=page.holder):
                yield page


def _format_citation(entry: CorpusEntry) -> str:
    return f"{entry.columns.get('holder', '')} {entry.columns.get('shelfmark', '')}"
